# The chart's defaults, with load balancers, one pod of each kind and shorter waits.
haproxy:
  replicaCount: 1
  minReadySeconds: 0
  service: {type: LoadBalancer}
  readinessProbe: {periodSeconds: 1, timeoutSeconds: 30}
  livenessProbe: {timeoutSeconds: 30}
controller:
  replicaCount: 1
  startupProbe: {periodSeconds: 1, timeoutSeconds: 30, failureThreshold: 300}
  readinessProbe: {periodSeconds: 1, timeoutSeconds: 30}
  livenessProbe: {timeoutSeconds: 30}
  config:
    dataplane: {minDeploymentInterval: 500ms}
