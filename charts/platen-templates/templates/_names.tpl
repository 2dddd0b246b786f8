{{- define "platen-templates.name" -}}
{{ contains .Chart.Name .Release.Name | ternary .Release.Name (print .Release.Name "-" .Chart.Name) | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "platen-templates.selector" -}}
{"app.kubernetes.io/name": {{ quote .Chart.Name }}, "app.kubernetes.io/instance": {{ quote .Release.Name }}}
{{- end }}

{{- define "platen-templates.clusterMetadata" -}}
metadata:
  name: {{ include "platen-templates.name" . }}
  labels: {{ include "platen-templates.selector" . }}
{{- end }}

{{- define "platen-templates.metadata" -}}
{{ include "platen-templates.clusterMetadata" . }}
  namespace: {{ quote .Release.Namespace }}
{{- end }}
