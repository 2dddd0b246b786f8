package libraries_test

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// logged gives the access log's entry for the request. HAProxy drops an entry rather than wait
// for a busy log, so the request is sent until there is one.
func (r request) logged() (entry object) {
	path, _, _ := strings.Cut(r.target, "?")
	eventually(r.t, path+" is logged", func() bool {
		r.send()
		for line := range strings.Lines(r.proxy.log.String()) {
			if strings.HasPrefix(line, `{"time":`) && strings.Contains(line, `"host":"`+r.authority+`"`) && strings.HasSuffix(line, "}\n") {
				require.NoError(r.t, json.Unmarshal([]byte(line), &entry), line)
				if entry["path"] == path {
					return true
				}
			}
		}
		return false
	})
	return entry
}

func (p *proxy) statusPage(t testing.TB, path string) string {
	res, err := http.Get("http://" + p.status + path)
	require.NoError(t, err)
	defer res.Body.Close()
	text, err := io.ReadAll(res.Body)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, res.StatusCode)
	return string(text)
}

func exactAndPrefix(path string, exactFirst bool) scenario {
	return func(s *site) func() {
		if exactFirst {
			s.ingress(nil, exact(path, "a"), prefix(path, "b"))
		} else {
			s.ingress(nil, prefix(path, "b"), exact(path, "a"))
		}
		return func() {
			s.get(path).reaches("a")
			s.get(strings.TrimSuffix(path, "/") + "/x").reaches("b")
			if path != "/" {
				s.get(path + "/").reaches("b")
			}
		}
	}
}

