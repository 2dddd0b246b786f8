{{- $name := include "platen.fullname" . }}

{{- if not .Values.credentials.existingSecret }}
{{- $secret := include "platen.credentialsSecret" . }}
{{- $kept := lookup "v1" "Secret" .Release.Namespace $secret | dig "data" "dataplane_password" "" | b64dec }}
---
apiVersion: v1
kind: Secret
{{ include "platen.metadata" (list . "controller" $secret) }}
data:
  dataplane_username: {{ .Values.credentials.dataplane.username | b64enc | quote }}
  dataplane_password: {{ coalesce .Values.credentials.dataplane.password $kept (randAlphaNum 32) | b64enc | quote }}
{{- end }}

{{- $tls := include "platen.agentTLS" . | fromJson }}
{{- if and $tls .Values.haproxy.agent.tls.managed }}
{{- include "platen.certificates" (dict "root" . "ca" (print $name "-agent-ca") "leaves" (dict $tls.agent.secret $tls.agent.name $tls.controller.secret $tls.controller.name)) }}
{{- end }}

{{- with .Values.defaultSSLCertificate }}
{{- if and .enabled .create }}
{{- include "platen.certificates" (dict "root" $ "ca" (print $name "-default-ca") "leaves" (dict .secretName "platen.invalid")) }}
{{- end }}
{{- end }}
