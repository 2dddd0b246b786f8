{%- import "util-state" -%}
{%- import notes "util-annotations" -%}
{%%
  for _, ingress := range Oldest() {
    name := notes.Annotation(ingress, "auth-secret")
    if name == "" {
      continue
    }
    ns := dig_string(ingress, "", "metadata", "namespace")
    users := map[string]any{}
    for user, hash := range resources.secrets.GetSingle(ns, name) | dig("data") {
      users[user] = hash | b64decode()
    }
    Features()["userlists"][ns + "_" + name] = users
  }
%%}
