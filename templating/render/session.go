package render

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/templating"
)

// A Session renders again and again, at the cost of what changed. Its outputs
// equal those of [Renderer.Render], except that transitionTime keeps giving the
// instant at which a condition first changed. It is safe for concurrent use.
type Session struct {
	renderer *Renderer
	session  *templating.Session
	// mu keeps renders in order. Previews do not take it.
	mu   sync.Mutex
	last atomic.Pointer[assembled]
}

// assembled is an output, with the engine's result that it was made from.
type assembled struct {
	result *templating.Result
	// processed holds the result's texts after post-processing.
	processed []bundle.Text
	output    *Output
}

// NewSession returns a session that has rendered nothing yet.
func (r *Renderer) NewSession() *Session {
	return &Session{renderer: r, session: r.program.NewSession()}
}

// Render renders, and makes that the base for the next render.
func (s *Session) Render(ctx context.Context, in Input) (*Output, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	a, err := s.run(ctx, in, s.session.Render)
	if err != nil {
		return nil, err
	}
	s.last.Store(a)
	return a.output, nil
}

// Preview renders as Render does, but leaves the session as it was.
func (s *Session) Preview(ctx context.Context, in Input) (*Output, error) {
	a, err := s.run(ctx, in, s.session.Preview)
	if err != nil {
		return nil, err
	}
	return a.output, nil
}

type renderFunc func(context.Context, templating.Input) (*templating.Result, templating.Profile, error)

func (s *Session) run(ctx context.Context, in Input, render renderFunc) (*assembled, error) {
	ctx, input, err := s.renderer.input(ctx, in)
	if err != nil {
		return nil, err
	}
	result, profile, err := render(ctx, input)
	if err != nil {
		return nil, err
	}
	a, err := s.renderer.assemble(ctx, result, s.last.Load())
	if err == nil {
		a.output.Profile = profile
	}
	return a, err
}
