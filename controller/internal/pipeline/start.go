package pipeline

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/merge"
)

// contentGrace is how long the first output waits for fetched content, so that a
// restart does not deploy an empty block list for a moment.
const contentGrace = 5 * time.Second

var errAwaitingContent = errors.New("waiting for fetched content")

// start proposes the first revision. With nothing in force yet, there is nothing
// to overtake it and no part of it that could be put off.
func (l *loop) start() {
	if l.trial != nil {
		return
	}
	clear(l.touched)
	l.rerender, l.resume, l.failure = "", nil, nil

	p := proposal{cause: l.newCause("start"), inputs: l.held.withhold(l.observed)}
	if len(l.held) > 0 {
		p.inputs = p.inputs.without(slices.DeleteFunc(p.inputs.changesFrom(l.seed), func(c change) bool { return !l.held.has(c) }))
	}
	r, err := l.render(p)
	switch left := contentGrace - time.Since(l.started); {
	case err == nil && r.content.lacking.Load() && left > 0:
		l.failure, l.resume = errAwaitingContent, time.After(left)
	case err == nil || isRefusal(err):
		l.startTrial(p, r, err)
	default:
		l.stall(p, r, err)
	}
}

// A legacy is what a pipeline takes over from the one that it replaces.
type legacy struct {
	last *revision
	// known has the aliases that both watch in the same way.
	known map[string]bool
	held  []change
}

// bequeath returns nil if p has never had a valid output.
func (p *Pipeline) bequeath(spec *merge.Spec) *legacy {
	s := p.state.Load()
	if s.current == nil {
		return nil
	}
	// Only what the next render reads, so that the old stores can be freed.
	l := &legacy{last: &revision{output: s.current.output, servers: s.current.servers}, known: map[string]bool{HAProxyPods: true}}
	for alias, w := range spec.WatchedResources {
		old, ok := p.cfg.Spec.WatchedResources[alias]
		l.known[alias] = ok && old.APIVersion == w.APIVersion && old.Resources == w.Resources &&
			reflect.DeepEqual(p.cfg.Spec.StoreOptions(alias), spec.StoreOptions(alias))
	}
	for _, h := range s.held {
		if l.known[h.alias] {
			l.held = append(l.held, h.change)
		}
	}
	return l
}

// coldSearch isolates the faults of all, when no inputs are known to be good.
func (s *search) coldSearch(ctx context.Context, all inputs, from *legacy, failure error) error {
	s.survey(ctx, all)
	var bases []func() inputs
	if from != nil {
		bases = append(bases, func() inputs {
			return all.without(from.held).emptied(func(alias string) bool { return !from.known[alias] })
		})
	} else {
		// A template may insist on some object, so nothing at all is not always valid.
		bases = append(bases,
			func() inputs { return all.emptied(s.usage.listed) },
			func() inputs { return all.emptied(everyAlias) })
		for _, alias := range slices.Sorted(maps.Keys(all)) {
			bases = append(bases, func() inputs { return all.emptied(func(a string) bool { return a == alias }) })
		}
	}

	for _, base := range bases {
		s.inputs = base()
		if err := s.try(ctx, nil); isRefusal(err) {
			continue
		} else if err != nil {
			return err
		}
		bare := s.passed.output.Bundle
		if err := s.run(ctx, all.changesFrom(s.inputs), failure); err != nil {
			return err
		}
		// Deploying this would turn a fault of the templates into an outage.
		if from == nil && len(s.rejected) > 1 && sameRouting(bare, s.passed.output.Bundle) {
			return fmt.Errorf("%d objects fail and no other has any effect, so the fault is taken to lie in the templates: %w", len(s.rejected), failure)
		}
		return nil
	}
	return failure
}

// sameRouting leaves secrets aside, since templates may generate those afresh.
func sameRouting(a, b bundle.Bundle) bool {
	return a.Config.Equal(b.Config) && slices.EqualFunc(a.Files, b.Files, func(f, g bundle.File) bool {
		return f.Kind.Sensitive() || f.Equal(g)
	})
}
