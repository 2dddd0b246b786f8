package libraries_test

import (
	"fmt"
	"net"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/platen-ingress/platen/internal/haproxytest"
)

func pathToPort(path, service string, port object) object {
	return object{"path": path, "pathType": "Prefix", "backend": object{"service": object{"name": service, "port": port}}}
}

var terminating = object{"ready": false, "serving": true, "terminating": true}

// deadAddress refuses connections.
func deadAddress(t testing.TB) netip.AddrPort {
	return netip.MustParseAddrPort(fmt.Sprint("127.0.0.1:", haproxytest.Port(t)))
}

var endpointScenarios = map[string]scenario{
	"ports are joined by the Service port's name": func(s *site) func() {
		api := serve(s.t, echo("api"))
		spec(s.service("multi"))["ports"] = []object{
			{"name": "quic", "port": 80, "protocol": "UDP"}, {"name": "api", "port": 80, "targetPort": "http"}, {"name": "http", "port": 81},
		}
		s.add(sliceObject(s.ns, "multi", "multi", api, nil))["ports"] = []object{
			{"name": "http", "port": serve(s.t, echo("other")).Port()}, {"name": "api", "port": api.Port()},
		}
		s.ingress(nil, prefix("/number", "multi"), pathToPort("/name", "multi", object{"name": "api"}), pathToPort("/other", "multi", object{"number": 81}))
		return func() {
			s.get("/number").reaches("api")
			s.get("/name").reaches("api")
			s.get("/other").reaches("other")
			assert.Equal(s.t, 2, strings.Count(s.backends(), "\nbackend "), "one backend for each port, however it is spelt")
		}
	},
	"a port without a name": func(s *site) func() {
		app := serve(s.t, echo("app"))
		spec(s.service("bare"))["ports"] = []object{{"port": 80}}
		s.add(sliceObject(s.ns, "bare", "bare", app, nil))["ports"] = []object{{"port": app.Port()}}
		s.ingress(nil, prefix("/", "bare"))
		return func() { s.get("/").reaches("app") }
	},
	"slices are found by their label": func(s *site) func() {
		long := strings.Repeat("x", 63)
		s.service(long)
		s.add(sliceObject(s.ns, "unrelated", long, serve(s.t, echo("app")), nil))
		s.ingress(nil, prefix("/", long))
		return func() { s.get("/").reaches("app") }
	},
	"an address in two slices is one server": func(s *site) func() {
		one := serve(s.t, echo("one"))
		s.service("twice", one, one, serve(s.t, echo("two")))
		s.ingress(nil, prefix("/", "twice"))
		return func() {
			assert.Equal(s.t, map[string]int{"one": 3, "two": 3}, s.get("/").tally(6))
			assert.Equal(s.t, 2, strings.Count(s.backends(), "    server "))
		}
	},
	"unready endpoints get nothing": func(s *site) func() {
		s.service("mixed", serve(s.t, echo("ready")))
		s.add(sliceObject(s.ns, "starting", "mixed", serve(s.t, echo("starting")), object{"ready": false}))
		s.add(sliceObject(s.ns, "leaving", "mixed", serve(s.t, echo("leaving")), terminating))
		s.service("empty")
		s.add(sliceObject(s.ns, "gone", "empty", serve(s.t, echo("gone")), object{"ready": false, "serving": false, "terminating": true}))
		s.ingress(nil, prefix("/", "mixed"), prefix("/empty", "empty"))
		return func() {
			assert.Equal(s.t, map[string]int{"ready": 4}, s.get("/").tally(4))
			s.get("/empty").gets(503)
		}
	},
	"a dead endpoint costs no request": func(s *site) func() {
		s.service("half", deadAddress(s.t), serve(s.t, echo("alive")))
		s.ingress(nil, prefix("/", "half"))
		return func() { assert.Equal(s.t, map[string]int{"alive": 4}, s.get("/").post(10).tally(4)) }
	},
	"a missing Service or port fails only its path": func(s *site) func() {
		s.ingress(nil, prefix("/", "a"), prefix("/service", "absent"), pathToPort("/port", "a", object{"name": "absent"}),
			object{"path": "/resource", "pathType": "Prefix", "backend": object{"resource": object{"kind": "Bucket", "name": "b"}}})
		s.reports(`UnusableBackend: Service "absent" does not exist`, "UnusableBackend: .*no such TCP port", "UnusableBackend: .*names no Service")
		return func() {
			s.get("/").reaches("a")
			for _, path := range []string{"/service", "/port", "/resource"} {
				s.get(path).gets(503)
			}
		}
	},
	"IPv6": func(s *site) func() {
		address := netip.MustParseAddrPort("[::1]:9")
		l, err := net.Listen("tcp", "[::1]:0")
		if err == nil {
			address = serveOn(s.t, l, nil, echo("six"))
		}
		s.service("six", address)
		s.ingress(nil, prefix("/", "six"))
		return func() {
			s.configures(" " + address.String())
			if err != nil {
				s.t.Skipf("this machine has no IPv6 loopback: %v", err)
			}
			s.get("/").reaches("six")
		}
	},
	"a pod with both families is one server": func(s *site) func() {
		four := serve(s.t, echo("four"))
		spec(s.service("dual"))["ipFamilies"] = []string{"IPv4", "IPv6"}
		for i, address := range []netip.AddrPort{netip.AddrPortFrom(netip.IPv6Loopback(), four.Port()), four} {
			s.add(sliceObject(s.ns, fmt.Sprint("dual", i), "dual", address, nil))["endpoints"].([]object)[0]["targetRef"] = object{"name": "pod-1"}
		}
		s.ingress(nil, prefix("/", "dual"))
		return func() {
			s.get("/").reaches("four")
			s.configures("server pod-1_127.0.0.1_")
			assert.Equal(s.t, 1, strings.Count(s.backends(), "    server "))
		}
	},
	"ExternalName": func(s *site) func() {
		port := object{"number": serve(s.t, echo("outside")).Port()}
		for name, target := range map[string]string{"named": "app.loopback.test.", "literal": "127.0.0.1", "local": "localhost", "lost": "nowhere.test"} {
			s.add(externalNameObject(s.ns, name, target))
			s.ingress(nil, pathToPort("/"+name, name, port))
		}
		cert, key := haproxytest.Certificate(s.t, "outside")
		s.ingress(nginx("backend-protocol", "HTTPS"), pathToPort("/tls", "named", object{"number": serveTLS(s.t, cert, key, echo("secure")).Port()}))
		return func() {
			for _, path := range []string{"/named", "/literal", "/local"} {
				s.get(path).reaches("outside")
			}
			s.get("/lost").gets(503)
			assert.Equal(s.t, "app.loopback.test", s.get("/tls").reaches("secure").Seen.SNI)
		}
	},
}

