package schema

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// ErrNoSchema is the error of [Set.Add] for a document of another sort.
var ErrNoSchema = errors.New("neither a CustomResourceDefinition, an OpenAPI v3 document, nor a schema with x-kubernetes-group-version-kind")

// Add adds the resources that a JSON document defines. It may be a
// CustomResourceDefinition, an API server's OpenAPI v3 document, or one schema
// with x-kubernetes-group-version-kind. After an error s is unchanged.
func (s *Set) Add(document []byte) error {
	var resources []*Resource
	err := ErrNoSchema
	switch doc := gjson.ParseBytes(document); {
	case doc.Get("kind").Str == "CustomResourceDefinition":
		resources, err = readCRD(document)
	case doc.Get("components.schemas").IsObject() || doc.Get("x-kubernetes-group-version-kind").Exists():
		resources, err = s.readOpenAPI(document)
	}
	if err != nil {
		return err
	}
	for _, r := range resources {
		s.put(r)
	}
	return nil
}

func constant(s *Schema) func() *Schema { return func() *Schema { return s } }

func readCRD(document []byte) (resources []*Resource, _ error) {
	var crd struct {
		Spec struct {
			Group, Scope string
			Names        struct{ Kind, Plural string }
			Versions     []struct {
				Name   string
				Served *bool
				Schema struct{ OpenAPIV3Schema *definition }
			}
		}
	}
	if err := json.Unmarshal(document, &crd); err != nil {
		return nil, fmt.Errorf("reading a CustomResourceDefinition: %w", err)
	}
	spec := crd.Spec
	if spec.Group == "" || spec.Names.Kind == "" || spec.Names.Plural == "" || len(spec.Versions) == 0 {
		return nil, errors.New("a CustomResourceDefinition needs spec.group, spec.names.kind, spec.names.plural and spec.versions")
	}
	for _, v := range spec.Versions {
		if v.Served != nil && !*v.Served {
			continue
		}
		r := &Resource{APIVersion: spec.Group + "/" + v.Name, Kind: spec.Names.Kind, Plural: spec.Names.Plural, ClusterScoped: spec.Scope == "Cluster"}
		if d := v.Schema.OpenAPIV3Schema; d != nil {
			root, err := newResolver(nil).root(d, "")
			if err != nil {
				return nil, fmt.Errorf("schema of %s %s: %w", r.APIVersion, r.Kind, err)
			}
			r.schema = constant(root)
		}
		resources = append(resources, r)
	}
	return resources, nil
}

type groupVersionKind struct{ Group, Version, Kind string }

func (g groupVersionKind) apiVersion() string {
	return strings.TrimPrefix(g.Group+"/"+g.Version, "/")
}

func (s *Set) readOpenAPI(document []byte) (resources []*Resource, _ error) {
	var doc struct {
		definition
		Components struct{ Schemas map[string]*definition }
		Paths      map[string]struct {
			Get struct {
				Type groupVersionKind `json:"x-kubernetes-group-version-kind"`
			}
		}
	}
	if err := json.Unmarshal(document, &doc); err != nil {
		return nil, fmt.Errorf("reading an OpenAPI document: %w", err)
	}
	// Only the path of a single object tells both the plural and the scope.
	objectPaths := map[groupVersionKind]string{}
	for path, item := range doc.Paths {
		if collection, ok := strings.CutSuffix(path, "/{name}"); ok && !strings.Contains(path, "/watch/") {
			objectPaths[item.Get.Type] = collection
		}
	}
	definitions := map[string]*definition{"": &doc.definition}
	maps.Copy(definitions, doc.Components.Schemas)
	resolver := newResolver(definitions)
	for _, name := range slices.Sorted(maps.Keys(definitions)) {
		for _, t := range cmp.Or(definitions[name], &definition{}).Types {
			r := *s.Describe(t.apiVersion(), t.Kind)
			if path, ok := objectPaths[t]; ok {
				r.Plural, r.ClusterScoped = path[strings.LastIndexByte(path, '/')+1:], !strings.Contains(path, "{namespace}")
			} else if len(objectPaths) > 0 {
				continue // a list, or the options of a request
			}
			root, err := resolver.root(definitions[name], name)
			if err != nil {
				return nil, fmt.Errorf("schema of %s %s: %w", r.APIVersion, r.Kind, err)
			}
			r.schema = constant(root)
			resources = append(resources, &r)
		}
	}
	return resources, nil
}
