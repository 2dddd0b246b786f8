package pipeline

import (
	"github.com/platen-ingress/platen/controller/internal/events"
	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/templating"
)

// A state is what other goroutines may know of the loop. It never changes.
type state struct {
	observed          inputs
	current, verified *revision
	held              holds
	legacy            *legacy
	failure           error
	verdict           events.GateVerdict
	profile           *templating.Profile
	// busy says that some change has yet to get its verdict.
	busy    bool
	fleet   *dataplane.Fleet // nil unless leading
	changed chan struct{}    // closed when there is a newer state
}

func (l *loop) publishState() {
	s := &state{
		observed: l.observed, current: l.current, verified: l.gate.verified.good, held: l.held,
		failure: l.failure, verdict: l.gate.verdict, profile: l.profile, changed: make(chan struct{}),
		busy: l.trial != nil || l.debounce != nil || len(l.gate.verified.risks) > 0,
	}
	if l.leading() {
		s.fleet = l.term.fleet
	}
	close(l.state.Swap(s).changed)
}
