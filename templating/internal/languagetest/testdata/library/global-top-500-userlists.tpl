{%- import "util-state" for Features -%}
{%- for name, users := range Features()["userlists"] -%}
userlist {{ name }}
  {% for _, user := range keys(users) %}
  user {{ user }} insecure-password {{ users[user] }}
  {% end %}

{% end -%}
