# The chart's defaults, with shorter waits, a small folder, and snippets for the test to use.
haproxy:
  replicaCount: 3
  service: {type: LoadBalancer}
  configVolume: {medium: Memory, sizeLimit: 2Mi}
  readinessProbe: {periodSeconds: 1, timeoutSeconds: 30}
  livenessProbe: {timeoutSeconds: 30}
controller:
  startupProbe: {periodSeconds: 1, timeoutSeconds: 30, failureThreshold: 300}
  readinessProbe: {periodSeconds: 1, timeoutSeconds: 30}
  livenessProbe: {timeoutSeconds: 30, failureThreshold: 30}
  webhook:
    timeoutSeconds: 30
    objectSelector: {matchExpressions: [{key: unchecked, operator: DoesNotExist}]}
  config:
    controller:
      leaderElection: {leaseDuration: 8s, renewDeadline: 6s, retryPeriod: 1s}
    dataplane: {minDeploymentInterval: 1s, driftPreventionInterval: 8s, configPublishInterval: 5s}
    templatingSettings:
      extraContext:
        accessLog: {target: ""}
    templateSnippets:
      # The oracle's own way into the worker, apart from the agent's.
      global-settings-900-oracle:
        template: |
          stats socket ipv4@:9999 level admin
      # A change that takes a reload, and shows which haproxy.cfg a worker runs.
      frontend-filters-900-stamp:
        template: |
          {% for _, service := range resources.services.List() %}
          {% if service.metadata.labels["stamp"] != "" %}http-request set-header X-Stamp {{ service.metadata.labels["stamp"] }}{% end %}
          {% end %}
      frontend-filters-900-provoked:
        template: |
          {% for _, ingress := range resources.ingresses.List() %}
          {% if ingress.metadata.labels["provoke"] == "template" %}{{ fail("this Ingress asks to be refused") }}{% end %}
          {% if ingress.metadata.labels["provoke"] == "haproxy" %}no-such-keyword{% end %}
          {% end %}
