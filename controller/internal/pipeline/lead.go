package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/platen-ingress/platen/controller/internal/events"
	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/merge"
)

// FleetOptions are those of a fleet that [Pipeline.Lead] can use. Whoever adds
// or removes pods publishes [events.FleetChanged].
func FleetOptions(spec *merge.Spec, bus *events.Bus) dataplane.FleetOptions {
	return dataplane.FleetOptions{
		ReloadInterval: spec.Dataplane.MinDeploymentInterval.Value(),
		ReloadTimeout:  spec.Dataplane.ReloadVerificationTimeout.Value(),
		DriftInterval:  spec.Dataplane.DriftPreventionInterval.Value(),
		Timeout:        spec.Dataplane.SyncTimeout.Value(),
		FirstTimeout:   spec.Dataplane.DeploymentTimeout.Value(),
		OnStatus:       func(s dataplane.PodStatus) { bus.Publish(events.PodApplied{PodStatus: s}) },
	}
}

// A term is a spell of leadership.
type term struct {
	ctx    context.Context
	fleet  *dataplane.Fleet
	epoch  int64
	sent   string     // the ID of the last deployment
	served checkpoint // what the pods are known to run
	// reported is what the last Deployed event said.
	reported tally
	// reached is the serial of the last Served event.
	reached uint64
}

type tally struct {
	serial          uint64
	size, converged int
	failure         string
}

// Lead deploys to the fleet and publishes outcomes until ctx ends or the
// pipeline stops. Once it has returned, nothing more is dispatched; the fleet is
// left as it is.
func (p *Pipeline) Lead(ctx context.Context, fleet *dataplane.Fleet, epoch int64) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-p.done:
			cancel()
		case <-ctx.Done():
		}
	}()

	t := &term{ctx: ctx, fleet: fleet, epoch: epoch}
	news := events.Subscribe[events.FleetEvent](p.cfg.Bus, "pipeline", events.Latest)
	p.call(func(l *loop) { l.beginTerm(t) })
	news.Each(ctx, func(events.FleetEvent) { p.call((*loop).reviewFleet) })
	p.call(func(l *loop) {
		if l.term == t {
			l.term = nil
		}
	})
}

func (l *loop) leading() bool { return l.term != nil && l.term.ctx.Err() == nil }

func (l *loop) beginTerm(t *term) {
	// What is deployed first must be no older than what the last leader deployed.
	clear(l.quietAt)
	if l.current != nil {
		l.takeUpdates()
		l.reconcile()
	}
	if l.term = t; !l.leading() {
		return
	}
	if l.gate.verdict.Result != "" {
		l.cfg.Bus.Publish(l.gate.verdict)
	}
	if l.current != nil {
		l.deploy()
		l.publishHolds()
		l.announce()
	} else if l.failure != nil {
		l.cfg.Bus.Publish(events.RenderFailed{Err: l.failure})
	}
}

// deploy hands the current bundle to the fleet, if it is new to it.
func (l *loop) deploy() {
	if l.leading() && l.adopted == nil && l.term.sent != l.current.deployment.ID {
		l.term.fleet.Deploy(l.term.send(l.current))
	}
}

func (t *term) send(r *revision) dataplane.Deployment {
	d := r.deployment
	t.sent, d.Epoch = d.ID, t.epoch
	return d
}

// announce tells the publishers of the current revision.
func (l *loop) announce() {
	if !l.leading() || l.term.sent == "" {
		return
	}
	r := l.current
	l.cfg.Bus.Publish(events.Dispatched{Cause: r.cause, Render: r.render(), DeploymentID: r.deployment.ID, Failing: l.bypassed})
	l.reviewFleet() // the pods may have the bundle already
}

// reviewFleet publishes the outcome of the current revision, once there is one.
func (l *loop) reviewFleet() {
	if !l.leading() || l.term.sent == "" {
		return
	}
	t, r := l.term, l.current
	pods := t.fleet.Status()
	l.cfg.Bus.Publish(events.FleetReviewed{Pods: pods})
	count := tally{serial: r.serial, size: len(pods)}
	var failures, refusals []error
	// Under steady change, a pod that cannot be reached is always still failing at
	// an older deployment. Once another pod serves this one, it is not waited for.
	behind := 0
	for _, pod := range pods {
		_, refused := errors.AsType[*dataplane.ValidationError](pod.Err)
		switch {
		case pod.Converged:
			count.converged++
		case pod.Err != nil && pod.Attempted == r.deployment.ID:
			err := fmt.Errorf("pod %s: %w", pod.Name, pod.Err)
			if failures = append(failures, err); refused {
				refusals = append(refusals, err)
			}
		case pod.Err != nil && !refused:
			behind++
		}
	}
	if len(pods) == 0 || count.converged+len(failures)+behind < len(pods) || behind > 0 && count.converged == 0 {
		l.reportProgress(pods)
		return
	}

	outcome := events.Deployed{Cause: r.cause, Render: r.render(), Pods: pods}
	if len(refusals) > 0 || count.converged == 0 {
		outcome.Err = newError(StageDeploy, len(refusals) > 0, errors.Join(failures...), l.cfg.Secrets)
		count.failure = outcome.Err.Error()
	}
	if t.reported != count {
		t.reported = count
		l.cfg.Bus.Publish(outcome)
	}

	switch {
	case count.converged > 0:
		t.served.advance(r, r)
		r.content.Confirm()
		if l.trial == nil {
			l.retryOnPods(true)
		}
	case len(refusals) > 0:
		l.podsRefused(outcome.Err)
	}
}

// reportProgress publishes the newest revision that all pods within reach have got to.
func (l *loop) reportProgress(pods []dataplane.PodStatus) {
	var serials []uint64
	for _, pod := range pods {
		if _, refused := errors.AsType[*dataplane.ValidationError](pod.Err); refused {
			return
		}
		if pod.Err == nil {
			serials = append(serials, l.serialOf(pod.Running))
		}
	}
	if len(serials) > 0 && slices.Min(serials) > l.term.reached {
		l.term.reached = slices.Min(serials)
		l.cfg.Bus.Publish(events.Served{Seq: l.term.reached})
	}
}

// serialOf returns 0 for a deployment that is not this pipeline's.
func (l *loop) serialOf(d dataplane.Deployment) uint64 {
	serial, _ := strconv.ParseUint(strings.TrimPrefix(d.ID, l.idPrefix+"-"), 10, 64)
	return serial
}

// podsRefused deals with what `haproxy -c` cannot foresee, such as a port that
// is taken. Left in force, it would block every later change.
func (l *loop) podsRefused(err error) {
	served, refused := l.term.served, l.current
	// A fault that the check can find is better left to the gate and its search.
	if len(served.risks) == 0 || len(l.gate.verified.risks) > 0 {
		return
	}
	// Servers are suspected only if nothing else has changed.
	if others := slices.DeleteFunc(slices.Clone(served.risks), func(k risk) bool { return k.serversOnly }); len(others) > 0 {
		served.risks = others
	}
	revoked := l.revokeContent(refused, err)
	undone := shelf{}
	undone.put(l.rollBack(served, "refusal by the pods"))
	l.term.served = checkpoint{good: l.current}
	if revoked {
		return
	}
	var rejected []hold
	for _, c := range l.held.withhold(l.observed).changesFrom(l.current.inputs) {
		if undone.has(c) {
			rejected = append(rejected, hold{change: c, err: err, byPods: true, suspect: len(undone) > 1})
		}
	}
	l.hold(rejected)
}
