package libraries_test

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/stretchr/testify/assert"
)

// proxyProtocol tests an annotation's values for the two versions of the PROXY protocol.
func proxyProtocol(vendor func(...string) notes, name, v1, v2 string) scenario {
	return func(s *site) func() {
		// The app answers with the first bytes that it gets.
		s.service("raw", serveTCP(s.t, func(conn net.Conn, r *bufio.Reader) {
			start, _ := r.Peek(20)
			_, _ = fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: %d\r\n\r\n%s", len(start), bytes.Clone(start))
			_, _ = io.Copy(io.Discard, r)
		}))
		s.ingress(vendor(name, v1), prefix("/1", "raw"))
		s.ingress(vendor(name, v2), prefix("/2", "raw"))
		return func() {
			assert.Equal(s.t, "PROXY TCP4 127.0.0.7", s.get("/1").from("127.0.0.7").send().Text)
			assert.Regexp(s.t, "(?s)^\r\n\r\n\x00\r\nQUIT\n.*\x7f\x00\x00\x07$", s.get("/2").from("127.0.0.7").send().Text)
		}
	}
}

// sickService adds the Service "sick", whose second endpoint serves everything but /health.
func (s *site) sickService() {
	s.service("sick", serve(s.t, echo("well")), serve(s.t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/health" {
			w.WriteHeader(http.StatusInternalServerError)
		}
		echo("sick")(w, r)
	})))
}

func (s *site) avoidsTheSick() {
	eventually(s.t, "only the healthy endpoint answers", func() bool { return s.get("/").tally(4)["well"] == 4 })
}

