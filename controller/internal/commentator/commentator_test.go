package commentator

import (
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/controller/internal/events"
	"github.com/platen-ingress/platen/controller/internal/logging"
	"github.com/platen-ingress/platen/dataplane"
)

func logOf(all ...events.Event) []string {
	var out strings.Builder
	log, _ := logging.New(&out, "")
	c := New(events.NewBus(), log)
	for _, e := range all {
		c.comment(e)
	}
	return strings.Split(strings.TrimSpace(out.String()), "\n")
}

func TestDeploymentNamesItsCause(t *testing.T) {
	lines := logOf(
		events.Dispatched{DeploymentID: "d1", Cause: events.Cause{ID: 7, Trigger: "endpoints shop/web", Since: time.Now()}},
		events.Dispatched{DeploymentID: "d2", Cause: events.Cause{ID: 8, Trigger: "other"}},
		events.PodApplied{PodStatus: dataplane.PodStatus{Name: "p", Attempted: "d1", Result: dataplane.Result{Mode: dataplane.ModeRuntime}}},
	)
	require.Len(t, lines, 1)
	assert.Regexp(t, `msg=Deployed pod=p mode=runtime trigger="endpoints shop/web" took=0s since_change=\S+ correlation_id=7$`, lines[0])
}

func TestNothingIsSaidTwice(t *testing.T) {
	failed := events.Reconciled{Err: errors.New("line: user ann password hunter2")}
	warned := events.Reconciled{Warnings: []string{"odd"}}
	rejected := events.InputsRejected{All: []events.Rejection{{Alias: "ingresses", Name: "bad", Reason: "why"}}}
	lines := logOf(failed, failed, warned, warned, rejected, rejected, events.InputsRejected{})
	require.Len(t, lines, 4)
	for i, want := range []string{"password <redacted>", "warning=odd", `"Input rejected"`, `"Input no longer rejected"`} {
		assert.Contains(t, lines[i], want)
	}
}

func TestHistoryKeepsTheNewest(t *testing.T) {
	c := New(events.NewBus(), &logging.Logger{Logger: slog.New(slog.DiscardHandler)})
	for id := range uint64(historySize + 10) {
		c.comment(events.Rendered{Cause: events.Cause{ID: id}})
	}
	recent := c.Recent(2*historySize, 0)
	require.Len(t, recent, historySize)
	assert.EqualValues(t, 10, recent[0].CorrelationID)
	assert.EqualValues(t, historySize+9, recent[historySize-1].CorrelationID)
}
