# The chart's defaults, with shorter waits and a few snippets that the scenarios provoke.
haproxy:
  service: {type: LoadBalancer}
  readinessProbe: {periodSeconds: 1, timeoutSeconds: 30}
  livenessProbe: {timeoutSeconds: 30}
controller:
  startupProbe: {periodSeconds: 1, timeoutSeconds: 30, failureThreshold: 300}
  readinessProbe: {periodSeconds: 1, timeoutSeconds: 30}
  livenessProbe: {timeoutSeconds: 30}
  shutdownDelaySeconds: 2
  webhook:
    timeoutSeconds: 30
    objectSelector: {matchExpressions: [{key: unchecked, operator: DoesNotExist}]}
  config:
    controller:
      leaderElection: {leaseDuration: 8s, renewDeadline: 6s, retryPeriod: 1s}
    dataplane: {minDeploymentInterval: 500ms, configPublishInterval: 1s}
    templatingSettings:
      extraContext:
        accessLog: {target: ""}
    watchedResources:
      widgets: {apiVersion: e2e.test/v1, resources: widgets, optional: true, indexBy: [metadata.name]}
    templateSnippets:
      frontend-filters-900-widgets:
        requires: [widgets]
        template: |
          {% for _, widget := range resources.widgets.List() %}
          http-request set-header X-Widget {{ widget.spec.colour }}
          {% end %}
      frontend-filters-900-provoked:
        template: |
          {% for _, ingress := range resources.ingresses.List() %}
          {% if ingress.metadata.labels["provoke"] == "template" %}{{ fail("this Ingress asks to be refused") }}{% end %}
          {% if ingress.metadata.labels["provoke"] == "haproxy" %}no-such-keyword{% end %}
          {% end %}
