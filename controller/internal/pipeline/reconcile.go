package pipeline

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/platen-ingress/platen/controller/internal/events"
	"github.com/platen-ingress/platen/dataplane"
)

const (
	minBackoff = 250 * time.Millisecond
	maxBackoff = 15 * time.Second
)

// A proposal is a set of changes on its way into force.
type proposal struct {
	cause   events.Cause
	inputs  inputs
	changes []change
	// passed, if set, is an earlier render of the same changes that HAProxy accepted.
	passed *revision
	// exclusive lets nothing overtake the proposal's trial.
	exclusive bool
}

// reconcile proposes whatever has been observed and is not yet accounted for. It
// looks only at the stores that were touched.
func (l *loop) reconcile() {
	if len(l.touched) == 0 && l.rerender == "" || l.observed == nil {
		return
	}
	if l.current == nil {
		l.start()
		return
	}

	wanted := l.held.withhold(l.observed)
	l.dropStaleHolds(wanted)
	candidate := maps.Clone(l.current.inputs)
	var fresh, aside []change
	for _, alias := range slices.Sorted(maps.Keys(l.touched)) {
		candidate[alias] = wanted[alias]
		for _, c := range wanted.changesIn(alias, l.current.inputs) {
			if l.held.has(c) || l.parked.has(c) || l.stalled.has(c) {
				aside = append(aside, c)
			} else {
				fresh = append(fresh, c)
				delete(l.stalled, c.key())
			}
		}
	}
	clear(l.touched)

	switch {
	case l.trial != nil:
		l.overtake(fresh)
	case len(fresh) > 0:
		l.propose(proposal{cause: l.newCause(describe(fresh)), inputs: candidate.without(aside), changes: fresh})
	case l.rerender != "":
		l.propose(proposal{cause: l.newCause(l.rerender), inputs: l.current.inputs})
	}
	l.seen = time.Time{}
	if len(l.touched) > 0 || l.rerender != "" && l.trial == nil {
		l.reconcile() // the outcome has released other changes
	}
}

func (l *loop) propose(p proposal) {
	l.rerender = ""
	r, err := l.render(p)
	if err != nil {
		if isRefusal(err) {
			l.startTrial(p, r, err)
		} else {
			l.stall(p, r, err)
		}
		l.overtakeInParts(p.changes)
		return
	}

	plan := l.plan(l.current, r)
	switch {
	case !plan.NeedsCheck:
		l.accept(r, p.changes, plan, false)
	case p.passed != nil && !l.plan(p.passed, r).NeedsCheck:
		l.accept(r, p.changes, plan, true)
	case plan.Mode != dataplane.ModeReload && l.gate.open() && !l.held.touches(p.changes):
		l.accept(r, p.changes, plan, false)
	default:
		l.startTrial(p, r, nil)
		l.overtakeInParts(p.changes)
	}
}

// overtake lets changes pass a running trial if they affect servers alone, and
// parks the others.
func (l *loop) overtake(changes []change) {
	if len(changes) > 0 && !l.slipThrough(changes) {
		l.parked.put(changes)
		l.overtakeInParts(changes)
	}
}

// overtakeInParts frees the endpoints that happened to come with a slow or bad
// change, by trying each store's changes alone.
func (l *loop) overtakeInParts(changes []change) {
	if groups := byAlias(changes); len(groups) > 1 {
		for _, group := range groups {
			l.slipThrough(group)
		}
	}
}

func (l *loop) slipThrough(changes []change) bool {
	if l.trial != nil && l.trial.exclusive {
		return false
	}
	r, err := l.render(proposal{cause: l.newCause(describe(changes)), inputs: l.current.inputs.with(changes), changes: changes})
	if err != nil {
		return false
	}
	plan := l.plan(l.current, r)
	if plan.NeedsCheck {
		return false
	}
	l.accept(r, changes, plan, false)
	return true
}

// render returns a revision even with an error, though perhaps without output.
func (l *loop) render(p proposal) (*revision, error) {
	r := l.prepare(p.inputs, l.predecessor(), l.content.Deploy())
	r.cause, r.adoption = p.cause, l.adopted
	err := r.run(l.ctx, l.session.Load().Render)
	if l.ctx.Err() == nil {
		l.cfg.Bus.Publish(events.Rendered{Cause: p.cause, Cold: !l.cached, Duration: time.Since(r.input.Now), Err: err})
	}
	if r.content.lacking.Load() || l.settling.undecided {
		l.settleContent() // what is pending may pass with these inputs
	}
	if err != nil {
		return r, err
	}
	if l.cached = true; len(p.changes) > 0 || l.profile == nil {
		l.profile = new(r.output.Profile)
	}
	return r, l.validate(l.ctx, r)
}

