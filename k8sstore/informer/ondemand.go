package informer

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/cache"

	"github.com/platen-ingress/platen/internal/kube"
	"github.com/platen-ingress/platen/k8sstore"
)

const (
	cachedBodies    = 256
	concurrentReads = 8
	defaultBodyTTL  = 132 * time.Second
)

// A bodyCache reads the bodies of stubs. It is keyed by the stub, which stands
// for one revision: a watch event makes a new stub, and so a miss, and a read
// that was under way then can fill only the entry of the old one.
type bodyCache struct {
	client   *kube.Client
	resource kube.Resource
	rules    *k8sstore.Snapshot
	ttl      time.Duration
	recent   *cache.LRUExpireCache
}

func newBodyCache(client *kube.Client, r kube.Resource, rules *k8sstore.Snapshot, ttl time.Duration) *bodyCache {
	return &bodyCache{client, r, rules, cmp.Or(ttl, defaultBodyTTL), cache.NewLRUExpireCache(cachedBodies)}
}

// bodies returns the body of each stub whose object still exists, in order.
func (c *bodyCache) bodies(ctx context.Context, stubs []*k8sstore.Object) ([]*k8sstore.Object, error) {
	bodies := make([]*k8sstore.Object, len(stubs))
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(concurrentReads)
	for i, stub := range stubs {
		if body, ok := c.recent.Get(stub); ok {
			bodies[i] = body.(*k8sstore.Object)
			continue
		}
		reads.Go(func() (err error) {
			bodies[i], err = c.read(ctx, stub)
			return err
		})
	}
	if err := reads.Wait(); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(bodies, func(o *k8sstore.Object) bool { return o == nil }), nil
}

func (c *bodyCache) read(ctx context.Context, stub *k8sstore.Object) (*k8sstore.Object, error) {
	ref := c.resource.Ref(stub.Namespace(), stub.Name())
	data, err := c.client.Get(ctx, ref)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, &ReadError{Object: ref.String(), Err: err}
	}
	body, err := k8sstore.NewObject(data)
	if err != nil {
		return nil, &ReadError{Object: ref.String(), Err: err}
	}
	body = c.rules.Trim(body)
	c.recent.Add(stub, body, c.ttl)
	return body, nil
}

// A ReadError means that an on-demand store could not read a body. It says
// nothing against the object.
type ReadError struct {
	Object string // such as "Secret default/web"
	Err    error
}

func (e *ReadError) Error() string { return fmt.Sprintf("read %s: %v", e.Object, e.Err) }
func (e *ReadError) Unwrap() error { return e.Err }

// Temporary reports that the read may succeed if it is tried again.
func (*ReadError) Temporary() bool { return true }

// onDemand is a snapshot of stubs, read as whole objects.
type onDemand struct {
	stubs *k8sstore.Snapshot
	cache *bodyCache
}

func (v onDemand) List(ctx context.Context) ([]*k8sstore.Object, error) {
	stubs, err := v.stubs.List(ctx)
	if err != nil {
		return nil, err
	}
	return v.cache.bodies(ctx, stubs)
}

func (v onDemand) Fetch(ctx context.Context, keys ...string) ([]*k8sstore.Object, error) {
	stubs, err := v.stubs.Fetch(ctx, keys...)
	if err != nil {
		return nil, err
	}
	return v.cache.bodies(ctx, stubs)
}

func (v onDemand) ChangedKeys(old k8sstore.Reader) (keys [][]string, ok bool) {
	previous, ok := old.(onDemand)
	if !ok {
		return nil, false
	}
	return v.stubs.ChangedKeys(previous.stubs)
}