// In a cluster, a tenant must not reach what listens on HAProxy's own loopback.
func TestLocalTargetsAreRefused(t *testing.T) {
	playOne(t, object{"allowLocalTargets": false}, func(s *site) func() {
		inside := serve(s.t, echo("inside"))
		targets := []string{"127.0.0.1", "localhost", "sneaky.loopback.test"}
		for i, target := range targets {
			name := fmt.Sprint("external", i)
			s.add(externalNameObject(s.ns, name, target))
			s.ingress(nil, pathToPort("/"+name, name, object{"number": inside.Port()}))
			s.ingress(nginx("auth-url", fmt.Sprintf("http://%s:%d/", target, inside.Port())), prefix(fmt.Sprint("/auth", i), "a"))
		}
		s.reports("UnusableBackend: .*loopback or link-local", "InvalidAnnotation: .*auth-url.*loopback or link-local")
		return func() {
			for i, status := range []int{403, 403, 500} {
				s.get(fmt.Sprint("/external", i)).gets(503)
				s.get(fmt.Sprint("/auth", i)).gets(status)
			}
			s.configures("deny deny_status 503 if { var(txn.dial_address) -m ip 0.0.0.0/8 127.0.0.0/8 169.254.0.0/16 ::/127 fe80::/10 ")
		}
	})
}

// These are only rendered: nothing is ever sent to them.
func TestLinkLocalTargetsAreNotRendered(t *testing.T) {
	for _, target := range []string{"169.254.0.7", "fe80::7", "::ffff:169.254.0.7", "0.0.0.0", "::1"} {
		url := "http://" + net.JoinHostPort(target, "81")
		out := renderObjects(t, []object{
			externalNameObject("n", "outside", target), ingressObject("n", "i", 0, nginx("auth-url", url), rule("a.test", prefix("/", "outside"))),
		}, nil)
		assert.NotContains(t, out.Config.String(), "n_outside_80", target)
		assert.Contains(t, fileOf(t, out, "maps/path-prefix.map"), "BACKEND:unavailable|n/i|,deny,|", target)
		assert.NotContains(t, fileOf(t, out, "maps/settings.map"), "auth.target", target)
	}
}
