package eval

import (
	"cmp"
	"go/token"
	"math"
	"reflect"
	"strings"

	"github.com/platen-ingress/platen/internal/value"
	"github.com/platen-ingress/platen/templating/internal/ir"
)

// wrapped cuts the results of get down to the size of the integer type t.
func wrapped(t reflect.Type, get func(*frame) int64) code {
	switch unused := 64 - t.Bits(); {
	case unused == 0:
		return code{i: get}
	case isUnsigned(t):
		return code{i: func(f *frame) int64 { return int64(uint64(get(f)) << unused >> unused) }}
	default:
		return code{i: func(f *frame) int64 { return get(f) << unused >> unused }}
	}
}

func rounded(t reflect.Type, get func(*frame) float64) code {
	if t.Kind() == reflect.Float32 {
		return code{f: func(f *frame) float64 { return float64(float32(get(f))) }}
	}
	return code{f: get}
}

func (c *compiler) unary(n *ir.Node) code {
	switch x := c.expr(n.Args[0]); {
	case n.Token == token.ADD:
		return x
	case n.Token == token.NOT:
		return code{b: func(f *frame) bool { return !x.b(f) }}
	case n.Token == token.XOR:
		return wrapped(n.Type, func(f *frame) int64 { return ^x.i(f) })
	case x.i != nil:
		return wrapped(n.Type, func(f *frame) int64 { return -x.i(f) })
	default:
		return code{f: func(f *frame) float64 { return -x.f(f) }}
	}
}

func (c *compiler) binary(n *ir.Node) code {
	t := n.Args[0].Type
	compares := n.Token.Precedence() == token.EQL.Precedence()
	switch k := classOf(t); {
	case k == stringClass && !compares:
		return code{s: c.concat(n)}
	case k == refClass || k == anyClass:
		x, y, want := c.boxed(n.Args[0]), c.boxed(n.Args[1]), n.Token == token.EQL
		return code{b: func(f *frame) bool {
			x, y := x(f), y(f)
			f.r.at = n
			return f.r.equal(x, y) == want
		}}
	}
	switch x, y := c.expr(n.Args[0]), c.expr(n.Args[1]); {
	case x.b != nil:
		return code{b: logic(n.Token, x.b, y.b)}
	case x.s != nil:
		return code{b: compare(n.Token, x.s, y.s)}
	case x.f != nil && compares:
		return code{b: compare(n.Token, x.f, y.f)}
	case x.f != nil:
		return rounded(t, func(f *frame) float64 { return floatOp(n.Token, x.f(f), y.f(f)) })
	case compares && isUnsigned(t):
		return code{b: compare(n.Token, func(f *frame) uint64 { return uint64(x.i(f)) }, func(f *frame) uint64 { return uint64(y.i(f)) })}
	case compares:
		return code{b: compare(n.Token, x.i, y.i)}
	case n.Token == token.ADD:
		return wrapped(t, func(f *frame) int64 { return x.i(f) + y.i(f) })
	case isUnsigned(t):
		return wrapped(t, func(f *frame) int64 { return int64(integerOp(n, uint64(x.i(f)), uint64(y.i(f)))) })
	default:
		return wrapped(t, func(f *frame) int64 { return integerOp(n, x.i(f), y.i(f)) })
	}
}

func logic(op token.Token, x, y func(*frame) bool) func(*frame) bool {
	switch op {
	case token.LAND:
		return func(f *frame) bool { return x(f) && y(f) }
	case token.LOR:
		return func(f *frame) bool { return x(f) || y(f) }
	default:
		return func(f *frame) bool { return (x(f) == y(f)) == (op == token.EQL) }
	}
}

func compare[T cmp.Ordered](op token.Token, x, y func(*frame) T) func(*frame) bool {
	switch op {
	case token.EQL:
		return func(f *frame) bool { return x(f) == y(f) }
	case token.NEQ:
		return func(f *frame) bool { return x(f) != y(f) }
	case token.LSS:
		return func(f *frame) bool { return x(f) < y(f) }
	case token.LEQ:
		return func(f *frame) bool { return x(f) <= y(f) }
	case token.GTR:
		return func(f *frame) bool { return x(f) > y(f) }
	default:
		return func(f *frame) bool { return x(f) >= y(f) }
	}
}

func integerOp[T int64 | uint64](n *ir.Node, x, y T) T {
	switch op := n.Token; {
	case y == 0 && (op == token.QUO || op == token.REM):
		fail(n, "division by zero")
	case int64(y) < 0 && (op == token.SHL || op == token.SHR):
		fail(n, "negative shift count")
	}
	switch n.Token {
	case token.ADD:
		return x + y
	case token.SUB:
		return x - y
	case token.MUL:
		return x * y
	case token.QUO:
		return x / y
	case token.REM:
		return x % y
	case token.AND:
		return x & y
	case token.OR:
		return x | y
	case token.XOR:
		return x ^ y
	case token.AND_NOT:
		return x &^ y
	case token.SHL:
		return x << y
	default:
		return x >> y
	}
}

