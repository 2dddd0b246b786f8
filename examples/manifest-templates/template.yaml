# The platform team's side: what every application gets.
apiVersion: templates.v2.stakater.com/v2alpha1
kind: Template
metadata:
  name: app-settings
  namespace: default
spec:
  targetNamespaces:
    explicit: {} # any namespace
  sync:
    mode: revert
  parameters:
    - {name: port, type: number, value: 8080, exposeInStatus: true}
    - {name: features, type: array, value: [search, checkout]}
    - {name: password, required: true}
  gotemplate: |
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: {{ .instance.name }}-settings
      labels: {{ .instance.labels | toJson }}
    data:
      address: {{ printf "%s.%s:%d" .instance.name .instance.namespace .parameters.port | quote }}
      features: {{ join "," .parameters.features | quote }}
    ---
    apiVersion: v1
    kind: Secret
    metadata:
      name: {{ .instance.name }}-database
    stringData:
      url: {{ printf "postgres://%s:%s@db/app" .instance.name (urlquery .parameters.password) | quote }}
  outputs:
    - name: settings
      from: {apiVersion: v1, kind: ConfigMap, name: "{{ .instance.name }}-settings"}
      fields:
        - {name: address, jsonPath: "{.data.address}"}
