package pipeline

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/platen-ingress/platen/controller/internal/events"
	"github.com/platen-ingress/platen/templating/render"
)

// checkDrift renders again, for templates that read the clock, and has the
// incremental result compared with a full render. The fleet compares the pods
// with the output by itself.
func (l *loop) checkDrift() {
	if l.current == nil {
		return
	}
	l.scheduleRetry()
	if l.trial != nil {
		return
	}
	l.retryOnPods(false)
	if l.failure == nil {
		l.rerender = "drift check"
		l.reconcile()
	}
	if l.auditing {
		return
	}
	l.auditing = true
	r := l.current
	l.spawn(func() func(*loop) {
		start := time.Now()
		mismatch, ok := l.audit(l.ctx, r)
		took := time.Since(start)
		return func(l *loop) {
			if l.auditing = false; !ok {
				return
			}
			l.cfg.Bus.Publish(events.DriftChecked{Mismatch: mismatch, Duration: took})
			if mismatch != "" {
				l.session.Store(l.cfg.Renderer.NewSession())
				l.cached, l.rerender = false, "mismatch with a full render"
			}
		}
	})
}

// audit names the first output of r that a full render gives otherwise. ok is
// false if there is no telling. The clock and the fetched content are r's own.
func (p *Pipeline) audit(ctx context.Context, r *revision) (mismatch string, ok bool) {
	full, err := p.cfg.Renderer.Render(ctx, r.input)
	if err != nil {
		return "", false
	}
	if mismatch = difference(full, r.output); mismatch == "" {
		return "", true
	}
	// Templates that draw random numbers never give the same output twice.
	again, err := p.cfg.Renderer.Render(ctx, r.input)
	return mismatch, err == nil && difference(full, again) == ""
}

// difference leaves status patches aside: a cached one rightly keeps the time of
// its first render.
func difference(a, b *render.Output) string {
	switch {
	case !a.Config.Equal(b.Config):
		return "haproxy.cfg"
	case len(a.Files) != len(b.Files):
		return "the list of files"
	case !slices.EqualFunc(a.Resources, b.Resources, func(x, y render.Resource) bool { return reflect.DeepEqual(x, y) }):
		return "k8sResources"
	case !slices.Equal(a.Events, b.Events):
		return "events"
	}
	for i, f := range a.Files {
		if !f.Equal(b.Files[i]) {
			return f.Path
		}
	}
	return ""
}