var matchingScenarios = map[string]scenario{
	"a prefix is compared by segment": func(s *site) func() {
		s.ingress(nil, prefix("/v1", "a"), prefix("/", "b"), specific("/v2", "a"))
		return func() {
			for path, app := range map[string]string{"/v1": "a", "/v1/": "a", "/v1/x": "a", "/v1?x": "a", "/v11": "b", "/V1": "b", "/v2/x": "a", "/v2x": "b"} {
				s.get(path).reaches(app).at(path)
			}
		}
	},
	"a prefix that ends in a slash": func(s *site) func() {
		s.ingress(nil, prefix("/prefix/", "a"))
		return func() {
			s.get("/prefix/foo/bar").reaches("a")
			s.get("/prefix").reaches("a")
			s.get("/prefixes").gets(404)
		}
	},
	"exact then prefix":         exactAndPrefix("/foo", true),
	"prefix then exact":         exactAndPrefix("/foo", false),
	"exact then prefix at root": exactAndPrefix("/", true),
	"prefix then exact at root": exactAndPrefix("/", false),
	"the Host is matched without port or case, and passed on": func(s *site) func() {
		s.ingress(nil)
		return func() {
			for _, host := range []string{s.host + ":8082", strings.ToUpper(s.host), s.host + "."} {
				s.get("/").host(host).reaches("a").carrying("Host", host)
			}
			s.get("/").host(s.host + "x").gets(404)
		}
	},
	"a wildcard covers one label, and yields to a host": func(s *site) func() {
		s.rules(nil, rule("*."+s.host, prefix("/", "a")), rule("x."+s.host, prefix("/", "b")), rule("z."+s.host, prefix("/only", "b")))
		return func() {
			s.get("/").host("x." + s.host).reaches("b")
			s.get("/").host("y." + s.host).reaches("a")
			s.get("/other").host("z." + s.host).reaches("a")
			s.get("/").host("x.y." + s.host).gets(404)
			s.get("/").gets(404)
			s.get("/").host("." + s.host).gets(400)
		}
	},
	"the oldest wins, and the loser is told": func(s *site) func() {
		old := s.ingress(nil, prefix("/x", "a"))
		young := s.ingress(nil, prefix("/x/", "b"), prefix("/y", "b"))
		s.reports("^" + metadata(young)["name"].(string) + ` RouteConflict: .*"/x/".* Ingress ` + s.ns + "/" + metadata(old)["name"].(string))
		return func() {
			s.get("/x").reaches("a")
			s.get("/y").reaches("b")
		}
	},
	"a default backend covers its Ingress's hosts": func(s *site) func() {
		spec(s.ingress(nil, prefix("/x", "a")))["defaultBackend"] = backend("b")
		return func() {
			s.get("/x").reaches("a")
			s.get("/").reaches("b")
			s.get("/").host(s.host + "ing").gets(404)
		}
	},
	"paths are normalised": func(s *site) func() {
		s.ingress(nil, prefix("/admin", "a"), prefix("/", "b"), exact("/caf\u00e9 %7e", "a"))
		return func() {
			for _, path := range []string{"//admin/x", "/./admin/x", "/public/../admin/x", "/%61dmin/x", "/../../admin/x", "/a/%2e%2E/admin/x", "/admin//x", "/a//../admin/./x"} {
				s.get(path).reaches("a").at("/admin/x")
			}
			s.get("/admin/../x").reaches("b").at("/x")
			s.get("/caf%c3%a9%20~").reaches("a")
			s.get("/a%2fb%20c?q=%41%2f/../").reaches("b").at("/a%2Fb%20c?q=%41%2f/../")
			s.get("/%2561dmin").reaches("b").at("/%2561dmin")
			s.get("/%61dmin?100%").reaches("a").at("/admin?100%")
			s.get("/%61dmin/.").tls().h2().reaches("a").at("/admin/")
			s.get("/100%").gets(400)
			s.get("/x/..%2fadmin").gets(400)
			s.get("/x/..;/admin").gets(400)
		}
	},
	"a Host cannot pass for a path": func(s *site) func() {
		s.ingress(nil, prefix("/public", "a"))
		return func() {
			for target, host := range map[string]string{"/admin": s.host + "/public", "admin/public": s.host} {
				assert.Regexp(s.t, "^HTTP/1.1 400", s.get("/").raw("GET "+target+" HTTP/1.1\r\nHost: "+host+"\r\nConnection: close\r\n\r\n"))
			}
		}
	},
	"invalid paths and hosts cost only themselves": func(s *site) func() {
		s.rules(nil, rule(s.host, prefix("/a\nb", "b"), prefix("relative", "b"), prefix(`/"#$x%[src]`, "b"), prefix("/", "a")), rule("a b", prefix("/", "b")))
		s.reports("InvalidPath: .*a\\\\nb", "InvalidPath: .*relative", "InvalidHost")
		return func() {
			s.get("/").reaches("a")
			s.get("/%22%23$x%25[src]").reaches("b")
		}
	},
	"a path that looks like a pattern is reported": func(s *site) func() {
		s.ingress(nil, specific("/*", "b"), specific("/api/(.+)", "b"), prefix("/", "a"))
		s.reports(`LiteralPath: path "/\*"`, `LiteralPath: path "/api/`)
		return func() {
			s.get("/api/x").reaches("a")
			s.get("/*").reaches("b")
		}
	},
	"forged forwarding headers count for nothing": func(s *site) func() {
		s.ingress(nil)
		return func() {
			r := s.get("/").from("127.0.0.9")
			for _, name := range []string{"X-Forwarded-For", "X-Real-Ip", "Forwarded", "X-Forwarded-Host", "X-Forwarded-Port", "X-Forwarded-Prefix", "X_forwarded_for", "X-Scheme", "Proxy"} {
				r = r.header(name, "192.0.2.1")
			}
			res := r.header("X-Forwarded-Proto", "https").reaches("a").
				carrying("X-Forwarded-For", "127.0.0.9").carrying("X-Real-Ip", "127.0.0.9").carrying("X-Forwarded-Proto", "http").
				carrying("X-Forwarded-Host", s.host).carrying("X-Forwarded-Port", "80")
			assert.NotContains(s.t, res.Text, "192.0.2.1")
			assert.Len(s.t, res.Seen.Header.Get("X-Request-Id"), 36)
			s.get("/").tls().reaches("a").carrying("X-Forwarded-Proto", "https").carrying("X-Forwarded-Port", "443")
		}
	},
	"HTTP2, gRPC and WebSockets": func(s *site) func() {
		spec(s.service("grpc", serve(s.t, echo("grpc"))))["ports"] = []object{{"name": "http", "port": 80, "appProtocol": "kubernetes.io/h2c"}}
		s.ingress(nil, prefix("/web", "a"), prefix("/pkg.Service", "grpc"))
		return func() {
			assert.Equal(s.t, "HTTP/2.0", s.get("/web").tls().h2().reaches("a").Proto)
			for _, call := range []request{s.get("/pkg.Service/Call").h2(), s.get("/pkg.Service/Call").h2().tls()} {
				res := call.post(5).withoutLength().header("Content-Type", "application/grpc").header("Te", "trailers").reaches("grpc")
				assert.Equal(s.t, "HTTP/2.0", res.Seen.Proto)
				assert.Equal(s.t, "0", res.Trailer.Get("Grpc-Status"))
			}
			s.get("/other.Service/Call").h2().post(5).header("Content-Type", "application/grpc").gets(200).with("Grpc-Status", "12")
			s.get("/web").upgrade().echoes(s.t)
		}
	},
	"the log and the metrics name the Ingress": func(s *site) func() {
		// Both use one backend.
		first, second := metadata(s.ingress(nil, prefix("/1", "a")))["name"].(string), metadata(s.ingress(nil, prefix("/2", "a")))["name"].(string)
		return func() {
			s.get("/1").reaches("a")
			s.get("/2").header("X-Status", "404").tally(2)
			metrics := s.proxy.statusPage(s.t, "/metrics?scope=global")
			for _, line := range []string{
				"\nhaproxy_process_nbthread ",
				`platen_route_requests_total{namespace="` + s.ns + `",route="` + first + `"} 1` + "\n",
				`platen_route_requests_total{namespace="` + s.ns + `",route="` + second + `"} 2` + "\n",
				`platen_route_client_errors_total{namespace="` + s.ns + `",route="` + second + `"} 2` + "\n",
			} {
				assert.Contains(s.t, metrics, line)
			}
			assert.Subset(s.t, s.get(`/1/"\?secret`).logged(), object{"namespace": s.ns, "route": first, "status": 200.0, "client": "127.0.0.1", "method": "GET", "backend": s.ns + "_a_80"})
			assert.Equal(s.t, second, s.get("/2").logged()["route"])
			assert.Equal(s.t, "ok\n", s.proxy.statusPage(s.t, "/healthz"))
		}
	},
	"cert-manager's own Ingress": func(s *site) func() {
		s.service("cm-acme-http-solver-x", serve(s.t, echo("solver")))
		withTLS(s.ingress(nginx("force-ssl-redirect", "true", "rewrite-target", "/$1"), specific("/(.*)", "a")), "not-yet-issued", s.host)
		s.ingress(nginx("whitelist-source-range", "0.0.0.0/0,::/0"), specific("/.well-known/acme-challenge/token", "cm-acme-http-solver-x"))
		s.reports("UnusableSecret")
		return func() {
			s.get("/.well-known/acme-challenge/token").reaches("solver").at("/.well-known/acme-challenge/token")
			s.get("/.well-known/acme-challenge/other").reaches("a")
			s.get("/x").redirects(308, "https://"+s.host+"/x")
		}
	},
	"cert-manager editing in place": func(s *site) func() {
		s.service("cm-acme-http-solver-x", serve(s.t, echo("solver")))
		s.ingress(nginx("allowlist-source-range", "192.0.2.0/24", "rewrite-target", "/"), specific("/.well-known/acme-challenge/token", "cm-acme-http-solver-x"), prefix("/", "a"))
		return func() {
			s.get("/.well-known/acme-challenge/token").reaches("solver").at("/.well-known/acme-challenge/token")
			s.get("/.well-known/acme-challenge/other").gets(403)
		}
	},
	"one feature under two prefixes": func(s *site) func() {
		s.ingress(haproxytech("set-host", "first", "allow-list", "127.0.0.1").and(nginx("upstream-vhost", "second", "whitelist-source-range", "127.0.0.1")), prefix("/agree", "a"))
		s.ingress(haproxytech("allow-list", "127.0.0.1").and(nginx("whitelist-source-range", "127.0.0.2")), prefix("/differ", "a"))
		s.reports("ConflictingAnnotations: the request header host", "ConflictingAnnotations: the allowlist")
		return func() {
			s.get("/agree").reaches("a").carrying("Host", "first")
			s.get("/differ").gets(403)
		}
	},
}

