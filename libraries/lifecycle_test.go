package libraries_test

import (
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/capabilities"
	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/internal/haproxytest"
)

// A cluster is a set of objects in the namespace n that changes under a running HAProxy.
type cluster struct {
	*proxy
	t       *testing.T
	objects map[string]object
}

// overTime starts HAProxy with the Services a and b, and a route to each.
func overTime(t *testing.T, test func(*testing.T, *cluster, haproxytest.Binary)) {
	t.Parallel()
	eachEnd(t, func(t *testing.T, binary haproxytest.Binary) {
		c := &cluster{proxy: newProxy(t, binary, object{"ingressPermissions": object{"allowRawHAProxyConfig": true}}), t: t, objects: map[string]object{}}
		var objects []object
		for _, name := range []string{"a", "b"} {
			objects = append(objects, serviceObject("n", name), sliceObject("n", name, name, serve(t, echo(name)), nil), simpleIngress(name, 0, nil, name))
		}
		c.put(objects...)
		test(t, c, binary)
	})
}

// simpleIngress leads NAME.test to a Service.
func simpleIngress(name string, age int, annotations notes, service string) object {
	return ingressObject("n", name, age, annotations, rule(name+".test", prefix("/", service)))
}

func (c *cluster) list() (objects []object) {
	for _, o := range c.objects {
		objects = append(objects, o)
	}
	return objects
}

func (c *cluster) put(objects ...object) dataplane.Mode {
	c.t.Helper()
	for _, o := range objects {
		c.objects[fmt.Sprint(o["kind"], "/", metadata(o)["name"])] = o
	}
	return c.apply(c.t, c.list()...)
}

func (c *cluster) remove(key string) dataplane.Mode {
	c.t.Helper()
	delete(c.objects, key)
	return c.put()
}

func (c *cluster) live(mode dataplane.Mode) {
	c.t.Helper()
	assert.Equal(c.t, dataplane.ModeRuntime, mode)
}

func (c *cluster) at(host string) request { return c.get(c.t, host, "/") }

// matchesFreshRender checks the incremental render against a full one, and the running HAProxy against both.
func (c *cluster) matchesFreshRender() {
	c.t.Helper()
	in := inputFor(c.t, c.list(), c.settings)
	in.BaseDir = c.dir
	fresh, err := typedRenderer(c.t).Render(c.t.Context(), in)
	noTemplateError(c.t, err)
	assert.Equal(c.t, textsOf(fresh), textsOf(c.out))
	require.NoError(c.t, c.pod.Flush(c.t.Context()))
	result, err := c.pod.Apply(c.t.Context(), dataplane.Request{Deployment: dataplane.Deployment{Bundle: fresh.Bundle}, Verify: true})
	require.NoError(c.t, err)
	assert.Equal(c.t, dataplane.ModeNone, result.Mode, "%+v", result)
}

func TestRoutesChangeWithoutReload(t *testing.T) {
	overTime(t, func(t *testing.T, c *cluster, binary haproxytest.Binary) {
		socket := c.at("a.test").upgrade()

		c.live(c.put(ingressObject("n", "two", 1, nil, rule("one.test", prefix("/", "a")), rule("two.test", exact("/", "a")))))
		c.at("one.test").reaches("a")
		c.at("two.test").reaches("a")

		// A rename: the new one waits its turn, and then takes over in one step.
		c.live(c.put(simpleIngress("unrelated", 2, nil, "b"), ingressObject("n", "heir", 2, nil, rule("one.test", prefix("/", "b")))))
		c.at("one.test").reaches("a")
		assert.Len(t, eventsOf(c.out, "n"), 1)
		c.live(c.remove("Ingress/two"))
		c.at("one.test").reaches("b")
		c.at("two.test").gets(404)
		assert.Empty(t, eventsOf(c.out, "n"))

		mode := c.put(serviceObject("n", "c"), sliceObject("n", "c", "c", serve(t, echo("c")), nil), ingressObject("n", "c", 3, nil, rule("b.test", prefix("/", "c"))))
		if capabilities.For(binary.Version)["supports_dynamic_backends"] {
			c.live(mode)
		}
		c.at("b.test").reaches("b")
		c.live(c.remove("Ingress/b"))
		c.at("b.test").reaches("c")
		socket.echoes(t)
		c.matchesFreshRender()
	})
}

func TestAnnotationsChangeWithoutReload(t *testing.T) {
	overTime(t, func(t *testing.T, c *cluster, _ haproxytest.Binary) {
		gate := "http://" + serve(t, echo("gate")).String()
		for _, v := range []string{"1", "2"} {
			c.live(c.put(simpleIngress("a", 0, nginx(
				"rewrite-target", "/v"+v, "allowlist-source-range", "127.0.0."+v, "proxy-body-size", v+"k", "limit-rps", v+"000", "proxy-read-timeout", v+"00",
				"enable-cors", "true", "cors-max-age", v, "upstream-vhost", "h"+v, "auth-url", gate+"/"+v, "hsts-max-age", v, "server-alias", "alias"+v+".test",
			).and(haproxytech("response-set-header", "X-"+v+" yes")), "a")))
			r := c.at("alias" + v + ".test")
			r.from("127.0.0."+v).reaches("a").at("/v"+v).carrying("Host", "h"+v).with("X-"+v, "yes").with("Access-Control-Max-Age", v)
			r.from("127.0.0.3").gets(403)
		}
		c.live(c.put(simpleIngress("a", 0, nil, "a")))
		for weight, app := range []string{0: "a", 100: "b"} {
			if app != "" {
				c.live(c.put(ingressObject("n", "canary", 1, nginx("canary", "true", "canary-weight", fmt.Sprint(weight)), rule("a.test", prefix("/", "b")))))
				c.at("a.test").reaches(app).at("/")
			}
		}
		c.matchesFreshRender()
	})
}

