package eval

import (
	"slices"
	"strconv"
	"strings"

	"github.com/platen-ingress/platen/internal/value"
	"github.com/platen-ingress/platen/templating/internal/ir"
	"github.com/platen-ingress/platen/templating/internal/memo"
	"github.com/platen-ingress/platen/templating/internal/syntax"
)

// A control says where to go after a statement.
type control int

const (
	proceed control = iota
	returning
)

func breaking(target int) control   { return control(2 * target) }
func continuing(target int) control { return control(2*target + 1) }

// A stmt is a compiled statement. Nil does nothing.
type stmt func(*frame) control

func (c *compiler) stmts(body []*ir.Node) (list []stmt) {
	for len(body) > 0 {
		if n := slices.IndexFunc(body, func(n *ir.Node) bool { return !isSimplePrint(n) }); n != 0 {
			if n < 0 {
				n = len(body)
			}
			list, body = append(list, c.prints(body[:n])), body[n:]
			continue
		}
		if s := c.stmt(body[0]); s != nil {
			list = append(list, s)
		}
		body = body[1:]
	}
	return list
}

// isSimplePrint reports whether n prints text, an int, or a string that no macro
// or template makes.
func isSimplePrint(n *ir.Node) bool {
	if n.Op != ir.Show {
		return n.Op == ir.Text
	}
	arg := n.Args[0]
	return arg.Type == ir.Int || arg.Type == ir.String && arg.Op != ir.Call && arg.Op != ir.Render && arg.Op != ir.RenderNamed
}

// prints compiles a run of simple prints, such as most lines are, as one statement.
func (c *compiler) prints(nodes []*ir.Node) stmt {
	type part struct {
		node    *ir.Node
		literal string
		text    func(*frame) string
		number  func(*frame) int64
	}
	parts := make([]part, len(nodes))
	for i, n := range nodes {
		if parts[i] = (part{node: n, literal: n.Name}); n.Op == ir.Show {
			x := c.expr(n.Args[0])
			parts[i].text, parts[i].number = x.s, x.i
		}
	}
	return func(f *frame) control {
		r := f.r
		for i := range parts {
			switch p := &parts[i]; {
			case p.text != nil:
				s := p.text(f)
				if r.print(p.node, s); len(s) > 1<<10 {
					r.step(p.node)
				}
			case p.number != nil:
				n := p.number(f)
				r.print(p.node, "")
				r.Out = strconv.AppendInt(r.Out, n, 10)
			default:
				r.print(p.node, p.literal)
			}
		}
		return proceed
	}
}

func (c *compiler) block(body []*ir.Node) stmt { return sequence(c.stmts(body)) }

func sequence(list []stmt) stmt {
	if len(list) == 1 {
		return list[0]
	}
	return func(f *frame) control {
		for _, s := range list {
			if ctl := s(f); ctl != proceed {
				return ctl
			}
		}
		return proceed
	}
}

func jump(ctl control) stmt { return func(*frame) control { return ctl } }

func (c *compiler) stmt(n *ir.Node) stmt {
	switch n.Op {
	case ir.Show:
		return c.show(n)
	case ir.Eval:
		return c.discard(n.Args[0])
	case ir.Declare:
		return c.declare(n)
	case ir.Assign:
		return c.assign(n)
	case ir.Unpack:
		return c.unpack(n)
	case ir.Warn:
		get := c.expr(n.Args[0]).a
		return func(f *frame) control {
			if err, ok := get(f).(error); ok {
				f.r.Emit(Warning{n.Pos, n.Name + ": " + strings.TrimPrefix(err.Error(), n.Name+": ")})
			}
			return proceed
		}
	case ir.If:
		return c.ifStmt(n)
	case ir.For:
		return c.forStmt(n)
	case ir.Range:
		return c.rangeStmt(n)
	case ir.Breakable:
		body, own := c.block(n.Body), breaking(n.Target)
		return func(f *frame) control {
			if ctl := body(f); ctl != own {
				return ctl
			}
			return proceed
		}
	case ir.Break:
		return jump(breaking(n.Target))
	case ir.Continue:
		return jump(continuing(n.Target))
	case ir.Import:
		return c.importStmt(n)
	default:
		return jump(returning)
	}
}

