# Unknown keys are refused. docs/installing.md explains the common choices.

nameOverride: ""
fullnameOverride: ""
# Added to every object of the release.
commonLabels: {}

# The HAProxy series: 3.0, 3.2, 3.3 or 3.4. It picks the tags of both images, so
# that configurations are checked by the series that will run them.
haproxyVersion: "3.4"

# The image of the controller and the agent, built from the Dockerfile.
image:
  repository: platen
  # Default: <appVersion>-haproxy<haproxyVersion>
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

ingressClass:
  enabled: true
  name: platen
  # Also serve Ingresses that name no class.
  default: false
  controllerName: haproxy-haptic.org/controller

# Created if the cluster has the Gateway API and the gateway library is enabled.
gatewayClass:
  enabled: true
  name: platen
  controllerName: haproxy-haptic.org/controller

# Served for hosts with no certificate of their own.
defaultSSLCertificate:
  enabled: true
  secretName: default-ssl-cert
  # Make a self-signed one. Turn this off to supply the Secret yourself.
  create: true
  # Of a supplied Secret. Default: the release's.
  namespace: ""

# Have cert-manager issue and renew the certificates that Helm would otherwise
# generate. Needed where Helm cannot read the cluster, as under Argo CD.
certManager:
  enabled: false

# The password of the agents when their TLS is off, and of the Data Plane API.
credentials:
  # A Secret with the keys dataplane_username and dataplane_password.
  existingSecret: ""
  dataplane:
    username: admin
    # Default: generated once, and kept over upgrades.
    password: ""

controller:
  replicaCount: 2
  configName: platen-config
  logLevel: INFO

  templateLibraries:
    base: {enabled: true}
    ssl: {enabled: true}
    ingress: {enabled: true}
    gateway: {enabled: true}
    governance: {enabled: true}
    haproxytech: {enabled: false}
    haproxyIngress: {enabled: false}
    nginxIngress: {enabled: false}

  # The spec of the HAProxyTemplateConfig, merged over what the chart derives from
  # the other values. Its libraryRefs follow the bundled ones. A watch may carry
  # `statusPatch: true`, which grants the right to write its objects' status.
  config:
    dataplane:
      minDeploymentInterval: 5s
    watchedResourcesIgnoreFields:
      - metadata.managedFields
      - metadata.annotations['kubectl.kubernetes.io/last-applied-configuration']

  ports:
    healthz: 8080
    metrics: 9090
    webhook: 9443

  webhook:
    enabled: true
    # The controller's own deadline is one second less.
    timeoutSeconds: 10
    # Leave Ingresses that name another class alone, even while Platen is down.
    skipOtherClasses: true
    namespaceSelector: {}
    objectSelector: {}
    # A supplied TLS Secret for <fullname>-webhook.<namespace>.svc, and its CA as PEM.
    existingSecret: ""
    caBundle: ""

  rbac:
    create: true
    # Read Secrets in the release's namespace only.
    releaseNamespaceSecretsOnly: false
    # For the kinds that your k8sResources emit, in the release's namespace and everywhere.
    extraRules: []
    extraClusterRules: []

  serviceAccount:
    create: true
    name: ""
    annotations: {}

  # Pluggable validators: entries of spec.validators, whose sockets lie in
  # socketDir. Their containers go in `sidecars`, and mount volume `validators`.
  validators:
    entries: []
    socketDir: /var/run/platen-validators

  monitoring:
    # Scrapes the controller.
    serviceMonitor: {enabled: false, interval: 30s, labels: {}}
    # Scrapes HAProxy and the agents.
    podMonitor: {enabled: false, interval: 30s, labels: {}}
    prometheusRule: {enabled: false, labels: {}}
    grafanaDashboard:
      enabled: false
      labels: {grafana_dashboard: "1"}

  # The limit leaves room for `haproxy -c`, which runs in this container.
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}
  startupProbe:
    httpGet: {path: /healthz, port: healthz}
    periodSeconds: 2
    timeoutSeconds: 3
    failureThreshold: 150
  readinessProbe:
    httpGet: {path: /readyz, port: healthz}
    periodSeconds: 2
    timeoutSeconds: 3
  livenessProbe:
    httpGet: {path: /livez, port: healthz}
    periodSeconds: 10
    timeoutSeconds: 5
    failureThreshold: 6
  # How long a stopping pod still answers admission requests, while the API server forgets it.
  shutdownDelaySeconds: 5
  terminationGracePeriodSeconds: 90
  podDisruptionBudget: {enabled: true, minAvailable: 1}
  podSecurityContext:
    runAsNonRoot: true
    runAsUser: 65532
    runAsGroup: 65532
    fsGroup: 65532
    seccompProfile: {type: RuntimeDefault}
  securityContext:
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    capabilities: {drop: [ALL]}
  podLabels: {}
  podAnnotations: {}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}
  # Default: over nodes and zones, where the scheduler can.
  topologySpreadConstraints: []
  extraArgs: []
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []
  # Started before the controller, and stopped after it.
  sidecars: []

