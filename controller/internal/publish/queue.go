// Package publish writes what the leader has rendered to the API server:
// status, Events, the objects of k8sResources, and the HAProxyCfg with its files.
//
// Each publisher is told what should be, which is quick and never waits for
// the network, and brings the cluster there from its own goroutines: paced,
// writing only what differs, and retrying for as long as the API server is
// away. A publisher lasts for one term of leadership.
package publish

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"

	"github.com/platen-ingress/platen/merge"
)

// The backoff between attempts at one write.
const (
	firstRetry = 100 * time.Millisecond
	lastRetry  = 15 * time.Second
)

// A queue holds the keys of what may need writing, each at most once, and
// gives no key to two workers at a time.
type queue[K comparable] struct {
	workqueue.TypedRateLimitingInterface[K]
}

func newQueue[K comparable]() queue[K] {
	return queue[K]{workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[K](firstRetry, lastRetry))}
}

// run calls write for each key until ctx ends, and again later if it fails.
func (q queue[K]) run(ctx context.Context, workers int, log *slog.Logger, failure string, write func(context.Context, K) error) {
	// In an outage every key fails, again and again.
	report := rate.Sometimes{First: 3, Interval: 10 * time.Second}
	var running sync.WaitGroup
	for range workers {
		running.Go(func() {
			for {
				key, closed := q.Get()
				if closed || ctx.Err() != nil {
					return
				}
				if err := write(ctx, key); err == nil {
					q.Forget(key)
				} else if ctx.Err() == nil {
					report.Do(func() { log.Warn(failure, "error", err, "attempt", q.NumRequeues(key)+1) })
					q.AddRateLimited(key)
				}
				q.Done(key)
			}
		})
	}
	<-ctx.Done()
	q.ShutDown()
	running.Wait()
}

// changedSpan returns what is left of two lists without the start and the end
// that they share. A render keeps what did not change, so that is seldom much.
func changedSpan[T any](old, next []T, same func(a, b *T) bool) (gone, come []T) {
	if len(old) == len(next) && (len(old) == 0 || &old[0] == &next[0]) {
		return nil, nil
	}
	for len(old) > 0 && len(next) > 0 && same(&old[0], &next[0]) {
		old, next = old[1:], next[1:]
	}
	for len(old) > 0 && len(next) > 0 && same(&old[len(old)-1], &next[len(next)-1]) {
		old, next = old[:len(old)-1], next[:len(next)-1]
	}
	return old, next
}

// An Owner is the HAProxyTemplateConfig for which things are published.
type Owner struct {
	Namespace, Name, UID string
}

func ownedBy(kind, name, uid string) metav1.OwnerReference {
	return metav1.OwnerReference{
		APIVersion: merge.APIVersion, Kind: kind, Name: name, UID: types.UID(uid),
		Controller: new(true), BlockOwnerDeletion: new(true),
	}
}
