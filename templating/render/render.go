// Package render turns a Spec and the objects that it watches into what an
// HAProxy runs from, and into the status, Events and objects that go back to the
// cluster. It needs neither a cluster nor an HAProxy.
//
// Compile once with [New]. Then call [Renderer.Render], from any number of
// goroutines, or keep a [Session], whose renders cost only what changed.
package render

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/open2b/scriggo/native"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/capabilities"
	"github.com/platen-ingress/platen/internal/plaintext"
	"github.com/platen-ingress/platen/k8sstore"
	"github.com/platen-ingress/platen/k8sstore/schema"
	"github.com/platen-ingress/platen/merge"
	"github.com/platen-ingress/platen/statuspatch"
	"github.com/platen-ingress/platen/templating"
)

// ConfigName is the name of the main template, in errors and in a [Trace].
const ConfigName = "haproxy.cfg"

// Options adapts a [Renderer].
type Options struct {
	// Schemas makes the objects of a watch typed, by its alias.
	Schemas map[string]*schema.Schema
	// Declarations adds functions, constants, types and variables, as described
	// for [templating.Options].
	Declarations native.Declarations
	Limits       templating.Limits
}

// Input is what one render reads. None of it may change while the render runs.
type Input struct {
	// Stores holds the watched objects by alias. A store that is missing is empty.
	Stores map[string]k8sstore.Reader
	// HAProxyPods is controller.haproxy_pods.
	HAProxyPods  k8sstore.Reader
	Capabilities capabilities.Set
	// BaseDir is pathResolver.GetBaseDir(). The default is the folder of the
	// Spec's dataplane.configFile.
	BaseDir string
	// ExtraContext, unless it is nil, takes the place of the Spec's.
	ExtraContext map[string]any
	// CurrentConfig lists the servers that are running. It is nil at first.
	CurrentConfig bundle.Servers
	// CurrentFiles is the last accepted output's files, sorted by path.
	CurrentFiles []bundle.File
	// HTTP serves http.Fetch, which fails if this is nil.
	HTTP Fetcher
	// Admission is set when the render judges a proposed change.
	Admission *Subject
	// Vars gives values to the variables of [Options.Declarations].
	Vars map[string]any
	// Now is the instant of the render. The default is the clock's.
	Now time.Time
}

// A Subject is the object under admission review.
type Subject struct {
	// Stores holds the aliases of the watches whose content it changes.
	Stores          []string
	Namespace, Name string
}

// Output is what one render made. It must not be changed. What is the same as in
// a session's last output is as a rule the very same slice or text.
type Output struct {
	bundle.Bundle
	// Resources holds the k8sResources, in name order.
	Resources []Resource
	// StatusPatches has one patch for each object, in the order of first mention.
	StatusPatches []statuspatch.Patch
	Events        []statuspatch.Event
	Warnings      []templating.Warning
	// Profile says what a [Session] had to run again, and why.
	Profile templating.Profile
}

// A Resource is the text of one entry of k8sResources.
type Resource struct {
	Name, YAML       string
	CreateOnlyFields []string
}

// A Renderer holds a Spec's compiled templates. It is safe for concurrent use.
type Renderer struct {
	spec    *merge.Spec
	program *templating.Program
	outputs []output
	// constants holds the context variables that are the same in every render.
	constants map[string]any
}

// New compiles the templates of spec, which has been merged and resolved. Its
// error joins all the faults that it finds.
func New(spec *merge.Spec, opts Options) (*Renderer, error) {
	if spec == nil {
		return nil, errors.New("there is no spec to compile")
	}
	r := &Renderer{spec: spec.WithDefaults()}
	options := templating.Options{
		Snippets:         make(map[string]string, len(spec.TemplateSnippets)),
		Stores:           make(map[string]templating.Store, len(spec.WatchedResources)),
		ControllerStores: map[string]templating.Store{"haproxy_pods": {APIVersion: "v1"}},
		Declarations:     declarations(),
		Limits:           opts.Limits,
	}
	maps.Copy(options.Declarations, opts.Declarations)
	for name, snippet := range spec.TemplateSnippets {
		options.Snippets[name] = plaintext.Lines(snippet.Template)
	}
	for alias, watch := range spec.WatchedResources {
		options.Stores[alias] = templating.Store{Schema: opts.Schemas[alias], APIVersion: watch.APIVersion}
	}
	r.constants = r.constantVars(slices.Sorted(maps.Keys(options.Snippets)))
	templates, outputErr := r.planOutputs(opts)
	var err error
	r.program, err = templating.Compile(templates, options)
	if err = errors.Join(err, outputErr); err != nil {
		return nil, err
	}
	return r, nil
}

// Functions returns the names of all functions that the templates can call.
func (r *Renderer) Functions() []string { return r.program.Functions() }

// Render renders everything. A template's fault is a [*templating.RenderError]
// or a [*templating.TimeoutError].
func (r *Renderer) Render(ctx context.Context, in Input) (*Output, error) {
	ctx, input, err := r.input(ctx, in)
	if err != nil {
		return nil, err
	}
	result, err := r.program.Render(ctx, input)
	if err != nil {
		return nil, err
	}
	a, err := r.assemble(ctx, result, nil)
	if err != nil {
		return nil, err
	}
	return a.output, nil
}

// UnusedSnippets is [templating.Program.UnusedSnippets].
func (r *Renderer) UnusedSnippets() []string { return r.program.UnusedSnippets() }
