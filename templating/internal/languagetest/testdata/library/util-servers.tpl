{%- import "util-state" for Features -%}
{%- macro ServicePort(ns any, service any) any -%}
  {%- var wanted = service["port"] -%}
  {%- for _, port := range resources.services.GetSingle(ns, service["name"]) | dig("spec", "ports") -%}
    {%%-
      if port["port"] != wanted["number"] && (wanted["name"] == nil || port["name"] != wanted["name"]) {
        continue
      }
      show port
      return
    -%%}
  {%- end -%}
{%- end -%}

{%- macro Servers(backend string, ns any, service any, serverOpts map[string]any) -%}
  {%- var servicePort = ServicePort(ns, service) -%}
  {%- var endpoints = []any{} -%}
  {%- for _, slice := range resources.endpoints.Fetch(ns, service.name) -%}
    {%%-
      var target any
      for _, port := range dig(slice, "ports") | selectattr("name", "eq", dig(servicePort, "name")) {
        target = port.port
      }
      if isNil(servicePort) || target == nil {
        continue
      }
      for _, endpoint := range dig(slice, "endpoints") {
        endpoints = append(endpoints, map[string]any{
          "address": endpoint.addresses[0], "port": target,
          "ready": dig(endpoint, "conditions", "ready") | coalesce(true),
        })
      }
    -%%}
  {%- end -%}

  {#- An address keeps the slot that it has in the running configuration. -#}
  {%- var slots = map[string]any{} -%}
  {%- var taken = namespace(map[string]any{}) -%}
  {%- if !isNil(currentConfig) -%}
    {%- for name, server := range currentConfig.ServerIndex[backend] -%}
      {%- slots[server.Address] = name -%}
      {%- taken[name] = true -%}
    {%- end -%}
  {%- end -%}
  {%- var next = 1 -%}
  {%- for _, endpoint := range endpoints | unique_by("address") -%}
    {%%-
      name := slots[endpoint["address"]]
      for ; name == nil; next++ {
        if not taken["s" + tostring(next)] {
          name = "s" + tostring(next)
        }
      }
      counts := Features()["counts"]
      counts["servers"] = counts["servers"] + 1
    -%%}
    {{- "\n" }}  server {{ name }} {{ endpoint.address }}:{{ endpoint.port }}
    {%- for flag in serverOpts["flags"] %} {{ flag }}{% end -%}
    {%- if not endpoint.ready %} disabled{% end -%}
  {%- else -%}
    {{- "\n" }}  # no endpoints
  {%- end -%}
{%- end -%}
