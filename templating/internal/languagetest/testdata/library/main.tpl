{%- import "util-state" for Features -%}
{%- var discarded = (render_glob "features-*") + (render_glob "status-patches-*") -%}
global
  default-path origin {{ pathResolver.GetBaseDir() }}
  {{ render_glob "global-settings-*" default "# no further settings" | strip() }}

{{ render_glob "global-top-*" }}
defaults
  mode http

frontend web
  {{ render_glob "frontend-*" | strip() | indent(2) }}
{{ render_glob "backends-*" }}

# {{ Features()["counts"] | toJSON() }}
