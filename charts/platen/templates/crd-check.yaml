{{- /*
Helm installs crds/ and never upgrades it, and the API server drops the fields
that an old CRD lacks. So refuse to go on until the CRDs have been upgraded.
Newer ones are fine, which lets a release roll back.
*/}}

{{- /* (list PATH WANTED LIVE): the paths of the fields that schema LIVE lacks. */}}
{{- define "platen.missingFields" }}
  {{- $path := index . 0 }}
  {{- $wanted := index . 1 }}
  {{- $live := index . 2 }}
  {{- range $name, $field := $wanted.properties }}
    {{- with get ($live.properties | default dict) $name }}
      {{- include "platen.missingFields" (list (print $path "." $name) $field .) }}
    {{- else }} {{ $path }}.{{ $name }}
    {{- end }}
  {{- end }}
  {{- range $key := list "items" "additionalProperties" }}
    {{- if and (kindIs "map" (get $wanted $key)) (kindIs "map" (get $live $key)) }}
      {{- include "platen.missingFields" (list (print $path "[*]") (get $wanted $key) (get $live $key)) }}
    {{- end }}
  {{- end }}
{{- end }}

{{- /* Offline, and before the first install, nothing is found. */}}
{{- $installed := false }}
{{- $faults := list }}
{{- range $_, $text := .Files.Glob "crds/*.yaml" }}
  {{- $wanted := toString $text | fromYaml }}
  {{- with lookup $wanted.apiVersion $wanted.kind "" $wanted.metadata.name }}
    {{- $installed = true }}
    {{- with include "platen.missingFields" (list "" (first $wanted.spec.versions).schema.openAPIV3Schema (first .spec.versions).schema.openAPIV3Schema) }}
      {{- $faults = append $faults (print $wanted.metadata.name " lacks" .) }}
    {{- end }}
  {{- else }}
    {{- if $.Release.IsUpgrade }}
      {{- $faults = append $faults (print $wanted.metadata.name " is missing") }}
    {{- end }}
  {{- end }}
{{- end }}
{{- if and $installed $faults }}
  {{- fail (printf "the cluster's CRDs are older than this chart (%s). Upgrade them first: helm show crds CHART | kubectl apply --server-side --force-conflicts -f -" (join "; " $faults)) }}
{{- end }}
