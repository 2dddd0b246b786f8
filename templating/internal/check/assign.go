package check

import (
	"go/constant"
	"go/token"
	"reflect"

	"github.com/platen-ingress/platen/templating/internal/ir"
	"github.com/platen-ingress/platen/templating/internal/syntax"
)

// values checks the right side of an assignment to len(types) places. A nil
// type takes any value. The statements must run before the values are used,
// and leave them unaffected by the assignments that follow.
func (c *Checker) values(at syntax.Node, right []syntax.Expr, types []reflect.Type) (before, values []*ir.Node) {
	convert := func(n *ir.Node, t reflect.Type) *ir.Node {
		if t == nil {
			return c.concrete(n)
		}
		return c.assignable(n, t)
	}
	if group, name, ok := c.storeName(right[0]); ok && len(right) == 1 && len(types) == 2 {
		pos := right[0].Position()
		watched := untyped(pos, constant.MakeBool(group[name] != nil))
		return nil, []*ir.Node{convert(storeNode(pos, group[name]), types[0]), convert(watched, types[1])}
	}
	if len(right) == 1 && len(types) > 1 {
		n := commaOK(c.expr(right[0]))
		if len(n.Results) != len(types) {
			c.fail(at, "assignment mismatch: %d variables but %d value(s)", len(types), max(len(n.Results), 1))
		}
		unpack, results := c.unpack(n)
		for i, t := range types {
			values = append(values, convert(results[i], t))
		}
		return []*ir.Node{unpack}, values
	}
	if len(right) != len(types) {
		c.fail(at, "assignment mismatch: %d variable(s) but %d values", len(types), len(right))
	}
	for i, x := range right {
		c.guard(x)
		var n *ir.Node
		if call, ok := x.(*syntax.Call); ok && !call.Piped {
			if n = c.expr(x); n.Results != nil {
				panic(syntax.Errorf(call.Pos, "assignment mismatch: 1 variable but %s returns %d values", n.Name, len(n.Results)).
					WithHint("name them all, as in var v, err = %s(…), or call it in a pipe", n.Name))
			} else if n.Type == nil {
				c.fail(x, "this call has no result")
			}
			n = convert(n, types[i])
		} else if types[i] != nil {
			n = c.as(x, types[i])
		} else {
			n = c.concrete(c.value(x))
		}
		if len(right) > 1 {
			var declare *ir.Node
			declare, n = c.temp(n)
			before = append(before, declare)
		}
		values = append(values, n)
	}
	return before, values
}

// commaOK turns a map lookup or a type assertion into its form with two results.
func commaOK(n *ir.Node) *ir.Node {
	if n = lastStep(n); n.Op == ir.Assert || n.Op == ir.DynIndex || n.Op == ir.TableKey || ir.IsMapEntry(n) {
		n.Results, n.Type = []reflect.Type{n.Type, ir.Bool}, nil
	}
	return n
}

// lastStep splits the last key off a chain of dynamic lookups.
func lastStep(n *ir.Node) *ir.Node {
	if n.Op == ir.Let && n.Names != nil { // from goNamed; here the key counts as it is written
		n = &ir.Node{Op: ir.Dig, Pos: n.Pos, Type: ir.Any, Args: n.Body[0].Args, Names: n.Names}
	}
	if n.Op != ir.Dig {
		return n
	}
	base, last := n.Args[0], len(n.Names)-1
	if last > 0 {
		base = &ir.Node{Op: ir.Dig, Pos: n.Pos, Type: ir.Any, Args: n.Args, Names: n.Names[:last]}
	}
	key := node(ir.Convert, ir.Any, stringNode(n.Pos, n.Names[last]))
	return &ir.Node{Op: ir.DynIndex, Pos: n.Pos, Type: ir.Any, Args: []*ir.Node{base, key}}
}

func (c *Checker) variables(s *syntax.Var) []*ir.Node {
	types := make([]reflect.Type, len(s.Names))
	var list, values []*ir.Node
	if s.Type != nil {
		t := c.typ(s.Type)
		for i := range types {
			types[i], values = t, append(values, zero(s.Pos, t))
		}
	}
	if s.Values != nil {
		list, values = c.values(s, s.Values, types)
	}
	for i, id := range s.Names {
		list = append(list, c.initialise(id, values[i]))
	}
	return list
}

func (c *Checker) initialise(id *syntax.Ident, n *ir.Node) *ir.Node {
	v := c.declareVar(id, n.Type)
	c.schemaVars[v] = c.typedBySchema(n)
	if n.Op == ir.Closure {
		v.Func = n.Func
	}
	return declareNode(v, n)
}

