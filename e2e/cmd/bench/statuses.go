package main

import (
	"context"
	"errors"
	"log"
	"net/http"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// A statusWatch sees every version of the Gateway and its routes, and counts those whose status is amiss.
type statusWatch struct {
	reported chan *gatewayv1.HTTPRoute // with a sound status; closed if the watch ends
	wrong    atomic.Int64
	cancel   context.CancelFunc
	watching sync.WaitGroup
}

func watchStatuses(ctx context.Context, w *workload) (*statusWatch, error) {
	s := &statusWatch{reported: make(chan *gatewayv1.HTTPRoute, 64)}
	ctx, s.cancel = context.WithCancel(ctx)
	for _, resource := range []string{"gateways", "httproutes"} {
		watch, err := w.request(http.MethodGet, resource).
			Param("watch", "true").Param("resourceVersion", "0").Param("timeoutSeconds", "86400").Watch(ctx)
		if err != nil {
			s.stop()
			return nil, err
		}
		s.watching.Go(func() {
			defer s.cancel()
			for event := range watch.ResultChan() {
				s.see(ctx, event.Object)
			}
		})
	}
	go func() {
		s.watching.Wait()
		close(s.reported)
	}()
	return s, nil
}

func (s *statusWatch) see(ctx context.Context, object any) {
	switch o := object.(type) {
	case *metav1.Status:
		if ctx.Err() == nil {
			log.Print("watching statuses: ", o.Message)
		}
	case *gatewayv1.Gateway:
		if !isSound(o) {
			s.wrong.Add(1)
			log.Printf("the Gateway has the status %+v", o.Status)
		}
	case *gatewayv1.HTTPRoute:
		switch parents := o.Status.Parents; {
		case len(parents) == 0 && o.Generation == 1: // it has none yet
		case len(parents) != 1 || !allTrue(parents[0].Conditions, "Accepted", "ResolvedRefs"):
			s.wrong.Add(1)
			log.Printf("%s has the status %+v", o.Name, o.Status)
		default:
			select {
			case s.reported <- o:
			case <-ctx.Done():
			}
		}
	}
}

func isSound(g *gatewayv1.Gateway) bool {
	return allTrue(g.Status.Conditions, "Accepted", "Programmed") && len(g.Status.Addresses) == 1 &&
		len(g.Status.Listeners) == 1 && allTrue(g.Status.Listeners[0].Conditions, "Accepted", "Programmed", "ResolvedRefs")
}

func allTrue(conditions []metav1.Condition, types ...string) bool {
	for _, t := range types {
		if !meta.IsStatusConditionTrue(conditions, t) {
			return false
		}
	}
	return true
}

// await returns once a route has the status for a generation.
func (s *statusWatch) await(ctx context.Context, name string, generation int64) error {
	for {
		select {
		case route, open := <-s.reported:
			if !open {
				return errors.New("the watch of statuses has ended")
			}
			if route.Name == name && route.Status.Parents[0].Conditions[0].ObservedGeneration == generation {
				return nil
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// stop returns the number of wrong statuses.
func (s *statusWatch) stop() int {
	s.cancel()
	s.watching.Wait()
	return int(s.wrong.Load())
}
