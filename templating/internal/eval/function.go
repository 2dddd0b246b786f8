package eval

import (
	"reflect"
	"slices"
	"unsafe"

	"github.com/platen-ingress/platen/templating/internal/ir"
	"github.com/platen-ingress/platen/templating/internal/memo"
	"github.com/platen-ingress/platen/templating/internal/syntax"
)

// A function is a compiled template, macro or func literal. Its frame starts
// with its arguments and then its results.
type function struct {
	source *ir.Func
	// free lists the variables that its closures hold.
	free    []*ir.Var
	params  []class
	results int
	slots   int
	body    func(*frame)
	site    *memo.Site
	// alone is its only closure, if it has no free variables.
	alone *closure
}

// A closure is a func value.
type closure struct {
	// self is the memory that the value's reflect.Value points to.
	self  ir.Callable
	fn    *function
	cells []*memo.Slot
}

func newClosure(fn *function, cells []*memo.Slot) *closure {
	c := &closure{fn: fn, cells: cells}
	c.self = c
	return c
}

func (c *closure) Source() *ir.Func     { return c.fn.source }
func (c *closure) Code() unsafe.Pointer { return unsafe.Pointer(c.fn) }
func (c *closure) Cells() []*memo.Slot  { return c.cells }

// value returns c as a value of t, an [ir.FuncType], whose layout is self's.
func (c *closure) value(t reflect.Type) reflect.Value {
	return detach(reflect.NewAt(t, unsafe.Pointer(&c.self)).Elem())
}

// A frame is one call in progress.
type frame struct {
	r       *Run
	closure *closure
	vars    []memo.Slot
	// call is nil until the arguments have been evaluated.
	call *ir.Node
}

func (g *frame) results() []memo.Slot {
	return g.vars[len(g.closure.fn.params):][:g.closure.fn.results]
}

// A compiler compiles one function.
type compiler struct {
	program *Program
	fn      *function
	locals  map[*ir.Var]int
	// declaredAt counts the loops around each local's declaration.
	declaredAt map[*ir.Var]int
	addressed  map[*ir.Var]bool
	loops      []*loopScope
}

// function returns the compiled form of source, which may be still in the making.
func (p *Program) function(source *ir.Func) *function {
	if fn := p.functions[source]; fn != nil {
		return fn
	}
	fn := &function{source: source, results: len(source.Results)}
	p.functions[source] = fn
	if fn.free = slices.DeleteFunc(slices.Clone(source.Free), p.isStatic); len(fn.free) == 0 {
		fn.alone = newClosure(fn, nil)
	}
	fn.site = &memo.Site{Pos: source.Pos, What: source.Name, Redo: redoCall}
	if source.Prints {
		fn.results = 1
	}
	c := &compiler{
		program: p, fn: fn,
		locals: make(map[*ir.Var]int), declaredAt: make(map[*ir.Var]int), addressed: make(map[*ir.Var]bool),
	}
	c.findAddressed(source.Body)
	c.newSlots(len(source.Params) + fn.results)
	var before, after []stmt
	for i, v := range source.Params {
		fn.params = append(fn.params, classOf(v.Type))
		// The arguments stay as they came, for a region to save.
		if v.Settled = true; isPlain(v) && !v.Assigned {
			c.locals[v] = i
		} else {
			bind := c.binder(v)
			before = append(before, func(f *frame) control { bind(f, &f.vars[i]); return proceed })
		}
	}
	for i, v := range source.Results {
		at, zero := len(source.Params)+i, zeroSlot(v)
		if v.Settled = true; isPlain(v) {
			c.locals[v] = at
			before = append(before, func(f *frame) control { f.vars[at] = zero; return proceed })
			continue
		}
		bind, into := c.binder(v), c.into(&ir.Node{Op: ir.Load, Type: v.Type, Var: v})
		before = append(before, func(f *frame) control { bind(f, &zero); return proceed })
		after = append(after, func(f *frame) control { into(f, &f.vars[at]); return proceed })
	}
	body := sequence(append(before, c.stmts(source.Body)...))
	fn.body = func(f *frame) {
		body(f)
		for _, s := range after {
			s(f)
		}
	}
	return fn
}

// closure compiles n, which has a func type.
func (c *compiler) closure(n *ir.Node) func(*frame) *closure {
	source := n.Func
	if n.Op == ir.Load && c.program.isStatic(n.Var) {
		source = n.Var.Func
	} else if n.Op != ir.Closure {
		get := c.expr(n).v
		return func(f *frame) *closure {
			cl, _ := get(f).Field(1).Interface().(*closure)
			return cl
		}
	}
	fn := c.program.function(source)
	if fn.alone != nil {
		return func(*frame) *closure { return fn.alone }
	}
	var slots []func(*frame) *memo.Slot
	for _, v := range fn.free {
		slots = append(slots, c.slotOf(v))
	}
	return func(f *frame) *closure {
		cells := make([]*memo.Slot, len(slots))
		for i, slot := range slots {
			cells[i] = slot(f)
		}
		return newClosure(fn, cells)
	}
}

