package value

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"unicode"

	"github.com/platen-ingress/platen/k8sstore/schema"
)

// The hidden parts of a resource type.
const (
	hiddenPackage = "platen/resource"
	explicitField = "explicit"
	originField   = "origin"
	schemaTag     = "schema"
	nameTag       = "name"
	keepsZero     = "keepzero"
)

var anyType = reflect.TypeFor[any]()

// ResourceType returns the struct type for objects of the given schema.
func ResourceType(s *schema.Schema) reflect.Type {
	// A CRD's schema leaves out what all objects have.
	root := *s
	root.Properties = map[string]*schema.Schema{"apiVersion": {Type: "string"}, "kind": {Type: "string"}}
	maps.Copy(root.Properties, s.Properties)
	meta := objectMeta()
	if own := root.Properties["metadata"]; own != nil {
		maps.Copy(meta.Properties, own.Properties)
	}
	root.Properties["metadata"] = meta
	origin := reflect.StructField{Name: originField, PkgPath: hiddenPackage, Type: stampType}
	return structType(&root, origin)
}

func objectMeta() *schema.Schema {
	object := func(typ string, names ...string) *schema.Schema {
		s := &schema.Schema{Type: "object", Properties: make(map[string]*schema.Schema)}
		for _, name := range names {
			s.Properties[name] = &schema.Schema{Type: typ}
		}
		return s
	}
	text := &schema.Schema{Type: "string"}
	owner := object("string", "apiVersion", "kind", "name", "uid")
	maps.Copy(owner.Properties, object("boolean", "controller", "blockOwnerDeletion").Properties)
	meta := object("string", "name", "generateName", "namespace", "uid", "resourceVersion", "creationTimestamp", "deletionTimestamp")
	maps.Copy(meta.Properties, map[string]*schema.Schema{
		"generation":      {Type: "integer"},
		"labels":          {Type: "object", AdditionalProperties: text},
		"annotations":     {Type: "object", AdditionalProperties: text},
		"finalizers":      {Type: "array", Items: text},
		"ownerReferences": {Type: "array", Items: owner},
	})
	return meta
}

func schemaType(s *schema.Schema) reflect.Type {
	switch {
	case s == nil || s.IntOrString || s.PreserveUnknownFields:
		return anyType
	case len(s.Properties) > 0:
		return structType(s)
	}
	switch s.Type {
	case "string":
		return reflect.TypeFor[string]()
	case "integer":
		return reflect.TypeFor[int]()
	case "number":
		return reflect.TypeFor[float64]()
	case "boolean":
		return reflect.TypeFor[bool]()
	case "array":
		return reflect.SliceOf(schemaType(s.Items))
	case "object":
		return reflect.MapOf(reflect.TypeFor[string](), schemaType(s.AdditionalProperties))
	}
	return anyType
}

func structType(s *schema.Schema, fields ...reflect.StructField) reflect.Type {
	taken := make(map[string]bool)
	bits := 0
	for _, name := range SortedKeys(s.Properties) {
		t, role := schemaType(s.Properties[name]), ""
		if k := t.Kind(); k == reflect.Bool || k == reflect.Int || k == reflect.Float64 || slices.Contains(s.Required, name) {
			role = keepsZero
			bits++
		}
		goName := GoName(name)
		for taken[goName] {
			goName += "_"
		}
		taken[goName] = true
		// The json and yaml tags serve an embedder's functions that marshal.
		tag := fmt.Sprintf("json:%[1]q yaml:%[1]q %s:%q %s:%q", name+",omitempty", nameTag, name, schemaTag, role)
		fields = append(fields, reflect.StructField{Name: goName, Type: t, Tag: reflect.StructTag(tag)})
	}
	if bits > 0 {
		bitmap := reflect.ArrayOf((bits+7)/8, reflect.TypeFor[byte]())
		fields = append(fields, reflect.StructField{Name: explicitField, PkgPath: hiddenPackage, Type: bitmap})
	}
	return reflect.StructOf(fields)
}

// GoName returns the Go field name for a JSON name: the first rune in upper
// case, and an underscore for whatever is no letter or digit.
func GoName(jsonName string) string {
	runes := []rune(strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return r
		}
		return '_'
	}, jsonName))
	if len(runes) == 0 || !unicode.IsUpper(unicode.ToUpper(runes[0])) {
		return "X" + string(runes)
	}
	runes[0] = unicode.ToUpper(runes[0])
	return string(runes)
}
