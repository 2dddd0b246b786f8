package dataplane_test

import (
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/internal/haproxytest"
)

// load is continuous traffic to web.test: clients that keep their connection,
// one that opens a new one for each request, and one that makes TLS handshakes.
type load struct {
	requests atomic.Int64
	mu       sync.Mutex
	failures []string
	stop     func()
}

func startLoad(t *testing.T, s *site) *load {
	l, done := &load{}, make(chan struct{})
	var clients sync.WaitGroup
	for i := range sized(4, 10) {
		clients.Go(func() {
			v := visitor{address: s.http}
			defer v.close()
			for {
				select {
				case <-done:
					return
				default:
				}
				var got answer
				var err error
				if i == 0 {
					_, err = handshake(s.https, "web.test")
				} else if got, err = v.get("web.test", "/"); err == nil && got.server == "" {
					err = fmt.Errorf("status %s, not %d", got.from, http.StatusOK)
				}
				if i == 1 {
					v.close()
				}
				if l.requests.Add(1); err != nil {
					l.mu.Lock()
					l.failures = append(l.failures, fmt.Sprintf("client %d: %v", i, err))
					l.mu.Unlock()
				}
			}
		})
	}
	l.stop = sync.OnceFunc(func() { close(done); clients.Wait() })
	t.Cleanup(l.stop)
	return l
}

// pass waits until more requests have been made, so that every change meets traffic.
func (l *load) pass(t *testing.T) {
	want := l.requests.Load() + 20
	eventually(t, func() bool { return l.requests.Load() >= want }, saying("the traffic has stopped"))
}

func TestChangesUnderLoadLoseNothing(t *testing.T) {
	haproxytest.Each(t, func(t *testing.T, binary haproxytest.Binary) {
		p := newPod(t, binary, connectAgent)
		addresses := []string{echo(t), echo(t), echo(t)}
		p.route("web", addresses[:2]...)
		p.certs["web"], p.served = keyPair(t, "web"), []string{"certs/web.pem web.test"}
		p.apply(dataplane.ModeReload)
		ping, _ := p.webSocket(t, "web.test")
		traffic := startLoad(t, p.site)
		// apply also makes sure that there is a new worker only for a reload.
		change := func(mode dataplane.Mode) {
			p.apply(mode)
			traffic.pass(t)
			ping()
		}

		rotations, routes, renewals, reloads := sized(15, 200), sized(5, 100), sized(3, 20), sized(2, 10)
		for i := 2; i < 2+rotations; i++ {
			p.backends["web"] = []string{p.backends["web"][1], fmt.Sprintf("server s%d %s", i, addresses[i%3])}
			change(dataplane.ModeRuntime)
		}
		for i := range routes {
			host := fmt.Sprintf("route%d.test", i)
			p.hosts[host] = "web"
			change(dataplane.ModeRuntime)
			assert.Contains(t, addresses, p.get(t, host, "/").from)
		}
		for i := range renewals {
			p.certs["web"] = keyPair(t, fmt.Sprint("web", i))
			change(dataplane.ModeRuntime)
			assert.Equal(t, fmt.Sprint("web", i), p.certificateFor(t, "web.test"))
		}
		services := 0
		for ; binary.Version.AtLeast(3, 4) && services < routes; services++ {
			name := fmt.Sprint("service", services)
			p.route(name, addresses[services%3])
			change(dataplane.ModeRuntime)
			assert.Equal(t, addresses[services%3], p.get(t, name+".test", "/").from)
		}
		atRuntime := traffic.requests.Load()
		for i := range reloads {
			p.frontend = fmt.Sprint("description ", i)
			change(dataplane.ModeReload)
		}
		traffic.stop()
		assert.Empty(t, traffic.failures)
		t.Logf("%d rotations, %d routes, %d certificates and %d Services with no reload in %d requests; %d reloads in %d more; %d failed",
			rotations, routes, renewals, services, atRuntime, reloads, traffic.requests.Load()-atRuntime, len(traffic.failures))
	})
}
