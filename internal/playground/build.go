package playground

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/platen-ingress/platen/capabilities"
	"github.com/platen-ingress/platen/internal/explain"
	"github.com/platen-ingress/platen/internal/input"
	"github.com/platen-ingress/platen/k8sstore/files"
	"github.com/platen-ingress/platen/templating"
	"github.com/platen-ingress/platen/templating/render"
)

// A half-typed loop should not hold a core for the usual 30 seconds, nor fill the browser.
const (
	renderTime = 10 * time.Second
	maxOutput  = 16 << 20
)

var errNotRendered = errors.New("the files do not render")

// A build is what became of a set of files. Its fields are set as far as they got.
type build struct {
	files     []File
	parsed    []*files.File
	inputs    *input.Inputs
	renderer  *render.Renderer
	explainer *explain.Explainer
	err       error
}

func (s *server) build(ctx context.Context, given []File) *build {
	s.mu.Lock()
	b := s.last
	s.mu.Unlock()
	if b != nil && slices.Equal(b.files, given) {
		return b
	}
	b = &build{files: given}
	if b.err = b.run(ctx, s.Options); ctx.Err() == nil {
		s.mu.Lock()
		s.last = b
		s.mu.Unlock()
	}
	return b
}

func (b *build) run(ctx context.Context, opts Options) (err error) {
	for _, f := range b.files {
		parsed, parseErr := files.Parse(f.Name, []byte(f.Text))
		if err = errors.Join(err, parseErr); parseErr == nil {
			b.parsed = append(b.parsed, parsed)
		}
	}
	if err != nil {
		return err
	}
	if b.inputs, err = input.FromFiles(ctx, input.Options{SchemaDir: opts.SchemaDir}, b.parsed); err != nil {
		return err
	}
	limits := templating.Limits{Time: renderTime, Output: maxOutput}
	if b.renderer, err = render.New(b.inputs.Spec, render.Options{Schemas: b.inputs.Schemas, Limits: limits}); err != nil {
		return err
	}
	// With no Fetcher among the input, http.Fetch fails.
	b.explainer, err = explain.New(ctx, explain.Subject{
		Renderer: b.renderer, Spec: b.inputs.Spec, Definition: b.inputs.Definition,
		Input: render.Input{Stores: b.inputs.Readers(), Capabilities: capabilities.For(opts.Version)},
	})
	if err != nil {
		return err
	}
	return b.explainer.Output.CheckResources()
}
