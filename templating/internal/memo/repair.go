package memo

import (
	"reflect"
	"slices"

	"github.com/platen-ingress/platen/bundle"
)

// maxRepairWeight is the size of region above which a repair is not tried. Such
// a region loops over many objects, and so is all but sure to act differently.
const maxRepairWeight = 2048

// A repair runs marked regions again, each alone. The shared state at a region's
// place is not kept, so it is inferred from what the region saw there last time
// and from the state at the end. Whatever cannot be inferred aborts the repair.
type repair struct {
	cache *Cache
	// What the region that is running did last time.
	old      *node
	claimed  map[Key]oldClaim
	got      map[Key]uint64
	computed map[Key]uint64
	emitted  []any

	// counts holds what the repairs so far add to the cache's claims.
	counts map[Key]claim
	// replacements maps each region that has run to its new node, and recounted
	// holds those that claimed other keys than before.
	replacements map[*node]*node
	recounted    map[*node]bool
	edits        []bundle.Edit
}

type oldClaim struct {
	claim
	answer Answer
}

// Repair tries to render by running only the marked regions. It returns false,
// or panics with an [Abort], if that is not enough; then the pass is of no more
// use. Otherwise [Pass.CommitRepair] may follow.
func (p *Pass) Repair() (texts []bundle.Text, emitted []any, ok bool) {
	c := p.cache
	if c.roots == nil || !slices.EqualFunc(p.globals, c.globals, func(e *Entry, sum uint64) bool { return sum != 0 && e.first == sum }) {
		return nil, nil, false
	}
	for n, m := range p.marks {
		if m.direct && (len(n.parents) == 0 || n.weight > maxRepairWeight) {
			return nil, nil, false
		}
	}
	r := &repair{cache: c, counts: make(map[Key]claim), replacements: make(map[*node]*node), recounted: make(map[*node]bool)}
	p.repair = r
	for _, old := range c.roots {
		r.edits = r.edits[:0]
		if p.marks[old.node] != nil {
			r.descend(p, old.node, 0)
		}
		old.text = old.text.Replace(r.edits...)
		p.roots, texts = append(p.roots, old), append(texts, old.text)
	}
	return texts, c.emitted, true
}

// descend repairs the marked nodes at and below n, whose text begins at offset.
func (r *repair) descend(p *Pass, n *node, offset int) {
	if p.marks[n].direct {
		now := r.replacements[n]
		if now == nil {
			now = r.redo(p, n)
			r.replacements[n] = now
		} else if r.recounted[n] {
			panic(Abort{}) // its uses would now see each other's claims
		}
		r.edits = append(r.edits, bundle.Edit{From: offset, To: offset + int(n.size), New: string(now.appendText(nil))})
		return
	}
	for i := range n.events {
		if e := &n.events[i]; e.child != nil {
			if e.child.is(readsBelow) && p.marks[e.child] != nil {
				r.descend(p, e.child, offset+int(e.at))
			}
			offset += e.child.shown()
		}
	}
}

// redo runs the region of old again, and checks that only its text differs.
func (r *repair) redo(p *Pass, old *node) *node {
	r.old, r.emitted = old, r.emitted[:0]
	r.claimed, r.got, r.computed = make(map[Key]oldClaim), make(map[Key]uint64), make(map[Key]uint64)
	r.recall(old)
	p.claims, p.shared, p.emitted, p.Out = make(map[Key]claim), make(map[Key]*Entry), nil, p.Out[:0]
	old.site.Redo(p, old.more.saved)
	now := p.events[len(p.events)-1].child

	same := now.control == old.control && !now.is(tainted) && !old.is(spoiled) &&
		(now.more == nil && old.more.resultSum == 0 || now.more != nil && now.more.resultSum == old.more.resultSum) &&
		len(p.emitted) == len(r.emitted) && (len(r.emitted) == 0 || reflect.DeepEqual(p.emitted, r.emitted))
	made := 0
	for key, e := range p.shared {
		if sum, ok := r.computed[key]; ok {
			made++
			current, _ := p.sumOf(e)
			same = same && e.first == sum && current == sum && r.cache.shared[key].sum == sum
		} else {
			same = same && e.fixed && r.cache.shared[key] != nil
		}
	}
	if !same || made != len(r.computed) {
		panic(Abort{})
	}
	r.recount(p, old)
	return now
}

