// Package watches fits a config's watches to the cluster, and runs their stores.
package watches

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/platen-ingress/platen/internal/kube"
	"github.com/platen-ingress/platen/k8sstore"
	"github.com/platen-ingress/platen/k8sstore/informer"
	"github.com/platen-ingress/platen/k8sstore/schema"
	"github.com/platen-ingress/platen/merge"
)

// An Effective is a config as it works on one cluster.
type Effective struct {
	*merge.Resolution
	// Resources has what each remaining watch resolved to, by alias.
	Resources map[string]informer.Resource
}

// An UnavailableError means that the cluster could not be asked. It says
// nothing about the config.
type UnavailableError struct{ Err error }

func (e *UnavailableError) Error() string { return e.Err.Error() }
func (e *UnavailableError) Unwrap() error { return e.Err }

// Resolve finds the version and the schema of each watch of an assembled spec.
func Resolve(ctx context.Context, cluster *informer.Cluster, spec *merge.Spec) (*Effective, error) {
	discovery := cluster.Discover()
	found := map[[2]string]informer.Resource{}
	var failure error
	resolution, err := merge.Resolve(spec, func(apiVersion, plural string) (*schema.Schema, bool, error) {
		if failure != nil { // in an outage, each further question would wait for its timeout
			return nil, false, failure
		}
		var r *informer.Resource
		if r, failure = discovery.Lookup(ctx, apiVersion, plural); r == nil {
			return nil, false, failure
		}
		found[[2]string{apiVersion, plural}] = *r
		return r.Schema, true, nil
	})
	if failure != nil {
		return nil, &UnavailableError{failure}
	}
	if err != nil {
		return nil, err
	}
	e := &Effective{resolution, map[string]informer.Resource{}}
	for alias, w := range resolution.Spec.WatchedResources {
		e.Resources[alias] = found[[2]string{w.APIVersion, w.Resources}]
	}
	return e, nil
}

// Equal reports whether two effective configs would behave alike.
func (e *Effective) Equal(other *Effective) bool { return reflect.DeepEqual(e, other) }

// A Pool runs stores for as long as somebody holds them. A config and its
// successor share the stores of the watches on which they agree, so that a
// reload lists nothing again, and keeps no object twice.
type Pool struct {
	cluster *informer.Cluster

	mu      sync.Mutex
	running []*shared
}

type shared struct {
	*informer.Store
	resource informer.Resource
	options  informer.Options
	holders  int
	stop     func()
}

// NewPool returns a pool without stores.
func NewPool(cluster *informer.Cluster) *Pool { return &Pool{cluster: cluster} }

// A Set holds the stores of one config.
type Set struct {
	// Stores has one store for each watch, by alias.
	Stores map[string]*informer.Store
	// Pods has the pods that the podSelector picks.
	Pods *informer.Store

	pool *Pool
	held []*shared
}

// Open starts or shares the stores of a config whose pods are in namespace.
// They run until the set is closed, with the values of ctx, such as its logger.
func (p *Pool) Open(ctx context.Context, e *Effective, namespace string) (*Set, error) {
	set := &Set{Stores: map[string]*informer.Store{}, pool: p}
	var err error
	for alias, w := range e.Spec.WatchedResources {
		opts := informer.Options{Options: e.Spec.StoreOptions(alias)}
		if w.Store == merge.StoreOnDemand {
			opts.KeysOnly, opts.BodyTTL = true, e.Spec.Dataplane.DriftPreventionInterval.Value()*22/10
		}
		if set.Stores[alias], err = set.hold(ctx, e.Resources[alias], opts); err != nil {
			set.Close()
			return nil, fmt.Errorf("watchedResources.%s: %w", alias, err)
		}
	}
	pods := informer.Resource{APIVersion: kube.Pods.APIVersion, Plural: kube.Pods.Plural, Kind: kube.Pods.Kind, Namespaced: true}
	set.Pods, err = set.hold(ctx, pods, informer.Options{Options: k8sstore.Options{
		Namespaces:    []string{namespace},
		LabelSelector: labels.Set(e.Spec.PodSelector.MatchLabels).String(),
		IgnoreFields:  []string{"metadata.managedFields"},
	}})
	if err != nil {
		set.Close()
		return nil, fmt.Errorf("podSelector: %w", err)
	}
	return set, nil
}

func (s *Set) hold(ctx context.Context, r informer.Resource, opts informer.Options) (*informer.Store, error) {
	p := s.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.IndexFunc(p.running, func(s *shared) bool {
		return reflect.DeepEqual(s.options, opts) && reflect.DeepEqual(s.resource, r)
	})
	if i < 0 {
		store, err := p.cluster.NewStore(r, opts)
		if err != nil {
			return nil, err
		}
		ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
		var run sync.WaitGroup
		run.Go(func() { store.Run(ctx) })
		i, p.running = len(p.running), append(p.running, &shared{store, r, opts, 0, func() { cancel(); run.Wait() }})
	}
	p.running[i].holders++
	s.held = append(s.held, p.running[i])
	return p.running[i].Store, nil
}

// Wait returns once every store is filled, or one of them cannot be.
func (s *Set) Wait(ctx context.Context) error {
	for _, store := range s.held {
		if err := store.Wait(ctx); err != nil {
			return &UnavailableError{fmt.Errorf("list %s: %w", store.resource.Plural, err)}
		}
	}
	return nil
}

// Close stops the stores that no other set holds.
func (s *Set) Close() {
	p := s.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, store := range s.held {
		if store.holders--; store.holders == 0 {
			store.stop()
		}
	}
	s.held = nil
	p.running = slices.DeleteFunc(p.running, func(s *shared) bool { return s.holders == 0 })
}
