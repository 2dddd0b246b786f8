// Package eval compiles checked templates to Go closures, and runs them.
//
// Each expression becomes a closure that returns its value unboxed: a bool, an
// int64, a float64, a string, an interface value, or a reflect.Value for all
// other types. Faults are panics, recovered once, in [Program.Run].
package eval

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/platen-ingress/platen/templating/internal/check"
	"github.com/platen-ingress/platen/templating/internal/ir"
	"github.com/platen-ingress/platen/templating/internal/syntax"
)

// Limits bound one render.
type Limits struct {
	Time                  time.Duration
	Depth, Output, Memory int
}

// A Program is a set of compiled templates. It is safe for concurrent use.
type Program struct {
	limits  Limits
	entries []*closure
	globals []*ir.Global
	stores  []*ir.Store
	// typed says that some store has a schema.
	typed bool
	spare sync.Pool

	// mu guards the checker and the tables below, which grow when a template is
	// first named at run time.
	mu        sync.Mutex
	checker   *check.Checker
	functions map[*ir.Func]*function
	static    map[*ir.Func]bool
	modules   map[*ir.Module]*module

	// writesElements says that some template may change a slice in place. Unless
	// one does, the write barrier need not hear of new slices.
	writesElements atomic.Bool
	// Renders share a global variable until one is seen to write to it. From then
	// on each has a copy.
	copyGlobal []atomic.Bool
	// inSession says that a session keeps whichever decoded objects are needed again.
	inSession atomic.Bool
}

// Compile compiles the entries, which checker has checked without a fault.
func Compile(checker *check.Checker, entries []*ir.Func, limits Limits) *Program {
	p := &Program{
		limits: limits, checker: checker, globals: checker.Globals, stores: checker.Stores,
		typed:      slices.ContainsFunc(checker.Stores, func(s *ir.Store) bool { return s.Type != nil }),
		functions:  make(map[*ir.Func]*function),
		static:     make(map[*ir.Func]bool),
		modules:    make(map[*ir.Module]*module),
		copyGlobal: make([]atomic.Bool, len(checker.Globals)),
	}
	for _, fn := range entries {
		p.entries = append(p.entries, p.function(fn).alone)
	}
	return p
}

// isStatic reports whether v always holds the same function, which needs no
// variables from outside. Such a variable takes no storage.
func (p *Program) isStatic(v *ir.Var) bool {
	v.Settled = true
	if v.Func == nil || v.Assigned {
		return false
	}
	if static, ok := p.static[v.Func]; ok {
		return static
	}
	reached := map[*ir.Func]bool{v.Func: true}
	for queue := []*ir.Func{v.Func}; len(queue) > 0; queue = queue[1:] {
		for _, free := range queue[0].Free {
			static, known := p.static[free.Func]
			if free.Func == nil || free.Assigned || known && !static {
				p.static[v.Func] = false
				return false
			}
			if !known && !reached[free.Func] {
				reached[free.Func], queue = true, append(queue, free.Func)
			}
		}
	}
	for fn := range reached {
		p.static[fn] = true
	}
	return true
}

// late compiles a template that site names at run time.
func (p *Program) late(site *ir.Site, name string) (*function, *syntax.Error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	fn, fault := site.Resolve(name)
	if fault != nil {
		return nil, fault
	}
	return p.function(fn), nil
}
