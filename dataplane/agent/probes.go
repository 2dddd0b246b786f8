package agent

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/sync/singleflight"

	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/dataplane/local"
)

// DrainOptions configure /drain, which a preStop hook calls so that HAProxy is
// told to stop only once load balancers have stopped sending it connections.
type DrainOptions struct {
	// QuietPeriod is how long no new connection must arrive for.
	QuietPeriod time.Duration
	// MaxWait is when /drain answers regardless.
	MaxWait time.Duration
	// IgnoreFrontends are those whose connections do not count, such as probes.
	IgnoreFrontends []string
}

func (s *server) probes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(s.metrics.registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	// The master takes ten connections at a time, so callers share one.
	var calls singleflight.Group
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		_, err, _ := calls.Do("ready", func() (any, error) { return s.master.Worker(context.WithoutCancel(r.Context())) })
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok\n")
	})
	mux.HandleFunc("GET /drain", func(w http.ResponseWriter, r *http.Request) {
		outcome, _, _ := calls.Do("drain", func() (any, error) { return s.drain(context.WithoutCancel(r.Context())), nil })
		_ = json.NewEncoder(w).Encode(outcome)
	})
	return mux
}

type drainOutcome struct {
	// Quiet is false if connections were still arriving at the end.
	Quiet bool `json:"quiet"`
}

// drain waits until no new connection has come for a while. It only watches.
func (s *server) drain(ctx context.Context) drainOutcome {
	options := s.options.Drain
	ctx, cancel := context.WithTimeout(ctx, options.MaxWait)
	defer cancel()
	ticker := time.NewTicker(max(options.QuietPeriod/10, 10*time.Millisecond))
	defer ticker.Stop()
	last, since := -1, time.Now()
	for {
		// An HAProxy that does not answer takes no connections either.
		if total := s.connections(ctx); total != last {
			last, since = total, time.Now()
		}
		if ctx.Err() == nil && time.Since(since) >= options.QuietPeriod {
			return drainOutcome{Quiet: true}
		}
		select {
		case <-ctx.Done():
			return drainOutcome{}
		case <-ticker.C:
		}
	}
}

// connections counts those that the worker's frontends have accepted so far.
func (s *server) connections(ctx context.Context) (total int) {
	const nameColumn, totalColumn = 0, 7
	reply, _ := s.master.Ask(ctx, "show stat -1 1 -1")
	for line := range strings.Lines(reply) {
		columns := strings.Split(line, ",")
		if len(columns) > totalColumn && !slices.Contains(s.options.Drain.IgnoreFrontends, columns[nameColumn]) {
			n, _ := strconv.Atoi(columns[totalColumn]) // the heading counts as 0
			total += n
		}
	}
	return total
}

type metrics struct {
	factory                                                        promauto.Factory
	deletes                                                        *prometheus.CounterVec
	registry                                                       *prometheus.Registry
	applies, rejections, reloads, ops, opErrors, drift, violations *prometheus.CounterVec
	rollbacks, mapDrift                                            prometheus.Counter
}

func newMetrics() *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	factory := promauto.With(prometheus.WrapRegistererWithPrefix("platen_agent_", registry))
	counter := func(name, label, help string, known ...string) *prometheus.CounterVec {
		vector := factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{label})
		for _, value := range known {
			vector.WithLabelValues(value)
		}
		return vector
	}
	return &metrics{
		registry: registry,
		factory:  factory,
		deletes: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "deferred_deletes_total", Help: "Removed servers and backends that have ceased to wait for their last connection.",
		}, []string{"kind", "outcome"}),
		applies:    counter("apply_total", "mode", "Applies, by how they reached HAProxy."),
		rejections: counter("apply_rejected_total", "stage", "Applies that were refused or failed, by stage."),
		reloads:    counter("reloads_total", "result", "Reloads that applies asked for.", "success", "failure"),
		ops:        counter("ops_total", "kind", "Runtime operations that succeeded."),
		opErrors:   counter("op_errors_total", "kind", "Runtime operations that failed, and so led to a reload."),
		drift:      counter("drift_total", "kind", "Differences that the drift check found and repaired."),
		violations: counter("invariant_violations_total", "name", "Faults in Platen itself that were caught.", "bundle_digest"),
		rollbacks:  factory.NewCounter(prometheus.CounterOpts{Name: "rollbacks_total", Help: "Applies that were undone."}),
		mapDrift:   factory.NewCounter(prometheus.CounterOpts{Name: "map_divergence_total", Help: "Times that a loaded map differed from its file."}),
	}
}

// watch adds the gauges of pod.
func (m *metrics) watch(pod *local.Pod) {
	m.factory.NewGaugeFunc(prometheus.GaugeOpts{Name: "generation", Help: "Bundles written to the base folder so far."},
		func() float64 { return float64(pod.Stats().Generation) })
	m.factory.NewGaugeFunc(prometheus.GaugeOpts{Name: "pending_deletes", Help: "Removed servers and backends that wait for their last connection."},
		func() float64 { return float64(pod.Stats().Retiring) })
}

func (m *metrics) observe(result dataplane.Result, err error) {
	if result.Mode != "" {
		m.applies.WithLabelValues(string(result.Mode)).Inc()
	}
	m.reloads.WithLabelValues("success").Add(float64(result.Reloads))
	for kind, n := range result.Ops {
		m.ops.WithLabelValues(kind).Add(float64(n))
	}
	for _, d := range result.Drift {
		m.drift.WithLabelValues(d.Kind).Inc()
		if d.Kind == "map" {
			m.mapDrift.Inc()
		}
	}
	if result.Fallback != "" {
		m.opErrors.WithLabelValues(result.Fallback).Inc()
	}
	if result.RolledBack {
		m.rollbacks.Inc()
	}
	switch refusal, refused := errors.AsType[*dataplane.ValidationError](err); {
	case refused:
		m.rejections.WithLabelValues(string(refusal.Phase)).Inc()
		if refusal.Phase == dataplane.PhaseReload && result.RolledBack {
			m.reloads.WithLabelValues("failure").Inc()
		}
	case errors.Is(err, dataplane.ErrFenced):
		m.rejections.WithLabelValues("fence").Inc()
	case err != nil:
		m.rejections.WithLabelValues("error").Inc()
	}
}
