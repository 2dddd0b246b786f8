{{/*
libraries/ is a link to the files that the platen command embeds. Each folder has
a library.yaml, its snippets as files, its tests, and perhaps the main template.
*/}}

{{/* As a JSON list in merge order: the library.yaml of each enabled library, with its name added. */}}
{{- define "platen.libraries" -}}
{{- $byOrder := dict }}
{{- $enabled := list }}
{{- $manifests := .Files.Glob "libraries/*/library.yaml" }}
{{- if not $manifests }}
  {{- fail "the chart's libraries/ is empty: it is a symbolic link, so install from a full checkout or from `helm package`" }}
{{- end }}
{{- range $path, $_ := $manifests }}
  {{- $name := base (dir $path) }}
  {{- if dig (include "platen.libraryKey" $name) "enabled" false $.Values.controller.templateLibraries }}
    {{- $library := set ($.Files.Get $path | fromYaml) "name" $name }}
    {{- $_ := set $byOrder (printf "%06d %s" (int $library.order) $name) $library }}
    {{- $enabled = append $enabled $name }}
  {{- end }}
{{- end }}
{{- $libraries := list }}
{{- range $library := $byOrder }}
  {{- range $library.needs }}
    {{- if not (has . $enabled) }}
      {{- fail (printf "controller.templateLibraries: %s needs %s, which is not enabled" (include "platen.libraryKey" $library.name) (include "platen.libraryKey" .)) }}
    {{- end }}
  {{- end }}
  {{- $libraries = append $libraries $library }}
{{- end }}
{{- toJson $libraries }}
{{- end }}

{{/* nginx-ingress is nginxIngress in the values. */}}
{{- define "platen.libraryKey" -}}
{{ camelcase . | untitle }}
{{- end }}

{{/* (list $ LIBRARY), as JSON: the spec of its HAProxyTemplateLibrary. The revision is a digest of the rest. */}}
{{- define "platen.librarySpec" -}}
{{- $ := first . }}
{{- $library := last . }}
{{- $dir := print "libraries/" $library.name }}
{{- $spec := deepCopy ($library.spec | default dict) }}
{{- with $.Files.Get (print $dir "/haproxy.cfg.tmpl") }}
  {{- $_ := set $spec "haproxyConfig" (dict "template" .) }}
{{- end }}
{{- $snippets := dict }}
{{- range $path, $text := $.Files.Glob (print $dir "/snippets/*.tmpl") }}
  {{- $name := base $path | trimSuffix ".tmpl" }}
  {{- $snippet := dict "template" (toString $text) }}
  {{- with get ($library.requires | default dict) $name }}
    {{- $_ := set $snippet "requires" . }}
  {{- end }}
  {{- $_ := set $snippets $name $snippet }}
{{- end }}
{{- $tests := dict }}
{{- range $path, $text := $.Files.Glob (print $dir "/tests/*.yaml") }}
  {{- $file := toString $text | fromYaml }}
  {{- with $file.Error }}{{ fail (printf "%s: %s" $path .) }}{{ end }}
  {{- range $name, $test := $file }}
    {{- $_ := set $tests $name $test }}
  {{- end }}
{{- end }}
{{- with $snippets }}{{ $_ := set $spec "templateSnippets" . }}{{ end }}
{{- with $tests }}{{ $_ := set $spec "validationTests" . }}{{ end }}
{{- set $spec "revision" (printf "%s-%s" $library.name (toJson $spec | sha256sum | trunc 16)) | toJson }}
{{- end }}

{{/*
As JSON: all watches by alias, those of controller.config over the libraries'.
They drive the config, the RBAC rules and the webhook's rules. Two keys are the
chart's own: `groups`, the API groups, and `statusPatch`.
*/}}
{{- define "platen.watches" -}}
{{- $watches := dict }}
{{- range $library := include "platen.libraries" . | fromJsonArray }}
  {{- $_ := mustMergeOverwrite $watches ($library.watchedResources | default dict) }}
  {{- range $library.statusWrites }}
    {{- $_ := set (get $watches .) "statusPatch" true }}
  {{- end }}
{{- end }}
{{- range $alias, $own := .Values.controller.config.watchedResources }}
  {{- $watch := get $watches $alias | default dict }}
  {{- if or $own.apiVersion $own.apiVersions }}
    {{- $watch = omit $watch "apiVersion" "apiVersions" }}
  {{- end }}
  {{- $_ := set $watches $alias (mustMergeOverwrite $watch (deepCopy $own)) }}
{{- end }}
{{- range $alias, $watch := $watches }}
  {{- if not (and $watch.resources (or $watch.apiVersion $watch.apiVersions)) }}
    {{- fail (printf "controller.config.watchedResources.%s needs resources, and apiVersion or apiVersions" $alias) }}
  {{- end }}
  {{- $groups := list }}
  {{- range $watch.apiVersions | default (list $watch.apiVersion) }}
    {{- $groups = append $groups (regexReplaceAll "/?[^/]*$" . "") }}
  {{- end }}
  {{- $_ := set $watch "groups" (uniq $groups) }}
  {{- if and $.Values.controller.rbac.releaseNamespaceSecretsOnly (eq $watch.resources "secrets") (has "" $groups) }}
    {{- $_ := set $watch "namespaces" (list $.Release.Namespace) }}
    {{- $_ := set $watch "namespacesSetting" "controller.rbac.releaseNamespaceSecretsOnly" }}
  {{- end }}
{{- end }}
{{- toJson $watches }}
{{- end }}
