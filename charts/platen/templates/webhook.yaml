{{- $webhook := .Values.controller.webhook }}
{{- if $webhook.enabled }}
{{- $name := print (include "platen.fullname" .) "-webhook" }}
{{- $secret := include "platen.webhookSecret" . }}
{{- $certificate := dict "root" . "ca" (print $name "-ca") "leaves" (dict $secret (printf "%s.%s.svc" $name .Release.Namespace)) }}
{{- if $webhook.existingSecret }}
  {{- $_ := set $certificate "bundle" (required "controller.webhook.caBundle is required with controller.webhook.existingSecret" $webhook.caBundle | b64enc) }}
{{- else }}
  {{- include "platen.certificates" $certificate }}
{{- end }}
---
apiVersion: v1
kind: Service
{{ include "platen.metadata" (list . "webhook" $name) }}
spec:
  selector:
    {{- include "platen.selector" (list . "controller") | nindent 4 }}
  ports:
    - {name: https, port: 443, targetPort: webhook}

{{- $rules := list }}
{{- range $watch := include "platen.watches" . | fromJson }}
  {{- if $watch.enableValidationWebhook }}
    {{- /* Only the preferred version is named, so that the API server converts to it. */}}
    {{- $candidates := $watch.apiVersions | default (list $watch.apiVersion) }}
    {{- $served := list }}
    {{- range $candidates }}
      {{- if $.Capabilities.APIVersions.Has . }}{{ $served = append $served . }}{{ end }}
    {{- end }}
    {{- $version := concat $served $candidates | first }}
    {{- $rules = append $rules (dict "apiGroups" (list (regexReplaceAll "/?[^/]*$" $version "")) "apiVersions" (list (base $version))
      "resources" (list $watch.resources) "operations" (list "CREATE" "UPDATE")) }}
  {{- end }}
{{- end }}
{{- if $rules }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
{{ include "platen.clusterMetadata" (list . "webhook" (include "platen.clusterName" .)) }}
  {{- if not $certificate.bundle }}
  annotations:
    cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/{{ $secret }}
  {{- end }}
webhooks:
  - name: validate.haproxy-haptic.org
    admissionReviewVersions: [v1]
    failurePolicy: Fail
    sideEffects: None
    timeoutSeconds: {{ $webhook.timeoutSeconds }}
    clientConfig:
      service: {namespace: {{ .Release.Namespace | quote }}, name: {{ $name }}, path: /validate}
      {{- with $certificate.bundle }}
      caBundle: {{ . }}
      {{- end }}
    rules:
      {{- range uniq $rules }}
      - {{ toJson . }}
      {{- end }}
    {{- range $key, $selector := pick $webhook "namespaceSelector" "objectSelector" }}
    {{- with $selector }}
    {{ $key }}: {{ toJson . }}
    {{- end }}
    {{- end }}
    matchConditions:
      # Removing a finalizer is an update, and must never wait for the controller.
      - name: not-being-deleted
        expression: "!has(object.metadata.deletionTimestamp)"
      {{- if $webhook.skipOtherClasses }}
      - name: not-another-ingress-class
        expression: >-
          request.resource.group != "networking.k8s.io" || request.resource.resource != "ingresses" ||
          object.?spec.?ingressClassName.orValue({{ quote .Values.ingressClass.name }}) == {{ quote .Values.ingressClass.name }}
      {{- end }}
{{- end }}
{{- end }}
