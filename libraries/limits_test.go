package libraries_test

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/internal/haproxytest"
	"github.com/platen-ingress/platen/internal/limittest"
	"github.com/platen-ingress/platen/internal/task"
	"github.com/platen-ingress/platen/statuspatch"
)

// A firingRange is one HAProxy that is given an object at a limit, and then one past it.
type firingRange struct {
	*proxy
	t    *testing.T
	apps []object
}

func newRange(t *testing.T, settings object) firingRange {
	limittest.Heavy(t)
	return firingRange{newProxy(t, haproxytest.Newest(t), settings), t, append(apps(t, "a"), gateway("edge", httpListener))}
}

func (r firingRange) put(objects ...object) { r.apply(r.t, append(objects, r.apps...)...) }

// ingress serves a.test, and returns what the Events say against it.
func (r firingRange) ingress(annotations notes, path string, more ...object) error {
	r.put(append(more, ingressObject("n", "i", 0, annotations, rule("a.test", prefix(path, "a"))))...)
	for _, event := range eventsOf(r.out, "n") {
		if !strings.Contains(event, "AnnotationDiffers") {
			return errors.New(event)
		}
	}
	return nil
}

// route serves a.test, and returns what its conditions say against it.
func (r firingRange) route(rules string, more ...object) error {
	r.put(append(more, httpRoute("a", "%s", rules))...)
	if verdictOf(r.out, "HTTPRoute", "a") == "Accepted ResolvedRefs" {
		return nil
	}
	return errors.New(query(statusOf(r.out, "HTTPRoute", "a", statuspatch.Deployed), "parents.0.conditions").Raw)
}

func (r firingRange) ask(target string) request { return r.get(r.t, "a.test", target) }

// answers demands that a request is served if there is no fault, and else gets a status.
func answers(fault error, r request, status int) error {
	if fault == nil {
		r.reaches("a")
	} else {
		r.gets(status)
	}
	return fault
}

func list(n int, separator string, item func(i int) string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = item(i)
	}
	return strings.Join(items, separator)
}

func filler(n int) string { return strings.Repeat("x", n) }

// Limit: A request's headers
func TestHeaderLimit(t *testing.T) {
	r := newRange(t, nil)
	require.NoError(t, r.ingress(nil, "/"))
	r.ask("/").header("X-Big", filler(14_500)).reaches("a")
	assert.Regexp(t, `^HTTP/1.1 (400|431)`, r.ask("/").raw("GET / HTTP/1.1\r\nHost: a.test\r\nConnection: close\r\nX-Big: "+filler(16_000)+"\r\n\r\n"))
}

// Limit: A path
func TestPathLimit(t *testing.T) {
	r := newRange(t, nil)
	limittest.At(t, 1024, "at most 1024 bytes", func(n int) error {
		path := "/" + filler(n-1)
		return answers(r.ingress(nil, path), r.ask(path), 404)
	})
}

// Limit: An annotation's value
func TestAnnotationLimit(t *testing.T) {
	r := newRange(t, nil)
	limittest.At(t, 4000, "longer than 4000 bytes", func(n int) error { return r.ingress(nginx("rewrite-target", "/"+filler(n-1)), "/") })
	limittest.At(t, 8000, "longer than 8000 bytes", func(n int) error {
		return r.ingress(haproxytech("response-set-header", "A "+filler(3998)+"\nB "+filler(n-4003)), "/")
	})
}

// Limit: One of a route's settings, encoded, such as all its response headers
func TestSettingLimit(t *testing.T) {
	r := newRange(t, nil)
	limittest.Between(t, 11_900, 12_001, "too long; all requests are denied", func(n int) error {
		// A bar takes three bytes once it is encoded.
		fault := r.ingress(haproxytech("response-set-header", "A "+strings.Repeat("|", n/3)), "/")
		return answers(fault, r.ask("/"), 403)
	})
}

// Limit: An address list
func TestAddressLimit(t *testing.T) {
	r := newRange(t, nil)
	limittest.At(t, 10_000, "10000 addresses", func(n int) error {
		addresses := list(n-1, ",", func(i int) string { return fmt.Sprintf("10.0.%d.%d", i/250, i%250) }) + ",127.0.0.1"
		return answers(r.ingress(nginx("allowlist-source-range", addresses), "/"), r.ask("/"), 403)
	})
}

