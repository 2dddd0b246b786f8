// Package slot lets an exported type carry a value that only Platen's own packages can reach.
package slot

import "sync/atomic"

// A Slot is embedded, under an unexported alias, in the type that carries the value.
type Slot struct{ held atomic.Value }

func (s *Slot) value() *atomic.Value { return &s.held }

// Of returns the value that carrier holds.
func Of(carrier interface{ value() *atomic.Value }) *atomic.Value { return carrier.value() }
