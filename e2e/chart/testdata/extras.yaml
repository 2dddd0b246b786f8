commonLabels: {team: edge}
imagePullSecrets: [{name: pull}]
ingressClass: {name: public, default: true}
controller:
  validators:
    entries: [{name: lint, socketPath: /var/run/platen-validators/lint.sock, files: ["general/*.toml"]}]
  sidecars: [{name: lint, image: lint, volumeMounts: [{name: validators, mountPath: /var/run/platen-validators}]}]
  rbac:
    extraRules: [{apiGroups: [""], resources: [configmaps], verbs: [get, list, create, patch, delete]}]
  webhook:
    namespaceSelector: {matchLabels: {edge: "true"}}
  monitoring: {grafanaDashboard: {enabled: true}}
  extraArgs: [--kube-client-qps=100]
  extraEnv: [{name: GOGC, value: "50"}]
  tolerations: [{operator: Exists}]
  nodeSelector: {kubernetes.io/os: linux}
  podAnnotations: {note: "1"}
haproxy:
  agent: {tls: {enabled: false}}
  sidecars: [{name: logs, image: logs}]
  extraEnv: [{name: REGION, value: north}]
  extraVolumes: [{name: geo, configMap: {name: geo}}]
  extraVolumeMounts: [{name: geo, mountPath: /geo}]
  topologySpreadConstraints: [{topologyKey: rack, whenUnsatisfiable: DoNotSchedule}]
  service:
    type: LoadBalancer
    extraPorts: [{name: db, port: 5432}]
    spec: {externalTrafficPolicy: Local}
