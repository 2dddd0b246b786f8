package metrics

import (
	"errors"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/platen-ingress/platen/controller/internal/events"
	"github.com/platen-ingress/platen/dataplane"
)

func (m *Metrics) observe(event events.Event) {
	switch e := event.(type) {
	case events.Rendered:
		cache := "warm"
		if e.Cold {
			cache = "cold"
		}
		m.renders.WithLabelValues(cache).Inc()
		m.renderErrors.WithLabelValues(cache).Add(oneIf(e.Err != nil))
		m.renderTime.Observe(e.Duration.Seconds())
	case events.Reconciled:
		m.reconciled(e)
	case events.DriftChecked:
		m.driftChecks.WithLabelValues().Inc()
		m.driftMismatches.WithLabelValues().Add(oneIf(e.Mismatch != ""))
		m.driftTime.Observe(e.Duration.Seconds())
	case events.Checked:
		m.checked(e)
	case events.GateVerdict:
		m.configPinned.WithLabelValues().Set(oneIf(e.Pinned))
	case events.PodApplied:
		m.podApplied(e.PodStatus)
	case events.FleetReviewed:
		m.fleetReviewed(e.Pods)
	case events.ConfigChecked:
		m.configChecked(e)
	case events.InputsRejected:
		m.rejectedInputs.Reset()
		for _, r := range e.All {
			m.rejectedInputs.WithLabelValues(r.Alias, r.Namespace, r.Name).Set(1)
		}
	case events.HTTPContentRejected:
		m.contentRejected.WithLabelValues().Inc()
	case events.HTTPContentRevoked:
		m.contentRevoked.WithLabelValues().Inc()
	case events.Admitted:
		result := "success"
		if e.Result != events.Allowed && e.Result != events.Denied {
			result = "error"
		}
		m.webhookRequests.WithLabelValues(e.GVK, result).Inc()
		m.webhookValidations.WithLabelValues(e.GVK, string(e.Result)).Inc()
		m.webhookTime.Observe(e.Duration.Seconds())
	case events.AdmissionQueued:
		m.slotWait.Observe(e.Wait.Seconds())
	case events.Leadership:
		m.isLeader.WithLabelValues().Set(oneIf(e.Leading))
		m.transitions.WithLabelValues().Add(oneIf(m.leadership.set(e.Leading)))
		if !e.Leading {
			m.fleetReviewed(nil)
			m.configPinned.WithLabelValues().Set(0)
		}
	}
}

func (m *Metrics) reconciled(e events.Reconciled) {
	m.reconciliations.WithLabelValues().Inc()
	m.reconciliationTime.Observe(e.Duration.Seconds())
	m.queueWait.Observe(e.Wait.Seconds())
	if e.Err != nil {
		m.reconciliationErrors.WithLabelValues().Inc()
	} else {
		m.setWarnings(e)
	}
	for alias := range m.aliases {
		if _, watched := e.Objects[alias]; !watched {
			m.resources.DeleteLabelValues(alias)
		}
	}
	for alias, n := range e.Objects {
		m.resources.WithLabelValues(alias).Set(float64(n))
	}
	m.aliases = e.Objects
}

// maxReasons bounds the series of render_warnings, since templates choose the reasons.
const maxReasons = 64

func (m *Metrics) setWarnings(e events.Reconciled) {
	counts := map[string]int{"RenderWarning": len(e.Warnings)}
	for _, event := range e.Events {
		reason := strings.ToValidUTF8(event.Reason, "")
		if _, known := counts[reason]; !known && len(counts) >= maxReasons {
			reason = "Other"
		}
		counts[reason]++
	}
	for reason := range m.reasons {
		if _, kept := counts[reason]; !kept {
			m.renderWarnings.DeleteLabelValues(reason)
		}
	}
	for reason, n := range counts {
		m.renderWarnings.WithLabelValues(reason).Set(float64(n))
	}
	m.reasons = counts
}

func (m *Metrics) checked(e events.Checked) {
	result := map[events.GateResult]string{events.HAProxyAccepted: "accepted", events.HAProxyRefused: "refused", events.GateUnavailable: "unavailable"}[e.Result]
	if e.Reused {
		m.checksReused.WithLabelValues(string(e.Purpose), result).Inc()
	} else {
		m.checks.WithLabelValues(string(e.Purpose), result).Inc()
		m.checkTime.Observe(e.Duration.Seconds())
	}
	if (e.Purpose == events.BeforeDispatch || e.Purpose == events.RenderGate) && e.Result != events.GateUnavailable {
		m.validations.WithLabelValues().Inc()
		m.validationErrors.WithLabelValues().Add(oneIf(e.Result == events.HAProxyRefused))
	}
}