// Limit: Aliases of a host
func TestAliasLimit(t *testing.T) {
	r := newRange(t, nil)
	limittest.At(t, 100, "up to 100 host names", func(n int) error {
		aliases := list(n, ",", func(i int) string { return fmt.Sprint("h", i, ".test") })
		return answers(r.ingress(nginx("server-alias", aliases), "/"), r.ask("/").host("h99.test"), 404)
	})
}

// Limit: Password hashes in one Secret
func TestHashLimits(t *testing.T) {
	r := newRange(t, nil)
	try := func(users, cost int) error {
		file := list(users, "\n", func(i int) string { return fmt.Sprintf("u%d:$2y$%02d$%s", i, cost, strings.Repeat("u", 53)) })
		fault := r.ingress(nginx("auth-type", "basic", "auth-secret", "users"), "/", secretObject("n", "users", "auth", file))
		r.ask("/").gets(map[bool]int{true: 401, false: 403}[fault == nil])
		return fault
	}
	limittest.At(t, 12, "cost up to 12", func(cost int) error { return try(1, cost) })
	limittest.At(t, 1024, "too long to check", func(users int) error { return try(users, 5) })
}

// guarded has a service judge each request, by the number that is its path.
func (r firingRange) guarded(judge func(w http.ResponseWriter, r *http.Request, n int)) {
	address := serve(r.t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		n, _ := strconv.Atoi(r.Header.Get("X-Original-Uri")[1:])
		judge(w, r, n)
	}))
	require.NoError(r.t, r.ingress(nginx("auth-url", "http://"+address.String()+"/"), "/"))
}

// Limit: Waiting for an authentication service
func TestAuthenticationWait(t *testing.T) {
	r := newRange(t, nil)
	r.guarded(func(_ http.ResponseWriter, r *http.Request, n int) {
		task.Sleep(r.Context(), time.Duration(n)*time.Second)
	})
	start := time.Now()
	defer task.Start(t.Context(), func(context.Context) { r.ask("/27").reaches("a") })()
	r.ask("/100").gets(500)
	assert.Less(t, time.Since(start), 35*time.Second)
}

// Limit: Waiting for an authentication service
func TestInterimResponses(t *testing.T) {
	r := newRange(t, nil)
	r.guarded(func(w http.ResponseWriter, _ *http.Request, n int) {
		for range n {
			w.WriteHeader(http.StatusEarlyHints)
		}
	})
	r.ask("/10").reaches("a")
	r.ask("/11").gets(500)
}

// Limit: Cookies passed on from an authentication service
func TestCookieLimit(t *testing.T) {
	r := newRange(t, nil)
	r.guarded(func(w http.ResponseWriter, _ *http.Request, n int) {
		for i := range n {
			w.Header().Add("Set-Cookie", fmt.Sprint("c", i, "=1"))
		}
	})
	for _, target := range []string{"/3", "/4"} {
		r.ask(target).reaches("a").with("Set-Cookie", "c0=1 | c1=1 | c2=1")
	}
}

// Limit: Clients that rate limits remember, on each pod
func TestRememberedClients(t *testing.T) {
	r := newRange(t, object{"forwardedHeaders": object{"trustedProxies": []any{"127.0.0.1/32"}}})
	require.NoError(t, r.ingress(nginx("limit-rpm", "1", "limit-burst-multiplier", "1"), "/"))
	conn, err := net.Dial("tcp", r.http)
	require.NoError(t, err)
	defer conn.Close()
	const clients = 204_800 + 2000
	go func() {
		w := bufio.NewWriter(conn)
		for i := range clients {
			fmt.Fprintf(w, "HEAD / HTTP/1.1\r\nHost: a.test\r\nX-Forwarded-For: 10.%d.%d.%d\r\n\r\n", i>>16, i>>8&255, i&255)
		}
		w.Flush()
	}()
	replies := bufio.NewReader(conn)
	for i := range clients {
		reply, err := http.ReadResponse(replies, &http.Request{Method: http.MethodHead})
		require.NoError(t, err)
		require.Equal(t, http.StatusOK, reply.StatusCode, "client %d", i)
		reply.Body.Close()
	}
	master, err := net.Dial("unix", filepath.Join(r.dir, haproxytest.MasterSocket))
	require.NoError(t, err)
	defer master.Close()
	io.WriteString(master, "@1 show table; @1 show table client-limits; quit\n")
	tables, _ := io.ReadAll(master)
	assert.Regexp(t, `size:204800, used:204\d\d\d`, string(tables[:min(len(tables), 1000)]))
	// A day is 86,400,000 ms, and the trial takes less than 400 s.
	assert.Len(t, regexp.MustCompile(` exp=86[0-4]\d{5} `).FindAll(tables, -1), bytes.Count(tables, []byte(" key=")))
	assert.Greater(t, bytes.Count(tables, []byte(" key=")), 204_000)
}

