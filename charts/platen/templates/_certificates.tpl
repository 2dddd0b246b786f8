{{/*
Takes (dict "root" $ "ca" NAME "leaves" (dict SECRET DNS-NAME ...)), and gives a
TLS Secret for each leaf, all signed by one private CA. It sets key "bundle" of
its argument to that CA's certificate, in base64.

Secrets that exist are kept. If one is missing all are made anew, as the CA's key
is stored nowhere. With cert-manager it gives Certificates instead.
*/}}
{{- define "platen.certificates" }}
{{- $ := .root }}
{{- if $.Values.certManager.enabled }}
{{- include "platen.certManagerCertificates" . }}
{{- else }}
{{- $data := dict }}
{{- range $secret, $dnsName := .leaves }}
  {{- $live := lookup "v1" "Secret" $.Release.Namespace $secret }}
  {{- if eq (dig "metadata" "annotations" "haproxy-haptic.org/dns-name" "" $live) $dnsName }}
    {{- $_ := set $data $secret $live.data }}
  {{- end }}
{{- end }}
{{- if ne (len $data) (len .leaves) }}
  {{- $ca := genCAWithKey .ca 3650 (genPrivateKey "ecdsa") }}
  {{- range $secret, $dnsName := .leaves }}
    {{- $leaf := genSignedCertWithKey $secret nil (list $dnsName) 3650 $ca (genPrivateKey "ecdsa") }}
    {{- $_ := set $data $secret (dict "ca.crt" (b64enc $ca.Cert) "tls.crt" (b64enc $leaf.Cert) "tls.key" (b64enc $leaf.Key)) }}
  {{- end }}
{{- end }}
{{- $_ := set . "bundle" (get (values $data | first) "ca.crt") }}
{{- range $secret, $dnsName := .leaves }}
---
apiVersion: v1
kind: Secret
{{ include "platen.metadata" (list $ "controller" $secret) }}
  annotations:
    haproxy-haptic.org/dns-name: {{ $dnsName | quote }}
type: kubernetes.io/tls
data:
  {{- get $data $secret | toYaml | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}

{{- define "platen.certManagerCertificates" }}
{{- $ := .root }}
{{- $ca := .ca }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
{{ include "platen.metadata" (list $ "controller" (print $ca "-root")) }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "platen.metadata" (list $ "controller" $ca) }}
spec:
  isCA: true
  commonName: {{ $ca }}
  secretName: {{ $ca }}
  duration: 87600h
  # With the same key, a renewed CA still vouches for the leaves that are in use.
  privateKey: {algorithm: ECDSA, rotationPolicy: Never}
  issuerRef: {name: {{ $ca }}-root}
---
apiVersion: cert-manager.io/v1
kind: Issuer
{{ include "platen.metadata" (list $ "controller" $ca) }}
spec:
  ca: {secretName: {{ $ca }}}
{{- range $secret, $dnsName := .leaves }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "platen.metadata" (list $ "controller" $secret) }}
spec:
  secretName: {{ $secret }}
  dnsNames: [{{ $dnsName | quote }}]
  duration: 8760h
  usages: [digital signature, server auth, client auth]
  privateKey: {algorithm: ECDSA}
  issuerRef: {name: {{ $ca }}}
{{- end }}
{{- end }}
