package faults_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/e2e/harness"
	"github.com/platen-ingress/platen/e2e/rig"
)

const backendPort = "9376"

// backends plays every endpoint. No address is used twice, and one that all pods
// have been seen to drop answers 410, so a pod that goes back in time fails requests.
type backends struct {
	mu   sync.Mutex
	next netip.Addr
	live map[string]bool
}

func startBackends(t *testing.T) *backends {
	b := &backends{next: netip.MustParsePrefix(rig.LocalRange).Addr(), live: map[string]bool{idleAddress: true}}
	listener, err := net.Listen("tcp4", ":"+backendPort)
	require.NoError(t, err)
	echo := rig.Echo()
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		b.mu.Lock()
		live := b.live[r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr).IP.String()]
		b.mu.Unlock()
		if !live {
			w.WriteHeader(http.StatusGone)
			return
		}
		echo.ServeHTTP(w, r)
	})}
	go server.Serve(listener)
	t.Cleanup(func() { server.Close() })
	return b
}

func (b *backends) add(n int) (addresses []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for range n {
		b.next = b.next.Next()
		addresses, b.live[b.next.String()] = append(addresses, b.next.String()), true
	}
	return addresses
}

func (b *backends) keepOnly(addresses map[string]bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.live = addresses
}

// An outage is the one excuse for a failed request. It runs from when the test
// kills a pod's HAProxy or cuts its link, until the pod is next Ready and
// answers. A pod is healthy at all other times, whatever its probes say and
// whatever has been done to its agent, its files or the controllers.
type outage struct {
	pod *rig.Pod
	end time.Time // zero while it lasts
}

type outages struct {
	mu  sync.Mutex
	all []*outage
}

// beginOutage returns a function to call once nothing keeps the pod from recovering.
func (c *cluster) beginOutage(p *rig.Pod) (recovering func()) {
	o := &outage{pod: p}
	c.outages.mu.Lock()
	defer c.outages.mu.Unlock()
	c.outages.all = append(c.outages.all, o)
	return func() {
		go rig.Poll(c.Context(), func() error {
			if !p.Ready() {
				return fmt.Errorf("%s is not ready", p.Name)
			}
			ctx, cancel := context.WithTimeout(c.Context(), 5*time.Second)
			defer cancel()
			if _, err := harness.NewClient(false).Ask(ctx, "http://"+p.Address(), hostOf(fixedRoute)); err != nil {
				return err
			}
			c.outages.mu.Lock()
			defer c.outages.mu.Unlock()
			o.end = time.Now()
			return nil
		})
	}
}

// cover reports whether the pod at an address has been out at any time since a request was sent.
func (s *outages) cover(address string, sent time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(s.all, func(o *outage) bool { return o.pod.Address() == address && (o.end.IsZero() || o.end.After(sent)) })
}

func (s *outages) ended() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return unless(!slices.ContainsFunc(s.all, func(o *outage) bool { return o.end.IsZero() }), "a pod is not ready, or does not answer")
}

// traffic goes straight to each pod, through the Service, and through a Gateway.
type traffic struct {
	flows   []*harness.Traffic // in that order
	excused atomic.Int64
}

type tally struct {
	sent, failed, excused int
	faults                []string
}

func (c *cluster) startTraffic() *traffic {
	t := new(traffic)
	for _, address := range []string{c.pods[0].Address(), c.pods[1].Address(), c.pods[2].Address(), c.address, c.edgeAddress} {
		routes := append([]string{fixedRoute}, movingRoutes...)
		if address == c.edgeAddress {
			routes = edgeRoutes
		}
		t.flows = append(t.flows, harness.Flow{
			Address: address + ":80", TLSAddress: address + ":443", Gap: pace(50 * time.Millisecond),
			Host: func() string { return hostOf(routes[rand.IntN(len(routes))]) },
			Excuse: func(f harness.Failure) bool {
				pod, _, _ := net.SplitHostPort(c.Destination(f.Port, f.Address))
				excused := c.outages.cover(pod, f.Sent)
				if excused {
					t.excused.Add(1)
				}
				return excused
			},
		}.Start(c.Context()))
	}
	return t
}

func (t *traffic) tally() tally {
	sum := tally{excused: int(t.excused.Load())}
	for _, flow := range t.flows {
		one := flow.Tally()
		sum.sent, sum.failed, sum.faults = sum.sent+one.Requests, sum.failed+one.Failed, append(sum.faults, one.Faults...)
	}
	return sum
}

func (t *traffic) stop() tally {
	for _, flow := range t.flows {
		flow.Stop()
	}
	return t.tally()
}
