// Package metrics turns the events on the bus into Prometheus metrics.
package metrics

import (
	"context"
	"net/http"
	"runtime"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/platen-ingress/platen/controller/internal/events"
	"github.com/platen-ingress/platen/internal/version"
)

const prefix = "platen_"

// Metrics belongs to the process, and outlives its configurations.
type Metrics struct {
	registry *prometheus.Registry
	events   *events.Subscription[events.Event]
	names    []string // of all that this package defines

	reconciliations, reconciliationErrors *prometheus.CounterVec
	reconciliationTime, queueWait         prometheus.Histogram
	renders, renderErrors                 *prometheus.CounterVec
	renderTime                            prometheus.Histogram
	renderWarnings                        *prometheus.GaugeVec
	driftChecks, driftMismatches          *prometheus.CounterVec
	driftTime                             prometheus.Histogram

	deployments, deploymentErrors, reloads *prometheus.CounterVec
	deploymentTime                         prometheus.Histogram
	applies, appliesRejected               *prometheus.CounterVec
	fleetSize, fleetConverged              *prometheus.GaugeVec
	lastFullSync, consecutiveFailures      *prometheus.GaugeVec
	runtimeOps, serverOps, backendOps      *prometheus.CounterVec
	fallbacks, backendFallbacks            *prometheus.CounterVec
	podDrift, mapDrift                     *prometheus.CounterVec

	configValidated, configPinned     *prometheus.GaugeVec
	configValidations, configRejected *prometheus.CounterVec
	validations, validationErrors     *prometheus.CounterVec
	checks, checksReused              *prometheus.CounterVec
	checkTime                         prometheus.Histogram

	resources, rejectedInputs       *prometheus.GaugeVec
	contentRejected, contentRevoked *prometheus.CounterVec

	webhookRequests, webhookValidations *prometheus.CounterVec
	webhookTime, slotWait               prometheus.Histogram

	isLeader    *prometheus.GaugeVec
	transitions *prometheus.CounterVec
	leadership  stopwatch
	buildInfo   *prometheus.GaugeVec

	pods    map[string]bool // those that have series
	aliases map[string]int  // likewise
	reasons map[string]int  // likewise
}

