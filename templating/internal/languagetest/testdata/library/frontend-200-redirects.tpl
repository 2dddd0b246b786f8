{%- import "util-state" for Features -%}
{%- var byCode = Features()["redirects"] | group_by("code") -%}
{% for _, code := range keys(byCode) | sort_ints() %}
http-request redirect scheme https code {{ code }} if !{ ssl_fc } { hdr(host) -i {{ byCode[tostring(code)] | map_extract("host") | join(" ") }} }
{% end %}
