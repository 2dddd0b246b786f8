package check

import (
	"reflect"
	"slices"
	"strings"

	"github.com/platen-ingress/platen/templating/internal/ir"
	"github.com/platen-ingress/platen/templating/internal/syntax"
)

func (c *Checker) call(x *syntax.Call) *ir.Node {
	if t := c.asType(x.Func); t != nil {
		return c.conversion(x, t)
	}
	var sym *symbol
	var callee *ir.Node
	name := "this func"
	switch f := x.Func.(type) {
	case *syntax.Ident:
		name, sym = f.Name, c.lookup(f)
	case *syntax.Selector:
		if name, sym = f.Name, c.member(f); sym == nil {
			receiver := c.concrete(c.value(f.X))
			if n := c.methodCall(x, f, receiver); n != nil {
				return n
			}
			callee = c.selector(f, receiver)
		}
	}
	switch {
	case sym != nil && sym.builtin != nil:
		return sym.builtin(c, x, name)
	case sym != nil && sym.native != nil:
		return c.nativeCall(x, sym.native)
	case callee == nil:
		callee = c.value(x.Func)
	}
	n := &ir.Node{Op: ir.Call, Pos: x.Pos, Name: name}
	signature, skip := ir.Signature(callee.Type), 0
	if is(callee.Type, reflect.Func) {
		signature, skip = callee.Type, envParameters(callee.Type, 0)
		n.Op, n.Flag, n.Native = ir.CallNative, true, &ir.Native{Name: name}
	} else if signature == nil {
		e := syntax.Errorf(x.Pos, "cannot call a value of type %s", c.typeName(callee.Type))
		if hidden := c.universe.names[name]; sym != nil && hidden != nil && hidden != sym {
			e.Hint = "a variable hides the function " + name + "; rename the variable"
		} else if _, isMethod := x.Func.(*syntax.Selector); isMethod && callee.Type == ir.Any {
			e.Hint = "loose values have no methods; call a function, as in x | toUpper()"
		}
		panic(e)
	}
	n.Args = append([]*ir.Node{callee}, c.arguments(x, name, signature, skip)...)
	return withResults(n, signature)
}

func withResults(n *ir.Node, signature reflect.Type) *ir.Node {
	if signature.NumOut() == 1 {
		n.Type = signature.Out(0)
	} else if signature.NumOut() > 1 {
		n.Results = slices.Collect(signature.Outs())
	}
	return n
}

// envParameters returns 1 if parameter i of a Go func is its Env, else 0.
func envParameters(t reflect.Type, i int) int {
	if t.NumIn() > i && t.In(i) == ir.Env {
		return 1
	}
	return 0
}

// arguments checks a call's arguments against all but the first skip parameters.
// Those for a variadic parameter become one slice.
func (c *Checker) arguments(x *syntax.Call, name string, signature reflect.Type, skip int) (args []*ir.Node) {
	fixed := signature.NumIn() - skip
	packs := signature.IsVariadic() && !x.Spread
	if packs {
		fixed--
	}
	if x.Spread && !signature.IsVariadic() {
		c.fail(x, "%s does not take a list with ...", name)
	}
	if len(x.Args) < fixed || len(x.Args) > fixed && !packs {
		amount := "not enough"
		if len(x.Args) > fixed {
			amount = "too many"
		}
		var want []string
		for i := skip; i < signature.NumIn(); i++ {
			want = append(want, c.typeName(signature.In(i)))
		}
		if last := len(want) - 1; signature.IsVariadic() {
			want[last] = "..." + strings.TrimPrefix(want[last], "[]")
		}
		c.fail(x, "%s arguments for %s(%s): have %d", amount, name, strings.Join(want, ", "), len(x.Args))
	}
	for i, arg := range x.Args[:fixed] {
		args = append(args, c.as(arg, signature.In(skip+i)))
	}
	if packs {
		rest := zero(x.Pos, signature.In(skip+fixed))
		for _, arg := range x.Args[fixed:] {
			rest.Op, rest.Args = ir.Composite, append(rest.Args, c.as(arg, rest.Type.Elem()))
		}
		args = append(args, rest)
	}
	return args
}