func (c *Checker) assign(s *syntax.Assign) []*ir.Node {
	if s.Op == token.DEFINE {
		return c.shortDeclaration(s)
	}
	places := make([]*ir.Node, len(s.Left))
	for i, x := range s.Left {
		places[i] = c.place(x)
	}
	if s.Op == token.ASSIGN {
		return c.assignAll(s, places, s.Right)
	}
	if places[0] == nil {
		c.fail(s, "cannot use _ as a value")
	}
	before := c.pin(places[0])
	result := c.operate(s.Pos, s.Op, places[0], c.value(s.Right[0]))
	return append(before, node(ir.Assign, nil, places[0], c.assignable(result, places[0].Type)))
}

// pin moves what must be computed to find a place into temporaries, so that
// "x op= y" computes it once.
func (c *Checker) pin(place *ir.Node) (before []*ir.Node) {
	for i, arg := range place.Args {
		if i == 0 && is(arg.Type, reflect.Struct, reflect.Array) {
			before = append(before, c.pin(arg)...)
		} else if arg.Op != ir.Load && arg.Op != ir.Const {
			var declare *ir.Node
			declare, place.Args[i] = c.temp(arg)
			before = append(before, declare)
		}
	}
	return before
}

// assignAll assigns values to places, of which a nil one discards its value.
func (c *Checker) assignAll(at syntax.Node, places []*ir.Node, right []syntax.Expr) (list []*ir.Node) {
	types := make([]reflect.Type, len(places))
	for i, place := range places {
		if place != nil {
			if types[i] = place.Type; len(places) > 1 {
				list = append(list, c.pin(place)...)
			}
		}
	}
	before, values := c.values(at, right, types)
	list = append(list, before...)
	for i, place := range places {
		list = append(list, assignNode(place, values[i]))
	}
	return list
}

func assignNode(place, n *ir.Node) *ir.Node {
	if place == nil {
		return node(ir.Eval, nil, n)
	}
	if place.Op == ir.Load && n.Op == ir.Builtin && n.Name == "append" && n.Args[0].Var == place.Var && !place.Var.Settled {
		place.Var.Boxed = true // so that the slice can grow in place
	}
	return node(ir.Assign, nil, place, n)
}

func (c *Checker) shortDeclaration(s *syntax.Assign) []*ir.Node {
	places, types := make([]*ir.Node, len(s.Left)), make([]reflect.Type, len(s.Left))
	declares := false
	for i, x := range s.Left {
		id, ok := x.(*syntax.Ident)
		if !ok {
			c.fail(x, "expected a name on the left of :=")
		}
		if id.Name == "_" || c.scope.names[id.Name] == nil {
			declares = true
		} else {
			places[i] = c.place(id)
			types[i] = places[i].Type
		}
	}
	if !declares {
		c.fail(s, "no new variables on the left of :=")
	}
	list, values := c.values(s, s.Right, types)
	for i, x := range s.Left {
		if places[i] != nil {
			list = append(list, assignNode(places[i], values[i]))
		} else {
			list = append(list, c.initialise(x.(*syntax.Ident), values[i]))
		}
	}
	return list
}

// place checks the left side of an assignment. It returns nil for _.
func (c *Checker) place(x syntax.Expr) *ir.Node {
	if id, ok := x.(*syntax.Ident); ok && id.Name == "_" {
		return nil
	}
	n := lastStep(c.value(x))
	if n.Op != ir.DynIndex && !ir.IsMapEntry(n) && !c.markWritten(n, false) {
		c.fail(x, "cannot assign to this")
	}
	return n
}

// markWritten reports whether n is a variable or lies in addressable memory,
// and notes that the variable it is part of may change.
func (c *Checker) markWritten(n *ir.Node, needsAddress bool) bool {
	switch n.Op {
	case ir.Load:
		v := n.Var
		if v.Settled {
			// Only a template named at run time can come so late.
			return v.Assigned && (v.Boxed || !needsAddress)
		}
		v.Assigned, v.Boxed = true, v.Boxed || needsAddress
		return true
	case ir.Field, ir.Index:
		if base := n.Args[0]; is(base.Type, reflect.Struct, reflect.Array) {
			return c.markWritten(base, true)
		}
		return is(n.Args[0].Type, reflect.Pointer, reflect.Slice)
	default:
		return n.Op == ir.Deref
	}
}
