// Package templating compiles and runs Platen's templates.
//
// The language is Go's statements and expressions inside {{ }}, {% %} and
// {%% %%} tags, as in Scriggo, with pipes, lambdas, typed Kubernetes resources
// and loose operations on values of type any. [Compile] checks all names and
// types. A [Program] then renders any number of times, concurrently, and a
// [Session] renders again at the cost of what changed.
//
// Package render builds on this one to make an HAProxy configuration from a Spec.
package templating

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/open2b/scriggo/native"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/internal/value"
	"github.com/platen-ingress/platen/k8sstore"
	"github.com/platen-ingress/platen/k8sstore/schema"
	"github.com/platen-ingress/platen/templating/internal/check"
	"github.com/platen-ingress/platen/templating/internal/eval"
	"github.com/platen-ingress/platen/templating/internal/ir"
)

// A Template is the source of one output. Name appears in errors.
type Template struct{ Name, Source string }

// Options says what templates can use besides the built-in functions.
type Options struct {
	// Snippets holds the templates that render, import and extends can name. Each
	// is checked when another uses it, since one may rely on its caller's variables.
	Snippets map[string]string
	// Declarations adds global names, as for Scriggo: a func, a constant, a
	// reflect.Type, or a pointer, which declares a variable. [Input.Vars] gives a
	// variable its value; otherwise it has the one pointed to, or its zero value.
	//
	// A function ends the render by panicking with an error. It may take a
	// [native.Env] as its first parameter. It must not change its arguments, or
	// call a func argument after it has returned. See also [Pure].
	Declarations native.Declarations
	// Stores declares resources.NAME, by name.
	Stores map[string]Store
	// ControllerStores declares controller.NAME. In [Input.Stores] such a store
	// goes by "controller.NAME".
	ControllerStores map[string]Store
	Limits           Limits
}

// A Store describes a collection of objects.
type Store struct {
	// Schema makes the objects typed. Without one they are plain maps.
	Schema     *schema.Schema
	APIVersion string
}

// Limits bound one render. A zero field takes its default.
type Limits struct {
	// Time is the run time. The default is 30 seconds.
	Time time.Duration
	// Depth is the nesting of calls and renders. The default is 1000.
	Depth int
	// Output is the size of one output in bytes. The default is 256 MiB.
	Output int
	// Memory is how many bytes the process's live heap may grow by while the
	// render runs. The default is 1 GiB.
	Memory int
}

// A Program is a set of compiled templates. It is safe for concurrent use.
type Program struct {
	program   *eval.Program
	globals   []*ir.Global
	storeKeys []string
	functions []string
	unused    []string
}

// Compile checks and compiles the outputs and the snippets that they use. Its
// error joins a [*CompileError] for each fault.
func Compile(outputs []Template, opts Options) (*Program, error) {
	if l := opts.Limits; l.Time < 0 || min(l.Depth, l.Output, l.Memory) < 0 {
		return nil, errors.New("a limit is negative")
	}
	checker, p := check.New(opts.Snippets), new(Program)
	p.declareStores(checker, "resources", "", opts.Stores)
	p.declareStores(checker, "controller", "controller.", opts.ControllerStores)
	declarations := builtinDeclarations()
	maps.Copy(declarations, opts.Declarations)
	for _, name := range slices.Sorted(maps.Keys(declarations)) {
		if err := checker.Declare(name, declarations[name]); err != nil {
			return nil, err
		}
	}
	entries := make([]*ir.Func, len(outputs))
	for i, t := range outputs {
		entries[i] = checker.Entry(t.Name, t.Source)
	}
	var faults []error
	for _, fault := range checker.Errors() {
		faults = append(faults, &CompileError{newFault(fault)})
	}
	if len(faults) > 0 {
		return nil, errors.Join(faults...)
	}
	p.globals, p.functions, p.unused = checker.Globals, checker.Declared(), checker.Unused()
	p.program = eval.Compile(checker, entries, eval.Limits{
		Time:   cmp.Or(opts.Limits.Time, 30*time.Second),
		Depth:  cmp.Or(opts.Limits.Depth, 1000),
		Output: min(cmp.Or(opts.Limits.Output, 256<<20), 1<<30),
		Memory: cmp.Or(opts.Limits.Memory, 1<<30),
	})
	return p, nil
}

