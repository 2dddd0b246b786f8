package check

import (
	"reflect"
	"slices"
	"strings"

	"github.com/platen-ingress/platen/templating/internal/ir"
	"github.com/platen-ingress/platen/templating/internal/syntax"
	"github.com/platen-ingress/platen/templating/jsonpath"
)

// A lowering turns a chain of stages into nested loops and ifs.
type lowering struct {
	c *Checker
	// let runs the loops.
	let *ir.Node
	// body is where the next stage's statements go, and element is what it gets.
	body    *[]*ir.Node
	element *ir.Node
}

func (c *Checker) lower(pos syntax.Pos, list *ir.Node) (l *lowering, input *ir.Node) {
	declare, input := c.temp(list)
	l = &lowering{c: c, let: &ir.Node{Op: ir.Let, Pos: pos, Body: []*ir.Node{declare}}}
	l.body = &l.let.Body
	l.each(input)
	return l, input
}

// before adds a statement ahead of the loops.
func (l *lowering) before(n *ir.Node) {
	l.let.Body = slices.Insert(l.let.Body, len(l.let.Body)-1, n)
}

func (l *lowering) nest(n *ir.Node) {
	*l.body = append(*l.body, n)
	l.body = &n.Body
}

func (l *lowering) each(list *ir.Node) {
	v := &ir.Var{Type: list.Type.Elem(), Owner: l.c.fn.Func}
	l.c.schemaVars[v] = l.c.typedBySchema(list)
	l.nest(&ir.Node{Op: ir.Range, Pos: list.Pos, Lowered: true, Args: []*ir.Node{list}, Vars: []*ir.Var{nil, v}})
	l.element = l.c.load(list.Pos, v)
}

// apply returns f(element). A lambda's body is used in place, with no call.
func (l *lowering) apply(f syntax.Expr, name string) *ir.Node {
	c := l.c
	if lambda, ok := f.(*syntax.Lambda); ok {
		c.push()
		defer c.pop()
		c.declare(lambda.Param, &symbol{variable: l.element.Var})
		return c.value(lambda.Body)
	}
	return l.call(c.value(f), name)
}

func (l *lowering) call(f *ir.Node, name string) *ir.Node {
	c, signature := l.c, ir.Signature(f.Type)
	if signature == nil || signature.NumIn() != 1 || signature.NumOut() == 0 || signature.IsVariadic() {
		c.fail(f.Pos, "%s needs a func with one parameter and a result, such as x => x.Name, not %s", name, c.typeName(f.Type))
	}
	declare, callee := c.temp(f)
	l.before(declare)
	arg := *l.element
	arg.Pos = f.Pos
	call := &ir.Node{Op: ir.Call, Pos: f.Pos, Name: name, Args: []*ir.Node{callee, c.assignable(&arg, signature.In(0))}}
	return c.first(withResults(call, signature))
}

// collect ends the loops by gathering n, and returns the slice of them all.
func (l *lowering) collect(n *ir.Node) *ir.Node {
	declare, all := l.c.temp(&ir.Node{Op: ir.Composite, Pos: l.let.Pos, Type: reflect.SliceOf(n.Type)})
	all.Var.Assigned = true
	l.before(declare)
	*l.body = append(*l.body, assignNode(all, &ir.Node{Op: ir.Builtin, Pos: n.Pos, Name: "append", Type: all.Type, Args: []*ir.Node{all, n}}))
	return all
}

func (l *lowering) result(n *ir.Node) *ir.Node {
	l.let.Type, l.let.Args = n.Type, []*ir.Node{n}
	return l.let
}

// stageName returns the name of x if it is a stage that lowers to a loop.
func (c *Checker) stageName(x syntax.Expr) string {
	if call, ok := x.(*syntax.Call); ok {
		id, ok := call.Func.(*syntax.Ident)
		if ok && slices.Contains([]string{"map", "filter", "reject", "flat_map"}, id.Name) && c.lookup(id).builtin != nil {
			return id.Name
		}
	}
	return ""
}

