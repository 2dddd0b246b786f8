{{- if .Values.webhook.enabled }}
{{- $name := include "platen-templates.name" . }}
{{- /* An upgrade keeps the certificate, so that running pods stay trusted. */}}
{{- $data := dig "data" dict (lookup "v1" "Secret" .Release.Namespace $name) }}
{{- if not $data }}
  {{- $ca := genCAWithKey $name 3650 (genPrivateKey "ecdsa") }}
  {{- $leaf := genSignedCertWithKey $name nil (list (printf "%s.%s.svc" $name .Release.Namespace)) 3650 $ca (genPrivateKey "ecdsa") }}
  {{- $data = dict "ca.crt" (b64enc $ca.Cert) "tls.crt" (b64enc $leaf.Cert) "tls.key" (b64enc $leaf.Key) }}
{{- end }}
apiVersion: v1
kind: Secret
{{ include "platen-templates.metadata" . }}
type: kubernetes.io/tls
data: {{ toJson $data }}
---
apiVersion: v1
kind: Service
{{ include "platen-templates.metadata" . }}
spec:
  selector: {{ include "platen-templates.selector" . }}
  ports:
    - {name: https, port: 443, targetPort: webhook}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
{{ include "platen-templates.clusterMetadata" . }}
webhooks:
  - name: strict.templates.v2.stakater.com
    admissionReviewVersions: [v1]
    failurePolicy: Fail
    sideEffects: None
    clientConfig:
      service: {namespace: {{ quote .Release.Namespace }}, name: {{ $name }}}
      caBundle: {{ get $data "ca.crt" }}
    objectSelector:
      matchLabels: {templates.v2.stakater.com/enforced: "true"}
    rules:
      - {apiGroups: ["*"], apiVersions: ["*"], resources: ["*"], operations: [UPDATE, DELETE]}
    matchConditions:
      - name: not-the-operator
        expression: request.userInfo.username != {{ printf "system:serviceaccount:%s:%s" .Release.Namespace $name | squote }}
      # A Service's labels are copied to its EndpointSlices, which must never wait for the operator.
      - name: rendered
        expression: has(oldObject.metadata.annotations) && 'templates.v2.stakater.com/instance-ref' in oldObject.metadata.annotations
      # Removing a finalizer is an update, and must not wait either.
      - name: not-being-deleted
        expression: "!has(oldObject.metadata.deletionTimestamp)"
{{- end }}
