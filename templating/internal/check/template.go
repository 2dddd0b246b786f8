package check

import (
	"go/token"
	"maps"
	"path"
	"slices"

	"github.com/platen-ingress/platen/templating/internal/ir"
	"github.com/platen-ingress/platen/templating/internal/syntax"
)

// A module is a template checked for import.
type module struct {
	*ir.Module
	// exports is nil until the module's top level has been checked.
	exports map[string]*symbol
	// bodies check its functions, once all its names are declared.
	bodies []func()
	broken bool
}

// NotFound returns the fault of naming a template that does not exist.
func (c *Checker) NotFound(name string, at syntax.Pos) *syntax.Error {
	e := syntax.Errorf(at, "there is no template %q", name)
	e.Missing = name
	return suggest(e, name, c.Names)
}

// Has reports whether there is a template of that name.
func (c *Checker) Has(name string) bool { return c.parsed[name] != nil }

// Glob returns the names that match pattern, in order.
func (c *Checker) Glob(pattern string, at syntax.Pos) (names []string, _ *syntax.Error) {
	if _, err := path.Match(pattern, ""); err != nil {
		return nil, syntax.Errorf(at, "%q is not a valid pattern", pattern)
	}
	for _, name := range c.Names {
		if ok, _ := path.Match(pattern, name); ok {
			names = append(names, name)
		}
	}
	return names, nil
}

// follow steps from the render or import at the given place into a template.
func (c *Checker) follow(name string, at syntax.Pos) (p *parsed, back func()) {
	switch p = c.parsed[name]; {
	case p == nil:
		panic(c.NotFound(name, at))
	case p.broken:
		panic(followOn{})
	case len(c.chain) >= maxChain:
		c.fail(at, "templates render or import each other more than %d deep", maxChain)
	}
	p.used, c.chain = true, append(c.chain, at)
	return p, func() { c.chain = c.chain[:len(c.chain)-1] }
}

func (p *parsed) newFunc() *ir.Func {
	return &ir.Func{Name: p.source.Name, Pos: syntax.Pos{Source: p.source}, Prints: true, Region: true}
}

func (c *Checker) unit(name string, at syntax.Pos) *ir.Func {
	if u := c.units[name]; u != nil {
		if u.broken {
			c.failures++
		}
		return u.fn
	}
	p, back := c.follow(name, at)
	u, failures := &unit{fn: p.newFunc()}, c.failures
	c.units[name] = u
	defer c.calledFrom(c.scope)()
	c.attempt(func() { c.templateBody(u.fn, p, c.universe) })
	back()
	u.broken = c.failures > failures
	return u.fn
}

func (c *Checker) calledFrom(caller *scope) (restore func()) {
	outer := c.caller
	c.caller = caller
	return func() { c.caller = outer }
}

// inherited checks a template as a function within the current one.
func (c *Checker) inherited(name string, at syntax.Pos) *ir.Func {
	p, back := c.follow(name, at)
	if p.inlining {
		c.fail(at, "%q renders itself with inherit_context", name)
	}
	p.inlining = true
	defer func() { p.inlining = false }()
	fn := p.newFunc()
	fn.Parent = c.fn.Func
	c.templateBody(fn, p, c.scope)
	back()
	return fn
}

func (c *Checker) templateBody(fn *ir.Func, p *parsed, parent *scope) {
	defer c.enter(fn, parent)()
	extends, _ := splitExtends(p.body)
	if extends == nil {
		fn.Body = c.stmts(p.body)
		return
	}
	// The layout is rendered in its place, and sees what each extension exports.
	for ; extends != nil; extends, _ = splitExtends(p.body) {
		fn.Body = append(fn.Body, c.importModule(&syntax.Import{Pos: extends.Pos}, c.module(p, extends.Pos)))
		c.push()
		var back func()
		p, back = c.follow(extends.Path, extends.Pos)
		defer back()
	}
	fn.Body = append(fn.Body, c.stmts(p.body)...)
}

func splitExtends(body []syntax.Stmt) (*syntax.Extends, []syntax.Stmt) {
	for i, s := range body {
		if extends, ok := s.(*syntax.Extends); ok {
			return extends, body[i+1:]
		} else if _, ok := s.(*syntax.Text); !ok {
			break
		}
	}
	return nil, body
}