func (p *Program) declareStores(checker *check.Checker, group, keyPrefix string, stores map[string]Store) {
	var declared []*ir.Store
	for _, name := range slices.Sorted(maps.Keys(stores)) {
		s := &ir.Store{Name: name, APIVersion: stores[name].APIVersion}
		if stores[name].Schema != nil {
			s.Type = value.ResourceType(stores[name].Schema)
		}
		declared, p.storeKeys = append(declared, s), append(p.storeKeys, keyPrefix+name)
	}
	checker.DeclareStores(group, declared)
}

// Functions returns the names of all global functions, sorted.
func (p *Program) Functions() []string { return slices.Clone(p.functions) }

// UnusedSnippets returns, sorted, the snippets that no output can reach, and of
// which only the syntax was checked. If a render names its target at run time
// there are none.
func (p *Program) UnusedSnippets() []string { return slices.Clone(p.unused) }

// Input is what one render reads. None of it may change while the render runs,
// and templates never change its objects, maps or slices.
type Input struct {
	// Stores holds the declared stores by name. One that is missing or nil is empty.
	Stores map[string]k8sstore.Reader
	// Vars gives declared variables their values, by name.
	Vars map[string]any
	// Now is what now() returns. The default is the time at which the render starts.
	Now time.Time
}

// A Result is what one render made. It must not be changed.
type Result struct {
	// Texts holds the outputs, in the order in which they were compiled.
	Texts []bundle.Text
	// Effects holds private records of warnings, and the
	// values that functions gave to [Emit], in order. A [Session] returns the very
	// same slice when it knows that nothing in it has changed.
	Effects []any
}

// Warnings returns the distinct warnings among the effects.
func (r *Result) Warnings() (warnings []Warning) {
	seen := make(map[eval.Warning]bool)
	for _, effect := range r.Effects {
		if w, ok := effect.(eval.Warning); ok && !seen[w] {
			seen[w], warnings = true, append(warnings, Warning{position(w.Pos), w.Message})
		}
	}
	return warnings
}

// Render runs the outputs in order. They share one first_seen table and one
// shared. Its error is a [*RenderError] or a [*TimeoutError].
func (p *Program) Render(ctx context.Context, in Input) (*Result, error) { return p.run(ctx, in, nil) }

func (p *Program) run(ctx context.Context, in Input, trace *eval.Trace) (*Result, error) {
	input, err := p.input(in)
	if err != nil {
		return nil, err
	}
	input.Trace = trace
	result, fault := p.program.Run(ctx, input)
	if fault != nil {
		return nil, runError(fault)
	}
	return &Result{result.Texts, result.Emitted}, nil
}

func (p *Program) input(in Input) (*eval.Input, error) {
	if p == nil || p.program == nil {
		return nil, errors.New("the Program or Session was not made by Compile")
	}
	input := &eval.Input{Now: in.Now, Stores: make([]k8sstore.Reader, len(p.storeKeys)), Globals: make([]any, len(p.globals))}
	if in.Now.IsZero() {
		input.Now = time.Now()
	}
	for i, key := range p.storeKeys {
		if store := in.Stores[key]; store != k8sstore.Reader((*k8sstore.Snapshot)(nil)) {
			input.Stores[i] = store
		}
	}
	for name, v := range in.Vars {
		i := slices.IndexFunc(p.globals, func(g *ir.Global) bool { return g.Name == name })
		if i < 0 {
			return nil, fmt.Errorf("variable %s is not declared", name)
		}
		g := p.globals[i]
		if input.Globals[i] = v; v == nil || g.Table || g.Type.Kind() == reflect.Interface && reflect.TypeOf(v).Implements(g.Type) {
			continue
		}
		if !reflect.TypeOf(v).AssignableTo(g.Type) {
			return nil, fmt.Errorf("variable %s is declared as %s, but its value is a %T", name, g.Type, v)
		}
		input.Globals[i] = reflect.ValueOf(v).Convert(g.Type).Interface()
	}
	return input, nil
}
