{{/* What the two Deployments share. Each helper takes (list $ COMPONENT VALUES). */}}

{{/* Labels that change with the chart's version are left out, as they would restart the pods. */}}
{{- define "platen.podLabels" -}}
{{ merge (include "platen.selector" . | fromYaml) (index . 2).podLabels (first .).Values.commonLabels | toYaml }}
{{- end }}

{{- define "platen.podSpec" -}}
{{- $values := index . 2 -}}
enableServiceLinks: false
terminationGracePeriodSeconds: {{ $values.terminationGracePeriodSeconds | int }}
securityContext:
  {{- toYaml $values.podSecurityContext | nindent 2 }}
{{- with (first .).Values.imagePullSecrets }}
imagePullSecrets:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- range $key, $value := pick $values "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
{{- if $value }}
{{ dict $key $value | toYaml }}
{{- end }}
{{- end }}
topologySpreadConstraints:
  {{- $selector := dict "matchLabels" (include "platen.selector" . | fromYaml) }}
  {{- range $values.topologySpreadConstraints | default (list (dict "topologyKey" "kubernetes.io/hostname") (dict "topologyKey" "topology.kubernetes.io/zone")) }}
  - {{ merge (deepCopy .) (dict "maxSkew" 1 "whenUnsatisfiable" "ScheduleAnyway" "labelSelector" $selector "matchLabelKeys" (list "pod-template-hash")) | toYaml | nindent 4 | trim }}
  {{- end }}
{{- end }}

{{- define "platen.sidecars" -}}
{{- $values := index . 2 }}
{{- range $values.sidecars }}
- {{ merge (deepCopy .) (dict "restartPolicy" "Always" "securityContext" $values.securityContext) | toYaml | nindent 2 | trim }}
{{- end }}
{{- end }}

{{/* Takes the Deployment's name and its fewest replicas too. A budget for a single pod would block every node drain. */}}
{{- define "platen.disruptionBudget" -}}
{{- $budget := (index . 2).podDisruptionBudget }}
{{- if and $budget.enabled (gt (index . 4 | int) 1) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "platen.metadata" (list (first .) (index . 1) (index . 3)) }}
spec:
  {{- if hasKey $budget "maxUnavailable" }}
  maxUnavailable: {{ $budget.maxUnavailable }}
  {{- else }}
  minAvailable: {{ $budget.minAvailable }}
  {{- end }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "platen.selector" . | nindent 6 }}
{{- end }}
{{- end }}
