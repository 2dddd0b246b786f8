package pipeline

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/k8sstore"
	"github.com/platen-ingress/platen/k8sstore/schema"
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
	if l.rerender, l.resume = "", nil; !l.seen.IsZero() {
		l.failure = nil // it was about other inputs
	}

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
	// served has, by the successor's alias, the stores of the same resource.
	served map[string][]*k8sstore.Snapshot
	held   []change
	// dependants are those of the predecessor's holds.
	dependants map[key][]key
}

// bequeath returns nil if p has never had a valid output.
func (p *Pipeline) bequeath(spec *merge.Spec) *legacy {
	s := p.state.Load()
	if s.current == nil {
		return nil
	}
	l := &legacy{last: s.current, served: map[string][]*k8sstore.Snapshot{}, dependants: map[key][]key{}}
	if pods, ok := s.current.inputs[HAProxyPods]; ok {
		l.served[HAProxyPods] = []*k8sstore.Snapshot{pods.snapshot}
	}
	for alias, w := range spec.WatchedResources {
		for oldAlias, old := range p.cfg.Spec.WatchedResources {
			store, ok := s.current.inputs[oldAlias]
			if ok && old.Resources == w.Resources && schema.Group(old.APIVersion) == schema.Group(w.APIVersion) {
				l.served[alias] = append(l.served[alias], store.snapshot)
			}
		}
	}
	for _, h := range s.held {
		old, w := p.cfg.Spec.WatchedResources[h.alias], spec.WatchedResources[h.alias]
		if old.Resources != w.Resources || old.APIVersion != w.APIVersion {
			continue
		}
		if !slices.Equal(old.IndexBy, w.IndexBy) {
			h.undo = k8sstore.Change{ID: h.undo.ID, Old: h.undo.Old, New: h.undo.New} // to be indexed anew
		}
		l.held, l.dependants[h.key()] = append(l.held, h.change), h.dependants
	}
	return l
}

// keepDependants keeps off what was off for want of an object that still fails.
func (l *legacy) keepDependants(rejected []hold) {
	for i, h := range rejected {
		rejected[i].dependants = l.dependants[h.key()]
	}
}

// inForce returns the part of all that the predecessor serves, at the revisions
// that it serves.
func (l *legacy) inForce(all inputs) inputs {
	var unknown []change
	for _, c := range all.changesFrom(nil) {
		if !slices.ContainsFunc(l.served[c.alias], func(s *k8sstore.Snapshot) bool { return s.Get(c.do.ID) != nil }) {
			unknown = append(unknown, c)
		}
	}
	return all.without(slices.Concat(l.held, unknown))
}

// coldSearch isolates the faults of all, when no inputs are known to be good.
func (s *search) coldSearch(ctx context.Context, all inputs, from *legacy, failure error) error {
	s.survey(ctx, all)
	var bases []func() inputs
	if from != nil {
		bases = append(bases, func() inputs { return from.inForce(all) })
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
		if from != nil {
			from.keepDependants(s.rejected)
			return nil
		}
		return s.findDependants(ctx)
	}
	return failure
}

// sameRouting leaves secrets aside, since templates may generate those afresh.
func sameRouting(a, b bundle.Bundle) bool {
	return a.Config.Equal(b.Config) && slices.EqualFunc(a.Files, b.Files, func(f, g bundle.File) bool {
		return f.Kind.Sensitive() || f.Equal(g)
	})
}
