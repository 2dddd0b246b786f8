{{- $name := include "platen.fullname" . }}
{{- $clusterName := include "platen.clusterName" . }}
{{- $rbac := .Values.controller.rbac }}

{{- /* (list $ KIND NAME NAMESPACE RULES): a role, bound to the controller. */}}
{{- define "platen.role" }}
{{- $ := first . }}
{{- $kind := index . 1 }}
{{- $metadata := dict "name" (index . 2) "labels" (include "platen.labels" (list $ "controller") | fromYaml) }}
{{- with index . 3 }}{{ $_ := set $metadata "namespace" . }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- range index . 4 | uniq }}
  - {{ toJson . }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $metadata.name | quote }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "platen.serviceAccount" $ | quote }}, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}

{{- define "platen.clusterRules" }}
- {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [events], verbs: [create, patch]}
{{- end }}

{{- define "platen.namespaceRules" }}
- {apiGroups: [""], resources: [pods], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [secrets, services], verbs: [get, list, watch, create, update, patch, delete]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
- {apiGroups: [haproxy-haptic.org], resources: [haproxytemplateconfigs], verbs: [get, list, watch]}
# Some clusters let only those who may delete an object set its owner,
- {apiGroups: [haproxy-haptic.org], resources: [haproxytemplatelibraries], verbs: [get, list, watch, patch, delete]}
# and only those who may update an owner's finalizers block its deletion.
- {apiGroups: [haproxy-haptic.org], resources: [haproxytemplateconfigs/finalizers, haproxycfgs/finalizers], verbs: [update]}
- apiGroups: [haproxy-haptic.org]
  resources: [haproxycfgs, haproxymapfiles, haproxygeneralfiles, haproxycrtlistfiles]
  verbs: [get, list, watch, create, update, patch, delete]
- apiGroups: [haproxy-haptic.org]
  resources: [haproxytemplateconfigs/status, haproxycfgs/status, haproxymapfiles/status, haproxygeneralfiles/status, haproxycrtlistfiles/status]
  verbs: [update, patch]
{{- end }}

{{- if .Values.controller.serviceAccount.create }}
---
apiVersion: v1
kind: ServiceAccount
{{ include "platen.metadata" (list . "controller" (include "platen.serviceAccount" .)) }}
  {{- with .Values.controller.serviceAccount.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}

{{- if $rbac.create }}
{{- /* The rules for the watches, by namespace; "" is the whole cluster. */}}
{{- $rules := dict "" (concat (include "platen.clusterRules" . | fromYamlArray) $rbac.extraClusterRules) }}
{{- range $watch := include "platen.watches" . | fromJson }}
  {{- $needed := list (dict "apiGroups" $watch.groups "resources" (list $watch.resources) "verbs" (list "get" "list" "watch")) }}
  {{- if $watch.statusPatch }}
    {{- $needed = append $needed (dict "apiGroups" $watch.groups "resources" (list (print $watch.resources "/status")) "verbs" (list "patch")) }}
  {{- end }}
  {{- range $watch.namespaces | default (list "") }}
    {{- $_ := set $rules . (concat (get $rules . | default list) $needed) }}
  {{- end }}
{{- end }}
{{- range $namespace, $list := $rules }}
{{- include "platen.role" (list $ (ternary "ClusterRole" "Role" (empty $namespace)) $clusterName $namespace $list) }}
{{- end }}
{{- include "platen.role" (list $ "Role" $name .Release.Namespace (concat (include "platen.namespaceRules" . | fromYamlArray) $rbac.extraRules)) }}
{{- end }}
