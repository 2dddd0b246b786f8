package check

import (
	"go/constant"
	"go/token"
	"reflect"

	"github.com/platen-ingress/platen/templating/internal/ir"
	"github.com/platen-ingress/platen/templating/internal/syntax"
)

func isComparison(op token.Token) bool { return op.Precedence() == token.EQL.Precedence() }

func not(n *ir.Node) *ir.Node {
	return &ir.Node{Op: ir.Unary, Pos: n.Pos, Type: ir.Bool, Token: token.NOT, Args: []*ir.Node{n}}
}

func binaryNode(op ir.Op, pos syntax.Pos, t reflect.Type, tok token.Token, x, y *ir.Node) *ir.Node {
	if isComparison(tok) {
		t = ir.Bool
	}
	return &ir.Node{Op: op, Pos: pos, Type: t, Token: tok, Args: []*ir.Node{x, y}}
}

func (c *Checker) unary(x *syntax.Unary) *ir.Node {
	switch x.Op {
	case syntax.Not:
		return not(c.truth(x.X))
	case token.AND:
		return c.address(x)
	default:
	}
	n := c.value(x.X)
	switch {
	case x.Op == token.MUL && is(n.Type, reflect.Pointer):
		return &ir.Node{Op: ir.Deref, Pos: x.Pos, Type: n.Type.Elem(), Args: []*ir.Node{n}}
	case x.Op == token.NOT && n.Type == ir.Any:
		return not(c.assignable(n, ir.Bool))
	case x.Op == token.SUB && n.Type == ir.Any:
		return c.operate(x.Pos, x.Op, intNode(x.Pos, 0), n)
	case x.Op == token.NOT && is(n.Type, reflect.Bool), x.Op == token.XOR && isInteger(n.Type),
		(x.Op == token.ADD || x.Op == token.SUB) && isNumeric(n.Type):
	default:
		e := syntax.Errorf(x.Pos, "operator %s is not defined on %s", x.Op, c.typeName(n.Type))
		if x.Op == token.NOT {
			e.Hint = `"not x" takes a value of any type`
		}
		panic(e)
	}
	if n.Const == nil {
		return &ir.Node{Op: ir.Unary, Pos: x.Pos, Type: n.Type, Token: x.Op, Args: []*ir.Node{n}}
	}
	bits := 0
	if isUnsigned(n.Type) {
		bits = n.Type.Bits()
	}
	return c.bounded(&ir.Node{Op: ir.Const, Pos: x.Pos, Type: n.Type, Untyped: n.Untyped, Const: constant.UnaryOp(x.Op, n.Const, uint(bits))})
}

func (c *Checker) address(x *syntax.Unary) *ir.Node {
	n := c.value(x.X)
	if n.Op != ir.Composite && !c.markWritten(n, true) {
		c.fail(x, "cannot take the address of this value")
	}
	return &ir.Node{Op: ir.Address, Pos: x.Pos, Type: reflect.PointerTo(n.Type), Args: []*ir.Node{n}}
}

func (c *Checker) binary(x *syntax.Binary) *ir.Node {
	switch x.Op {
	case syntax.And:
		return binaryNode(ir.Binary, x.Pos, ir.Bool, token.LAND, c.truth(x.X), c.truth(x.Y))
	case syntax.Or:
		return binaryNode(ir.Binary, x.Pos, ir.Bool, token.LOR, c.truth(x.X), c.truth(x.Y))
	case syntax.Contains:
		return c.contains(x)
	case syntax.NotContains:
		return not(c.contains(x))
	case token.EQL, token.NEQ:
		c.guard(x.X)
	case token.OR:
		if id, ok := x.Y.(*syntax.Ident); ok && c.namesFunction(id) {
			e := syntax.Errorf(id.Pos, "the right side of a pipe must be a call").WithHint("write %s()", id.Name)
			if id.Name == "len" {
				e.Hint = "len cannot be a stage of a pipe; write len(x)"
			}
			panic(e)
		}
	default:
	}
	return c.operate(x.Pos, x.Op, c.value(x.X), c.value(x.Y))
}

func (c *Checker) namesFunction(id *syntax.Ident) bool {
	sym := c.lookup(id)
	return sym.native != nil || sym.builtin != nil || sym.typ != nil || sym.variable != nil && ir.Signature(sym.variable.Type) != nil
}

