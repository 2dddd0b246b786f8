{%- import "util-names" -%}
{%- import state "util-state" -%}
{#- Routes flattens every Ingress, and settles conflicts in favour of the oldest. -#}
{%- macro Routes() []any -%}
  {%%-
    routes, _ := shared.ComputeIfAbsent("routes", func() any {
      var found any
      for _, ingress := range state.Oldest() {
        for _, rule := range ingress | dig("spec", "rules") | toSlice() {
          host := HostKey(dig(rule, "host"))
        paths:
          for _, path := range dig(rule, "http", "paths") {
            kind := path["pathType"] | fallback("Prefix")
            text := tostring(path["path"] | fallback("/"))
            for _, forbidden := range []any{" ", "#"} {
              if strings_contains(text, forbidden) {
                recordEvent(ingress, "InvalidPath", "path " + toJSON(text) + " holds " + toJSON(forbidden))
                continue paths
              }
            }
            if !first_seen("route", host, text, kind) {
              recordEvent(ingress, "RouteConflict", host + text + " is taken")
              continue
            }
            found = append(found, map[string]any{
              "host": host, "path": text, "exact": kind == "Exact", "ingress": ingress,
              "backend": BackendName(ingress, path.backend), "service": path.backend.service,
            })
          }
        }
      }
      return found
    })
    show toSlice(routes)
  -%%}
{%- end -%}
