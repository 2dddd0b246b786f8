apiVersion: haproxy-haptic.org/v1alpha1
kind: HAProxyTemplateConfig
metadata: {name: own-crd}
spec:
  libraryRefs:
    - {name: base, revision: bundled}

  watchedResources:
    previews:
      apiVersion: example.com/v1
      resources: previews
      indexBy: [metadata.namespace, metadata.name]

  templateSnippets:
    util-previews:
      template: |
        {% import "util-backends" for ResolveBackend, ServiceBackend %}
        {%%
        var Host = func(p *resources.previews.T) string {
          return sprintf("pr-%d.%s.preview.test", p.spec.pullRequest, p.metadata.namespace)
        }

        // BackendOf gives nil, and tells the Preview's owner, if its Service cannot be used.
        var BackendOf = func(p *resources.previews.T) *ServiceBackend {
          backend, fault := ResolveBackend(p.metadata.namespace, p.spec.service, "", toint(p.spec.port), nil)
          if backend == nil {
            recordEvent(p, "UnusableBackend", sprintf("Service %q %s", p.spec.service, fault))
          }
          return backend
        }
        %%}

    # The base library routes by two maps: from a host to its group,
    map-host-600-previews:
      template: |
        {% import "util-previews" for Host %}
        {% for preview in resources.previews.List() %}
          {% if first_seen("host", Host(preview)) %}
        {{ Host(preview) }} {{ Host(preview) }}
          {% end %}
        {% end %}

    # and from the group and a path to a backend.
    map-path-prefix-600-previews:
      template: |
        {% import "util-haproxy" for Target %}
        {% import "util-previews" for Host, BackendOf %}
        {% for preview in resources.previews.List() %}
          {% if backend := BackendOf(preview); backend != nil && first_seen("preview", Host(preview)) %}
        {{ Host(preview) }}/ {{ Target(backend.Name, preview.metadata.namespace + "/" + preview.metadata.name, "", "/") }}
          {% end %}
        {% end %}

    backends-600-previews:
      template: |
        {% import "util-backends" for Backend %}
        {% import "util-previews" for BackendOf %}
        {% for preview in resources.previews.List() %}
          {% if backend := BackendOf(preview); backend != nil %}
            {% show Backend(backend) %}
          {% end %}
        {% end %}

  podSelector:
    matchLabels: {app: haproxy}

  validationTests:
    previews:
      description: A Preview is served at its host, and one without a Service is told so
      fixtures:
        previews:
          - metadata: {namespace: demo, name: good}
            spec: {pullRequest: 1, service: web, port: 80}
          - metadata: {namespace: demo, name: bad}
            spec: {pullRequest: 2, service: absent, port: 80}
        services:
          - metadata: {namespace: demo, name: web}
            spec: {ports: [{port: 80}]}
        endpoints:
          - metadata: {namespace: demo, name: web-1, labels: {kubernetes.io/service-name: web}}
            addressType: IPv4
            ports: [{port: 8080}]
            endpoints: [{addresses: [192.0.2.10]}]
      assertions:
        - type: http
          request: {url: "http://pr-1.demo.preview.test/"}
          expect: {backend: demo_web_80, status: 200}
        - {type: contains, target: events, pattern: 'UnusableBackend .* demo/bad'}
