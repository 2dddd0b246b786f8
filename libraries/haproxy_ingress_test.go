package libraries_test

import (
	"bufio"
	"crypto/sha1"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
)

var haproxyIngressScenarios = map[string]scenario{
	"address lists":      addressLists(haproxyIngress, "allowlist-source-range", "whitelist-source-range", "denylist-source-range"),
	"proxy protocol":     proxyProtocol(haproxyIngress, "proxy-protocol", "v1", "v2"),
	"body size":          bodySize(haproxyIngress),
	"cors":               cors(haproxyIngress, "cors-enable", "86400"),
	"hsts":               hsts(haproxyIngress, "max-age=15768000"),
	"app-root and alias": appRootAndAlias(haproxyIngress),
	"exceptions in address lists": func(s *site) func() {
		s.ingress(haproxyIngress("allowlist-source-range", "!127.0.1.0/25,127.0.0.0/16"))
		s.ingress(haproxyIngress("denylist-source-range", "127.0.0.0/8,!127.0.0.2"), prefix("/deny", "a"))
		return func() {
			s.get("/").from("127.0.1.128").reaches("a")
			s.get("/").from("127.0.1.127").gets(403)
			s.get("/deny").gets(403)
			s.get("/deny").from("127.0.0.2").reaches("a")
		}
	},
	"timeouts": func(s *site) func() {
		s.ingress(haproxyIngress("timeout-server", "200ms"))
		s.ingress(haproxyIngress("timeout-tunnel", "200ms"), prefix("/tunnel", "a"))
		return func() {
			s.get("/").header("X-Hang", "1").gets(504)
			s.closesIdleTunnel("/tunnel")
		}
	},
	"queue and connection limit": func(s *site) func() {
		hold := s.hold()
		s.ingress(haproxyIngress("maxconn-server", "1", "timeout-queue", "100ms", "limit-connections", "1"), prefix("/", "slow"))
		return func() {
			hold(s.get("/"), func() {
				s.get("/").gets(429)
				s.get("/").from("127.0.0.2").gets(503)
			})
		}
	},
	"balancing": func(s *site) func() {
		s.pair()
		s.ingress(haproxyIngress("balance-algorithm", "source", "initial-weight", "100"), prefix("/", "pair"))
		s.ingress(haproxyIngress("initial-weight", "0"), prefix("/drained", "pair"))
		return func() {
			assert.Len(s.t, s.get("/").tally(6), 1)
			s.get("/drained").gets(503)
		}
	},
	"health checks": func(s *site) func() {
		s.sickService()
		s.ingress(haproxyIngress("health-check-uri", "/health", "backend-check-interval", "500ms", "health-check-rise-count", "1", "health-check-fall-count", "2"), prefix("/", "sick"))
		s.ingress(haproxyIngress("health-check-port", fmt.Sprint(deadAddress(s.t).Port()), "health-check-interval", "500ms"), prefix("/port", "a"))
		return func() {
			s.avoidsTheSick()
			eventually(s.t, "the check of the closed port fails", func() bool { return s.get("/port").send().StatusCode == http.StatusServiceUnavailable })
			s.configures(" fall 2 inter 500 rise 1")
		}
	},
	"agent checks": func(s *site) func() {
		agent := serveTCP(s.t, func(conn net.Conn, r *bufio.Reader) {
			if line, _ := r.ReadString('\n'); line == "how are you?\n" {
				_, _ = io.WriteString(conn, "drain\n")
			}
		})
		s.ingress(haproxyIngress("agent-check-port", fmt.Sprint(agent.Port()), "agent-check-addr", "127.0.0.1", "agent-check-interval", "500ms", "agent-check-send", `how are you?\n`))
		return func() {
			eventually(s.t, "the agent has drained the server", func() bool { return s.get("/").send().StatusCode == http.StatusServiceUnavailable })
		}
	},
	"affinity": func(s *site) func() {
		s.pair()
		sticky := haproxyIngress("affinity", "cookie", "session-cookie-name", "id")
		s.ingress(sticky.and(haproxyIngress("session-cookie-domain", s.host, "session-cookie-same-site", "true", "session-cookie-dynamic", "true")), prefix("/", "pair"))
		s.ingress(sticky.and(haproxyIngress("session-cookie-keywords", "indirect", "session-cookie-preserve", "true")), prefix("/preserve", "pair"))
		s.ingress(sticky.and(haproxyIngress("session-cookie-strategy", "prefix")), prefix("/prefix", "pair"))
		return func() {
			assert.Regexp(s.t, "; path=/; domain="+s.host+"; SameSite=None; HttpOnly; Secure$", s.sticks("/", "id").Raw)
			s.get("/preserve").header("X-Respond-With", "Set-Cookie: id=own").send().with("Set-Cookie", "id=own")
			assert.Regexp(s.t, "^id=[0-9a-f]+~own$", s.get("/prefix").header("X-Respond-With", "Set-Cookie: id=own").send().Header.Get("Set-Cookie"))
		}
	},
	"TLS to the backend": func(s *site) func() {
		s.secureService()
		s.certificate("client")
		verified := haproxyIngress("secure-backends", "true", "secure-verify-ca-secret", "server", "secure-verify-hostname", "secure.test")
		s.ingress(verified.and(haproxyIngress("secure-crt-secret", "client", "secure-sni", "secure.test",
			"ssl-cipher-suites-backend", "TLS_CHACHA20_POLY1305_SHA256")), prefix("/", "secure"))
		s.ingress(verified.and(haproxyIngress("secure-verify-hostname", "wrong.test", "timeout-connect", "300ms")), prefix("/wrong", "secure"))
		s.ingress(haproxyIngress("backend-protocol", "h2-ssl", "secure-sni", "host"), prefix("/h2", "secure"))
		return func() {
			got := s.get("/").reaches("secure").Seen
			assert.Equal(s.t, []string{"secure.test", "client", "TLS_CHACHA20_POLY1305_SHA256"}, []string{got.SNI, got.ClientName, got.Cipher})
			s.get("/wrong").gets(503)
			got = s.get("/h2").reaches("secure").Seen
			assert.Equal(s.t, []string{s.host, "HTTP/2.0"}, []string{got.SNI, got.Proto})
		}
	},
	"path types": func(s *site) func() {
		for _, kind := range []string{"begin", "exact", "prefix"} {
			s.ingress(haproxyIngress("path-type", kind), specific("/"+kind+".", "a"))
		}
		s.ingress(haproxyIngress("path-type", "regex"), specific("/r[0-9]+$", "a"), prefix("/p[0-9]", "a"))
		return func() {
			for path, status := range map[string]int{
				"/BEGIN.x": 200, "/beginx": 404, "/exact.": 200, "/exact./x": 404, "/prefix./x": 200, "/prefix.x": 404, "/r12": 200, "/R12": 404, "/p1": 404,
			} {
				assert.Equal(s.t, status, s.get(path).send().StatusCode, path)
			}
		}
	},
	"alias by expression": func(s *site) func() {
		s.ingress(haproxyIngress("server-alias-regex", `^[a-z]+\.alias\.`+s.ns+`\.test$`))
		s.rules(nil, rule("named.alias."+s.host, prefix("/", "b")))
		return func() {
			s.get("/").host("any.alias." + s.host).reaches("a")
			s.get("/").host("named.alias." + s.host).reaches("b")
			s.get("/").host("1.alias." + s.host).gets(404)
		}
	},
	"rewrite-target": func(s *site) func() {
		s.ingress(haproxyIngress("rewrite-target", "/"), prefix("/abc", "a"))
		s.ingress(haproxyIngress("rewrite-target", "/y"), prefix("/def/", "a"), prefix("/", "a"))
		return func() {
			for from, to := range map[string]string{"/abc": "/", "/abc/": "/", "/abc/x?q": "/x?q", "/def": "/y", "/def/": "/y/", "/def/x": "/y/x", "/x": "/y/x"} {
				s.get(from).reaches("a").at(to)
			}
		}
	},
	"headers": func(s *site) func() {
		s.ingress(haproxyIngress("headers", "X-One: a: b\nX-Two %[namespace] %[src]", "proxy-body-size", "unlimited"))
		for _, mode := range []string{"add", "update", "ignore", "ifmissing"} {
			s.ingress(haproxyIngress("forwardfor", mode), prefix("/"+mode, "a"))
		}
		return func() {
			s.get("/").reaches("a").carrying("X-One", "a: b").carrying("X-Two", s.ns+" %[src]")
			for mode, want := range map[string][2]string{
				"add": {"127.0.0.1", "127.0.0.1"}, "update": {"127.0.0.1", "192.0.2.1, 127.0.0.1"}, "ignore": {"", "192.0.2.1"}, "ifmissing": {"127.0.0.1", "192.0.2.1"},
			} {
				s.get("/"+mode).reaches("a").carrying("X-Forwarded-For", want[0])
				s.get("/"+mode).header("X-Forwarded-For", "192.0.2.1").reaches("a").carrying("X-Forwarded-For", want[1])
			}
		}
	},
	"redirects": func(s *site) func() {
		s.certificate("own")
		withTLS(s.ingress(haproxyIngress("ssl-redirect", "true", "ssl-redirect-code", "301"), prefix("/tls", "a")), "own", s.host)
		s.ingress(haproxyIngress("redirect-to", "https://new.test/", "redirect-to-code", "307"), prefix("/to", "a"))
		s.ingress(haproxyIngress("default-backend-redirect", "https://lost.test/", "default-backend-redirect-code", "303"), prefix("/app", "a"))
		return func() {
			s.get("/tls").redirects(301, "https://"+s.host+"/tls")
			s.get("/to/x").redirects(307, "https://new.test/")
			s.get("/app").reaches("a")
			s.get("/other").redirects(303, "https://lost.test/")
		}
	},
	"rate limits": func(s *site) func() {
		s.ingress(haproxyIngress("limit-rpm", "2", "limit-whitelist", "127.0.0.2"))
		s.ingress(haproxyIngress("limit-rps", "3"), prefix("/second", "a"))
		return func() {
			s.get("/").limits(2, 30*time.Second, 429)
			assert.Equal(s.t, map[string]int{"a": 5}, s.get("/").from("127.0.0.2").tally(5))
			s.get("/second").limits(3, time.Second/3, 429)
		}
	},
	"basic auth, and no firewall": func(s *site) func() {
		s.secret("users", "auth", "ann:"+bcryptHash)
		s.ingress(haproxyIngress("auth-secret", "users", "auth-realm", "Staff"))
		s.ingress(haproxyIngress("waf", "modsecurity"), prefix("/waf", "a"))
		s.ingress(haproxyIngress("waf", "modsecurity", "waf-mode", "detect"), prefix("/detect", "a"))
		s.reports("UnsupportedAnnotation: .*waf", "InvalidAnnotation: .*waf")
		return func() {
			s.get("/").gets(401).with("WWW-Authenticate", `Basic realm="Staff"`)
			s.get("/").as("ann", password).reaches("a")
			s.get("/waf").gets(403)
			s.get("/detect").reaches("a")
		}
	},
	"external auth": func(s *site) func() {
		s.service("gate", serve(s.t, http.HandlerFunc(gatekeeper)))
		s.ingress(haproxyIngress("auth-url", "svc://gate:80/check"))
		s.ingress(haproxyIngress("auth-url", "svc://gate:80", "auth-method", "*", "auth-signin", "/login?rd=%[path]",
			"auth-headers-request", "cookie", "auth-headers-succeed", "x-auth-*,x-saw,x-asked", "auth-headers-fail", "-"), prefix("/lists", "a"))
		return func() {
			s.get("/").session("odd").gets(418)
			s.get("/").gets(401).with("WWW-Authenticate", "Bearer")
			s.get("/").session("good").header("X-Private", "1").reaches("a").carrying("X-Saw", "1").carrying("X-Auth-Request-Email", "ann@example.test")
			s.get("/lists/x").redirects(302, "/login?rd=/lists/x").with("WWW-Authenticate", "")
			res := s.get("/lists").method("DELETE").session("good").header("X-Private", "1").header("X-Auth-Role", "forged").reaches("a").
				carrying("X-Saw", "").carrying("X-Auth-Role", "").carrying("X-Auth-Request-Email", "ann@example.test").carrying("Set-Cookie", "")
			assert.Regexp(s.t, "^DELETE ", res.Seen.Header.Get("X-Asked"))
		}
	},
	"oauth": func(s *site) func() {
		s.service("gate", serve(s.t, http.HandlerFunc(gatekeeper)))
		s.ingress(haproxyIngress("oauth", "oauth2_proxy", "oauth-uri-prefix", "/sso", "oauth-headers", "X-Auth-Request-Email"), prefix("/", "a"), prefix("/sso", "gate"))
		// Here an app that says 200 to everything stands where oauth2-proxy should.
		s.rules(haproxyIngress("oauth", "oauth2_proxy"), rule("gateless."+s.host, prefix("/app", "a")))
		s.rules(nil, rule("gateless."+s.host, prefix("/", "b")))
		return func() {
			s.get("/x").redirects(302, "/sso/start?rd=%2Fx")
			s.get("/sso/start").reaches("sign-in")
			s.get("/x").session("good").reaches("a").carrying("X-Auth-Request-Email", "ann@example.test")
			s.get("/app").host("gateless." + s.host).session("good").gets(302)
		}
	},
	"client certificates": func(s *site) func() {
		good := s.client("good")
		s.ingress(haproxyIngress("auth-tls-secret", "good", "auth-tls-cert-header", "true", "auth-tls-cn-header", "X-Who",
			"auth-tls-match-subject", "^CN=good$", "auth-tls-error-page", "https://help.test/"))
		s.ingress(haproxyIngress("auth-tls-secret", "good", "auth-tls-verify-client", "optional"), prefix("/optional", "a"))
		s.ingress(haproxyIngress("auth-tls-secret", "good", "auth-tls-match-subject", "other"), prefix("/other", "a"))
		return func() {
			s.get("/").tls(good).reaches("a").carrying("X-Who", "good").carrying("X-Ssl-Client-Cn", "good").carrying("X-Ssl-Client-Dn", "/CN=good").
				carrying("X-Ssl-Client-Cert", base64.StdEncoding.EncodeToString(good.Certificate[0])).
				carrying("X-Ssl-Client-Sha1", fmt.Sprintf("%X", sha1.Sum(good.Certificate[0])))
			s.get("/").tls().redirects(302, "https://help.test/")
			s.get("/optional").tls().header("X-Ssl-Client-Cn", "forged").reaches("a").carrying("X-Ssl-Client-Cn", "")
			s.get("/other").tls(good).gets(403)
		}
	},
	"raw configuration": func(s *site) func() {
		s.ingress(haproxyIngress("config-global", "set-var proc.raw str(global)", "config-defaults", "timeout tarpit 77s",
			"config-frontend", "http-request set-header X-Frontend %[var(proc.raw)] if { hdr(host) "+s.host+" }", "config-backend", "http-request set-header X-Backend 1"))
		return func() {
			s.get("/").reaches("a").carrying("X-Frontend", "global").carrying("X-Backend", "1")
			defaults, _, _ := strings.Cut(s.proxy.out.Config.String(), "defaults http-backend")
			assert.Contains(s.t, defaults, "    timeout tarpit 77s\n")
		}
	},
}
