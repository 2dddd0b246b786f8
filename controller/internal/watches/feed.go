package watches

import (
	"maps"

	"github.com/platen-ingress/platen/controller/internal/pipeline"
	"github.com/platen-ingress/platen/k8sstore"
	"github.com/platen-ingress/platen/k8sstore/informer"
)

// Feed gives a pipeline all stores, which must be filled, and then each change
// until stop is called.
func (s *Set) Feed(p *pipeline.Pipeline) (stop func()) {
	stores := maps.Clone(s.Stores)
	stores[pipeline.HAProxyPods] = s.Pods
	first := make(map[string]pipeline.Store, len(stores))
	for alias, store := range stores {
		first[alias] = input(store, store.Snapshot())
	}
	p.Update(first)

	var cancels []func()
	for alias, store := range stores {
		view := first[alias].View // and not first, which would keep these snapshots for ever
		cancels = append(cancels, store.Subscribe(func(snapshot *k8sstore.Snapshot) {
			p.Update(map[string]pipeline.Store{alias: {Snapshot: snapshot, View: view}})
		}))
	}
	return func() {
		for _, cancel := range cancels {
			cancel()
		}
	}
}

func input(store *informer.Store, snapshot *k8sstore.Snapshot) pipeline.Store {
	if _, whole := store.View(snapshot).(*k8sstore.Snapshot); whole {
		return pipeline.Store{Snapshot: snapshot}
	}
	return pipeline.Store{Snapshot: snapshot, View: store.View}
}