func (r *Run) print(n *ir.Node, s string) {
	if r.trace != nil {
		r.trace.print(r, n, s)
	}
	r.Out = append(r.Out, s...)
}

func (c *compiler) show(n *ir.Node) stmt {
	arg := n.Args[0]
	var text func(*frame) string
	switch {
	case arg.Op == ir.Render || arg.Op == ir.RenderNamed:
		render := c.render(arg)
		return func(f *frame) control {
			render(f, false)
			return proceed
		}
	case arg.Op == ir.Call && arg.Type == ir.String:
		call := c.call(arg)
		text = func(f *frame) string {
			if g := call(f, false); !g.closure.fn.source.Prints {
				return g.results()[0].S
			}
			return ""
		}
	default:
		get := c.boxed(arg)
		text = func(f *frame) string {
			v := get(f)
			if s, ok := v.(string); ok {
				return s
			}
			f.r.at = n
			s, ok := value.Scalar(v)
			if !ok {
				panic(syntax.Errorf(n.Pos, "cannot print a value of type %s", describe(v)).WithHint("use join or toJSON"))
			}
			return s
		}
	}
	return func(f *frame) control {
		s := text(f)
		if f.r.print(n, s); len(s) > 1<<10 {
			f.r.step(n)
		}
		return proceed
	}
}

func (c *compiler) discard(n *ir.Node) stmt {
	var run func(*frame)
	switch {
	case n.Op == ir.Call:
		call := c.call(n)
		run = func(f *frame) { call(f, true) }
	case n.Type != nil:
		get := c.staged(n)
		run = func(f *frame) { get(f) }
	default:
		tuple := c.tuple(n)
		run = func(f *frame) { tuple(f, nil) }
	}
	return func(f *frame) control {
		run(f)
		return proceed
	}
}

func (c *compiler) unpack(n *ir.Node) stmt {
	run, first := c.tuple(n.Args[0]), c.fn.slots
	for _, v := range n.Vars {
		c.local(v)
	}
	end := c.fn.slots
	return func(f *frame) control {
		run(f, f.vars[first:end])
		return proceed
	}
}

func (c *compiler) ifStmt(n *ir.Node) stmt {
	cond, then := c.expr(n.Args[0]).b, c.block(n.Body)
	if len(n.Else) == 0 {
		return func(f *frame) control {
			if cond(f) {
				return then(f)
			}
			return proceed
		}
	}
	otherwise := c.block(n.Else)
	return func(f *frame) control {
		if cond(f) {
			return then(f)
		}
		return otherwise(f)
	}
}

func (c *compiler) forStmt(n *ir.Node) stmt {
	cond := func(*frame) bool { return true }
	if len(n.Args) > 0 {
		cond = c.expr(n.Args[0]).b
	}
	body, post := c.block(n.Body), c.block(n.Else)
	return func(f *frame) control {
		for cond(f) {
			f.r.step(n)
			if ctl, stop := afterTurn(n, body(f)); stop {
				return ctl
			}
			post(f)
		}
		return proceed
	}
}

// afterTurn says whether the loop n stops after a turn that ended in ctl, and how.
func afterTurn(n *ir.Node, ctl control) (_ control, stop bool) {
	switch ctl {
	case proceed:
		return proceed, false
	case returning:
		return ctl, true
	case continuing(n.Target):
		return proceed, false
	case breaking(n.Target):
		return proceed, true
	}
	return ctl, true
}

// zeroSlot returns the zero value of v's type.
func zeroSlot(v *ir.Var) memo.Slot {
	return classOf(v.Type).pack(constantValue(&ir.Node{Type: v.Type}))
}
