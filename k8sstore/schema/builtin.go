package schema

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
)

// finish does to a well-typed object what the API server does in code, and not
// by schema. Of the built-in kinds' many defaults it knows those that bear on routing.
func (a *admission) finish(r *Resource, object string) string {
	e := editor{object}
	if r.ClusterScoped {
		e.remove("metadata.namespace")
	} else {
		e.fill("metadata.namespace", `"default"`)
	}
	switch r.APIVersion + " " + r.Kind {
	case "v1 Service":
		e.fill("spec.type", `"ClusterIP"`)
		e.fill("spec.sessionAffinity", `"None"`)
		e.each("spec.ports", func(port *editor) {
			if port.get("targetPort").Raw == "0" {
				port.remove("targetPort")
			}
			port.fill("targetPort", port.get("port").Raw)
		})
	case "discovery.k8s.io/v1 EndpointSlice":
		e.each("ports", func(port *editor) {
			port.fill("name", `""`)
			port.fill("protocol", `"TCP"`)
		})
	case "v1 Endpoints":
		e.each("subsets", func(subset *editor) {
			subset.each("ports", func(port *editor) { port.fill("protocol", `"TCP"`) })
		})
	case "v1 Namespace":
		e.set(`metadata.labels.kubernetes\.io/metadata\.name`, e.get("metadata.name").Raw)
	case "networking.k8s.io/v1 IngressClass":
		if e.get("spec.parameters").Exists() {
			e.fill("spec.parameters.scope", `"Cluster"`)
		}
	case "v1 Secret":
		e.fill("type", `"Opaque"`)
		a.encodeSecret(&e)
	}
	return e.json
}

// encodeSecret moves stringData into data, where it wins over a key of the same name.
func (a *admission) encodeSecret(e *editor) {
	data := map[string]string{}
	for key, value := range e.get("data").Map() {
		data[key] = value.Str
	}
	for key, value := range e.get("stringData").Map() {
		data[key] = base64.StdEncoding.EncodeToString([]byte(value.Str))
	}
	a.path = []string{"data"}
	for _, key := range slices.Sorted(maps.Keys(data)) {
		if decoded, err := base64.StdEncoding.DecodeString(data[key]); err != nil {
			a.warn(key, "is not base64; plain text belongs under stringData")
		} else {
			data[key] = base64.StdEncoding.EncodeToString(decoded) // without line breaks
		}
	}
	e.remove("stringData")
	if len(data) > 0 {
		encoded, _ := json.Marshal(data) // a map of strings
		e.set("data", string(encoded))
	}
}

// An editor changes a JSON object. A path that cannot be followed changes nothing.
type editor struct{ json string }

func (e *editor) get(path string) gjson.Result { return gjson.Get(e.json, path) }

func (e *editor) set(path, raw string) {
	if edited, err := sjson.SetRaw(e.json, path, raw); err == nil && raw != "" {
		e.json = edited
	}
}

func (e *editor) fill(path, raw string) {
	if have := e.get(path).Raw; have == "" || have == `""` {
		e.set(path, raw)
	}
}

func (e *editor) remove(path string) {
	if edited, err := sjson.Delete(e.json, path); err == nil {
		e.json = edited
	}
}

// each edits every element of the array at path.
func (e *editor) each(path string, edit func(*editor)) {
	var edited []string
	for _, element := range e.get(path).Array() {
		item := editor{element.Raw}
		edit(&item)
		edited = append(edited, item.json)
	}
	if len(edited) > 0 {
		e.set(path, "["+strings.Join(edited, ",")+"]")
	}
}
