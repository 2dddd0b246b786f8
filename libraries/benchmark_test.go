package libraries_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/internal/haproxytest"
)

// manyRoutes gives routes with a Service each. Every tenth is annotated, and matched by a regular expression.
func manyRoutes(b *testing.B, routes int) (objects []object) {
	app := serve(b, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	for i := range routes {
		name := fmt.Sprint("r", i)
		ingress := simpleIngress(name, i, nil, name)
		if i%10 == 0 {
			ingress = ingressObject("n", name, i, nginx(
				"rewrite-target", "/$1", "allowlist-source-range", "127.0.0.0/8", "enable-cors", "true", "proxy-body-size", "8m",
				"proxy-read-timeout", "120", "limit-rps", "1000000", "x-forwarded-prefix", "/"+name,
			), rule(name+".test", specific("/(.*)", name)))
		}
		objects = append(objects, ingress, serviceObject("n", name), sliceObject("n", name, name, app, nil))
	}
	return objects
}

// load sends requests over a few connections, and says how long they took. route picks the route of each.
func load(b *testing.B, p *proxy, requests int, route func(int) int) time.Duration {
	const connections = 8
	var clients sync.WaitGroup
	start := time.Now()
	for c := range connections {
		conn, err := net.Dial("tcp", p.http)
		require.NoError(b, err)
		clients.Go(func() {
			defer conn.Close()
			reader := bufio.NewReader(conn)
			for i := c * requests / connections; i < (c+1)*requests/connections; i++ {
				_, _ = fmt.Fprintf(conn, "GET /some/path HTTP/1.1\r\nHost: r%d.test\r\n\r\n", route(i))
				res, err := http.ReadResponse(reader, nil)
				if !assert.NoError(b, err) || !assert.Equal(b, http.StatusOK, res.StatusCode) {
					return
				}
				_, _ = io.Copy(io.Discard, res.Body)
				_ = res.Body.Close()
			}
		})
	}
	clients.Wait()
	return time.Since(start)
}

// BenchmarkRequests compares requests per second with 10 routes and with 5,000. Of the 5,000 it loads
// first ten that lie far apart, which shows what the others cost, and then all, which adds the cost of
// keeping connections to 5,000 backends. A tenth of the requests are always for annotated routes.
// The three take turns, so that they suffer alike from whatever else the machine does.
func BenchmarkRequests(b *testing.B) {
	const requests = 5000
	for _, binary := range haproxytest.Binaries(b) {
		b.Run(binary.Version.String(), func(b *testing.B) {
			start := func(routes int) *proxy {
				p := newProxy(b, binary, object{"accessLog": object{"target": ""}})
				p.apply(b, manyRoutes(b, routes)...)
				return p
			}
			few, many := start(10), start(5000)
			turns := []struct {
				name  string
				proxy *proxy
				route func(int) int
				spent time.Duration
			}{
				{name: "10", proxy: few, route: func(i int) int { return i % 10 }},
				{name: "10of5000", proxy: many, route: func(i int) int { return i % 10 * 501 }},
				{name: "all5000", proxy: many, route: func(i int) int { return i % 5000 }},
			}
			for _, turn := range turns {
				load(b, turn.proxy, requests, turn.route)
			}
			for b.Loop() {
				for i, turn := range turns {
					turns[i].spent += load(b, turn.proxy, requests, turn.route)
				}
			}
			b.ReportMetric(0, "ns/op")
			for _, turn := range turns {
				b.ReportMetric(float64(b.N*requests)/turn.spent.Seconds(), "req/s@"+turn.name)
			}
		})
	}
}