// predecessor is the revision that the next render sees as the current one.
func (l *loop) predecessor() *revision {
	switch {
	case l.adopted != nil:
		return l.adopted
	case l.current == nil && l.legacy != nil:
		return l.legacy.last
	}
	return l.current
}

func (l *loop) plan(from, to *revision) dataplane.Plan {
	return l.planner.Plan(from.output.Bundle, to.output.Bundle, l.cfg.Version)
}

// accept brings r into force. checked says that HAProxy has accepted it, or an
// output that differs from it in servers alone.
func (l *loop) accept(r *revision, changes []change, plan dataplane.Plan, checked bool) {
	previous := l.current
	l.install(r, plan.Mode)
	if checked {
		r.deployment.CheckedBy = l.cfg.BinaryVersion
	}
	if r.adoption == l.adopted {
		l.adopted = nil
	}
	r.adoption = nil
	l.deploy()

	// The traffic is on its way; the rest is bookkeeping.
	k := risk{r.serial, changes, !plan.NeedsCheck}
	l.gate.verified.follow(previous, r, k, plan.NeedsCheck)
	if l.term != nil {
		l.term.served.follow(previous, r, k, plan.Mode != dataplane.ModeNone)
	}
	if checked {
		l.verify(r)
	}
	l.pumpGate()
	l.dropStaleHolds(l.held.withhold(l.observed))
	if plan.NeedsCheck || plan.Mode == dataplane.ModeNone && len(changes) > 0 {
		l.scheduleRetry() // anything but a move of servers may have mended a held object
	}
	if l.bypassed = len(l.stalled) > 0; !l.bypassed {
		l.failure, l.resume, l.backoff = nil, nil, 0
	}
	l.reportReconciled(r.cause, events.Reconciled{Mode: plan.Mode, Warnings: r.warningTexts(), Events: r.output.Events})
	l.announce()
}

// install makes r the current revision.
func (l *loop) install(r *revision, mode dataplane.Mode) {
	r.serial = serials.Add(1)
	if previous := l.current; previous == nil {
		r.servers = dataplane.NewServerIndex(r.output.Config)
	} else {
		r.servers, r.deployment = previous.servers.Next(r.output.Config), previous.deployment
	}
	if mode != dataplane.ModeNone {
		r.deployment = dataplane.Deployment{Bundle: r.output.Bundle, ID: l.idPrefix + "-" + strconv.FormatUint(r.serial, 10)}
	}
	l.current = r
}

// stall puts a proposal off after a failure that no input can be blamed for.
func (l *loop) stall(p proposal, r *revision, err error) {
	if l.ctx.Err() != nil {
		return
	}
	if l.adopted != nil && l.current != nil {
		l.adopted = nil // our own files will have to do
		l.deploy()
	}
	l.failure = err
	l.stalled.put(p.changes)
	if l.resume == nil {
		l.backoff = min(max(2*l.backoff, minBackoff), maxBackoff)
		l.resume = time.After(l.backoff)
	}
	l.reportReconciled(p.cause, events.Reconciled{Err: err})
	if e, ok := errors.AsType[*Error](err); ok && e.Stage == StageCheck {
		l.gateFailed(err)
	}
	if l.leading() {
		failed := events.RenderFailed{Cause: p.cause, Err: err}
		if !l.bypassed { // or each retry would flip every object's status, and the next change flip it back
			failed.LastGood = l.current.render()
		}
		if r.output != nil && isRefusal(err) {
			failed.Invalid = &r.output.Bundle
		}
		l.cfg.Bus.Publish(failed)
	}
}

func (l *loop) unstall(reason string) {
	clear(l.stalled)
	l.resume, l.rerender = nil, reason
	l.touchAll()
}

func (l *loop) reportReconciled(cause events.Cause, e events.Reconciled) {
	e.Cause, e.Objects = cause, l.observed.counts()
	e.Duration = time.Since(cause.Since)
	if e.Wait = l.took.Sub(cause.Since); e.Wait < 0 || e.Wait > e.Duration {
		e.Wait = 0
	}
	e.Duration -= e.Wait
	l.cfg.Bus.Publish(e)
}
