package pipeline

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/platen-ingress/platen/controller/internal/events"
	"github.com/platen-ingress/platen/controller/internal/validator"
	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/httpfetch"
	"github.com/platen-ingress/platen/internal/clip"
	"github.com/platen-ingress/platen/internal/shown"
	"github.com/platen-ingress/platen/k8sstore"
	"github.com/platen-ingress/platen/templating/render"
)

// A revision is one render. The loop fills in the last fields as it accepts it,
// and it does not change afterwards.
type revision struct {
	cause    events.Cause
	inputs   inputs
	input    render.Input
	output   *render.Output
	content  *fetcher
	adoption *revision // the adopted bundle that it saw, if any
	warnings []validator.Finding
	secrets  *shown.Secrets

	serial     uint64
	servers    *dataplane.ServerIndex
	deployment dataplane.Deployment
}

func (r *revision) render() events.Render {
	if r == nil {
		return events.Render{}
	}
	stores := make(map[string]*k8sstore.Snapshot, len(r.inputs))
	for alias, s := range r.inputs {
		stores[alias] = s.snapshot
	}
	return events.Render{Seq: r.serial, Output: r.output, Stores: stores}
}

// A Stage is the step of the pipeline at which an output failed.
type Stage string

// The stages, in order.
const (
	StageRender     Stage = "render"
	StageValidators Stage = "validators"
	StageCheck      Stage = "haproxy"
	StageDeploy     Stage = "deploy"
)

// An Error is a failure of one stage. Its text is safe to show.
type Error struct {
	Stage Stage
	// Refused tells a verdict against the output from a failure to reach one.
	Refused bool
	Err     error

	text string
}

// newError masks at once, while the Secrets that err may quote are known.
func newError(stage Stage, refused bool, err error, secrets *shown.Secrets) *Error {
	return &Error{stage, refused, err, shownMessage(err.Error(), secrets)}
}

// maxMessage bounds what a template or a validator can put in the log, or in a denial.
const maxMessage = 32 << 10

// shownMessage cuts twice, so that no value is torn before it is masked.
func shownMessage(text string, secrets *shown.Secrets) string {
	return clip.To(secrets.Mask(clip.To(text, 2*maxMessage)), maxMessage)
}

func (e *Error) Error() string { return e.text }
func (e *Error) Unwrap() error { return e.Err }

func isRefusal(err error) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Refused
}

func refusedByHAProxy(err error) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Refused && e.Stage == StageCheck
}

// temporary is the error of a [Store.View] that cannot reach its objects.
type temporary interface {
	error
	Temporary() bool
}

// renderFunc is one of the ways to render: Session.Render, Session.Preview or
// Renderer.Render.
type renderFunc func(context.Context, render.Input) (*render.Output, error)

// prepare sets up a render of in as the successor of after, which may be nil.
func (p *Pipeline) prepare(in inputs, after *revision, view *httpfetch.View) *revision {
	r := &revision{inputs: in, content: &fetcher{View: view}, secrets: p.cfg.Secrets}
	r.input = render.Input{
		Capabilities: p.capabilities,
		BaseDir:      p.cfg.BaseDir,
		ExtraContext: p.cfg.ExtraContext,
		HTTP:         r.content,
		Now:          time.Now(),
	}
	readers := in.readers()
	for alias, s := range in {
		readers[alias] = r.secrets.Follow(p.cfg.Spec.WatchedResources[alias], s.reader, s.snapshot)
	}
	r.read(readers)
	if after != nil {
		r.input.CurrentConfig, r.input.CurrentFiles = after.servers, after.output.Files
	}
	return r
}

func (r *revision) read(readers map[string]k8sstore.Reader) {
	r.input.HAProxyPods = readers[HAProxyPods]
	delete(readers, HAProxyPods)
	r.input.Stores = readers
}

func (r *revision) run(ctx context.Context, how renderFunc) (err error) {
	if r.output, err = how(ctx, r.input); err != nil {
		outage, ok := errors.AsType[temporary](err)
		passing := ok && outage.Temporary() || ctx.Err() != nil || errors.Is(err, httpfetch.ErrUnavailable)
		return newError(StageRender, !passing, err, r.secrets)
	}
	return nil
}

func (p *Pipeline) validate(ctx context.Context, r *revision) (err error) {
	if r.warnings, err = p.validators.Validate(ctx, r.output.Bundle); err != nil {
		_, refused := errors.AsType[*validator.RefusedError](err)
		return newError(StageValidators, refused, err, r.secrets)
	}
	return nil
}

// preview renders r without touching the cache, and asks the validators.
func (p *Pipeline) preview(ctx context.Context, r *revision) error {
	if err := r.run(ctx, p.session.Load().Preview); err != nil {
		return err
	}
	return p.validate(ctx, r)
}

// judge previews r and checks it, unless it differs only in servers from known,
// which has passed the check and may be nil.
func (p *Pipeline) judge(ctx context.Context, r, known *revision, purpose events.Purpose) error {
	if err := p.preview(ctx, r); err != nil {
		return err
	}
	if known != nil && !new(dataplane.Planner).Plan(known.output.Bundle, r.output.Bundle, p.cfg.Version).NeedsCheck {
		return nil
	}
	return p.checker.check(ctx, r.output.Bundle, purpose)
}

func (r *revision) warningTexts() (texts []string) {
	for _, w := range r.output.Warnings {
		texts = append(texts, r.secrets.Mask(fmt.Sprint(w)))
	}
	for _, w := range r.warnings {
		texts = append(texts, r.secrets.Mask(w.String()))
	}
	return texts
}

// A fetcher notes whether a render had to go without some content.
type fetcher struct {
	*httpfetch.View
	lacking atomic.Bool
}

func (f *fetcher) Fetch(ctx context.Context, url string, options, auth map[string]any) (string, error) {
	body, err := f.View.Fetch(ctx, url, options, auth)
	if f.Pending(url) {
		f.lacking.Store(true)
	}
	return body, err
}
