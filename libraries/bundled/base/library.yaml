order: 10
description: The main configuration, routing by maps, backends, and the features that routes can turn on.

watchedResources:
  services:
    apiVersion: v1
    resources: services
    indexBy: [metadata.namespace, metadata.name]
  endpoints:
    apiVersion: discovery.k8s.io/v1
    resources: endpointslices
    indexBy: [metadata.namespace, 'metadata.labels.kubernetes\.io/service-name']
    ignoreFields: [metadata.annotations, metadata.ownerReferences, metadata.generation]
  secrets:
    apiVersion: v1
    resources: secrets
    indexBy: [metadata.namespace, metadata.name]
    # Helm keeps whole releases in Secrets.
    labelSelector: owner!=helm

spec:
  templatingSettings:
    extraContext:
      binds: {http: ":80", https: ":443", status: ":8404"}
      publicPorts: {http: 80, https: 443}
      publicService: {namespace: "", name: "", create: false}
      statusAddresses: []
      accessLog: {target: stdout}
      routeMetrics: true
      proxyProtocol: {enabled: false, from: []}
      forwardedHeaders: {trustedProxies: []}
      allowLocalTargets: false
      dns: {nameservers: []}
      routing: {regexMatchOrder: longest}
      timeouts: {connect: 5s, client: 60s, server: 60s, tunnel: 1h, httpRequest: 30s, keepAlive: 75s, hardStop: 60s}

  maps:
    host.map: {ordered: false, template: '{{ render_glob "map-host-*" }}'}
    host-regex.map: {template: '{{ render_glob "map-hostregex-*" }}'}
    host-alias-regex.map: {template: '{{ render_glob "map-hostaliasregex-*" }}'}
    path-exact.map: {ordered: false, template: '{{ render_glob "map-path-exact-*" }}'}
    path-regex.map: {template: '{{ render_glob "map-path-regex-*" }}'}
    path-prefix-exact.map: {ordered: false, template: '{{ render_glob "map-pfxexact-*" }}'}
    path-prefix.map: {ordered: false, template: '{{ render_glob "map-path-prefix-*" }}'}
    weighted-multi-backend.map: {ordered: false, template: '{{ render_glob "map-weighted-backend-*" }}'}
    patterns.map: {template: '{{ render_glob "map-patterns-*" }}'}
    settings.map: {ordered: false, template: '{{ render_glob "map-settings-*" }}'}
    ranges.map: {ordered: false, template: '{{ render_glob "map-ranges-*" }}'}

  files:
    platen.lua: {template: '{{ render_glob "lua-*" }}'}

  k8sResources:
    public-service: {template: '{{ render "public-service" }}'}
