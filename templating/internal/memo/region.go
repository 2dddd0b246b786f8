package memo

import (
	"slices"
	"strings"
	"unsafe"
)

const (
	// trivialWork is the work below which remembering a region costs more than
	// running it, so that it becomes part of its parent.
	trivialWork = 6
	// A batch is short, and seldom runs again, so it can take in larger turns.
	batchFactor = 20
	// groupSize is the number of events above which a node is divided, so that a
	// repair finds its place in a long loop without reading all of it.
	groupSize = 128
)

// recording is the part of a pass that builds nodes. The open regions share its
// stacks, and each takes its own part off when it ends.
type recording struct {
	open     []region
	events   []event
	reads    []Key
	payloads []any
	born     []unsafe.Pointer
	globals  []*Entry
	// unsettled holds new nodes whose values may yet be changed.
	unsettled []unsettled
	changes   []unsettledChange
	roots     []root
}

type unsettled struct {
	*node
	epoch uint32
}

// A region is a node in the making.
type region struct {
	key   Key
	site  *Site
	frame any
	// start is the clock at which it began.
	start  uint32
	flags  flags
	stores uint64
	// why says why it runs.
	why string
	// Where its part of each stack begins.
	out, events, reads, payloads, born, work int
}

func (p *Pass) top() *region { return &p.open[len(p.open)-1] }

// Clock returns a time that lies before every region that is yet to begin.
func (p *Pass) Clock() uint32 { return p.clock }

func (p *Pass) record(e event) {
	if p.cache != nil {
		p.top().flags |= actsBelow
		p.events = append(p.events, e)
	}
}

func (p *Pass) addRead(key Key) {
	r := p.top()
	r.flags |= readsBelow | mayRun
	if recent := p.reads[max(r.reads, len(p.reads)-8):]; !slices.Contains(recent, key) {
		p.reads = append(p.reads, key)
	}
}

// Inputs returns the hasher to which a region's inputs go before [Pass.Enter].
func (p *Pass) Inputs(site *Site, hide bool) *Hasher {
	h := p.hasher.reset(inputBudget)
	if h.address(unsafe.Pointer(site)); hide {
		h.Int(1)
	}
	return h
}

// An Outcome is how a region ended.
type Outcome struct {
	Control int
	// Result has only the field that suits its type set. HasResult says that it
	// counts, even if it is nil.
	Result    Slot
	HasResult bool
}

// Enter begins a region. If it can be reused, Enter prints its text, redoes its
// effects and returns its outcome. Otherwise the caller runs it and calls
// [Pass.Leave]. If hide is set, the caller will take the text off Out again.
func (p *Pass) Enter(site *Site, hide bool, frame any) (_ Outcome, reused bool) {
	r := region{site: site, frame: frame, why: "it is new, or gets other values"}
	if hide {
		r.flags = hidden
	}
	if h := &p.hasher; h.budget < 0 {
		r.flags, r.why = r.flags|tainted, "it uses a value that is too large to compare"
	} else {
		r.key = h.Key()
		if p.repair != nil && len(p.open) == 1 && r.key != p.repair.old.key {
			panic(Abort{}) // what it saved has changed since
		}
		for _, c := range h.containers {
			if b, ok := p.births[c.start]; ok {
				b.hashed = p.clock + 1
				p.births[c.start] = b
			}
		}
		for n := p.cache.nodes[r.key]; n != nil; n = n.variant {
			if r.why = p.reuse(n, frame, true); r.why == "" {
				if n.more == nil {
					return Outcome{Control: int(n.control)}, true
				}
				return Outcome{Control: int(n.control), Result: n.more.result}, true
			}
		}
	}
	p.begin(r)
	return Outcome{}, false
}

func (p *Pass) begin(r region) {
	p.clock++
	r.start, r.out, r.work = p.clock, len(p.Out), p.Work
	r.events, r.reads, r.payloads, r.born = len(p.events), len(p.reads), len(p.payloads), len(p.born)
	p.open = append(p.open, r)
}

// WantsInputs reports whether the open region should give [Pass.Leave] its inputs.
func (p *Pass) WantsInputs() bool {
	f := p.top().flags
	return f&mayRun != 0 && f&tainted == 0
}

// Tainted reports whether the open region is known not to be reusable.
func (p *Pass) Tainted() bool { return p.top().flags&tainted != 0 }

