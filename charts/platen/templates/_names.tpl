{{- define "platen.name" -}}
{{ .Values.nameOverride | default .Chart.Name }}
{{- end }}

{{/* Cut short enough for the longest suffix to fit a DNS label. */}}
{{- define "platen.fullname" -}}
{{- $name := include "platen.name" . }}
{{- $joined := ternary .Release.Name (printf "%s-%s" .Release.Name $name) (contains $name .Release.Name) }}
{{- .Values.fullnameOverride | default $joined | trunc 45 | trimSuffix "-" }}
{{- end }}

{{/* For objects outside the namespace, where releases of one name can meet. */}}
{{- define "platen.clusterName" -}}
{{ include "platen.fullname" . }}-{{ .Release.Namespace }}
{{- end }}

{{- define "platen.serviceAccount" -}}
{{- $account := .Values.controller.serviceAccount }}
{{- $account.name | default (ternary (include "platen.fullname" .) "default" $account.create) }}
{{- end }}

{{- define "platen.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default (printf "%s-haproxy%s" .Chart.AppVersion .Values.haproxyVersion) }}
{{- end }}

{{- define "platen.credentialsSecret" -}}
{{ .Values.credentials.existingSecret | default (printf "%s-credentials" (include "platen.fullname" .)) }}
{{- end }}

{{- define "platen.webhookSecret" -}}
{{ .Values.controller.webhook.existingSecret | default (printf "%s-webhook-tls" (include "platen.fullname" .)) }}
{{- end }}

{{/* As JSON: the Secrets and DNS names of both sides of the agents' TLS. Empty when it is off. */}}
{{- define "platen.agentTLS" -}}
{{- $tls := .Values.haproxy.agent.tls }}
{{- $sides := dict }}
{{- if and $tls.enabled (eq .Values.haproxy.transport "agent") }}
  {{- range $side := list "agent" "controller" }}
    {{- $secret := get $tls (print $side "Secret") }}
    {{- if not (or $tls.managed $secret) }}
      {{- fail (printf "haproxy.agent.tls.%sSecret is required when haproxy.agent.tls.managed is false" $side) }}
    {{- end }}
    {{- $_ := set $sides $side (dict
      "secret" ($secret | default (printf "%s-%s-tls" (include "platen.fullname" $) $side))
      "name" (get $tls (print $side "Name") | default (printf "%s.%s.%s" $side (include "platen.fullname" $) $.Release.Namespace))) }}
  {{- end }}
{{- end }}
{{- toJson $sides }}
{{- end }}

{{/* The helpers below take (list $ COMPONENT ...). */}}

{{- define "platen.selector" -}}
app.kubernetes.io/name: {{ include "platen.name" (first .) | quote }}
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ index . 1 }}
{{- end }}

{{- define "platen.labels" -}}
{{- $ := first . -}}
{{ include "platen.selector" . }}
app.kubernetes.io/version: {{ $.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ $.Release.Service }}
helm.sh/chart: {{ printf "%s-%s" $.Chart.Name $.Chart.Version | replace "+" "_" }}
{{- with $.Values.commonLabels }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{/* (list $ COMPONENT NAME [LABELS]): the metadata of an object in the release's namespace. */}}
{{- define "platen.metadata" -}}
metadata:
  name: {{ index . 2 | quote }}
  namespace: {{ (first .).Release.Namespace | quote }}
  labels:
    {{- include "platen.labels" . | nindent 4 }}
    {{- with slice . 3 | first }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}

{{/* (list $ COMPONENT NAME): the metadata of a cluster-wide object. */}}
{{- define "platen.clusterMetadata" -}}
metadata:
  name: {{ index . 2 | quote }}
  labels:
    {{- include "platen.labels" . | nindent 4 }}
{{- end }}