// nativeCall checks a call of a Go function, or of a method if receiver is given.
func (c *Checker) nativeCall(x *syntax.Call, f *ir.Native, receiver ...*ir.Node) *ir.Node {
	if f.Name == "isNil" && len(x.Args) == 1 {
		c.guard(x.Args[0])
	}
	signature := f.Func.Type()
	args := c.arguments(x, f.Name, signature, len(receiver)+envParameters(signature, len(receiver)))
	c.checkLiterals(x, f.Check, args)
	if f.Name == "isNil" && f.Pure && args[0].Op == ir.Convert {
		switch v := args[0].Args[0]; {
		case isTable(v):
			return tableNil(v)
		case ir.StoreElem(v.Type) != nil, ir.Signature(v.Type) != nil: // structs to reflection
			return node(ir.IsNil, ir.Bool, v)
		}
	}
	n := &ir.Node{Op: ir.CallNative, Pos: x.Pos, Name: f.Name, Native: f, Args: append(receiver, args...)}
	return withResults(n, signature)
}

func (c *Checker) checkLiterals(x *syntax.Call, check func([]any) error, args []*ir.Node) {
	if check == nil {
		return
	}
	literals := make([]any, len(args))
	for i, arg := range args {
		literals[i] = literalValue(arg)
	}
	if err := check(literals); err != nil {
		panic(&syntax.Error{Pos: x.Pos, Message: err.Error(), Cause: err})
	}
}

// methodCall checks receiver.Name(…), or returns nil if there is no such method.
func (c *Checker) methodCall(x *syntax.Call, f *syntax.Selector, receiver *ir.Node) *ir.Node {
	switch t := receiver.Type; {
	case ir.StoreElem(t) != nil, t == ir.Any && slices.Contains(storeMethods, f.Name):
		return c.storeCall(x, receiver, f)
	case t == reflect.TypeFor[ir.Shared]():
		return c.sharedCall(x, f)
	}
	if _, ok := receiver.Type.MethodByName(f.Name); !ok && !is(receiver.Type, reflect.Interface, reflect.Pointer) {
		if _, ok := reflect.PointerTo(receiver.Type).MethodByName(f.Name); ok && c.markWritten(receiver, true) {
			receiver = node(ir.Address, reflect.PointerTo(receiver.Type), receiver)
		}
	}
	m, ok := receiver.Type.MethodByName(f.Name)
	if !ok {
		return nil
	}
	method, declared := c.methods[methodKey{receiver.Type, f.Name}]
	method.Name, method.Func = f.Name, m.Func
	if !declared {
		path := receiver.Type.PkgPath()
		method.Pure = receiver.Type == ir.Error || path == "time" || strings.HasSuffix(path, "/scriggo/builtin") ||
			strings.HasSuffix(path, "/templating/funcs")
	}
	if is(receiver.Type, reflect.Interface) {
		method.Func = interfaceMethod(receiver.Type, m)
	}
	return c.nativeCall(x, &method, receiver)
}

// interfaceMethod returns the method expression T.M, which reflection lacks for
// an interface type.
func interfaceMethod(t reflect.Type, m reflect.Method) reflect.Value {
	signature := reflect.FuncOf(append([]reflect.Type{t}, slices.Collect(m.Type.Ins())...), slices.Collect(m.Type.Outs()), m.Type.IsVariadic())
	return reflect.MakeFunc(signature, func(args []reflect.Value) []reflect.Value {
		if args[0].IsNil() {
			panic(syntax.Errorf(syntax.Pos{}, "cannot call %s on nil", m.Name))
		}
		if m.Type.IsVariadic() {
			return args[0].Method(m.Index).CallSlice(args[1:])
		}
		return args[0].Method(m.Index).Call(args[1:])
	})
}

func (c *Checker) sharedCall(x *syntax.Call, f *syntax.Selector) *ir.Node {
	var signature reflect.Type
	switch f.Name {
	case "Get":
		signature = reflect.TypeFor[func(string) any]()
	case "ComputeIfAbsent":
		factory := ir.FuncType(reflect.TypeFor[func() any]())
		signature = reflect.FuncOf([]reflect.Type{ir.String, factory}, []reflect.Type{ir.Any, ir.Bool}, false)
	default:
		panic(syntax.Errorf(f.Pos, "shared has no method %s", f.Name).WithHint("it has ComputeIfAbsent and Get"))
	}
	return c.builtinCall(x, "shared."+f.Name, signature)
}

// builtinCall checks a call of a function that the evaluator supplies.
func (c *Checker) builtinCall(x *syntax.Call, name string, signature reflect.Type) *ir.Node {
	return withResults(&ir.Node{Op: ir.Builtin, Pos: x.Pos, Name: name, Args: c.arguments(x, name, signature, 0)}, signature)
}
