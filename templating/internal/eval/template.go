package eval

import (
	"slices"
	"strings"
	"sync"
	"unsafe"

	"github.com/platen-ingress/platen/templating/internal/ir"
	"github.com/platen-ingress/platen/templating/internal/memo"
	"github.com/platen-ingress/platen/templating/internal/syntax"
)

// A module is a compiled import.
type module struct {
	key  memo.Key
	init *function
	vars map[*ir.Var]int
	// empty says that it has only static functions, and needs no initialising.
	empty bool
}

func (p *Program) module(source *ir.Module) *module {
	m := p.modules[source]
	if m == nil {
		m = &module{key: memo.ModuleKey(len(p.modules)), vars: make(map[*ir.Var]int)}
		p.modules[source] = m
		m.empty = !slices.ContainsFunc(source.Init.Body, func(n *ir.Node) bool {
			switch {
			case n.Op == ir.Import:
				return !p.module(n.Module).empty
			case n.Op == ir.Assign && n.Flag:
				return false
			}
			return n.Op != ir.Declare || !p.isStatic(n.Var)
		})
		m.init = p.function(source.Init)
	}
	return m
}

func (m *module) indexOf(v *ir.Var) int {
	at, ok := m.vars[v]
	if !ok {
		at = len(m.vars)
		m.vars[v], v.Settled = at, true
	}
	return at
}

// A moduleState holds a module's variables for one render.
type moduleState struct {
	module *module
	cells  []*memo.Slot
}

func (s *moduleState) Code() unsafe.Pointer { return unsafe.Pointer(s.module) }
func (s *moduleState) Cells() []*memo.Slot  { return s.cells }

func (s *moduleState) declare(at int, cell *memo.Slot) *memo.Slot {
	for len(s.cells) <= at {
		s.cells = append(s.cells, nil)
	}
	s.cells[at] = cell
	return cell
}

func (s *moduleState) cell(at int, v *ir.Var) *memo.Slot {
	if at >= len(s.cells) || s.cells[at] == nil {
		panic(syntax.Errorf(syntax.Pos{}, "%s of %q is used before it is set", v.Name, v.Module.Name))
	}
	return s.cells[at]
}

// A moduleUse is a module that this render has met. Its entry is nil while it is
// being initialised, in a region that began at the given clock.
type moduleUse struct {
	state *moduleState
	entry *memo.Entry
	clock uint32
}

// use returns m's variables, which it initialises once per render.
func (r *Run) use(m *module) *moduleState {
	u := r.modules[m]
	switch {
	case u == nil:
		u = r.initialise(m)
	case u.entry == nil:
		r.Taint(u.clock, "it runs while its module is initialised")
	default:
		r.Read(u.entry)
	}
	return u.state
}

func (r *Run) initialise(m *module) *moduleUse {
	if r.modules == nil {
		r.modules = make(map[*module]*moduleUse)
	}
	u := &moduleUse{state: &moduleState{module: m}}
	r.modules[m] = u
	if r.Has(m.key) {
		u.entry = r.Get(m.key)
		u.state = u.entry.Value.(*moduleState)
		return u
	}
	at := &ir.Node{Pos: m.init.source.Pos}
	start, began, g := len(r.Out), r.Clock(), r.push(m.init.alone, at)
	if !r.Recording() {
		g.run(nil, true)
	} else {
		r.Inputs(m.init.site, true)
		if o, reused := r.Enter(m.init.site, true, nil); reused {
			u.state = o.Result.A.(*moduleState)
		} else {
			u.clock = r.Clock()
			m.init.body(g)
			r.Leave(memo.Outcome{Result: memo.Slot{A: u.state}, HasResult: true}, nil, true)
		}
		r.Out = r.Out[:start]
		r.depth--
	}
	u.entry = r.Set(m.key, u.state, began, true)
	return u
}

func (c *compiler) importStmt(n *ir.Node) stmt {
	m := c.program.module(n.Module)
	if m.empty {
		return nil
	}
	return func(f *frame) control {
		f.r.use(m)
		return proceed
	}
}

// render compiles a render. If asValue is set it returns the text, and otherwise
// it prints it.
func (c *compiler) render(n *ir.Node) func(f *frame, asValue bool) string {
	if n.Op == ir.RenderNamed {
		return c.renderNamed(n)
	}
	var targets []func(*frame) *closure
	for _, arg := range n.Args {
		targets = append(targets, c.closure(arg))
	}
	return func(f *frame, asValue bool) string {
		return f.r.renderEach(n, len(targets), asValue, func(i int) *closure { return targets[i](f) })
	}
}

func (r *Run) renderEach(n *ir.Node, count int, asValue bool, target func(int) *closure) string {
	var texts []string
	size := 0
	for i := range count {
		if g := r.push(target(i), n).run(n, asValue); asValue {
			texts = append(texts, g.results()[0].S)
			size += len(texts[i])
			r.grow(n, size)
		}
	}
	return strings.Join(texts, "")
}

func (c *compiler) renderedText(n *ir.Node) func(*frame) string {
	render := c.render(n)
	return func(f *frame) string { return render(f, true) }
}

func (c *compiler) renderNamed(n *ir.Node) func(f *frame, asValue bool) string {
	p, name, target := c.program, c.expr(n.Args[0]).s, c.namedTarget(n)
	var otherwise func(*frame) string
	if n.Args[1] != nil {
		otherwise = c.expr(n.Args[1]).s
	}
	return func(f *frame, asValue bool) string {
		names := []string{name(f)}
		switch {
		case n.Flag:
			var fault *syntax.Error
			if names, fault = p.checker.Glob(names[0], n.Pos); fault != nil {
				panic(fault)
			}
		case p.checker.Has(names[0]):
		case otherwise == nil:
			panic(p.checker.NotFound(names[0], n.Pos))
		default:
			names = nil
		}
		if len(names) > 0 || otherwise == nil {
			return f.r.renderEach(n, len(names), asValue, func(i int) *closure { return target(f, names[i]) })
		}
		text := otherwise(f)
		if !asValue {
			f.r.print(n, text)
		}
		return text
	}
}

// namedTarget compiles the finding of a template by its name at run time.
func (c *compiler) namedTarget(n *ir.Node) func(f *frame, name string) *closure {
	p := c.program
	var scope func(*frame) *closure
	if n.Site.Scope != nil {
		scope = c.closure(&ir.Node{Op: ir.Closure, Func: n.Site.Scope})
	}
	var compiled sync.Map
	return func(f *frame, name string) *closure {
		found, ok := compiled.Load(name)
		if !ok {
			fn, fault := p.late(n.Site, name)
			if fault != nil {
				panic(fault)
			}
			found, _ = compiled.LoadOrStore(name, fn)
		}
		fn := found.(*function)
		if fn.alone != nil {
			return fn.alone
		}
		all, cells := scope(f), make([]*memo.Slot, len(fn.free))
		for i, v := range fn.free {
			cells[i] = all.cells[slices.Index(all.fn.free, v)]
		}
		return newClosure(fn, cells)
	}
}
