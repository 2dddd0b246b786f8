package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"

	"github.com/platen-ingress/platen/controller/internal/debug"
	"github.com/platen-ingress/platen/controller/internal/source"
	"github.com/platen-ingress/platen/internal/clip"
	"github.com/platen-ingress/platen/internal/kube"
)

const (
	// reloadGrace is how long a new configuration may go without a verdict.
	reloadGrace = 165 * time.Second
	// readinessLag is how long a pod may still show as Ready after it has ceased to be.
	readinessLag = time.Minute
)

// health is what the probes know.
type health struct {
	leading, stopping atomic.Bool
	replicas          *kube.Mirror[replica]

	mu           sync.Mutex
	problem      error     // why the newest configuration does not run
	pendingSince time.Time // since when it has had no verdict; retries do not renew this
	attemptSince time.Time
}

type replica struct {
	name  string
	ready bool
}

func decodeReplica(pod []byte) (replica, error) {
	ready := gjson.GetBytes(pod, `status.conditions.#(type=="Ready").status`).Str == "True"
	return replica{gjson.GetBytes(pod, "metadata.name").Str, ready && !gjson.GetBytes(pod, "metadata.deletionTimestamp").Exists()}, nil
}

func (c *controller) watchReplicas(ctx context.Context) {
	if c.opts.ReplicaSelector != "" {
		c.health.replicas.Run(ctx, c.client, kube.Selection{Resource: kube.Pods, Namespace: c.opts.Namespace, LabelSelector: c.opts.ReplicaSelector})
	}
}

// siblingReady reports whether another replica could do this one's work.
func (c *controller) siblingReady() bool {
	return slices.ContainsFunc(c.health.replicas.List(), func(r replica) bool { return r.ready && r.name != c.opts.Identity })
}

// noteProblem reports whether the problem is a new one.
func (h *health) noteProblem(err error) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	isNew := h.problem == nil || h.problem.Error() != err.Error()
	h.problem = err
	return isNew
}

func (h *health) beginAttempt() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.attemptSince = time.Now(); h.pendingSince.IsZero() {
		h.pendingSince = h.attemptSince
	}
}

func (h *health) endAttempt(problem error, decided bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.problem, h.attemptSince = problem, (time.Time{}); decided {
		h.pendingSince = time.Time{}
	}
}

func overdue(since time.Time, grace time.Duration) bool {
	return !since.IsZero() && time.Since(since) > grace
}

// config judges the newest configuration. One that was refused is only noted,
// since the last good one serves and a restart would lose it. An indispensable
// replica is not faulted for being behind.
func (h *health) config(serving bool, grace time.Duration, indispensable bool) debug.Component {
	h.mu.Lock()
	defer h.mu.Unlock()
	problem := h.problem
	if problem != nil {
		problem = errors.New(clip.To(strings.Join(source.Faults(problem), "; "), 1024))
	}
	switch {
	case !serving:
		return debug.Critical(cmp.Or(problem, errors.New("starting")))
	case overdue(h.pendingSince, grace) && !indispensable:
		return debug.Critical(errors.Join(fmt.Errorf("the new configuration has not started in %s", grace), problem))
	default:
		return debug.Noted(problem)
	}
}

func (h *health) hung() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if overdue(h.attemptSince, reloadGrace) {
		return fmt.Errorf("loading the configuration has taken more than %s", reloadGrace)
	}
	return nil
}

// configUnlessLeading spares a leader that no sibling could replace.
func (c *controller) configUnlessLeading() debug.Component {
	serving := c.running.Load() != nil
	if !c.health.leading.Load() {
		return c.health.config(serving, reloadGrace, false)
	}
	// The siblings' grace ends when this one's does.
	return c.health.config(serving, reloadGrace+readinessLag, !c.siblingReady())
}

func (c *controller) healthz(ctx context.Context) map[string]debug.Component {
	it := c.running.Load()
	components := map[string]debug.Component{"config": c.health.config(it != nil, reloadGrace, false)}
	if it != nil {
		components["validators"] = debug.Critical(it.pipeline.Health(ctx))
		components["render"] = debug.Noted(it.pipeline.Failure())
		if it.fleet.secret != nil {
			components["credentials"] = debug.Noted(it.fleet.secret.Err())
		}
	}
	return components
}

func (c *controller) readyz(ctx context.Context) map[string]debug.Component {
	components := c.healthz(ctx)
	components["config"] = c.configUnlessLeading()
	var admission error
	switch it := c.running.Load(); {
	case c.health.stopping.Load():
		admission = errors.New("stopping")
	case it == nil || !c.webhook.Installed():
		admission = errors.New("no validator is installed")
	case !it.hasRendered() && c.siblingReady():
		admission = errors.New("nothing has been rendered yet, and another replica can validate")
	}
	components["admission"] = debug.Critical(admission)
	return components
}

// hasRendered asks the pipeline without waiting for it.
func (it *iteration) hasRendered() bool {
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	return it.pipeline.Warm(ended) == nil
}

func (c *controller) livez(context.Context) map[string]debug.Component {
	if c.running.Load() == nil { // a restart would not mend a config that is missing or bad
		return map[string]debug.Component{"startup": debug.Critical(c.health.hung())}
	}
	return map[string]debug.Component{"config": c.configUnlessLeading()}
}
