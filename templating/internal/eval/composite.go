package eval

import (
	"reflect"

	"github.com/platen-ingress/platen/templating/internal/ir"
	"github.com/platen-ingress/platen/templating/internal/memo"
)

func (c *compiler) composite(n *ir.Node) func(*frame) reflect.Value {
	if n.Type.Kind() == reflect.Map {
		return c.mapLiteral(n)
	}
	type element struct {
		at    int
		class class
		get   func(*frame) *memo.Slot
	}
	var elements []element
	for i, arg := range n.Args {
		if arg != nil {
			elements = append(elements, element{i, classOf(arg.Type), c.staged(arg)})
		}
	}
	t, length, part := n.Type, len(n.Args), reflect.Value.Index
	if t.Kind() == reflect.Struct {
		part = reflect.Value.Field
	}
	return func(f *frame) (v reflect.Value) {
		if t.Kind() == reflect.Slice {
			v = f.r.newSlice(t, length, length)
		} else {
			v = reflect.New(t).Elem()
		}
		for _, e := range elements {
			s := e.get(f)
			e.class.set(part(v, e.at), s)
		}
		return v
	}
}

func (r *Run) newSlice(t reflect.Type, length, capacity int) reflect.Value {
	v := reflect.MakeSlice(t, length, capacity)
	r.bornSlice(v)
	return v
}

func (r *Run) bornSlice(v reflect.Value) {
	if r.program.writesElements.Load() && v.Cap() > 0 {
		r.Born(v.UnsafePointer())
	}
}

func (c *compiler) mapLiteral(n *ir.Node) func(*frame) reflect.Value {
	var sets []func(*frame, reflect.Value)
	for i := 0; i < len(n.Args); i += 2 {
		if n.Type == ir.Object {
			key, elem := c.expr(n.Args[i]).s, c.expr(n.Args[i+1]).a
			sets = append(sets, func(f *frame, m reflect.Value) { m.Interface().(map[string]any)[key(f)] = elem(f) })
		} else {
			key, elem := c.mapKey(n.Args[i]), c.reflected(n.Args[i+1])
			sets = append(sets, func(f *frame, m reflect.Value) { m.SetMapIndex(key(f), elem(f)) })
		}
	}
	return func(f *frame) reflect.Value {
		m := reflect.MakeMapWithSize(n.Type, len(sets))
		for _, set := range sets {
			set(f, m)
		}
		f.r.Born(m.UnsafePointer())
		return m
	}
}

func (c *compiler) address(n *ir.Node) code {
	arg := n.Args[0]
	if arg.Op != ir.Composite && arg.Op != ir.Const {
		place := c.place(arg)
		return code{v: func(f *frame) reflect.Value { return place(f).Addr() }}
	}
	get := c.reflected(arg)
	return code{v: func(f *frame) reflect.Value {
		v := get(f)
		if !v.CanAddr() {
			p := reflect.New(arg.Type).Elem()
			p.Set(v)
			v = p
		}
		p := v.Addr()
		f.r.Born(p.UnsafePointer())
		return p
	}}
}

func (c *compiler) makeCall(n *ir.Node) func(*frame) reflect.Value {
	var sizes []func(*frame) int64
	for _, arg := range n.Args {
		sizes = append(sizes, c.expr(arg).i)
	}
	return func(f *frame) reflect.Value {
		length := 0
		for i, get := range sizes {
			size := int(get(f))
			if size < length {
				fail(n, "a size given to make is negative, or a capacity is below the length")
			}
			if f.r.allocate(n, size, n.Type.Elem()); i == 0 {
				length = size
			}
		}
		if n.Type.Kind() == reflect.Slice {
			return f.r.newSlice(n.Type, length, length)
		}
		m := reflect.MakeMap(n.Type)
		f.r.Born(m.UnsafePointer())
		return m
	}
}
