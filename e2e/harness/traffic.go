package harness

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/platen-ingress/platen/e2e/rig"
)

// A Client sends requests to rig.Echo through a proxy.
type Client struct{ http http.Client }

// NewClient returns a client that accepts any certificate. With keepAlive it
// keeps its connections, and speaks HTTP/2 over TLS.
func NewClient(keepAlive bool) *Client {
	return &Client{http.Client{
		Timeout:       30 * time.Second,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			DisableKeepAlives: !keepAlive,
			ForceAttemptHTTP2: keepAlive,
			TLSClientConfig:   &tls.Config{InsecureSkipVerify: true},
		},
	}}
}

// Close ends the client's idle connections, on which a stopping HAProxy would wait.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// Ask requests a URL under the given Host header. Any status but 200 is an error.
// It uses POST, which neither Go nor HAProxy repeats after a failure.
func (c *Client) Ask(ctx context.Context, url, host string) (reply rig.Reply, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, nil)
	if err != nil {
		return reply, err
	}
	req.Host = host
	resp, err := c.http.Do(req)
	if err != nil {
		return reply, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		return reply, err
	}
	if resp.StatusCode != http.StatusOK {
		return reply, fmt.Errorf("%s for %s: %s", url, host, resp.Status)
	}
	return reply, json.Unmarshal(body, &reply)
}

// Traffic is a steady, light load on one address: plain and TLS, on kept and on
// new connections, with one slow request always in flight.
type Traffic struct {
	stop    context.CancelFunc
	workers sync.WaitGroup

	mu    sync.Mutex
	tally Tally
}

// A Tally counts the requests of a Traffic.
type Tally struct {
	Requests, Failed int
	// Faults describes the first few failures.
	Faults []string
}

// StartTraffic sends requests to the plain and TLS ports, each host:port, until
// Stop. It calls host for each request's Host header. An empty tlsAddress leaves TLS out.
func StartTraffic(ctx context.Context, address, tlsAddress string, host func() string) *Traffic {
	t := &Traffic{}
	sending, stop := context.WithCancel(ctx)
	t.stop = stop
	send := func(url string, keepAlive bool, every time.Duration) {
		t.workers.Go(func() {
			client := NewClient(keepAlive)
			defer client.Close()
			tick := time.NewTicker(every)
			defer tick.Stop()
			for sending.Err() == nil {
				_, err := client.Ask(ctx, url, host())
				t.count(err)
				<-tick.C
			}
		})
	}
	send("http://"+address+"/kept", true, 10*time.Millisecond)
	send("http://"+address+"/new", false, 20*time.Millisecond)
	send("http://"+address+"/slow?delay=500ms", true, time.Millisecond)
	if tlsAddress != "" {
		send("https://"+tlsAddress+"/kept", true, 20*time.Millisecond)
		send("https://"+tlsAddress+"/new", false, 100*time.Millisecond)
	}
	return t
}

func (t *Traffic) count(err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.tally.Requests++
	if err == nil {
		return
	}
	if t.tally.Failed++; len(t.tally.Faults) < 10 {
		t.tally.Faults = append(t.tally.Faults, time.Now().Format("15:04:05.000 ")+err.Error())
	}
}

// Stop lets the requests in flight finish, and returns the count.
func (t *Traffic) Stop() Tally {
	t.stop()
	t.workers.Wait()
	return t.tally
}
