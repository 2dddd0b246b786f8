// Package gotemplate renders Kubernetes manifests from a Go text/template.
//
// A template has Sprig's functions, less env, expandenv and getHostByName, and
// none of Helm's. Reading a map key that does not exist is an error. Templates
// need not be trusted: a render is bounded in time, steps, memory and output,
// and never changes the data that it is given.
package gotemplate

import (
	"context"
	"errors"
	"fmt"
	"text/template"
	"time"

	"github.com/Masterminds/sprig/v3"

	"github.com/platen-ingress/platen/internal/plaintext"
)

const (
	maxSource = 1 << 20
	maxOutput = 4 << 20
	maxTime   = 10 * time.Second
)

// ErrLimit is wrapped by the error of a template that is too large or too costly.
var ErrLimit = errors.New("limit exceeded")

func limitf(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrLimit, fmt.Sprintf(format, args...))
}

// Data is what a template sees.
type Data struct {
	// Parameters is .parameters. Its values are those of JSON: nil, bool, int,
	// int64, float64, string, []any and map[string]any.
	Parameters map[string]any
	// Instance is .instance.
	Instance Instance
	// Extra holds further keys of the top level, with values like those of Parameters.
	Extra map[string]any
}

// Instance describes the object that a template is rendered for.
type Instance struct {
	Name, Namespace string
	Labels          map[string]string
}

// A Template is safe for concurrent use.
type Template struct {
	name, source string
	parsed       *template.Template
	funcs        template.FuncMap // those that the source names, not yet metered
}

// Parse compiles a template. Name appears in errors, which are of type [*Error].
func Parse(name, source string) (*Template, error) {
	t := &Template{name: name, source: source, funcs: template.FuncMap{}}
	if len(source) > maxSource {
		return nil, t.parseError(limitf("the template is larger than %d MiB", maxSource>>20))
	}
	all := functions(sprig.TxtFuncMap())
	var err error
	// An editor's byte order mark would end up in the first key.
	if t.parsed, err = template.New(rootName).Funcs(all).Parse(plaintext.Lines(source)); err != nil {
		return nil, t.parseError(err)
	}
	in := instrumenter{onFunc: func(name string) {
		if f, ok := all[name]; ok {
			t.funcs[name] = f
		}
	}}
	for _, defined := range t.parsed.Templates() {
		if err := in.tree(defined.Tree); err != nil {
			return nil, t.parseError(err)
		}
	}
	return t, nil
}

// Execute returns the text that the template prints. Errors are of type [*Error].
func (t *Template) Execute(ctx context.Context, data Data) (string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, maxTime, limitf("the render took more than %v", maxTime))
	defer cancel()

	// No single call is long, but one that makes a key cannot be interrupted. The
	// goroutine stops by itself when that call returns.
	m := &meter{ctx: ctx}
	done := make(chan error, 1)
	go func() { done <- t.execute(m, data) }()
	select {
	case err := <-done:
		if err != nil {
			return "", t.execError(err)
		}
		return m.output.String(), nil
	case <-ctx.Done():
		return "", t.execError(context.Cause(ctx))
	}
}

func (t *Template) execute(m *meter, data Data) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("%v", r)
		}
	}()
	if _, err := measure([]any{data.Parameters, data.Extra}, maxMemory); err != nil {
		return err
	}
	labels := make(map[string]any, len(data.Instance.Labels)) // Sprig's dict functions take no other map
	for key, value := range data.Instance.Labels {
		labels[key] = value
	}
	run, err := t.parsed.Clone()
	if err != nil {
		return err
	}
	top := clone(data.Extra).(map[string]any)
	top["parameters"] = clone(data.Parameters)
	top["instance"] = map[string]any{"name": data.Instance.Name, "namespace": data.Instance.Namespace, "labels": labels}
	return run.Option("missingkey=error").Funcs(m.funcs(t.funcs)).Execute(m, top)
}

// clone copies the maps and lists of a JSON value.
func clone(v any) any {
	switch v := v.(type) {
	case map[string]any:
		copied := make(map[string]any, len(v))
		for key, member := range v {
			copied[key] = clone(member)
		}
		return copied
	case []any:
		copied := make([]any, len(v))
		for i, item := range v {
			copied[i] = clone(item)
		}
		return copied
	}
	return v
}

// Render executes the template and splits what it prints into manifests. Each
// of a namespaced kind that names no namespace gets the instance's.
func (t *Template) Render(ctx context.Context, data Data, namespaced Scope) ([]Manifest, error) {
	text, err := t.Execute(ctx, data)
	if err != nil {
		return nil, err
	}
	manifests, err := Split(t.name, text)
	if err != nil {
		return nil, err
	}
	return manifests, DefaultNamespace(manifests, data.Instance.Namespace, namespaced)
}
