package libraries_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/internal/haproxytest"
)

// gatewayScenarios each give objects, and checks for once they are served. They share the Gateway
// edge, which has no Service and so is on the frontends of the Ingresses, and the apps a, b and c.
var gatewayScenarios = map[string]func(*testing.T, *proxy) ([]object, func()){
	"precedence": func(t *testing.T, p *proxy) ([]object, func()) {
		return []object{
				httpRoute("order", `{`+to("a")+`},
					{matches: [{path: {value: /x/}}, {path: {type: Exact, value: /re/1}}], `+to("b")+`},
					{matches: [{path: {value: /x}, queryParams: [{name: q, value: a b}]}, {path: {value: /x/y}, method: PUT}], `+to("a")+`},
					{matches: [{path: {value: /x}, headers: [{name: X-V, value: "1,2"}, {name: x-v, value: ignored}]}], `+to("c")+`},
					{matches: [{path: {type: RegularExpression, value: "/re/[0-9]+"}}, {headers: [{name: X-R, type: RegularExpression, value: a|b}]}], `+to("c")+`}`),
				createdIn(2021, api("HTTPRoute", "a-younger", `parentRefs: [{name: edge}], hostnames: [order.test], rules: [{matches: [{path: {value: /x}}, {path: {value: /z}}], `+to("c")+`}]`)),
			}, func() {
				get := func(target string) request { return p.get(t, "order.test:81", target) }
				for target, want := range map[string]string{
					"/": "a", "/x": "b", "/xy": "a", "/x/y": "b", "/a/../x": "b", "/z": "c", "/x?q=a%20b": "a", "/x?q=c&q=a%20b": "b", "/re/1": "b", "/re/2": "c", "/re/2/": "a",
				} {
					get(target).reaches(want)
				}
				get("/x/1?q=a%20b").header("X-V", "1").header("X-V", "2").reaches("c")
				get("/x").header("X-V", "1").reaches("b")
				get("/x/y/z").header("X-V", "1,2").method("PUT").reaches("a")
				get("/").header("X-R", "b").reaches("c")
				get("/").header("X-R", "ab").reaches("a")
				get("/x").header("X-R", "b").reaches("b")
			}
	},
	"a list of conditions that is too long for a line": func(t *testing.T, p *proxy) ([]object, func()) {
		var objects []object
		for i := range 9 {
			objects = append(objects, api("HTTPRoute", fmt.Sprint("long", i), `parentRefs: [{name: edge}], hostnames: [long.test],
				rules: [{matches: [{headers: [{name: k, value: "%d%s"}]}], `+to("b")+`}]`, i, strings.Repeat("x", 2000)))
		}
		return objects, func() {
			p.get(t, "long.test", "/").header("K", "8"+strings.Repeat("x", 2000)).reaches("b")
			p.get(t, "long.test", "/").gets(404)
		}
	},
	"host names": func(t *testing.T, p *proxy) ([]object, func()) {
		return []object{
				gateway("hosts", `{name: wide, protocol: HTTP, port: 80, hostname: "*.h.test"}, {name: one, protocol: HTTP, port: 80, hostname: own.h.test}`),
				api("HTTPRoute", "wide", `parentRefs: [{name: hosts, sectionName: wide}], rules: [{`+to("a")+`}]`),
				api("HTTPRoute", "narrow", `parentRefs: [{name: hosts, sectionName: wide}], hostnames: ["*.y.h.test", x.h.test, own.h.test, outside.test],
					rules: [{matches: [{path: {value: /n}}], `+to("b")+`}]`),
				api("HTTPRoute", "anywhere", `parentRefs: [{name: edge}], rules: [{matches: [{path: {value: /anywhere}}], `+to("c")+`}]`),
			}, func() {
				p.get(t, "deep.down.y.h.test", "/n").reaches("b")
				p.get(t, "deep.down.y.h.test", "/").reaches("a")
				p.get(t, "X.h.test", "/n").reaches("b")
				p.get(t, "x.h.test", "/anywhere").reaches("a")
				p.get(t, "h.test", "/").gets(404)
				p.get(t, "outside.test", "/n").gets(404)
				p.get(t, "outside.test", "/anywhere").reaches("c")
				p.get(t, "own.h.test", "/n").gets(404)
				p.get(t, "own.h.test", "/anywhere").gets(404)
			}
	},
	"beside an Ingress": func(t *testing.T, p *proxy) ([]object, func()) {
		return []object{
				ingressObject("n", "both", 0, nil, rule("both.test", prefix("/", "a"), prefix("/old", "a"), prefix("/young/", "a"), prefix("/x/deep", "a"), exact("/x", "a"))),
				httpRoute("both", `{matches: [{path: {value: /x}}, {path: {value: /young}}], backendRefs: [{name: b, port: 80}, {name: b, port: 80}]}`),
				createdIn(1999, api("HTTPRoute", "old", `parentRefs: [{name: edge}], hostnames: [both.test], rules: [{matches: [{path: {value: /old}}], `+to("b")+`}]`)),
			}, func() {
				for target, want := range map[string]string{"/": "a", "/x/1": "b", "/x": "a", "/x/deep": "a", "/old": "b", "/young": "a", "/anywhere": "a"} {
					p.get(t, "both.test", target).reaches(want)
				}
			}
	},
	"weights": func(t *testing.T, p *proxy) ([]object, func()) {
		return []object{httpRoute("split", `{backendRefs: [{name: a, port: 80, weight: 900000}, {name: b, port: 80, weight: 0}, {name: absent, port: 80, weight: 300000}]},
				{matches: [{path: {value: /none}}], backendRefs: [{name: b, port: 80, weight: 0}]}`)}, func() {
				counts := p.get(t, "split.test", "/").tally(120)
				assert.Equal(t, 120, counts["a"]+counts["500"])
				assert.InDelta(t, 30, counts["500"], 27)
				p.get(t, "split.test", "/none").gets(500)
				assert.Equal(t, "Accepted ResolvedRefs=False:BackendNotFound", verdictOf(p.out, "HTTPRoute", "split"))
			}
	},
	"filters": func(t *testing.T, p *proxy) ([]object, func()) {
		return []object{httpRoute("filters", `
				{matches: [{path: {value: /edit}}], filters: [
					{type: RequestHeaderModifier, requestHeaderModifier: {set: [{name: X-Set, value: %[1]q}], add: [{name: X-Add, value: "2"}], remove: [X-Gone]}},
					{type: URLRewrite, urlRewrite: {hostname: inner.test, path: {type: ReplacePrefixMatch, replacePrefixMatch: "/new {1}?"}}}],
				 backendRefs: [{name: a, port: 80, filters: [{type: ResponseHeaderModifier, responseHeaderModifier: {set: [{name: X-By, value: a}]}}]}]},
				{matches: [{path: {value: /old/}}], filters: [
					{type: ResponseHeaderModifier, responseHeaderModifier: {set: [{name: X-By, value: redirect}]}},
					{type: RequestRedirect, requestRedirect: {path: {type: ReplacePrefixMatch, replacePrefixMatch: ""}}}]},
				{matches: [{path: {value: /tls}}], filters: [{type: RequestRedirect, requestRedirect: {scheme: https, port: 8443, hostname: to.test, statusCode: 308}}]},
				{matches: [{path: {value: /cors}}], filters: [{type: CORS, cors: {allowOrigins: ["https://*.o.test"], allowMethods: ["*"], allowCredentials: true}}], `+to("a")+`},
				{matches: [{path: {value: /slow}}], timeouts: {request: 10s, backendRequest: 50ms}, `+to("a")+`}`,
				`%[src] {host} |a,b:c;"#`)}, func() {
				get := func(target string) request { return p.get(t, "filters.test", target) }
				get("/edit/x?q=1").header("X-Add", "1").header("X-Gone", "1").reaches("a").at("/new%20{1}%3F/x?q=1").with("X-By", "a").
					carrying("X-Set", `%[src] {host} |a,b:c;"#`).carrying("X-Add", "1 | 2").carrying("X-Gone", "").carrying("Host", "inner.test")
				get("/old/x?q=1").redirects(302, "http://filters.test/x?q=1").with("X-By", "redirect")
				get("/old").redirects(302, "http://filters.test/")
				get("/tls/x").redirects(308, "https://to.test:8443/tls/x")
				options := get("/cors").method("OPTIONS").header("Origin", "https://a.b.o.test")
				options.reaches("a").with("Access-Control-Allow-Origin", "https://a.b.o.test")
				options.header("Access-Control-Request-Method", "PUT").gets(204).with("Access-Control-Allow-Methods", "PUT")
				get("/cors").header("Origin", "https://a.o.test.other.test").reaches("a").with("Access-Control-Allow-Origin", "")
				get("/slow").header("X-Hang", "1").gets(504)
			}
	},
	"retries and mirrors": func(t *testing.T, p *proxy) ([]object, func()) {
		got := make(chan string, 10)
		record := func(status int) http.HandlerFunc {
			return func(w http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				got <- r.Method + " " + r.RequestURI + " " + string(body)
				w.WriteHeader(status)
			}
		}
		return slices.Concat(app("failing", serve(t, record(503))), app("copy", serve(t, record(200))), []object{httpRoute("again", `
				{retry: {codes: [503], attempts: 2}, `+to("failing")+`},
				{matches: [{path: {value: /m}}], filters: [{type: RequestMirror, requestMirror: {backendRef: {name: copy, port: 80}}},
					{type: RequestMirror, requestMirror: {backendRef: {name: failing, port: 80}, percent: 0}}], `+to("a")+`}`)}), func() {
				p.get(t, "again.test", "/").gets(503)
				require.Len(t, got, 3)
				for range 3 {
					<-got
				}
				assert.EqualValues(t, 3, p.get(t, "again.test", "/m?q").header("X-Platen-Target", "n_b_80").post(3).reaches("a").Seen.BodyLength)
				eventually(t, "the copy has come", func() bool { return len(got) > 0 })
				assert.Equal(t, "POST /m?q xxx", <-got)
			}
	},
	"faults stay with their rule": func(t *testing.T, p *proxy) ([]object, func()) {
		return []object{
				httpRoute("faulty", `{`+to("a")+`},
					{matches: [{path: {type: RegularExpression, value: "/("}}], `+to("b")+`},
					{matches: [{path: {value: /header}}], filters: [{type: RequestHeaderModifier, requestHeaderModifier: {set: [{name: X, value: "a\r\nY: b"}]}}], `+to("b")+`},
					{matches: [{path: {value: /guarded}}], filters: [{type: ExtensionRef, extensionRef: {group: x.test, kind: Guard, name: g}}], `+to("b")+`},
					{matches: [{path: {value: "/a b|c!+;"}}], `+to("c")+`},
					{matches: [{path: {value: /empty}}], `+to("empty")+`}`),
				serviceObject("n", "empty"),
				httpRoute("hopeless", `{matches: [{path: {value: "/\nx"}}]}, {matches: [{path: {type: RegularExpression, value: '\Qa'}}]}`),
				api("HTTPRoute", "nameless", `parentRefs: [{name: edge}], hostnames: ["a b\nc"], rules: [{`+to("a")+`}]`),
				api("HTTPRoute", "other/outsider", `parentRefs: [{name: edge, namespace: n}], hostnames: [faulty.test], rules: [{matches: [{path: {value: /mine}}]}]`),
			}, func() {
				p.get(t, "faulty.test", "/mine").reaches("a")
				p.get(t, "faulty.test", "/header").gets(500)
				p.get(t, "faulty.test", "/guarded").gets(500)
				p.get(t, "faulty.test", "/empty").gets(503)
				assert.Equal(t, "Accepted ResolvedRefs=False:InvalidKind PartiallyInvalid=True:UnsupportedValue", verdictOf(p.out, "HTTPRoute", "faulty"))
				assert.Equal(t, "Accepted=False:UnsupportedValue ResolvedRefs", verdictOf(p.out, "HTTPRoute", "hopeless"))
				assert.Equal(t, "Accepted=False:UnsupportedValue ResolvedRefs", verdictOf(p.out, "HTTPRoute", "nameless"))
				assert.Equal(t, "Accepted=False:NotAllowedByListeners ResolvedRefs", verdictOf(p.out, "HTTPRoute", "outsider"))
				assert.Equal(t, []string{"outsider NotAllowedByListeners: no listener allows routes of this kind from this namespace"}, eventsOf(p.out, "other"))
			}
	},
	"gRPC": func(t *testing.T, p *proxy) ([]object, func()) {
		return []object{api("GRPCRoute", "calls", `parentRefs: [{name: edge}], hostnames: [calls.test], rules: [
				{matches: [{method: {service: shop.Cart}}], `+to("a")+`}, {matches: [{method: {method: Ping}}, {method: {service: shop.Cart, method: Pay}}], `+to("b")+`},
				{matches: [{method: {type: RegularExpression, service: 'v[0-9]\.Old'}}], `+to("absent")+`}]`)}, func() {
				call := func(path string) request {
					return p.get(t, "calls.test", path).h2().post(1).header("Content-Type", "application/grpc")
				}
				assert.Equal(t, "HTTP/2.0", call("/shop.Cart/Ping").reaches("a").Seen.Proto)
				call("/shop.Cart/Pay").reaches("b")
				call("/other/Ping").reaches("b")
				call("/v1.Old/Get").gets(503)
				call("/other/Get").gets(200).with("Grpc-Status", "12")
			}
	},
	"TLS to backends": func(t *testing.T, p *proxy) ([]object, func()) {
		cert, key := haproxytest.Certificate(t, "pod", "pod.test")
		address := serveTLS(t, cert, key, echo("pod"))
		objects := []object{caBundle("pods", cert)}
		for name, validation := range map[string]string{"verified": "pod.test/pods", "misnamed": "other.test/pods", "unverifiable": "pod.test/absent"} {
			host, authority, _ := strings.Cut(validation, "/")
			objects = append(append(objects, app(name, address)...), httpRoute(name, "{"+to(name)+"}"), api("BackendTLSPolicy", name,
				`targetRefs: [{group: "", kind: Service, name: %s}], validation: {hostname: %s, caCertificateRefs: [{group: "", kind: ConfigMap, name: %s}]}`, name, host, authority))
		}
		return objects, func() {
			assert.Equal(t, "pod.test", p.get(t, "verified.test", "/").reaches("pod").Seen.SNI)
			p.get(t, "misnamed.test", "/").gets(503)
			p.get(t, "unverifiable.test", "/").gets(500)
		}
	},
	"TLS on the shared port": func(t *testing.T, p *proxy) ([]object, func()) {
		return mixedTLS(t, "shared", 443, func() *proxy { return p })
	},
	"TLS on a port of its own": func(t *testing.T, p *proxy) ([]object, func()) {
		port := haproxytest.Port(t)
		return mixedTLS(t, "apart", port, func() *proxy { return p.through(fmt.Sprint("127.0.0.1:", port)) })
	},
	"TCP": func(t *testing.T, p *proxy) ([]object, func()) {
		port, unused := haproxytest.Port(t), haproxytest.Port(t)
		return []object{
				gateway("tcp", "{name: tcp, protocol: TCP, port: %d}, {name: unused, protocol: TCP, port: %d}", port, unused),
				api("TCPRoute", "older", `parentRefs: [{name: tcp, sectionName: tcp}], rules: [{backendRefs: [{name: a, port: 80}, {name: b, port: 80}]}]`),
				createdIn(2021, api("TCPRoute", "a-younger", `parentRefs: [{name: tcp, sectionName: tcp}], rules: [{`+to("c")+`}]`)),
			}, func() {
				counts := p.through(fmt.Sprint("127.0.0.1:", port)).get(t, "any.test", "/").tally(40)
				assert.Len(t, counts, 2)
				assert.Equal(t, 40, counts["a"]+counts["b"])
				p.through(fmt.Sprint("127.0.0.1:", unused)).get(t, "any.test", "/").isRefused()
			}
	},
}

