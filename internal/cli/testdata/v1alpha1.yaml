# Resources as users may have stored them, with every field of v1alpha1 that can be set.
# They must load and pass for good, so this file is never edited.
apiVersion: haproxy-haptic.org/v1alpha1
kind: HAProxyTemplateLibrary
metadata: {name: shared, namespace: platen}
spec:
  revision: "1"
  templateSnippets:
    backends:
      requires: [services]
      template: |
        {% for service in resources.services.List() %}
        backend {{ service.metadata.name }}
          server main {{ service.spec.clusterIP }}:{{ service.spec.ports[0].port }}
        {% end %}
  maps:
    hosts.map:
      ordered: false
      template: |
        {% for service in resources.services.List() %}
        {{ service.metadata.name }}.example {{ service.metadata.name }}
        {% end %}
  templatingSettings:
    extraContext: {timeout: 30s}
---
apiVersion: haproxy-haptic.org/v1alpha1
kind: HAProxyTemplateConfig
metadata: {name: stored, namespace: platen}
spec:
  libraryRefs: [{name: shared, revision: "1"}]
  podSelector: {matchLabels: {app: haproxy}}
  credentialsSecretRef: {name: credentials, namespace: platen}
  logging: {level: WARN}
  controller:
    configPublishing: {compressionThreshold: 4096}
    leaderElection: {enabled: true, leaseName: stored, leaseDuration: 15s, renewDeadline: 10s, retryPeriod: 2s}
    renderGateInterval: 2s
  dataplane:
    port: 5556
    configFile: /srv/haproxy/haproxy.cfg
    mapsDir: /srv/haproxy/tables
    sslCertsDir: /srv/haproxy/certs
    generalStorageDir: /srv/haproxy/files
    secretsDir: /srv/haproxy/private
    configPublishInterval: 5s
    deploymentTimeout: 20s
    driftPreventionInterval: 2m
    minDeploymentInterval: 1s
    reloadVerificationTimeout: 30s
    syncTimeout: 1m
  validators:
    - {name: pages, socketPath: /run/pages.sock, files: ["files/*.html"], dataFiles: ["files/*.txt"], timeoutMs: 100, maxConnections: 2}
  watchedResourcesIgnoreFields: [metadata.managedFields]
  watchedResources:
    services:
      apiVersion: v1
      resources: services
      indexBy: [metadata.namespace, metadata.name]
      labelSelector: tier in (web, api), !internal
      fieldSelector: spec.type=ClusterIP
      namespaces: [shop]
      namespacesSetting: teams
      ignoreFields: [status, "metadata.annotations['example.org/note']"]
      debounceInterval: 50ms
      enableValidationWebhook: true
    secrets:
      apiVersions: [v1]
      resources: secrets
      indexBy: [metadata.namespace, metadata.name]
      optional: true
      store: on-demand
  templatingSettings:
    engine: scriggo
    extraContext: {region: north}
    testExtraContext: {region: test}
  haproxyConfig:
    postProcessing:
      - {type: regex_replace, params: {pattern: "^ +", replace: "    "}}
      - {type: template, params: {source: "# stored\n{{ input }}"}}
    template: |
      global
        default-path origin {{ pathResolver.GetBaseDir() }}
      defaults
        mode http
        timeout connect 5s
        timeout client {{ extraContext.timeout }}
        timeout server {{ extraContext.timeout }}
      frontend web
        bind :80
        http-response set-header X-Region {{ extraContext.region }}
        use_backend %[req.hdr(host),map({{ pathResolver.GetPath("hosts.map", "map") }})]
      {{ render "backends" }}
  files:
    state.txt:
      reloadOnPush: false
      template: |
        {% if currentConfig != nil %}{{ currentConfig.ServerIndex["shop"]["main"].Address }}{% end %}
  sslCertificates:
    unused.pem: {template: "# none yet\n"}
  k8sResources:
    marker:
      createOnlyFields: [data.first]
      template: |
        {apiVersion: v1, kind: ConfigMap, metadata: {name: marker, namespace: platen}, data: {first: "1"}}
  validationTests:
    _global:
      fixtures:
        services:
          - metadata: {namespace: shop, name: shop}
            spec: {type: ClusterIP, clusterIP: 192.0.2.10, ports: [{port: 8080}]}
    everything:
      description: Each kind of assertion
      minHAProxyVersion: "2.6"
      requires: [services]
      requiresFields: [services.spec.clusterIP]
      useDeploymentWatchScopes: true
      extraContext: {timeout: 10s}
      currentServers: {shop: {main: {address: 192.0.2.9, port: 8080}}}
      currentFiles: {state.txt: old}
      httpResources: [{url: "http://lists.example/deny", content: "", pending: true}]
      assertions:
        - {type: haproxy_valid, description: HAProxy takes it}
        - {type: deterministic}
        - {type: contains, target: "file:state.txt", pattern: '192\.0\.2\.9'}
        - {type: not_contains, pattern: north}
        - {type: equals, target: "map:hosts.map", expected: "shop.example shop\n"}
        - {type: match_count, pattern: "(?m)^    timeout .* 10s$", expected: "2"}
        - {type: match_order, patterns: ["# stored", tables/hosts.map, backend shop]}
        - {type: not_exists, target: "map:other.map"}
        - {type: jsonpath, jsonpath: "{.region}", expected: test}
        - type: http
          request: {url: "http://shop.example/cart", method: POST, headers: {X-Id: "1"}}
          expect: {backend: shop, status: 200, path: /cart, headers: {X-Region: test, X-Echo-X-Id: "1"}}
    from-text:
      currentConfig: "backend shop\n  server main 192.0.2.8:8080\n"
      assertions:
        - {type: contains, target: "file:state.txt", pattern: '192\.0\.2\.8'}