func floatOp(op token.Token, x, y float64) float64 {
	switch op {
	case token.ADD:
		return x + y
	case token.SUB:
		return x - y
	case token.MUL:
		return x * y
	default:
		return x / y
	}
}

// operands compiles the strings that a chain of + joins.
func (c *compiler) operands(n *ir.Node) []func(*frame) string {
	switch {
	case n.Op == ir.Convert && n.Type == ir.Any && n.Args[0].Type == ir.String:
		return c.operands(n.Args[0])
	case (n.Op == ir.Binary || n.Op == ir.DynBinary) && classOf(n.Type) == stringClass:
		return append(c.operands(n.Args[0]), c.operands(n.Args[1])...)
	case classOf(n.Type) == stringClass:
		return []func(*frame) string{c.expr(n).s}
	}
	get := c.expr(n).a
	return []func(*frame) string{func(f *frame) string {
		v := get(f)
		f.r.at = n
		return value.String(v)
	}}
}

// concat joins a whole chain of + with one allocation.
func (c *compiler) concat(n *ir.Node) func(*frame) string {
	parts := c.operands(n)
	return func(f *frame) string {
		var few [8]string
		texts, size := few[:0], 0
		for _, part := range parts {
			s := part(f)
			texts, size = append(texts, s), size+len(s)
		}
		f.r.grow(n, size)
		return strings.Join(texts, "")
	}
}

// grow enforces the limits before a string of the given size is made.
func (r *Run) grow(n *ir.Node, size int) {
	if size > 1<<10 {
		r.at = n
		value.CheckString(size)
		r.step(n)
	}
}

// equal is == on interface values.
func (r *Run) equal(x, y any) bool {
	if r.Recording() && x != nil && y != nil && reflect.TypeOf(x).Kind() == reflect.Pointer {
		r.observeIdentity(reflect.ValueOf(x))
		r.observeIdentity(reflect.ValueOf(y))
	}
	return value.Equal(x, y)
}

// observeIdentity notes that a pointer's address matters, and not only what it
// points to. Regions are reused by content, so this counts as a write.
func (r *Run) observeIdentity(p reflect.Value) {
	if p.Kind() != reflect.Pointer || p.IsNil() {
		return
	}
	if value.StampOf(p).Serial == 0 && r.Write(p.UnsafePointer(), p.UnsafePointer()) != nil {
		r.Taint(0, "it compares pointers")
	}
}

func (c *compiler) dynamicBinary(n *ir.Node) code {
	if n.Type == ir.String {
		return code{s: c.concat(n)}
	}
	if n.Token == token.EQL || n.Token == token.NEQ {
		return c.dynamicEqual(n)
	}
	x, y := c.expr(n.Args[0]).a, c.expr(n.Args[1]).a
	if n.Type == ir.Any {
		return code{a: func(f *frame) any { return f.r.arithmetic(n, x(f), y(f)) }}
	}
	return code{b: compare(n.Token, func(f *frame) float64 { return order(n, x(f), y(f)) }, func(*frame) float64 { return 0 })}
}

func (c *compiler) dynamicEqual(n *ir.Node) code {
	right := n.Args[1]
	if right.Op != ir.Convert || right.Args[0].Type != ir.String {
		return c.binary(n)
	}
	x, y, want := c.expr(n.Args[0]).a, c.expr(right.Args[0]).s, n.Token == token.EQL
	return code{b: func(f *frame) bool {
		s, ok := x(f).(string)
		return (s == y(f) && ok) == want
	}}
}

// numbers reads two operands as numbers. Nil counts as 0 beside a number.
func numbers(x, y any) (a, b value.Number, ok bool) {
	a, isA := value.AsNumber(x)
	b, isB := value.AsNumber(y)
	a.Whole, b.Whole = a.Whole || x == nil, b.Whole || y == nil
	return a, b, (isA || isB) && (isA || x == nil) && (isB || y == nil)
}

func order(n *ir.Node, x, y any) float64 {
	if a, b, ok := numbers(x, y); ok {
		if math.IsNaN(a.Float) || math.IsNaN(b.Float) {
			return math.NaN()
		}
		return float64(a.Compare(b))
	}
	a, isA := x.(string)
	b, isB := y.(string)
	if !isA && x != nil || !isB && y != nil {
		fail(n, "cannot order %s and %s", describe(x), describe(y))
	}
	return float64(strings.Compare(a, b))
}

func (r *Run) arithmetic(n *ir.Node, x, y any) any {
	isFloat := func(v any) bool { return v != nil && reflect.ValueOf(v).CanFloat() }
	a, b, ok := numbers(x, y)
	switch op := n.Token; {
	case ok && !isFloat(x) && !isFloat(y):
		return int(integerOp(n, a.Int, b.Int))
	case ok && (op == token.ADD || op == token.SUB || op == token.MUL || op == token.QUO):
		return floatOp(op, a.Float, b.Float)
	case op != token.ADD:
		fail(n, "operator %s is not defined on %s and %s", op, describe(x), describe(y))
	}
	r.at = n
	s, t := value.String(x), value.String(y)
	r.grow(n, len(s)+len(t))
	return s + t
}
