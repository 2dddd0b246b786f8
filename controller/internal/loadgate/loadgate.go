// Package loadgate decides whether a configuration may be loaded. Its validators
// answer side by side over the event bus, and all must agree.
package loadgate

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/platen-ingress/platen/controller/internal/events"
	"github.com/platen-ingress/platen/k8sstore/schema"
	"github.com/platen-ingress/platen/merge"
	"github.com/platen-ingress/platen/templating/render"
)

// ErrInconclusive is wrapped by the error of a check that found no fault but
// could not finish. It is worth trying again.
var ErrInconclusive = errors.New("validation was inconclusive")

// A Candidate is a configuration that is assembled and resolved.
type Candidate struct {
	Spec    *merge.Spec
	Schemas map[string]*schema.Schema
	// Binary is the HAProxy that the tests use.
	Binary string
	// SkipTest, if set, picks validationTests to leave out.
	SkipTest func(name string) bool
}

// A question is a candidate on the bus.
type question struct {
	Candidate
	// compile lets the validators that need the templates share the work.
	compile func() (*render.Renderer, error)
}

func (question) EventName() string { return "config.proposed" }

// A Gate has the validators subscribed.
type Gate struct {
	bus        *events.Bus
	responders []func(context.Context)
}

// New subscribes the validators. They answer once [Gate.Run] is called.
func New(bus *events.Bus) *Gate {
	g := &Gate{bus: bus}
	for _, v := range validators {
		g.responders = append(g.responders, events.Respond(bus, v.name, v.check))
	}
	return g
}

// Run answers checks until ctx ends.
func (g *Gate) Run(ctx context.Context) {
	var running sync.WaitGroup
	for _, respond := range g.responders {
		running.Go(func() { respond(ctx) })
	}
	running.Wait()
}

// Check returns the candidate's compiled templates if every validator accepts it.
// Otherwise its error joins the faults, or wraps [ErrInconclusive].
func (g *Gate) Check(ctx context.Context, c Candidate) (*render.Renderer, error) {
	start := time.Now()
	q := question{c, sync.OnceValues(func() (*render.Renderer, error) {
		return render.New(c.Spec, render.Options{Schemas: c.Schemas})
	})}
	var names []string
	for _, v := range validators {
		names = append(names, v.name)
	}
	answers, unanswered := events.Ask[question, error](ctx, g.bus, q, names...)

	var outcome events.ConfigChecked
	var faults, doubts []error
	for _, name := range names {
		if err := answers[name]; errors.Is(err, ErrInconclusive) {
			doubts = append(doubts, err)
		} else if err != nil {
			faults, outcome.RejectedBy = append(faults, err), append(outcome.RejectedBy, name)
		}
	}
	if unanswered != nil {
		doubts = append(doubts, fmt.Errorf("%w: %w", ErrInconclusive, unanswered))
	}
	if outcome.Err = errors.Join(faults...); outcome.Err == nil {
		outcome.Err = errors.Join(doubts...)
	}
	if !errors.Is(ctx.Err(), context.Canceled) {
		outcome.Duration = time.Since(start)
		g.bus.Publish(outcome)
	}
	if outcome.Err != nil {
		return nil, outcome.Err
	}
	return q.compile()
}
