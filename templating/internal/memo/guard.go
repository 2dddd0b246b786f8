package memo

import (
	"reflect"
	"unsafe"
)

// maxBirths bounds the table of births in a pass with no regions to clear it.
// Forgetting one costs only time.
const maxBirths = 8192

// A guard knows whose memory a template is about to write to. Memory that the
// template made is found at once. For any other, the guard walks all that the
// render has borrowed, which happens at most once for each thing.
type guard struct {
	births map[unsafe.Pointer]birth
	// clock counts the regions begun.
	clock uint32
	// epoch counts the writes to memory that a recorded hash may cover.
	epoch uint32
	// borrowed is yet to be walked, and pinned is yet to be indexed.
	borrowed []loan
	pinned   []ownedSpan
	// owners indexes memory that must not be written, by page.
	owners map[uintptr][]ownedSpan
}

type birth struct {
	// at is the clock at which it was made, and hashed that at which it was last
	// among a region's inputs.
	at, hashed uint32
	// published says that it has left the region that made it.
	published bool
}

type loan struct {
	value reflect.Value
	owner any
}

type ownedSpan struct {
	span
	owner any
}

func newGuard() guard { return guard{births: make(map[unsafe.Pointer]birth)} }

// Born notes that a template has made the map, slice or variable at start.
func (p *Pass) Born(start unsafe.Pointer) {
	if p.cache != nil {
		p.born = append(p.born, start)
	} else if len(p.births) >= maxBirths {
		clear(p.births)
	}
	p.births[start] = birth{at: p.clock}
}

// Borrow notes that templates may read v but not change it. A write to any part
// of it makes [Pass.Write] return owner.
func (p *Pass) Borrow(v reflect.Value, owner any) { p.borrowed = append(p.borrowed, loan{v, owner}) }

// Write is the barrier before a write to the memory at address, which is part
// of the map, slice or variable at start. If that is borrowed, Write returns its
// owner and the write must not happen.
//
// If the memory belongs to the cache, Write ends the pass with an [Abort].
func (p *Pass) Write(start, address unsafe.Pointer) (owner any) {
	b, known := p.births[start]
	if !known {
		p.IndexBorrowed()
	}
	if owner = p.ownerOf(address); owner != nil {
		if site, ok := owner.(*Site); ok {
			panic(Abort{site})
		}
		return owner
	}
	if p.cache == nil {
		if !known {
			p.Born(start)
		}
		return nil
	}
	if !known && p.repair != nil {
		panic(Abort{})
	}
	if !known || b.published {
		p.epoch++
	}
	p.taintSince(b.at, "it changes a value from outside itself")
	return nil
}

// Taint marks the open regions that began after the given clock as not reusable.
func (p *Pass) Taint(since uint32, why string) {
	if p.cache != nil {
		p.taintSince(since, why)
	}
}

// WriteAnyway accounts for a write to borrowed memory that its owner allows.
func (p *Pass) WriteAnyway(why string) {
	if p.repair != nil {
		panic(Abort{})
	}
	p.epoch++
	p.Taint(0, why)
}

// taintSince marks the open regions that began after the given clock.
func (p *Pass) taintSince(clock uint32, why string) {
	for i := len(p.open) - 1; i >= 0 && p.open[i].start > clock; i-- {
		if r := &p.open[i]; r.flags&tainted == 0 {
			r.flags, r.why = r.flags|tainted, why
		}
	}
}

func (g *guard) publish(containers []span) {
	for _, c := range containers {
		if b, ok := g.births[c.start]; ok && !b.published {
			b.published = true
			g.births[c.start] = b
		}
	}
}

// pin forbids writes to memory that a reused region of site may have put in its
// result. The cached result holds an older copy, which would not follow.
func (g *guard) pin(containers []span, site *Site) {
	for _, c := range containers {
		g.pinned = append(g.pinned, ownedSpan{c, site})
	}
}

const pageBits = 10

func (g *guard) own(s ownedSpan) {
	if g.owners == nil {
		g.owners = make(map[uintptr][]ownedSpan)
	}
	for page := uintptr(s.start) >> pageBits; page <= (uintptr(s.start)+s.size-1)>>pageBits; page++ {
		g.owners[page] = append(g.owners[page], s)
	}
}

func (g *guard) ownerOf(address unsafe.Pointer) any {
	for _, s := range g.pinned {
		if !g.covers(s.span) {
			g.own(s)
		}
	}
	g.pinned = g.pinned[:0]
	for _, s := range g.owners[uintptr(address)>>pageBits] {
		if uintptr(address)-uintptr(s.start) < s.size {
			return s.owner
		}
	}
	return nil
}

func (g *guard) covers(c span) bool {
	for _, s := range g.owners[uintptr(c.start)>>pageBits] {
		if s.start == c.start && s.size >= c.size {
			return true
		}
	}
	return false
}

// IndexBorrowed walks all that has been borrowed since it was last called.
func (p *Pass) IndexBorrowed() {
	p.Owner.Lend()
	g := &p.guard
	for _, l := range g.borrowed {
		g.walk(l.value, l.owner)
	}
	g.borrowed = g.borrowed[:0]
}

// walk gives all the mutable memory that v leads to to owner.
func (g *guard) walk(v reflect.Value, owner any) {
	enter := func(size uintptr) bool {
		s := span{v.UnsafePointer(), size}
		if size == 0 || v.IsNil() || g.covers(s) {
			return false
		}
		g.own(ownedSpan{s, owner})
		return true
	}
	switch v.Kind() {
	case reflect.Interface:
		if v.CanInterface() {
			if c, ok := v.Interface().(Closure); ok {
				g.walkCells(c, owner)
				return
			}
		}
		g.walk(v.Elem(), owner)
	case reflect.Pointer:
		if v.CanInterface() && enter(v.Type().Elem().Size()) {
			g.walk(v.Elem(), owner)
		}
	case reflect.Struct:
		for i := range v.NumField() {
			g.walk(v.Field(i), owner)
		}
	case reflect.Slice, reflect.Array:
		if v.Kind() == reflect.Array || enter(uintptr(v.Len())*v.Type().Elem().Size()) {
			for i := range v.Len() {
				g.walk(v.Index(i), owner)
			}
		}
	case reflect.Map:
		if enter(1) && v.Type().Elem().Kind() != reflect.String {
			for it := v.MapRange(); it.Next(); {
				g.walk(it.Value(), owner)
			}
		}
	default:
	}
}

func (g *guard) walkCells(c Closure, owner any) {
	for _, cell := range c.Cells() {
		if s := (span{unsafe.Pointer(cell), 1}); cell != nil && !g.covers(s) {
			g.own(ownedSpan{s, owner})
			g.walkSlot(cell, owner)
		}
	}
}

func (g *guard) walkSlot(s *Slot, owner any) {
	g.walk(reflect.ValueOf(&s.A).Elem(), owner)
	if s.V.CanAddr() {
		g.walk(s.V.Addr(), owner)
	} else {
		g.walk(s.V, owner)
	}
}

// borrowSlot lends a cached value to the templates on behalf of site.
func (p *Pass) borrowSlot(s *Slot, site *Site) {
	if s.A != nil {
		p.Borrow(reflect.ValueOf(&s.A).Elem(), site)
	} else if s.V.IsValid() {
		p.Borrow(s.V, site)
	}
}
