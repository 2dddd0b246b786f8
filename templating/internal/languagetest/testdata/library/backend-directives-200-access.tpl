{%- import "util-annotations" -%}
{% if allowed := List(ingress, "allow"); len(allowed) > 0 %}
http-request deny unless { src {{ allowed | unique() | join(" ") }} }
{% end %}
{% if Annotation(ingress, "auth-secret") != "" %}
http-request auth unless { http_auth({{ ns + "_" + Annotation(ingress, "auth-secret") }}) }
{% end %}
