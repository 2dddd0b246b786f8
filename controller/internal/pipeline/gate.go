package pipeline

import (
	"slices"
	"time"

	"github.com/platen-ingress/platen/controller/internal/events"
	"github.com/platen-ingress/platen/dataplane"
)

// maxRisks bounds what a checkpoint remembers while nothing confirms it.
const maxRisks = 4096

// A checkpoint is a revision that is known to be good, with the way back to it
// that keeps later moves of servers.
type checkpoint struct {
	good  *revision // nil if there is none
	risks []risk
}

// A risk is a revision that could be refused.
type risk struct {
	serial  uint64
	changes []change
	// serversOnly marks one that only a pod could object to.
	serversOnly bool
}

// follow notes that r has replaced previous.
func (c *checkpoint) follow(previous, r *revision, k risk, risky bool) {
	switch {
	case c.good == nil:
	case len(c.risks) >= maxRisks:
		*c = checkpoint{}
	case risky:
		c.risks = append(c.risks, k)
	case c.good == previous:
		c.good = r
	}
}

// advance notes that r, which may have been replaced by now, is good.
func (c *checkpoint) advance(r, current *revision) {
	c.risks = slices.DeleteFunc(c.risks, func(k risk) bool { return k.serial <= r.serial })
	if c.good = r; len(c.risks) == 0 {
		c.good = current
	}
}

// The gate checks, at its own pace, the runtime changes that were dispatched
// without waiting. After a refusal it is closed, and every change is checked
// first, until one passes.
type gate struct {
	verified  checkpoint
	running   bool
	notBefore time.Time
	due       <-chan time.Time
	refusals  int
	verdict   events.GateVerdict
}

func (g *gate) open() bool { return g.refusals == 0 && g.verified.good != nil }

// pumpGate starts a check if there is something to check and its time has come.
func (l *loop) pumpGate() {
	g := &l.gate
	if len(g.verified.risks) == 0 || g.running || g.due != nil {
		return
	}
	if wait := time.Until(g.notBefore); wait > 0 {
		g.due = time.After(wait)
		return
	}
	g.running, g.notBefore = true, time.Now().Add(max(l.cfg.Spec.Controller.RenderGateInterval.Value(), 10*time.Millisecond))
	r := l.current
	l.spawn(func() func(*loop) {
		err := l.checker.check(l.ctx, r.output.Bundle, events.RenderGate)
		return func(l *loop) { l.endGateCheck(r, err) }
	})
}

func (l *loop) endGateCheck(r *revision, err error) {
	g := &l.gate
	g.running = false
	switch {
	case l.ctx.Err() != nil:
		return
	case len(g.verified.risks) == 0 || g.verified.risks[0].serial > r.serial:
		// A later check, or a rollback, has made this verdict moot.
	case err == nil:
		l.verify(r)
	default:
		if l.gateFailed(err); isRefusal(err) {
			l.rollBack(g.verified, "refusal by HAProxy")
		}
	}
	l.pumpGate()
}

// verify notes that HAProxy has accepted r.
func (l *loop) verify(r *revision) {
	l.gate.verified.advance(r, l.current)
	if !l.leading() {
		r.content.Confirm() // a leader waits for its pods' word
	}
	l.gatePassed()
}

func (l *loop) gatePassed() {
	l.gate.refusals = 0
	l.setVerdict(events.GateVerdict{Result: events.HAProxyAccepted})
}

func (l *loop) gateFailed(err error) {
	if isRefusal(err) {
		l.gate.refusals++
	}
	l.setVerdict(events.GateVerdict{Result: resultOf(err), Message: err.Error(), Pinned: l.gate.refusals > 1})
}

func (l *loop) setVerdict(v events.GateVerdict) {
	if v != l.gate.verdict && l.leading() {
		l.cfg.Bus.Publish(v)
	}
	l.gate.verdict = v
}

// rollBack takes back the risks since a checkpoint, and returns their changes,
// which are then proposed anew.
func (l *loop) rollBack(c checkpoint, reason string) (undone []change) {
	for _, k := range c.risks {
		undone = append(undone, k.changes...)
	}
	l.abandonTrial()
	clear(l.stalled)
	refused := l.current

	// Rendered as a successor of the good revision, it inherits nothing refused.
	r := l.prepare(refused.inputs.without(undone), c.good, l.content.Deploy())
	if r.run(l.ctx, l.session.Load().Render) != nil || l.plan(c.good, r).NeedsCheck {
		// Something besides the inputs has changed, so only the old output is safe.
		restored := *c.good
		r, l.rerender = &restored, reason
	}
	r.cause = l.newCause(reason)
	l.install(r, dataplane.ModeRuntime)
	l.gate.verified = checkpoint{good: r}
	if l.leading() {
		l.term.served = checkpoint{}
		l.term.fleet.Revert(refused.deployment.ID, l.term.send(r))
		l.term.sent += " reverted" // the next deployment must reach the pods that stayed
	}
	l.announce()
	return undone
}
