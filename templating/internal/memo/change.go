package memo

import "reflect"

// Logs reports whether the open region is a turn of a loop in frame that lies
// within the scope of a variable declared at the given depth.
func (p *Pass) Logs(frame any, depth int) bool {
	if p.cache == nil {
		return false
	}
	r := p.top()
	return r.frame == frame && r.site.Depth > depth
}

// Log records a change that is about to be made, if [Pass.Logs] says so. It
// reports whether it has done the work of the write barrier for a map.
func (p *Pass) Log(c *Change, frame any, operands ...Slot) bool {
	if c.Target != nil && !p.writeLogged(c, frame) {
		return false
	}
	logged := &loggedChange{Change: c, operands: operands}
	h := logged.hash(&p.values)
	logged.sum, logged.refs, logged.spoiled = h.sum(), len(h.containers) > 0, h.budget < 0
	p.record(event{kind: changeEvent, at: int32(len(p.payloads))})
	p.payloads = append(p.payloads, logged)
	if logged.refs {
		p.top().flags |= leaksRefs
		p.publish(h.containers)
		p.changes = append(p.changes, unsettledChange{logged, p.epoch})
	}
	return true
}

type unsettledChange struct {
	*loggedChange
	epoch uint32
}

func (c *loggedChange) hash(h *Hasher) *Hasher {
	h.reset(valueBudget)
	for i := range c.operands {
		h.Slot(&c.operands[i])
	}
	return h
}

// loggable returns the birth of the map that c writes to, if nothing but c's
// own variable can show the write.
func (p *Pass) loggable(c *Change, frame any) (birth, bool) {
	start := reflect.ValueOf(c.Target(frame)).UnsafePointer()
	b, known := p.births[start]
	return b, known && !b.published && p.ownerOf(start) == nil
}

// writeLogged is the write barrier for a logged change to a map. It spares the
// turns that will replay the change, unless they also got the map as an input.
func (p *Pass) writeLogged(c *Change, frame any) bool {
	b, ok := p.loggable(c, frame)
	for i := len(p.open) - 1; ok && i >= 0 && p.open[i].start > b.at; i-- {
		if r := &p.open[i]; r.frame != frame || r.site.Depth <= c.Depth || b.hashed >= r.start {
			r.flags, r.why = r.flags|tainted, "it changes a map from outside itself"
		}
	}
	return ok
}