haproxy:
  # Turn off to run the pods yourself, and set controller.config.podSelector.
  enabled: true
  replicaCount: 2
  autoscaling: {enabled: false, minReplicas: 2, maxReplicas: 10, targetCPUUtilizationPercentage: 70}

  image:
    repository: haproxy
    # Default: haproxyVersion
    tag: ""
    pullPolicy: IfNotPresent

  ports:
    http: 80
    https: 443
    stats: 8404
    dataplane: 5555
    agentMetrics: 5557

  # The controller creates this Service, from a template of the base library.
  service:
    type: NodePort
    # Port 0 drops an entry; nodePort 0 lets Kubernetes choose.
    http: {port: 80, nodePort: 30080}
    https: {port: 443, nodePort: 30443}
    # Metrics need no password, so they are not public by default.
    stats: {port: 0, nodePort: 30404}
    extraPorts: []
    labels: {}
    annotations: {}
    # Further fields of its spec, such as externalTrafficPolicy.
    spec: {}

  # What the controller talks to in each pod: agent or dataplane-api.
  transport: agent

  agent:
    tls:
      # Mutual TLS. Without it, private keys cross the network in clear.
      enabled: true
      # Generate the certificates. Otherwise supply two Secrets with tls.crt, tls.key and ca.crt.
      managed: true
      agentSecret: ""
      controllerSecret: ""
      # The DNS names that each side demands in the other's certificate.
      # Default: agent.<fullname>.<namespace> and controller.<fullname>.<namespace>
      agentName: ""
      controllerName: ""
    # The limit leaves room for `haproxy -c`, which runs in this container.
    resources:
      requests: {cpu: 50m, memory: 64Mi}
      limits: {memory: 1Gi}
    extraArgs: []

  dataplaneAPI:
    image:
      repository: haproxytech/haproxy-debian
      # Default: haproxyVersion
      tag: ""
      pullPolicy: IfNotPresent
    resources:
      requests: {cpu: 50m, memory: 128Mi}
    extraArgs: []

  # Before it stops, a pod waits until no new connection has come for the quiet
  # period, or for maxWaitSeconds. It then finishes the requests that it has.
  drain:
    quietPeriodSeconds: 2
    maxWaitSeconds: 10
  terminationGracePeriodSeconds: 90

  # No limit: memory follows the connections, and old workers linger after a reload.
  resources:
    requests: {cpu: 100m, memory: 256Mi}
  readinessProbe:
    httpGet: {path: /ready, port: stats}
    periodSeconds: 2
    timeoutSeconds: 3
  livenessProbe:
    httpGet: {path: /healthz, port: stats}
    periodSeconds: 10
    timeoutSeconds: 5
    failureThreshold: 6
  minReadySeconds: 0
  podDisruptionBudget: {enabled: true, minAvailable: 1}
  podSecurityContext:
    runAsNonRoot: true
    runAsUser: 99
    runAsGroup: 99
    fsGroup: 99
    seccompProfile: {type: RuntimeDefault}
    # Lets HAProxy bind ports 80 and 443 with no capability.
    sysctls: [{name: net.ipv4.ip_unprivileged_port_start, value: "0"}]
  securityContext:
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    capabilities: {drop: [ALL]}
  # The emptyDir behind /etc/haproxy. It holds private keys, so it stays off the node's disk.
  configVolume: {medium: Memory}
  podLabels: {}
  podAnnotations: {}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}
  # Default: over nodes and zones, where the scheduler can.
  topologySpreadConstraints: []
  extraEnv: []
  # Both HAProxy and the container that checks its configuration mount these.
  extraVolumes: []
  extraVolumeMounts: []
  # Started before HAProxy, and stopped after it.
  sidecars: []
