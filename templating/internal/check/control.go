package check

import (
	"go/token"
	"reflect"
	"slices"

	"github.com/platen-ingress/platen/templating/internal/ir"
	"github.com/platen-ingress/platen/templating/internal/syntax"
)

// A target is a loop or a switch that break can leave.
type target struct {
	outer  *target
	number int
	label  string
	loop   bool
}

// open starts a loop or a switch.
func (c *Checker) open(label string, loop bool) (number int, closeTarget func()) {
	fn := c.fn
	fn.targets++
	fn.enclosing = &target{fn.enclosing, fn.targets, label, loop}
	return fn.targets, func() { fn.enclosing = fn.enclosing.outer }
}

func (c *Checker) branch(s *syntax.Branch) *ir.Node {
	if s.Op == token.FALLTHROUGH {
		c.fail(s, "fallthrough must end a case that is not the last")
	}
	for t := c.fn.enclosing; t != nil; t = t.outer {
		switch {
		case s.Label != "" && s.Label != t.label:
		case s.Op == token.BREAK:
			return &ir.Node{Op: ir.Break, Pos: s.Pos, Target: t.number}
		case t.loop:
			return &ir.Node{Op: ir.Continue, Pos: s.Pos, Target: t.number}
		}
	}
	if s.Label != "" {
		c.fail(s, "no enclosing loop has the label %s", s.Label)
	}
	panic(syntax.Errorf(s.Pos, "%s is not in a loop", s.Op))
}

func ifNode(cond *ir.Node, then, otherwise []*ir.Node) *ir.Node {
	return &ir.Node{Op: ir.If, Pos: cond.Pos, Args: []*ir.Node{cond}, Body: then, Else: otherwise}
}

func (c *Checker) ifStmt(s *syntax.If) []*ir.Node {
	c.push()
	defer c.pop()
	init, cond := c.stmt(s.Init), zero(s.Pos, ir.Bool)
	c.attempt(func() { cond = c.truth(s.Cond) }) // the branches may have faults of their own
	return append(init, ifNode(cond, c.block(s.Then), c.block(s.Else)))
}

func (c *Checker) forStmt(s *syntax.For) []*ir.Node {
	c.push()
	defer c.pop()
	init, loop := c.stmt(s.Init), &ir.Node{Op: ir.For, Pos: s.Pos}
	if s.Cond != nil {
		loop.Args = []*ir.Node{c.truth(s.Cond)}
	}
	// Each turn has its own variables, which start as copies of the last turn's.
	for _, n := range init {
		if n.Op == ir.Declare && n.Var.Name != "" {
			loop.Else = append(loop.Else, declareNode(n.Var, c.load(s.Pos, n.Var)))
		}
	}
	loop.Else = append(loop.Else, c.stmt(s.Post)...)
	number, closeTarget := c.open(s.Label, true)
	defer closeTarget()
	loop.Target, loop.Body = number, c.block(s.Body)
	return append(init, loop)
}

// rangeTypes returns the types of what a range over n gives.
func (c *Checker) rangeTypes(n *ir.Node) (key, elem reflect.Type) {
	switch t := n.Type; {
	case is(t, reflect.Slice, reflect.Array):
		return ir.Int, t.Elem()
	case is(t, reflect.Map):
		return t.Key(), t.Elem()
	case is(t, reflect.String):
		return ir.Int, runeType
	case isInteger(t):
		return t, nil
	case ir.StoreElem(t) != nil:
		panic(syntax.Errorf(n.Pos, "cannot range over a store").WithHint(storeHint))
	case t != ir.Any:
		c.fail(n.Pos, "cannot range over a value of type %s", c.typeName(t))
	}
	return ir.Any, ir.Any
}

