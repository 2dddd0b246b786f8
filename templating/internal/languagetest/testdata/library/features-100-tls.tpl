{%- import "util-state" -%}
{%- import "util-annotations" for Enabled, Number -%}
{%- var gf = Features() -%}
{%- for _, ingress := range Oldest() -%}
  {%- var namespace = dig(ingress, "metadata", "namespace") -%}
  {%- for _, tls := range dig(ingress, "spec", "tls") | fallback([]any{}) -%}
    {%- var secret = resources.secrets.GetSingle(namespace, tls["secretName"]) -%}
    {%- if secret == nil -%}
      {%- recordEvent(ingress, "MissingSecret", "no Secret " + tls["secretName"]) -%}
      {%- continue -%}
    {%- end -%}
    {%- var pem = (secret | dig("data", "tls.crt") | b64decode()) + "\n" + (secret | dig("data", "tls.key") | b64decode()) -%}
    {%- var path, _ = fileRegistry.Register("cert", namespace + "_" + tls["secretName"] + ".pem", pem) -%}
    {%- gf["certificates"] = append(gf["certificates"].([]any), map[string]any{"path": path, "hosts": tls["hosts"]}) -%}
    {%- if Enabled(ingress, "ssl-redirect") -%}
      {%- for _, host := range tls["hosts"] -%}
        {%- gf["redirects"] = append(gf["redirects"], map[string]any{"host": host, "code": Number(ingress, "ssl-redirect-code", 308)}) -%}
      {%- end -%}
    {%- end -%}
  {%- end -%}
{%- end -%}