// Limit: Trusted proxies in `X-Forwarded-For`
func TestHopLimit(t *testing.T) {
	r := newRange(t, object{"forwardedHeaders": object{"trustedProxies": []any{"127.0.0.1/32", "198.51.100.0/24"}}})
	require.NoError(t, r.ingress(nil, "/"))
	for proxies, client := range map[int]string{4: "192.0.2.1", 5: "198.51.100.0", 6: "198.51.100.1"} {
		chain := "192.0.2.1, " + list(proxies, ", ", func(i int) string { return fmt.Sprint("198.51.100.", i) })
		r.ask("/").header("X-Forwarded-For", chain).reaches("a").carrying("X-Real-Ip", client)
	}
}

// Limit: One match of an HTTPRoute or GRPCRoute, encoded
func TestMatchLimit(t *testing.T) {
	r := newRange(t, nil)
	limittest.Between(t, 6950, 7001, "a match is too long", func(n int) error {
		value := filler(n / 2)
		fault := r.route(fmt.Sprintf("{matches: [{headers: [{name: a, value: %s}, {name: b, value: %[1]s}]}], %s}", value, to("a")))
		return answers(fault, r.ask("/").header("A", value).header("B", value), 404)
	})
}

// Limit: A rule's backendRefs, encoded; one kind of its filters
func TestRuleLimits(t *testing.T) {
	r := newRange(t, nil)
	other := ", {matches: [{path: {value: /other}}], " + to("a") + "}"
	// Each takes 32 bytes.
	limittest.At(t, 187, "backendRefs are too long", func(n int) error {
		return answers(r.route("{backendRefs: ["+list(n, ",", func(int) string { return "{name: a, port: 80}" })+"]}"+other), r.ask("/"), 500)
	})
	limittest.Between(t, 11_900, 12_001, "too long", func(n int) error {
		headers := list(4, ",", func(i int) string { return fmt.Sprintf("{name: h%d, value: %s}", i, filler(n/4)) })
		return answers(r.route("{filters: [{type: RequestHeaderModifier, requestHeaderModifier: {set: ["+headers+"]}}], "+to("a")+"}"+other), r.ask("/"), 500)
	})
}

// Limit: `retry.attempts`
func TestRetryLimit(t *testing.T) {
	r := newRange(t, nil)
	var tries atomic.Int32
	failing := app("failing", serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		tries.Add(1)
		w.WriteHeader(http.StatusServiceUnavailable)
	})))
	for _, attempts := range []int{100, 101} {
		require.NoError(t, r.route(fmt.Sprintf("{retry: {codes: [503], attempts: %d}, %s}", attempts, to("failing")), failing...))
		r.ask("/").gets(503)
		assert.EqualValues(t, 101, tries.Swap(0))
	}
}

// Limit: Mirrored requests in flight
func TestMirrorLimit(t *testing.T) {
	r := newRange(t, nil)
	var copies atomic.Int32
	silent := app("silent", serve(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		copies.Add(1)
		<-r.Context().Done()
	})))
	require.NoError(t, r.route("{filters: [{type: RequestMirror, requestMirror: {backendRef: {name: silent, port: 80}}}], "+to("a")+"}", silent...))
	// One connection stays on one thread.
	const request = "GET / HTTP/1.1\r\nHost: a.test\r\n\r\n"
	conn, err := net.Dial("tcp", r.http)
	require.NoError(t, err)
	defer conn.Close()
	replies := bufio.NewReader(conn)
	send := func() {
		io.WriteString(conn, request)
		reply, err := http.ReadResponse(replies, nil)
		require.NoError(t, err)
		require.Equal(t, http.StatusOK, reply.StatusCode)
		reply.Body.Close()
	}
	start := time.Now()
	for range 300 {
		send()
	}
	eventually(t, "the copies have come", func() bool { return copies.Load() >= 256 })
	eventually(t, "there is room again", func() bool { send(); time.Sleep(100 * time.Millisecond); return copies.Load() > 256 })
	assert.InDelta(t, 10, time.Since(start).Seconds(), 2)
}
