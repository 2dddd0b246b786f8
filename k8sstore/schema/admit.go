package schema

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/platen-ingress/platen/internal/spelling"
)

// maxFaults is how many warnings, and how many errors, one object can yield.
const maxFaults = 20

// Fault is a way in which an object departs from its schema. It never quotes a
// value, which may be secret.
type Fault struct {
	// Path leads to the field, by keys and decimal indexes.
	Path    []string
	Message string
	// Warning is set if templates can read the object all the same.
	Warning bool
}

const unknownField = "unknown field"

// IsUnknownField reports whether f is about a field that the schema lacks.
func (f Fault) IsUnknownField() bool { return strings.HasPrefix(f.Message, unknownField) }

// Field returns the path as people write it: "spec.rules[0].host".
func (f Fault) Field() string {
	var field strings.Builder
	for _, key := range f.Path {
		if _, err := strconv.Atoi(key); err == nil {
			field.WriteString("[" + key + "]")
		} else {
			field.WriteString("." + key)
		}
	}
	return strings.TrimPrefix(field.String(), ".")
}

// Admit returns an object, given as compact JSON, as an API server would store
// it: in the default namespace if it needs one, with its defaults filled in and
// without nulls. It checks types and field names, but no rule on values.
func (r *Resource) Admit(object string) (admitted string, faults []Fault) {
	s := r.Schema()
	if s == nil {
		s = anyObject()
	}
	a := admission{out: make([]byte, 0, len(object)+64)}
	a.value(s, gjson.Parse(object))
	if a.errors > 0 {
		return "", a.faults
	}
	return a.finish(r, string(a.out)), a.faults
}

// anyObject describes an object whose type has no schema.
func anyObject() *Schema {
	return &Schema{Type: "object", PreserveUnknownFields: true, Properties: map[string]*Schema{"metadata": objectMeta()}}
}

type admission struct {
	out              []byte
	path             []string
	faults           []Fault
	errors, warnings int
}

func (a *admission) fail(format string, args ...any) {
	if a.errors++; a.errors <= maxFaults {
		a.faults = append(a.faults, Fault{Path: slices.Clone(a.path), Message: fmt.Sprintf(format, args...)})
	}
}

func (a *admission) warn(key, message string) {
	if a.warnings++; a.warnings <= maxFaults {
		a.faults = append(a.faults, Fault{Path: append(slices.Clone(a.path), key), Message: message, Warning: true})
	}
}

func (a *admission) value(s *Schema, v gjson.Result) {
	if found := typeOf(v); !s.allows(found) {
		want, hint := s.Type, ""
		if s.IntOrString {
			want = "integer or string"
		} else if want == "string" && v.Type != gjson.JSON {
			hint = "; put it in quotes"
		}
		a.fail("must be of type %s, not %s%s", want, found, hint)
		return
	}
	switch {
	case v.IsObject() && (len(s.Properties) > 0 || s.AdditionalProperties != nil):
		a.object(s, v)
	case v.IsArray() && s.Items != nil:
		a.out = append(a.out, '[')
		for i, element := range v.Array() {
			if i > 0 {
				a.out = append(a.out, ',')
			}
			a.child(strconv.Itoa(i), s.Items, element)
		}
		a.out = append(a.out, ']')
	default:
		a.out = append(a.out, v.Raw...)
	}
}

func (a *admission) child(key string, s *Schema, v gjson.Result) {
	a.path = append(a.path, key)
	a.value(s, v)
	a.path = a.path[:len(a.path)-1]
}

func (a *admission) object(s *Schema, v gjson.Result) {
	a.out = append(a.out, '{')
	start := len(a.out)
	open := func(key string) {
		if len(a.out) > start {
			a.out = append(a.out, ',')
		}
		a.out = append(gjson.AppendJSONString(a.out, key), ':')
	}
	present := make([]string, 0, 16)
	v.ForEach(func(key, value gjson.Result) bool {
		member := s.member(key.Str)
		if member != nil && value.Type == gjson.Null && !member.Nullable {
			if member != s.AdditionalProperties || member.Type != "string" {
				return true
			}
			value = gjson.Parse(`""`) // `key:` with no value, in labels or data
		}
		open(key.Str)
		if member != nil {
			present = append(present, key.Str)
			a.child(key.Str, member, value)
			return true
		}
		if !s.open() && a.warnings < maxFaults {
			a.warn(key.Str, unknownField+spelling.Hint(key.Str, maps.Keys(s.Properties)))
		}
		a.out = append(a.out, value.Raw...)
		return true
	})
	var missing []string
	for name, property := range s.Properties {
		if property.Default != nil && !slices.Contains(present, name) {
			missing = append(missing, name)
		}
	}
	slices.Sort(missing)
	for _, name := range missing {
		open(name)
		a.child(name, s.Properties[name], gjson.ParseBytes(s.Properties[name].Default))
	}
	for _, name := range s.Required {
		if !slices.Contains(present, name) && !slices.Contains(missing, name) {
			a.warn(name, "is missing, and a cluster requires it")
		}
	}
	a.out = append(a.out, '}')
}

func typeOf(v gjson.Result) string {
	switch {
	case v.IsObject():
		return "object"
	case v.IsArray():
		return "array"
	case v.IsBool():
		return "boolean"
	case v.Type == gjson.String:
		return "string"
	case v.Type == gjson.Null:
		return "null"
	}
	if _, err := strconv.ParseInt(v.Raw, 10, 64); err != nil {
		return "number"
	}
	return "integer"
}

func (s *Schema) allows(found string) bool {
	switch {
	case found == "null" && s.Nullable:
		return true
	case s.IntOrString:
		return found == "integer" || found == "string"
	}
	return s.Type == "" || s.Type == found || s.Type == "number" && found == "integer"
}
