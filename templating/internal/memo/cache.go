package memo

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"github.com/platen-ingress/platen/bundle"
)

// maxVariants bounds how many nodes are tried for one key.
const maxVariants = 4

// A Cache holds the last render that was committed. Any number of passes may
// read it at once, but none while another commits.
type Cache struct {
	roots []root
	nodes map[Key]*node
	// readers lists the nodes that made each store lookup or probe.
	readers map[Key]readers
	probes  map[Key]*probe

	// The shared state as that render left it, which a repair runs against.
	claims  map[Key]claim
	shared  map[Key]*Entry
	globals []uint64
	emitted []any

	// unsafe holds the sites whose values get changed, and so are never reused.
	unsafe      sync.Map
	trivialWork int
	// scratch holds what a replay needs in proportion to the whole render.
	scratch sync.Pool
}

// A root is one output.
type root struct {
	*node
	text bundle.Text
}

// readers may hold dead nodes; live counts the others.
type readers struct {
	nodes []*node
	live  int
}

// NewCache returns an empty cache. If thorough is set, even trivial regions are
// remembered.
func NewCache(thorough bool) *Cache {
	c := &Cache{nodes: make(map[Key]*node), readers: make(map[Key]readers), probes: make(map[Key]*probe)}
	if !thorough {
		c.trivialWork = trivialWork
	}
	return c
}

func (c *Cache) isUnsafe(site *Site) bool {
	_, ok := c.unsafe.Load(site)
	return ok
}

// Learn takes note of why a pass was aborted, so that the next one is not.
func (c *Cache) Learn(a Abort) {
	if a.site != nil {
		c.unsafe.Store(a.site, true)
	}
}

// NewPass starts a render that reuses what it can. Before it runs, it must be
// told what has changed.
func (c *Cache) NewPass() *Pass {
	p := &Pass{guard: newGuard(), cache: c, marks: make(map[*node]*mark), probes: make(map[Key]*probe)}
	p.begin(region{site: &Site{}})
	return p
}

// A mark says that a node cannot be reused, because it or one below it read
// something that has changed.
type mark struct {
	why string
	// direct says that the node itself must run again.
	direct bool
}

// StoreChanged marks the lookups that may find an object with these index keys.
func (p *Pass) StoreChanged(store int, name string, keys []string) {
	for n := range len(keys) + 1 {
		if nodes := p.cache.readers[p.storeKey(store, keys[:n])].nodes; len(nodes) > 0 {
			p.markAll(nodes, fmt.Sprintf("%s changed: %s", name, strings.Join(keys, "/")))
		}
	}
}

// StoreReplaced marks every lookup in a store.
func (p *Pass) StoreReplaced(store int, name string) {
	why := name + " may have changed in any way"
	for _, r := range p.cache.readers {
		for _, n := range r.nodes {
			if n.more != nil && n.more.stores&(1<<(store%64)) != 0 {
				p.mark(n, why, true)
			}
		}
	}
}

// AskAgain marks the probes whose answers have changed.
func (p *Pass) AskAgain() {
	for key, q := range p.cache.probes {
		if q.ask == nil || q.sum == 0 || p.answerSum(q.ask(p)) != q.sum {
			name, _, _ := strings.Cut(q.what, "\x00") // the rest may hold credentials
			p.markAll(p.cache.readers[key].nodes, name+" may have changed")
		}
	}
}

func (p *Pass) markAll(nodes []*node, why string) {
	for _, n := range nodes {
		p.mark(n, why, true)
	}
}

func (p *Pass) mark(n *node, why string, direct bool) {
	m := p.marks[n]
	if n.is(dead) || m != nil && (m.direct || !direct) {
		return
	}
	p.marks[n] = &mark{why, direct}
	// A parent need not run if the child can run alone and only prints into it.
	alone := !direct || n.is(redoable) && !n.is(tainted)
	for _, parent := range n.parents {
		p.mark(parent, why, n.is(hidden) || !alone)
	}
}

// Output renders one output, by reusing the last render's or by calling run. A
// pass must ask for the same outputs in the same order each time.
func (p *Pass) Output(site *Site, run func()) bundle.Text {
	p.Out = p.Out[:0]
	if p.cache == nil {
		run()
		return bundle.NewText(string(p.Out))
	}
	if p.claims == nil {
		p.takeScratch()
		p.emitted = make([]any, 0, len(p.cache.emitted))
	}
	var old root
	why := "there is no earlier render"
	if i := len(p.roots); i < len(p.cache.roots) {
		p.hasher.reset(0)
		if old, why = p.cache.roots[i], "it changes a value from outside itself"; !old.is(tainted) {
			why = p.reuse(old.node, nil, false)
		}
	}
	if why != "" {
		p.Out = slices.Grow(p.Out, old.text.Len()+old.text.Len()/16)
		p.begin(region{site: site, why: why})
		run()
		p.Leave(Outcome{}, nil, true)
		old = root{p.events[len(p.events)-1].child, old.text.Update(unsafe.String(unsafe.SliceData(p.Out), len(p.Out)))}
	}
	p.roots = append(p.roots, old)
	return old.text
}

