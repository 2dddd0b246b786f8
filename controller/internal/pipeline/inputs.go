package pipeline

import (
	"fmt"
	"maps"
	"slices"

	"github.com/platen-ingress/platen/k8sstore"
)

// HAProxyPods is the alias under which [Pipeline.Update] takes the HAProxy pods.
const HAProxyPods = "haproxy-pods"

// A Store is the content of one watch.
type Store struct {
	Snapshot *k8sstore.Snapshot
	// View, if set, gives what templates read in place of a snapshot that holds
	// only keys. It is also called for snapshots that the pipeline has derived.
	// If a read fails with an error whose Temporary method reports true, the render
	// is tried again and no input is blamed.
	View func(*k8sstore.Snapshot) k8sstore.Reader
}

// A source keeps a snapshot with its reader, so that the reader keeps its
// identity for as long as the snapshot does.
type source struct {
	snapshot *k8sstore.Snapshot
	reader   k8sstore.Reader
	view     func(*k8sstore.Snapshot) k8sstore.Reader
}

func (s source) at(snapshot *k8sstore.Snapshot) source {
	switch {
	case snapshot == s.snapshot:
		return s
	case s.view == nil:
		return source{snapshot, snapshot, nil}
	}
	return source{snapshot, s.view(snapshot), s.view}
}

// inputs are the sources by alias. They are never changed once they are shared.
type inputs map[string]source

// A key identifies a watched object.
type key struct {
	alias string
	k8sstore.ID
}

func (k key) String() string { return k.alias + " " + k.ID.String() }

// A change is the difference in one object between what is in force and what is
// proposed.
type change struct {
	alias    string
	do, undo k8sstore.Change
}

func (c change) key() key { return key{c.alias, c.do.ID} }

func (in inputs) get(k key) *k8sstore.Object {
	if s, ok := in[k.alias]; ok {
		return s.snapshot.Get(k.ID)
	}
	return nil
}

// changesFrom returns what turns old into in, sorted by alias and ID.
func (in inputs) changesFrom(old inputs) (changes []change) {
	for _, alias := range slices.Sorted(maps.Keys(in)) {
		changes = append(changes, in.changesIn(alias, old)...)
	}
	return changes
}

func (in inputs) changesIn(alias string, old inputs) []change {
	to, from := in[alias].snapshot, old[alias].snapshot
	if to == from {
		return nil
	}
	if from == nil {
		from = to.Replace()
	}
	dos, undos := to.Changes(from), from.Changes(to)
	changes := make([]change, len(dos))
	for i := range dos {
		changes[i] = change{alias, dos[i], undos[i]}
	}
	return changes
}

// with returns in with the changes made.
func (in inputs) with(changes []change) inputs {
	return in.apply(changes, func(i int) (string, k8sstore.Change) { return changes[i].alias, changes[i].do })
}

// without returns in with the changes taken back, the last first.
func (in inputs) without(changes []change) inputs {
	return in.apply(changes, func(i int) (string, k8sstore.Change) {
		c := changes[len(changes)-1-i]
		return c.alias, c.undo
	})
}

func (in inputs) apply(changes []change, step func(int) (string, k8sstore.Change)) inputs {
	if len(changes) == 0 {
		return in
	}
	steps := map[string][]k8sstore.Change{}
	for i := range changes {
		alias, c := step(i)
		steps[alias] = append(steps[alias], c)
	}
	out := maps.Clone(in)
	for alias, list := range steps {
		if s, ok := in[alias]; ok {
			out[alias] = s.at(s.snapshot.Apply(list...))
		}
	}
	return out
}

// emptied returns in without any object in the stores that drop picks.
func (in inputs) emptied(drop func(alias string) bool) inputs {
	out := maps.Clone(in)
	for alias, s := range in {
		if drop(alias) {
			out[alias] = s.at(s.snapshot.Replace())
		}
	}
	return out
}

func everyAlias(string) bool { return true }

func (in inputs) readers() map[string]k8sstore.Reader {
	readers := make(map[string]k8sstore.Reader, len(in))
	for alias, s := range in {
		readers[alias] = s.reader
	}
	return readers
}

func (in inputs) counts() map[string]int {
	counts := make(map[string]int, len(in))
	for alias, s := range in {
		counts[alias] = s.snapshot.Len()
	}
	return counts
}

// byAlias splits changes that are sorted by alias.
func byAlias(changes []change) (groups [][]change) {
	for len(changes) > 0 {
		n := 1
		for n < len(changes) && changes[n].alias == changes[0].alias {
			n++
		}
		groups, changes = append(groups, changes[:n]), changes[n:]
	}
	return groups
}

// describe names the first of some changes, and counts the rest.
func describe(changes []change) string {
	if len(changes) == 1 {
		return changes[0].key().String()
	}
	return fmt.Sprintf("%s and %d more", changes[0].key(), len(changes)-1)
}

// A shelf holds changes that are put off, each by the revision that it proposes.
// A later revision of the same object is not on the shelf.
type shelf map[key]*k8sstore.Object

func (s shelf) put(changes []change) {
	for _, c := range changes {
		s[c.key()] = c.do.New
	}
}

func (s shelf) has(c change) bool {
	proposed, ok := s[c.key()]
	return ok && proposed == c.do.New
}
