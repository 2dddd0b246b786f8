package eval

import (
	"reflect"
	"unsafe"

	"github.com/platen-ingress/platen/internal/value"
	"github.com/platen-ingress/platen/templating/internal/ir"
	"github.com/platen-ingress/platen/templating/internal/memo"
	"github.com/platen-ingress/platen/templating/internal/syntax"
)

// write is the barrier before a write to address, within the container at start.
func (r *Run) write(n *ir.Node, start, address unsafe.Pointer) {
	switch owner := r.Write(start, address).(type) {
	case *ir.Store:
		panic(syntax.Errorf(n.Pos, "objects of the store %s are read-only", owner.Name).
			WithHint("change a copy, or use jsonpathSet, whose writes last for this render"))
	case *ir.Global:
		r.program.copyGlobal[owner.Index].Store(true)
		panic(restart{})
	}
}

// writeAll is the barrier for a whole map, slice or pointer's target.
func (r *Run) writeAll(n *ir.Node, v reflect.Value) {
	if v.Kind() != reflect.Slice || v.Len() > 0 {
		r.write(n, v.UnsafePointer(), v.UnsafePointer())
	}
}

// place compiles n to addressable memory, which it does not write to.
func (c *compiler) place(n *ir.Node) func(*frame) reflect.Value { return c.memory(n, false) }

// memory compiles n to addressable memory. If writes is set, that has passed
// the barrier.
func (c *compiler) memory(n *ir.Node, writes bool) func(*frame) reflect.Value {
	if n.Op == ir.Load {
		slot := c.slotOf(n.Var)
		if writes {
			slot = c.writable(n)
		}
		return func(f *frame) reflect.Value { return slot(f).V }
	}
	base := n.Args[0]
	inner := base.Type.Kind() == reflect.Struct || base.Type.Kind() == reflect.Array
	var get func(*frame) reflect.Value
	if inner {
		get = c.memory(base, writes)
	} else {
		get = c.owned(base)
	}
	var index func(*frame) int64
	if n.Op == ir.Index {
		index = c.expr(n.Args[1]).i
		c.program.writesElements.Store(true)
	}
	return func(f *frame) reflect.Value {
		container := get(f)
		v := reflect.Indirect(container)
		switch {
		case n.Op == ir.Index:
			v = v.Index(inRange(n, index(f), v.Len()))
		case !v.IsValid() && n.Op == ir.Field:
			nilField(n)
		case !v.IsValid():
			fail(n, "the pointer is nil")
		case n.Op == ir.Field:
			v = v.FieldByIndex(n.Index)
		}
		if writes && !inner && v.Type().Size() > 0 {
			f.r.write(n, container.UnsafePointer(), unsafe.Pointer(v.UnsafeAddr()))
		}
		return v
	}
}

func (c *compiler) assign(n *ir.Node) stmt {
	plain := c.assignment(n)
	if change := c.writeOnly(n); change != nil {
		return c.logged(n, change, plain)
	}
	return plain
}

func (c *compiler) assignment(n *ir.Node) stmt {
	left, right := n.Args[0], n.Args[1]
	switch {
	case left.Op == ir.Load && c.program.isStatic(left.Var):
		return nil
	case left.Op == ir.Load && isPlain(left.Var):
		return c.setLocal(left.Var, right)
	case isSelfAppend(n) && left.Var.Boxed && !c.addressed[left.Var]:
		return c.appendInPlace(n)
	case left.Op == ir.DynIndex:
		return c.dynamicAssign(left, right)
	case ir.IsMapEntry(left):
		return c.mapAssign(left, right)
	}
	get, k := c.staged(right), classOf(right.Type)
	if left.Op == ir.Load {
		set := c.setter(left)
		return func(f *frame) control {
			set(f, get(f))
			return proceed
		}
	}
	target := c.memory(left, true)
	return func(f *frame) control {
		s := get(f)
		k.set(target(f), s)
		return proceed
	}
}

// isSelfAppend reports whether the assignment n is v = append(v, …).
func isSelfAppend(n *ir.Node) bool {
	left, right := n.Args[0], n.Args[1]
	return left.Op == ir.Load && right.Op == ir.Builtin && right.Name == "append" && right.Args[0].Var == left.Var
}

// writeMap is the barrier before an entry of m is set.
func (r *Run) writeMap(n *ir.Node, m reflect.Value) {
	if m.IsNil() {
		panic(syntax.Errorf(n.Pos, "cannot set an entry of a nil map").WithHint("start it as map[K]V{}"))
	}
	r.at = n
	value.CheckElements(m.Len())
	r.writeAll(n, m)
}

