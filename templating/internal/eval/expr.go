package eval

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/platen-ingress/platen/internal/value"
	"github.com/platen-ingress/platen/templating/internal/ir"
	"github.com/platen-ingress/platen/templating/internal/memo"
)

func (c *compiler) expr(n *ir.Node) code {
	switch n.Op {
	case ir.Const:
		return constantCode(n)
	case ir.Load:
		return c.load(n)
	case ir.LoadGlobal:
		return c.loadGlobal(n)
	case ir.TableNil:
		return code{b: tableNil(n.Global)}
	case ir.Field:
		return c.field(n)
	case ir.Index:
		return c.index(n)
	case ir.Dig:
		base, names := c.expr(n.Args[0]).a, n.Names
		return code{a: func(f *frame) any { return value.Dig(base(f), names...) }}
	case ir.DynIndex:
		lookup := c.dynamicLookup(n)
		return code{a: func(f *frame) any { v, _ := lookup(f); return v }}
	case ir.Slice:
		return c.slice(n)
	case ir.Deref:
		return fromValue(n.Type, c.place(n))
	case ir.Address:
		return c.address(n)
	case ir.Unary:
		return c.unary(n)
	case ir.Binary:
		return c.binary(n)
	case ir.DynBinary:
		return c.dynamicBinary(n)
	case ir.Contains:
		return code{b: c.contains(n)}
	case ir.IsNil:
		return code{b: c.isNil(n.Args[0])}
	case ir.Truth:
		if n.Flag {
			return code{b: c.presence(n)}
		}
		return code{b: c.truth(n.Args[0])}
	case ir.Convert:
		return c.convert(n)
	case ir.Coerce, ir.Assert:
		return c.assert(n)
	case ir.TypeIs:
		return code{b: c.typeIs(n)}
	case ir.Composite:
		return code{v: c.composite(n)}
	case ir.Closure:
		get := c.closure(n)
		return code{v: func(f *frame) reflect.Value { return get(f).value(n.Type) }}
	case ir.Call:
		return fromSlot(n.Type, c.callResult(n))
	case ir.CallNative:
		return c.native(n)
	case ir.Builtin:
		return c.builtin(n)
	case ir.StoreCall:
		return c.storeCall(n)
	case ir.Render, ir.RenderNamed:
		return code{s: c.renderedText(n)}
	case ir.Let:
		return c.let(n)
	default:
		// A table's entry is read as its first result of two.
		return c.firstOf(n, []reflect.Type{n.Type, ir.Bool})
	}
}

// tuple compiles an expression with several results to put them in out.
func (c *compiler) tuple(n *ir.Node) func(f *frame, out []memo.Slot) {
	switch n.Op {
	case ir.Call:
		call := c.call(n)
		return func(f *frame, out []memo.Slot) { copy(out, call(f, true).results()) }
	case ir.CallNative:
		return c.nativeTuple(n)
	case ir.Builtin:
		return c.builtinTuple(n)
	case ir.Assert:
		return c.assertTuple(n)
	case ir.TableKey:
		return c.tableKey(n)
	case ir.DynIndex:
		lookup := c.dynamicLookup(n)
		return func(f *frame, out []memo.Slot) {
			v, ok := lookup(f)
			out[0].A, out[1].N = v, bit(ok)
		}
	case ir.Index:
		lookup, k := c.mapLookup(n), classOf(n.Results[0])
		return func(f *frame, out []memo.Slot) {
			v, ok := lookup(f)
			out[0], out[1].N = k.pack(v), bit(ok)
		}
	default:
		panic(fmt.Sprintf("eval: op %d has no results", n.Op))
	}
}

// firstOf compiles n as a tuple of the given types, and keeps the first.
func (c *compiler) firstOf(n *ir.Node, types []reflect.Type) code {
	all := *n
	all.Results = types
	run, at := c.tuple(&all), c.newSlots(len(types))
	return fromSlot(types[0], func(f *frame) *memo.Slot {
		run(f, f.vars[at:at+len(types)])
		return &f.vars[at]
	})
}

func (c *compiler) let(n *ir.Node) code {
	body := c.block(n.Body)
	result := c.staged(n.Args[0])
	return fromSlot(n.Type, func(f *frame) *memo.Slot {
		body(f)
		return result(f)
	})
}

func (c *compiler) truth(n *ir.Node) func(*frame) bool {
	switch x := c.expr(n); classOf(n.Type) {
	case boolClass:
		return x.b
	case intClass:
		return func(f *frame) bool { return x.i(f) != 0 }
	case floatClass:
		return func(f *frame) bool { return x.f(f) != 0 }
	case stringClass:
		return func(f *frame) bool { return x.s(f) != "" }
	case anyClass:
		return func(f *frame) bool { return value.Truth(x.a(f)) }
	default:
		return func(f *frame) bool { return value.TruthOf(x.v(f)) }
	}
}

func (c *compiler) presence(n *ir.Node) func(*frame) bool {
	get := c.expr(n.Args[0]).a
	return func(f *frame) bool {
		v := get(f)
		if b, ok := v.(bool); ok {
			return b
		}
		if _, scalar := value.Scalar(v); scalar {
			return mustCoerce(n, v, ir.Bool).Bool()
		}
		return value.Truth(v)
	}
}

func (c *compiler) isNil(n *ir.Node) func(*frame) bool {
	x := c.expr(n)
	if x.a != nil {
		return func(f *frame) bool { return value.IsNil(x.a(f)) }
	}
	return func(f *frame) bool { return x.v(f).IsZero() }
}

func (c *compiler) contains(n *ir.Node) func(*frame) bool {
	if classOf(n.Args[0].Type) == stringClass {
		whole, part := c.expr(n.Args[0]).s, c.expr(n.Args[1]).s
		return func(f *frame) bool { return strings.Contains(whole(f), part(f)) }
	}
	whole, part := c.boxed(n.Args[0]), c.boxed(n.Args[1])
	return func(f *frame) bool {
		whole, part := whole(f), part(f)
		f.r.at = n
		f.r.step(n)
		switch v := reflect.ValueOf(whole); v.Kind() {
		case reflect.Invalid:
			return false
		case reflect.String:
			return strings.Contains(v.String(), value.String(part))
		case reflect.Slice, reflect.Array:
			for i := range v.Len() {
				if f.r.equal(v.Index(i).Interface(), part) {
					return true
				}
			}
			return false
		case reflect.Map, reflect.Struct, reflect.Pointer:
			_, ok := lookupIn(whole, part)
			return ok
		default:
			fail(n, "operator contains is not defined on %s", describe(whole))
			return false
		}
	}
}

// describe names the type of v for a message. It never shows the value, which
// may be a secret.
func describe(v any) string {
	if v == nil {
		return "nil"
	}
	return typeName(reflect.TypeOf(v))
}

func typeName(t reflect.Type) string {
	switch {
	case t.Name() != "":
		return t.String()
	case t == ir.Any:
		return "any"
	case ir.Signature(t) != nil:
		return "a func"
	case ir.StoreElem(t) != nil:
		return "a store"
	case t.Kind() == reflect.Struct:
		return "object"
	case t.Kind() == reflect.Pointer:
		return "*" + typeName(t.Elem())
	case t.Kind() == reflect.Slice:
		return "[]" + typeName(t.Elem())
	case t.Kind() == reflect.Map:
		return "map[" + typeName(t.Key()) + "]" + typeName(t.Elem())
	}
	return t.Kind().String()
}
