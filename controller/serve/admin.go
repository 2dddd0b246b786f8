package serve

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"

	"github.com/platen-ingress/platen/controller/internal/commentator"
	"github.com/platen-ingress/platen/controller/internal/debug"
	"github.com/platen-ingress/platen/internal/explain"
	"github.com/platen-ingress/platen/internal/httpserve"
)

var errStarting = errors.New("the inputs are not served yet")

// newAdmin returns the function that serves the admin pages until its context ends.
func (s *server) newAdmin(listener net.Listener, commentary *commentator.Commentator) func(context.Context) {
	mux := http.NewServeMux()
	mux.Handle("GET /livez", debug.Probe(func(context.Context) map[string]debug.Component { return nil }))
	mux.Handle("GET /healthz", debug.Probe(s.health))
	mux.Handle("GET /readyz", debug.Probe(s.readiness))
	mux.Handle("GET /metrics", s.metrics.Handler())
	mux.Handle("/debug/", debug.Handler(debug.Options{Vars: s.vars, Events: commentary, Subject: s.subject, Secrets: s.log.Secrets}))
	return func(ctx context.Context) {
		if err := httpserve.Until(ctx, httpserve.New(mux, s.log.Logger), listener, 0); err != nil {
			s.log.Error("The admin address no longer answers", "error", err)
		}
	}
}

func (s *server) health(ctx context.Context) map[string]debug.Component {
	s.mu.Lock()
	it := cmp.Or(s.running, s.loading)
	components := map[string]debug.Component{"files": debug.Noted(s.inputErr), "config": debug.Noted(s.configErr)}
	s.mu.Unlock()
	if it != nil {
		components["render"] = debug.Noted(it.pipeline.Failure())
		components["deployment"] = debug.Noted(it.pipeline.DeploymentFailure())
		components["validators"] = debug.Critical(it.pipeline.Health(ctx))
	}
	return components
}

// readiness asks no listener of HAProxy's, since a template need not have any.
func (s *server) readiness(context.Context) map[string]debug.Component {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running == nil {
		return map[string]debug.Component{"haproxy": debug.Critical(errStarting)}
	}
	return map[string]debug.Component{"haproxy": debug.Critical(nil)}
}

func (s *server) subject() *explain.Subject {
	s.mu.Lock()
	defer s.mu.Unlock()
	if it := cmp.Or(s.running, s.loading); it != nil {
		return it.pipeline.Subject()
	}
	return nil
}

func (s *server) vars() map[string]func() any {
	s.mu.Lock()
	it := cmp.Or(s.running, s.loading)
	s.mu.Unlock()
	if it == nil {
		return nil
	}
	vars := it.pipeline.Vars()
	vars["effectiveConfigResolution"] = debug.Resolution(it.resolution)
	return vars
}
