{#- Names that several snippets must agree on. Everything takes loose values. -#}
{%- macro PortName(port any) string -%}
  {{- dig(port, "name") | fallback(dig(port, "number")) | tostring() -}}
{%- end -%}

{%- macro BackendName(ingress any, backend any) string -%}
  {%- var ns = ingress | dig("metadata", "namespace") | fallback("default") -%}
  {%- var service = backend | dig("service") -%}
  {{- ns + "_" + dig(ingress, "metadata", "name") + "_" + service["name"] + "_" + PortName(service["port"]) -}}
{%- end -%}

{%- macro Key(resource any) string -%}
  {{- join_key("/", resource.metadata.namespace, resource.metadata.name) -}}
{%- end -%}

{%- macro HostKey(host any) string -%}
  {%- if host == nil || host == "" -%}
    *
    {%- return -%}
  {%- end -%}
  {{- host | toLower() | trimPrefix("*") -}}
{%- end -%}