func (c *compiler) mapAssign(left, right *ir.Node) stmt {
	get := c.owned(left.Args[0])
	if left.Args[0].Type == ir.Object {
		key, elem := c.expr(left.Args[1]).s, c.expr(right).a
		return func(f *frame) control {
			m, key, elem := get(f), key(f), elem(f)
			f.r.writeMap(left, m)
			m.Interface().(map[string]any)[key] = elem
			return proceed
		}
	}
	key, elem := c.mapKey(left.Args[1]), c.reflected(right)
	return func(f *frame) control {
		m, key, elem := get(f), key(f), elem(f)
		f.r.writeMap(left, m)
		m.SetMapIndex(key, elem)
		return proceed
	}
}

func (c *compiler) dynamicAssign(left, right *ir.Node) stmt {
	base, key, elem := c.expr(left.Args[0]).a, c.expr(left.Args[1]).a, c.expr(right).a
	if k := left.Args[1]; k.Op != ir.Convert || k.Args[0].Type != ir.String {
		c.program.writesElements.Store(true)
	}
	return func(f *frame) control {
		base, key, elem := base(f), key(f), elem(f)
		v := reflect.ValueOf(base)
		var target reflect.Value
		switch f.r.at = left; v.Kind() {
		case reflect.Map:
			f.r.writeMap(left, v)
			v.SetMapIndex(dynamicKey(left, key, v), mustCoerce(right, elem, v.Type().Elem()))
			return proceed
		case reflect.Slice:
			target = v.Index(inRange(left, mustCoerce(left, key, ir.Int).Int(), v.Len()))
		case reflect.Pointer:
			if v.Elem().Kind() == reflect.Struct {
				if field := value.StructOf(v.Type().Elem()).Field(value.String(key)); field != nil {
					target = v.Elem().FieldByIndex(field.Index)
				}
			}
		default:
		}
		if !target.IsValid() {
			fail(left, "cannot assign to a part of %s; a store's objects are read-only, except to jsonpathSet", describe(base))
		}
		f.r.write(left, v.UnsafePointer(), unsafe.Pointer(target.UnsafeAddr()))
		target.Set(mustCoerce(right, elem, target.Type()))
		return proceed
	}
}

// An appender adds the operands of one call of append to a slice.
type appender struct {
	call  *ir.Node
	class class
	// The operands are staged in count slots from first on.
	first, count int
	intos        []func(*frame, *memo.Slot)
}

func (c *compiler) appender(call *ir.Node) *appender {
	a := &appender{call: call, class: classOf(call.Type.Elem()), count: len(call.Args) - 1}
	a.first = c.newSlots(a.count)
	for _, arg := range call.Args[1:] {
		a.intos = append(a.intos, c.into(arg))
	}
	return a
}

func (a *appender) operands(f *frame) []memo.Slot {
	operands := f.vars[a.first : a.first+a.count]
	for i, into := range a.intos {
		into(f, &operands[i])
	}
	return operands
}

// extend appends to the addressable slice list, in place if it has room.
func (a *appender) extend(r *Run, list reflect.Value, operands []memo.Slot) {
	length, more := list.Len(), len(operands)
	if a.call.Flag {
		more = operands[0].V.Len()
	}
	if length+more > list.Cap() {
		r.allocate(a.call, length+more, a.call.Type.Elem())
		list.Grow(more)
		r.bornSlice(list)
	}
	if list.SetLen(length + more); a.call.Flag {
		reflect.Copy(list.Slice(length, length+more), operands[0].V)
		return
	}
	for i := range operands {
		a.class.set(list.Index(length+i), &operands[i])
	}
}

func (c *compiler) appendInPlace(n *ir.Node) stmt {
	a, slot := c.appender(n.Args[1]), c.writable(n.Args[0])
	return func(f *frame) control {
		operands := a.operands(f)
		a.extend(f.r, slot(f).V, operands)
		return proceed
	}
}

// appendCall compiles append as an expression. It extends an array in place
// only if this render made the array and the slice ends where its use does. So
// it never overwrites what another slice shows, yet costs what Go's does.
func (c *compiler) appendCall(n *ir.Node) func(*frame) reflect.Value {
	get, a := c.owned(n.Args[0]), c.appender(n)
	return func(f *frame) reflect.Value {
		r, list := f.r, reflect.New(n.Type).Elem()
		list.Set(get(f))
		operands := a.operands(f)
		if used, ok := r.tails[list.UnsafePointer()]; ok && used == list.Len() {
			delete(r.tails, list.UnsafePointer())
		} else {
			list.SetCap(list.Len())
		}
		if a.extend(r, list, operands); list.Cap() > list.Len() {
			if r.tails == nil || len(r.tails) >= maxTails {
				r.tails = make(map[unsafe.Pointer]int)
			}
			r.tails[list.UnsafePointer()] = list.Len()
		}
		return list
	}
}

// maxTails bounds Run.tails. Forgetting an array costs one copy.
const maxTails = 8192
