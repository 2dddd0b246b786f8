package pipeline

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/platen-ingress/platen/controller/internal/events"
	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/templating"
)

// Causes and revisions are numbered across all the pipelines of the process.
var causes, serials atomic.Uint64

// A loop is the state of a running pipeline. One goroutine owns it; work in the
// background gets what it needs up front, and reports through [Pipeline.call].
type loop struct {
	*Pipeline
	ctx        context.Context
	background sync.WaitGroup
	planner    dataplane.Planner
	started    time.Time
	cached     bool // the session has rendered
	// profile is of the last render for a change, which a drift check must not replace.
	profile *templating.Profile

	// observed is the newest that debouncing has let through, and current is what
	// is in force. Each difference between the two is held, parked, stalled, or in
	// a store that is touched.
	observed inputs
	current  *revision
	touched  map[string]bool
	// rerender, if set, is the reason to render although no input has changed.
	rerender string
	// adopted stands in for current as what templates see running, until a render
	// has taken it into account.
	adopted *revision

	quietAt    map[string]time.Time // when each alias may trigger again
	debounce   <-chan time.Time
	seen, took time.Time // when the newest updates came, and were taken

	trial  *trial
	parked shelf // until the trial ends

	failure error
	stalled shelf // until resume fires
	resume  <-chan time.Time
	backoff time.Duration
	// bypassed says that other changes have come into force despite the failure.
	bypassed bool

	// Before the first revision: what the held changes fall back to, and what the
	// previous pipeline left.
	seed   inputs
	legacy *legacy

	held     holds
	retries  retries
	gate     gate
	term     *term
	settling settling
	auditing bool
}

func newLoop(ctx context.Context, p *Pipeline) *loop {
	return &loop{
		Pipeline: p, ctx: ctx, legacy: p.state.Load().legacy,
		touched: map[string]bool{}, quietAt: map[string]time.Time{}, parked: shelf{}, stalled: shelf{},
	}
}

func (l *loop) run() {
	drift := time.NewTicker(max(l.cfg.Spec.Dataplane.DriftPreventionInterval.Value(), 10*time.Millisecond))
	defer drift.Stop()
	for l.ctx.Err() == nil {
		select {
		case <-l.ctx.Done():
			return
		case <-l.wake:
			l.takeUpdates()
		case <-l.debounce:
			l.takeUpdates()
		case f := <-l.calls:
			f(l)
		case <-l.resume:
			l.unstall("retry")
		case <-l.gate.due:
			l.gate.due = nil
			l.pumpGate()
		case <-l.retries.due:
			l.retryHeld()
		case <-l.content.Changed():
			l.settling.news = true
			l.settleContent()
		case <-drift.C:
			l.checkDrift()
		}
		l.reconcile()
		l.publishState()
	}
}

// takeUpdates takes all updates as soon as one of them is due. The first change
// to a store after a quiet spell is due at once.
func (l *loop) takeUpdates() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.offered != nil {
		l.adopted, l.offered, l.rerender = l.offered, nil, "adoption"
	}
	if l.latest == nil {
		return
	}
	now := time.Now()
	var due time.Time
	changed := false
	for alias, s := range l.latest {
		if at := l.quietAt[alias]; s.snapshot != l.observed[alias].snapshot && (!changed || at.Before(due)) {
			due, changed = at, true
		}
	}
	if l.debounce = nil; due.After(now) {
		l.debounce = time.After(due.Sub(now))
		return
	}

	first := l.observed == nil
	for alias, s := range l.latest {
		if s.snapshot != l.observed[alias].snapshot {
			l.touched[alias] = true
			if !first {
				l.quietAt[alias] = now.Add(l.cfg.Spec.WatchedResources[alias].DebounceInterval.Value())
			}
		}
	}
	if first {
		l.started, l.rerender = now, "start"
	}
	l.observed, l.seen, l.took, l.firstNew = l.latest, l.firstNew, now, time.Time{}
}

// touchAll has the next reconcile look at every difference afresh.
func (l *loop) touchAll() {
	for alias := range l.observed {
		l.touched[alias] = true
	}
}

func (l *loop) newCause(trigger string) events.Cause {
	c := events.Cause{ID: causes.Add(1), Trigger: trigger, Since: l.seen}
	if l.seen = (time.Time{}); c.Since.IsZero() {
		c.Since = time.Now()
	}
	return c
}

// spawn runs work in the background, and then the function that it returns in
// the loop.
func (l *loop) spawn(work func() func(*loop)) {
	l.background.Go(func() { l.call(work()) })
}
