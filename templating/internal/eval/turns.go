package eval

import (
	"go/token"
	"reflect"
	"slices"

	"github.com/platen-ingress/platen/internal/value"
	"github.com/platen-ingress/platen/templating/internal/ir"
	"github.com/platen-ingress/platen/templating/internal/memo"
)

// A loopScope says how the body of a loop uses the variables outside it.
type loopScope struct {
	// read lists those whose values matter to it, and written those of them, in
	// the frame itself, that it may also assign.
	read, written []*ir.Var
	// writeOnly holds those that it only adds to.
	writeOnly map[*ir.Var]bool
}

// accumulates returns the variable that the assignment n adds to without looking
// at it, as v = append(v, x), v += x and v[k] = x do, and the operands.
func accumulates(n *ir.Node) (v *ir.Var, operands []*ir.Node) {
	left, right := n.Args[0], n.Args[1]
	switch {
	case isSelfAppend(n) && left.Var.Boxed:
		return left.Var, right.Args[1:]
	case ir.IsMapEntry(left) && left.Args[0].Op == ir.Load && classOf(left.Args[1].Type) != refClass && classOf(left.Args[1].Type) != anyClass:
		return left.Args[0].Var, []*ir.Node{left.Args[1], right}
	case left.Op == ir.Load && !left.Var.Boxed && right.Op == ir.Binary && right.Token == token.ADD &&
		right.Args[0].Var == left.Var && (left.Type == ir.Int || left.Type == ir.String):
		return left.Var, right.Args[1:]
	}
	return nil, nil
}

func (c *compiler) enterLoop(n *ir.Node) *loopScope {
	scope := &loopScope{writeOnly: make(map[*ir.Var]bool)}
	outside := func(v *ir.Var) bool {
		_, declared := c.locals[v]
		return v.Module == nil && (declared || slices.Contains(c.fn.free, v))
	}
	inFrame := func(v *ir.Var) bool { return v != nil && outside(v) && !isCell(v) && !c.addressed[v] }
	read, written := make(map[*ir.Var]bool), make(map[*ir.Var]bool)
	use := func(vars ...*ir.Var) {
		for _, v := range vars {
			if outside(v) && !read[v] {
				read[v], scope.read = true, append(scope.read, v)
			}
		}
	}
	var visit func(*ir.Node) bool
	visit = func(n *ir.Node) bool {
		switch {
		case n.Op == ir.Load:
			use(n.Var)
		case n.Op == ir.Closure:
			use(n.Func.Free...)
		case n.Op == ir.RenderNamed && n.Site.Scope != nil:
			use(n.Site.Scope.Free...)
		case n.Op == ir.Assign:
			written[rootVar(n.Args[0])] = true
			if v, operands := accumulates(n); inFrame(v) {
				scope.writeOnly[v] = true
				(&ir.Node{Args: operands}).Walk(visit)
				return false
			}
		}
		return true
	}
	(&ir.Node{Body: n.Body}).Walk(visit)
	for _, v := range scope.read {
		if delete(scope.writeOnly, v); written[v] && inFrame(v) {
			scope.written = append(scope.written, v)
		}
	}
	c.loops = append(c.loops, scope)
	return scope
}

// turns runs each turn of a loop as a region.
type turns struct {
	site memo.Site
	// batch is the site of a stretch of turns.
	batch  memo.Site
	body   stmt
	inputs []input
	// finals log the values that a turn leaves in the variables it may assign.
	finals []func(*frame)
}

// An input is a value that a region gets from outside.
type input struct {
	// at is its slot in the frame, or -1 if the function's closure holds it.
	at    int
	class class
	cell  func(*frame) *memo.Slot
}

func (c *compiler) leaveLoop(l *loop, scope *loopScope) *turns {
	t := &turns{body: l.body, site: memo.Site{Pos: l.node.Pos, What: "loop", Depth: len(c.loops)}}
	t.batch, c.loops = t.site, c.loops[:len(c.loops)-1]
	t.batch.What, t.batch.Batch = "batch of turns", true
	for i, at := range []int{l.key, l.elem} {
		if at >= 0 {
			t.inputs = append(t.inputs, input{at: at, class: classOf(l.node.Vars[i].Type)})
		}
	}
	for _, v := range scope.read {
		in := input{at: -1, class: classOf(v.Type)}
		if v.Owner == c.fn.source {
			in.at = c.local(v)
		}
		if v.Captured {
			in.class, in.cell = anyClass, c.slotOf(v)
		} else if v.Boxed {
			in.class = refClass
		}
		t.inputs = append(t.inputs, in)
	}
	for _, v := range scope.written {
		t.finals = append(t.finals, c.final(v))
	}
	if len(scope.written) == 0 && len(scope.writeOnly) == 0 {
		t.site.Redo = t.redo
	}
	return t
}

func hashInputs(h *memo.Hasher, f *frame, inputs []input) {
	for _, in := range inputs {
		if in.cell != nil {
			h.Cell(in.cell(f))
		} else {
			in.class.hash(h, &f.vars[in.at])
		}
	}
}

// A long loop over a store's objects is cut into batches, each a region, so that
// a replay looks up one batch instead of many turns. An object's serial decides
// whether a batch ends with it, so a new object changes only the batch it is in.
const (
	minBatchedLoop = 64
	batchSize      = 32 // on average
)