var haproxytechScenarios = map[string]scenario{
	"address lists":  addressLists(haproxytech, "allow-list", "whitelist", "deny-list"),
	"proxy protocol": proxyProtocol(haproxytech, "send-proxy-protocol", "proxy-v1", "proxy-v2"),
	"blacklist": func(s *site) func() {
		s.ingress(haproxytech("blacklist", "127.0.0.2"))
		return func() {
			s.get("/").reaches("a")
			s.get("/").from("127.0.0.2").gets(403)
		}
	},
	"timeouts": func(s *site) func() {
		s.ingress(haproxytech("timeout-server", "200ms", "timeout-connect", "1m30s"))
		s.ingress(haproxytech("timeout-tunnel", "200"), prefix("/tunnel", "a"))
		return func() {
			s.get("/").header("X-Hang", "1").gets(504)
			s.closesIdleTunnel("/tunnel")
			s.configures("timeout connect 90000ms")
		}
	},
	"queue": func(s *site) func() {
		hold := s.hold()
		s.ingress(haproxytech("pod-maxconn", "1", "timeout-queue", "100ms"), prefix("/", "slow"))
		return func() { hold(s.get("/"), func() { s.get("/").gets(503) }) }
	},
	"balancing": func(s *site) func() {
		s.pair()
		s.ingress(haproxytech("load-balance", "hdr(X-User)"), prefix("/", "pair"))
		s.ingress(haproxytech("cookie-persistence", "sticky"), prefix("/cookie", "pair"))
		s.ingress(haproxytech("cookie-persistence-no-dynamic", "fixed"), prefix("/fixed", "pair"))
		return func() {
			assert.Len(s.t, s.get("/").header("X-User", "ann").tally(6), 1)
			assert.Regexp(s.t, "^sticky=[0-9a-f]+; path=/$", s.sticks("/cookie", "sticky").Raw)
			s.sticks("/fixed", "fixed")
		}
	},
	"health checks": func(s *site) func() {
		s.sickService()
		s.ingress(haproxytech("check", "true", "check-http", `GET /health HTTP/1.1\r\nHost:\ app.test`, "check-interval", "500ms"), prefix("/", "sick"))
		return s.avoidsTheSick
	},
	"TLS to the backend": func(s *site) func() {
		s.secureService()
		s.certificate("client")
		s.ingress(haproxytech("server-ssl", "true", "server-proto", "h2"), prefix("/", "secure"))
		s.ingress(haproxytech("server-ca", s.ns+"/server", "server-crt", "client"), prefix("/mutual", "secure"))
		s.ingress(haproxytech("server-ca", "client", "timeout-connect", "300ms"), prefix("/stranger", "secure"))
		return func() {
			assert.Equal(s.t, "HTTP/2.0", s.get("/").reaches("secure").Seen.Proto)
			assert.Equal(s.t, "client", s.get("/mutual").reaches("secure").Seen.ClientName)
			s.get("/stranger").gets(503)
		}
	},
	"raw configuration stays with its Ingress": func(s *site) func() {
		s.ingress(haproxytech("backend-config-snippet", "http-request set-header X-Raw 1\nhttp-response set-header X-Raw 2\n"), prefix("/raw", "a"))
		s.ingress(nil)
		return func() {
			s.get("/raw").reaches("a").carrying("X-Raw", "1").with("X-Raw", "2")
			s.get("/").reaches("a").carrying("X-Raw", "")
		}
	},
	"redirects": func(s *site) func() {
		s.ingress(haproxytech("ssl-redirect", "true"))
		s.ingress(haproxytech("ssl-redirect", "true", "ssl-redirect-code", "301", "ssl-redirect-port", "8443"), prefix("/port", "a"))
		s.ingress(haproxytech("request-redirect", "new.test:81"), prefix("/host", "a"))
		s.ingress(haproxytech("request-redirect", "https://new.test", "request-redirect-code", "303"), prefix("/url", "a"))
		return func() {
			s.get("/p?q").redirects(302, "https://"+s.host+"/p?q")
			s.get("/port").redirects(301, "https://"+s.host+":8443/port")
			s.get("/host?q").redirects(302, "http://new.test:81/host?q")
			s.get("/url").redirects(303, "https://new.test/url")
		}
	},
	"path-rewrite": func(s *site) func() {
		s.ingress(haproxytech("path-rewrite", "/fixed"), prefix("/all", "a"))
		s.ingress(haproxytech("path-rewrite", "/foo/(.*) /\\1\n(.*) /bar\\1"), prefix("/foo", "a"))
		return func() {
			s.get("/all/x?q").reaches("a").at("/fixed?q")
			s.get("/foo/x").reaches("a").at("/bar/x")
			s.get("/foo").reaches("a").at("/bar/foo")
		}
	},
	"headers arrive intact": func(s *site) func() {
		s.ingress(haproxytech("set-host", "inner.test", "forwarded-for", "false",
			"request-set-header", "X-One %[src] $HOME #{x} \\n\nX-Two \"a b\"",
			"response-set-header", `Content-Security-Policy "frame-ancestors 'self' https://x"`))
		s.ingress(haproxytech("request-set-header", "Content-Length 0"), prefix("/framing", "a"))
		s.reports("InvalidAnnotation: .*Content-Length")
		return func() {
			s.get("/").header("X-Two", "mine").header("X-Respond-With", "Content-Security-Policy: none").reaches("a").
				carrying("Host", "inner.test").carrying("X-One", `%[src] $HOME #{x} \n`).carrying("X-Two", "a b").carrying("X-Forwarded-For", "").
				with("Content-Security-Policy", "frame-ancestors 'self' https://x")
			assert.EqualValues(s.t, 9, s.get("/framing").post(9).reaches("a").Seen.BodyLength)
		}
	},
	"captures": func(s *site) func() {
		s.ingress(haproxytech("request-capture", "hdr(X-Tenant)\ncookie(c)\nmethod\nenv(HOME)", "request-capture-len", "4"))
		s.reports(`InvalidAnnotation: .*env\(HOME\)`)
		return func() {
			assert.Equal(s.t, "acme|1|GET", s.get("/").header("X-Tenant", "acme-corp").header("Cookie", "c=1").logged()["captures"])
		}
	},
	"src-ip-header": func(s *site) func() {
		s.ingress(haproxytech("src-ip-header", "True-Client-IP", "allow-list", "192.0.2.0/24"))
		s.ingress(nil, prefix("/other", "a"))
		return func() {
			s.get("/").header("True-Client-Ip", "192.0.2.1").reaches("a").carrying("X-Forwarded-For", "192.0.2.1")
			s.get("/").gets(403)
			s.get("/other").header("True-Client-Ip", "192.0.2.1").reaches("a").carrying("X-Forwarded-For", "127.0.0.1")
		}
	},
	"cors": func(s *site) func() {
		s.ingress(haproxytech("cors-enable", "true"))
		s.ingress(haproxytech("cors-enable", "true", "cors-allow-origin", `https://(a|b)\.test`, "cors-allow-methods", "GET", "cors-allow-headers", "X-One",
			"cors-allow-credentials", "true", "cors-max-age", "1m", "cors-respond-to-options", "true"), prefix("/list", "a"))
		return func() {
			s.get("/").method("OPTIONS").reaches("a").with("Access-Control-Allow-Origin", "*").with("Access-Control-Max-Age", "5")
			s.get("/list").method("OPTIONS").header("Origin", "https://b.test").gets(204).with("Access-Control-Allow-Origin", "https://b.test").
				with("Access-Control-Allow-Methods", "GET").with("Access-Control-Allow-Headers", "X-One").
				with("Access-Control-Allow-Credentials", "true").with("Access-Control-Max-Age", "60")
			s.get("/list").header("Origin", "https://b.test.evil").reaches("a").with("Access-Control-Allow-Origin", "")
		}
	},
	"basic auth": func(s *site) func() {
		s.secret("users", "ann", sha512Hash)
		s.ingress(haproxytech("auth-type", "basic-auth", "auth-secret", s.ns+"/users", "auth-realm", "Staff"))
		s.ingress(haproxytech("auth-type", "basic-auth"), prefix("/broken", "a"))
		s.reports("InvalidAnnotation: .*auth-secret is missing")
		return func() {
			s.get("/").gets(401).with("WWW-Authenticate", `Basic realm="Staff"`)
			s.get("/").as("ann", password).reaches("a")
			s.get("/broken").as("ann", password).gets(403)
		}
	},
	"rate limit": func(s *site) func() {
		s.ingress(haproxytech("rate-limit-requests", "3", "rate-limit-period", "1h", "rate-limit-status-code", "429", "rate-limit-whitelist", "127.0.0.2"))
		s.ingress(haproxytech("rate-limit-requests", "2"), prefix("/default", "a"))
		return func() {
			s.get("/").limits(3, 20*time.Minute, 429)
			assert.Equal(s.t, map[string]int{"a": 5}, s.get("/").from("127.0.0.2").tally(5))
			s.get("/default").limits(2, time.Second/2, 403)
		}
	},
}