// New subscribes to the bus. Nothing is counted until [Metrics.Run].
func New(bus *events.Bus) *Metrics {
	m := &Metrics{registry: prometheus.NewRegistry(), events: events.Subscribe[events.Event](bus, "metrics", events.Every), pods: map[string]bool{}}
	m.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))

	m.reconciliations = m.counter("reconciliation_total", "Attempts to bring changes into force.")
	m.reconciliationErrors = m.counter("reconciliation_errors_total", "Attempts that failed with no input to blame.")
	m.reconciliationTime = m.histogram("reconciliation_duration_seconds", "Time from taking up a change to dispatching it, any check included.")
	m.queueWait = m.histogram("reconciliation_queue_wait_seconds", "Time from seeing a change to taking it up.")
	m.renders = m.counter("render_total", "Renders meant for deployment.", "cache_state")
	m.renderErrors = m.counter("render_errors_total", "Renders that failed.", "cache_state")
	m.renderTime = m.histogram("render_duration_seconds", "Time of a render.")
	m.renderWarnings = m.gauge("render_warnings", "Warnings of the render in force, by their Event's reason.", "reason")
	m.driftChecks = m.counter("render_drift_checks_total", "Comparisons of the incremental output with a full render.")
	m.driftMismatches = m.counter("render_drift_mismatches_total", "Comparisons that found a difference.")
	m.driftTime = m.histogram("render_drift_check_duration_seconds", "Time of a comparison with a full render.")

	m.deployments = m.counter("deployment_total", "Attempts to apply an output to a pod.")
	m.deploymentErrors = m.counter("deployment_errors_total", "Attempts on a pod that failed.")
	m.deploymentTime = m.histogram("deployment_duration_seconds", "Time of an attempt on a pod.")
	m.reloads = m.counter("haproxy_reloads_total", "Reloads of HAProxy, over all pods.")
	m.applies = m.counter("deploy_apply_total", "Attempts by pod, and by how the change reached HAProxy.", "pod", "mode")
	m.appliesRejected = m.counter("apply_rejected_total", "Outputs that a pod refused.", "pod")
	m.fleetSize = m.gauge("haproxy_fleet_size", "HAProxy pods that this replica deploys to.")
	m.fleetConverged = m.gauge("haproxy_fleet_converged", "Pods that serve the newest output.")
	m.lastFullSync = m.gauge("last_full_sync_timestamp_seconds", "When all pods were last known to serve the newest output; at first, the start of the process.")
	m.consecutiveFailures = m.gauge("deployment_consecutive_failures", "Failed attempts in a row on the pod that has most.")
	m.runtimeOps = m.counter("runtime_ops_total", "Changes made through HAProxy's runtime API.", "op")
	m.serverOps = m.counter("runtime_server_ops_total", "Servers added, changed and removed without a reload.", "op")
	m.backendOps = m.counter("runtime_backend_ops_total", "Backends added, published and removed without a reload.", "op")
	m.fallbacks = m.counter("runtime_fallback_total", "Reloads forced by a failed runtime change.", "op")
	m.backendFallbacks = m.counter("runtime_backend_fallback_total", "Reloads forced by a failed change to a backend or a server.", "reason")
	m.podDrift = m.counter("runtime_divergence_total", "Differences that the drift check found on pods.", "kind")
	m.mapDrift = m.counter("runtime_map_divergence_total", "Times that a loaded map differed from its file.", "map")

	m.configValidated = m.gauge("config_validated", "1 for the state of the newest configuration.", "status", "reason")
	m.configValidations = m.counter("config_validation_total", "Runs of the load gate.", "result")
	m.configRejected = m.counter("config_rejected_total", "Configurations rejected, by validator.", "validator")
	m.configPinned = m.gauge("config_pinned", "1 while HAProxy keeps refusing new output.")
	m.validations = m.counter("validation_total", "Verdicts of haproxy -c on output for deployment.")
	m.validationErrors = m.counter("validation_errors_total", "Refusals among those verdicts.")
	m.checks = m.counter("haproxy_checks_total", "Runs of haproxy -c.", "validator", "result")
	m.checksReused = m.counter("haproxy_checks_reused_total", "Checks answered from memory.", "validator", "result")
	m.checkTime = m.histogram("haproxy_check_duration_seconds", "Time of a run of haproxy -c.")

	m.resources = m.gauge("resource_count", "Watched objects, by alias.", "type")
	m.rejectedInputs = m.gauge("rejected_watched_inputs", "1 for each object whose change is held back.", "resource_type", "namespace", "name")
	m.contentRejected = m.counter("http_content_rejected_total", "Fetched bodies that failed validation.")
	m.contentRevoked = m.counter("http_content_revoked_total", "Accepted bodies that HAProxy later refused.")

	m.webhookRequests = m.counter("webhook_requests_total", "Admission reviews, by whether they got a verdict.", "gvk", "result")
	m.webhookValidations = m.counter("webhook_validation_total", "Admission reviews, by answer.", "gvk", "result")
	m.webhookTime = m.histogram("webhook_request_duration_seconds", "Time of an admission review.")
	m.slotWait = m.histogram("admission_render_slot_wait_seconds", "Time that a review waited for its turn.")

	m.isLeader = m.gauge("leader_election_is_leader", "1 while this replica leads.")
	m.transitions = m.counter("leader_election_transitions_total", "Terms begun and ended.")
	m.buildInfo = m.gauge("build_info", "Always 1.", "version", "haproxy_version", "go_version")
	auto := promauto.With(m.registry)
	auto.NewCounterFunc(prometheus.CounterOpts(m.opts("leader_election_time_as_leader_seconds_total", "Time spent leading.")), m.leadership.seconds)
	auto.NewCounterFunc(prometheus.CounterOpts(m.opts("events_dropped_critical_total", "Internal events that were lost and should not have been.")),
		func() float64 { return float64(bus.DroppedCritical()) })
	depth := m.opts("component_mailbox_depth", "Internal events waiting, by subscriber.")
	desc := prometheus.NewDesc(depth.Name, depth.Help, []string{"component"}, nil)
	m.registry.MustRegister(prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		for name, n := range bus.Depths() {
			out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(n), name)
		}
	}))

	m.lastFullSync.WithLabelValues().SetToCurrentTime()
	m.SetHAProxyVersion("")
	m.SetConfigReason("")
	return m
}

// Run counts events until ctx ends.
func (m *Metrics) Run(ctx context.Context) { m.events.Each(ctx, m.observe) }

// Handler serves /metrics.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}

// SetHAProxyVersion names, in build_info, the HAProxy that runs the checks.
func (m *Metrics) SetHAProxyVersion(haproxy string) {
	m.buildInfo.Reset()
	m.buildInfo.WithLabelValues(version.String(), haproxy, runtime.Version()).Set(1)
}

// SetConfigReason records the reason of the config's Validated condition.
func (m *Metrics) SetConfigReason(current string) {
	for reason, status := range map[string]string{
		"ValidationSucceeded":     "True",
		"ConfigInvalid":           "False",
		"HAProxyValidationFailed": "False",
		"LoadGateFailed":          "False",
		"ValidationInconclusive":  "Unknown",
	} {
		m.configValidated.WithLabelValues(status, reason).Set(oneIf(reason == current))
	}
}

func (m *Metrics) opts(name, help string) prometheus.Opts {
	m.names = append(m.names, prefix+name)
	return prometheus.Opts{Name: prefix + name, Help: help}
}

// counter shows a metric without labels as 0 from the start, and so does gauge.
func (m *Metrics) counter(name, help string, labels ...string) *prometheus.CounterVec {
	c := promauto.With(m.registry).NewCounterVec(prometheus.CounterOpts(m.opts(name, help)), labels)
	if len(labels) == 0 {
		c.WithLabelValues()
	}
	return c
}

func (m *Metrics) gauge(name, help string, labels ...string) *prometheus.GaugeVec {
	g := promauto.With(m.registry).NewGaugeVec(prometheus.GaugeOpts(m.opts(name, help)), labels)
	if len(labels) == 0 {
		g.WithLabelValues()
	}
	return g
}

// histogram spans an incremental render at one end and a slow reload at the other.
func (m *Metrics) histogram(name, help string) prometheus.Histogram {
	return promauto.With(m.registry).NewHistogram(prometheus.HistogramOpts{
		Name: m.opts(name, help).Name, Help: help,
		Buckets: []float64{.0001, .00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30},
	})
}
