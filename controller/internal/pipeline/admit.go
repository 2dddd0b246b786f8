package pipeline

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/platen-ingress/platen/controller/internal/events"
	"github.com/platen-ingress/platen/k8sstore"
	"github.com/platen-ingress/platen/templating"
	"github.com/platen-ingress/platen/templating/render"
)

// A Proposal is an object that somebody wants to create or update.
type Proposal struct {
	APIVersion string // "networking.k8s.io/v1"
	Resource   string // "ingresses"
	Object     []byte // JSON
}

// Reasons for a denial that a retry may overcome.
var (
	ErrNoVerdict = errors.New("the object could not be checked")
	ErrUnwatched = errors.New("no watch with enableValidationWebhook covers this resource")
)

// Admit judges the object among all that has been observed, with rejected
// changes at their last good revision.
func (p *Pipeline) Admit(ctx context.Context, proposal Proposal) (warnings []string, err error) {
	object, err := k8sstore.NewObject(proposal.Object)
	if err != nil {
		return nil, err
	}
	var aliases []string
	covered := false
	for _, alias := range slices.Sorted(maps.Keys(p.cfg.Spec.WatchedResources)) {
		if w := p.cfg.Spec.WatchedResources[alias]; w.APIVersion == proposal.APIVersion && w.Resources == proposal.Resource {
			aliases, covered = append(aliases, alias), covered || w.EnableValidationWebhook
		}
	}
	if !covered {
		return nil, ErrUnwatched
	}

	for {
		s := p.state.Load()
		warnings, err = p.admitOnce(ctx, s, object, aliases)
		if _, invalid := errors.AsType[*liveFault](err); !invalid || !p.awaitIsolation(ctx, s) {
			break
		}
	}
	if fault, invalid := errors.AsType[*liveFault](err); invalid {
		return nil, fmt.Errorf("%w: the objects that exist already are invalid: %w", ErrNoVerdict, fault.err)
	}
	if _, failed := errors.AsType[*Error](err); failed && !isRefusal(err) {
		return nil, fmt.Errorf("%w: %w", ErrNoVerdict, err)
	}
	if fault, ok := errors.AsType[*templating.RenderError](err); ok {
		return nil, errors.New(shownMessage(fault.Message, p.cfg.Secrets))
	}
	return warnings, err
}

// A liveFault says that the inputs fail without the proposal too.
type liveFault struct{ err error }

func (f *liveFault) Error() string { return f.err.Error() }

func (p *Pipeline) admitOnce(ctx context.Context, s *state, object *k8sstore.Object, aliases []string) ([]string, error) {
	queued := time.Now()
	select {
	case p.admissions <- struct{}{}:
		defer func() { <-p.admissions }()
	case <-ctx.Done():
		return nil, fmt.Errorf("%w: too many objects are being checked", ErrNoVerdict)
	case <-p.done:
		return nil, fmt.Errorf("%w: %w", ErrNoVerdict, errStopped)
	}
	p.cfg.Bus.Publish(events.AdmissionQueued{Wait: time.Since(queued)})

	p.mu.Lock()
	latest := p.latest
	p.mu.Unlock()
	if latest == nil {
		return nil, fmt.Errorf("%w: the stores have not synced", ErrNoVerdict)
	}
	live := s.held.admitted(latest)
	r := p.prepare(live, s.current, p.content.Preview())
	err := p.overlay(r, object, aliases)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoVerdict, err)
	}
	if err = p.judge(ctx, r, s.verified, events.Admission); !isRefusal(err) {
		var warnings []string
		for _, w := range r.warnings {
			warnings = append(warnings, p.cfg.Secrets.Mask(w.String()))
		}
		return warnings, err
	}

	without := p.prepare(live, s.current, p.content.Preview())
	switch liveErr := p.judge(ctx, without, s.verified, events.Admission); {
	case !isRefusal(liveErr):
		return nil, err
	case r.output != nil && without.output != nil && r.output.Equal(without.output.Bundle):
		return nil, nil // it changes nothing, so it makes nothing worse
	default:
		return nil, &liveFault{liveErr}
	}
}

// overlay makes r the render that admits object to the named stores. Their
// selectors make it an addition, an update, a removal or nothing.
func (p *Pipeline) overlay(r *revision, object *k8sstore.Object, aliases []string) (err error) {
	r.input.Admission = &render.Subject{Namespace: object.Namespace(), Name: object.Name()}
	for _, alias := range aliases {
		s, ok := r.inputs[alias]
		if !ok {
			return fmt.Errorf("store %s has not synced", alias)
		}
		after := s.snapshot.With(object)
		if after.Get(object.ID()) == nil && s.snapshot.Get(object.ID()) == nil {
			continue
		}
		var store k8sstore.Reader = after
		if s.view != nil { // the snapshot would keep only a stub of it
			if store, err = k8sstore.Overlay(s.reader, p.cfg.Spec.StoreOptions(alias), object); err != nil {
				return err
			}
		}
		r.input.Admission.Stores = append(r.input.Admission.Stores, alias)
		r.input.Stores[alias] = r.secrets.Follow(p.cfg.Spec.WatchedResources[alias], store, after)
	}
	return nil
}

// awaitIsolation waits for somebody else's bad object to be held, and reports
// whether it is worth judging again.
func (p *Pipeline) awaitIsolation(ctx context.Context, since *state) bool {
	for s := since; s.failure == nil && p.await(ctx, s) == nil; {
		if s = p.state.Load(); !maps.EqualFunc(s.held, since.held, func(a, b hold) bool { return a.do.New == b.do.New }) || !s.busy {
			return true
		}
	}
	return false
}
