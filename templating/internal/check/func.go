package check

import (
	"go/token"
	"reflect"
	"slices"

	"github.com/platen-ingress/platen/templating/internal/ir"
	"github.com/platen-ingress/platen/templating/internal/syntax"
)

// A function is an [ir.Func] that is being checked.
type function struct {
	*ir.Func
	// yields is set in a macro whose result is the last value given to show.
	yields bool
	// targets counts the loops and switches so far.
	targets int
	// enclosing is the innermost one that is open.
	enclosing *target
}

var textSignature = reflect.TypeFor[func() string]()

// enter starts to check the body of fn, in a new scope within parent.
func (c *Checker) enter(fn *ir.Func, parent *scope) (leave func()) {
	saved := c.context
	c.context = context{&function{Func: fn}, &scope{parent: parent}}
	return func() { c.context = saved }
}

func closure(pos syntax.Pos, fn *ir.Func, signature reflect.Type) *ir.Node {
	return &ir.Node{Op: ir.Closure, Pos: pos, Type: ir.FuncType(signature), Func: fn}
}

func (c *Checker) funcLit(x *syntax.FuncLit) *ir.Node {
	signature := c.signature(x.Type)
	fn := &ir.Func{Name: "func", Pos: x.Pos, Parent: c.fn.Func}
	c.funcBody(fn, x, signature)
	return closure(x.Pos, fn, signature)
}

func (c *Checker) funcBody(fn *ir.Func, x *syntax.FuncLit, signature reflect.Type) {
	defer c.enter(fn, c.scope)()
	variable := func(f syntax.Field, t reflect.Type) *ir.Var {
		if f.Name == nil {
			return c.newVar("", t)
		}
		return c.declareVar(f.Name, t)
	}
	for i, f := range x.Type.Params {
		fn.Params = append(fn.Params, variable(f, signature.In(i)))
	}
	fn.Region = x.Type.Macro
	fn.Prints = x.Type.Macro && signature.Out(0) == ir.String
	c.fn.yields = x.Type.Macro && !fn.Prints
	if !fn.Prints {
		for i, f := range x.Type.Results {
			fn.Results = append(fn.Results, variable(f, signature.Out(i)))
			fn.Results[i].Assigned = true
		}
	}
	fn.Body = c.stmts(x.Body)
	if !x.Type.Macro && len(fn.Results) > 0 && !terminates(x.Body) {
		c.fail(x, "missing return at the end of this func")
	}
}

// terminates reports whether control plainly cannot run off the end of body.
func terminates(body []syntax.Stmt) bool {
	if len(body) == 0 {
		return false
	}
	switch s := body[len(body)-1].(type) {
	case *syntax.Return:
		return true
	case *syntax.Branch:
		return s.Op == token.FALLTHROUGH
	case *syntax.Block:
		return terminates(s.Body)
	case *syntax.If:
		return terminates(s.Then) && terminates(s.Else)
	case *syntax.For:
		return s.Cond == nil
	case *syntax.Switch:
		return slices.ContainsFunc(s.Cases, func(c *syntax.Case) bool { return c.Values == nil }) &&
			!slices.ContainsFunc(s.Cases, func(c *syntax.Case) bool { return !terminates(c.Body) })
	case *syntax.ExprStmt:
		if call, ok := s.X.(*syntax.Call); ok {
			id, ok := call.Func.(*syntax.Ident)
			return ok && (id.Name == "fail" || id.Name == "panic")
		}
	}
	return false
}

// lambdaFor checks x => e where a func of type t is expected.
func (c *Checker) lambdaFor(x *syntax.Lambda, t reflect.Type) *ir.Node {
	signature := ir.Signature(t)
	if is(t, reflect.Func) {
		signature = t
	}
	if signature == nil || signature.NumIn() != 1 || signature.NumOut() != 1 {
		c.fail(x, "cannot use %s => … as %s", x.Param.Name, c.typeName(t))
	}
	fn := &ir.Func{Name: "func", Pos: x.Pos, Parent: c.fn.Func}
	defer c.enter(fn, c.scope)()
	fn.Params = []*ir.Var{c.declareVar(x.Param, signature.In(0))}
	c.returnValues(x.Pos, []*ir.Node{c.as(x.Body, signature.Out(0))})
	return closure(x.Pos, fn, signature)
}

// returnValues ends the current function, which has no results yet, by
// returning values.
func (c *Checker) returnValues(pos syntax.Pos, values []*ir.Node) {
	for _, n := range values {
		result := &ir.Var{Type: n.Type, Owner: c.fn.Func, Assigned: true}
		c.fn.Results = append(c.fn.Results, result)
		c.fn.Body = append(c.fn.Body, node(ir.Assign, nil, c.load(pos, result), n))
	}
}

