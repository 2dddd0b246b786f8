{%- import "util-state" for Features -%}
bind :{{ extraContext.ports.http | fallback(80) }}
{%% certificates := Features()["certificates"] %%}
{% if len(certificates) > 0 && capabilities.supports_crt_list %}
  {% macro CrtList() %}
    {%- for _, entry := range certificates | sort_by([]string{"$.path"}) -%}
      {{ entry["path"] }} {{ entry["hosts"] | sort_strings() | join(" ") }}{{ "\n" }}
    {%- end -%}
  {% end %}
bind :{{ extraContext.ports.https | fallback(443) }} ssl crt-list {{ fileRegistry.Register("crt-list", "certificates.txt", CrtList()) }}
{% end %}