// batches runs a loop that has an element and no key.
func (t *turns) batches(f *frame, list reflect.Value, stretch func(from, to int) control) control {
	r, size := f.r, uint64(batchSize)
	if r.everyLoop {
		size = 3
	}
	var resource reflect.Type
	serial := func(i int) uint64 {
		v := list.Index(i)
		if v.Kind() == reflect.Interface {
			v = v.Elem()
		}
		if !v.IsValid() || v.Type() != resource && value.StampOf(v).Serial == 0 {
			return 0
		}
		resource = v.Type()
		return value.StampAt(v.UnsafePointer()).Serial
	}
	for from, to := 0, 0; from < list.Len(); from = to {
		h := r.Inputs(&t.batch, false)
		hashInputs(h, f, t.inputs[1:])
		for last := false; !last && to < list.Len(); to++ {
			n := serial(to)
			if n == 0 {
				return stretch(from, list.Len())
			}
			// Objects are numbered in any pattern, which the multiplication evens out.
			h.Int(int64(n))
			last = n*0x9E3779B97F4A7C15>>32%size == 0
		}
		o, reused := r.Enter(&t.batch, false, f)
		if !reused {
			o.Control = int(stretch(from, to))
			r.Leave(o, nil, false)
		}
		if o.Control != int(proceed) {
			return control(o.Control)
		}
	}
	return proceed
}

func (t *turns) run(f *frame) control {
	r := f.r
	hashInputs(r.Inputs(&t.site, false), f, t.inputs)
	if o, reused := r.Enter(&t.site, false, f); reused {
		return control(o.Control)
	}
	// The body may assign to the loop's own variables.
	var own [2]memo.Slot
	for i, in := range t.inputs[:min(len(own), len(t.inputs))] {
		if in.at >= 0 {
			own[i] = f.vars[in.at]
		}
	}
	ctl := t.body(f)
	for i := 0; i < len(t.finals) && !r.Tainted(); i++ {
		t.finals[i](f)
	}
	var saved []memo.Slot
	if t.site.Redo != nil && r.WantsInputs() {
		saved = make([]memo.Slot, len(t.inputs)+1)
		saved[len(t.inputs)].A = f.closure
		for i, in := range t.inputs {
			if i < len(own) {
				saved[i] = in.class.clean(&own[i])
			} else if in.at >= 0 {
				saved[i] = in.class.clean(&f.vars[in.at])
			}
		}
	}
	r.Leave(memo.Outcome{Control: int(ctl)}, saved, false)
	return ctl
}

func (t *turns) redo(p *memo.Pass, saved []memo.Slot) {
	r := p.Owner.(*Run)
	f := r.resume(saved[len(t.inputs)].A.(*closure))
	for i, in := range t.inputs {
		if in.at >= 0 {
			f.vars[in.at] = saved[i]
		}
	}
	t.run(f)
	r.depth--
}

// final compiles the logging of v's value.
func (c *compiler) final(v *ir.Var) func(*frame) {
	load := &ir.Node{Op: ir.Load, Type: v.Type, Var: v}
	get, set, k := c.staged(load), c.setter(load), classOf(v.Type)
	change := &memo.Change{Depth: c.declaredAt[v], Apply: func(f any, operands []memo.Slot) { set(f.(*frame), &operands[0]) }}
	return func(f *frame) { f.r.Log(change, f, k.clean(get(f))) }
}

// writeOnly returns how to replay the assignment n, if the loop that it is in
// only adds to its variable.
func (c *compiler) writeOnly(n *ir.Node) *memo.Change {
	v, _ := accumulates(n)
	if len(c.loops) == 0 || !c.loops[len(c.loops)-1].writeOnly[v] {
		return nil
	}
	change, at := &memo.Change{Depth: c.declaredAt[v]}, c.local(v)
	slot := func(f any) *memo.Slot { return &f.(*frame).vars[at] }
	switch t := v.Type; {
	case t == ir.Int:
		change.Apply = func(f any, operands []memo.Slot) { slot(f).N += operands[0].N }
	case t == ir.String:
		change.Apply = func(f any, operands []memo.Slot) {
			f.(*frame).r.grow(n, len(slot(f).S)+len(operands[0].S))
			slot(f).S += operands[0].S
		}
	case t.Kind() == reflect.Map:
		key, elem := classOf(t.Key()), classOf(t.Elem())
		change.Target = func(f any) any { return slot(f).V.Interface() }
		change.Apply = func(f any, operands []memo.Slot) {
			slot(f).V.SetMapIndex(key.unpack(t.Key(), &operands[0]), elem.unpack(t.Elem(), &operands[1]))
		}
	default:
		a := &appender{call: n.Args[1], class: classOf(t.Elem())}
		change.Apply = func(f any, operands []memo.Slot) { a.extend(f.(*frame).r, slot(f).V, operands) }
	}
	return change
}

// logged compiles the assignment n to log itself where a region needs that.
func (c *compiler) logged(n *ir.Node, change *memo.Change, plain stmt) stmt {
	_, nodes := accumulates(n)
	var intos []func(*frame, *memo.Slot)
	for _, operand := range nodes {
		// The operands are compiled a second time, with variables of their own.
		operand.Walk(func(n *ir.Node) bool {
			for _, v := range n.Vars {
				delete(c.locals, v)
			}
			return true
		})
		intos = append(intos, c.into(operand))
	}
	return func(f *frame) control {
		if !f.r.Logs(f, change.Depth) {
			return plain(f)
		}
		operands := make([]memo.Slot, len(intos))
		for i, into := range intos {
			into(f, &operands[i])
		}
		if !f.r.Log(change, f, operands...) {
			f.r.writeMap(n, reflect.ValueOf(change.Target(f)))
		}
		change.Apply(f, operands)
		return proceed
	}
}
