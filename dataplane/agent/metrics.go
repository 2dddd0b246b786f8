package agent

import (
	"errors"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/dataplane/local"
)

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
