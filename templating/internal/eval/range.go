package eval

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/platen-ingress/platen/internal/value"
	"github.com/platen-ingress/platen/templating/internal/ir"
	"github.com/platen-ingress/platen/templating/internal/memo"
)

// A loop is a compiled range statement.
type loop struct {
	node *ir.Node
	// Each turn's key and element go in these slots, or nowhere if one is -1.
	key, elem int
	// body declares the loop's variables from those slots, and runs.
	body stmt
	// turns is nil if a turn is never a region.
	turns *turns
}

// minRegionLoop is the length from which each turn of a loop is a region. To run
// a shorter loop again costs little more than to look its turns up.
const minRegionLoop = 8

func (c *compiler) rangeStmt(n *ir.Node) stmt {
	over, otherwise := n.Args[0], c.block(n.Else)
	var get func(*frame) reflect.Value
	if classOf(over.Type) == anyClass {
		boxed := c.expr(over).a
		get = func(f *frame) reflect.Value { return reflect.ValueOf(boxed(f)) }
	} else {
		get = c.reflected(over)
	}
	l, stable := c.loop(n), hasStableElements(over)
	dynamic := over.Type == ir.Any
	return func(f *frame) control {
		var ctl control
		ran := false
		switch v := get(f); v.Kind() {
		case reflect.Invalid:
		case reflect.Slice, reflect.Array:
			ctl, ran = l.overList(f, v, dynamic, stable), v.Len() > 0
		case reflect.Map, reflect.Struct, reflect.Pointer:
			ctl, ran = l.overMap(f, v, dynamic)
		default:
			if dynamic {
				fail(n, "cannot range over a value of type %s", typeName(v.Type()))
			}
			ctl, ran = l.overScalar(f, v)
		}
		if !ran {
			return otherwise(f)
		}
		return ctl
	}
}

func (c *compiler) loop(n *ir.Node) *loop {
	l := &loop{node: n}
	var scope *loopScope
	if !n.Lowered {
		scope = c.enterLoop(n)
	}
	var prologue []stmt
	slotFor := func(v *ir.Var) int {
		if v == nil {
			return -1
		}
		if isPlain(v) {
			return c.local(v)
		}
		at, bind := c.newSlot(), c.binder(v)
		prologue = append(prologue, func(f *frame) control {
			bind(f, &f.vars[at])
			return proceed
		})
		return at
	}
	l.key, l.elem = slotFor(n.Vars[0]), slotFor(n.Vars[1])
	l.body = sequence(append(prologue, c.stmts(n.Body)...))
	if scope != nil {
		l.turns = c.leaveLoop(l, scope)
	}
	return l
}

// runner returns what runs each turn of a loop of the given length.
func (l *loop) runner(r *Run, length int) stmt {
	switch {
	case r.trace != nil:
		return r.trace.turns(l)
	case l.turns != nil && r.Recording() && (length >= minRegionLoop || r.everyLoop):
		return l.turns.run
	}
	return l.body
}

func (l *loop) overList(f *frame, list reflect.Value, dynamic, stable bool) control {
	run, k := l.runner(f.r, list.Len()), classOf(list.Type().Elem())
	var anys []any
	if list.Type() == ir.Anys && !list.CanAddr() {
		anys = list.Interface().([]any)
	}
	// stretch runs some turns, and returns how the last one that stops the loop ended.
	stretch := func(from, to int) control {
		for i := from; i < to; i++ {
			f.r.step(l.node)
			if l.key >= 0 {
				if key := &f.vars[l.key]; dynamic {
					key.A = i
				} else {
					key.N = int64(i)
				}
			}
			if l.elem >= 0 {
				switch elem := &f.vars[l.elem]; {
				case anys != nil:
					elem.A = anys[i]
				case dynamic:
					elem.A = value.Box(list.Index(i))
				case k == stringClass:
					elem.S = list.Index(i).String()
				case k == refClass && stable:
					elem.V = list.Index(i)
				default:
					*elem = k.pack(list.Index(i))
				}
			}
			if ctl := run(f); ctl != proceed && ctl != continuing(l.node.Target) {
				return ctl
			}
		}
		return proceed
	}
	var ctl control
	if f.r.Recording() && l.turns != nil && l.key < 0 && l.elem >= 0 && (list.Len() >= minBatchedLoop || f.r.everyLoop) {
		ctl = l.turns.batches(f, list, stretch)
	} else {
		ctl = stretch(0, list.Len())
	}
	ctl, _ = afterTurn(l.node, ctl)
	return ctl
}

// overMap ranges over a map in the order of its keys, or over an object's fields.
func (l *loop) overMap(f *frame, m reflect.Value, dynamic bool) (_ control, ran bool) {
	if f.r.at = l.node; m.Kind() != reflect.Map {
		object, ok := loosened(value.Box(m), ir.Object)
		if !ok && !value.IsNil(m.Interface()) {
			fail(l.node, "cannot range over a value of type %s", typeName(m.Type()))
		} else if !ok {
			return proceed, false
		}
		m = object
	}
	if m.Len() == 0 {
		return proceed, false
	}
	keys := m.MapKeys()
	slices.SortFunc(keys, compareKeys)
	run, keyClass, elemClass := l.runner(f.r, len(keys)), classOf(m.Type().Key()), classOf(m.Type().Elem())
	if dynamic {
		keyClass, elemClass = anyClass, anyClass
	}
	for _, key := range keys {
		f.r.step(l.node)
		elem := m.MapIndex(key)
		if !elem.IsValid() {
			continue // an earlier turn deleted it
		}
		if dynamic && l.node.Flag {
			elem = key
		}
		if l.key >= 0 {
			f.vars[l.key] = keyClass.pack(key)
		}
		if l.elem >= 0 {
			f.vars[l.elem] = elemClass.pack(elem)
		}
		if ctl, stop := afterTurn(l.node, run(f)); stop {
			return ctl, true
		}
	}
	return proceed, true
}

func compareKeys(a, b reflect.Value) int {
	if a.Kind() == reflect.String {
		return cmp.Compare(a.String(), b.String())
	}
	x, y := a.Interface(), b.Interface()
	_, isNumber := value.AsNumber(x)
	_, otherIsNumber := value.AsNumber(y)
	return cmp.Or(int(bit(otherIsNumber)-bit(isNumber)), value.Compare(x, y), cmp.Compare(describe(x), describe(y)))
}

// overScalar ranges over the runes of a string, or up to a number.
func (l *loop) overScalar(f *frame, v reflect.Value) (ctl control, ran bool) {
	turn := func(key, elem int64) (stop bool) {
		f.r.step(l.node)
		if l.key >= 0 {
			f.vars[l.key] = memo.Slot{N: key}
		}
		if l.elem >= 0 {
			f.vars[l.elem] = memo.Slot{N: elem}
		}
		ctl, stop = afterTurn(l.node, l.body(f))
		ran = true
		return stop
	}
	if v.Kind() == reflect.String {
		for i, r := range v.String() {
			if turn(int64(i), int64(r)) {
				break
			}
		}
		return ctl, ran
	}
	for i := range integerOf(v) {
		if turn(i, 0) {
			break
		}
	}
	return ctl, ran
}
