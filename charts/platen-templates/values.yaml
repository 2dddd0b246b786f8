# docs/manifest-templates.md explains these.

# The image that the Dockerfile builds holds platen-templates too.
image:
  repository: platen
  # Default: <appVersion>-haproxy3.4
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One replica works at a time; all of them serve the webhook.
replicas: 1
workers: 4
logLevel: info

# Templates in these namespaces, and their instances, reach wherever the operator can.
trustedNamespaces: []
# If not empty, charts may come only from at or below these URLs.
chartRepositories: []

rbac:
  # Whoever may create a Template can make these kinds in their own namespace, so
  # the chart grants ConfigMaps and Secrets alone. A kind that is rendered needs
  # get, list, watch, create, patch and delete.
  additionalRules: []
  # Needed for serviceAccountRef. It lets the operator act as any ServiceAccount.
  impersonate: false

# Refuses changes to the objects of strict Templates. While no replica is ready,
# nobody but the operator can change those objects; it sees no others.
webhook:
  enabled: true

resources:
  requests: {cpu: 50m, memory: 128Mi}
  limits: {memory: 2Gi}
nodeSelector: {}
tolerations: []
affinity: {}
