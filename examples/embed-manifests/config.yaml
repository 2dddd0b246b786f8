apiVersion: haproxy-haptic.org/v1alpha1
kind: HAProxyTemplateConfig
metadata: {name: example}
spec:
  watchedResources:
    slices:
      apiVersion: discovery.k8s.io/v1
      resources: endpointslices
      indexBy: [metadata.namespace, metadata.name]
  haproxyConfig:
    template: |
      {% for slice in resources.slices.List() %}
      backend {{ slice.Metadata.Name }}
        {% for i, endpoint := range slice.Endpoints %}
        server s{{ i }} {{ endpoint.Addresses[0] }}:{{ slice.Ports[0].Port }}
        {% end %}
      {% end %}
