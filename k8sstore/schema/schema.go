// Package schema holds the OpenAPI schemas that give watched resources their
// types and their defaults.
package schema

import (
	"encoding/json"
	"strings"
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
func (s *Schema) HasField(path string) bool {
	for name := range strings.SplitSeq(path, ".") {
		for s.Items != nil {
			s = s.Items
		}
		next := s.member(name)
		if next == nil {
			return s.open()
		}
		s = next
	}
	return true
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
