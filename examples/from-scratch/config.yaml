apiVersion: haproxy-haptic.org/v1alpha1
kind: HAProxyTemplateConfig
metadata: {name: from-scratch}
spec:
  haproxyConfig:
    template: |
      global
        default-path origin {{ quote_config(pathResolver.GetBaseDir()) }}

      defaults
        mode http
        balance roundrobin
        timeout connect 5s
        timeout client 30s
        timeout server 30s

      frontend web
        bind {{ extraContext.binds.http }}
        use_backend %[req.hdr(host),field(1,:),lower,map(maps/hosts.map)]
        default_backend not-found

      backend not-found
        http-request return status 404
      {% for service in resources.services.List() %}
        {% ns, name := service.metadata.namespace, service.metadata.name %}

      backend {{ ns }}_{{ name }}
        {% for slice in resources.endpoints.Fetch(ns, name) %}
          {% for endpoint in slice.endpoints %}
            {% address := endpoint.addresses[0] %}
            {% if dig(endpoint, "conditions", "ready") != false && first_seen(ns, name, address) %}
        server {{ address }} {{ address }}:{{ slice.ports[0].port }}
            {% end %}
          {% end %}
        {% end %}
      {% end %}

  maps:
    hosts.map:
      ordered: false
      template: |
        {% for service in resources.services.List() %}
          {% m := service.metadata %}
        {{ m.name }}.{{ m.namespace }}.test {{ m.namespace }}_{{ m.name }}
        {% end %}

  watchedResources:
    services:
      apiVersion: v1
      resources: services
      indexBy: [metadata.namespace, metadata.name]
    endpoints:
      apiVersion: discovery.k8s.io/v1
      resources: endpointslices
      indexBy: [metadata.namespace, 'metadata.labels.kubernetes\.io/service-name']
      fieldSelector: addressType=IPv4

  podSelector:
    matchLabels: {app: haproxy}

  templatingSettings:
    # platen serve puts its own address here. Tests see only testExtraContext.
    extraContext: {binds: {http: ":80"}}
    testExtraContext: {binds: {http: ":80"}}

  validationTests:
    routes-by-name:
      description: A Service is reached by its name, at its ready endpoints
      fixtures:
        services:
          - metadata: {namespace: shop, name: cart}
        endpoints:
          - metadata: {namespace: shop, name: cart-1, labels: {kubernetes.io/service-name: cart}}
            addressType: IPv4
            ports: [{port: 8080}]
            endpoints:
              - addresses: [192.0.2.1]
              - addresses: [192.0.2.2]
                conditions: {ready: false}
      assertions:
        - type: haproxy_valid
        - {type: not_contains, pattern: '192\.0\.2\.2'}
        - type: http
          request: {url: "http://cart.shop.test/"}
          expect: {backend: shop_cart, status: 200}
        - type: http
          request: {url: "http://other.test/"}
          expect: {status: 404}
