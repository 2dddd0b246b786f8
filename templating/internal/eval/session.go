package eval

import (
	"context"
	"slices"
	"sync"

	"github.com/platen-ingress/platen/k8sstore"
	"github.com/platen-ingress/platen/templating/internal/memo"
	"github.com/platen-ingress/platen/templating/internal/syntax"
)

// A Session renders a program again and again, each time redoing only what its
// changed inputs affect.
type Session struct {
	program *Program
	Thoroughness
	// committing admits one committing render at a time. It shares mu with the
	// previews until the moment at which it commits.
	committing sync.Mutex
	mu         sync.RWMutex
	cache      *memo.Cache
	stores     []k8sstore.Reader
	// copied holds the stores that the last render changed with jsonpathSet. The
	// cache is good for that set alone.
	copied storeSet
}

// A Report says how a session's render went.
type Report struct {
	// Repaired says that only the regions in Ran were looked at.
	Repaired bool
	Ran      []memo.Rerun
	Reused   int
}

// Thoroughness makes a session treat small things as it does large ones, which
// is slower but lets small tests reach every path.
type Thoroughness struct {
	// EveryLoop gives short loops regions and batches.
	EveryLoop bool
	// EveryRegion remembers trivial regions.
	EveryRegion bool
}

// NewSession returns a session that has rendered nothing.
func (p *Program) NewSession(t Thoroughness) *Session {
	p.inSession.Store(true)
	return &Session{program: p, Thoroughness: t}
}

// Run renders. If commit is set and it succeeds, the next render starts from it.
func (s *Session) Run(ctx context.Context, in *Input, commit bool) (*Result, Report, *syntax.Error) {
	if commit {
		s.committing.Lock()
		defer s.committing.Unlock()
	}
	ctx, cancel := context.WithTimeout(ctx, s.program.limits.Time)
	defer cancel()
	s.mu.RLock()
	copied := s.copied
	s.mu.RUnlock()
	for repair, shrunk := true, false; ; repair = false {
		a := s.attempt(ctx, in, repair, copied)
		if a.fault != nil && !a.repaired {
			return nil, Report{}, a.fault
		}
		if a.result == nil {
			copied = copied.after(a.aborted)
			continue // a fault in a repair may not be the first that a render meets
		}
		// Copies make every replay read the whole store, so they end with their cause.
		if commit && !a.repaired && !shrunk && len(a.run.written) < len(copied) {
			copied, shrunk = a.run.written, true
			continue
		}
		report := Report{Repaired: a.repaired}
		if report.Ran, report.Reused = a.run.Report(); commit {
			s.commit(a, in)
		}
		return a.result, report, nil
	}
}

type attempt struct {
	cache    *memo.Cache
	aborted  any
	run      *Run
	repaired bool
	result   *Result
	fault    *syntax.Error
}

func (s *Session) attempt(ctx context.Context, in *Input, repair bool, copied storeSet) attempt {
	s.mu.RLock()
	defer s.mu.RUnlock()
	a := attempt{cache: s.cache}
	cold := a.cache == nil || !slices.Equal(copied, s.copied)
	if cold {
		a.cache = memo.NewCache(s.EveryRegion)
	}
	r := s.program.newRun(ctx, in, a.cache.NewPass(), copied)
	r.everyLoop, a.run = s.EveryLoop, r
	a.fault, a.aborted = r.guarded(func() {
		if !cold {
			s.markChanges(r)
		}
		if repair {
			a.repaired = true
			if texts, emitted, ok := r.Repair(); ok {
				a.result = &Result{texts, emitted}
				return
			}
			a.repaired = false
		}
		a.result = r.renderAll()
	})
	if abort, ok := a.aborted.(memo.Abort); ok {
		a.cache.Learn(abort)
	}
	return a
}

func (s *Session) markChanges(r *Run) {
	for i, store := range s.program.stores {
		old, now := s.stores[i], r.in.Stores[i]
		if old == nil && now == nil {
			continue
		}
		var keys [][]string
		differ, known := now.(k8sstore.Differ)
		if known = known && old != nil; known {
			keys, known = differ.ChangedKeys(old)
		}
		if !known {
			r.StoreReplaced(i, store.Name)
		}
		for _, key := range keys {
			r.StoreChanged(i, store.Name, key)
		}
	}
	r.AskAgain()
}

func (s *Session) commit(a attempt, in *Input) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if a.repaired {
		a.run.CommitRepair()
	} else {
		a.run.Commit()
	}
	s.cache, s.copied, s.stores = a.cache, a.run.copied, in.Stores
}
