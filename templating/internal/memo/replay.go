package memo

// An Abort is the panic that ends a pass which cannot go on as it began. No
// harm has been done, and the render starts again.
type Abort struct {
	// site, if set, made a value that a template wants to change.
	site *Site
}

// A replayer redoes the effects of a node, and can undo them.
type replayer struct {
	p       *Pass
	top     *node
	frame   any
	claimed []Key
	set     []Key
	read    []*Entry
	changes []*loggedChange
}

// reuse makes n part of this render if that gives what running it would.
// Otherwise it does nothing and says why not.
func (p *Pass) reuse(n *node, frame any, withText bool) (why string) {
	switch m := p.marks[n]; {
	case m != nil:
		return m.why
	case n.is(spoiled) || n.is(returnsRefs|leaksRefs) && p.cache.isUnsafe(n.site):
		return "a value that it made is changed later"
	}
	if n.is(actsBelow) {
		r := &p.replayer
		r.p, r.top, r.frame = p, n, frame
		r.claimed, r.set, r.read, r.changes = r.claimed[:0], r.set[:0], r.read[:0], r.changes[:0]
		emitted := len(p.emitted)
		if why = r.replay(n, n.site.Depth); why != "" {
			r.undo()
			p.emitted = p.emitted[:emitted]
			return why
		}
		r.commit()
	}
	if n.is(returnsRefs | leaksRefs) {
		p.pin(p.hasher.containers, n.site)
	}
	if n.is(returnsRefs) {
		p.borrowSlot(&n.more.result, n.site)
	}
	p.report.reused++
	p.addChild(n, len(p.Out), frame)
	if withText {
		p.Out = n.appendText(p.Out)
	}
	return ""
}

func (n *node) appendText(out []byte) []byte {
	from := int32(0)
	if int(n.size) > len(n.text) {
		for i := range n.events {
			if e := &n.events[i]; e.child != nil && e.child.shown() > 0 {
				out = e.child.appendText(append(out, n.text[from:e.at]...))
				from = e.at
			}
		}
	}
	return append(out, n.text[from:]...)
}

// replay redoes n's events. Changes apply to variables declared within fewer
// than depth loops.
func (r *replayer) replay(n *node, depth int) (why string) {
	for i := range n.events {
		e := &n.events[i]
		depth := depth
		if e.foreign {
			depth = 0
		}
		if child := e.child; child != nil && child.is(actsBelow) {
			if why = r.replay(child, depth); why != "" {
				return why
			}
		}
		switch e.kind {
		case childEvent:
		case computeEvent:
			why = r.compute(e)
		case getEvent:
			why = r.get(e)
		case claimEvent:
			r.claimed = append(r.claimed, e.key)
			if r.p.claim(e.key, e.sum) != e.answer {
				why = "first_seen or fileRegistry now gives another answer"
			}
		case emitEvent:
			r.p.emitted = append(r.p.emitted, n.more.payloads[e.at])
		case changeEvent:
			why = r.change(n.more.payloads[e.at].(*loggedChange), depth)
		}
		if why != "" {
			return why
		}
	}
	return ""
}

func (r *replayer) compute(e *event) (why string) {
	p, n := r.p, e.child
	switch {
	case p.find(e.key) != nil:
		return "a shared value that it made is now made earlier"
	case n.is(spoiled):
		return "a shared value that it made is changed later"
	}
	sum := n.more.resultSum
	p.shared[e.key] = &Entry{
		Value: n.more.result.A, key: e.key, born: p.clock, sum: sum, first: sum, fixed: true,
		ambient: e.answer == ambientValue,
	}
	if r.set = append(r.set, e.key); n.is(returnsRefs) {
		p.borrowSlot(&n.more.result, r.top.site)
	}
	return ""
}

// ambientValue, as the answer of a computeEvent, marks its [Entry] as ambient.
const ambientValue = Repeated

func (r *replayer) get(e *event) (why string) {
	var sum uint64
	entry := r.p.find(e.key)
	if entry != nil {
		var ok bool
		if sum, ok = r.p.sumOf(entry); !ok {
			sum = ^e.sum
		} else if r.p.repair != nil {
			r.p.repair.checkRead(entry)
		}
		if len(entry.containers) > 0 && r.top.is(returnsRefs|leaksRefs) {
			r.read = append(r.read, entry)
		}
	}
	if sum != e.sum {
		return "a global, module or shared value has changed"
	}
	return ""
}

func (r *replayer) change(c *loggedChange, depth int) (why string) {
	if c.Depth >= depth {
		return ""
	}
	if c.Target != nil {
		// Enter has just marked the inputs as hashed at the next clock.
		if b, ok := r.p.loggable(c.Change, r.frame); !ok || b.hashed > r.p.clock {
			return "it changes a map that others see"
		}
	}
	if c.spoiled {
		return "a value that it made is changed later"
	}
	r.changes = append(r.changes, c)
	return ""
}

func (r *replayer) undo() {
	for _, key := range r.claimed {
		if c := r.p.claims[key]; c.count == 1 {
			delete(r.p.claims, key)
		} else {
			r.p.claims[key] = claim{c.sum, c.count - 1}
		}
	}
	for _, key := range r.set {
		delete(r.p.shared, key)
	}
}

func (r *replayer) commit() {
	p := r.p
	for _, c := range r.changes {
		if c.Target != nil {
			p.writeLogged(c.Change, r.frame)
		}
		c.Apply(r.frame, c.operands)
		for i := 0; c.refs && i < len(c.operands); i++ {
			p.borrowSlot(&c.operands[i], r.top.site)
		}
	}
	for _, e := range r.read {
		p.pin(e.containers, r.top.site)
		e.containers = nil
	}
}
