{%- import "util-names" for Key -%}
{%- var Prefix = "example.com/" -%}

{%- var Annotation = func(resource any, name string) string {
  return resource | dig_string("", "metadata", "annotations", Prefix + name) | strip()
} -%}

{%- var Enabled = func(resource any, name string) bool {
  switch strings_lower(Annotation(resource, name)) {
  case "true", "on", "1":
    return true
  }
  return false
} -%}

{%- macro List(resource any, name string) []any -%}
  {%%-
    var items = []any{}
    for _, item := range strings_split(Annotation(resource, name), ",") {
      if item = strings_trim(item); item != "" {
        items = append(items, item)
      }
    }
    show items
  -%%}
{%- end -%}

{#- Complain denies the object under admission, and only warns about one that is there already. -#}
{%- macro Complain(resource any, message string) -%}
  {%- var admitted = admissionSubject | dig("stores", "ingresses") | fallback(false) -%}
  {%- if renderMode == "admission" && admitted && admissionSubject["name"] == dig(resource, "metadata", "name") -%}
    {{- fail(Key(resource) + ": " + message) -}}
  {%- end -%}
  {%- recordEvent(resource, "InvalidAnnotation", message) -%}
{%- end -%}

{%- macro Number(resource any, name string, otherwise int) int -%}
  {%- var text = Annotation(resource, name) -%}
  {%- show otherwise -%}
  {%- if isdigit(text) -%}
    {%- show toint(text) -%}
  {%- else if text != "" -%}
    {%- Complain(resource, name + " must be a number") -%}
    {%- show otherwise -%}
  {%- end -%}
{%- end -%}
