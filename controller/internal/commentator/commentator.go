// Package commentator writes the log from the events on the bus, so that the
// components themselves need not. It remembers the recent entries for the debug
// pages.
package commentator

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/platen-ingress/platen/controller/internal/events"
	"github.com/platen-ingress/platen/controller/internal/logging"
)

const historySize = 1000

// An Entry is what was said about one event.
type Entry struct {
	Time          time.Time      `json:"timestamp"`
	Type          string         `json:"type"`
	Level         slog.Level     `json:"level"`
	CorrelationID uint64         `json:"correlation_id,omitempty"`
	Summary       string         `json:"summary"`
	Details       map[string]any `json:"details,omitempty"`
}

// A Commentator belongs to the process. It loses events rather than hold up
// their publishers.
type Commentator struct {
	log    *logging.Logger
	events *events.Subscription[events.Event]

	// What has been said already, and need not be said again.
	failure    string
	warnings   []string
	rejections map[string]events.Rejection
	refused    bool
	// causes leads from a deployment's ID back to the change behind it.
	causes ring[dispatch]

	mu      sync.Mutex
	history ring[Entry]
}

type dispatch struct {
	id    string
	cause events.Cause
}

// New subscribes to the bus. Nothing is logged until [Commentator.Run].
func New(bus *events.Bus, log *logging.Logger) *Commentator {
	return &Commentator{
		log:     log,
		events:  events.Subscribe[events.Event](bus, "commentator", events.Lossy),
		causes:  ring[dispatch]{size: 64},
		history: ring[Entry]{size: historySize},
	}
}

// Run comments until ctx ends.
func (c *Commentator) Run(ctx context.Context) { c.events.Each(ctx, c.comment) }

// Recent returns the latest entries of any level, oldest first. A correlation ID
// other than zero picks those of one change.
func (c *Commentator) Recent(limit int, correlationID uint64) []Entry {
	c.mu.Lock()
	entries := c.history.all()
	c.mu.Unlock()
	if correlationID != 0 {
		entries = slices.DeleteFunc(entries, func(e Entry) bool { return e.CorrelationID != correlationID })
	}
	return entries[max(0, len(entries)-limit):]
}

// say logs one line. Its details alternate keys and values; empty ones are left out.
func (c *Commentator) say(e events.Event, cause events.Cause, level slog.Level, summary string, details ...any) {
	entry := Entry{Time: time.Now(), Type: e.EventName(), Level: level, CorrelationID: cause.ID, Summary: summary, Details: map[string]any{}}
	var attrs []slog.Attr
	for pair := range slices.Chunk(details, 2) {
		key, _ := pair[0].(string)
		value := pair[1]
		switch v := value.(type) {
		case error:
			value = v.Error()
		case time.Duration:
			value = v.Round(10 * time.Microsecond).String()
		}
		if value == nil || value == "" {
			continue
		}
		entry.Details[key], attrs = value, append(attrs, slog.Any(key, value))
		if text, ok := value.(string); ok && logging.Quotes(key) {
			entry.Details[key] = c.log.Secrets.Mask(text) // now, since an entry outlasts the Secret
		}
	}
	if cause.ID != 0 {
		attrs = append(attrs, slog.Uint64("correlation_id", cause.ID))
	}
	c.log.LogAttrs(context.Background(), level, summary, attrs...)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.history.add(entry)
}

// A ring keeps the last size items.
type ring[T any] struct {
	size, next int
	items      []T
}

func (r *ring[T]) add(item T) {
	if len(r.items) < r.size {
		r.items = append(r.items, item)
		return
	}
	r.items[r.next], r.next = item, (r.next+1)%r.size
}

// all returns a copy, oldest first.
func (r *ring[T]) all() []T { return slices.Concat(r.items[r.next:], r.items[:r.next]) }
