package pipeline

import (
	"slices"
	"time"
)

// Retries rest for this multiple of the time that the last one took.
const retryRest = 4

// retries give held changes another chance, since what they clashed with may
// have changed. Nothing waits for them.
type retries struct {
	due       <-chan time.Time
	notBefore time.Time
	running   bool
	again     bool // something changed while one ran
}

func (l *loop) scheduleRetry() {
	switch {
	case len(l.held) == 0:
	case l.retries.running:
		l.retries.again = true
	case l.retries.due == nil:
		l.retries.due = time.After(time.Until(l.retries.notBefore))
	}
}

func (l *loop) retryHeld() {
	l.retries.due = nil
	if l.current == nil {
		return
	}
	// A policy has to pass with its targets, so those come back for the trial.
	wanted := l.held.withhold(l.observed)
	base := l.current.inputs.with(l.observed.changesFrom(wanted))
	changes := slices.DeleteFunc(wanted.changesFrom(l.current.inputs), func(c change) bool {
		return !l.held.has(c) || l.held[c.key()].byPods
	})
	if len(changes) == 0 {
		return
	}

	// A held object may be the only user of a URL, so the trials fetch for themselves.
	s := &search{Pipeline: l.Pipeline, after: l.current, view: l.content.Preview, check: true, inputs: base}
	l.retries.running = true
	l.spawn(func() func(*loop) {
		start := time.Now()
		_ = s.run(l.ctx, changes, nil) // what has passed so far is good all the same
		rest := max(retryRest*time.Since(start), l.cfg.Spec.Controller.RenderGateInterval.Value())
		return func(l *loop) {
			again := l.retries.again
			l.retries = retries{notBefore: time.Now().Add(rest)}
			passed := shelf{}
			passed.put(s.accepted)
			l.release(func(h hold) bool { return passed.has(h.change) })
			if again {
				l.scheduleRetry()
			}
		}
	})
}

// retryOnPods releases one of the changes that the pods refused, so that another
// refusal can be laid at its door alone. Suspects go first.
func (l *loop) retryOnPods(suspectsOnly bool) {
	var next *hold
	for _, h := range l.held {
		if h.byPods && (h.suspect || !suspectsOnly) && (next == nil || h.suspect && !next.suspect || h.suspect == next.suspect && h.since.Before(next.since)) {
			next = &h
		}
	}
	if next != nil {
		l.release(func(h hold) bool { return h.key() == next.key() })
	}
}
