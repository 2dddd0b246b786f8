{{- $libraries := .Values.controller.templateLibraries }}
{{- with .Values.ingressClass }}
{{- if and .enabled $libraries.ingress.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
{{ include "platen.clusterMetadata" (list $ "controller" .name) }}
  {{- if .default }}
  annotations:
    ingressclass.kubernetes.io/is-default-class: "true"
  {{- end }}
spec:
  controller: {{ .controllerName | quote }}
{{- end }}
{{- end }}
{{- with .Values.gatewayClass }}
{{- if and .enabled $libraries.gateway.enabled ($.Capabilities.APIVersions.Has "gateway.networking.k8s.io/v1/GatewayClass") }}
---
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
{{ include "platen.clusterMetadata" (list $ "controller" .name) }}
spec:
  controllerName: {{ .controllerName | quote }}
{{- end }}
{{- end }}
