// Package value gives the template language its meaning for loosely typed
// data: formatting, truth, comparison and lookup. Each works alike on decoded
// JSON, on typed resources and on an embedder's own Go values.
package value

import (
	"cmp"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
)

// IsNil reports whether v is nil or holds a nil pointer, map, slice or func.
func IsNil(v any) bool {
	switch v.(type) {
	case nil:
		return true
	case string, int, bool:
		return false
	}
	switch rv := reflect.ValueOf(v); rv.Kind() {
	case reflect.Pointer, reflect.Map, reflect.Slice, reflect.Func:
		return rv.IsNil()
	default:
		return false
	}
}

// String formats v as tostring does: nil is empty, floats have no exponent,
// and a container looks as it does to fmt.Sprint.
func String(v any) string {
	if s, ok := v.(string); ok {
		return s
	}
	if s, ok := Scalar(v); ok {
		return s
	}
	return fmt.Sprint(Plain(v))
}

// Scalar formats v if it is not a container.
func Scalar(v any) (s string, ok bool) {
	switch v := v.(type) {
	case nil:
		return "", true
	case string:
		return v, true
	case int:
		return strconv.Itoa(v), true
	case bool:
		return strconv.FormatBool(v), true
	case []byte:
		return string(v), true
	}
	rv := reflect.ValueOf(v)
	if rv.Kind() == reflect.Pointer && rv.IsNil() {
		return "", true
	}
	switch v := v.(type) {
	case error:
		return v.Error(), true
	case fmt.Stringer:
		return v.String(), true
	}
	switch rv = reflect.Indirect(rv); {
	case rv.Kind() == reflect.String:
		return rv.String(), true
	case rv.Kind() == reflect.Bool:
		return strconv.FormatBool(rv.Bool()), true
	case rv.CanInt():
		return strconv.FormatInt(rv.Int(), 10), true
	case rv.CanUint():
		return strconv.FormatUint(rv.Uint(), 10), true
	case rv.CanFloat():
		return strconv.FormatFloat(rv.Float(), 'f', -1, rv.Type().Bits()), true
	}
	return "", false
}

// A Number is a value of any of Go's integer and float types.
type Number struct {
	Int   int64
	Float float64
	// Whole says that Int is the exact value. Float is always set.
	Whole bool
}

// AsNumber returns v as a Number if it has a numeric type.
func AsNumber(v any) (Number, bool) {
	switch v := v.(type) {
	case int:
		return Number{int64(v), float64(v), true}, true
	case nil, string, bool:
		return Number{}, false
	}
	switch rv := reflect.ValueOf(v); {
	case rv.CanInt():
		return Number{rv.Int(), float64(rv.Int()), true}, true
	case rv.CanUint():
		u := rv.Uint()
		return Number{int64(min(u, math.MaxInt64)), float64(u), u <= math.MaxInt64}, true
	case rv.CanFloat():
		return floatNumber(rv.Float()), true
	}
	return Number{}, false
}

func floatNumber(f float64) Number {
	if math.IsNaN(f) || math.Abs(f) >= 1<<63 {
		return Number{Float: f}
	}
	return Number{int64(f), f, f == math.Trunc(f)}
}

// Compare orders two numbers by value.
func (n Number) Compare(m Number) int {
	if n.Whole && m.Whole {
		return cmp.Compare(n.Int, m.Int)
	}
	return cmp.Compare(n.Float, m.Float)
}

// coerce reads v as a number, or as text that spells one. All else is zero.
func coerce(v any) Number {
	if n, ok := AsNumber(v); ok {
		return n
	}
	s, _ := Scalar(v)
	if s = strings.TrimSpace(s); s == "" {
		return Number{}
	}
	if i, err := strconv.ParseInt(s, 10, 64); err == nil {
		return Number{i, float64(i), true}
	}
	if f, err := strconv.ParseFloat(s, 64); err == nil && !math.IsNaN(f) && !math.IsInf(f, 0) {
		return floatNumber(f)
	}
	return Number{}
}

// Int converts v as toint does. A fraction is cut off.
func Int(v any) int { return int(coerce(v).Int) }

// Float converts v as tofloat does.
func Float(v any) float64 { return coerce(v).Float }

// Truth reports whether v counts as true in a condition.
func Truth(v any) bool {
	switch v := v.(type) {
	case nil:
		return false
	case bool:
		return v
	case string:
		return v != ""
	}
	return TruthOf(reflect.ValueOf(v))
}

// TruthOf is [Truth] for a reflected value.
func TruthOf(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.Invalid:
		return false
	case reflect.Slice, reflect.Map:
		return v.Len() > 0
	case reflect.Interface:
		return TruthOf(v.Elem())
	case reflect.Struct, reflect.Pointer:
		if v.Type().NumMethod() > 0 && !v.IsZero() {
			if t, ok := v.Interface().(interface{ IsTrue() bool }); ok {
				return t.IsTrue()
			}
		}
		return !v.IsZero()
	default:
		return !v.IsZero()
	}
}

// Equal reports whether a and b are equal. Numbers compare by value whatever
// their types, a nil pointer equals nil, and containers compare by content.
func Equal(a, b any) bool {
	if x, ok := a.(string); ok {
		if y, ok := b.(string); ok {
			return x == y
		}
	}
	if a == nil || b == nil {
		return IsNil(a) && IsNil(b)
	}
	if x, ok := AsNumber(a); ok {
		y, ok := AsNumber(b)
		return ok && x.Compare(y) == 0 && !math.IsNaN(x.Float)
	}
	if x := reflect.ValueOf(a); Comparable(x) {
		y := reflect.ValueOf(b)
		return x.Type() == y.Type() && Comparable(y) && x.Equal(y)
	}
	return reflect.DeepEqual(Plain(a), Plain(b))
}

// Compare orders a and b: two numbers by value, all else by its [String].
func Compare(a, b any) int {
	if x, ok := AsNumber(a); ok {
		if y, ok := AsNumber(b); ok {
			return x.Compare(y)
		}
	}
	return strings.Compare(String(a), String(b))
}
