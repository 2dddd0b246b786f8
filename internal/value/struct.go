package value

import (
	"reflect"
	"strings"
	"sync"
)

// A Struct describes how templates see a Go struct type.
type Struct struct {
	Fields []*Field
	// Resource is set for a type made from a schema by [ResourceType].
	Resource bool
	byName   map[string]*Field
	// explicit is the index of the hidden field that has one bit for each
	// field whose zero value was spelled out in the source, or -1.
	explicit int
}

// A Field is an exported field of a [Struct].
type Field struct {
	GoName, JSONName string
	Index            []int
	Type             reflect.Type
	optional         bool
	// bit is the field's place among the explicit bits, or -1.
	bit int
	// shape describes Type if that is a struct.
	shape *Struct
}

// structs caches StructOf, as encoding/json caches its own view of a type.
var structs sync.Map

// StructOf describes the struct type t.
func StructOf(t reflect.Type) *Struct {
	if s, ok := structs.Load(t); ok {
		return s.(*Struct)
	}
	s := &Struct{byName: make(map[string]*Field), explicit: -1}
	bits := 0
	for _, sf := range reflect.VisibleFields(t) {
		if sf.Name == explicitField && sf.PkgPath == hiddenPackage {
			s.explicit = sf.Index[0]
		}
		if !sf.IsExported() || sf.Anonymous && sf.Type.Kind() == reflect.Struct && sf.Tag == "" {
			continue
		}
		name, options, _ := strings.Cut(sf.Tag.Get("json"), ",")
		f := &Field{GoName: sf.Name, JSONName: name, Index: sf.Index, Type: sf.Type, bit: -1}
		f.optional = strings.Contains(options, "omitempty") || strings.Contains(options, "omitzero")
		if role, ok := sf.Tag.Lookup(schemaTag); ok {
			s.Resource, f.optional = true, true
			f.JSONName = sf.Tag.Get(nameTag)
			if role == keepsZero {
				f.bit = bits
				bits++
			}
		} else if name == "" || name == "-" {
			f.JSONName = sf.Name
		}
		if sf.Type.Kind() == reflect.Struct {
			f.shape = StructOf(sf.Type)
		}
		if name != "-" || s.Resource {
			s.Fields = append(s.Fields, f)
		}
		s.byName[f.JSONName] = f
		if s.byName[f.GoName] == nil {
			s.byName[f.GoName] = f
		}
	}
	structs.Store(t, s)
	return s
}

// Field returns the field with the given JSON or Go name, or nil.
func (s *Struct) Field(name string) *Field { return s.byName[name] }

// Has reports whether field f of the struct v counts as present.
func (s *Struct) Has(v reflect.Value, f *Field) bool {
	fv, err := v.FieldByIndexErr(f.Index)
	switch {
	case err != nil:
		return false
	case !f.optional || !fv.IsZero():
		return true
	}
	return f.bit >= 0 && v.Field(s.explicit).Index(f.bit/8).Uint()&(1<<(f.bit%8)) != 0
}
