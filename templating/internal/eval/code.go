package eval

import (
	"math"
	"reflect"

	"github.com/platen-ingress/platen/internal/value"
	"github.com/platen-ingress/platen/templating/internal/ir"
	"github.com/platen-ingress/platen/templating/internal/memo"
)

// A class says how values of a type are held.
type class uint8

const (
	refClass class = iota
	boolClass
	intClass // all sizes, signed or not
	floatClass
	stringClass
	anyClass // all interface types
)

func classOf(t reflect.Type) class {
	switch k := t.Kind(); {
	case k == reflect.Bool:
		return boolClass
	case k >= reflect.Int && k <= reflect.Uintptr:
		return intClass
	case k == reflect.Float32 || k == reflect.Float64:
		return floatClass
	case k == reflect.String:
		return stringClass
	case k == reflect.Interface:
		return anyClass
	}
	return refClass
}

func isUnsigned(t reflect.Type) bool { return t.Kind() >= reflect.Uint && t.Kind() <= reflect.Uintptr }

// code is a compiled expression. Only the closure for its class is set. The one
// for refClass may return an alias of memory that can change; see [compiler.owned].
type code struct {
	b func(*frame) bool
	i func(*frame) int64
	f func(*frame) float64
	s func(*frame) string
	a func(*frame) any
	v func(*frame) reflect.Value
}

func integerOf(v reflect.Value) int64 {
	if v.CanInt() {
		return v.Int()
	}
	return int64(v.Uint())
}

// fromValue unpacks what get returns, which has the type t.
func fromValue(t reflect.Type, get func(*frame) reflect.Value) code {
	switch classOf(t) {
	case boolClass:
		return code{b: func(f *frame) bool { return get(f).Bool() }}
	case intClass:
		return code{i: func(f *frame) int64 { return integerOf(get(f)) }}
	case floatClass:
		return code{f: func(f *frame) float64 { return get(f).Float() }}
	case stringClass:
		return code{s: func(f *frame) string { return get(f).String() }}
	case anyClass:
		return code{a: func(f *frame) any { return get(f).Interface() }}
	default:
		return code{v: get}
	}
}

// fromSlot reads the slot that get returns, which holds a t.
func fromSlot(t reflect.Type, get func(*frame) *memo.Slot) code {
	switch classOf(t) {
	case boolClass:
		return code{b: func(f *frame) bool { return get(f).N != 0 }}
	case intClass:
		return code{i: func(f *frame) int64 { return get(f).N }}
	case floatClass:
		return code{f: func(f *frame) float64 { return math.Float64frombits(uint64(get(f).N)) }}
	case stringClass:
		return code{s: func(f *frame) string { return get(f).S }}
	case anyClass:
		return code{a: func(f *frame) any { return get(f).A }}
	default:
		return code{v: func(f *frame) reflect.Value { return get(f).V }}
	}
}

func bit(b bool) int64 {
	if b {
		return 1
	}
	return 0
}

// detach copies v if it is an alias of memory that can change.
func detach(v reflect.Value) reflect.Value {
	if v.CanAddr() {
		return reflect.ValueOf(v.Interface())
	}
	return v
}

// pack returns v as a slot of its class.
func (k class) pack(v reflect.Value) memo.Slot {
	switch k {
	case boolClass:
		return memo.Slot{N: bit(v.Bool())}
	case intClass:
		return memo.Slot{N: integerOf(v)}
	case floatClass:
		return memo.Slot{N: int64(math.Float64bits(v.Float()))}
	case stringClass:
		return memo.Slot{S: v.String()}
	case anyClass:
		return memo.Slot{A: v.Interface()}
	default:
		return memo.Slot{V: detach(v)}
	}
}

// set stores a slot of this class in dst.
func (k class) set(dst reflect.Value, s *memo.Slot) {
	switch {
	case k == boolClass:
		dst.SetBool(s.N != 0)
	case k == intClass && dst.CanInt():
		dst.SetInt(s.N)
	case k == intClass:
		dst.SetUint(uint64(s.N))
	case k == floatClass:
		dst.SetFloat(math.Float64frombits(uint64(s.N)))
	case k == stringClass:
		dst.SetString(s.S)
	case k == refClass:
		dst.Set(s.V)
	case s.A == nil:
		dst.SetZero()
	default:
		dst.Set(reflect.ValueOf(s.A))
	}
}

// unpack returns a slot of this class as a value of type t.
func (k class) unpack(t reflect.Type, s *memo.Slot) reflect.Value {
	if k == refClass {
		return s.V
	}
	v := reflect.New(t).Elem()
	k.set(v, s)
	return v
}

