{{- $name := .Values.controller.configName }}
{{- $haproxy := .Values.haproxy }}
{{- $own := deepCopy .Values.controller.config }}

{{- $refs := list }}
{{- range $library := include "platen.libraries" . | fromJsonArray }}
{{- $spec := include "platen.librarySpec" (list $ $library) | fromJson }}
{{- $libraryName := printf "%s-%s" $name $library.name }}
{{- $refs = append $refs (dict "name" $libraryName "revision" $spec.revision) }}
---
apiVersion: haproxy-haptic.org/v1alpha1
kind: HAProxyTemplateLibrary
{{ include "platen.metadata" (list $ "template-library" $libraryName) }}
spec:
  {{- toYaml $spec | nindent 2 }}
{{- end }}

{{- /* What the bundled libraries need to know of the release. */}}
{{- $selector := include "platen.selector" (list . "loadbalancer") | fromYaml }}
{{- with $own.podSelector }}
  {{- $selector = .matchLabels }}
{{- end }}
{{- $service := $haproxy.service }}
{{- $ports := list }}
{{- range $portName := list "http" "https" "stats" }}
  {{- $entry := get $service $portName }}
  {{- if $entry.port }}
    {{- $port := dict "name" $portName "port" $entry.port "targetPort" (get $haproxy.ports $portName) "protocol" "TCP" }}
    {{- if and $entry.nodePort (eq $service.type "NodePort") }}
      {{- $_ := set $port "nodePort" $entry.nodePort }}
    {{- end }}
    {{- $ports = append $ports $port }}
  {{- end }}
{{- end }}
{{- $context := dict
  "haproxyVersion" .Values.haproxyVersion
  "binds" (dict "http" (printf ":%d" (int $haproxy.ports.http)) "https" (printf ":%d" (int $haproxy.ports.https)) "status" (printf ":%d" (int $haproxy.ports.stats)))
  "publicPorts" (dict "http" ($service.http.port | default 80) "https" ($service.https.port | default 443))
  "ingressClass" (pick .Values.ingressClass "name" "controllerName")
  "gatewayClass" (pick .Values.gatewayClass "name" "controllerName")
  "publicService" (dict
    "create" true "namespace" .Release.Namespace "name" (print (include "platen.fullname" .) "-haproxy")
    "type" $service.type "selector" $selector "ports" (concat $ports $service.extraPorts) "spec" $service.spec
    "labels" (merge (include "platen.selector" (list . "loadbalancer") | fromYaml) $service.labels .Values.commonLabels)
    "annotations" $service.annotations) }}
{{- with .Values.defaultSSLCertificate }}
  {{- if .enabled }}
    {{- $_ := set $context "defaultCertificate" (dict "name" .secretName "namespace" (ternary "" .namespace .create | default $.Release.Namespace)) }}
  {{- end }}
{{- end }}

{{- $dataplane := dict "port" $haproxy.ports.dataplane }}
{{- if eq $haproxy.transport "dataplane-api" }}
  {{- /* That API has no folder for secret files. */}}
  {{- $_ := set $dataplane "secretsDir" "/etc/haproxy/general" }}
{{- end }}
{{- $spec := mustMergeOverwrite (dict
  "podSelector" (dict "matchLabels" $selector)
  "credentialsSecretRef" (dict "name" (include "platen.credentialsSecret" .))
  "controller" (dict "leaderElection" (dict "leaseName" (include "platen.fullname" .)))
  "dataplane" $dataplane
  "templatingSettings" (dict "extraContext" $context)
) (omit $own "watchedResources") }}
{{- $watches := dict }}
{{- range $alias, $watch := include "platen.watches" . | fromJson }}
  {{- $_ := set $watches $alias (omit $watch "groups" "statusPatch") }}
{{- end }}
{{- $_ := set $spec "watchedResources" $watches }}
{{- with concat $refs ($own.libraryRefs | default list) }}{{ $_ := set $spec "libraryRefs" . }}{{ end }}
{{- with concat .Values.controller.validators.entries ($own.validators | default list) }}{{ $_ := set $spec "validators" . }}{{ end }}
{{- if and (not (dig "controller" "leaderElection" "enabled" true $spec)) (gt (int .Values.controller.replicaCount) 1) }}
  {{- fail "leader election can be turned off only with controller.replicaCount: 1" }}
{{- end }}
---
apiVersion: haproxy-haptic.org/v1alpha1
kind: HAProxyTemplateConfig
{{ include "platen.metadata" (list . "controller" $name) }}
spec:
  {{- toYaml $spec | nindent 2 }}