// push returns a frame for a call of cl at n. The caller decrements r.depth.
func (r *Run) push(cl *closure, n *ir.Node) *frame {
	if cl == nil {
		panic(syntax.Errorf(n.Pos, "the func is nil").WithHint("a macro that uses variables can be called only below its declaration"))
	}
	if r.step(n); r.depth >= r.program.limits.Depth {
		fail(n, "calls and renders are nested more than %d deep", r.program.limits.Depth)
	}
	if r.depth == len(r.frames) {
		r.frames = append(r.frames, &frame{r: r})
	}
	g := r.frames[r.depth]
	r.depth++
	if g.closure, g.call = cl, nil; len(g.vars) < cl.fn.slots {
		g.vars = make([]memo.Slot, cl.fn.slots)
	}
	return g
}

// resume returns a frame in which a region of cl's function can run alone.
func (r *Run) resume(cl *closure) *frame {
	clear(r.modules)
	r.at = &ir.Node{Pos: cl.fn.source.Pos}
	return r.push(cl, r.at)
}

// run runs the frame, whose arguments are set, and pops it. If it prints its
// result and asValue is set, the text becomes its first result.
func (g *frame) run(call *ir.Node, asValue bool) *frame {
	r, fn := g.r, g.closure.fn
	g.call = call
	hide, start := asValue && fn.source.Prints, len(r.Out)
	switch {
	case r.trace != nil:
		r.trace.enter(r, g)
		fn.body(g)
		r.trace.leave(r, g, hide)
	case fn.source.Region && r.Recording():
		g.region(hide, false)
	default:
		fn.body(g)
	}
	if hide {
		g.results()[0].S, r.Out = string(r.Out[start:]), r.Out[:start]
	}
	r.depth--
	return g
}

// region runs the frame as a region. keep is as for [memo.Pass.Leave].
func (g *frame) region(hide, keep bool) {
	r, fn := g.r, g.closure.fn
	h := r.Inputs(fn.site, hide)
	h.Closure(g.closure)
	for i, k := range fn.params {
		k.hash(h, &g.vars[i])
	}
	returns := len(fn.source.Results) > 0
	o, reused := r.Enter(fn.site, hide, nil)
	if reused {
		if returns {
			g.results()[0] = o.Result
		}
		return
	}
	if fn.body(g); returns {
		o = memo.Outcome{Result: classOf(fn.source.Results[0].Type).clean(&g.results()[0]), HasResult: true}
	}
	var saved []memo.Slot
	if !hide && r.WantsInputs() {
		saved = make([]memo.Slot, len(fn.params)+1)
		saved[len(fn.params)].A = g.closure
		for i, k := range fn.params {
			saved[i] = k.clean(&g.vars[i])
		}
	}
	r.Leave(o, saved, keep)
}

func redoCall(p *memo.Pass, saved []memo.Slot) {
	r, args := p.Owner.(*Run), saved[:len(saved)-1]
	g := r.resume(saved[len(args)].A.(*closure))
	copy(g.vars, args)
	g.region(false, true)
	r.depth--
}

// call compiles the call of a func value. The frame that it returns holds the
// results until the next call.
func (c *compiler) call(n *ir.Node) func(f *frame, asValue bool) *frame {
	callee := c.closure(n.Args[0])
	var args []func(*frame, *memo.Slot)
	for _, arg := range n.Args[1:] {
		args = append(args, c.into(arg))
	}
	return func(f *frame, asValue bool) *frame {
		g := f.r.push(callee(f), n)
		for i, arg := range args {
			arg(f, &g.vars[i])
		}
		return g.run(n, asValue)
	}
}

func (c *compiler) callResult(n *ir.Node) func(*frame) *memo.Slot {
	call := c.call(n)
	return func(f *frame) *memo.Slot { return &call(f, true).results()[0] }
}

// goFunc returns cl as a Go func of n's type, for use during this render.
func (r *Run) goFunc(n *ir.Node, cl *closure) reflect.Value {
	if cl == nil {
		return reflect.Zero(n.Type)
	}
	return reflect.MakeFunc(n.Type, func(args []reflect.Value) (results []reflect.Value) {
		at, g := r.at, r.push(cl, n)
		for i, arg := range args {
			g.vars[i] = cl.fn.params[i].pack(arg)
		}
		for i, s := range g.run(n, true).results() {
			results = append(results, classOf(n.Type.Out(i)).unpack(n.Type.Out(i), &s))
		}
		r.at = at
		return results
	})
}

// wrapperFor returns a function that calls the Go func in its closure's only
// cell. n converts that func to a template's.
func wrapperFor(n *ir.Node) *function {
	t := n.Args[0].Type
	fn := &function{source: &ir.Func{Name: "func", Pos: n.Pos}, results: t.NumOut(), slots: t.NumIn() + t.NumOut()}
	for in := range t.Ins() {
		fn.params = append(fn.params, classOf(in))
	}
	fn.body = func(f *frame) {
		args := make([]reflect.Value, len(fn.params))
		for i, k := range fn.params {
			args[i] = k.unpack(t.In(i), &f.vars[i])
		}
		f.r.callImpure(n, "a Go func")
		for i, v := range callGo(f.closure.cells[0].V, args) {
			f.results()[i] = classOf(t.Out(i)).pack(v)
		}
	}
	return fn
}
