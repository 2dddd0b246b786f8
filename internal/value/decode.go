package value

import (
	"fmt"
	"maps"
	"reflect"
	"strconv"
	"unsafe"

	"github.com/tidwall/gjson"
)

// An Origin ties a decoded object to what it was decoded from.
type Origin struct {
	// Value is a *T of a [ResourceType], or a map[string]any.
	Value any
	// Type is the resource type, or nil.
	Type reflect.Type
}

// A Stamp is the hidden first field of a [ResourceType].
type Stamp struct {
	// self tells the decoded value from a copy of it.
	self unsafe.Pointer
	// Serial is unique to an object that will never change, and otherwise 0.
	Serial uint64
	Origin *Origin
}

var stampType = reflect.TypeFor[Stamp]()

// Decode reads an object, which must be valid JSON, as a *T if t is a
// [ResourceType] and as a map[string]any if t is nil. Strings share the memory
// of the JSON, and no slice has spare capacity.
func Decode(json string, t reflect.Type, serial uint64) (*Origin, error) {
	root := gjson.Parse(json)
	if t == nil {
		return &Origin{Value: untyped(root)}, nil
	}
	p := reflect.New(t)
	if err := decodeStruct(root, p.Elem(), StructOf(t)); err != nil {
		return nil, err
	}
	o := &Origin{Value: p.Interface(), Type: t}
	*(*Stamp)(p.UnsafePointer()) = Stamp{p.UnsafePointer(), serial, o}
	return o, nil
}

// IsStamped reports whether t is a [Stamp], or a [ResourceType], which starts with one.
func IsStamped(t reflect.Type) bool {
	return t == stampType || t.Kind() == reflect.Struct && t.NumField() > 0 && reflect.Zero(t).Field(0).Type() == stampType
}

// StampAt returns the stamp of the [ResourceType] at p. It is zero unless
// [Decode] made that very value.
func StampAt(p unsafe.Pointer) Stamp {
	if p == nil || (*Stamp)(p).self != p {
		return Stamp{}
	}
	return *(*Stamp)(p)
}

// StampOf is [StampAt] for any value.
func StampOf(v reflect.Value) Stamp {
	if v.Kind() != reflect.Pointer || !IsStamped(v.Type().Elem()) {
		return Stamp{}
	}
	return StampAt(v.UnsafePointer())
}

// Overwrite gives o.Value, in place, the content of other JSON.
func (o *Origin) Overwrite(json string) error {
	other, err := Decode(json, o.Type, 0)
	if err != nil {
		return err
	}
	if m, ok := o.Value.(map[string]any); ok {
		clear(m)
		maps.Copy(m, other.Value.(map[string]any))
		return nil
	}
	p := reflect.ValueOf(o.Value)
	p.Elem().Set(reflect.ValueOf(other.Value).Elem())
	*(*Stamp)(p.UnsafePointer()) = Stamp{self: p.UnsafePointer(), Origin: o}
	return nil
}

func untyped(r gjson.Result) any {
	switch {
	case r.Type == gjson.String:
		return r.Str
	case r.Type == gjson.Number:
		if n, err := strconv.Atoi(r.Raw); err == nil {
			return n
		}
		return r.Num
	case r.IsBool():
		return r.Bool()
	case r.IsObject():
		m := make(map[string]any)
		r.ForEach(func(k, v gjson.Result) bool {
			m[k.Str] = untyped(v)
			return true
		})
		return m
	case r.IsArray():
		list := []any{}
		r.ForEach(func(_, v gjson.Result) bool {
			list = append(list, untyped(v))
			return true
		})
		return list[:len(list):len(list)]
	}
	return nil
}

// A TypeError says that a field of an object does not fit its schema. It does
// not quote the value, which may be a Secret's.
type TypeError struct {
	Path string
	Want string
}

func (e *TypeError) Error() string { return fmt.Sprintf("field %s is not %s", e.Path, e.Want) }

func within(step string, err *TypeError) *TypeError {
	if err != nil {
		err.Path = step + err.Path
	}
	return err
}

func decodeStruct(r gjson.Result, v reflect.Value, shape *Struct) (err *TypeError) {
	if !r.IsObject() {
		return &TypeError{Want: "an object"}
	}
	r.ForEach(func(k, e gjson.Result) bool {
		f := shape.byName[k.Str]
		if f == nil || f.JSONName != k.Str || e.Type == gjson.Null {
			return true
		}
		fv := v.Field(f.Index[0])
		if err = decode(e, fv, f.shape); err != nil {
			err = within("."+k.Str, err)
			return false
		}
		if f.bit >= 0 && fv.IsZero() {
			// Reflection may not set a hidden field.
			*(*byte)(v.Field(shape.explicit).Index(f.bit / 8).Addr().UnsafePointer()) |= 1 << (f.bit % 8)
		}
		return true
	})
	return err
}

func decode(r gjson.Result, v reflect.Value, shape *Struct) *TypeError {
	if r.Type == gjson.Null {
		return nil
	}
	switch v.Kind() {
	case reflect.String:
		if r.Type != gjson.String {
			return &TypeError{Want: "a string"}
		}
		v.SetString(r.Str)
	case reflect.Int:
		if r.Type != gjson.Number || !floatNumber(r.Num).Whole {
			return &TypeError{Want: "an integer"}
		}
		v.SetInt(r.Int())
	case reflect.Float64:
		if r.Type != gjson.Number {
			return &TypeError{Want: "a number"}
		}
		v.SetFloat(r.Num)
	case reflect.Bool:
		if !r.IsBool() {
			return &TypeError{Want: "true or false"}
		}
		v.SetBool(r.Bool())
	case reflect.Slice:
		return decodeSlice(r, v)
	case reflect.Map:
		return decodeMap(r, v)
	case reflect.Struct:
		if shape == nil {
			shape = StructOf(v.Type())
		}
		return decodeStruct(r, v, shape)
	default:
		v.Set(reflect.ValueOf(untyped(r)))
	}
	return nil
}

func decodeSlice(r gjson.Result, v reflect.Value) (err *TypeError) {
	if !r.IsArray() {
		return &TypeError{Want: "a list"}
	}
	n := 0
	r.ForEach(func(_, e gjson.Result) bool {
		v.Grow(1)
		v.SetLen(n + 1)
		if err = decode(e, v.Index(n), nil); err != nil {
			err = within("["+strconv.Itoa(n)+"]", err)
		}
		n++
		return err == nil
	})
	if n == 0 {
		v.Set(reflect.MakeSlice(v.Type(), 0, 0))
	}
	v.SetCap(n)
	return err
}

func decodeMap(r gjson.Result, v reflect.Value) (err *TypeError) {
	if !r.IsObject() {
		return &TypeError{Want: "an object"}
	}
	v.Set(reflect.MakeMap(v.Type()))
	key, elem := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
	r.ForEach(func(k, e gjson.Result) bool {
		elem.SetZero()
		if err = decode(e, elem, nil); err != nil {
			err = within("."+k.Str, err)
			return false
		}
		key.SetString(k.Str)
		v.SetMapIndex(key, elem)
		return true
	})
	return err
}
