package eval

import (
	"reflect"
	"slices"
	"unsafe"

	"github.com/platen-ingress/platen/templating/internal/ir"
	"github.com/platen-ingress/platen/templating/internal/memo"
)

// A variable lives in a slot of its function's frame or, if closures or other
// templates can reach it, in a cell: a slot of its own on the heap. Either way,
// one that is boxed keeps its value in addressable memory, in the slot's V.

func (c *compiler) newSlots(n int) int {
	c.fn.slots += n
	return c.fn.slots - n
}

func (c *compiler) newSlot() int { return c.newSlots(1) }

// local returns the index in the frame of one of this function's variables.
func (c *compiler) local(v *ir.Var) int {
	at, ok := c.locals[v]
	if !ok {
		at = c.newSlot()
		c.locals[v], c.declaredAt[v], v.Settled = at, len(c.loops), true
	}
	return at
}

func isCell(v *ir.Var) bool { return v.Captured || v.Module != nil }

// isShared reports whether v can be reached other than by naming it in its own
// function, so that writes to it must pass the barrier.
func (c *compiler) isShared(v *ir.Var) bool { return v.Assigned && (isCell(v) || c.addressed[v]) }

// slotOf compiles the finding of v's slot.
func (c *compiler) slotOf(v *ir.Var) func(*frame) *memo.Slot {
	switch {
	case v.Module != nil:
		m := c.program.module(v.Module)
		at := m.indexOf(v)
		return func(f *frame) *memo.Slot { return f.r.use(m).cell(at, v) }
	case v.Owner != c.fn.source:
		at := slices.Index(c.fn.free, v)
		return func(f *frame) *memo.Slot { return f.closure.cells[at] }
	}
	at := c.local(v)
	if v.Captured {
		return func(f *frame) *memo.Slot { return f.vars[at].A.(*memo.Slot) }
	}
	return func(f *frame) *memo.Slot { return &f.vars[at] }
}

func (c *compiler) load(n *ir.Node) code {
	v := n.Var
	if c.program.isStatic(v) {
		held := c.program.function(v.Func).alone.value(v.Type)
		return code{v: func(*frame) reflect.Value { return held }}
	}
	slot := c.slotOf(v)
	if v.Boxed {
		return fromValue(v.Type, func(f *frame) reflect.Value { return slot(f).V })
	}
	if isCell(v) {
		return fromSlot(v.Type, slot)
	}
	switch at := c.local(v); classOf(v.Type) {
	case intClass:
		return code{i: func(f *frame) int64 { return f.vars[at].N }}
	case stringClass:
		return code{s: func(f *frame) string { return f.vars[at].S }}
	case anyClass:
		return code{a: func(f *frame) any { return f.vars[at].A }}
	case refClass:
		return code{v: func(f *frame) reflect.Value { return f.vars[at].V }}
	default:
		return fromSlot(v.Type, slot)
	}
}

// memoryOf returns the address by which the barrier knows a shared variable.
func memoryOf(v *ir.Var, s *memo.Slot) unsafe.Pointer {
	if v.Boxed {
		return unsafe.Pointer(s.V.UnsafeAddr())
	}
	return unsafe.Pointer(s)
}

// setBox stores a value in a boxed variable. A slice loses its spare capacity,
// since the variable will append in place, and the array may be another's.
func setBox(k class, box reflect.Value, s *memo.Slot) {
	if k.set(box, s); box.Kind() == reflect.Slice {
		box.SetCap(box.Len())
	}
}

// binder compiles the making of a new instance of v from a value in a slot.
func (c *compiler) binder(v *ir.Var) func(*frame, *memo.Slot) {
	k, shared := classOf(v.Type), c.isShared(v)
	var keep func(f *frame, fresh memo.Slot) *memo.Slot
	if v.Module != nil {
		m := c.program.module(v.Module)
		at := m.indexOf(v)
		keep = func(f *frame, cell memo.Slot) *memo.Slot { return f.r.modules[m].state.declare(at, &cell) }
	} else if at := c.local(v); v.Captured {
		keep = func(f *frame, cell memo.Slot) *memo.Slot {
			f.vars[at].A = &cell
			return &cell
		}
	} else {
		keep = func(f *frame, fresh memo.Slot) *memo.Slot {
			f.vars[at] = fresh
			return &f.vars[at]
		}
	}
	return func(f *frame, initial *memo.Slot) {
		fresh := k.clean(initial)
		if v.Boxed {
			fresh = memo.Slot{V: reflect.New(v.Type).Elem()}
			setBox(k, fresh.V, initial)
		}
		// A hoisted function is assigned once, and is not marked for that.
		if s := keep(f, fresh); shared || v.Func != nil && isCell(v) {
			f.r.Born(memoryOf(v, s))
		}
	}
}

func isPlain(v *ir.Var) bool { return !isCell(v) && !v.Boxed }

func (c *compiler) declare(n *ir.Node) stmt {
	v := n.Var
	if c.program.isStatic(v) {
		return nil
	}
	if isPlain(v) {
		if n.Args[0].Var == v {
			return nil // the next turn's copy of a loop variable that nothing holds on to
		}
		return c.setLocal(v, n.Args[0])
	}
	get, bind := c.staged(n.Args[0]), c.binder(v)
	return func(f *frame) control {
		bind(f, get(f))
		return proceed
	}
}

func (c *compiler) setLocal(v *ir.Var, n *ir.Node) stmt {
	into, at := c.into(n), c.local(v)
	return func(f *frame) control {
		into(f, &f.vars[at])
		return proceed
	}
}

// writable compiles the finding of v's slot for a write, with the barrier.
func (c *compiler) writable(n *ir.Node) func(*frame) *memo.Slot {
	v := n.Var
	slot := c.slotOf(v)
	if !isCell(v) && !c.addressed[v] {
		return slot
	}
	return func(f *frame) *memo.Slot {
		s := slot(f)
		if f.r.Recording() {
			f.r.write(n, memoryOf(v, s), memoryOf(v, s))
		}
		return s
	}
}

// setter compiles the assignment to the variable that n loads.
func (c *compiler) setter(n *ir.Node) func(*frame, *memo.Slot) {
	slot, k := c.writable(n), classOf(n.Type)
	if n.Var.Boxed {
		return func(f *frame, s *memo.Slot) { setBox(k, slot(f).V, s) }
	}
	return func(f *frame, s *memo.Slot) { *slot(f) = k.clean(s) }
}

// rootVar returns the variable of which n is a part, if n follows no pointer.
func rootVar(n *ir.Node) *ir.Var {
	for (n.Op == ir.Field || n.Op == ir.Index) && (n.Args[0].Type.Kind() == reflect.Struct || n.Args[0].Type.Kind() == reflect.Array) {
		n = n.Args[0]
	}
	if n.Op == ir.Load {
		return n.Var
	}
	return nil
}

// findAddressed notes the variables to which body makes a pointer or a slice.
func (c *compiler) findAddressed(body []*ir.Node) {
	(&ir.Node{Body: body}).Walk(func(n *ir.Node) bool {
		if n.Op == ir.Address || n.Op == ir.Slice && n.Args[0].Type.Kind() == reflect.Array {
			c.addressed[rootVar(n.Args[0])] = true
		}
		return true
	})
}
