// Package plan works out the cheapest safe way from one bundle to another.
//
// It reads only the sections and lines around what changed, helped by a small
// outline of the rest. It does no I/O.
package plan

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"sync"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/capabilities"
)

const (
	// maxOps is where a reload becomes quicker than one command after another.
	maxOps     = 10_000
	maxReasons = 8
)

// A State is a bundle, indexed for planning. It is safe for concurrent use.
type State struct {
	Bundle  bundle.Bundle
	outline *outline

	mu sync.Mutex
	// keys counts the keys of each map that has changed so far, by path.
	keys map[string]*keyCounts
}

// NewState indexes b, in time proportional to its configuration.
func NewState(b bundle.Bundle) *State {
	return &State{Bundle: b, outline: newOutline(b.Config)}
}

// A Target is the HAProxy that a plan is for.
type Target struct {
	Version capabilities.Version
	// Refuse says why the transport cannot carry an operation, or returns "".
	// It may be nil.
	Refuse func(Op) string
}

// A Plan leads from one state to another.
type Plan struct {
	// Reload lists why a reload is needed. If it is not empty, the other fields are.
	Reload []string
	// Ops are in the order in which they must run.
	Ops []Op
	// Quiet lists the changes that the worker need not hear of.
	Quiet []string
	// NeedsCheck is false if only comments and servers change, and no server
	// has a setting that is new to its backend.
	NeedsCheck bool
	// Next is the state after the operations.
	Next *State
}

// planner collects one plan.
type planner struct {
	Plan
	from   *State
	to     bundle.Bundle
	target Target
	keys   map[string]*keyCounts // of changed maps; nil for one to be counted anew
}

func (p *planner) reloadf(format string, args ...any) {
	p.Reload = append(p.Reload, fmt.Sprintf(format, args...))
}

func (p *planner) add(op Op) {
	if p.target.Refuse != nil {
		if why := p.target.Refuse(op); why != "" {
			p.reloadf("%s: %s", op, why)
		}
	}
	p.Ops = append(p.Ops, op)
}

// Plan returns the way from s to another bundle.
func (s *State) Plan(to bundle.Bundle, target Target) Plan {
	if s.Bundle.Config.Len() == 0 {
		return Plan{Reload: []string{"first configuration"}}
	}
	p := &planner{from: s, to: to, target: target}
	outline := p.config()
	p.files()
	if len(p.Ops) > maxOps {
		p.reloadf("%d runtime operations would take longer than a reload", len(p.Ops))
	}
	if len(p.Reload) > 0 {
		return Plan{Reload: slices.Compact(p.Reload)}
	}
	slices.SortStableFunc(p.Ops, func(a, b Op) int { return cmp.Compare(a.Kind, b.Kind) })

	s.mu.Lock()
	p.Next = &State{Bundle: to, outline: outline, keys: maps.Clone(s.keys)}
	s.mu.Unlock()
	for path, counts := range p.keys {
		if counts == nil {
			delete(p.Next.keys, path)
		} else {
			p.Next.keys[path] = counts
		}
	}
	return p.Plan
}

// Changes reports whether the plan's two bundles differ at all.
func (p Plan) Changes() bool { return len(p.Reload)+len(p.Ops)+len(p.Quiet) > 0 }

// TouchesWorker reports whether any operation is more than a precaution.
func (p Plan) TouchesWorker() bool {
	return slices.ContainsFunc(p.Ops, func(op Op) bool { return !op.IfLoaded })
}

// Reasons explains the plan in a few lines.
func (p Plan) Reasons() []string {
	if len(p.Reload) > 0 {
		return Shorten(p.Reload)
	}
	var reasons []string
	for _, op := range p.Ops {
		// These only prepare or complete another operation, which is named.
		if op.Kind != LoadCert && op.Kind != LoadCA && op.Kind != PublishBackend && !op.IfLoaded {
			reasons = append(reasons, op.String())
		}
	}
	return Shorten(append(slices.Compact(reasons), p.Quiet...))
}

// Shorten keeps the first reasons, and counts the rest in a last one.
func Shorten(reasons []string) []string {
	if len(reasons) <= maxReasons {
		return reasons
	}
	return append(slices.Clone(reasons[:maxReasons-1]), fmt.Sprintf("and %d more", len(reasons)-maxReasons+1))
}

// files plans the changes beside the configuration.
func (p *planner) files() {
	var tls tlsChanges
	for old, now := range ChangedFiles(p.from.Bundle, p.to) {
		p.NeedsCheck = true
		f := cmp.Or(now, old)
		switch {
		case old != nil && now != nil && old.Kind != now.Kind:
			p.reloadf("%s changed from %s to %s", f.Path, old.Kind, now.Kind)
		case old != nil && now != nil && old.Content.Equal(now.Content), f.NoReload:
			p.forgetKeys(f.Path)
			p.Quiet = append(p.Quiet, describeFile(old, now))
		case f.Kind == bundle.Map || f.Kind == bundle.SensitiveMap:
			p.mapFile(old, now)
		case f.Kind == bundle.Cert || f.Kind == bundle.CAFile:
			p.pemFile(old, now, &tls)
		case f.Kind == bundle.CrtList:
			p.crtList(old, now, &tls)
		default:
			p.reloadf("%s, and HAProxy reads it only when it starts", describeFile(old, now))
		}
	}
	p.sharedNames(tls)
	p.namelessDefaults(tls)
}

func describeFile(old, now *bundle.File) string {
	switch {
	case old == nil:
		return fmt.Sprintf("%s %s added", now.Kind, now.Path)
	case now == nil:
		return fmt.Sprintf("%s %s removed", old.Kind, old.Path)
	default:
		return fmt.Sprintf("%s %s changed", now.Kind, now.Path)
	}
}

// ChangedFiles yields each file that differs between two bundles, as it is in
// each. A nil file is absent.
func ChangedFiles(from, to bundle.Bundle) iter.Seq2[*bundle.File, *bundle.File] {
	return func(yield func(old, now *bundle.File) bool) {
		if from.SharesFiles(to) {
			return
		}
		was, is := from.Files, to.Files
		for len(was)+len(is) > 0 {
			var old, now *bundle.File
			switch {
			case len(was) > 0 && len(is) > 0 && was[0].Path == is[0].Path:
				old, now, was, is = &was[0], &is[0], was[1:], is[1:]
			case len(is) == 0 || len(was) > 0 && was[0].Path < is[0].Path:
				old, was = &was[0], was[1:]
			default:
				now, is = &is[0], is[1:]
			}
			if (old == nil || now == nil || !old.Equal(*now)) && !yield(old, now) {
				return
			}
		}
	}
}
