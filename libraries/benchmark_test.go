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

// load sends requests to every route in turn, over a few connections, and says how long they took.
func load(b *testing.B, p *proxy, routes, requests int) time.Duration {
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
				_, _ = fmt.Fprintf(conn, "GET /some/path HTTP/1.1\r\nHost: r%d.test\r\n\r\n", i%routes)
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

// BenchmarkRequests compares requests per second with 5,000 routes and with 10. The two take turns,
// so that both suffer alike from whatever else the machine does.
func BenchmarkRequests(b *testing.B) {
	const few, many, requests = 10, 5000, 5000
	for _, binary := range haproxytest.Binaries(b) {
		b.Run(binary.Version.String(), func(b *testing.B) {
			proxies, spent := map[int]*proxy{}, map[int]time.Duration{}
			for _, routes := range []int{few, many} {
				proxies[routes] = newProxy(b, binary, object{"accessLog": object{"target": ""}})
				proxies[routes].apply(b, manyRoutes(b, routes)...)
				load(b, proxies[routes], routes, 2*requests)
			}
			for b.Loop() {
				for _, routes := range []int{few, many} {
					spent[routes] += load(b, proxies[routes], routes, requests)
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(b.N*requests)/spent[few].Seconds(), "req/s@10")
			b.ReportMetric(float64(b.N*requests)/spent[many].Seconds(), "req/s@5000")
			b.ReportMetric(100*spent[few].Seconds()/spent[many].Seconds(), "percent")
		})
	}
}
