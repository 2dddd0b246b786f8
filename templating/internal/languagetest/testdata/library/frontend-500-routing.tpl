{%- import "util-routes" for Routes -%}
{%- var maps = map[string]any{"exact": "", "prefix": ""} -%}
{%- for _, route := range Routes() | sort_by([]string{"$.host", "$.path | length:desc"}) -%}
  {%- var kind = "prefix" -%}
  {%- if route["exact"] %}{% kind = "exact" %}{% end -%}
  {%- maps[kind] += route.host + route.path + " " + route.backend + "\n" -%}
{%- end -%}
{% for i, kind := range []any{"exact", "prefix"} %}
  {% path, _ := fileRegistry.Register("map", kind + ".map", maps[kind]) %}
http-request set-var(txn.backend,ifnotset) base,map_{{ []string{"str", "beg"}[i] }}({{ path }})
{% end %}
use_backend %[var(txn.backend)]
