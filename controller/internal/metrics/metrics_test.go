package metrics

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/controller/internal/events"
	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/internal/promisetest"
	"github.com/platen-ingress/platen/statuspatch"
)

func scrape(t *testing.T, m *Metrics, all ...events.Event) string {
	for _, e := range all {
		m.observe(e)
	}
	w := httptest.NewRecorder()
	m.Handler().ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil))
	return w.Body.String()
}

func TestPromisedMetrics(t *testing.T) {
	promisetest.Keep(t, "metrics", promisetest.Metrics(New(events.NewBus()).registry.Describe))
}

func TestManualNamesExactlyTheMetrics(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/monitoring.md")
	require.NoError(t, err)
	names := New(events.NewBus()).names
	var listed []string
	for _, row := range regexp.MustCompile("(?m)^\\| `(platen_\\w+)[^ ]*` ").FindAllSubmatch(manual, -1) {
		listed = append(listed, string(row[1]))
	}
	assert.ElementsMatch(t, names, listed)
	for _, used := range regexp.MustCompile(`platen_\w+`).FindAll(manual, -1) {
		assert.Contains(t, names, string(used))
	}
}

func TestEventsAreCounted(t *testing.T) {
	m := New(events.NewBus())
	good := dataplane.PodStatus{Name: "a", Attempted: "1", Converged: true, Result: dataplane.Result{
		Mode: dataplane.ModeReload, Reloads: 1, Ops: map[string]int{"server_add": 2, "backend_del": 1, "map_set": 1},
		Fallback: "backend_add", Drift: []dataplane.Drift{{Kind: "map", Name: "maps/host.map"}},
	}}
	bad := dataplane.PodStatus{Name: "b", Attempted: "1", Err: &dataplane.ValidationError{}, ConsecutiveErrors: 3}
	text := scrape(t, m,
		events.Leadership{Leading: true},
		events.Rendered{Cold: true}, events.Rendered{Err: errors.New("no")},
		events.Reconciled{Objects: map[string]int{"ingresses": 7}, Events: []statuspatch.Event{{Reason: "RouteConflict"}, {Reason: "RouteConflict"}}},
		events.PodApplied{PodStatus: good}, events.PodApplied{PodStatus: bad}, events.FleetReviewed{Pods: []dataplane.PodStatus{good, bad}},
		events.Checked{Purpose: events.RenderGate, Result: events.HAProxyRefused},
		events.GateVerdict{Pinned: true},
		events.DriftChecked{Mismatch: "haproxy.cfg"},
		events.ConfigChecked{RejectedBy: []string{"template"}},
		events.InputsRejected{All: []events.Rejection{{Alias: "ingresses", Namespace: "n", Name: "x"}}},
		events.Admitted{GVK: "v1.Service", Result: events.Denied},
	)
	for _, line := range []string{
		`leader_election_is_leader 1`, `render_total{cache_state="cold"} 1`, `render_errors_total{cache_state="warm"} 1`,
		`resource_count{type="ingresses"} 7`, `haproxy_reloads_total 1`, `apply_rejected_total{pod="b"} 1`,
		`haproxy_fleet_size 2`, `haproxy_fleet_converged 1`, `deployment_consecutive_failures 3`,
		`haproxy_checks_total{result="refused",validator="gate"} 1`, `validation_errors_total 1`, `config_pinned 1`,
		`render_drift_mismatches_total 1`, `config_rejected_total{validator="template"} 1`, `config_validation_total{result="invalid"} 1`,
		`rejected_watched_inputs{name="x",namespace="n",resource_type="ingresses"} 1`,
		`webhook_validation_total{gvk="v1.Service",result="denied"} 1`, `component_mailbox_depth{component="metrics"} 0`,
		`render_warnings{reason="RouteConflict"} 2`, `runtime_server_ops_total{op="add"} 2`, `runtime_backend_ops_total{op="del"} 1`,
		`runtime_backend_fallback_total{reason="backend_add"} 1`, `runtime_map_divergence_total{map="host.map"} 1`,
	} {
		assert.Contains(t, text, "\n"+prefix+line+"\n")
	}

	text = scrape(t, m, events.Leadership{}, events.InputsRejected{}, events.Reconciled{})
	assert.Contains(t, text, "platen_leader_election_transitions_total 2")
	assert.NotRegexp(t, `pod="|name="x"|type="ingresses"|RouteConflict`, text, "series outlived their subjects")
}

// Limit: Reasons in `platen_render_warnings`
func TestReasonsAreBounded(t *testing.T) {
	for _, n := range []int{63, 1000} { // beside RenderWarning
		var e events.Reconciled
		for i := range n {
			e.Events = append(e.Events, statuspatch.Event{Reason: "R" + strconv.Itoa(i)})
		}
		text := scrape(t, New(events.NewBus()), e)
		assert.Equal(t, 64, strings.Count(text, `render_warnings{reason="R`))
		assert.Equal(t, n > 63, strings.Contains(text, `render_warnings{reason="Other"} 937`))
	}
}
