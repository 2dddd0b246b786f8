package eval

import (
	"reflect"

	"github.com/platen-ingress/platen/internal/value"
	"github.com/platen-ingress/platen/templating/internal/ir"
	"github.com/platen-ingress/platen/templating/internal/memo"
)

func (c *compiler) convert(n *ir.Node) code {
	arg := n.Args[0]
	from, to := classOf(arg.Type), classOf(n.Type)
	switch {
	case to == anyClass:
		return code{a: c.boxed(arg)}
	case n.Type.Kind() == reflect.Func && ir.Signature(arg.Type) != nil:
		get := c.closure(arg)
		return code{v: func(f *frame) reflect.Value { return f.r.goFunc(n, get(f)) }}
	case arg.Type.Kind() == reflect.Func && ir.Signature(n.Type) != nil:
		get, fn := c.expr(arg).v, wrapperFor(n)
		return code{v: func(f *frame) reflect.Value { return newClosure(fn, []*memo.Slot{{V: detach(get(f))}}).value(n.Type) }}
	case from == refClass || to == refClass || from == intClass && to == stringClass:
		get := c.reflected(arg)
		return fromValue(n.Type, func(f *frame) reflect.Value {
			v := get(f)
			if v.Kind() == reflect.String && n.Type.Kind() == reflect.Slice {
				f.r.grow(n, v.Len()*int(n.Type.Elem().Size()))
			}
			return v.Convert(n.Type)
		})
	}
	switch x := c.expr(arg); {
	case from == intClass && to == intClass:
		return wrapped(n.Type, x.i)
	case from == floatClass && to == intClass:
		return wrapped(n.Type, func(f *frame) int64 { return int64(x.f(f)) })
	case from == intClass && isUnsigned(arg.Type):
		return rounded(n.Type, func(f *frame) float64 { return float64(uint64(x.i(f))) })
	case from == intClass:
		return rounded(n.Type, func(f *frame) float64 { return float64(x.i(f)) })
	case from == floatClass:
		return rounded(n.Type, x.f)
	default:
		return x
	}
}

// exactly returns v if it has the type t, or implements it.
func exactly(v any, t reflect.Type) (reflect.Value, bool) {
	rv := reflect.ValueOf(v)
	return rv, v != nil && (rv.Type() == t || t.Kind() == reflect.Interface && rv.Type().Implements(t))
}

// loosened returns a copy of a typed slice as []any, or of a typed map or object
// as map[string]any. With it, templates written for plain maps keep working
// when a schema gives those types.
func loosened(v any, t reflect.Type) (reflect.Value, bool) {
	if t == ir.Anys {
		list, ok := value.Slice(v)
		return reflect.ValueOf(list), ok
	}
	rv := reflect.Indirect(reflect.ValueOf(v))
	isObject := rv.Kind() == reflect.Struct && value.StructOf(rv.Type()).Resource
	if t != ir.Object || !isObject && (rv.Kind() != reflect.Map || rv.Type().Key() != ir.String) {
		return reflect.Value{}, false
	}
	keys, _ := value.Keys(v)
	m := make(map[string]any, len(keys))
	for _, k := range keys {
		m[k] = value.Dig(v, k)
	}
	return reflect.ValueOf(m), true
}

// asserted is v.(t).
func (p *Program) asserted(v any, t reflect.Type) (reflect.Value, bool) {
	if rv, ok := exactly(v, t); ok || !p.typed {
		return rv, ok
	}
	return loosened(v, t)
}

// coerced is the implicit conversion of an interface value to t: nil gives the
// zero value, and numbers convert where nothing is lost.
func coerced(v any, t reflect.Type) (reflect.Value, bool) {
	rv, ok := exactly(v, t)
	switch {
	case ok:
		return rv, true
	case v == nil:
		return reflect.Zero(t), true
	case rv.Kind() == t.Kind() && classOf(t) != intClass && classOf(t) != floatClass && rv.CanConvert(t):
		return rv.Convert(t), true
	}
	number, ok := value.AsNumber(v)
	if !ok {
		return loosened(v, t)
	}
	switch out := reflect.New(t).Elem(); {
	case out.CanFloat():
		out.SetFloat(number.Float)
		return out, out.Float() == number.Float && (!number.Whole || int64(number.Float) == number.Int)
	case out.CanInt():
		out.SetInt(number.Int)
		return out, number.Whole && out.Int() == number.Int
	case out.CanUint():
		out.SetUint(uint64(number.Int))
		return out, number.Whole && number.Int >= 0 && out.Uint() == uint64(number.Int)
	}
	return rv, false
}

func mustCoerce(n *ir.Node, v any, t reflect.Type) reflect.Value {
	rv, ok := coerced(v, t)
	if !ok {
		fail(n, "cannot use a value of type %s as %s", describe(v), typeName(t))
	}
	return rv
}

// assert compiles an implicit or an explicit assertion.
func (c *compiler) assert(n *ir.Node) code {
	get, p := c.expr(n.Args[0]).a, c.program
	slow := func(v any) reflect.Value {
		if n.Op == ir.Coerce {
			return mustCoerce(n, v, n.Type)
		}
		rv, ok := p.asserted(v, n.Type)
		if !ok {
			fail(n, "the value has type %s, not %s", describe(v), typeName(n.Type))
		}
		return rv
	}
	if n.Type == ir.String {
		return code{s: func(f *frame) string {
			v := get(f)
			if s, ok := v.(string); ok {
				return s
			}
			return slow(v).String()
		}}
	}
	return fromValue(n.Type, func(f *frame) reflect.Value { return slow(get(f)) })
}

func (c *compiler) assertTuple(n *ir.Node) func(*frame, []memo.Slot) {
	get, t, p := c.expr(n.Args[0]).a, n.Results[0], c.program
	k, zero := classOf(t), reflect.Zero(t)
	return func(f *frame, out []memo.Slot) {
		v, ok := p.asserted(get(f), t)
		if !ok {
			v = zero
		}
		out[0], out[1].N = k.pack(v), bit(ok)
	}
}

func (c *compiler) typeIs(n *ir.Node) func(*frame) bool {
	get, t, test := c.expr(n.Args[0]).a, n.Value.Type(), exactly
	if n.Flag {
		test = c.program.asserted
	}
	return func(f *frame) bool {
		_, ok := test(get(f), t)
		return ok
	}
}
