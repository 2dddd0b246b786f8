// Package memo holds the state of a render, and remembers it so that the next
// render costs only what changed.
//
// Every store read and every effect goes through a [Pass]. If the pass has a
// [Cache], it records them in a tree of regions: rendered templates, macro calls,
// turns of a loop and factories of shared values. A region is keyed by its place
// in the source and the values that it gets from outside, never by its position.
//
// The next render first marks the regions whose reads now give another answer.
// Then it tries the cheaper of two ways:
//
//   - A repair runs only those regions, each alone, and splices their text into
//     the last output. It gives up unless they leave all shared state as before.
//   - A replay runs the templates from the top, in source order. At each unmarked
//     region whose key is known, it redoes the recorded effects, checks that each
//     gives the recorded answer, and reuses the text.
//
// Templates can change maps, slices and variables in place. The write barrier
// in guard.go keeps that sound: a region that writes to anything older than
// itself is never reused, and nothing in the cache is ever written to.
package memo

import "github.com/platen-ingress/platen/templating/internal/syntax"

// A Site is a place in a template at which regions begin.
type Site struct {
	Pos syntax.Pos
	// What describes it for a profile: "loop", "macro Backend".
	What string
	// Depth is 0 for a call. For the turn of a loop it counts that loop and the
	// loops around it in the same function.
	Depth int
	// Batch says that its regions are stretches of turns.
	Batch bool
	// Redo runs a region of this site again, alone, from what it saved.
	Redo func(p *Pass, saved []Slot)
}

// A Change is a write to a variable outside a loop that a turn can make without
// reading it, such as acc = append(acc, v). It is logged and replayed, which
// keeps the turns independent of each other.
type Change struct {
	// Depth counts the loops around the variable's declaration.
	Depth int
	// Apply makes the change in the frame that was given to [Pass.Enter].
	Apply func(frame any, operands []Slot)
	// Target returns the map that Apply would write to, if it writes to one.
	Target func(frame any) (m any)
}

// A node is one finished run of a region. Several parents may share it. Once it
// is in the cache only a repair changes it, and only by swapping a child.
type node struct {
	key  Key
	site *Site // nil for a group, which only divides a long list of events
	// text is what the region printed itself; its children's text goes between.
	text   string
	events []event
	// reads holds the keys of the store lookups and probes that it made itself.
	reads []Key
	more  *nodeExtras

	// parents may hold dead nodes; uses counts the edges from live ones.
	parents []*node
	// variant is another node with the same key, which saw other answers.
	variant *node

	// size is the length of its text and its shown children's.
	size int32
	// weight counts its events and those of all below it.
	weight int32
	uses   int32
	// control says how a turn of a loop ended.
	control int32
	flags   flags
}

// nodeExtras is what most nodes do without.
type nodeExtras struct {
	// saved holds the region's inputs, for Site.Redo.
	saved []Slot
	// result is what it returned, with its hash as of then.
	result    Slot
	resultSum uint64
	// payloads holds what events refer to: emitted values and *loggedChange.
	payloads []any
	// stores has bit i%64 set if it read store i.
	stores uint64
}

type flags uint16

const (
	hidden      flags = 1 << iota // its text became a value, or was dropped
	tainted                       // it is not reusable
	spoiled                       // its result was changed after it returned
	returnsRefs                   // its result holds mutable memory
	leaksRefs                     // so does a shared value or a change, in it or below
	readsBelow                    // it, or a node below, has reads
	actsBelow                     // it, or a node below, has events other than children
	mayRun                        // a change can make it, and not only a node below, run again
	redoable                      // its inputs were saved
	linked                        // it is in the cache
	unindexed                     // but cannot yet be found by its key
	dead                          // it has left the cache
)

func (n *node) is(f flags) bool { return n.flags&f != 0 }

func (n *node) extras() *nodeExtras {
	if n.more == nil {
		n.more = new(nodeExtras)
	}
	return n.more
}

// shown returns how much text n adds to its parent's.
func (n *node) shown() int {
	if n.is(hidden) {
		return 0
	}
	return int(n.size)
}

type eventKind uint8

const (
	childEvent   eventKind = iota // child ran
	computeEvent                  // child ran, and its result became the shared value key
	getEvent                      // the shared value key had the hash sum, or was absent if that is 0
	claimEvent                    // key was claimed for sum, with the given answer
	emitEvent                     // payload at, with the hash sum, was emitted
	changeEvent                   // payload at is a *loggedChange
)

// An event is one step of a region that is ordered with respect to others.
type event struct {
	key   Key
	sum   uint64
	child *node
	// at is the child's place in the node's own text, or the index of a payload.
	at     int32
	kind   eventKind
	answer Answer
	// foreign marks a child or a change that belongs to another function's frame.
	foreign bool
}

type loggedChange struct {
	*Change
	operands []Slot
	sum      uint64
	// refs says that the operands hold mutable memory, and spoiled that it was
	// changed afterwards.
	refs, spoiled bool
}
