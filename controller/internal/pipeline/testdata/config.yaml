# Routes, each with a backend. Every field of an object goes into the output as it
# is, so that a test can make any object bad in any way.
watchedResources:
  routes: {apiVersion: test/v1, resources: routes, indexBy: [metadata.name], debounceInterval: "0", enableValidationWebhook: true}
  secrets: {apiVersion: test/v1, resources: secrets, indexBy: [metadata.name], debounceInterval: "0"}
  endpoints: {apiVersion: test/v1, resources: endpoints, indexBy: [metadata.name], debounceInterval: "0"}
  policies: {apiVersion: test/v1, resources: policies, indexBy: [metadata.name], debounceInterval: "0"}
  patterns: {apiVersion: test/v1, resources: patterns, indexBy: [metadata.name], debounceInterval: "0"}
controller:
  renderGateInterval: 10ms
maps:
  deny.map:
    template: |
      {% for _, p := range resources.patterns.List() %}
      {{ p.spec.regexp }} 1
      {% end %}
haproxyConfig:
  template: |
    global
      default-path origin {{ pathResolver.GetBaseDir() }}
    defaults
      mode http
      timeout connect 1s
      timeout client 1s
      timeout server 1s
    frontend web
      bind 127.0.0.1:1
      http-request deny if { path,map_reg(maps/deny.map) -m found }
    {% for _, p := range resources.policies.List() %}
      {{ p.spec.line }}
    {% end %}
    {% for _, r := range resources.routes.List() %}
    backend {{ r.metadata.name }}
      balance roundrobin
    {% if r.spec.fail != nil %}{{ fail(tostring(r.spec.fail)) }}{% end %}
    {% if r.spec.line != nil %}
      {{ r.spec.line }}
    {% end %}
    {% if r.spec.url != nil %}
    {% body, _ := http.Fetch(tostring(r.spec.url), map[string]any{"interval": "20ms", "retries": 0, "critical": r.spec.critical == true}) %}
      {{ body }}
    {% end %}
    {% for _, s := range resources.secrets.Fetch(tostring(r.metadata.name)) %}
      {{ s.spec.line }}
    {% end %}
    {% for _, e := range resources.endpoints.Fetch(tostring(r.metadata.name)) %}
      server s{{ e.spec.port }} 127.0.0.1:{{ e.spec.port }}
    {% end %}
    {% end %}
