{{- $name := include "platen.fullname" . }}
{{- $monitoring := .Values.controller.monitoring }}

{{- if $monitoring.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "platen.metadata" (list . "controller" $name $monitoring.serviceMonitor.labels) }}
spec:
  selector:
    matchLabels:
      {{- include "platen.selector" (list . "controller") | nindent 6 }}
  endpoints:
    - {port: metrics, interval: {{ $monitoring.serviceMonitor.interval }}}
{{- end }}

{{- if $monitoring.podMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
{{ include "platen.metadata" (list . "loadbalancer" $name $monitoring.podMonitor.labels) }}
spec:
  selector:
    matchLabels:
      {{- include "platen.selector" (list . "loadbalancer") | nindent 6 }}
  podMetricsEndpoints:
    - {port: stats, interval: {{ $monitoring.podMonitor.interval }}}
    {{- if eq .Values.haproxy.transport "agent" }}
    - {port: agent-metrics, interval: {{ $monitoring.podMonitor.interval }}}
    {{- end }}
{{- end }}

{{- if $monitoring.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "platen.metadata" (list . "controller" $name $monitoring.prometheusRule.labels) }}
spec:
  {{- $controllers := printf "namespace=%q, job=\"%s-controller\"" .Release.Namespace $name }}
  {{- $agents := printf "job=\"%s/%s\"" .Release.Namespace $name }}
  {{- .Files.Get "monitoring/alerts.yaml" | replace "CONTROLLERS" $controllers | replace "AGENTS" $agents | fromYaml | toYaml | nindent 2 }}
{{- end }}

{{- if $monitoring.grafanaDashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
{{ include "platen.metadata" (list . "controller" (print $name "-dashboard") $monitoring.grafanaDashboard.labels) }}
data:
  platen.json: {{ .Files.Get "monitoring/dashboard.json" | fromJson | toJson | quote }}
{{- end }}
