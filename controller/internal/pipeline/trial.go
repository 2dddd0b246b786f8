package pipeline

import (
	"context"
	"errors"
	"slices"

	"github.com/platen-ingress/platen/controller/internal/events"
	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/httpfetch"
)

// maxTrials bounds the search for bad inputs while other changes wait for it.
const maxTrials = 200

// A trial decides, in the background, which changes of a proposal may come into
// force. One runs at a time.
type trial struct {
	proposal
	from     *revision // in force when it began; nil at the start
	rendered *revision
	cancel   context.CancelFunc
}

// startTrial checks r, unless it has failed already, and if it is refused looks
// for the changes to blame.
func (l *loop) startTrial(p proposal, r *revision, failure error) {
	l.startTrialWith(p, r, failure, l.content.Deploy)
}

func (l *loop) startTrialWith(p proposal, r *revision, failure error, view func() *httpfetch.View) {
	ctx, cancel := context.WithCancel(l.ctx)
	t := &trial{proposal: p, from: l.current, rendered: r, cancel: cancel}
	l.trial = t
	l.parked.put(p.changes)
	s := &search{Pipeline: l.Pipeline, after: l.predecessor(), view: view}
	legacy := l.legacy

	l.spawn(func() func(*loop) {
		defer cancel()
		if failure == nil {
			failure = l.checker.check(ctx, r.output.Bundle, events.BeforeDispatch)
		}
		if !isRefusal(failure) {
			return func(l *loop) { l.endTrial(t, nil, failure) }
		}
		// A fault of the templates is found without HAProxy, and so much sooner.
		s.check = refusedByHAProxy(failure)
		var err error
		if t.from == nil {
			// The slow render that finds the line is worth it when the templates are to blame.
			if err = s.coldSearch(ctx, p.inputs, legacy, failure); errors.Is(err, failure) {
				err = l.cfg.Renderer.Locate(ctx, r.input, err)
			}
		} else {
			err = s.liveSearch(ctx, t.from.inputs, p, failure)
		}
		return func(l *loop) { l.endTrial(t, s, err) }
	})
}

// endTrial acts on a trial's findings. s is nil if there was nothing to search for.
func (l *loop) endTrial(t *trial, s *search, err error) {
	if l.trial != t {
		return
	}
	l.abandonTrial()
	switch {
	case err != nil:
		l.trialFailed(t, err)
	case s == nil && l.current == t.from:
		l.land(t)
	case s == nil:
		// Should the servers that overtook it have made it differ, it must not lose again.
		l.repropose(t, t.changes, t.rendered, true)
	case l.current == nil:
		l.seed = s.inputs
		l.hold(s.rejected)
	default:
		l.hold(s.rejected)
		var passed *revision
		if s.check {
			passed = s.passed
			l.gatePassed()
		}
		l.repropose(t, s.accepted, passed, false)
	}
}

// abandonTrial gives up any trial, and releases what waited for it.
func (l *loop) abandonTrial() {
	if l.trial != nil {
		l.trial.cancel()
	}
	l.trial = nil
	clear(l.parked)
	l.touchAll()
}

func (l *loop) trialFailed(t *trial, err error) {
	if l.current == nil {
		// Everything was on trial, so only news or time can change the outcome.
		if l.seed, l.held = nil, nil; !l.newsSince(t) {
			clear(l.touched)
		}
	}
	if !isRefusal(err) || !l.revokeContent(t.rendered, err) {
		l.stall(t.proposal, t.rendered, err)
	}
}

// newsSince reports whether an update has been taken since t began.
func (l *loop) newsSince(t *trial) bool { return l.took.After(t.rendered.input.Now) }

// land accepts the very render that passed.
func (l *loop) land(t *trial) {
	if l.current != nil {
		l.accept(t.rendered, t.changes, l.plan(l.current, t.rendered), true)
		return
	}
	l.seed, l.legacy = nil, nil
	l.accept(t.rendered, nil, dataplane.Plan{Mode: dataplane.ModeReload, NeedsCheck: true}, true)
	l.publishHolds()
	l.plan(l.current, l.current) // so that the planner reads it all now, not at the first change
}

// repropose puts the changes that passed on top of what is in force by now. It
// leaves out whatever else is waiting, which would need a check of its own.
func (l *loop) repropose(t *trial, good []change, passed *revision, exclusive bool) {
	good = slices.DeleteFunc(slices.Clone(good), func(c change) bool { return l.current.inputs.get(c.key()) != c.do.Old })
	in := l.held.withhold(l.current.inputs.with(good))
	l.propose(proposal{cause: t.cause, inputs: in, changes: in.changesFrom(l.current.inputs), passed: passed, exclusive: exclusive})
}