// mixedTLS puts HTTPS, terminated TLS and passthrough on one port.
func mixedTLS(t *testing.T, name string, port int, front func() *proxy) ([]object, func()) {
	cert, key := haproxytest.Certificate(t, "the pod's own")
	return append(app(name, serveTLS(t, cert, key, echo("secure"))), tlsSecret(t, name+"-web"), tlsSecret(t, name+"-other"),
			gateway(name, `{name: web, protocol: HTTPS, port: %[2]d, hostname: "*.%[1]s.test", tls: {certificateRefs: [{name: %[1]s-web}]}},
				{name: other, protocol: HTTPS, port: %[2]d, hostname: other.%[1]s.test, tls: {certificateRefs: [{name: %[1]s-other}]}},
				{name: end, protocol: TLS, port: %[2]d, hostname: end.%[1]s.test, tls: {mode: Terminate, certificateRefs: [{name: %[1]s-other}]}},
				{name: pass, protocol: TLS, port: %[2]d, hostname: "*.pass.%[1]s.test", tls: {mode: Passthrough}}`, name, port),
			api("HTTPRoute", name, `parentRefs: [{name: %s}], rules: [{`+to("a")+`}]`, name),
			api("TLSRoute", name+"-end", `parentRefs: [{name: %s, sectionName: end}], rules: [{`+to("b")+`}]`, name),
			api("TLSRoute", name+"-pass", `parentRefs: [{name: %[1]s}], hostnames: ["*.x.pass.%[1]s.test"], rules: [{`+to(name)+`}]`, name),
		), func() {
			get := func(label string) request { return front().get(t, label+"."+name+".test", "/").from("127.0.0.7").tls() }
			get("www").reaches("a").under(name+"-web").carrying("X-Real-Ip", "127.0.0.7").carrying("X-Forwarded-Port", fmt.Sprint(port))
			get("other").h2().reaches("a").under(name + "-other")
			get("www").host("shop." + name + ".test").reaches("a")
			get("www").host("other." + name + ".test").gets(421)
			get("end").reaches("b").under(name+"-other").carrying("X-Real-Ip", "")
			get("a.b.x.pass").reaches("secure").under("the pod's own")
			get("y.pass").isRefused()
		}
}