// Leave ends the open region. With inputs, it can later be run again alone.
// keep says that it must have a node of its own, however little it did.
func (p *Pass) Leave(o Outcome, inputs []Slot, keep bool) {
	r := p.open[len(p.open)-1]
	p.open = p.open[:len(p.open)-1]
	parent := p.top()
	if !keep && p.isTrivial(&r) {
		parent.flags |= r.flags & inherited
		for i := r.events; i < len(p.events) && parent.frame != r.frame; i++ {
			if e := &p.events[i]; e.child != nil || e.kind == changeEvent {
				e.foreign = true
			}
		}
		return
	}
	p.Work = r.work + 1 // all that its parent will have to do is to look it up
	p.report.ran(r.site, r.why)
	n := p.finish(&r)
	n.control = int32(o.Control)
	if inputs != nil {
		n.extras().saved, n.flags = inputs, n.flags|redoable
	}
	if o.HasResult {
		p.keepResult(n, o.Result)
	}
	if n.is(returnsRefs | leaksRefs) {
		p.unsettled = append(p.unsettled, unsettled{n, p.epoch})
	} else if !n.is(tainted) {
		// Nothing that was made in it can be reached any more.
		for _, start := range p.born[r.born:] {
			delete(p.births, start)
		}
		clear(p.born[r.born:])
		p.born = p.born[:r.born]
	}
	p.addChild(n, r.out, r.frame)
}

// inherited are the flags that pass from a region to its parent.
const inherited = leaksRefs | readsBelow | actsBelow

// isTrivial reports whether r can become part of its parent.
func (p *Pass) isTrivial(r *region) bool {
	limit := p.cache.trivialWork
	if p.top().site.Batch {
		limit *= batchFactor
	}
	if r.flags&mayRun != 0 || r.site.Batch || p.Work-r.work >= limit || p.repair != nil {
		return false
	}
	// A child's place is in text that a hidden region is about to take back.
	return r.flags&hidden == 0 || !slices.ContainsFunc(p.events[r.events:], func(e event) bool { return e.child != nil })
}

func (p *Pass) addChild(n *node, out int, frame any) {
	r := p.top()
	if r.flags |= n.flags & inherited; n.is(readsBelow) && n.is(hidden) || n.is(mayRun) && !n.is(redoable) {
		r.flags |= mayRun
	}
	p.events = append(p.events, event{kind: childEvent, child: n, at: int32(out), foreign: frame != r.frame})
}

func (p *Pass) keepResult(n *node, result Slot) {
	h := p.values.reset(valueBudget)
	h.result(&result)
	x := n.extras()
	x.result, x.resultSum = result, h.sum()
	if len(h.containers) > 0 {
		n.flags |= returnsRefs
		p.publish(h.containers)
	}
	if h.budget < 0 {
		n.flags |= spoiled | returnsRefs
	}
}

// result adds a region's result. One of interface type hashes as an [Entry] does.
func (h *Hasher) result(s *Slot) {
	if h.Any(s.A); s.A == nil && (s.N != 0 || s.S != "" || s.V.IsValid()) {
		h.Slot(s)
	}
}

// finish takes a region's part off the stacks and makes it a node.
func (p *Pass) finish(r *region) *node {
	n := p.build(withoutRepeatedGets(p.events[r.events:]), r.out, len(p.Out))
	n.key, n.site, n.flags = r.key, r.site, n.flags|r.flags
	if r.reads < len(p.reads) {
		n.reads = slices.Clone(p.reads[r.reads:])
	}
	if r.stores != 0 {
		n.extras().stores = r.stores
	}
	p.events, p.reads, p.payloads = p.events[:r.events], p.reads[:r.reads], p.payloads[:r.payloads]
	return n
}

// withoutRepeatedGets drops, in place, the reads of a global or a module that
// only repeat an earlier one. Regions that became part of this one leave many.
func withoutRepeatedGets(events []event) []event {
	var few [8]event
	seen := few[:0]
	return slices.DeleteFunc(events, func(e event) bool {
		if e.kind != getEvent || e.key[0] > moduleKey {
			return false
		}
		repeated := slices.Contains(seen, e)
		if !repeated && len(seen) < cap(seen) {
			seen = append(seen, e)
		}
		return repeated
	})
}

// build makes a node of events and of the text between two offsets of Out.
func (p *Pass) build(events []event, from, to int) *node {
	if len(events) > 2*groupSize {
		var groups []event
		at := from
		for chunk := range slices.Chunk(events, groupSize) {
			end := at
			for _, e := range chunk {
				if e.child != nil {
					end = int(e.at) + e.child.shown()
				}
			}
			groups = append(groups, event{kind: childEvent, child: p.build(chunk, at, end), at: int32(at)})
			at = end
		}
		return p.build(groups, from, to)
	}
	n := &node{events: slices.Clone(events), size: int32(to - from), weight: int32(len(events))}
	own := to - from
	for _, e := range events {
		if e.child != nil {
			own -= e.child.shown()
		}
	}
	var text strings.Builder
	text.Grow(own)
	for i := range n.events {
		switch e := &n.events[i]; {
		case e.child != nil:
			text.Write(p.Out[from:e.at])
			from, e.at = int(e.at)+e.child.shown(), int32(text.Len())
			n.weight += e.child.weight
			n.flags |= e.child.flags & inherited
		case e.kind == emitEvent || e.kind == changeEvent:
			x := n.extras()
			x.payloads = append(x.payloads, p.payloads[e.at])
			e.at = int32(len(x.payloads) - 1)
		}
		if n.events[i].kind != childEvent {
			n.flags |= actsBelow
		}
	}
	text.Write(p.Out[from:to])
	n.text = text.String()
	return n
}
