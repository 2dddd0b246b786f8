{%- var addresses = controller.haproxy_pods.List() | map(p => dig(p, "status", "podIP")) | sort_strings() -%}
{%- for _, ingress := range resources.ingresses.List() -%}
  {%%-
    entries := []any{}
    for _, ip := range addresses {
      entries = append(entries, map[string]any{"ip": ip})
    }
    statusPatch(dig(ingress, "metadata", "namespace"), dig(ingress, "metadata", "name"), resources.ingresses.APIVersion(), "Ingress",
      map[string]any{"deployed": map[string]any{"loadBalancer": map[string]any{"ingress": entries}}})
  -%%}
{%- end -%}
