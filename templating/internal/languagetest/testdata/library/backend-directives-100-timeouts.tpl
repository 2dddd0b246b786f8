{%- import "util-annotations" for Annotation, Complain -%}
{%- var defaults = extraContext | dig("timeouts") | fallback(map[string]any{}) -%}
{%- var own = map[string]any{} -%}
{%- for _, kind := range []any{"connect", "server"} -%}
  {%- var text = Annotation(ingress, "timeout-" + kind) -%}
  {%- if regex_search(text, `^\d+m?s$`) -%}
    {%- own[kind] = text -%}
  {%- else if text != "" -%}
    {{- Complain(ingress, "timeout-" + kind + " must be a duration") -}}
  {%- end -%}
{%- end -%}
{% for kind, text := range merge(defaults, own) %}
timeout {{ kind }} {{ text }}
{% end %}
