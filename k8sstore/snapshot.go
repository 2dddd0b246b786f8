package k8sstore

import (
	"context"
	"fmt"
	"slices"
	"sync"
)

// Snapshot is the content of a store at one moment. It never changes: With and
// Without return a new Snapshot that shares all but O(log n) of its memory for
// each change, or the same pointer if nothing changed. It is a [Reader] and a
// [Differ], and safe for concurrent use. The first one must come from [New].
type Snapshot struct {
	content
	listOnce sync.Once
	list     []*Object
}

type content struct {
	rules        *rules
	byID, byKeys *node // the same entries, in two orders
	size         int
}

// New returns an empty Snapshot. Its error joins an [*OptionError] for each fault.
func New(opts Options) (*Snapshot, error) {
	r, err := compile(opts)
	if err != nil {
		return nil, err
	}
	return &Snapshot{content: content{rules: r}}, nil
}

// With adds or replaces objects, less their ignored fields. One that the store's
// Options do not select removes its predecessor. One that differs from its
// predecessor only in resourceVersion leaves the predecessor in place.
func (s *Snapshot) With(objects ...*Object) *Snapshot {
	next := s.content
	for _, o := range objects {
		if o != nil { // as Get gives for a miss
			next.set(o.id, s.rules.admit(o))
		}
	}
	return s.become(next)
}

// Without removes objects. IDs that are absent are ignored.
func (s *Snapshot) Without(ids ...ID) *Snapshot {
	next := s.content
	for _, id := range ids {
		next.set(id, nil)
	}
	return s.become(next)
}

// Replace is With, and also removes every object that is not among objects.
func (s *Snapshot) Replace(objects ...*Object) *Snapshot {
	keep := make(map[ID]bool, len(objects))
	for _, o := range objects {
		if o != nil {
			keep[o.id] = true
		}
	}
	var gone []ID
	for _, o := range s.byID.appendPrefixed(nil, nil) {
		if !keep[o.id] {
			gone = append(gone, o.id)
		}
	}
	return s.Without(gone...).With(objects...)
}

// set makes e the entry for id; nil means none.
func (c *content) set(id ID, e *entry) {
	old := c.byID.find(id)
	if old == e || old != nil && e != nil && c.rules.same(old, e) {
		return
	}
	if old != nil {
		c.size--
		if e == nil {
			c.byID = c.byID.remove(old, orderByID)
		}
		if e == nil || !slices.Equal(old.keys, e.keys) {
			c.byKeys = c.byKeys.remove(old, orderByKeys)
		}
	}
	if e != nil {
		c.size++
		c.byID = c.byID.put(e, orderByID)
		c.byKeys = c.byKeys.put(e, orderByKeys)
	}
}

func (s *Snapshot) become(next content) *Snapshot {
	if next == s.content {
		return s
	}
	return &Snapshot{content: next}
}

// Len returns the number of objects.
func (s *Snapshot) Len() int { return s.size }

// Get returns the object with this ID, or nil.
func (s *Snapshot) Get(id ID) *Object { return objectOf(s.byID.find(id)) }

// List implements [Reader]. Every call returns the same slice, and never an error.
func (s *Snapshot) List(context.Context) ([]*Object, error) {
	s.listOnce.Do(func() { s.list = s.byID.appendPrefixed(make([]*Object, 0, s.size), nil) })
	return s.list, nil
}

// Fetch implements [Reader].
func (s *Snapshot) Fetch(_ context.Context, keys ...string) ([]*Object, error) {
	if err := s.rules.checkLookup(keys); err != nil {
		return nil, err
	}
	found := s.byKeys.appendPrefixed(nil, keys)
	if len(found) > 1 && len(keys) < len(s.rules.index) {
		slices.SortFunc(found, compareObjects)
	}
	return slices.Clip(found), nil
}

// GetSingle returns the one object that Fetch finds, or nil if it finds none.
// More than one is an error.
func (s *Snapshot) GetSingle(ctx context.Context, keys ...string) (*Object, error) {
	found, err := s.Fetch(ctx, keys...)
	switch {
	case len(found) == 0:
		return nil, err
	case len(found) > 1:
		return nil, fmt.Errorf("%d objects match %q, among them %s and %s", len(found), keys, found[0].id, found[1].id)
	}
	return found[0], nil
}

// Keys returns the index keys that o has in this store, or an error that names
// the indexed field that it lacks.
func (s *Snapshot) Keys(o *Object) ([]string, error) { return s.rules.keys(o) }

// Trim returns o without the store's ignored fields: o itself, if it has none.
func (s *Snapshot) Trim(o *Object) *Object { return s.rules.trim(o) }

// Change is the difference between two snapshots in one object.
type Change struct {
	ID ID
	// Old is nil for an addition, and New for a removal.
	Old, New *Object

	entry *entry // New's
}

// Changes returns what turns old into s, ordered by ID. If both descend from
// one Snapshot it costs O(log n) for each object touched since. A nil old is empty.
func (s *Snapshot) Changes(old *Snapshot) []Change {
	var root *node
	if old != nil {
		root = old.byID
	}
	var changes []Change
	diff(root, s.byID, func(before, after *entry) {
		c := Change{Old: objectOf(before), New: objectOf(after), entry: after}
		if after != nil {
			c.ID = after.id()
		} else {
			c.ID = before.id()
		}
		changes = append(changes, c)
	})
	return changes
}

// Apply makes changes that were taken from snapshots with the same Options.
// Unlike With it does not select again, which the ignored fields could mislead.
func (s *Snapshot) Apply(changes ...Change) *Snapshot {
	next := s.content
	for _, c := range changes {
		switch {
		case c.New == nil:
			next.set(c.ID, nil)
		case c.New == objectOf(c.entry):
			next.set(c.New.id, c.entry)
		default:
			next.set(c.New.id, s.rules.indexed(c.New))
		}
	}
	return s.become(next)
}

// ChangedKeys implements [Differ], for an old that descends from the same call of New.
func (s *Snapshot) ChangedKeys(old Reader) (keys [][]string, ok bool) {
	previous, ok := old.(*Snapshot)
	if !ok || previous == nil || previous.rules != s.rules {
		return nil, false
	}
	diff(previous.byID, s.byID, func(before, after *entry) {
		if before != nil {
			keys = append(keys, before.keys)
		}
		if after != nil && (before == nil || !slices.Equal(before.keys, after.keys)) {
			keys = append(keys, after.keys)
		}
	})
	return keys, true
}

func objectOf(e *entry) *Object {
	if e == nil {
		return nil
	}
	return e.object[0]
}
