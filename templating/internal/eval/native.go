package eval

import (
	"reflect"
	"slices"

	"github.com/platen-ingress/platen/templating/internal/ir"
	"github.com/platen-ingress/platen/templating/internal/memo"
)

func (c *compiler) native(n *ir.Node) code {
	if n.Native.Pure && !n.Native.Fresh {
		if x, ok := c.bound(n); ok {
			return x
		}
	}
	call := c.reflectedCall(n)
	return fromValue(n.Type, func(f *frame) reflect.Value { return call(f)[0] })
}

func (c *compiler) nativeTuple(n *ir.Node) func(*frame, []memo.Slot) {
	call := c.reflectedCall(n)
	return func(f *frame, out []memo.Slot) {
		for i, v := range call(f) {
			out[i] = classOf(n.Results[i]).pack(v)
		}
	}
}

func callGo(fn reflect.Value, args []reflect.Value) []reflect.Value {
	if fn.Type().IsVariadic() {
		return fn.CallSlice(args)
	}
	return fn.Call(args)
}

// callImpure comes before a call whose result may differ from one render to the next.
func (r *Run) callImpure(n *ir.Node, name string) {
	r.at = n
	r.Probe("the result of "+name, nil, nil)
}

// reflectedWork is what a call by reflection costs, in other calls.
const reflectedWork = 6

// reflectedCall compiles the call of a Go func of any signature.
func (c *compiler) reflectedCall(n *ir.Node) func(*frame) []reflect.Value {
	nodes, callee := n.Args, func(*frame) reflect.Value { return n.Native.Func }
	var signature reflect.Type
	if n.Flag {
		nodes, callee, signature = nodes[1:], c.owned(nodes[0]), nodes[0].Type
	} else {
		signature = n.Native.Func.Type()
	}
	var args []func(*frame) reflect.Value
	for _, arg := range nodes {
		args = append(args, c.reflected(arg))
	}
	if len(args) < signature.NumIn() {
		args = slices.Insert(args, slices.Index(slices.Collect(signature.Ins()), ir.Env), func(f *frame) reflect.Value { return f.r.env })
	}
	return func(f *frame) []reflect.Value {
		fn, values := callee(f), make([]reflect.Value, len(args))
		for i, arg := range args {
			values[i] = arg(f)
		}
		if f.r.calling(n); !n.Native.Pure {
			f.r.callImpure(n, n.Name)
		}
		f.r.Work += reflectedWork
		results := callGo(fn, values)
		if n.Native.Fresh {
			f.r.bornUnlessAmong(results[0], values)
		}
		return results
	}
}

func (r *Run) bornUnlessAmong(result reflect.Value, args []reflect.Value) {
	same := func(arg reflect.Value) bool {
		return arg.Kind() == result.Kind() && arg.UnsafePointer() == result.UnsafePointer()
	}
	if slices.ContainsFunc(args, same) {
		return
	}
	if result.Kind() == reflect.Slice {
		r.bornSlice(result)
	} else if !result.IsNil() {
		r.Born(result.UnsafePointer())
	}
}

// calling comes before each call of a Go function, which may panic.
func (r *Run) calling(n *ir.Node) {
	r.at = n
	r.step(n)
}

// bound compiles the call of a function with a common signature, without
// reflection, which would cost more than most such functions do.
func (c *compiler) bound(n *ir.Node) (_ code, ok bool) {
	switch fn := n.Native.Func.Interface().(type) {
	case func(any) string:
		if arg := n.Args[0]; n.Name == "tostring" && arg.Op == ir.Convert && arg.Args[0].Type == ir.String {
			return c.expr(arg.Args[0]), true
		}
		return call1(c, n, fn), true
	case func(any) bool:
		return call1(c, n, fn), true
	case func(any) int:
		return call1(c, n, fn), true
	case func(any) []any:
		return call1(c, n, fn), true
	case func(any) []string:
		return call1(c, n, fn), true
	case func(string) string:
		return call1(c, n, fn), true
	case func(string) bool:
		return call1(c, n, fn), true
	case func(any, any) any:
		return call2(c, n, fn), true
	case func(any, any) bool:
		return call2(c, n, fn), true
	case func(any, string) string:
		return call2(c, n, fn), true
	case func(any, ...string) any:
		return call2(c, n, func(v any, keys []string) any { return fn(v, keys...) }), true
	case func(string, string) bool:
		return call2(c, n, fn), true
	case func(string, string) int:
		return call2(c, n, fn), true
	case func(string, string) string:
		return call2(c, n, fn), true
	case func(string, string) []string:
		return call2(c, n, fn), true
	case func(string, ...any) string:
		return call2(c, n, func(s string, args []any) string { return fn(s, args...) }), true
	case func(string, string, string) string:
		return call3(c, n, fn), true
	case func(any, string, ...string) string:
		return call3(c, n, func(v any, s string, keys []string) string { return fn(v, s, keys...) }), true
	}
	return code{}, false
}

func call1[A, R any](c *compiler, n *ir.Node, fn func(A) R) code {
	a := argument[A](c, n.Args[0])
	return result(func(f *frame) R {
		a := a(f)
		f.r.calling(n)
		return fn(a)
	})
}

func call2[A, B, R any](c *compiler, n *ir.Node, fn func(A, B) R) code {
	a, b := argument[A](c, n.Args[0]), argument[B](c, n.Args[1])
	return result(func(f *frame) R {
		a, b := a(f), b(f)
		f.r.calling(n)
		return fn(a, b)
	})
}

func call3[A, B, C, R any](c *compiler, n *ir.Node, fn func(A, B, C) R) code {
	a, b, third := argument[A](c, n.Args[0]), argument[B](c, n.Args[1]), argument[C](c, n.Args[2])
	return result(func(f *frame) R {
		a, b, third := a(f), b(f), third(f)
		f.r.calling(n)
		return fn(a, b, third)
	})
}

// argument compiles n, of type T, for a function that will not change it.
func argument[T any](c *compiler, n *ir.Node) func(*frame) T {
	var get any
	switch any((*T)(nil)).(type) {
	case *string:
		get = c.expr(n).s
	case *any:
		get = c.expr(n).a
	case *[]string:
		get = listArgument[string](c, n)
	default:
		get = listArgument[any](c, n)
	}
	return get.(func(*frame) T)
}

func listArgument[T any](c *compiler, n *ir.Node) func(*frame) []T {
	if n.Op != ir.Composite || slices.Contains(n.Args, nil) {
		get := c.expr(n).v
		return func(f *frame) []T { return get(f).Interface().([]T) }
	}
	var elements []func(*frame) T
	for _, arg := range n.Args {
		elements = append(elements, argument[T](c, arg))
	}
	build := func(f *frame) []T {
		list := make([]T, len(elements))
		for i, element := range elements {
			list[i] = element(f)
		}
		return list
	}
	if slices.ContainsFunc(n.Args, func(arg *ir.Node) bool { return arg.Op != ir.Const }) {
		return build
	}
	list := build(nil)
	return func(*frame) []T { return list }
}

func result[R any](get func(*frame) R) code {
	switch get := any(get).(type) {
	case func(*frame) string:
		return code{s: get}
	case func(*frame) bool:
		return code{b: get}
	case func(*frame) any:
		return code{a: get}
	case func(*frame) int:
		return code{i: func(f *frame) int64 { return int64(get(f)) }}
	}
	return code{v: func(f *frame) reflect.Value { return reflect.ValueOf(get(f)) }}
}
