package check

import (
	"go/constant"
	"go/token"
	"reflect"
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/platen-ingress/platen/internal/value"
	"github.com/platen-ingress/platen/templating/internal/ir"
	"github.com/platen-ingress/platen/templating/internal/syntax"
)

// value checks x as one value. A call with several results gives its first.
func (c *Checker) value(x syntax.Expr) *ir.Node {
	n := c.first(c.expr(x))
	if n.Type == nil && !isUntypedNil(n) {
		c.fail(x, "this call has no result")
	}
	return n
}

// first reduces a call to its first result. An error that it drops is reported
// as a warning.
func (c *Checker) first(n *ir.Node) *ir.Node {
	if n.Results == nil {
		return n
	}
	unpack, results := c.unpack(n)
	let := &ir.Node{Op: ir.Let, Pos: n.Pos, Type: n.Results[0], Body: []*ir.Node{unpack}, Args: results[:1]}
	if last := results[len(results)-1]; last.Type == ir.Error {
		let.Body = append(let.Body, &ir.Node{Op: ir.Warn, Pos: n.Pos, Name: n.Name, Args: []*ir.Node{last}})
	}
	return let
}

// unpack returns a statement that puts n's results in temporaries, and loads of those.
func (c *Checker) unpack(n *ir.Node) (unpack *ir.Node, results []*ir.Node) {
	unpack = node(ir.Unpack, nil, n)
	for _, t := range n.Results {
		v := &ir.Var{Type: t, Owner: c.fn.Func}
		unpack.Vars, results = append(unpack.Vars, v), append(results, c.load(n.Pos, v))
	}
	return unpack, results
}

func (c *Checker) expr(x syntax.Expr) *ir.Node {
	c.count(x)
	if group, name, ok := c.storeName(x); ok {
		return storeNode(x.Position(), c.store(x, group, name))
	}
	switch x := x.(type) {
	case *syntax.Literal:
		return c.literal(x)
	case *syntax.Ident:
		return c.symbolValue(x.Pos, x.Name, c.lookup(x))
	case *syntax.Unary:
		return c.unary(x)
	case *syntax.Binary:
		return c.binary(x)
	case *syntax.Selector:
		if sym := c.member(x); sym != nil {
			return c.symbolValue(x.Pos, x.Name, sym)
		}
		return c.selector(x, c.concrete(c.value(x.X)))
	case *syntax.Index:
		return c.indexed(x.Pos, c.concrete(c.value(x.X)), c.value(x.Index))
	case *syntax.Slice:
		return c.slice(x)
	case *syntax.Assert:
		return c.assert(x)
	case *syntax.Call:
		return c.call(x)
	case *syntax.Composite:
		return c.composite(x, nil)
	case *syntax.FuncLit:
		return c.funcLit(x)
	case *syntax.Render:
		return c.render(x)
	case *syntax.Default:
		return c.defaulted(x)
	case *syntax.Lambda:
		panic(syntax.Errorf(x.Pos, "the type of %s is not known here", x.Param.Name).
			WithHint("x => … goes where a func is expected; elsewhere write func(x T) U { … }"))
	}
	panic(syntax.Errorf(x.Position(), "a type is not a value"))
}

func (c *Checker) symbolValue(pos syntax.Pos, name string, sym *symbol) *ir.Node {
	switch {
	case sym.variable != nil:
		return c.load(pos, sym.variable)
	case sym.global != nil:
		return &ir.Node{Op: ir.LoadGlobal, Pos: pos, Type: sym.global.Type, Global: sym.global}
	case sym.constant != nil:
		n := *sym.constant
		n.Pos = pos
		return &n
	case sym.stores != nil:
		return storeMap(pos, sym.stores)
	case sym.native != nil:
		return c.nativeValue(pos, sym.native)
	case sym.builtin != nil:
		c.fail(pos, "%s must be called", name)
	case sym.typ != nil, sym.members != nil:
		c.fail(pos, "%s is not a value", name)
	}
	panic(followOn{})
}

// defaulted checks "name default e" and "name(…) default e".
func (c *Checker) defaulted(x *syntax.Default) *ir.Node {
	name := x.X
	if call, ok := name.(*syntax.Call); ok {
		name = call.Func
	}
	id, ok := name.(*syntax.Ident)
	if !ok {
		panic(syntax.Errorf(x.Pos, "default must follow a name, a macro call or a render").WithHint("for a value that may be nil, use fallback(x, d)"))
	}
	if otherwise := c.value(x.Else); c.scope.find(id.Name) == nil {
		return otherwise
	}
	return c.value(x.X)
}

func (c *Checker) selector(x *syntax.Selector, base *ir.Node) *ir.Node {
	if base.Type == ir.Any && token.IsExported(x.Name) {
		return c.goNamed(x, base)
	}
	if base.Type == ir.Any || is(base.Type, reflect.Map) && is(base.Type.Key(), reflect.String) {
		return c.indexed(x.Pos, base, untyped(x.Pos, constant.MakeString(x.Name)))
	}
	var names []string
	if shape := structOf(base.Type); shape != nil {
		if f := shape.Field(x.Name); f != nil {
			return &ir.Node{Op: ir.Field, Pos: x.Pos, Type: f.Type, Name: f.GoName, Index: f.Index, Args: []*ir.Node{base}}
		}
		for _, f := range shape.Fields {
			// Suggest a name in the style that the user wrote.
			if value.GoName(x.Name) == x.Name {
				names = append(names, f.GoName)
			} else {
				names = append(names, f.JSONName)
			}
		}
	}
	for m := range base.Type.Methods() {
		if m.Name == x.Name {
			c.fail(x, "method %s must be called", x.Name)
		}
		names = append(names, m.Name)
	}
	panic(suggest(syntax.Errorf(x.Pos, "%s has no field or method %s", c.typeName(base.Type), x.Name), x.Name, names))
}

