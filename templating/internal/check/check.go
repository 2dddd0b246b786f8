// Package check resolves the names and types of parsed templates, and lowers
// them to package ir.
package check

import (
	"maps"
	"reflect"
	"slices"

	"github.com/platen-ingress/platen/templating/internal/ir"
	"github.com/platen-ingress/platen/templating/internal/syntax"
)

const (
	// maxNodes bounds the work of one check. A template that inherits its
	// context is checked at each use, so a few lines can ask for any amount.
	maxNodes = 3_000_000
	// maxChain bounds how deeply templates render or import each other.
	maxChain  = 100
	maxErrors = 100
)

// A Checker checks a set of templates, each when it is first needed: one that
// is written to inherit a context makes no sense alone. It is not safe for
// concurrent use.
type Checker struct {
	// Names lists all templates, sorted.
	Names []string
	// Globals and Stores list what a render must supply.
	Globals []*ir.Global
	Stores  []*ir.Store

	universe  *scope
	parsed    map[string]*parsed
	units     map[string]*unit
	modules   map[*parsed]*module
	typeNames map[reflect.Type]string
	methods   map[methodKey]ir.Native
	// guarded holds the absent stores that some template tests for.
	guarded map[string]bool
	// schemaVars holds the variables that took their type from part of an object.
	schemaVars map[*ir.Var]bool
	// namesAtRunTime is set once a render may name any template.
	namesAtRunTime bool

	context
	// caller is the scope that the template being checked could have inherited.
	caller *scope
	errors []*syntax.Error
	// failures counts faults, including those that repeat an earlier one.
	failures int
	// chain holds the renders and imports that are being followed.
	chain []syntax.Pos
	nodes int
}

// context is the place at which the checker stands.
type context struct {
	fn    *function
	scope *scope
}

type parsed struct {
	source *syntax.Source
	body   []syntax.Stmt
	// inlining is set while it is being checked in a caller's context.
	inlining bool
	broken   bool
	used     bool
}

// A unit is a template checked in a scope of its own.
type unit struct {
	fn     *ir.Func
	broken bool
}

// New parses the templates. Their faults are among the next [Checker.Errors].
func New(templates map[string]string) *Checker {
	c := &Checker{
		Names:      slices.Sorted(maps.Keys(templates)),
		universe:   newUniverse(),
		parsed:     make(map[string]*parsed),
		units:      make(map[string]*unit),
		modules:    make(map[*parsed]*module),
		typeNames:  make(map[reflect.Type]string),
		methods:    make(map[methodKey]ir.Native),
		guarded:    make(map[string]bool),
		schemaVars: make(map[*ir.Var]bool),
	}
	for _, name := range c.Names {
		c.parsed[name] = c.parse(name, templates[name])
	}
	return c
}

func (c *Checker) parse(name, text string) *parsed {
	p := &parsed{source: &syntax.Source{Name: name, Text: text}}
	var fault *syntax.Error
	if p.body, fault = syntax.Parse(p.source); fault != nil {
		p.broken = true
		c.errors = append(c.errors, fault)
	}
	return p
}

// Errors returns the faults found since it was last called.
func (c *Checker) Errors() []*syntax.Error {
	errors := c.errors
	c.errors = nil
	return errors
}

// Entry checks a template that no other can name, and all that it uses.
func (c *Checker) Entry(name, text string) *ir.Func {
	p := c.parse(name, text)
	fn := p.newFunc()
	c.attempt(func() { c.templateBody(fn, p, c.universe) })
	return fn
}

// Unused lists the templates that no entry can reach.
func (c *Checker) Unused() []string {
	return slices.DeleteFunc(slices.Clone(c.Names), func(name string) bool { return c.namesAtRunTime || c.parsed[name].used })
}

// Late checks the named template after loading has ended.
func (c *Checker) Late(name string, at syntax.Pos) (*ir.Func, *syntax.Error) {
	return c.late(at, func() *ir.Func { return c.unit(name, at) })
}

func (c *Checker) late(at syntax.Pos, check func() *ir.Func) (fn *ir.Func, fault *syntax.Error) {
	failures := c.failures
	c.nodes = 0
	c.attempt(func() { fn = check() })
	if errors := c.Errors(); len(errors) > 0 || c.failures > failures {
		// What was checked alongside may be incomplete, so none of it is kept.
		maps.DeleteFunc(c.units, func(_ string, u *unit) bool { return u.broken })
		maps.DeleteFunc(c.modules, func(_ *parsed, m *module) bool { return m.broken })
		return nil, append(errors, syntax.Errorf(at, "the template has faults"))[0]
	}
	return fn, nil
}

// followOn ends the check of a statement whose fault follows from an earlier one.
type followOn struct{}

func (c *Checker) fail(at syntax.Node, format string, args ...any) {
	panic(syntax.Errorf(at.Position(), format, args...))
}

// attempt runs check, and records the fault that ends it, if one does.
func (c *Checker) attempt(check func()) (ok bool) {
	saved, chain := c.context, len(c.chain)
	defer func() {
		switch e := recover().(type) {
		case nil:
			return
		case *syntax.Error:
			c.record(e)
		case followOn:
		default:
			panic(e)
		}
		c.failures++
		c.context, c.chain = saved, c.chain[:chain]
	}()
	check()
	return true
}

func (c *Checker) record(e *syntax.Error) {
	repeats := func(old *syntax.Error) bool {
		return old.Message == e.Message && (old.Pos == e.Pos || c.nodes > maxNodes)
	}
	if len(c.errors) < maxErrors && !slices.ContainsFunc(c.errors, repeats) {
		e.Chain = slices.Clone(c.chain)
		slices.Reverse(e.Chain)
		c.errors = append(c.errors, e)
	}
}

// count charges one node to the budget.
func (c *Checker) count(at syntax.Node) {
	if len(c.errors) == maxErrors { // no more are reported, so stop looking for them
		panic(followOn{})
	}
	if c.nodes++; c.nodes > maxNodes {
		c.fail(at, "the templates hold more than %d statements and expressions, counting each inherit_context anew", maxNodes)
	}
}
