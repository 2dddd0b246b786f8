package libraries_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/internal/haproxytest"
)

// sticks checks that the Service "pair" sets a cookie that then holds the client, and gives that cookie.
func (s *site) sticks(path, name string) *http.Cookie {
	s.t.Helper()
	first := s.get(path).send()
	require.Len(s.t, first.Cookies(), 1)
	cookie := first.Cookies()[0]
	assert.Equal(s.t, name, cookie.Name)
	assert.Equal(s.t, map[string]int{first.Seen.App: 4}, s.get(path).header("Cookie", name+"="+cookie.Value).tally(4))
	assert.Len(s.t, s.get(path).tally(4), 2)
	return cookie
}

// closesIdleTunnel waits for much less than the default of an hour.
func (s *site) closesIdleTunnel(path string) {
	_, err := s.get(path).upgrade().reader.ReadByte()
	assert.ErrorIs(s.t, err, io.EOF)
}

// secureService adds the Service "secure", with a certificate for secure.test in the Secret "server".
func (s *site) secureService() {
	cert, key := s.certificate("server", "secure.test")
	s.service("secure", serveTLS(s.t, cert, key, echo("secure")))
}

// cors tests the cors-* annotations that two vendors share.
func cors(vendor func(...string) notes, enable, defaultAge string) scenario {
	return func(s *site) func() {
		s.ingress(vendor(enable, "true"))
		s.ingress(vendor(enable, "true", "cors-allow-origin", "https://app.test, https://*.sub.test:8443", "cors-allow-methods", "GET, PUT",
			"cors-allow-headers", "X-One,X-Two", "cors-expose-headers", "X-Three", "cors-allow-credentials", "false", "cors-max-age", "60"), prefix("/list", "a"))
		s.ingress(vendor(enable, "true", "cors-allow-origin", "app.test"), prefix("/bad", "a"))
		s.reports("InvalidAnnotation: .*cors-allow-origin")
		return func() {
			const origin = "Access-Control-Allow-Origin"
			s.get("/").method("OPTIONS").header("Origin", "https://x.test").gets(204).with(origin, "*").
				with("Access-Control-Allow-Credentials", "true").with("Access-Control-Max-Age", defaultAge)
			s.get("/list").method("OPTIONS").header("Origin", "https://app.test").gets(204).with(origin, "https://app.test").
				with("Access-Control-Allow-Methods", "GET, PUT").with("Access-Control-Allow-Headers", "X-One,X-Two").
				with("Access-Control-Allow-Credentials", "").with("Access-Control-Max-Age", "60")
			s.get("/list").header("Origin", "https://x.sub.test:8443").reaches("a").with(origin, "https://x.sub.test:8443").
				with("Access-Control-Expose-Headers", "X-Three").with("Vary", "Origin")
			for _, stranger := range []string{"https://app.test.evil", "https://appxtest", "https://x.y.sub.test:8443", "http://app.test"} {
				s.get("/list").header("Origin", stranger).reaches("a").with(origin, "")
			}
			s.get("/bad").header("Origin", "https://x.test").reaches("a").with(origin, "")
		}
	}
}

func hsts(vendor func(...string) notes, byDefault string) scenario {
	return func(s *site) func() {
		s.ingress(vendor("hsts", "true"))
		s.ingress(vendor("hsts-max-age", "60", "hsts-include-subdomains", "true", "hsts-preload", "true"), prefix("/all", "a"))
		return func() {
			s.get("/").tls().reaches("a").with("Strict-Transport-Security", byDefault)
			s.get("/all").tls().reaches("a").with("Strict-Transport-Security", "max-age=60; includeSubDomains; preload")
			s.get("/").reaches("a").with("Strict-Transport-Security", "")
		}
	}
}

func appRootAndAlias(vendor func(...string) notes) scenario {
	return func(s *site) func() {
		s.certificate("own")
		withTLS(s.ingress(vendor("app-root", "/app", "server-alias", "one."+s.host+", two."+s.host, "ssl-redirect", "false"), prefix("/app", "a")), "own", s.host)
		return func() {
			s.get("/").redirects(302, "http://"+s.host+"/app")
			s.get("/app").reaches("a")
			s.get("/app").host("two." + s.host).tls().reaches("a").under("own")
			s.get("/").host("one."+s.host).redirects(302, "http://one."+s.host+"/app")
		}
	}
}

