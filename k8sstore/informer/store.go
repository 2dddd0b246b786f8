package informer

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/platen-ingress/platen/internal/kube"
	"github.com/platen-ingress/platen/k8sstore"
)

// Options say what a [Store] holds.
type Options struct {
	// With KeysOnly the store is on demand: see [Store.View].
	k8sstore.Options
	// BodyTTL is how long an on-demand store keeps a body. Default 2m12s.
	BodyTTL time.Duration
}

// A Store follows one resource, and offers what it has seen as snapshots.
// It is safe for concurrent use.
type Store struct {
	client     *kube.Client
	selections []kube.Selection // one for each namespace
	empty      *k8sstore.Snapshot
	bodies     *bodyCache // nil unless on demand

	mu        sync.Mutex
	snapshot  *k8sstore.Snapshot
	unlisted  map[string]bool // the namespaces whose first list is still to come
	settled   chan struct{}   // closed, and replaced, when a first list arrives or fails
	err       error           // of the last first list that failed
	listeners map[*func(*k8sstore.Snapshot)]struct{}
}

// NewStore returns an empty store of r, which [Store.Run] fills.
func (c *Cluster) NewStore(r Resource, opts Options) (*Store, error) {
	empty, err := k8sstore.New(opts.Options)
	if err != nil {
		return nil, err
	}
	if len(opts.Namespaces) > 0 && !r.Namespaced {
		return nil, fmt.Errorf("namespaces: %s are not namespaced", r.Plural)
	}
	s := &Store{
		client: c.client, empty: empty, snapshot: empty,
		unlisted: map[string]bool{}, settled: make(chan struct{}),
		listeners: map[*func(*k8sstore.Snapshot)]struct{}{},
	}
	if opts.KeysOnly {
		s.bodies = newBodyCache(c.client, r.endpoint(), empty, opts.BodyTTL)
	}
	namespaces := slices.Compact(slices.Sorted(slices.Values(opts.Namespaces)))
	if len(namespaces) == 0 {
		namespaces = []string{""}
	}
	for _, namespace := range namespaces {
		s.unlisted[namespace] = true
		s.selections = append(s.selections, kube.Selection{
			Resource:      r.endpoint(),
			Namespace:     namespace,
			LabelSelector: opts.LabelSelector,
			MetadataOnly:  opts.KeysOnly && selectsByMetadata(opts.Options),
		})
	}
	return s, nil
}

// selectsByMetadata reports whether an object's metadata is enough to place it in the store.
func selectsByMetadata(opts k8sstore.Options) bool {
	elsewhere := func(path string) bool {
		return !strings.HasPrefix(strings.TrimLeft(path, ". "), "metadata.")
	}
	return !slices.ContainsFunc(opts.IndexBy, elsewhere) && (opts.FieldSelector == "" || !elsewhere(opts.FieldSelector))
}

// Run lists and watches until ctx ends. It outlasts outages of the API
// server, during which the last snapshot stays.
func (s *Store) Run(ctx context.Context) {
	var watches sync.WaitGroup
	for _, sel := range s.selections {
		watches.Go(func() { kube.Follow(ctx, s.client, sel, sink{s, sel.Namespace}) })
	}
	watches.Wait()
}

// Wait returns once the store holds a first, complete list. It returns early
// with the error of an attempt that fails, such as a refusal by RBAC; the
// store goes on trying, so Wait may be called again.
func (s *Store) Wait(ctx context.Context) error {
	for {
		s.mu.Lock()
		synced, err, settled := len(s.unlisted) == 0, s.err, s.settled
		s.err = nil
		s.mu.Unlock()
		if synced {
			return nil
		}
		if err != nil {
			return err
		}
		select {
		case <-settled:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// Snapshot returns what the store holds now.
func (s *Store) Snapshot() *k8sstore.Snapshot {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.snapshot
}

// Subscribe calls changed with the present snapshot, and then with each new
// one, in order, until cancel is called. The store waits for each call, so
// changed must be quick, and must not call the store.
func (s *Store) Subscribe(changed func(*k8sstore.Snapshot)) (cancel func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listeners[&changed] = struct{}{}
	changed(s.snapshot)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.listeners, &changed)
	}
}

// View returns one of this store's snapshots as templates should read it.
// That is the snapshot itself, unless the store is on demand. Then the
// snapshot holds only stubs, and the view reads each body from the API server
// on use, and keeps the most recent ones.
func (s *Store) View(snapshot *k8sstore.Snapshot) k8sstore.Reader {
	if s.bodies == nil {
		return snapshot
	}
	return onDemand{snapshot, s.bodies}
}

// become must be called with mu held.
func (s *Store) become(next *k8sstore.Snapshot) {
	if next == s.snapshot {
		return
	}
	s.snapshot = next
	for changed := range s.listeners {
		(*changed)(next)
	}
}

// A sink feeds a store from the watch of one namespace, or of all.
type sink struct {
	*Store
	namespace string
}

// Decode selects, trims and indexes an object as soon as it is read, so that a
// long list never holds what the store is going to drop.
func (s sink) Decode(data []byte) (k8sstore.Change, error) {
	object, err := k8sstore.NewObject(data)
	if err != nil {
		return k8sstore.Change{}, err
	}
	if added := s.empty.With(object).Changes(nil); len(added) > 0 {
		return added[0], nil
	}
	// A substring would keep the whole object alive.
	return k8sstore.Change{ID: k8sstore.ID{Namespace: strings.Clone(object.Namespace()), Name: strings.Clone(object.Name())}}, nil
}

func (s sink) Replace(changes []k8sstore.Change) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.unlisted[s.namespace] {
		delete(s.unlisted, s.namespace)
		defer s.settle(nil)
	} else {
		changes = append(changes, s.vanished(changes)...)
	}
	s.become(s.snapshot.Apply(changes...))
}

// vanished returns the removal of each object of this watch that is not listed.
func (s sink) vanished(listed []k8sstore.Change) (removals []k8sstore.Change) {
	present := make(map[k8sstore.ID]bool, len(listed))
	for _, c := range listed {
		present[c.ID] = true
	}
	held, _ := s.snapshot.List(context.Background()) // a snapshot's List cannot fail
	for _, o := range held {
		if !present[o.ID()] && (s.namespace == "" || o.Namespace() == s.namespace) {
			removals = append(removals, k8sstore.Change{ID: o.ID()})
		}
	}
	return removals
}

func (s sink) Put(c k8sstore.Change) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.become(s.snapshot.Apply(c))
}

func (s sink) Delete(c k8sstore.Change) { s.Put(k8sstore.Change{ID: c.ID}) }

func (s sink) Failed(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.unlisted[s.namespace] {
		s.settle(err)
	}
}

func (s sink) settle(err error) {
	if err != nil {
		s.err = err
	}
	close(s.settled)
	s.settled = make(chan struct{})
}
