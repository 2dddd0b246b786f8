defaultSSLCertificate: {create: false, namespace: certificates, secretName: wildcard}
credentials: {existingSecret: mine}
controller:
  replicaCount: 1
  serviceAccount: {create: false, name: mine}
  rbac: {create: false}
  webhook: {enabled: false}
  config:
    podSelector: {matchLabels: {app: my-haproxy}}
    controller: {leaderElection: {enabled: false}}
haproxy:
  enabled: false
  agent: {tls: {managed: false, agentSecret: agent, controllerSecret: controller}}
