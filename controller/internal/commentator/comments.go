package commentator

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/platen-ingress/platen/controller/internal/events"
	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/internal/loglevel"
)

func (c *Commentator) comment(event events.Event) {
	c.log.Log(context.Background(), loglevel.Trace, "Event", "type", event.EventName())
	var none events.Cause
	switch e := event.(type) {
	case events.Leadership:
		if e.Leading {
			c.say(e, none, slog.LevelInfo, "Leading")
		} else {
			c.say(e, none, slog.LevelInfo, "No longer leading")
		}
	case events.ConfigChecked:
		c.configChecked(e)
	case events.Rendered:
		c.say(e, e.Cause, slog.LevelDebug, "Rendered", "trigger", e.Trigger, "cold", e.Cold, "took", e.Duration, "error", e.Err)
	case events.Checked:
		c.say(e, none, slog.LevelDebug, "Checked with HAProxy", "purpose", string(e.Purpose), "result", string(e.Result), "reused", e.Reused, "took", e.Duration, "error", e.Err)
	case events.Reconciled:
		c.reconciled(e)
	case events.Dispatched:
		if !slices.ContainsFunc(c.causes.items, func(d dispatch) bool { return d.id == e.DeploymentID }) {
			c.causes.add(dispatch{e.DeploymentID, e.Cause})
		}
	case events.PodApplied:
		c.podApplied(e)
	case events.GateVerdict:
		c.gateVerdict(e)
	case events.InputsRejected:
		c.inputsRejected(e)
	case events.HTTPContentRejected:
		c.say(e, none, slog.LevelWarn, "Fetched content rejected; the accepted content stays", "url", e.URL, "error", e.Err)
	case events.HTTPContentRevoked:
		c.say(e, none, slog.LevelWarn, "Fetched content revoked; the earlier content is back", "url", e.URL, "error", e.Err)
	case events.DriftChecked:
		if e.Mismatch != "" {
			c.say(e, none, slog.LevelError, "Incremental output differed from a full render, and the cache was dropped; please report this bug", "output", e.Mismatch)
		} else {
			c.say(e, none, slog.LevelDebug, "Incremental output equals a full render", "took", e.Duration)
		}
	case events.Admitted:
		level := slog.LevelInfo
		if e.Result == events.Allowed {
			level = slog.LevelDebug
		}
		c.say(e, none, level, "Admission answered", "result", string(e.Result), "kind", e.GVK, "namespace", e.Namespace, "name", e.Name, "took", e.Duration, "error", e.Err)
	}
}

func (c *Commentator) configChecked(e events.ConfigChecked) {
	switch {
	case len(e.RejectedBy) > 0:
		c.say(e, events.Cause{}, slog.LevelError, "Configuration rejected", "by", strings.Join(e.RejectedBy, ","), "error", e.Err)
	case e.Err != nil:
		c.say(e, events.Cause{}, slog.LevelWarn, "Configuration could not be judged", "error", e.Err)
	default:
		c.say(e, events.Cause{}, slog.LevelInfo, "Configuration passed the load gate", "took", e.Duration)
	}
}

func (c *Commentator) reconciled(e events.Reconciled) {
	if e.Err != nil {
		level := slog.LevelError
		if e.Err.Error() == c.failure {
			level = slog.LevelDebug // a retry
		}
		c.failure = e.Err.Error()
		c.say(e, e.Cause, level, "Changes cannot come into force; HAProxy keeps what it has", "trigger", e.Trigger, "error", e.Err)
		return
	}
	c.failure = ""
	c.say(e, e.Cause, slog.LevelDebug, "Reconciled", "trigger", e.Trigger, "change", string(e.Mode), "waited", e.Wait, "took", e.Duration)
	if slices.Equal(e.Warnings, c.warnings) {
		return
	}
	known := make(map[string]bool, len(c.warnings))
	for _, w := range c.warnings {
		known[w] = true
	}
	for _, w := range e.Warnings {
		if !known[w] {
			c.say(e, e.Cause, slog.LevelWarn, "Render warning", "warning", w)
		}
	}
	c.warnings = e.Warnings
}

func (c *Commentator) podApplied(e events.PodApplied) {
	var cause events.Cause
	var sinceChange any
	if i := slices.IndexFunc(c.causes.items, func(d dispatch) bool { return d.id == e.Attempted }); i >= 0 {
		cause = c.causes.items[i].cause
		sinceChange = time.Since(cause.Since)
	}
	for _, drift := range e.Result.Drift {
		c.say(e, events.Cause{}, slog.LevelWarn, "Pod had drifted", "pod", e.Name, "kind", drift.Kind, "name", drift.Name)
	}
	switch mode := e.Result.Mode; {
	case e.Err != nil:
		level := slog.LevelWarn
		if n := e.ConsecutiveErrors; n&(n-1) != 0 {
			level = slog.LevelDebug // of a long run, tell the 1st, 2nd, 4th, …
		}
		c.say(e, cause, level, "Deployment failed", "pod", e.Name, "failures", e.ConsecutiveErrors, "error", e.Err)
	case mode != "" && mode != dataplane.ModeNone:
		level := slog.LevelInfo
		if mode == dataplane.ModeScheduled {
			level = slog.LevelDebug
		}
		c.say(e, cause, level, "Deployed", "pod", e.Name, "mode", string(mode), "trigger", cause.Trigger,
			"reasons", strings.Join(e.Result.Reasons, "; "), "took", e.Duration, "since_change", sinceChange)
	}
}

func (c *Commentator) gateVerdict(e events.GateVerdict) {
	switch {
	case e.Pinned:
		c.say(e, events.Cause{}, slog.LevelError, "HAProxy keeps refusing the output, which is pinned at the last good one", "message", e.Message)
	case e.Result == events.HAProxyRefused:
		c.say(e, events.Cause{}, slog.LevelWarn, "HAProxy refused the output; changes are now checked before they are deployed", "message", e.Message)
	case e.Result == events.GateUnavailable:
		c.say(e, events.Cause{}, slog.LevelWarn, "The output could not be checked", "message", e.Message)
	case c.refused:
		c.say(e, events.Cause{}, slog.LevelInfo, "HAProxy accepts the output again")
	}
	c.refused = e.Result != events.HAProxyAccepted
}

func (c *Commentator) inputsRejected(e events.InputsRejected) {
	now := make(map[string]events.Rejection, len(e.All))
	for _, r := range e.All {
		id := r.Alias + " " + r.Namespace + "/" + r.Name
		if now[id] = r; c.rejections[id].Reason != r.Reason {
			c.say(e, events.Cause{}, slog.LevelWarn, "Input rejected", "resource", r.Alias, "namespace", r.Namespace, "name", r.Name, "effect", r.Effect, "error", r.Reason)
		}
	}
	for id, r := range c.rejections {
		if _, still := now[id]; !still {
			c.say(e, events.Cause{}, slog.LevelInfo, "Input no longer rejected", "resource", r.Alias, "namespace", r.Namespace, "name", r.Name)
		}
	}
	c.rejections = now
}
