// Package schema holds the OpenAPI schemas that give watched resources their
// types and their defaults.
package schema

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	"github.com/platen-ingress/platen/internal/spelling"
)

// Schema describes a JSON value. References are resolved and cycles are cut, so
// a walk always ends. Schemas may be shared, and are read-only.
type Schema struct {
	// Type is "object", "array", "string", "integer", "number" or "boolean". It
	// is empty where any value is allowed, and for IntOrString.
	Type       string             `json:"type,omitempty"`
	Format     string             `json:"format,omitempty"`
	Properties map[string]*Schema `json:"properties,omitempty"`
	Required   []string           `json:"required,omitempty"`
	// Items describes the elements of an array.
	Items *Schema `json:"items,omitempty"`
	// AdditionalProperties describes the values of an object that is a map.
	AdditionalProperties  *Schema `json:"additionalProperties,omitempty"`
	IntOrString           bool    `json:"x-kubernetes-int-or-string,omitempty"`
	PreserveUnknownFields bool    `json:"x-kubernetes-preserve-unknown-fields,omitempty"`
	Nullable              bool    `json:"nullable,omitempty"`
	// Default is what the API server puts in place of a missing value.
	Default json.RawMessage `json:"default,omitempty"`
}

// HasField reports whether a value may have the field with this dotted path.
// Arrays are passed through, as in "spec.rules.retry".
func (s *Schema) HasField(path string) bool { return s.CheckPath(strings.Split(path, ".")) == nil }

// CheckPath says why no value can have the field that keys lead to, or returns
// nil. Arrays are passed through.
func (s *Schema) CheckPath(keys []string) error {
	inMap := false
	for i, name := range keys {
		for s.Items != nil {
			s = s.Items
		}
		next := s.member(name)
		switch {
		case next != nil:
			inMap, s = next == s.AdditionalProperties, next
		case s.open():
			return nil
		case inMap && len(s.Properties) == 0:
			return fmt.Errorf(`%s has no fields; a dot within a key is written \.`, strings.Join(keys[:i], "."))
		default:
			return fmt.Errorf("there is no field %s%s", strings.Join(keys[:i+1], "."), spelling.Hint(name, maps.Keys(s.Properties)))
		}
	}
	return nil
}

// member returns the schema of an object's member, or nil.
func (s *Schema) member(name string) *Schema {
	if property := s.Properties[name]; property != nil {
		return property
	}
	return s.AdditionalProperties
}

// open reports whether an object may have members that s does not describe.
func (s *Schema) open() bool {
	return s.PreserveUnknownFields || len(s.Properties) == 0 && !s.IntOrString && (s.Type == "" || s.Type == "object")
}
