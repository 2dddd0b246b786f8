package k8sstore

import (
	"cmp"
	"hash/maphash"
	"slices"
	"strings"
)

// An entry is an object with its index keys.
type entry struct {
	object   [1]*Object // an array, so that a lone match needs no new slice
	keys     []string
	priority uint64
}

// prioritySeed keeps those who name objects from choosing a tree's shape.
var prioritySeed = maphash.MakeSeed()

func newEntry(o *Object, keys []string) *entry {
	return &entry{[1]*Object{o}, keys, maphash.Comparable(prioritySeed, o.id)}
}

func (e *entry) id() ID { return e.object[0].id }

// outranks reports whether e belongs above other in a tree.
func (e *entry) outranks(other *entry) bool {
	return e.priority > other.priority || e.priority == other.priority && orderByID(e, other) < 0
}

// An order sorts the entries of one tree.
type order func(a, b *entry) int

func orderByID(a, b *entry) int { return a.id().compare(b.id()) }

func orderByKeys(a, b *entry) int {
	if c := slices.Compare(a.keys, b.keys); c != 0 {
		return c
	}
	return orderByID(a, b)
}

func (id ID) compare(other ID) int {
	return cmp.Or(strings.Compare(id.Namespace, other.Namespace), strings.Compare(id.Name, other.Name))
}

func compareObjects(a, b *Object) int { return a.id.compare(b.id) }

// A node is the root of a persistent treap; nil is the empty tree. Priorities
// are hashes of IDs, so a tree's shape depends on its content alone and never on
// its history. That is what lets diff skip the subtrees that two trees share.
type node struct {
	*entry
	left, right *node
}

// with returns a node for n's entry with these children: n itself, if it has them.
func (n *node) with(left, right *node) *node {
	if left == n.left && right == n.right {
		return n
	}
	return &node{n.entry, left, right}
}

// put adds e, or replaces the entry that sorts like it.
func (n *node) put(e *entry, by order) *node {
	if n == nil || e.outranks(n.entry) {
		left, right := n.split(e, by)
		return &node{e, left, right}
	}
	switch c := by(e, n.entry); {
	case c < 0:
		return n.with(n.left.put(e, by), n.right)
	case c > 0:
		return n.with(n.left, n.right.put(e, by))
	}
	return &node{e, n.left, n.right}
}

// remove takes out e, which must be present.
func (n *node) remove(e *entry, by order) *node {
	switch c := by(e, n.entry); {
	case c < 0:
		return n.with(n.left.remove(e, by), n.right)
	case c > 0:
		return n.with(n.left, n.right.remove(e, by))
	}
	return join(n.left, n.right)
}

// split parts the entries before e from those after it; e must be absent.
func (n *node) split(e *entry, by order) (before, after *node) {
	if n == nil {
		return nil, nil
	}
	if by(e, n.entry) < 0 {
		before, after = n.left.split(e, by)
		return before, n.with(after, n.right)
	}
	before, after = n.right.split(e, by)
	return n.with(n.left, before), after
}

func join(before, after *node) *node {
	switch {
	case before == nil:
		return after
	case after == nil:
		return before
	case before.outranks(after.entry):
		return before.with(before.left, join(before.right, after))
	}
	return after.with(join(before, after.left), after.right)
}

// find looks in a tree ordered by ID.
func (n *node) find(id ID) *entry {
	for n != nil {
		switch c := id.compare(n.id()); {
		case c < 0:
			n = n.left
		case c > 0:
			n = n.right
		default:
			return n.entry
		}
	}
	return nil
}

// appendPrefixed appends, in order, the objects whose keys start with prefix.
// Unless prefix is empty, the tree must be ordered by keys.
func (n *node) appendPrefixed(found []*Object, prefix []string) []*Object {
	for n != nil {
		c := slices.Compare(prefix, n.keys[:len(prefix)])
		if c < 0 {
			n = n.left
			continue
		}
		if c == 0 {
			if found = n.left.appendPrefixed(found, prefix); found == nil {
				found = n.object[:] // full, so the next append copies it
			} else {
				found = append(found, n.object[0])
			}
		}
		n = n.right
	}
	return found
}

// diff visits, in order, each pair of entries that differs between two trees
// ordered by ID. One of a pair is nil if its tree lacks that ID.
func diff(a, b *node, visit func(a, b *entry)) {
	switch {
	case a == b:
	case b == nil || a != nil && a.outranks(b.entry):
		// Had b this ID, it would be b's root.
		before, after := b.split(a.entry, orderByID)
		diff(a.left, before, visit)
		visit(a.entry, nil)
		diff(a.right, after, visit)
	case a == nil || b.outranks(a.entry):
		before, after := a.split(b.entry, orderByID)
		diff(before, b.left, visit)
		visit(nil, b.entry)
		diff(after, b.right, visit)
	default:
		diff(a.left, b.left, visit)
		if a.object != b.object {
			visit(a.entry, b.entry)
		}
		diff(a.right, b.right, visit)
	}
}
