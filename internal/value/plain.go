package value

import (
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
)

// Plain returns a deep copy of v as JSON-shaped data: map[string]any, []any,
// string, bool, int, float64 and nil. A struct keeps the fields that [Dig]
// would find. A value that knows how to marshal itself stays as it is.
//
// It panics with a [LimitError] if v is cyclic or would grow too large, which a
// small value can by holding one container many times.
func Plain(v any) any {
	var c copier
	return c.plain(v, 0)
}

type copier struct{ values, bytes int }

func (c *copier) text(s string) string {
	c.bytes += len(s)
	CheckString(c.bytes)
	return s
}

func (c *copier) plain(v any, depth int) any {
	c.values++
	CheckElements(c.values)
	CheckDepth(depth)
	switch x := v.(type) {
	case nil, bool, int, float64:
		return v
	case string:
		c.text(x)
		return v
	case []byte:
		return []byte(c.text(string(x)))
	case map[string]any:
		m := make(map[string]any, len(x))
		for k, e := range x {
			m[c.text(k)] = c.plain(e, depth+1)
		}
		return m
	case error:
		return c.text(String(x))
	case json.Marshaler, encoding.TextMarshaler:
		return v
	}
	return c.reflected(indirect(reflect.ValueOf(v)), depth)
}

func (c *copier) reflected(v reflect.Value, depth int) any {
	switch v.Kind() {
	case reflect.Invalid:
		return nil
	case reflect.Bool:
		return v.Bool()
	case reflect.String:
		return c.text(v.String())
	case reflect.Slice, reflect.Array:
		list := make([]any, v.Len())
		for i := range list {
			list[i] = c.plain(v.Index(i).Interface(), depth+1)
		}
		return list
	case reflect.Map:
		m := make(map[string]any, v.Len())
		for it := v.MapRange(); it.Next(); {
			m[c.text(String(it.Key().Interface()))] = c.plain(it.Value().Interface(), depth+1)
		}
		return m
	case reflect.Struct:
		shape := StructOf(v.Type())
		if s, ok := v.Interface().(fmt.Stringer); ok && len(shape.Fields) == 0 {
			return s.String()
		}
		m := make(map[string]any)
		for _, f := range shape.Fields {
			if shape.Has(v, f) {
				m[f.JSONName] = c.plain(v.FieldByIndex(f.Index).Interface(), depth+1)
			}
		}
		return m
	default:
		n, ok := AsNumber(v.Interface())
		switch {
		case !ok:
			return "<" + v.Kind().String() + ">"
		case n.Whole && !v.CanFloat():
			return int(n.Int)
		}
		return n.Float
	}
}