func (m *Metrics) podApplied(pod dataplane.PodStatus) {
	if pod.Attempted == "" {
		return // it was only asked for its version
	}
	m.pods[pod.Name] = true
	m.deployments.WithLabelValues().Inc()
	m.deploymentErrors.WithLabelValues().Add(oneIf(pod.Err != nil))
	m.deploymentTime.Observe(pod.Duration.Seconds())
	m.reloads.WithLabelValues().Add(float64(pod.Result.Reloads))
	if pod.Result.Mode != "" {
		m.applies.WithLabelValues(pod.Name, string(pod.Result.Mode)).Inc()
	}
	_, refused := errors.AsType[*dataplane.ValidationError](pod.Err)
	m.appliesRejected.WithLabelValues(pod.Name).Add(oneIf(refused))
	m.runtimeChanges(pod.Result)
}

func (m *Metrics) runtimeChanges(result dataplane.Result) {
	bySubject := map[string]*prometheus.CounterVec{"server": m.serverOps, "backend": m.backendOps}
	for op, n := range result.Ops {
		m.runtimeOps.WithLabelValues(op).Add(float64(n))
		if subject, verb, _ := strings.Cut(op, "_"); bySubject[subject] != nil {
			bySubject[subject].WithLabelValues(verb).Add(float64(n))
		}
	}
	if result.Fallback != "" {
		m.fallbacks.WithLabelValues(result.Fallback).Inc()
		if subject, _, _ := strings.Cut(result.Fallback, "_"); bySubject[subject] != nil {
			m.backendFallbacks.WithLabelValues(result.Fallback).Inc()
		}
	}
	for _, drift := range result.Drift {
		m.podDrift.WithLabelValues(drift.Kind).Inc()
		if drift.Kind == "map" {
			m.mapDrift.WithLabelValues(strings.ToValidUTF8(path.Base(drift.Name), "")).Inc()
		}
	}
}

func (m *Metrics) fleetReviewed(pods []dataplane.PodStatus) {
	converged, failures := 0, 0
	for _, pod := range pods {
		failures = max(failures, pod.ConsecutiveErrors)
		if pod.Converged {
			converged++
		}
	}
	m.fleetSize.WithLabelValues().Set(float64(len(pods)))
	m.fleetConverged.WithLabelValues().Set(float64(converged))
	m.consecutiveFailures.WithLabelValues().Set(float64(failures))
	if converged > 0 && converged == len(pods) {
		m.lastFullSync.WithLabelValues().SetToCurrentTime()
	}
	// Pods come and go for ever, and their series must go with them.
	for name := range m.pods {
		if !slices.ContainsFunc(pods, func(pod dataplane.PodStatus) bool { return pod.Name == name }) {
			m.applies.DeletePartialMatch(prometheus.Labels{"pod": name})
			m.appliesRejected.DeleteLabelValues(name)
			delete(m.pods, name)
		}
	}
}

func (m *Metrics) configChecked(e events.ConfigChecked) {
	result := "valid"
	if len(e.RejectedBy) > 0 {
		result = "invalid"
	} else if e.Err != nil {
		result = "inconclusive"
	}
	m.configValidations.WithLabelValues(result).Inc()
	for _, validator := range e.RejectedBy {
		m.configRejected.WithLabelValues(validator).Inc()
	}
}

func oneIf(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

// A stopwatch adds up spells of time.
type stopwatch struct {
	mu    sync.Mutex
	total time.Duration
	since time.Time // zero while stopped
}

// set starts or stops the watch, and reports whether that was a change.
func (s *stopwatch) set(running bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case running == !s.since.IsZero():
		return false
	case running:
		s.since = time.Now()
	default:
		s.total, s.since = s.total+time.Since(s.since), time.Time{}
	}
	return true
}

func (s *stopwatch) seconds() float64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.since.IsZero() {
		return s.total.Seconds()
	}
	return (s.total + time.Since(s.since)).Seconds()
}
