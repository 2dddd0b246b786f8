package harness

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"
)

// A Flow is a steady, light load on one proxy: plain and TLS, on kept and on
// new connections, with one slow request always in flight.
type Flow struct {
	// Address and TLSAddress are each host:port. An empty TLSAddress leaves TLS out.
	Address, TLSAddress string
	// Host gives each request's Host header.
	Host func() string
	// Gap is the time between requests on the busiest connection; the default is 10 ms.
	Gap time.Duration
	// Excuse, if set, reports whether a request had reason to fail.
	Excuse func(Failure) bool
}

// A Failure is a request that was not answered with 200.
type Failure struct {
	Sent time.Time
	// Its connection went from the local Port to Address, which is host:port.
	Port    int
	Address string
}

// Traffic is a Flow that has been started.
type Traffic struct {
	flow    Flow
	stop    context.CancelFunc
	workers sync.WaitGroup

	mu    sync.Mutex
	tally Tally
}

// A Tally counts the requests of a Traffic.
type Tally struct {
	// Failed leaves out the requests that were excused.
	Requests, Failed int
	// Faults describes the first few failures.
	Faults []string
}

// Start sends requests until Stop.
func (f Flow) Start(ctx context.Context) *Traffic {
	t := &Traffic{flow: f}
	sending, stop := context.WithCancel(ctx)
	t.stop = stop
	send := func(scheme, address, path string, keepAlive bool, every time.Duration) {
		t.workers.Go(func() {
			client := NewClient(keepAlive)
			defer client.Close()
			// Go keeps an HTTP/2 connection that was told to go away while idle, and so keeps its old worker.
			client.http.Transport.(*http.Transport).IdleConnTimeout = 3 * time.Second
			tick := time.NewTicker(every)
			defer tick.Stop()
			for sending.Err() == nil {
				sent := time.Now()
				_, err := client.Ask(ctx, scheme+"://"+address+path, f.Host())
				t.count(err, Failure{Sent: sent, Port: int(client.port.Load()), Address: address})
				select {
				case <-tick.C:
				case <-sending.Done():
				}
			}
		})
	}
	gap := cmp.Or(f.Gap, 10*time.Millisecond)
	send("http", f.Address, "/kept", true, gap)
	send("http", f.Address, "/new", false, 2*gap)
	send("http", f.Address, "/slow?delay=500ms", true, gap)
	if f.TLSAddress != "" {
		send("https", f.TLSAddress, "/kept", true, 2*gap)
		send("https", f.TLSAddress, "/new", false, 10*gap)
	}
	return t
}

func (t *Traffic) count(err error, request Failure) {
	failed := err != nil && (t.flow.Excuse == nil || !t.flow.Excuse(request))
	t.mu.Lock()
	defer t.mu.Unlock()
	t.tally.Requests++
	if !failed {
		return
	}
	if t.tally.Failed++; len(t.tally.Faults) < 10 {
		t.tally.Faults = append(t.tally.Faults, fmt.Sprintf("%s, after %s: %v",
			time.Now().Format("15:04:05.000"), time.Since(request.Sent).Round(time.Millisecond), err))
	}
}

// Tally returns the count so far.
func (t *Traffic) Tally() Tally {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.tally
}

// Stop lets the requests in flight finish, and returns the count.
func (t *Traffic) Stop() Tally {
	t.stop()
	t.workers.Wait()
	return t.tally
}