// clean returns s with only the field of this class set. A frame's slots are
// reused, so their other fields hold leftovers.
func (k class) clean(s *memo.Slot) memo.Slot {
	switch k {
	case stringClass:
		return memo.Slot{S: s.S}
	case anyClass:
		return memo.Slot{A: s.A}
	case refClass:
		return memo.Slot{V: s.V}
	default:
		return memo.Slot{N: s.N}
	}
}

func (k class) hash(h *memo.Hasher, s *memo.Slot) {
	switch k {
	case stringClass:
		h.String(s.S)
	case anyClass:
		h.Any(s.A)
	case refClass:
		h.Value(s.V)
	default:
		h.Int(s.N)
	}
}

// into compiles n to put its value in a slot.
func (c *compiler) into(n *ir.Node) func(*frame, *memo.Slot) {
	if classOf(n.Type) == refClass {
		get := c.owned(n)
		return func(f *frame, s *memo.Slot) { s.V = get(f) }
	}
	switch x := c.expr(n); classOf(n.Type) {
	case boolClass:
		return func(f *frame, s *memo.Slot) { s.N = bit(x.b(f)) }
	case intClass:
		return func(f *frame, s *memo.Slot) { s.N = x.i(f) }
	case floatClass:
		return func(f *frame, s *memo.Slot) { s.N = int64(math.Float64bits(x.f(f))) }
	case stringClass:
		return func(f *frame, s *memo.Slot) { s.S = x.s(f) }
	default:
		return func(f *frame, s *memo.Slot) { s.A = x.a(f) }
	}
}

// staged compiles n to put its value in a slot of its own, which it returns.
func (c *compiler) staged(n *ir.Node) func(*frame) *memo.Slot {
	into, at := c.into(n), c.newSlot()
	return func(f *frame) *memo.Slot {
		s := &f.vars[at]
		into(f, s)
		return s
	}
}

// owned compiles n, of refClass, to a value that nothing will change under it.
func (c *compiler) owned(n *ir.Node) func(*frame) reflect.Value {
	get := c.expr(n).v
	if isStable(n) {
		return get
	}
	return func(f *frame) reflect.Value { return detach(get(f)) }
}

// isStable reports whether n's value can be kept with no copy. Above all that
// is so for the parts of a store's objects.
func isStable(n *ir.Node) bool {
	switch n.Op {
	case ir.Load:
		return !n.Var.Boxed
	case ir.Field:
		base := n.Args[0]
		if base.Type.Kind() == reflect.Pointer {
			return value.StructOf(base.Type.Elem()).Resource
		}
		return isStable(base)
	case ir.Index:
		return hasStableElements(n.Args[0])
	case ir.Const, ir.Closure, ir.Composite, ir.Call, ir.StoreCall:
		return true
	default:
		return false
	}
}

func hasStableElements(n *ir.Node) bool {
	if n.Op != ir.Field || !isStable(n) {
		return false
	}
	base := n.Args[0].Type
	return base.Kind() == reflect.Pointer || value.StructOf(base).Resource
}

// reflected compiles n, of any class, to a reflect.Value that can be assigned to
// its type.
func (c *compiler) reflected(n *ir.Node) func(*frame) reflect.Value {
	if classOf(n.Type) == refClass {
		return c.owned(n)
	}
	get, zero := c.boxed(n), reflect.Zero(n.Type)
	return func(f *frame) reflect.Value {
		if v := get(f); v != nil {
			return reflect.ValueOf(v)
		}
		return zero
	}
}

// boxed compiles n, of any class, to an interface value.
func (c *compiler) boxed(n *ir.Node) func(*frame) any {
	t, k := n.Type, classOf(n.Type)
	if n.Op == ir.Const && k != refClass {
		v := constantValue(n).Interface()
		return func(*frame) any { return v }
	}
	if k != anyClass && k != refClass && t != ir.String && t != ir.Int && t != ir.Bool {
		get := c.staged(n)
		return func(f *frame) any { return k.unpack(t, get(f)).Interface() }
	}
	switch x := c.expr(n); {
	case k == anyClass:
		return x.a
	case k == stringClass:
		return func(f *frame) any { return x.s(f) }
	case k == intClass:
		return func(f *frame) any { return int(x.i(f)) }
	case k == boolClass:
		return func(f *frame) any { return x.b(f) }
	case t.Kind() == reflect.Pointer && t.Elem().Kind() == reflect.Struct && value.StructOf(t.Elem()).Resource:
		return func(f *frame) any { return value.Box(x.v(f)) } // an absent object is plain nil
	default:
		return func(f *frame) any { return x.v(f).Interface() }
	}
}
