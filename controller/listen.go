package controller

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/platen-ingress/platen/controller/internal/commentator"
	"github.com/platen-ingress/platen/controller/internal/debug"
	"github.com/platen-ingress/platen/controller/internal/webhook"
	"github.com/platen-ingress/platen/internal/explain"
	"github.com/platen-ingress/platen/merge"
)

// listen opens the process's listeners, which stay across configurations.
func (c *controller) listen(commentary *commentator.Commentator) (stop func(), err error) {
	probes := http.NewServeMux()
	probes.Handle("GET /healthz", debug.Probe(c.healthz))
	probes.Handle("GET /readyz", debug.Probe(c.readyz))
	probes.Handle("GET /livez", debug.Probe(c.livez))
	probes.Handle("/debug/", debug.Handler(debug.Options{Vars: c.vars, Events: commentary, Subject: c.subject}))
	meters := http.NewServeMux()
	meters.Handle("GET /metrics", c.metrics.Handler())
	admission := http.NewServeMux()
	admission.Handle("/validate", c.webhook)

	var certificates *tls.Config
	if c.opts.WebhookAddress != "" {
		if certificates, err = webhook.TLSConfig(c.opts.WebhookCertDir); err != nil {
			return nil, err
		}
	}
	var stops []func()
	stop = func() {
		for _, stop := range stops {
			stop()
		}
	}
	for _, l := range []struct {
		name   string
		server *http.Server
	}{
		{"webhook", &http.Server{Addr: c.opts.WebhookAddress, Handler: admission, TLSConfig: certificates, ReadTimeout: 30 * time.Second}},
		{"metrics", &http.Server{Addr: c.opts.MetricsAddress, Handler: meters}},
		{"health", &http.Server{Addr: c.opts.DebugAddress, Handler: probes}},
	} {
		if l.server.Addr == "" {
			continue
		}
		stopOne, err := c.serve(l.name, l.server)
		if err != nil {
			stop()
			return nil, err
		}
		stops = append(stops, stopOne)
	}
	return stop, nil
}

// serve runs a server until stop is called, which lets requests in flight finish.
func (c *controller) serve(name string, server *http.Server) (stop func(), err error) {
	listener, err := net.Listen("tcp", server.Addr)
	if err != nil {
		return nil, fmt.Errorf("%s listener: %w", name, err)
	}
	c.log.Info("Listening", "listener", name, "address", listener.Addr())
	server.ReadHeaderTimeout, server.IdleTimeout = 10*time.Second, 2*time.Minute
	server.ErrorLog = slog.NewLogLogger(c.log.Handler(), slog.LevelWarn)
	done := make(chan struct{})
	go func() {
		defer close(done)
		serve := server.Serve
		if server.TLSConfig != nil {
			serve = func(l net.Listener) error { return server.ServeTLS(l, "", "") }
		}
		if err := serve(listener); !errors.Is(err, http.ErrServerClosed) {
			c.log.Error("Listener failed", "listener", name, "error", err)
		}
	}()
	return func() {
		ctx, cancel := context.WithTimeout(context.Background(), c.opts.AdmissionTimeout)
		defer cancel()
		if server.Shutdown(ctx) != nil {
			_ = server.Close()
		}
		<-done
	}, nil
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
	vars["effectiveConfigResolution"] = func() any {
		versions := map[string]string{}
		for alias, r := range it.effective.Resources {
			versions[alias] = r.APIVersion
		}
		return struct {
			Versions map[string]string `json:"resolvedVersions"`
			*merge.Resolution
		}{versions, it.effective.Resolution}
	}
	return vars
}