// goNamed checks base.Name for a base of type any. Where there is no such key it
// reads base.name, so that Go names also work on objects without a schema.
func (c *Checker) goNamed(x *syntax.Selector, base *ir.Node) *ir.Node {
	declareBase, object := c.temp(base)
	lookup := func(key string) *ir.Node { return c.indexed(x.Pos, object, stringNode(x.Pos, key)) }
	declareResult, result := c.temp(lookup(x.Name))
	result.Var.Assigned = true
	first, size := utf8.DecodeRuneInString(x.Name)
	retry := ifNode(node(ir.IsNil, ir.Bool, result), []*ir.Node{assignNode(result, lookup(string(unicode.ToLower(first))+x.Name[size:]))}, nil)
	return &ir.Node{Op: ir.Let, Pos: x.Pos, Type: ir.Any, Names: []string{x.Name}, Body: []*ir.Node{declareBase, declareResult, retry}, Args: []*ir.Node{result}}
}

func (c *Checker) indexed(pos syntax.Pos, base, key *ir.Node) *ir.Node {
	n := &ir.Node{Op: ir.Index, Pos: pos}
	if is(base.Type, reflect.Pointer) && is(base.Type.Elem(), reflect.Array) {
		base = node(ir.Deref, base.Type.Elem(), base)
	}
	name, named := constantString(key)
	switch {
	case base.Type == ir.Any && named && base.Op == ir.Dig:
		return &ir.Node{Op: ir.Dig, Pos: pos, Type: ir.Any, Args: base.Args, Names: append(slices.Clip(base.Names), name)}
	case base.Type == ir.Any && named:
		return &ir.Node{Op: ir.Dig, Pos: pos, Type: ir.Any, Args: []*ir.Node{base}, Names: []string{name}}
	case base.Type == ir.Any, isResource(base.Type):
		n.Op, n.Type, base, key = ir.DynIndex, ir.Any, c.assignable(base, ir.Any), c.assignable(key, ir.Any)
	case is(base.Type, reflect.Map):
		n.Type, key = base.Type.Elem(), c.assignable(key, base.Type.Key())
		if table := tableOf(base); table != nil {
			n.Op, n.Global, n.Args = ir.TableKey, table, []*ir.Node{key}
			return n
		}
	case is(base.Type, reflect.String):
		n.Type, key = reflect.TypeFor[byte](), c.index(key)
	case is(base.Type, reflect.Slice, reflect.Array):
		n.Type, key = base.Type.Elem(), c.index(key)
	default:
		c.fail(pos, "cannot index a value of type %s", c.typeName(base.Type))
	}
	n.Args = []*ir.Node{base, key}
	return n
}

// tableOf returns the table whose entries the map m holds, or nil.
func tableOf(m *ir.Node) *ir.Global {
	field := ""
	if m.Op == ir.Field {
		field, m = m.Name, m.Args[0]
	}
	if isTable(m) && m.Global.TableField == field {
		return m.Global
	}
	return nil
}

// index converts a position or a count to an int.
func (c *Checker) index(n *ir.Node) *ir.Node {
	if isInteger(n.Type) && n.Const == nil && n.Type != ir.Int {
		return node(ir.Convert, ir.Int, n)
	}
	if n.Const == nil {
		return c.assignable(n, ir.Int)
	}
	if n = c.constantAs(n, ir.Int); constant.Sign(n.Const) < 0 {
		c.fail(n.Pos, "%s must not be negative", n.Const)
	}
	return n
}

func (c *Checker) slice(x *syntax.Slice) *ir.Node {
	base := c.concrete(c.value(x.X))
	n := &ir.Node{Op: ir.Slice, Pos: x.Pos, Type: base.Type, Args: []*ir.Node{base, nil, nil}}
	if is(base.Type, reflect.Array) && c.markWritten(base, true) {
		n.Type = reflect.SliceOf(base.Type.Elem())
	} else if base.Type != ir.Any && !is(base.Type, reflect.String, reflect.Slice) {
		c.fail(x, "cannot slice a value of type %s", c.typeName(base.Type))
	}
	// A slice of a slice never has spare capacity, so Max changes nothing.
	for i, bound := range []syntax.Expr{x.Low, x.High, x.Max} {
		if bound != nil {
			if checked := c.index(c.value(bound)); i < 2 {
				n.Args[i+1] = checked
			}
		}
	}
	return n
}

// dynamic checks x as the operand of a type assertion or switch.
func (c *Checker) dynamic(x syntax.Expr) *ir.Node {
	n := c.concrete(c.value(x))
	if !is(n.Type, reflect.Interface) && !c.typedBySchema(n) {
		c.fail(x, "a value of type %s needs no type assertion", c.typeName(n.Type))
	}
	return c.assignable(n, ir.Any)
}

// typedBySchema reports whether n would have the type any if there were no schema.
func (c *Checker) typedBySchema(n *ir.Node) bool {
	return isSchemaField(n) || isResource(n.Type) || is(n.Type, reflect.Slice) && isResource(n.Type.Elem()) ||
		n.Op == ir.Index && c.typedBySchema(n.Args[0]) || n.Op == ir.Load && c.schemaVars[n.Var]
}

func (c *Checker) assert(x *syntax.Assert) *ir.Node {
	if x.Type == nil {
		c.fail(x, ".(type) belongs in a switch")
	}
	return &ir.Node{Op: ir.Assert, Pos: x.Pos, Args: []*ir.Node{c.dynamic(x.X)}, Type: c.testedType(x.Type)}
}