// pipeline lowers a chain of map, filter, reject and flat_map to one loop.
func (c *Checker) pipeline(last *syntax.Call, _ string) *ir.Node {
	var stages []*syntax.Call
	var source syntax.Expr = last
	for name := c.stageName(source); name != ""; name = c.stageName(source) {
		stage := source.(*syntax.Call)
		c.arity(stage, name, 2, 2)
		stages, source = append(stages, stage), stage.Args[0]
	}
	l, _ := c.lower(last.Pos, c.list(source, c.stageName(stages[len(stages)-1])))
	for _, stage := range slices.Backward(stages) {
		name := c.stageName(stage)
		switch n := l.apply(stage.Args[1], name); name {
		case "filter":
			l.nest(ifNode(c.predicate(n), nil, nil))
		case "reject":
			l.nest(ifNode(not(c.predicate(n)), nil, nil))
		case "flat_map":
			l.each(c.asList(n, name))
		default:
			var declare *ir.Node
			declare, l.element = c.temp(c.concrete(n))
			*l.body = append(*l.body, declare)
		}
	}
	return l.result(l.collect(l.element))
}

// predicate reads the answer of a filter: a bool, or a list, map or object, which
// counts if it is not empty. Text and numbers are refused, as "false" would pass.
func (c *Checker) predicate(n *ir.Node) *ir.Node {
	if n.Type != ir.Any && !is(n.Type, reflect.Slice, reflect.Map) && !isResource(n.Type) {
		return c.assignable(n, ir.Bool)
	}
	truth := node(ir.Truth, ir.Bool, n)
	truth.Flag = n.Type == ir.Any
	return truth
}

// keyed checks unique, unique_by and group_by. Each becomes a Builtin that gets
// the elements and a key for each.
func (c *Checker) keyed(x *syntax.Call, name string) *ir.Node {
	if name == "unique" {
		c.arity(x, name, 1, 1)
	} else {
		c.arity(x, name, 2, 2)
	}
	l, input := c.lower(x.Pos, c.list(x.Args[0], name))
	key := l.element
	if name != "unique" {
		key = l.key(x.Args[1], name)
	}
	keys := l.collect(c.assignable(key, ir.Any))
	if name == "group_by" {
		return l.result(builtinNode(x, name, reflect.MapOf(ir.String, input.Type), input, keys))
	}
	return l.result(builtinNode(x, "unique_by", input.Type, input, keys))
}

// key returns an element's key, which x gives as a func or as a dotted path.
func (l *lowering) key(x syntax.Expr, name string) *ir.Node {
	if _, ok := x.(*syntax.Lambda); ok {
		return l.apply(x, name)
	}
	c := l.c
	how := c.value(x)
	if how.Type != ir.String && how.Type != ir.Any {
		return l.call(how, name)
	}
	element := c.assignable(l.element, ir.Any)
	if path, ok := constantString(how); ok {
		return &ir.Node{Op: ir.Dig, Pos: how.Pos, Type: ir.Any, Args: []*ir.Node{element}, Names: strings.Split(path, ".")}
	}
	declare, path := c.temp(c.assignable(how, ir.String))
	l.before(declare)
	return &ir.Node{Op: ir.Builtin, Pos: how.Pos, Name: "digPath", Type: ir.Any, Args: []*ir.Node{element, path}}
}

func (c *Checker) sortBy(x *syntax.Call, name string) *ir.Node {
	c.arity(x, name, 2, 2)
	list := c.list(x.Args[0], name)
	elem, order := list.Type.Elem(), c.value(x.Args[1])
	if ir.Signature(order.Type) != nil {
		want := reflect.FuncOf([]reflect.Type{elem, elem}, []reflect.Type{ir.Int}, false)
		if ir.Signature(order.Type) == reflect.TypeFor[func(a, b any) int]() {
			want = ir.Signature(order.Type)
		}
		order = c.assignable(order, ir.FuncType(want))
	} else {
		order = c.assignable(order, ir.Strings)
	}
	n := builtinNode(x, name, nil, list, order)
	n.Results = []reflect.Type{list.Type, ir.Error}
	c.checkLiterals(x, func(args []any) (err error) {
		if criteria, ok := args[1].([]string); ok {
			_, err = jsonpath.ParseCriteria(criteria)
		}
		return err
	}, n.Args)
	return n
}

func (c *Checker) shardSlice(x *syntax.Call, name string) *ir.Node {
	c.arity(x, name, 3, 3)
	list := c.list(x.Args[0], name)
	return builtinNode(x, name, list.Type, list, c.as(x.Args[1], ir.Int), c.as(x.Args[2], ir.Int))
}