func (c *Checker) rangeStmt(s *syntax.Range) []*ir.Node {
	over := c.concrete(c.value(s.X))
	if isResource(over.Type) {
		over = c.assignable(over, ir.Any)
	}
	loop := &ir.Node{Op: ir.Range, Pos: s.Pos, Args: []*ir.Node{over}, Vars: make([]*ir.Var, 2), Else: c.block(s.Else)}
	key, elem := c.rangeTypes(over)
	names := [2]syntax.Expr{s.Key, s.Value}
	if s.In && !is(over.Type, reflect.Map) && elem != nil {
		names, loop.Flag = [2]syntax.Expr{nil, s.Key}, true
	}
	c.push()
	defer c.pop()
	for i, t := range [2]reflect.Type{key, elem} {
		id, named := names[i].(*syntax.Ident)
		switch {
		case names[i] == nil || named && id.Name == "_":
		case t == nil:
			c.fail(names[i], "a range over a number gives one value")
		case s.Define && !named:
			c.fail(names[i], "expected a name")
		case s.Define:
			loop.Vars[i] = c.declareVar(id, t)
			c.schemaVars[loop.Vars[i]] = c.typedBySchema(over)
		default:
			place := c.place(names[i])
			loop.Vars[i] = c.newVar("", t)
			loop.Body = append(loop.Body, assignNode(place, c.assignable(c.load(s.Pos, loop.Vars[i]), place.Type)))
		}
	}
	number, closeTarget := c.open(s.Label, true)
	defer closeTarget()
	loop.Target, loop.Body = number, append(loop.Body, c.block(s.Body)...)
	return []*ir.Node{loop}
}

// switchStmt lowers a switch to ifs that choose a case by number, and then ifs
// that run it. A fallthrough sets the next number.
func (c *Checker) switchStmt(s *syntax.Switch) []*ir.Node {
	c.push()
	defer c.pop()
	list := c.stmt(s.Init)
	var tag *ir.Node
	if s.Tag != nil {
		if s.OnType {
			tag = c.dynamic(s.Tag)
		} else {
			tag = c.concrete(c.value(s.Tag))
		}
		var declare *ir.Node
		declare, tag = c.temp(tag)
		list = append(list, declare)
	}
	declare, chosen := c.temp(intNode(s.Pos, -1))
	chosen.Var.Assigned = true
	choose := func(i int) *ir.Node { return node(ir.Assign, nil, chosen, intNode(s.Pos, i)) }
	isChosen := func(i int) *ir.Node { return c.operate(s.Pos, token.EQL, chosen, intNode(s.Pos, i)) }
	when := func(cond *ir.Node, i int) *ir.Node {
		return ifNode(c.operate(s.Pos, token.LAND, isChosen(-1), cond), []*ir.Node{choose(i)}, nil)
	}
	number, closeTarget := c.open(s.Label, false)
	defer closeTarget()
	var exact, loose, otherwise, bodies []*ir.Node
	for i, clause := range s.Cases {
		if clause.Values == nil {
			if otherwise != nil {
				c.fail(clause, "a switch has one default")
			}
			otherwise = []*ir.Node{ifNode(isChosen(-1), []*ir.Node{choose(i)}, nil)}
		}
		bound := tag
		for _, x := range clause.Values {
			cond := c.caseCondition(s, tag, x)
			if exact = append(exact, when(cond, i)); cond.Op == ir.TypeIs {
				loosely := *cond
				loosely.Flag = true
				loose = append(loose, when(&loosely, i))
				if len(clause.Values) == 1 {
					bound = node(ir.Assert, cond.Value.Type(), tag)
				}
			}
		}
		c.push()
		var body []*ir.Node
		if s.Bind != nil {
			body = append(body, c.initialise(s.Bind, bound))
		}
		own, falls := cutFallthrough(clause.Body, !s.OnType && i+1 < len(s.Cases))
		if body = append(body, c.block(own)...); falls {
			body = append(body, choose(i+1))
		}
		c.pop()
		bodies = append(bodies, ifNode(isChosen(i), body, nil))
	}
	return append(list, declare, &ir.Node{Op: ir.Breakable, Pos: s.Pos, Target: number, Body: slices.Concat(exact, loose, otherwise, bodies)})
}

func (c *Checker) caseCondition(s *syntax.Switch, tag *ir.Node, x syntax.Expr) *ir.Node {
	if tag == nil {
		return c.truth(x)
	}
	if id, ok := x.(*syntax.Ident); !s.OnType || ok && id.Name == "nil" {
		return c.operate(x.Position(), token.EQL, tag, c.value(x))
	}
	return &ir.Node{Op: ir.TypeIs, Pos: x.Position(), Type: ir.Bool, Value: reflect.Zero(c.testedType(x)), Args: []*ir.Node{tag}}
}

// cutFallthrough removes a fallthrough that ends body, but for text after it.
func cutFallthrough(body []syntax.Stmt, allowed bool) (rest []syntax.Stmt, found bool) {
	for i, s := range slices.Backward(body) {
		if _, ok := s.(*syntax.Text); ok {
			continue
		}
		if b, ok := s.(*syntax.Branch); ok && b.Op == token.FALLTHROUGH && allowed {
			return body[:i], true
		}
		break
	}
	return body, false
}