func (c *Checker) module(p *parsed, at syntax.Pos) *module {
	name := p.source.Name
	if m := c.modules[p]; m != nil {
		if m.exports == nil {
			c.fail(at, "%q imports itself, directly or through others", name)
		} else if m.broken {
			c.failures++
		}
		return m
	}
	m, failures := &module{Module: &ir.Module{Name: name, Init: p.newFunc()}}, c.failures
	c.modules[p] = m
	defer c.calledFrom(nil)()
	leave := c.enter(m.Init, c.universe)
	top := c.scope
	top.module = m
	_, body := splitExtends(p.body)
	m.Init.Body = c.stmts(body)
	m.exports = make(map[string]*symbol)
	for name, sym := range top.names {
		if token.IsExported(name) {
			m.exports[name] = sym
		}
	}
	for _, check := range m.bodies {
		check()
	}
	leave()
	m.broken = c.failures > failures
	return m
}

func (c *Checker) importStmt(s *syntax.Import) []*ir.Node {
	if !c.Has(s.Path) && slices.Contains([]string{"fmt", "strings", "strconv", "sort", "os", "time", "math", "regexp"}, s.Path) {
		panic(c.NotFound(s.Path, s.Pos).WithHint("Go packages cannot be imported; the built-in functions need no import"))
	}
	p, back := c.follow(s.Path, s.Pos)
	m := c.module(p, s.Pos)
	back()
	return []*ir.Node{c.importModule(s, m)}
}

func (c *Checker) importModule(s *syntax.Import, m *module) *ir.Node {
	names := slices.Sorted(maps.Keys(m.exports))
	switch {
	case s.As != nil:
		c.declare(s.As, &symbol{members: m.exports})
	case s.For == nil:
		for _, name := range names {
			c.declare(&syntax.Ident{Pos: s.Pos, Name: name}, m.exports[name])
		}
	}
	for _, id := range s.For {
		if m.exports[id.Name] == nil {
			e := syntax.Errorf(id.Pos, "%q does not export %s", s.Path, id.Name)
			panic(suggest(e.WithHint("only names that start with a capital letter are exported"), id.Name, names))
		}
		c.declare(id, m.exports[id.Name])
	}
	return &ir.Node{Op: ir.Import, Pos: s.Pos, Module: m.Module}
}

func (c *Checker) render(x *syntax.Render) *ir.Node {
	target := c.as(x.Name, ir.String)
	var otherwise *ir.Node
	if x.Default != nil {
		otherwise = c.as(x.Default, ir.String)
	}
	name, known := constantString(target)
	if !known {
		return &ir.Node{Op: ir.RenderNamed, Pos: x.Pos, Type: ir.String, Flag: x.Glob, Args: []*ir.Node{target, otherwise}, Site: c.site(x)}
	}
	names := []string{name}
	if x.Glob {
		var fault *syntax.Error
		if names, fault = c.Glob(name, x.Pos); fault != nil {
			panic(fault)
		}
	}
	if otherwise != nil && (len(names) == 0 || !c.Has(names[0])) {
		return otherwise
	}
	n := &ir.Node{Op: ir.Render, Pos: x.Pos, Type: ir.String}
	for _, name := range names {
		check := c.unit
		if x.Inherit {
			check = c.inherited
		}
		c.attempt(func() { n.Args = append(n.Args, closure(x.Pos, check(name, x.Pos), textSignature)) })
	}
	return n
}

// site prepares for a render whose target is named at run time.
func (c *Checker) site(x *syntax.Render) *ir.Site {
	c.namesAtRunTime = true
	if !x.Inherit {
		return &ir.Site{Resolve: func(name string) (*ir.Func, *syntax.Error) { return c.Late(name, x.Pos) }}
	}
	// The target may do anything to any variable in sight.
	site := &ir.Site{Scope: &ir.Func{Name: "render", Pos: x.Pos, Parent: c.fn.Func}}
	visible := &scope{names: c.scope.visible()}
	defer c.enter(site.Scope, visible)()
	for _, name := range slices.Sorted(maps.Keys(visible.names)) {
		if v := visible.names[name].resolved().variable; v != nil && v.Module == nil {
			c.markWritten(c.load(x.Pos, v), true)
		}
	}
	site.Resolve = func(name string) (*ir.Func, *syntax.Error) {
		defer c.enter(site.Scope, visible)()
		return c.late(x.Pos, func() *ir.Func { return c.inherited(name, x.Pos) })
	}
	return site
}