// recall gathers what n and the nodes below it did.
func (r *repair) recall(n *node) {
	for _, e := range n.events {
		if e.child != nil && e.child.is(actsBelow) {
			r.recall(e.child)
		}
		switch e.kind {
		case computeEvent:
			r.computed[e.key] = e.child.more.resultSum
		case getEvent:
			r.got[e.key] = e.sum
		case claimEvent:
			c, again := r.claimed[e.key]
			if !again {
				c.sum, c.answer = e.sum, e.answer
			}
			c.count++
			r.claimed[e.key] = c
		case emitEvent:
			r.emitted = append(r.emitted, n.more.payloads[e.at])
		case childEvent, changeEvent:
		}
	}
}

// total returns how often key is claimed in the whole render.
func (r *repair) total(key Key) int32 { return r.cache.claims[key].count + r.counts[key].count }

// firstAnswer answers the region's first claim of key.
func (r *repair) firstAnswer(key Key, sum uint64) Answer {
	if old, ok := r.claimed[key]; ok && old.sum == sum && old.answer != Conflict {
		return old.answer
	}
	if r.total(key) > 0 {
		panic(Abort{}) // it is unknown who comes first
	}
	return First
}

// recount accounts for the claims that the region has given up or newly made.
func (r *repair) recount(p *Pass, n *node) {
	add := func(key Key, sum uint64, count int32) {
		if count != 0 {
			r.counts[key] = claim{sum, r.counts[key].count + count}
			r.recounted[n] = true
		}
	}
	for key, old := range r.claimed {
		if p.claims[key].count == 0 {
			if old.answer == First && r.total(key) > old.count {
				panic(Abort{}) // another claim now comes first
			}
			add(key, old.sum, -old.count)
		}
	}
	for key, now := range p.claims {
		add(key, now.sum, now.count-r.claimed[key].count)
	}
}

// earlier returns a shared value that was made before the region's place.
func (r *repair) earlier(p *Pass, key Key) *Entry {
	kept := r.cache.shared[key]
	sum, asked := r.got[key]
	_, own := r.computed[key]
	switch {
	case own || kept == nil || asked && sum == 0:
		return nil
	case !asked && !kept.ambient:
		panic(Abort{})
	}
	e := *kept // other passes may be reading it
	e.reader, e.born = 0, 0
	p.shared[key] = &e
	return &e
}

// checkRead aborts unless e is as it would be at the region's place.
func (r *repair) checkRead(e *Entry) {
	if _, own := r.computed[e.key]; own {
		return
	}
	sum, asked := r.got[e.key]
	if !asked {
		sum = e.first
	}
	if e.sum == 0 || e.sum != sum {
		panic(Abort{})
	}
}

// CommitRepair makes a successful repair the cache's content.
func (p *Pass) CommitRepair() {
	c, r := p.cache, p.repair
	p.settle()
	var replaced []*node
	done := make(map[*node]bool)
	var swap func(n *node)
	swap = func(n *node) {
		done[n] = true
		n.size, n.weight = int32(len(n.text)), int32(len(n.events))
		for i := range n.events {
			e := &n.events[i]
			if e.child == nil {
				continue
			}
			if now := r.replacements[e.child]; now != nil {
				replaced, e.child = append(replaced, e.child), now
				c.link(now, n)
			} else if e.child.is(readsBelow) && p.marks[e.child] != nil && !done[e.child] {
				swap(e.child)
			}
			n.size, n.weight = n.size+int32(e.child.shown()), n.weight+e.child.weight
			n.flags |= e.child.flags & inherited
		}
	}
	for _, root := range c.roots {
		if p.marks[root.node] != nil {
			swap(root.node)
		}
	}
	for _, old := range replaced {
		c.release(old)
	}
	for _, now := range r.replacements {
		c.index(now)
	}
	c.keepProbes(p)
	for key, more := range r.counts {
		if count := c.claims[key].count + more.count; count > 0 {
			c.claims[key] = claim{more.sum, count}
		} else {
			delete(c.claims, key)
		}
	}
	c.roots = p.roots
}
