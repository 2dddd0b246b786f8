package check

import (
	"go/constant"
	"reflect"

	"github.com/platen-ingress/platen/templating/internal/ir"
	"github.com/platen-ingress/platen/templating/internal/syntax"
)

func node(op ir.Op, t reflect.Type, args ...*ir.Node) *ir.Node {
	return &ir.Node{Op: op, Pos: args[0].Pos, Type: t, Args: args}
}

// concrete gives an untyped constant its default type, and refuses nil.
func (c *Checker) concrete(n *ir.Node) *ir.Node {
	if isUntypedNil(n) {
		panic(syntax.Errorf(n.Pos, "nil has no type here").WithHint("name the type, as in var x any"))
	}
	if n.Untyped {
		return c.constantAs(n, n.Type)
	}
	return n
}

// as checks x as a value of type t.
func (c *Checker) as(x syntax.Expr, t reflect.Type) *ir.Node {
	if lambda, ok := x.(*syntax.Lambda); ok {
		return c.assignable(c.lambdaFor(lambda, t), t)
	}
	if lit, ok := x.(*syntax.Composite); ok && lit.Type == nil {
		return c.composite(lit, t)
	}
	return c.assignable(c.value(x), t)
}

// assignable converts n to t, as an assignment does.
func (c *Checker) assignable(n *ir.Node, t reflect.Type) *ir.Node {
	converted := c.implicit(n, t)
	if converted != nil {
		return converted
	}
	if n.Untyped {
		c.fail(n.Pos, "cannot use %s as %s", n.Const, c.typeName(t))
	}
	e := syntax.Errorf(n.Pos, "cannot use a value of type %s as %s", c.typeName(n.Type), c.typeName(t))
	switch {
	case t == ir.String && (isNumeric(n.Type) || n.Type == ir.Bool):
		e.Hint = "convert it with tostring(x)"
	case t == ir.Int && n.Type == ir.String:
		e.Hint = "convert it with toint(x)"
	case t == ir.Anys && is(n.Type, reflect.Slice):
		e.Hint = "convert it with toSlice(x)"
	case t == ir.Strings && is(n.Type, reflect.Slice):
		e.Hint = "convert it with toStringSlice(x)"
	}
	panic(e)
}

// implicit is like assignable, but returns nil if there is no such conversion.
func (c *Checker) implicit(n *ir.Node, t reflect.Type) *ir.Node {
	switch {
	case isUntypedNil(n):
		if isNilable(t) {
			return zero(n.Pos, t)
		}
		return nil
	case n.Untyped && t.Kind() != reflect.Interface:
		if v := represent(n.Const, t); v != nil {
			return typedConstant(n.Pos, t, v)
		}
		return nil
	}
	switch n = c.concrete(n); {
	case n.Type == t:
		return n
	case n.Type.AssignableTo(t), isSchemaNumber(n) && isInteger(t), sameSignature(n.Type, t):
		return node(ir.Convert, t, n)
	case n.Type == ir.Any:
		return node(ir.Coerce, t, n)
	case t == ir.Anys && is(n.Type, reflect.Slice) && (isResource(n.Type.Elem()) || isSchemaField(n)),
		t == ir.Object && (isResource(n.Type) || is(n.Type, reflect.Map) && isSchemaField(n)):
		// Templates written for plain maps keep working when there is a schema.
		return node(ir.Coerce, t, node(ir.Convert, ir.Any, n))
	}
	return nil
}

func isSchemaField(n *ir.Node) bool { return n.Op == ir.Field && isResource(n.Args[0].Type) }

// isSchemaNumber reports whether n is an integer field of a resource. These are
// all int, and fit whichever integer type a template expects.
func isSchemaNumber(n *ir.Node) bool { return n.Type == ir.Int && isSchemaField(n) }

// sameSignature reports whether one type is a Go func and the other is the
// template func that matches it.
func sameSignature(a, b reflect.Type) bool {
	if is(b, reflect.Func) {
		a, b = b, a
	}
	return is(a, reflect.Func) && ir.Signature(b) != nil && a.ConvertibleTo(ir.Signature(b))
}

// conversion checks T(x).
func (c *Checker) conversion(call *syntax.Call, t reflect.Type) *ir.Node {
	if len(call.Args) != 1 || call.Spread {
		c.fail(call, "a conversion to %s takes one value", c.typeName(t))
	}
	n := c.value(call.Args[0])
	if n.Const != nil && isNumeric(n.Type) && isNumeric(t) {
		return c.constantAs(n, t)
	}
	if converted := c.implicit(n, t); converted != nil {
		return converted
	}
	if isUntypedNil(n) || !n.Type.ConvertibleTo(t) || is(n.Type, reflect.Slice) && is(t, reflect.Array, reflect.Pointer) {
		c.fail(call, "cannot convert a value of type %s to %s", c.typeName(n.Type), c.typeName(t))
	}
	return node(ir.Convert, t, c.concrete(n))
}

// truth checks x as a condition.
func (c *Checker) truth(x syntax.Expr) *ir.Node {
	c.guard(x)
	n := c.concrete(c.value(x))
	switch {
	case n.Type == ir.Bool:
		return n
	case n.Const != nil && n.Const.Kind() == constant.Bool:
		return typedConstant(n.Pos, ir.Bool, n.Const)
	case isTable(n) && is(n.Type, reflect.Pointer):
		return not(tableNil(n))
	}
	return node(ir.Truth, ir.Bool, n)
}

func isTable(n *ir.Node) bool { return n.Op == ir.LoadGlobal && n.Global.Table }

func tableNil(n *ir.Node) *ir.Node {
	return &ir.Node{Op: ir.TableNil, Pos: n.Pos, Type: ir.Bool, Global: n.Global}
}
