// Package events is the controller's event bus and the facts that travel on it.
//
// Publishing never blocks: each subscriber has a mailbox, and its [Policy] says
// what happens when it falls behind. Components subscribe in their constructors;
// whatever is published before [Bus.Start] is kept and delivered then, so none of
// them misses an event of the start-up. Events are immutable once published.
package events

import (
	"slices"
	"sync"
	"sync/atomic"
)

// An Event is a fact that has happened. Events are passed by value, and what
// they point to is shared and read-only.
type Event interface {
	// EventName is a stable dotted name, such as "render.finished".
	EventName() string
}

// Leadership opens or closes a term. Subscriptions that are [LeaderOnly] follow it.
type Leadership struct {
	Leading bool
}

// EventName implements [Event].
func (Leadership) EventName() string { return "leadership.changed" }

// A Bus delivers each event to every subscription of its type, in the order of
// publication. It is safe for concurrent use.
type Bus struct {
	droppedCritical atomic.Uint64

	mu        sync.Mutex
	started   bool
	leading   bool
	early     []Event // published before Start
	mailboxes []*mailbox
}

// NewBus returns a bus that buffers until [Bus.Start].
func NewBus() *Bus { return &Bus{} }

// Start delivers the buffered events, and all later ones as they come.
func (b *Bus) Start() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.started = true
	for _, e := range b.early {
		b.deliver(e)
	}
	b.early = nil
}

// Publish hands e to the subscribers without waiting for them.
func (b *Bus) Publish(e Event) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.started:
		b.deliver(e)
	case len(b.early) < queueSize:
		b.early = append(b.early, e)
	default:
		b.droppedCritical.Add(1)
	}
}

func (b *Bus) deliver(e Event) {
	term, changed := e.(Leadership)
	if changed {
		b.leading = term.Leading
	}
	for _, m := range b.mailboxes {
		if m.policy&LeaderOnly != 0 && !b.leading {
			if changed {
				m.clear()
			}
			continue
		}
		if m.wants(e) && !m.put(e) && m.policy&Lossy == 0 {
			b.droppedCritical.Add(1)
		}
	}
}

// DroppedCritical counts the events that a subscriber lost although it had not
// agreed to lose any. Anything but zero is a bug.
func (b *Bus) DroppedCritical() uint64 { return b.droppedCritical.Load() }

// Depths gives the number of waiting events by subscriber name.
func (b *Bus) Depths() map[string]int {
	b.mu.Lock()
	defer b.mu.Unlock()
	depths := make(map[string]int, len(b.mailboxes))
	for _, m := range b.mailboxes {
		depths[m.name] += m.len()
	}
	return depths
}

func (b *Bus) add(m *mailbox) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.mailboxes = append(b.mailboxes, m)
}

func (b *Bus) remove(m *mailbox) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.mailboxes = slices.DeleteFunc(b.mailboxes, func(other *mailbox) bool { return other == m })
}