func TestCertificatesChangeWithoutReload(t *testing.T) {
	overTime(t, func(t *testing.T, c *cluster, _ haproxytest.Binary) {
		c.put(withTLS(simpleIngress("a", 0, nil, "a"), "late", "a.test"))
		c.at("a.test").tls().reaches("a").under(placeholderName)
		for _, name := range []string{"first", "renewed"} {
			cert, key := haproxytest.Certificate(t, name)
			c.live(c.put(secretObject("n", "late", "tls.crt", cert, "tls.key", key)))
			c.at("a.test").tls().reaches("a").under(name)
		}
		c.live(c.put(secretObject("n", "late", "tls.crt", "garbage"), simpleIngress("new", 1, nginx("proxy-body-size", "unlimited"), "b")))
		c.at("a.test").tls().reaches("a").under(placeholderName)
		c.at("new.test").tls().reaches("b")
		c.matchesFreshRender()
	})
}

func TestRollout(t *testing.T) {
	overTime(t, func(t *testing.T, c *cluster, _ haproxytest.Binary) {
		// Two backends share the Service.
		c.put(simpleIngress("tuned", 1, haproxytech("load-balance", "leastconn", "backend-config-snippet", "http-request set-header X-Tuned 1"), "a"))
		socket := c.at("a.test").upgrade()
		both := func(app string) {
			t.Helper()
			assert.Equal(t, map[string]int{app: 3}, c.at("a.test").tally(3))
			assert.Equal(t, map[string]int{app: 3}, c.at("tuned.test").tally(3))
		}

		old := serve(t, echo("old"))
		c.live(c.put(sliceObject("n", "a", "a", old, nil)))
		c.put(sliceObject("n", "a", "a", old, terminating))
		both("old")
		c.live(c.put(sliceObject("n", "next", "a", serve(t, echo("next")), nil)))
		both("next")
		c.remove("EndpointSlice/next")

		// 30 pods, replaced 6 at a time.
		pods := make([]object, 30)
		for _, generation := range []string{"v1", "v2"} {
			for i := range pods {
				pods[i] = sliceObject("n", fmt.Sprint("pod", i), "a", serve(t, echo(generation)), nil)
			}
			for batch := range slices.Chunk(pods, 6) {
				c.live(c.put(batch...))
				assert.Equal(t, 200, c.at("a.test").send().StatusCode)
			}
			both(generation)
		}
		socket.echoes(t)
	})
}

func TestRateLimitsSurviveAReload(t *testing.T) {
	t.Parallel()
	// HAProxy 2.6 hands its tables over only once it has run for ten seconds.
	binary := haproxytest.Newest(t)
	c := &cluster{proxy: newProxy(t, binary, nil), t: t, objects: map[string]object{}}
	c.put(serviceObject("n", "a"), sliceObject("n", "a", "a", serve(t, echo("a")), nil), simpleIngress("a", 0, haproxytech("rate-limit-requests", "2", "rate-limit-period", "1h"), "a"))
	assert.Equal(t, map[string]int{"a": 2, "403": 1}, c.at("a.test").tally(3))
	eventually(t, "the tables are complete", func() bool { return c.readyToHandOver() })

	require.Equal(t, dataplane.ModeReload, c.put(simpleIngress("other", 1, haproxytech("load-balance", "first"), "a")))
	eventually(t, "the new process has the tables", func() bool { return c.readyToHandOver() })
	c.at("a.test").gets(403)
}

// readyToHandOver reports whether the worker has finished learning from its peers.
func (p *proxy) readyToHandOver() bool {
	conn, err := net.Dial("unix", p.dir+"/"+haproxytest.MasterSocket)
	if err != nil {
		return false
	}
	defer conn.Close()
	var flags uint
	buffer := make([]byte, 4096)
	_, _ = fmt.Fprintln(conn, "@1 show peers local")
	n, _ := conn.Read(buffer)
	_, after, _ := strings.Cut(string(buffer[:n]), " flags=0x")
	_, _ = fmt.Sscanf(after, "%x", &flags)
	return flags&3 == 3
}

func TestOrderOfObjectsDoesNotMatter(t *testing.T) {
	sites, _ := prepare(t, allScenarios())
	objects := objectsOf(sites)
	want := renderObjects(t, objects, nil)
	rand.New(rand.NewPCG(1, 2)).Shuffle(len(objects), func(i, j int) { objects[i], objects[j] = objects[j], objects[i] })
	got := renderObjects(t, objects, nil)
	assert.Equal(t, textsOf(want), textsOf(got))
	assert.Equal(t, want.Events, got.Events)

	slice := sliceObject("n", "a", "a", netip.MustParseAddrPort("127.0.0.1:1"), nil)
	endpoints := []object{{"addresses": []string{"127.0.0.2"}}, {"addresses": []string{"127.0.0.3"}}}
	slice["endpoints"] = endpoints
	objects = []object{serviceObject("n", "a"), slice, simpleIngress("a", 0, nil, "a")}
	want = renderObjects(t, objects, nil)
	slices.Reverse(endpoints)
	assert.Equal(t, textsOf(want), textsOf(renderObjects(t, objects, nil)))
}
