package check

import (
	"go/constant"
	"reflect"

	"github.com/open2b/scriggo/builtin"

	"github.com/platen-ingress/platen/templating/internal/ir"
	"github.com/platen-ingress/platen/templating/internal/syntax"
	"github.com/platen-ingress/platen/templating/jsonpath"
)

// A builtinFunc checks a call of a function that no Go signature describes, or
// that needs the evaluator's state.
type builtinFunc func(c *Checker, x *syntax.Call, name string) *ir.Node

func builtins() map[string]builtinFunc {
	return map[string]builtinFunc{
		"len": (*Checker).length, "cap": (*Checker).length,
		"append": (*Checker).appendCall, "make": (*Checker).makeCall, "new": (*Checker).newCall,
		"delete": (*Checker).deleteCall, "copy": (*Checker).copyCall,

		"map": (*Checker).pipeline, "filter": (*Checker).pipeline, "reject": (*Checker).pipeline, "flat_map": (*Checker).pipeline,
		"unique": (*Checker).keyed, "unique_by": (*Checker).keyed, "group_by": (*Checker).keyed,
		"sort_by": (*Checker).sortBy, "shard_slice": (*Checker).shardSlice,

		"fail":          withSignature[func(any) string],
		"panic":         withSignature[func(any)],
		"first_seen":    withSignature[func(...any) bool],
		"now":           withSignature[func() builtin.Time],
		"resource":      withSignature[func(string) []any],
		"reverse":       withSignature[func(any)],
		"sort":          withSignature[func(any, func(i, j int) bool)],
		"unmarshalJSON": withSignature[func(string, any) error],
		"unmarshalYAML": withSignature[func(string, any) error],
		"jsonpathSet":   (*Checker).jsonpathSet,
	}
}

func withSignature[F any](c *Checker, x *syntax.Call, name string) *ir.Node {
	return c.builtinCall(x, name, reflect.TypeFor[F]())
}

func builtinNode(x *syntax.Call, name string, t reflect.Type, args ...*ir.Node) *ir.Node {
	return &ir.Node{Op: ir.Builtin, Pos: x.Pos, Name: name, Type: t, Args: args}
}

// arity refuses a call with fewer than least or more than most arguments.
func (c *Checker) arity(x *syntax.Call, name string, least, most int) {
	switch {
	case x.Spread:
		c.fail(x, "%s does not take a list with ...", name)
	case len(x.Args) < least:
		c.fail(x, "not enough arguments for %s: have %d, want %d", name, len(x.Args), least)
	case len(x.Args) > most:
		c.fail(x, "too many arguments for %s: have %d, want %d", name, len(x.Args), most)
	}
}

func (c *Checker) length(x *syntax.Call, name string) *ir.Node {
	if x.Piped {
		panic(syntax.Errorf(x.Pos, "%s cannot be a stage of a pipe", name).WithHint("write %s(x)", name))
	}
	c.arity(x, name, 1, 1)
	n := c.concrete(c.value(x.Args[0]))
	s, isConstant := constantString(n)
	switch {
	case is(n.Type, reflect.Slice, reflect.Array):
	case name == "cap" || n.Type != ir.Any && !isResource(n.Type) && !is(n.Type, reflect.String, reflect.Map):
		c.fail(x, "a value of type %s has no %s", c.typeName(n.Type), name)
	case isConstant:
		return untyped(x.Pos, constant.MakeInt64(int64(len(s))))
	case isResource(n.Type):
		n = c.assignable(n, ir.Any)
	}
	return builtinNode(x, name, ir.Int, n)
}

// list checks the first argument of a function on slices.
func (c *Checker) list(x syntax.Expr, name string) *ir.Node { return c.asList(c.value(x), name) }

func (c *Checker) asList(n *ir.Node, name string) *ir.Node {
	if n.Type == ir.Any || isUntypedNil(n) {
		return c.assignable(n, ir.Anys)
	}
	if !is(n.Type, reflect.Slice) {
		c.fail(n.Pos, "%s needs a slice, not %s", name, c.typeName(n.Type))
	}
	return n
}

// appendCall gives a Builtin with the slice and the elements or, if Flag is
// set, with two slices.
func (c *Checker) appendCall(x *syntax.Call, name string) *ir.Node {
	if len(x.Args) == 0 || x.Spread && len(x.Args) != 2 {
		c.fail(x, "append takes a slice and elements, or two slices with ...")
	}
	list := c.list(x.Args[0], name)
	n := builtinNode(x, name, list.Type, list)
	if n.Flag = x.Spread; !x.Spread {
		for _, arg := range x.Args[1:] {
			n.Args = append(n.Args, c.as(arg, list.Type.Elem()))
		}
		return n
	}
	more := c.value(x.Args[1])
	if list.Type == reflect.TypeFor[[]byte]() && is(more.Type, reflect.String) {
		more = node(ir.Convert, list.Type, c.concrete(more))
	}
	n.Args = append(n.Args, c.assignable(more, reflect.SliceOf(list.Type.Elem())))
	return n
}

func (c *Checker) makeCall(x *syntax.Call, name string) *ir.Node {
	c.arity(x, name, 1, 3)
	n := builtinNode(x, name, c.typ(x.Args[0]))
	switch n.Type.Kind() {
	case reflect.Slice:
		c.arity(x, name, 2, 3)
	case reflect.Map:
		c.arity(x, name, 1, 2)
	default:
		c.fail(x, "cannot make a %s", c.typeName(n.Type))
	}
	for _, arg := range x.Args[1:] {
		n.Args = append(n.Args, c.index(c.value(arg)))
	}
	return n
}

func (c *Checker) newCall(x *syntax.Call, name string) *ir.Node {
	c.arity(x, name, 1, 1)
	t := c.typ(x.Args[0])
	return node(ir.Address, reflect.PointerTo(t), zero(x.Pos, t))
}

func (c *Checker) deleteCall(x *syntax.Call, name string) *ir.Node {
	c.arity(x, name, 2, 2)
	m, key := c.value(x.Args[0]), ir.Any
	if is(m.Type, reflect.Map) {
		key = m.Type.Key()
	} else if m.Type != ir.Any {
		c.fail(x, "delete needs a map, not %s", c.typeName(m.Type))
	}
	return builtinNode(x, name, nil, c.assignable(m, ir.Any), c.assignable(c.as(x.Args[1], key), ir.Any))
}

func (c *Checker) copyCall(x *syntax.Call, name string) *ir.Node {
	c.arity(x, name, 2, 2)
	to := c.list(x.Args[0], name)
	return builtinNode(x, name, ir.Int, to, c.as(x.Args[1], to.Type))
}

func (c *Checker) jsonpathSet(x *syntax.Call, name string) *ir.Node {
	n := withSignature[func(any, string, any) bool](c, x, name)
	c.checkLiterals(x, func(args []any) (err error) {
		if path, ok := args[1].(string); ok {
			_, err = jsonpath.Parse(path)
		}
		return err
	}, n.Args)
	return n
}
