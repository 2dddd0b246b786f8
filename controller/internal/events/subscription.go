package events

import (
	"context"
	"reflect"
	"slices"
	"sync"
)

// A Policy says which events a subscriber may go without. Policies combine with |.
type Policy uint8

const (
	// Every asks for each event. One that overflows the mailbox is counted in
	// [Bus.DroppedCritical].
	Every Policy = 0
	// Lossy drops events while the mailbox is full, for observers that must not
	// cost anything under load.
	Lossy Policy = 1 << iota
	// Latest keeps only the newest waiting event of each type, for subscribers
	// that bring something in line with a state.
	Latest
	// LeaderOnly receives events only during a term, and forgets those still
	// waiting when the term ends.
	LeaderOnly
)

const (
	queueSize = 8192
	lossySize = 256
)

// A Subscription is one reader's mailbox for the events of type T, which may be
// an interface. One goroutine reads it.
type Subscription[T Event] struct {
	bus *Bus
	box *mailbox
}

// Subscribe opens a mailbox. The name labels it in metrics.
func Subscribe[T Event](b *Bus, name string, policy Policy) *Subscription[T] {
	box := &mailbox{
		name:   name,
		policy: policy,
		wants:  func(e Event) bool { _, ok := e.(T); return ok },
		ready:  make(chan struct{}, 1),
	}
	b.add(box)
	return &Subscription[T]{bus: b, box: box}
}

// Next waits for an event. It fails only with ctx's error, and only once the
// mailbox is empty.
func (s *Subscription[T]) Next(ctx context.Context) (T, error) {
	for {
		if e, ok := s.box.take().(T); ok {
			return e, nil
		}
		select {
		case <-s.box.ready:
		case <-ctx.Done():
			var none T
			return none, ctx.Err()
		}
	}
}

// Each calls handle for one event after another until ctx ends, then closes the
// subscription.
func (s *Subscription[T]) Each(ctx context.Context, handle func(T)) {
	defer s.Close()
	for {
		e, err := s.Next(ctx)
		if err != nil {
			return
		}
		handle(e)
	}
}

// Close stops delivery.
func (s *Subscription[T]) Close() { s.bus.remove(s.box) }

type mailbox struct {
	name   string
	policy Policy
	wants  func(Event) bool
	ready  chan struct{}

	mu    sync.Mutex
	queue []Event
}

// put reports whether there was room for e.
func (m *mailbox) put(e Event) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.policy&Latest != 0 {
		m.queue = slices.DeleteFunc(m.queue, func(old Event) bool { return reflect.TypeOf(old) == reflect.TypeOf(e) })
	}
	if len(m.queue) >= queueSize || m.policy&Lossy != 0 && len(m.queue) >= lossySize {
		return false
	}
	m.queue = append(m.queue, e)
	select {
	case m.ready <- struct{}{}:
	default:
	}
	return true
}

// take returns the oldest event, or nil.
func (m *mailbox) take() Event {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.queue) == 0 {
		return nil
	}
	e := m.queue[0]
	m.queue[0] = nil // an event can hold a whole render
	m.queue = m.queue[1:]
	return e
}

func (m *mailbox) clear() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.queue = nil
}

func (m *mailbox) len() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.queue)
}
