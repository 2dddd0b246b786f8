package schema

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Limits of one resource's schema, counted with its references expanded.
const (
	maxNodes = 200_000
	maxDepth = 200
)

// A definition is a schema as OpenAPI writes it.
type definition struct {
	Ref                   string `json:"$ref"`
	AllOf                 []*definition
	Type, Format          string
	Properties            map[string]*definition
	Required              []string
	Items                 *definition
	AdditionalProperties  additional
	Nullable              bool
	Default               json.RawMessage
	IntOrString           bool               `json:"x-kubernetes-int-or-string"`
	PreserveUnknownFields bool               `json:"x-kubernetes-preserve-unknown-fields"`
	EmbeddedResource      bool               `json:"x-kubernetes-embedded-resource"`
	Types                 []groupVersionKind `json:"x-kubernetes-group-version-kind"`
}

// additional is the value of additionalProperties: a schema or a boolean.
type additional struct{ *definition }

func (a *additional) UnmarshalJSON(data []byte) error {
	if string(data) == "true" {
		data = []byte("{}")
	} else if string(data) == "false" {
		return nil
	}
	return json.Unmarshal(data, &a.definition)
}

// A resolver turns the definitions of one document into Schemas.
type resolver struct {
	definitions map[string]*definition
	done        map[string]sized
	active      map[string]bool // the definitions being resolved
}

type sized struct {
	*Schema
	nodes int
}

func newResolver(definitions map[string]*definition) *resolver {
	return &resolver{definitions, map[string]sized{}, map[string]bool{}}
}

// root resolves the schema of a whole object, whose definition has this name.
func (r *resolver) root(d *definition, name string) (*Schema, error) {
	whole := *d
	whole.EmbeddedResource = true
	r.active[name] = true
	defer delete(r.active, name)
	s, err := r.resolve(&whole, isBuiltin(name), 0)
	return s.Schema, err
}

func isBuiltin(name string) bool { return strings.HasPrefix(name, "io.k8s.api") }

func (r *resolver) resolve(d *definition, builtin bool, depth int) (sized, error) {
	if d == nil {
		return sized{&Schema{}, 1}, nil
	}
	if depth > maxDepth {
		return sized{}, fmt.Errorf("nested more than %d levels deep", maxDepth)
	}
	ref := d.Ref
	if len(d.AllOf) == 1 && d.AllOf[0] != nil && ref == "" {
		ref = d.AllOf[0].Ref // how Kubernetes gives a reference a description or a default
	}
	fallback := defaultOf(d, builtin)
	if ref != "" {
		s, err := r.follow(ref, depth)
		if err == nil && fallback != nil {
			own := *s.Schema
			own.Default, s.Schema = fallback, &own
		}
		return s, err
	}

	s := sized{&Schema{
		Type: d.Type, Format: d.Format, Required: d.Required, Nullable: d.Nullable, Default: fallback,
		PreserveUnknownFields: d.PreserveUnknownFields,
	}, 1}
	if d.IntOrString || d.Format == "int-or-string" {
		s.Type, s.Format, s.IntOrString = "", "", true
	}
	var err error
	child := func(d *definition) *Schema {
		if err != nil {
			return nil
		}
		var c sized
		c, err = r.resolve(d, builtin, depth+1)
		if s.nodes += c.nodes; s.nodes > maxNodes {
			err = fmt.Errorf("has more than %d fields", maxNodes)
		}
		return c.Schema
	}
	if d.Items != nil || d.Type == "array" {
		s.Items = child(d.Items)
	}
	if d.AdditionalProperties.definition != nil {
		s.AdditionalProperties = child(d.AdditionalProperties.definition)
	}
	if len(d.Properties) > 0 {
		s.Properties = make(map[string]*Schema, len(d.Properties))
		for _, name := range slices.Sorted(maps.Keys(d.Properties)) {
			s.Properties[name] = child(d.Properties[name])
		}
		if d.EmbeddedResource && err == nil {
			addObjectFields(s.Schema)
		}
	}
	return s, err
}

func (r *resolver) follow(ref string, depth int) (sized, error) {
	name := ref[strings.LastIndexByte(ref, '/')+1:]
	if s, ok := r.done[name]; ok {
		return s, nil
	}
	d, defined := r.definitions[name]
	if r.active[name] || !defined {
		// A cycle is cut here. So is a reference out of a schema that stands alone.
		return sized{&Schema{PreserveUnknownFields: true}, 1}, nil
	}
	r.active[name] = true
	defer delete(r.active, name)
	s, err := r.resolve(d, isBuiltin(name), depth+1)
	if err == nil {
		r.done[name] = s
	}
	return s, err
}

// defaultOf leaves out the zero values that the schemas of built-in types give
// for every Go field that is not a pointer; the API server fills in no such thing.
func defaultOf(d *definition, builtin bool) json.RawMessage {
	var compact bytes.Buffer
	if json.Compact(&compact, d.Default) != nil || compact.String() == "null" ||
		builtin && slices.Contains([]string{`""`, "0", "false", "{}"}, compact.String()) {
		return nil
	}
	return compact.Bytes()
}

// addObjectFields adds what every object has, and a CRD need not or may not describe.
func addObjectFields(s *Schema) {
	s.Properties["apiVersion"] = &Schema{Type: "string"}
	s.Properties["kind"] = &Schema{Type: "string"}
	if meta := s.Properties["metadata"]; meta == nil || meta.Properties["labels"] == nil {
		s.Properties["metadata"] = objectMeta()
	}
}