func bodySize(vendor func(...string) notes) scenario {
	return func(s *site) func() {
		s.ingress(vendor("proxy-body-size", "1k"))
		s.ingress(vendor("proxy-body-size", "100K"), prefix("/large", "a"))
		s.ingress(vendor("proxy-body-size", "0"), prefix("/any", "a"))
		return func() {
			s.get("/").reaches("a")
			for _, r := range []request{s.get("/"), s.get("/").withoutLength(), s.get("/").withoutLength().h2()} {
				assert.EqualValues(s.t, 1024, r.post(1024).reaches("a").Seen.BodyLength)
				r.post(1025).gets(413)
			}
			s.get("/large").post(102400).reaches("a")
			// Only the head is sent: a client that is still writing may miss the refusal.
			assert.Equal(s.t, 413, s.get("/large").announcing(102401))
			s.get("/any").post(2 << 20).reaches("a")
		}
	}
}

var nginxScenarios = map[string]scenario{
	"body size": bodySize(nginx),
	"bad values cost only themselves": func(s *site) func() {
		s.ingress(nginx("proxy-body-size", "unlimited", "proxy-read-timeout", "", "upstream-vhost", "$nonesuch", "x-forwarded-prefix", "/kept",
			"configuration-snippet", "more_set_headers 'a: b';", "misspelt", "x"))
		s.reports(`InvalidAnnotation: .*proxy-body-size must be .*"unlimited"; it is ignored`, "InvalidAnnotation: .*proxy-read-timeout",
			`InvalidAnnotation: .*\$nonesuch`, "UnsupportedAnnotation: .*configuration-snippet", "UnknownAnnotation: .*misspelt")
		return func() { s.get("/").reaches("a").carrying("X-Forwarded-Prefix", "/kept") }
	},
	"redirect to HTTPS": func(s *site) func() {
		s.certificate("own")
		withTLS(s.ingress(nginx("ssl-redirect", "true")), "own", s.host)
		silent := withTLS(s.ingress(nginx("proxy-body-size", "1m"), prefix("/silent", "a")), "own", s.host)
		s.rules(nginx("ssl-redirect", "true"), rule("plain."+s.host, prefix("/", "a")))
		s.rules(nginx("force-ssl-redirect", "true"), rule("forced."+s.host, prefix("/", "a")))
		s.reports("^"+metadata(silent)["name"].(string)+" DefaultDiffers", "AnnotationDiffers: .*not under spec.tls")
		return func() {
			s.get("/p?q").host(s.host+":8080").redirects(308, "https://"+s.host+"/p?q")
			s.get("/p").header("X-Forwarded-Proto", "https").redirects(308, "https://"+s.host+"/p")
			s.get("/p?q").tls().reaches("a")
			s.get("/silent").reaches("a")
			s.get("/").host("plain." + s.host).reaches("a")
			s.get("/").host("forced."+s.host).redirects(308, "https://forced."+s.host+"/")
		}
	},
	"rewrite-target": func(s *site) func() {
		s.ingress(nginx("rewrite-target", "/$2", "x-forwarded-prefix", "/something"), specific("/something(/|$)(.*)", "a"))
		s.ingress(nginx("rewrite-target", "/fixed"), prefix("/whole", "a"))
		s.ingress(nginx("rewrite-target", "/$3/${2}x"), specific("/optional(-a)?/([a-z]+)/(.*)", "a"))
		s.ingress(nginx("rewrite-target", "/index.php?page=$1"), specific("/query/(.*)", "a"))
		s.ingress(nginx("rewrite-target", "/static/$1"), specific("/files(.*)", "a"))
		s.ingress(nginx("rewrite-target", "https://other.test/$1"), specific("/away/(.*)", "a"))
		return func() {
			for from, to := range map[string]string{
				"/something": "/", "/something/": "/", "/something/new?q=1": "/new?q=1", "/SOMETHING/New": "/New", "/something/a%20b%3F": "/a%20b%3F",
				"/whole/x": "/fixed", "/wholesale": "/fixed", "/optional/b/c": "/c/bx", "/optional-a/b/c": "/c/bx",
				"/query/7": "/index.php?page=7", "/query/7?a=b": "/index.php?page=7&a=b",
			} {
				s.get(from).reaches("a").at(to)
			}
			s.get("/query/7?a=b").tls().h2().reaches("a").at("/index.php?page=7&a=b").carrying("Host", s.host)
			s.get("/something/x").reaches("a").carrying("X-Forwarded-Prefix", "/something")
			s.get("/somethingelse").gets(404)
			s.get("/files../secret").gets(400)
			s.get("/away/x?q").redirects(302, "https://other.test/x?q")
		}
	},
	"use-regex": func(s *site) func() {
		s.service("c", serve(s.t, echo("c")))
		s.ingress(nginx("use-regex", "true"), specific("/foo/.*", "a"), specific("/foo/bar/[0-9]{3}", "b"), specific("/(?!api)[a-z]+!", "b"), specific("/broken(", "b"), specific("/zzz|.*y$", "b"))
		s.ingress(nil, prefix("/", "c"), prefix("/foo/longer/prefix", "c"), exact("/foo/x", "c"))
		s.rules(nil, rule("other."+s.host, prefix("/", "a")))
		s.reports("InvalidPath: .*broken")
		return func() {
			for path, app := range map[string]string{
				"/foo/1": "a", "/FOO/1": "a", "/foo/bar/123/more": "b", "/foo/bar/12": "a", "/x/foo/1": "c",
				"/web!": "b", "/api!": "c", "/foo/longer/prefix/1": "c", "/foo/x": "c", "/y": "b",
			} {
				s.get(path).reaches(app)
			}
			s.get("/y").host("other." + s.host).reaches("a")
		}
	},
	"timeouts": func(s *site) func() {
		s.ingress(nginx("proxy-read-timeout", "1", "proxy-send-timeout", "1", "proxy-connect-timeout", "7"))
		return func() {
			start := time.Now()
			s.get("/").header("X-Hang", "1").gets(504)
			assert.GreaterOrEqual(s.t, time.Since(start), 900*time.Millisecond, "a bare number is seconds")
			s.configures("timeout connect 7000ms")
		}
	},
	"backend-protocol": func(s *site) func() {
		s.secureService()
		for protocol, service := range map[string]string{"HTTP": "a", "GRPC": "a", "HTTPS": "secure", "GRPCS": "secure"} {
			s.ingress(nginx("backend-protocol", protocol), prefix("/"+protocol, service))
		}
		return func() {
			for path, want := range map[string]string{"/HTTP": "a HTTP/1.1", "/GRPC": "a HTTP/2.0", "/GRPCS": "secure HTTP/2.0"} {
				got := s.get(path).send().Seen
				assert.Equal(s.t, want, got.App+" "+got.Proto)
			}
			s.get("/HTTPS").reaches("secure")
		}
	},
	"proxy-ssl": func(s *site) func() {
		s.secureService()
		s.certificate("stranger")
		verified := nginx("backend-protocol", "HTTPS", "proxy-ssl-secret", s.ns+"/server", "proxy-ssl-verify", "on", "proxy-next-upstream", "off")
		s.ingress(verified.and(nginx("proxy-ssl-name", "secure.test", "proxy-ssl-server-name", "on",
			"proxy-ssl-protocols", "TLSv1.2", "proxy-ssl-ciphers", "ECDHE-ECDSA-CHACHA20-POLY1305:!aNULL")), prefix("/", "secure"))
		s.ingress(verified, prefix("/nameless", "secure"))
		s.ingress(verified.and(nginx("proxy-ssl-name", "wrong.test")), prefix("/name", "secure"))
		s.ingress(verified.and(nginx("proxy-ssl-secret", "stranger")), prefix("/authority", "secure"))
		s.ingress(verified.and(nginx("proxy-ssl-secret", "absent")), prefix("/absent", "secure"))
		s.ingress(verified.and(nginx("proxy-ssl-ciphers", "NONESUCH")), prefix("/ciphers", "secure"))
		s.reports("UnusableSecret", "InvalidAnnotation: .*ciphers")
		return func() {
			got := s.get("/").reaches("secure").Seen
			assert.Equal(s.t, []string{"secure.test", "server", tls.CipherSuiteName(tls.TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256)}, []string{got.SNI, got.ClientName, got.Cipher})
			s.get("/nameless").reaches("secure")
			s.get("/name").gets(503)
			s.get("/authority").gets(503)
			s.get("/absent").gets(403)
			s.get("/ciphers").gets(403)
		}
	},
	"cors":               cors(nginx, "enable-cors", "1728000"),
	"hsts":               hsts(nginx, "max-age=31536000; includeSubDomains"),
	"app-root and alias": appRootAndAlias(nginx),
	"affinity": func(s *site) func() {
		s.pair()
		s.ingress(nginx("affinity", "cookie"), prefix("/plain", "pair"))
		s.ingress(nginx("affinity", "cookie", "affinity-mode", "persistent", "session-cookie-name", "route", "session-cookie-path", "/", "session-cookie-domain", s.host,
			"session-cookie-max-age", "600", "session-cookie-expires", "86400", "session-cookie-samesite", "Strict", "session-cookie-secure", "true"), prefix("/all", "pair"))
		return func() {
			assert.Regexp(s.t, "^INGRESSCOOKIE=[0-9a-f]+; Path=/plain; HttpOnly$", s.sticks("/plain", "INGRESSCOOKIE").Raw)
			assert.True(s.t, s.get("/plain").tls().send().Cookies()[0].Secure)
			cookie := s.sticks("/all", "route")
			assert.Regexp(s.t, "; Path=/; Domain="+s.host+"; Expires=.*; Max-Age=600; SameSite=Strict; Secure; HttpOnly$", cookie.Raw)
			assert.WithinDuration(s.t, time.Now().Add(24*time.Hour), cookie.Expires, time.Hour)
		}
	},
	"balancing": func(s *site) func() {
		s.pair()
		s.ingress(nginx("upstream-hash-by", "$arg_user-$http_x_tenant"), prefix("/", "pair"))
		return func() {
			apps := map[string]bool{}
			for user := range 40 {
				app := s.get(fmt.Sprint("/a?user=", user)).send().Seen.App
				s.get(fmt.Sprint("/b?x&user=", user)).reaches(app)
				apps[app] = true
			}
			assert.Len(s.t, apps, 2)
		}
	},
	"retries": func(s *site) func() {
		s.service("flaky", serve(s.t, echo("good")), serve(s.t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) })))
		s.ingress(nginx("proxy-next-upstream", "error timeout http_502", "proxy-next-upstream-tries", "2"), prefix("/", "flaky"))
		s.ingress(nginx("proxy-next-upstream", "http_502 non_idempotent", "proxy-request-buffering", "on"), prefix("/any", "flaky"))
		s.ingress(nginx("proxy-next-upstream", "http_502", "proxy-next-upstream-tries", "1", "proxy-request-buffering", "off"), prefix("/once", "flaky"))
		return func() {
			assert.Equal(s.t, map[string]int{"good": 4}, s.get("/").tally(4))
			assert.Equal(s.t, map[string]int{"good": 2, "502": 2}, s.get("/").post(5).tally(4))
			assert.Equal(s.t, map[string]int{"good": 4}, s.get("/any").post(5).tally(4))
			assert.Equal(s.t, map[string]int{"good": 2, "502": 2}, s.get("/once").tally(4))
		}
	},
	"unbuffered requests": func(s *site) func() {
		arrived := make(chan bool, 1)
		s.service("eager", serve(s.t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { arrived <- true })))
		s.ingress(nginx("proxy-request-buffering", "off"), prefix("/", "eager"))
		return func() {
			conn, err := s.get("/").dial(s.t.Context(), "tcp", s.proxy.http)
			require.NoError(s.t, err)
			defer conn.Close()
			_, err = io.WriteString(conn, "POST / HTTP/1.1\r\nHost: "+s.host+"\r\nContent-Length: 9\r\n\r\n")
			require.NoError(s.t, err)
			select {
			case <-arrived:
			case <-time.After(haproxytest.Patience):
				s.t.Error("the request was held until its body should come")
			}
		}
	},
	"redirects": func(s *site) func() {
		s.ingress(nginx("permanent-redirect", "https://new.test$request_uri"), prefix("/permanent", "absent"))
		s.ingress(nginx("permanent-redirect", "https://new.test/", "permanent-redirect-code", "308"), prefix("/308", "a"))
		s.ingress(nginx("temporal-redirect", "https://new.test/%[src]?a=b#c", "permanent-redirect", "/lost"), prefix("/temporal", "a"))
		s.ingress(nginx("temporal-redirect", "/t", "temporal-redirect-code", "307"), prefix("/307", "a"))
		s.rules(nginx("from-to-www-redirect", "true"), rule("www.one-"+s.host, prefix("/", "a")), rule("two-"+s.host, prefix("/", "a")))
		s.reports("UnusableBackend")
		return func() {
			s.get("/permanent/x?q").redirects(301, "https://new.test/permanent/x?q")
			s.get("/308").redirects(308, "https://new.test/")
			s.get("/temporal").redirects(302, "https://new.test/%[src]?a=b#c")
			s.get("/307").redirects(307, "/t")
			s.get("/p?q").host("one-"+s.host).redirects(308, "http://www.one-"+s.host+"/p?q")
			s.get("/").host("www.two-"+s.host).tls().redirects(308, "https://two-"+s.host+"/")
			s.get("/").host("two-" + s.host).reaches("a")
		}
	},
	"headers": func(s *site) func() {
		s.ingress(nginx("upstream-vhost", "$namespace.internal", "proxy-cookie-domain", "inner.test $host", "proxy-cookie-path", "/inner/ /",
			"proxy-redirect-from", "http://inner.test/", "proxy-redirect-to", "$scheme://$host/"))
		return func() {
			s.get("/").tls().h2().reaches("a").carrying("Host", s.ns+".internal").carrying("X-Forwarded-Host", s.host)
			s.get("/").header("X-Respond-With", "Set-Cookie: a=1; Domain=.inner.test; Path=/inner/x").header("X-Respond-With", "Set-Cookie: b=2, c").
				header("X-Respond-With", "Location: http://inner.test/next").reaches("a").
				with("Set-Cookie", "a=1; Domain="+s.host+"; Path=/x | b=2, c").with("Location", "http://"+s.host+"/next")
		}
	},
	"default-backend": func(s *site) func() {
		s.service("empty")
		s.ingress(nginx("default-backend", "b"), prefix("/", "a"), prefix("/empty", "empty"))
		return func() {
			s.get("/").reaches("a")
			s.get("/empty").reaches("b")
		}
	},
	"canary by header and cookie": func(s *site) func() {
		// The canaries are the older, and must not take the routes for that.
		s.ingress(nginx("canary", "true", "canary-by-header", "X-Canary", "canary-by-cookie", "canary", "canary-weight", "100"), prefix("/all", "b"))
		s.ingress(nginx("canary", "true", "canary-by-header", "X-Canary", "canary-by-header-value", "yes, please", "canary-by-cookie", "canary"), prefix("/value", "b"))
		s.ingress(nginx("canary", "true", "canary-by-header", "X-Canary", "canary-by-header-pattern", "^v[0-9]+$"), prefix("/pattern", "b"))
		s.ingress(nil, prefix("/all", "a"), prefix("/value", "a"), prefix("/pattern", "a"), prefix("/", "a"))
		return func() {
			s.get("/all").reaches("b")
			s.get("/all").header("X-Canary", "never").header("Cookie", "canary=always").reaches("a")
			s.get("/all").header("Cookie", "canary=never").reaches("a")
			s.get("/all").header("X-Canary", "always").header("Cookie", "canary=never").reaches("b")
			s.get("/value").header("X-Canary", "yes, please").reaches("b")
			s.get("/value").header("X-Canary", "always").reaches("a")
			s.get("/value").header("Cookie", "x=y; canary=always").reaches("b")
			s.get("/pattern").header("X-Canary", "v2").reaches("b")
			s.get("/pattern").header("X-Canary", "v").reaches("a")
			s.get("/").header("X-Canary", "always").reaches("a")
		}
	},
	"canary by weight": func(s *site) func() {
		s.service("empty")
		s.ingress(nil, prefix("/", "a"), prefix("/empty", "a"))
		s.ingress(nginx("canary", "true", "canary-weight", "250", "canary-weight-total", "1000"), prefix("/", "b"), prefix("/empty", "empty"))
		return func() {
			// 50 are expected, and this is over six standard deviations either way.
			assert.InDelta(s.t, 50, s.get("/").tally(200)["b"], 40)
			assert.Equal(s.t, map[string]int{"a": 20}, s.get("/empty").tally(20))
		}
	},
	"a canary is under its main Ingress's policy": func(s *site) func() {
		s.secret("users", "auth", "ann:"+bcryptHash)
		s.ingress(nginx("rewrite-target", "/$1", "auth-type", "basic", "auth-secret", "users"), specific("/app/(.*)", "a"))
		s.ingress(nginx("canary", "true", "canary-weight", "100"), specific("/app/(.*)", "b"), prefix("/alone", "b"))
		s.ingress(nil, prefix("/open", "a"))
		s.add(ingressObject("intruder", s.ns, 0, nginx("canary", "true", "canary-weight", "100"), rule(s.host, prefix("/open", "b"))))
		s.reports("CanaryWithoutMain")
		return func() {
			s.get("/app/x").gets(401)
			s.get("/app/x").as("ann", password).reaches("b").at("/x")
			s.get("/alone").gets(404)
			s.get("/open").reaches("a")
			assert.Regexp(s.t, "CanaryWithoutMain", eventsOf(s.proxy.out, "intruder"))
		}
	},
}
