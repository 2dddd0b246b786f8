package pipeline

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/platen-ingress/platen/controller/internal/events"
	"github.com/platen-ingress/platen/k8sstore"
)

// A hold is a change that has been rejected. What was in force before it stays.
type hold struct {
	change
	err   error
	since time.Time
	// byPods says that it passed the check, yet the pods refused it. suspect adds
	// that it was one of several, and may be innocent.
	byPods, suspect bool
	// targets are the objects that an inactive policy was to be attached to.
	targets []target
	// dependants are those that looked it up when it was rejected at a cold start.
	dependants []key
}

type target struct {
	kind string
	id   k8sstore.ID
}

// holds are replaced, never changed, since admission reads them.
type holds map[key]hold

func (hs holds) has(c change) bool {
	h, ok := hs[c.key()]
	return ok && h.do.New == c.do.New
}

// touches reports whether one of the changes is to an object that is held.
func (hs holds) touches(changes []change) bool {
	return len(hs) > 0 && slices.ContainsFunc(changes, func(c change) bool {
		_, ok := hs[c.key()]
		return ok
	})
}

// withhold takes the targets and dependants of inactive objects out of in: a
// route had better be off than served without the protection that was asked for.
func (hs holds) withhold(in inputs) inputs {
	var removals []change
	for _, h := range hs {
		for _, k := range h.dependants {
			removals = append(removals, change{alias: k.alias, do: k8sstore.Change{ID: k.ID}})
		}
		for _, t := range h.targets {
			for alias, s := range in {
				if o := s.snapshot.Get(t.id); o != nil && gjson.Get(o.JSON(), "kind").Str == t.kind {
					removals = append(removals, change{alias: alias, do: k8sstore.Change{ID: t.id}})
				}
			}
		}
	}
	return in.with(removals)
}

// targetsOf reads the fields by which Kubernetes policies, of any kind, attach
// themselves. A policy has no say over another namespace.
func targetsOf(policy *k8sstore.Object) (targets []target) {
	spec := gjson.Get(policy.JSON(), "spec")
	for _, ref := range append(spec.Get("targetRefs").Array(), spec.Get("targetRef").Array()...) {
		t := target{ref.Get("kind").Str, k8sstore.ID{Namespace: policy.Namespace(), Name: ref.Get("name").Str}}
		if t.kind != "" && cmp.Or(ref.Get("namespace").Str, t.id.Namespace) == t.id.Namespace {
			targets = append(targets, t)
		}
	}
	return targets
}

func (l *loop) hold(rejected []hold) {
	held := make(holds, len(l.held)+len(rejected))
	maps.Copy(held, l.held)
	for _, h := range rejected {
		h.since = time.Now()
		if h.do.Old == nil {
			h.targets, h.dependants = targetsOf(h.do.New), slices.Concat(held[h.key()].dependants, h.dependants)
		}
		held[h.key()] = h
	}
	l.setHolds(held)
	if len(rejected) > 1 {
		l.scheduleRetry()
	}
}

func (l *loop) release(drop func(hold) bool) {
	for _, h := range l.held {
		if drop(h) {
			held := maps.Clone(l.held)
			maps.DeleteFunc(held, func(_ key, h hold) bool { return drop(h) })
			l.setHolds(held)
			return
		}
	}
}

// dropStaleHolds releases the objects of which the wanted revision is in force.
func (l *loop) dropStaleHolds(wanted inputs) {
	l.release(func(h hold) bool { return wanted.get(h.key()) == l.current.inputs.get(h.key()) })
}

func (l *loop) setHolds(held holds) {
	l.held = held
	l.touchAll()
	if l.current != nil {
		l.publishHolds()
	}
}

func (l *loop) publishHolds() {
	l.cfg.Bus.Publish(events.InputsRejected{All: l.rejections(l.held)})
}

func (p *Pipeline) rejections(held holds) []events.Rejection {
	all := make([]events.Rejection, 0, len(held))
	for _, h := range held {
		object := cmp.Or(h.do.New, h.do.Old).JSON()
		all = append(all, events.Rejection{
			Alias:      h.alias,
			APIVersion: p.cfg.Spec.WatchedResources[h.alias].APIVersion,
			Kind:       strings.Clone(gjson.Get(object, "kind").Str),
			Namespace:  h.do.ID.Namespace,
			Name:       h.do.ID.Name,
			UID:        strings.Clone(gjson.Get(object, "metadata.uid").Str),
			Reason:     h.err.Error(),
			Effect:     h.effect(),
			Since:      h.since,
		})
	}
	slices.SortFunc(all, func(a, b events.Rejection) int {
		return cmp.Or(cmp.Compare(a.Alias, b.Alias), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return all
}

func (h hold) effect() string {
	switch {
	case h.do.New == nil:
		return "its deletion is held back"
	case h.do.Old != nil:
		return "its last good revision stays in force"
	}
	effect := "it is inactive"
	for _, t := range h.targets {
		effect += ", and so is " + t.kind + " " + t.id.String()
	}
	for _, k := range h.dependants {
		effect += ", and so is " + k.String()
	}
	return effect
}