type scratch struct {
	claims map[Key]claim
	shared map[Key]*Entry
	events []event
	out    []byte
}

func (p *Pass) takeScratch() {
	s, ok := p.cache.scratch.Get().(*scratch)
	if !ok {
		s = &scratch{claims: make(map[Key]claim, len(p.cache.claims)), shared: make(map[Key]*Entry, len(p.cache.shared))}
	}
	p.claims, p.shared, p.events, p.Out = s.claims, s.shared, s.events, s.out
	p.borrowed = slices.Grow(p.borrowed, len(p.cache.shared))
}

// Commit makes this pass, which has rendered all outputs, the cache's content.
func (p *Pass) Commit() {
	c := p.cache
	p.settle()
	for _, r := range p.roots {
		c.link(r.node, nil)
	}
	for _, r := range c.roots {
		c.release(r.node)
	}
	c.keepProbes(p)
	for _, r := range p.roots {
		c.index(r.node)
	}
	for _, e := range p.shared {
		// A repair reads an entry only as it was left, and never changes it.
		e.sum, _ = p.sumOf(e)
		e.fixed, e.containers = true, nil
	}
	c.globals = c.globals[:0]
	for _, e := range p.globals {
		if sum, _ := p.sumOf(e); sum != e.first {
			e.first = 0
		}
		c.globals = append(c.globals, e.first)
	}
	clear(c.claims)
	clear(c.shared)
	clear(p.events[:cap(p.events)])
	if c.claims != nil {
		c.scratch.Put(&scratch{c.claims, c.shared, p.events[:0], p.Out[:0]})
	}
	c.roots, c.claims, c.shared, c.emitted = p.roots, p.claims, p.shared, p.emitted
}

func (c *Cache) keepProbes(p *Pass) {
	for key, q := range p.probes {
		if c.readers[key].live > 0 {
			c.probes[key] = q
		}
	}
}

// settle finds the values that were changed after their regions had ended.
func (p *Pass) settle() {
	for _, u := range p.unsettled {
		if u.epoch != p.epoch && u.is(returnsRefs) {
			h := p.values.reset(valueBudget)
			if h.result(&u.more.result); h.sum() != u.more.resultSum {
				u.flags |= spoiled
			}
		}
	}
	for _, u := range p.changes {
		if u.epoch != p.epoch && u.hash(&p.values).sum() != u.sum {
			u.spoiled = true
		}
	}
}

// link adds an edge from parent to n, and brings n into the cache if it is new.
func (c *Cache) link(n, parent *node) {
	if last := len(n.parents) - 1; parent != nil && (last < 0 || n.parents[last] != parent) {
		n.parents = appendLive(n.parents, parent)
	}
	if n.uses++; n.is(linked) {
		return
	}
	n.flags |= linked | unindexed
	for _, key := range n.reads {
		r := c.readers[key]
		c.readers[key] = readers{appendLive(r.nodes, n), r.live + 1}
	}
	for _, e := range n.events {
		if e.child != nil {
			c.link(e.child, n)
		}
	}
}

// appendLive appends n, and drops the dead rather than grow.
func appendLive(nodes []*node, n *node) []*node {
	if len(nodes) == cap(nodes) {
		nodes = slices.DeleteFunc(nodes, func(n *node) bool { return n.is(dead) })
		nodes = slices.Grow(nodes, len(nodes)/2)
	}
	return append(nodes, n)
}

// index makes the new nodes from n down findable by key. It comes after the old
// ones are released, which makes room among the variants.
func (c *Cache) index(n *node) {
	if !n.is(unindexed) {
		return
	}
	n.flags &^= unindexed
	if n.key != (Key{}) && !n.is(tainted) {
		count, last := 1, c.nodes[n.key]
		for ; last != nil && last.variant != nil; last = last.variant {
			count++
		}
		if last == nil {
			c.nodes[n.key] = n
		} else if count < maxVariants {
			last.variant = n
		}
	}
	for _, e := range n.events {
		if e.child != nil {
			c.index(e.child)
		}
	}
}

// release removes an edge to n, and n itself if that was the last.
func (c *Cache) release(n *node) {
	if n.uses--; n.uses > 0 {
		return
	}
	if first := c.nodes[n.key]; first == n && n.variant == nil {
		delete(c.nodes, n.key)
	} else if first == n {
		c.nodes[n.key] = n.variant
	} else {
		for v := first; v != nil; v = v.variant {
			if v.variant == n {
				v.variant = n.variant
			}
		}
	}
	for _, key := range n.reads {
		if r := c.readers[key]; r.live > 1 {
			c.readers[key] = readers{r.nodes, r.live - 1}
		} else {
			delete(c.readers, key)
			delete(c.probes, key)
		}
	}
	events := n.events
	*n = node{flags: dead}
	for _, e := range events {
		if e.child != nil {
			c.release(e.child)
		}
	}
}
