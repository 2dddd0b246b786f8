{#- State that snippets build up together during one render. -#}
{%- var Features = func() map[string]any {
  var features, _ = shared.ComputeIfAbsent("features", func() interface{} {
    return map[string]any{
      "certificates": []any{},
      "redirects":    []any{},
      "userlists":    map[string]any{},
      "counts":       map[string]any{"backends": 0, "servers": 0},
    }
  })
  return features.(map[string]any)
} -%}

{%- var Oldest = func() []any {
  var sorted, _ = shared.ComputeIfAbsent("oldest", func() any {
    var all []any = resources.ingresses.List()
    return all | sort_by([]string{"$.metadata.creationTimestamp", "$.metadata.namespace ~ '/' ~ $.metadata.name"})
  })
  return sorted
} -%}
