package kube

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"
)

// A Mirror holds a decoded copy of a small set of objects. Values are shared
// between readers, who must not change them.
type Mirror[T any] struct {
	decode  func(object []byte) (T, error)
	changed func(namespace, name string)
	synced  chan struct{}

	mu      sync.Mutex
	objects map[string]T // by namespace/name; nil until the first list
	err     error
}

// NewMirror returns an empty mirror. Once it runs, changed is called after an
// object has come, gone or been written; it must not block. After a list that
// finds nothing, it is called once with an empty name.
func NewMirror[T any](decode func(object []byte) (T, error), changed func(namespace, name string)) *Mirror[T] {
	return &Mirror[T]{decode: decode, changed: changed, synced: make(chan struct{})}
}

// Run follows the selection until ctx ends.
func (m *Mirror[T]) Run(ctx context.Context, c *Client, sel Selection) {
	Follow(ctx, c, sel, mirrorSink[T]{m})
}

// Synced is closed once the first list has arrived.
func (m *Mirror[T]) Synced() <-chan struct{} { return m.synced }

// Err returns why the first list has not arrived yet, if an attempt has failed.
func (m *Mirror[T]) Err() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.err
}

// Get returns one object.
func (m *Mirror[T]) Get(namespace, name string) (T, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	value, ok := m.objects[namespace+"/"+name]
	return value, ok
}

// List returns all objects, in a fixed order.
func (m *Mirror[T]) List() []T {
	m.mu.Lock()
	defer m.mu.Unlock()
	all := make([]T, 0, len(m.objects))
	for _, key := range slices.Sorted(maps.Keys(m.objects)) {
		all = append(all, m.objects[key])
	}
	return all
}

type keyed[T any] struct {
	key   string
	value T
}

type mirrorSink[T any] struct{ *Mirror[T] }

func (s mirrorSink[T]) Decode(object []byte) (keyed[T], error) {
	meta := gjson.GetBytes(object, "metadata")
	value, err := s.decode(object)
	return keyed[T]{meta.Get("namespace").Str + "/" + meta.Get("name").Str, value}, err
}

func (s mirrorSink[T]) Replace(all []keyed[T]) {
	objects := make(map[string]T, len(all))
	for _, o := range all {
		objects[o.key] = o.value
	}
	s.mu.Lock()
	old := s.objects
	s.objects, s.err = objects, nil
	s.mu.Unlock()
	if old == nil {
		close(s.synced)
	}
	for key := range old {
		if _, kept := objects[key]; !kept {
			s.notify(key)
		}
	}
	for _, o := range all {
		s.notify(o.key)
	}
	if len(all) == 0 {
		s.notify("/")
	}
}

func (s mirrorSink[T]) Put(o keyed[T]) {
	s.mu.Lock()
	s.objects[o.key] = o.value
	s.mu.Unlock()
	s.notify(o.key)
}

func (s mirrorSink[T]) Delete(o keyed[T]) {
	s.mu.Lock()
	delete(s.objects, o.key)
	s.mu.Unlock()
	s.notify(o.key)
}

func (s mirrorSink[T]) Failed(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.objects == nil {
		s.err = err
	}
}

func (s mirrorSink[T]) notify(key string) {
	namespace, name, _ := strings.Cut(key, "/")
	s.changed(namespace, name)
}