func TestRulesWithoutHost(t *testing.T) {
	playOne(t, nil, func(s *site) func() {
		s.rules(nil, rule("", prefix("/", "a")), rule(s.host, prefix("/own", "b")))
		return func() {
			for _, path := range []string{"/", "/bar", "/abc/t.html"} {
				s.get(path).host("any.test").reaches("a")
				s.get(path).host("[::1]:80").reaches("a")
				s.get(path).reaches("a")
			}
			s.get("/own").reaches("b")
		}
	})
}

func TestDefaultBackendWithoutRules(t *testing.T) {
	playOne(t, nil, func(s *site) func() {
		spec(s.rules(nil))["defaultBackend"] = backend("a")
		spec(s.rules(nil))["defaultBackend"] = backend("b")
		s.ingress(nil, prefix("/own", "b"))
		s.reports("RouteConflict: the default backend")
		return func() {
			s.get("/x").host("any.test").reaches("a")
			s.get("/x").reaches("a")
			s.get("/own").reaches("b")
		}
	})
}

func TestBehindALoadBalancer(t *testing.T) {
	settings := object{
		"proxyProtocol":    object{"enabled": true, "from": []any{"127.0.1.0/24"}},
		"forwardedHeaders": object{"trustedProxies": []any{"127.0.2.0/24", "198.51.100.0/24"}},
	}
	playOne(t, settings, func(s *site) func() {
		s.ingress(nil)
		s.ingress(nginx("allowlist-source-range", "192.0.2.0/25,2001:db8::/33", "force-ssl-redirect", "true"), prefix("/inner", "b"))
		return func() {
			s.get("/").from("127.0.1.1").proxied("192.0.2.1").reaches("a").carrying("X-Forwarded-For", "192.0.2.1")
			s.get("/inner").from("127.0.1.1").proxied("192.0.2.1").tls().reaches("b")
			s.get("/inner").from("127.0.1.1").proxied("192.0.2.200").header("X-Forwarded-For", "192.0.2.1").tls().gets(403)
			// The answer comes before any request, which an HTTP client takes for a broken connection.
			assert.Contains(s.t, s.get("/").proxied("192.0.2.1").raw(""), "HTTP/1.1 400 ")

			via := s.get("/inner").from("127.0.2.1")
			via.header("X-Forwarded-For", "192.0.2.1").redirects(308, "https://"+s.host+"/inner")
			via = via.header("X-Forwarded-Proto", "https")
			via.header("X-Forwarded-For", "203.0.113.1, 192.0.2.1, 198.51.100.7").reaches("b").carrying("X-Real-Ip", "192.0.2.1").carrying("X-Forwarded-Proto", "https")
			via.header("X-Forwarded-For", "2001:db8:7fff::1").reaches("b")
			via.header("X-Forwarded-For", "::ffff:192.0.2.1").reaches("b")
			via.header("X-Forwarded-For", "2001:db8:8000::1").gets(403)
			via.header("X-Forwarded-For", "192.0.2.1, 203.0.113.1").gets(403)
			via.header("X-Forwarded-For", "192.0.2.1, garbage").gets(403)
			via.from("127.0.0.1").header("X-Forwarded-For", "192.0.2.1").tls().gets(403)

			// One client's address must not stick to the proxy's connection.
			head := "GET / HTTP/1.1\r\nHost: " + s.host + "\r\nX-Forwarded-For: "
			answers := via.raw(head + "192.0.2.1\r\n\r\n" + head + "192.0.2.2\r\nConnection: close\r\n\r\n")
			assert.Regexp(s.t, `(?s)"X-Real-Ip":\["192.0.2.1"\].*"X-Real-Ip":\["192.0.2.2"\]`, answers)
		}
	})
}

func TestHTTPSDefaults(t *testing.T) {
	playOne(t, object{"ingressDefaultSSLRedirect": "tls", "ingressDefaultHTTPS": false, "publicPorts": object{"https": 8443}}, func(s *site) func() {
		s.certificate("own", s.host)
		withTLS(s.rules(nil, rule(s.host, prefix("/", "a")), rule("plain."+s.host, prefix("/", "a"))), "own", s.host)
		withTLS(s.ingress(nginx("ssl-redirect", "false"), prefix("/off", "b")), "own", s.host)
		return func() {
			s.get("/p?q").redirects(308, "https://"+s.host+":8443/p?q")
			s.get("/").tls().reaches("a")
			s.get("/off").reaches("b")
			s.get("/").host("plain." + s.host).reaches("a")
			s.get("/").host("plain." + s.host).tls().gets(404)
		}
	})
}