// operate checks x op y for one of Go's operators.
func (c *Checker) operate(pos syntax.Pos, op token.Token, x, y *ir.Node) *ir.Node {
	equality := op == token.EQL || op == token.NEQ
	switch {
	case equality && (isUntypedNil(x) || isUntypedNil(y)):
		return c.compareToNil(pos, op, x, y)
	case isUntypedNil(x) || isUntypedNil(y):
		c.fail(pos, "operator %s is not defined on nil", op)
	case op == token.SHL || op == token.SHR:
		return c.shift(pos, op, x, y)
	case op == token.LAND || op == token.LOR:
		for _, n := range []*ir.Node{x, y} {
			if n.Type != ir.Any && !is(n.Type, reflect.Bool) {
				panic(syntax.Errorf(pos, "operator %s is not defined on %s", op, c.typeName(n.Type)).WithHint(`"and" and "or" take values of any type`))
			}
		}
		if x.Type == ir.Any || y.Type == ir.Any {
			x, y = c.assignable(x, ir.Bool), c.assignable(y, ir.Bool)
		}
	case x.Type == ir.Any || y.Type == ir.Any || equality && (is(x.Type, reflect.Interface) || is(y.Type, reflect.Interface)):
		t := ir.Any
		if op == token.ADD && (x.Type == ir.String || y.Type == ir.String) {
			t = ir.String
		}
		return binaryNode(ir.DynBinary, pos, t, op, c.assignable(x, ir.Any), c.assignable(y, ir.Any))
	}
	x, y = c.unify(pos, x, y)
	if !defined(op, x.Type) {
		c.fail(pos, "operator %s is not defined on %s", op, c.typeName(x.Type))
	}
	if (op == token.QUO || op == token.REM) && y.Const != nil && constant.Sign(y.Const) == 0 && (x.Const != nil || isInteger(x.Type)) {
		c.fail(pos, "division by zero")
	}
	if x.Const != nil && y.Const != nil {
		return c.fold(pos, op, x, y)
	}
	return binaryNode(ir.Binary, pos, x.Type, op, x, y)
}

func defined(op token.Token, t reflect.Type) bool {
	switch op {
	case token.EQL, token.NEQ:
		return t.Comparable()
	case token.LAND, token.LOR:
		return is(t, reflect.Bool)
	case token.ADD, token.LSS, token.LEQ, token.GTR, token.GEQ:
		return isNumeric(t) || is(t, reflect.String)
	case token.SUB, token.MUL, token.QUO:
		return isNumeric(t)
	default:
		return isInteger(t)
	}
}

// unify gives two operands one type.
func (c *Checker) unify(pos syntax.Pos, x, y *ir.Node) (_, _ *ir.Node) {
	if x.Untyped && y.Untyped {
		if isNumeric(x.Type) && isNumeric(y.Type) && x.Type != y.Type {
			a, b := *x, *y
			if a.Type = runeType; isFloat(x.Type) || isFloat(y.Type) {
				a.Type = ir.Float
			}
			b.Type = a.Type
			return &a, &b
		}
		if x.Type == y.Type {
			return x, y
		}
	} else if b := c.implicit(y, x.Type); b != nil && !x.Untyped {
		return x, b
	} else if a := c.implicit(x, y.Type); a != nil && !y.Untyped {
		return a, y
	}
	e := syntax.Errorf(pos, "mismatched types %s and %s", c.typeName(x.Type), c.typeName(y.Type))
	if x.Type == ir.String || y.Type == ir.String {
		e.Hint = "convert with tostring(x) or toint(x)"
	}
	panic(e)
}

func (c *Checker) shift(pos syntax.Pos, op token.Token, x, y *ir.Node) *ir.Node {
	if x.Untyped && isFloat(x.Type) || x.Type == ir.Any {
		x = c.assignable(x, ir.Int)
	}
	if y = c.index(y); !isInteger(x.Type) {
		c.fail(pos, "operator %s is not defined on %s", op, c.typeName(x.Type))
	}
	if x.Const != nil && y.Const != nil {
		return c.fold(pos, op, x, y)
	}
	return binaryNode(ir.Binary, pos, x.Type, op, c.concrete(x), y)
}

func (c *Checker) compareToNil(pos syntax.Pos, op token.Token, x, y *ir.Node) *ir.Node {
	if isUntypedNil(x) {
		x = y
	}
	switch {
	case x.Type != nil && (isNilable(x.Type) || isResource(x.Type)):
		// An optional object is a struct value, which is "nil" if it is absent.
	case isSchemaField(x):
		// Without a schema this asks whether the field is absent, and so it does with one.
		x = c.indexed(x.Pos, c.assignable(x.Args[0], ir.Any), stringNode(x.Pos, x.Name))
	case ir.IsMapEntry(x) && x.Type == ir.String: // as of labels and annotations
		x = c.indexed(x.Pos, c.assignable(x.Args[0], ir.Any), x.Args[1])
	default:
		panic(syntax.Errorf(pos, "a value of type %s cannot be compared to nil", c.typeName(x.Type)).
			WithHint("dig gives nil for what is absent from an object"))
	}
	n := node(ir.IsNil, ir.Bool, x)
	if isTable(x) {
		n = tableNil(x)
	}
	if op == token.NEQ {
		return not(n)
	}
	return n
}

func (c *Checker) contains(x *syntax.Binary) *ir.Node {
	whole, part := c.concrete(c.value(x.X)), c.value(x.Y)
	var t reflect.Type
	switch {
	case isResource(whole.Type): // a map, without a schema
		whole, t = c.assignable(whole, ir.Any), ir.Any
	case is(whole.Type, reflect.String) && isInteger(part.Type):
		part, t = node(ir.Convert, whole.Type, c.assignable(part, runeType)), whole.Type
	case is(whole.Type, reflect.String), whole.Type == ir.Any:
		t = whole.Type
	case is(whole.Type, reflect.Map):
		t = whole.Type.Key()
	case is(whole.Type, reflect.Slice, reflect.Array) && whole.Type.Elem().Comparable():
		t = whole.Type.Elem()
	default:
		c.fail(x, "operator contains is not defined on %s", c.typeName(whole.Type))
	}
	return &ir.Node{Op: ir.Contains, Pos: x.Pos, Type: ir.Bool, Args: []*ir.Node{whole, c.assignable(part, t)}}
}
