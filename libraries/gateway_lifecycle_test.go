package libraries_test

import (
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/capabilities"
	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/internal/haproxytest"
	"github.com/platen-ingress/platen/k8sstore"
	"github.com/platen-ingress/platen/statuspatch"
	"github.com/platen-ingress/platen/templating/render"
)

func TestGatewayRoutesChangeWithoutReload(t *testing.T) {
	overTime(t, func(t *testing.T, c *cluster, _ haproxytest.Binary) {
		c.put(gateway("edge", httpListener), httpRoute("web", "{"+to("a")+"}"))
		var traffic sync.WaitGroup
		var done atomic.Bool
		traffic.Go(func() {
			for !done.Load() {
				if res, err := c.at("web.test").post(1).try(t.Context()); !assert.NoError(t, err) || !assert.Equal(t, 200, res.StatusCode) {
					return
				}
			}
		})
		for _, rules := range []string{
			`{backendRefs: [{name: a, port: 80, weight: 1}, {name: b, port: 80, weight: 9}]}`,
			`{matches: [{method: POST}], ` + to("b") + `}`,
			`{matches: [{path: {value: /new}}], ` + to("b") + `}, {matches: [{path: {type: Exact, value: /}}], ` + to("a") + `}`,
			`{timeouts: {request: 1m}, filters: [{type: URLRewrite, urlRewrite: {path: {type: ReplaceFullPath, replaceFullPath: /x}}}], ` + to("b") + `}`,
		} {
			c.live(c.put(httpRoute("web", rules)))
		}
		assert.Equal(t, dataplane.ModeNone, c.put(createdIn(2021, api("HTTPRoute", "heir", `parentRefs: [{name: edge}], hostnames: [web.test], rules: [{`+to("a")+`}]`))))
		c.at("web.test").reaches("b").at("/x")
		c.live(c.remove("HTTPRoute/web"))
		c.at("web.test").reaches("a").at("/")
		done.Store(true)
		traffic.Wait()
		c.matchesFreshRender()
	})
}

func TestGatewayCertificatesChangeWithoutReload(t *testing.T) {
	overTime(t, func(t *testing.T, c *cluster, binary haproxytest.Binary) {
		port := haproxytest.Port(t)
		listeners := fmt.Sprintf("%s, {name: https, protocol: HTTPS, port: %d, tls: {certificateRefs: [{name: site}]}}", httpListener, port)
		cert, key := haproxytest.Certificate(t, "pod", "pod.test")
		stale, _ := haproxytest.Certificate(t, "stale")
		c.put(append(app("pod", serveTLS(t, cert, key, echo("pod"))), gateway("edge", listeners), tlsSecret(t, "site"), httpRoute("web", "{"+to("pod")+"}"))...)
		web := c.through(fmt.Sprint("127.0.0.1:", port)).get(t, "web.test", "/").tls()

		liveIfDynamic := func(mode dataplane.Mode) {
			if capabilities.For(binary.Version)["supports_dynamic_backends"] {
				c.live(mode)
			}
		}
		liveIfDynamic(c.put(caBundle("pods", stale), api("BackendTLSPolicy", "pod",
			`targetRefs: [{group: "", kind: Service, name: pod}], validation: {hostname: pod.test, caCertificateRefs: [{group: "", kind: ConfigMap, name: pods}]}`)))
		web.gets(503).under("site")
		liveIfDynamic(c.put(caBundle("pods", cert)))
		renewed := tlsSecret(t, "renewed")
		metadata(renewed)["name"] = "site"
		c.live(c.put(renewed))
		web.reaches("pod").under("renewed")
		c.live(c.put(gateway("edge", listeners+", {name: more, protocol: HTTP, port: 80, hostname: more.test}")))
		c.matchesFreshRender()
	})
}

// growingGateway is a session with many HTTPRoutes. put stores an object, and renders.
func growingGateway(t testing.TB, routes int) (put func(alias string, o object) *render.Output) {
	objects := []object{gateway("edge", httpListener), serviceObject("n", "a")}
	for i := range routes {
		objects = append(objects, httpRoute(fmt.Sprint("r", i), "{"+to("a")+"}"))
	}
	in, session := inputFor(t, objects, ownServices), typedRenderer(t).NewSession()
	_, err := session.Render(t.Context(), in)
	noTemplateError(t, err)
	return func(alias string, o object) *render.Output {
		stored, err := k8sstore.NewObject([]byte(query(o, "@this").Raw))
		require.NoError(t, err)
		in.Stores = maps.Clone(in.Stores)
		in.Stores[alias] = in.Stores[alias].(*k8sstore.Snapshot).With(stored)
		out, err := session.Render(t.Context(), in)
		noTemplateError(t, err)
		return out
	}
}

// addRoute makes the changes that a new route brings: itself, its status, and its Gateway's.
func addRoute(put func(string, object) *render.Output, name string, after func(step string, out *render.Output)) {
	route, edge := createdIn(2021, httpRoute(name, "{"+to("a")+"}")), gateway("edge", httpListener)
	out := put("httproutes", route)
	after("route", out)
	route["status"], edge["status"] = statusOf(out, "HTTPRoute", name, statuspatch.Deployed), statusOf(out, "Gateway", "edge", statuspatch.Deployed)
	after("route-status", put("httproutes", route))
	after("gateway-status", put("gateways", edge))
}

func TestANewRouteRendersNoOther(t *testing.T) {
	addRoute(growingGateway(t, 200), "new", func(step string, out *render.Output) {
		for _, region := range out.Profile.Ran {
			assert.Less(t, region.Count, 50, "after the %s: %+v", step, region)
		}
	})
}

func BenchmarkNewHTTPRoute(b *testing.B) {
	for _, routes := range []int{50, 3000} {
		b.Run(fmt.Sprint(routes), func(b *testing.B) {
			put, spent, n := growingGateway(b, routes), map[string]time.Duration{}, 0
			for b.Loop() {
				n++
				last := time.Now()
				addRoute(put, fmt.Sprint("new", n), func(step string, _ *render.Output) {
					spent[step] += time.Since(last)
					last = time.Now()
				})
			}
			for step, total := range spent {
				b.ReportMetric(total.Seconds()*1000/float64(n), "ms/"+step)
			}
		})
	}
}