// nativeValue wraps a Go function that is used as a value in a func literal.
func (c *Checker) nativeValue(pos syntax.Pos, f *ir.Native) *ir.Node {
	t := f.Func.Type()
	signature := reflect.FuncOf(slices.Collect(t.Ins())[envParameters(t, 0):], slices.Collect(t.Outs()), t.IsVariadic())
	fn := &ir.Func{Name: f.Name, Pos: pos, Parent: c.fn.Func}
	defer c.enter(fn, c.scope)()
	call := withResults(&ir.Node{Op: ir.CallNative, Pos: pos, Name: f.Name, Native: f}, t)
	for in := range signature.Ins() {
		param := c.newVar("", in)
		fn.Params, call.Args = append(fn.Params, param), append(call.Args, c.load(pos, param))
	}
	switch t.NumOut() {
	case 0:
		fn.Body = []*ir.Node{node(ir.Eval, nil, call)}
	case 1:
		c.returnValues(pos, []*ir.Node{call})
	default:
		unpack, results := c.unpack(call)
		fn.Body = []*ir.Node{unpack}
		c.returnValues(pos, results)
	}
	return closure(pos, fn, signature)
}

func (c *Checker) returnStmt(s *syntax.Return) []*ir.Node {
	leave := &ir.Node{Op: ir.Return, Pos: s.Pos}
	switch {
	case s.Values == nil && len(c.fn.Results) > 0 && !c.fn.yields && c.fn.Results[0].Name == "":
		c.fail(s, "not enough return values")
	case s.Values == nil:
		return []*ir.Node{leave}
	case c.fn.Prints && len(s.Values) == 1:
		return []*ir.Node{node(ir.Show, nil, c.as(s.Values[0], ir.String)), leave}
	case len(c.fn.Results) == 0:
		c.fail(s, "too many return values")
	}
	var results []*ir.Node
	for _, v := range c.fn.Results {
		results = append(results, c.load(s.Pos, v))
	}
	if len(results) == 1 && len(s.Values) == 1 {
		return []*ir.Node{node(ir.Assign, nil, results[0], c.as(s.Values[0], results[0].Type)), leave}
	}
	return append(c.assignAll(s, results, s.Values), leave)
}

// A hoisted function is in scope from the start of its block, so that macros
// can call each other in any order.
type hoisted struct {
	sym *symbol
	lit *syntax.FuncLit
}

// hoist declares the macros of a block and, at the top of a module, its
// variables that hold a func literal.
func (c *Checker) hoist(body []syntax.Stmt) map[syntax.Stmt]hoisted {
	var all map[syntax.Stmt]hoisted
	for _, s := range body {
		var name *syntax.Ident
		var lit *syntax.FuncLit
		switch s := s.(type) {
		case *syntax.Macro:
			name, lit = s.Name, s.Func
		case *syntax.Var:
			if c.scope.module != nil && !s.Const && s.Type == nil && len(s.Names) == 1 && len(s.Values) == 1 {
				name = s.Names[0]
				lit, _ = s.Values[0].(*syntax.FuncLit)
			}
		}
		if lit == nil {
			continue
		}
		sym, here := &symbol{}, c.context
		sym.resolve = func() {
			defer func(saved context) { c.context = saved }(c.context)
			c.context = here
			v := c.newVar(name.Name, ir.FuncType(c.signature(lit.Type)))
			v.Func, sym.variable = &ir.Func{Name: name.Name, Pos: name.Pos, Parent: c.fn.Func}, v
		}
		c.attempt(func() { c.declare(name, sym) })
		if all == nil {
			all = make(map[syntax.Stmt]hoisted)
		}
		all[s] = hoisted{sym, lit}
	}
	return all
}

// define checks a hoisted function at its own place. It returns the statement
// for the start of the block, and the one for that place.
func (c *Checker) define(h hoisted) (declare, assign *ir.Node) {
	v := h.sym.resolved().variable
	if v == nil {
		panic(followOn{})
	}
	signature, here := ir.Signature(v.Type), c.context
	checkBody := func() {
		c.attempt(func() {
			c.context = here
			c.funcBody(v.Func, h.lit, signature)
		})
	}
	if m := c.scope.module; m != nil {
		m.bodies = append(m.bodies, checkBody) // it may use what is declared below it
	} else {
		checkBody()
	}
	assign = node(ir.Assign, nil, c.load(h.lit.Pos, v), closure(h.lit.Pos, v.Func, signature))
	assign.Flag = true
	return declareNode(v, zero(h.lit.Pos, v.Type)), assign
}