func TestGatewayScenarios(t *testing.T) {
	t.Parallel()
	eachEnd(t, func(t *testing.T, binary haproxytest.Binary) {
		p := newProxy(t, binary, nil)
		objects := append(apps(t, "a", "b", "c"), gateway("edge", httpListener))
		var checks []func()
		for _, scenario := range gatewayScenarios {
			more, check := scenario(t, p)
			objects, checks = append(objects, more...), append(checks, check)
		}
		p.apply(t, objects...)
		for _, check := range checks {
			check()
		}
	})
}

func TestGatewaysWithServices(t *testing.T) {
	t.Parallel()
	eachEnd(t, func(t *testing.T, binary haproxytest.Binary) {
		cert, key := haproxytest.Certificate(t, "client")
		otherCert, otherKey := haproxytest.Certificate(t, "stranger")
		const https = "{name: https, protocol: HTTPS, port: 443, tls: {certificateRefs: [{name: site}]}}"
		guarded := func(name, authority string) object {
			return api("Gateway", name, `gatewayClassName: ours, listeners: [%s],
				tls: {frontend: {default: {validation: {caCertificateRefs: [{group: "", kind: ConfigMap, name: %s}]}}}}`, https, authority)
		}
		objects := append(apps(t, "a", "b"), tlsSecret(t, "site"), caBundle("clients", cert), caBundle("strangers", otherCert), simpleIngress("ingress", 0, nil, "b"),
			gateway("edge", httpListener), gateway("second", httpListener), guarded("ours", "clients"), guarded("theirs", "strangers"),
			api("HTTPRoute", "a", `parentRefs: [{name: edge}, {name: ours}, {name: theirs}], rules: [{`+to("a")+`}]`),
			api("HTTPRoute", "b", `parentRefs: [{name: second}], hostnames: [b.test], rules: [{`+to("b")+`}]`))

		// A Service that exists decides the port, so these can be free ones.
		p, at := newProxy(t, binary, ownServices), map[string]*proxy{}
		for name, service := range servicesOf(t, renderObjects(t, objects, ownServices)) {
			port := haproxytest.Port(t)
			spec(service)["ports"].([]any)[0].(object)["targetPort"] = port
			objects, at[name] = append(objects, service), p.through(fmt.Sprint("127.0.0.1:", port))
		}
		p.apply(t, objects...)

		at["edge"].get(t, "b.test", "/").reaches("a").carrying("X-Forwarded-Port", "80")
		at["edge"].get(t, "ingress.test", "/").reaches("a")
		at["second"].get(t, "b.test", "/").reaches("b")
		at["second"].get(t, "ingress.test", "/").gets(404)
		p.get(t, "ingress.test", "/").reaches("b")
		p.get(t, "b.test", "/").gets(404)

		at["ours"].get(t, "a.test", "/").tls().isRefused()
		at["ours"].get(t, "a.test", "/").tls(keyPair(t, otherCert, otherKey)).isRefused()
		sessions := &oneSession{}
		resume := func(gateway string, certificates ...tls.Certificate) request {
			r := at[gateway].get(t, "a.test", "/").tls(certificates...)
			r.tlsConfig.ClientSessionCache = sessions
			return r
		}
		resume("ours", keyPair(t, cert, key)).reaches("a").under("site")
		assert.True(t, resume("ours").reaches("a").TLS.DidResume)
		resume("theirs").isRefused()

		objects[slices.IndexFunc(objects, func(o object) bool { return metadata(o)["name"] == "clients" })] = caBundle("clients", otherCert)
		p.apply(t, objects...)
		at["ours"].get(t, "a.test", "/").tls(keyPair(t, otherCert, otherKey)).reaches("a")
		at["ours"].get(t, "a.test", "/").tls(keyPair(t, cert, key)).isRefused()
	})
}
