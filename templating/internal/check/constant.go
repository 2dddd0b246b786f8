package check

import (
	"go/constant"
	"go/token"
	"math"
	"reflect"
	"strconv"

	"github.com/platen-ingress/platen/templating/internal/ir"
	"github.com/platen-ingress/platen/templating/internal/syntax"
)

// Bounds on constants, which can double with each declaration.
const (
	maxConstantBits = 512
	maxLiteral      = 1000 // bytes in a number
)

var runeType = reflect.TypeFor[rune]()

func untyped(pos syntax.Pos, v constant.Value) *ir.Node {
	n := &ir.Node{Op: ir.Const, Pos: pos, Const: v, Untyped: true, Type: ir.Float}
	switch v.Kind() {
	case constant.Bool:
		n.Type = ir.Bool
	case constant.String:
		n.Type = ir.String
	case constant.Int:
		n.Type = ir.Int
	default:
	}
	return n
}

func typedConstant(pos syntax.Pos, t reflect.Type, v constant.Value) *ir.Node {
	return &ir.Node{Op: ir.Const, Pos: pos, Type: t, Const: v}
}

func stringNode(pos syntax.Pos, s string) *ir.Node {
	return typedConstant(pos, ir.String, constant.MakeString(s))
}

func intNode(pos syntax.Pos, n int) *ir.Node {
	return typedConstant(pos, ir.Int, constant.MakeInt64(int64(n)))
}

func zero(pos syntax.Pos, t reflect.Type) *ir.Node { return &ir.Node{Op: ir.Const, Pos: pos, Type: t} }

func isUntypedNil(n *ir.Node) bool { return n.Op == ir.Const && n.Type == nil }

func constantString(n *ir.Node) (string, bool) {
	if n.Const == nil || n.Const.Kind() != constant.String {
		return "", false
	}
	return constant.StringVal(n.Const), true
}

func stringLiteral(x syntax.Expr) (string, bool) {
	lit, ok := x.(*syntax.Literal)
	if !ok || lit.Kind != token.STRING {
		return "", false
	}
	s, err := strconv.Unquote(lit.Text)
	return s, err == nil
}

func (c *Checker) literal(x *syntax.Literal) *ir.Node {
	if x.Kind != token.STRING && len(x.Text) > maxLiteral {
		c.fail(x, "number is too long")
	}
	n := c.bounded(untyped(x.Pos, constant.MakeFromLiteral(x.Text, x.Kind, 0)))
	if x.Kind == token.CHAR {
		n.Type = runeType
	}
	return n
}

// bounded refuses a constant that has grown too large, or no longer fits its type.
func (c *Checker) bounded(n *ir.Node) *ir.Node {
	switch v := n.Const; v.Kind() {
	case constant.Unknown:
		c.fail(n.Pos, "constant is too large")
	case constant.Int:
		if constant.BitLen(v) > maxConstantBits {
			c.fail(n.Pos, "constant is too large")
		}
	case constant.String:
		length := len(constant.StringVal(v))
		if c.nodes += length >> 6; length > syntax.MaxSource {
			c.fail(n.Pos, "constant is too large")
		}
	default:
	}
	if n.Untyped {
		return n
	}
	return c.constantAs(n, n.Type)
}

// represent returns v as a constant of type t, or nil if it is none.
func represent(v constant.Value, t reflect.Type) constant.Value {
	numeric := v.Kind() == constant.Int || v.Kind() == constant.Float
	switch {
	case is(t, reflect.Bool) && v.Kind() == constant.Bool, is(t, reflect.String) && v.Kind() == constant.String:
		return v
	case numeric && isFloat(t):
		f, _ := constant.Float64Val(v)
		if is(t, reflect.Float32) {
			f = float64(float32(f))
		}
		if !math.IsInf(f, 0) {
			return constant.MakeFloat64(f)
		}
	case numeric && isInteger(t):
		if v = constant.ToInt(v); v.Kind() != constant.Int {
			return nil
		}
		if u, exact := constant.Uint64Val(v); isUnsigned(t) && exact && !t.OverflowUint(u) {
			return v
		}
		if i, exact := constant.Int64Val(v); !isUnsigned(t) && exact && !t.OverflowInt(i) {
			return v
		}
	}
	return nil
}

func (c *Checker) constantAs(n *ir.Node, t reflect.Type) *ir.Node {
	v := represent(n.Const, t)
	if v == nil {
		c.fail(n.Pos, "cannot use %s as %s", n.Const, c.typeName(t))
	}
	return typedConstant(n.Pos, t, v)
}

// constantIndex evaluates x as a length or position that is known at load.
func (c *Checker) constantIndex(x syntax.Expr) int {
	n := c.value(x)
	if n.Const == nil {
		c.fail(x, "expected a constant")
	}
	i, _ := constant.Int64Val(c.constantAs(n, ir.Int).Const)
	if i < 0 || i > maxTypeSize {
		c.fail(x, "%d is out of range", i)
	}
	return int(i)
}

// fold works out x op y for two constants of matching types.
func (c *Checker) fold(pos syntax.Pos, op token.Token, x, y *ir.Node) *ir.Node {
	if isComparison(op) {
		return untyped(pos, constant.MakeBool(constant.Compare(x.Const, op, y.Const)))
	}
	n := &ir.Node{Op: ir.Const, Pos: pos, Type: x.Type, Untyped: x.Untyped}
	switch {
	case op == token.SHL || op == token.SHR:
		count, exact := constant.Uint64Val(y.Const)
		if !exact || count > maxConstantBits {
			c.fail(pos, "invalid shift count %s", y.Const)
		}
		n.Const = constant.Shift(x.Const, op, uint(count))
	case op == token.QUO && isInteger(x.Type):
		n.Const = constant.BinaryOp(x.Const, token.QUO_ASSIGN, y.Const) // integer division
	default:
		n.Const = constant.BinaryOp(x.Const, op, y.Const)
	}
	return c.bounded(n)
}

// literalValue returns the Go value of a literal string, or of a literal list
// of them, and nil for anything else.
func literalValue(n *ir.Node) any {
	if n.Op == ir.Convert {
		n = n.Args[0]
	}
	if s, ok := constantString(n); ok {
		return s
	}
	if n.Op != ir.Composite || n.Type != ir.Strings {
		return nil
	}
	list := make([]string, len(n.Args))
	for i, element := range n.Args {
		var ok bool
		if element == nil {
			return nil
		} else if list[i], ok = constantString(element); !ok {
			return nil
		}
	}
	return list
}
