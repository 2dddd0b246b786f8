haproxyVersion: "3.2"
haproxy:
  transport: dataplane-api
  autoscaling: {enabled: true}
  podDisruptionBudget: {maxUnavailable: 25%}
