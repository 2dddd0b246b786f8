package controller

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/platen-ingress/platen/controller/internal/commentator"
	"github.com/platen-ingress/platen/controller/internal/debug"
	"github.com/platen-ingress/platen/internal/explain"
	"github.com/platen-ingress/platen/internal/httpserve"
	"github.com/platen-ingress/platen/internal/task"
)

// listen opens the process's listeners, which stay across configurations.
func (c *controller) listen(commentary *commentator.Commentator) (stop func(), err error) {
	probes := http.NewServeMux()
	probes.Handle("GET /healthz", debug.Probe(c.healthz))
	probes.Handle("GET /readyz", debug.Probe(c.readyz))
	probes.Handle("GET /livez", debug.Probe(c.livez))
	probes.Handle("/debug/", debug.Handler(debug.Options{Vars: c.vars, Events: commentary, Subject: c.subject, Secrets: c.log.Secrets}))
	meters := http.NewServeMux()
	meters.Handle("GET /metrics", c.metrics.Handler())
	admission := http.NewServeMux()
	admission.Handle("/validate", c.webhook)

	webhook := httpserve.New(admission, c.log.Logger)
	webhook.ReadTimeout = 30 * time.Second
	if c.opts.WebhookAddress != "" {
		if webhook.TLSConfig, err = httpserve.TLSConfig(c.opts.WebhookCertDir); err != nil {
			return nil, fmt.Errorf("webhook: %w", err)
		}
	}
	var stops []func()
	stop = func() {
		for _, stop := range stops {
			stop()
		}
	}
	for _, l := range []struct {
		name, address string
		server        *http.Server
	}{
		{"webhook", c.opts.WebhookAddress, webhook},
		{"metrics", c.opts.MetricsAddress, httpserve.New(meters, c.log.Logger)},
		{"health", c.opts.DebugAddress, httpserve.New(probes, c.log.Logger)},
	} {
		if l.address == "" {
			continue
		}
		listener, err := net.Listen("tcp", l.address)
		if err != nil {
			stop()
			return nil, fmt.Errorf("%s listener: %w", l.name, err)
		}
		c.log.Info("Listening", "listener", l.name, "address", listener.Addr())
		stops = append(stops, task.Start(context.Background(), func(ctx context.Context) {
			if err := httpserve.Until(ctx, l.server, listener, c.opts.AdmissionTimeout); err != nil {
				c.log.Error("Listener failed", "listener", l.name, "error", err)
			}
		}))
	}
	return stop, nil
}

func (c *controller) subject() *explain.Subject {
	if it := c.running.Load(); it != nil {
		return it.pipeline.Subject()
	}
	return nil
}

// vars adds what only the controller knows to the pipeline's debug variables.
func (c *controller) vars() map[string]func() any {
	it := c.running.Load()
	if it == nil {
		return map[string]func() any{}
	}
	vars := it.pipeline.Vars()
	vars["credentials"] = func() any {
		if it.fleet.secret == nil {
			return map[string]any{"needed": false}
		}
		return map[string]any{"needed": true, "secretName": it.fleet.secret.Ref.Name, "loaded": it.fleet.secret.Err() == nil}
	}
	vars["effectiveConfigResolution"] = debug.Resolution(it.effective.Resolution)
	return vars
}
