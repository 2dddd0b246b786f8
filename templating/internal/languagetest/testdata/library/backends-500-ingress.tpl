{%- import "util-routes" for Routes -%}
{%- import "util-servers" for Servers -%}
{%- import "util-state" for Features -%}
{%- macro Shard(routes []any) string -%}
  {%- for _, route := range routes -%}
    {%- if !first_seen("backend", route["backend"]) %}{% continue %}{% end -%}
    {%- var ingress = route["ingress"] -%}
    {%- var ns = tostring(ingress["metadata"]["namespace"]) -%}
    {%- var serverOpts = map[string]any{"flags": []any{}} -%}
    {%- var directives = render_glob "backend-directives-*" inherit_context -%}
    {%- Features()["counts"]["backends"] = Features()["counts"]["backends"] + 1 %}

backend {{ route["backend"] }}
  {{ directives | strip() | indent(2) }}
    {{- Servers(route["backend"], ns, route["service"], serverOpts) }}
  {% end -%}
{%- end -%}
{%- var shards = min(toint(runtimeEnvironment.GOMAXPROCS) + 1, 3) -%}
{%- for i := 0; i < shards; i++ -%}
  {{- go Shard(shard_slice(Routes(), i, shards)) -}}
{%- end -%}
