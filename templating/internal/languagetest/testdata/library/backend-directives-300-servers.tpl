{%- import "util-annotations" for Enabled, Number -%}
{%%
  if limit := Number(ingress, "maxconn", 0); limit > 0 {
    replicas := max(len(controller.haproxy_pods.List()), 1)
    serverOpts["flags"] = append(serverOpts["flags"].([]any), "maxconn " + tostring(ceil(tofloat(limit) / tofloat(replicas))))
  }
  if Enabled(ingress, "check") {
    serverOpts.flags = append(serverOpts.flags, "check")
  }
%%}
