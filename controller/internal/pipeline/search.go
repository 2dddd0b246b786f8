package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/tidwall/gjson"

	"github.com/platen-ingress/platen/controller/internal/events"
	"github.com/platen-ingress/platen/httpfetch"
	"github.com/platen-ingress/platen/k8sstore"
)

// maxRegroup bounds the second look at rejected changes, which is linear.
const maxRegroup = 8

// A search adds changes to inputs that pass, halving each group that fails. It
// finds k bad changes among n in O(k log n) trials.
type search struct {
	*Pipeline
	after  *revision // what trial renders see as current
	view   func() *httpfetch.View
	check  bool // whether trials go as far as HAProxy
	budget int  // of trials; 0 is no limit
	trials int
	usage  usage

	inputs   inputs    // with the accepted changes
	passed   *revision // of inputs
	accepted []change
	rejected []hold
}

// liveSearch isolates the faults of p, given the inputs that are in force.
func (s *search) liveSearch(ctx context.Context, base inputs, p proposal, failure error) error {
	if len(p.changes) == 0 {
		return failure
	}
	// If these fail too, the cause is elsewhere: the clock, DNS, fetched content.
	s.inputs, s.budget = base, maxTrials
	if err := s.try(ctx, nil); err != nil {
		return err
	}
	if len(byAlias(p.changes)) > 1 {
		s.survey(ctx, p.inputs)
	}
	return s.run(ctx, p.changes, failure)
}

// run sorts changes into accepted and rejected. failure is that of all of them
// together, if it is known. An error means that some trial had no verdict.
func (s *search) run(ctx context.Context, changes []change, failure error) error {
	if len(changes) == 0 {
		return failure
	}
	if err := s.sift(ctx, s.usage.order(changes), failure); err != nil {
		return err
	}
	return s.regroup(ctx)
}

func (s *search) sift(ctx context.Context, changes []change, failure error) error {
	if s.budget > 0 && s.trials >= s.budget {
		err := fmt.Errorf("it came with so many bad objects that it has not been tried alone yet (%d trials)", s.trials)
		for _, c := range changes {
			s.rejected = append(s.rejected, hold{change: c, err: err})
		}
		return nil
	}
	if failure == nil {
		if failure = s.try(ctx, changes); !isRefusal(failure) {
			return failure
		}
	}
	if len(changes) == 1 {
		s.rejected = append(s.rejected, hold{change: changes[0], err: failure})
		return nil
	}
	half, before := len(changes)/2, len(s.rejected)
	if err := s.sift(ctx, changes[:half], nil); err != nil {
		return err
	}
	if len(s.rejected) > before {
		failure = nil // otherwise the second half is known to fail, and in the same way
	}
	return s.sift(ctx, changes[half:], failure)
}

// regroup rescues changes that pass only together, or only after later ones.
func (s *search) regroup(ctx context.Context) error {
	if len(s.rejected) < 2 || len(s.rejected) > maxRegroup {
		return nil
	}
	for _, odd := range slices.Backward(s.rejected) {
		var others []change
		for _, h := range s.rejected {
			if h.key() != odd.key() {
				others = append(others, h.change)
			}
		}
		if err := s.try(ctx, others); err == nil {
			s.rejected = []hold{odd}
			return nil
		} else if !isRefusal(err) {
			return err
		}
	}
	return nil
}

// try accepts changes if they pass.
func (s *search) try(ctx context.Context, changes []change) (err error) {
	s.trials++
	r := s.prepare(s.inputs.with(changes), s.after, s.view())
	if s.check {
		err = s.judge(ctx, r, s.passed, events.Isolation)
	} else {
		err = s.preview(ctx, r)
	}
	if err == nil {
		s.inputs, s.passed, s.accepted = r.inputs, r, append(s.accepted, changes...)
	}
	return err
}

// survey learns how the templates use each store. A render of in may stop at its
// fault, so a render of nothing shows the rest.
func (s *search) survey(ctx context.Context, in inputs) {
	s.usage = usage{}
	for alias := range in {
		s.usage[alias] = new(reads)
	}
	for _, in := range []inputs{in, in.emptied(everyAlias)} {
		readers := in.readers()
		for alias, reader := range readers {
			readers[alias] = spy{reader, s.usage[alias]}
		}
		r := s.prepare(in, s.after, s.view())
		r.read(readers)
		_ = r.run(ctx, s.cfg.Renderer.Render) // only the reads matter
	}
}

// usage counts the reads of each store, by alias.
type usage map[string]*reads

type reads struct{ lists, fetches atomic.Int64 }

type spy struct {
	k8sstore.Reader
	reads *reads
}

func (s spy) List(ctx context.Context) ([]*k8sstore.Object, error) {
	s.reads.lists.Add(1)
	return s.Reader.List(ctx)
}

func (s spy) Fetch(ctx context.Context, keys ...string) ([]*k8sstore.Object, error) {
	s.reads.fetches.Add(1)
	return s.Reader.Fetch(ctx, keys...)
}

func (u usage) listed(alias string) bool { return u[alias] != nil && u[alias].lists.Load() > 0 }

// order decides who is blamed when objects fail only together: the last of them.
//
// Templates list routes, and look up what routes refer to. A new route comes
// last, because holding it harms no other route and exposes nothing, while
// holding its Secret might leave it open, and holding its Service would hurt all
// that share it. A changed route comes first, because its old revision may be
// the less protected one. Among equals the younger object is blamed.
func (u usage) order(changes []change) []change {
	type ranked struct {
		change
		rank, fetches int64
		created       string
	}
	list := make([]ranked, len(changes))
	for i, c := range changes {
		list[i] = ranked{change: c, rank: 1}
		if c.do.New != nil {
			list[i].created = gjson.Get(c.do.New.JSON(), "metadata.creationTimestamp").Str
		}
		if u.listed(c.alias) {
			list[i].rank, list[i].fetches = 0, u[c.alias].fetches.Load()
			if c.do.Old == nil {
				list[i].rank = 2
			}
		}
	}
	slices.SortStableFunc(list, func(a, b ranked) int {
		return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(b.fetches, a.fetches), cmp.Compare(a.created, b.created))
	})
	ordered := make([]change, len(list))
	for i, r := range list {
		ordered[i] = r.change
	}
	return ordered
}
