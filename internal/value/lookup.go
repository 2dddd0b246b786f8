package value

import (
	"reflect"
	"slices"
	"strconv"
)

// Dig follows keys through maps and structs, and decimal keys through slices.
// It gives nil as soon as one is absent. A struct's fields go by their JSON or
// Go names, and an optional one that holds its zero value counts as absent,
// unless the source object spelled out a false or a 0.
func Dig(v any, keys ...string) any {
	for i, key := range keys {
		switch m := v.(type) {
		case map[string]any:
			v = m[key]
		case nil:
			return nil
		default:
			return digReflect(reflect.ValueOf(v), keys[i:])
		}
	}
	return v
}

// digReflect stays in reflection to the end, since boxing a struct copies it.
func digReflect(v reflect.Value, keys []string) any {
	var shape *Struct
	for i, key := range keys {
		switch v = indirect(v); v.Kind() {
		case reflect.Struct:
			if shape == nil {
				shape = StructOf(v.Type())
			}
			f := shape.Field(key)
			if f == nil || !shape.Has(v, f) {
				return nil
			}
			v, shape = v.FieldByIndex(f.Index), f.shape
		case reflect.Map:
			switch m := v.Interface().(type) {
			case map[string]any:
				return Dig(m, keys[i:]...)
			case map[string]string:
				if s, ok := m[key]; ok && i == len(keys)-1 {
					return s
				}
				return nil
			}
			v, shape = mapIndex(v, key), nil
		case reflect.Slice, reflect.Array:
			n, err := strconv.Atoi(key)
			if err != nil || n < 0 || n >= v.Len() {
				return nil
			}
			v, shape = v.Index(n), nil
		default:
			return nil
		}
	}
	return Box(v)
}

func mapIndex(m reflect.Value, key string) reflect.Value {
	k, want := reflect.ValueOf(key), m.Type().Key()
	if want.Kind() == reflect.String {
		k = k.Convert(want)
	} else if !k.Type().AssignableTo(want) {
		return reflect.Value{}
	}
	return m.MapIndex(k)
}

// indirect follows interfaces and pointers. Nil gives the invalid Value.
func indirect(v reflect.Value) reflect.Value {
	for depth := 0; v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface; depth++ {
		CheckDepth(depth)
		v = v.Elem()
	}
	return v
}

// Box returns v as an interface value, in which a nil pointer is plain nil.
func Box(v reflect.Value) any {
	if !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil() {
		return nil
	}
	return v.Interface()
}

// Slice returns the elements of a slice or array of any type. A []any is
// returned as it is. For anything else, nil included, ok is false.
func Slice(v any) (elements []any, ok bool) {
	switch v := v.(type) {
	case []any:
		return v, true
	case nil:
		return nil, false
	}
	rv := reflect.ValueOf(v)
	if rv.Kind() != reflect.Slice && rv.Kind() != reflect.Array {
		return nil, false
	}
	elements = make([]any, rv.Len())
	for i := range elements {
		elements[i] = Box(rv.Index(i))
	}
	return elements, true
}

// Keys returns, sorted, the keys of a map or the names under which [Dig] finds
// something in a struct. For anything else, nil included, ok is false.
func Keys(v any) (keys []string, ok bool) {
	switch m := v.(type) {
	case map[string]any:
		return SortedKeys(m), true
	case map[string]string:
		return SortedKeys(m), true
	}
	switch rv := indirect(reflect.ValueOf(v)); rv.Kind() {
	case reflect.Map:
		keys = make([]string, 0, rv.Len())
		for it := rv.MapRange(); it.Next(); {
			keys = append(keys, String(it.Key().Interface()))
		}
	case reflect.Struct:
		shape := StructOf(rv.Type())
		for _, f := range shape.Fields {
			if shape.Has(rv, f) {
				keys = append(keys, f.JSONName)
			}
		}
	default:
		return nil, false
	}
	slices.Sort(keys)
	return keys, true
}

// SortedKeys returns the keys of m in order.
func SortedKeys[V any](m map[string]V) []string {
	keys := make([]string, 0, len(m))
	for k := range m {
		keys = append(keys, k)
	}
	slices.Sort(keys)
	return keys
}

// Len returns the length of a string, slice, array or map, and the number of
// [Keys] of a struct. Nil has length 0. For anything else ok is false.
func Len(v any) (n int, ok bool) {
	switch v := v.(type) {
	case string:
		return len(v), true
	case []any:
		return len(v), true
	}
	switch rv := indirect(reflect.ValueOf(v)); rv.Kind() {
	case reflect.Invalid:
		return 0, true
	case reflect.String, reflect.Slice, reflect.Array, reflect.Map:
		return rv.Len(), true
	default:
		keys, ok := Keys(v)
		return len(keys), ok
	}
}
