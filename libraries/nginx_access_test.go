package libraries_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/platen-ingress/platen/internal/haproxytest"
)

// A password, and its hashes.
const (
	password     = "open sesame"
	bcryptHash   = "$2y$04$abcdefghijklmnopqrstuu/LVz6MZlItEy42I2juLihZ66HnQx/cy"
	sha512Hash   = "$6$saltsalt$e/5XKibXPLqVcfjpD.ouauaJrAOL5V0uo80Lt7n7EbRdRiCx3HbQ90yjOHr.G0T.mx79PEMRy8nmtr0qSYhQp1"
	yescryptHash = "$y$j9T$saltsaltsaltsalt$fymOOY6uUmXSL/D2yxWHnHHJ50LIXQOirFuotZCYrD4"
	apacheHash   = "$apr1$saltsalt$HIDXe7D36X22w1CH4M1cQ."
)

func (r request) as(user, password string) request {
	return r.header("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user+":"+password)))
}

// gatekeeper acts as oauth2-proxy does, by the cookie "session". X-Asked tells what it was asked.
func gatekeeper(w http.ResponseWriter, r *http.Request) {
	if strings.HasSuffix(r.URL.Path, "/start") {
		echo("sign-in")(w, r)
		return
	}
	w.Header().Set("X-Asked", fmt.Sprintf("%s %s %s for %s %s from %s, %d bytes", r.Method, r.Host, r.RequestURI,
		r.Header.Get("X-Original-Method"), r.Header.Get("X-Original-Url"), r.Header.Get("X-Real-Ip"), r.ContentLength))
	w.Header().Set("X-Saw", r.Header.Get("X-Private"))
	switch session, _ := r.Cookie("session"); {
	case session == nil:
		w.Header().Set("WWW-Authenticate", "Bearer")
		w.WriteHeader(http.StatusUnauthorized)
	case session.Value == "good":
		w.Header().Set("X-Auth-Request-Email", "ann@example.test")
		w.Header()["Set-Cookie"] = []string{"part0=1", "part1=2"}
		w.WriteHeader(http.StatusAccepted)
	case session.Value == "banned":
		w.WriteHeader(http.StatusForbidden)
	default:
		w.WriteHeader(http.StatusTeapot)
	}
}

func (r request) session(value string) request { return r.header("Cookie", "session="+value) }

// hold keeps a request in progress on the Service "slow" while then runs.
func (s *site) hold() func(r request, then func()) {
	arrived := make(chan bool)
	s.service("slow", serve(s.t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Hang") != "" {
			arrived <- true
		}
		echo("slow")(w, r)
	})))
	return func(r request, then func()) {
		ctx, cancel := context.WithCancel(s.t.Context())
		var held sync.WaitGroup
		held.Go(func() { _, _ = r.header("X-Hang", "1").try(ctx) })
		select {
		case <-arrived:
			then()
		case <-time.After(haproxytest.Patience):
			s.t.Error("the request to hold did not arrive")
		}
		cancel()
		held.Wait()
	}
}

// limits checks that a burst gets through and then no more than a rate allows, however slow the machine is.
func (r request) limits(burst int, interval time.Duration, status int) {
	r.t.Helper()
	start, passed := time.Now(), 0
	eventually(r.t, "a request is refused", func() bool {
		for range 20 {
			if res := r.send(); res.Seen.App == "" {
				return assert.Equal(r.t, status, res.StatusCode)
			}
			passed++
		}
		return false
	})
	assert.GreaterOrEqual(r.t, passed, burst)
	assert.LessOrEqual(r.t, passed, burst+int(time.Since(start)/interval))
}

func addressLists(vendor func(...string) notes, allow, alias, deny string) scenario {
	return func(s *site) func() {
		s.ingress(vendor(allow, "127.0.0.2, 127.1.2.0/23,\n ::1"), prefix("/allow", "a"))
		s.ingress(vendor(alias, "127.0.0.0/24", deny, "127.0.0.4/31"), prefix("/both", "a"))
		s.ingress(vendor(allow, "127.0.0.0/8, 10.0.0.0/33"), prefix("/broken", "a"))
		s.ingress(vendor(deny, ""), prefix("/empty", "a"))
		s.ingress(nil)
		s.reports("InvalidAnnotation: .*10.0.0.0/33.*all requests are denied", "InvalidAnnotation: .*"+deny)
		return func() {
			for _, source := range []string{"127.0.0.2", "127.1.2.1", "127.1.3.254"} {
				s.get("/allow").from(source).reaches("a")
			}
			for _, source := range []string{"127.0.0.1", "127.0.0.32", "127.1.1.254", "127.1.4.1"} {
				s.get("/allow").from(source).header("X-Forwarded-For", "127.0.0.2").gets(403)
			}
			s.get("/x/..//%61llow").gets(403)
			s.get("/both").from("127.0.0.6").reaches("a")
			s.get("/both").from("127.0.0.5").gets(403)
			s.get("/both").from("127.0.1.1").gets(403)
			s.get("/broken").gets(403)
			s.get("/empty").gets(403)
			s.get("/").reaches("a")
		}
	}
}

var nginxAccessScenarios = map[string]scenario{
	"address lists": addressLists(nginx, "allowlist-source-range", "whitelist-source-range", "denylist-source-range"),
	"basic auth": func(s *site) func() {
		s.secret("file", "auth", "# users\r\nann:"+bcryptHash+"\r\n\r\nbob o'#$x:"+sha512Hash+":comment\r\n")
		s.secret("map", "cy", yescryptHash+"\n")
		s.ingress(nginx("auth-type", "basic", "auth-secret", "file", "auth-realm", `Bob's "place" #1 $HOME`), prefix("/file", "a"))
		s.ingress(nginx("auth-type", "basic", "auth-secret", s.ns+"/map", "auth-secret-type", "auth-map"), prefix("/map", "a"))
		s.ingress(nil)
		return func() {
			s.get("/file").gets(401).with("WWW-Authenticate", `Basic realm="Bob's 'place' #1 $HOME"`)
			s.get("/file").as("ann", password).reaches("a").carrying("Authorization", "")
			s.get("/file").as("bob o'#$x", password).reaches("a")
			s.get("/file").as("ann", "wrong").gets(401)
			s.get("/file").as("cy", password).gets(401)
			s.get("/map").as("cy", password).reaches("a")
			s.get("/").reaches("a")
		}
	},
	"broken auth denies": func(s *site) func() {
		s.secret("good", "auth", "ann:"+bcryptHash)
		s.secret("keyless", "users", "ann:"+bcryptHash)
		s.secret("plain", "auth", "ann:"+password)
		s.secret("apache", "auth", "ann:"+apacheHash)
		s.secret("costly", "auth", "ann:"+strings.Replace(bcryptHash, "$04$", "$31$", 1))
		s.add(secretObject("elsewhere", s.ns, "auth", "ann:"+bcryptHash))
		broken := []notes{
			nginx("auth-type", "basic"), nginx("auth-secret", "good"), nginx("auth-type", "digest", "auth-secret", "good"),
			nginx("auth-url", "http://user:hunter2@auth.test/"), nginx("auth-url", "http://auth.test/#;\n}\nserver x"), nginx("auth-url", ""),
			nginx("auth-tls-secret", "absent"), nginx("auth-tls-secret", "good"), nginx("auth-tls-verify-client", "on"),
			nginx("modsecurity-snippet", "SecRuleEngine On"),
		}
		for _, secret := range []string{"absent", "keyless", "plain", "apache", "costly", "elsewhere/" + s.ns} {
			broken = append(broken, nginx("auth-type", "basic", "auth-secret", secret))
		}
		for i, annotations := range broken {
			s.reports("^" + metadata(s.ingress(annotations, prefix(fmt.Sprint("/", i), "a")))["name"].(string) + " .*all requests are denied")
		}
		s.reports("UnsupportedAnnotation: .*modsecurity-snippet", "Secret .apache. .*Apache's MD5.*htpasswd -B FILE USER")
		return func() {
			for i := range broken {
				s.get(fmt.Sprint("/", i)).as("ann", password).gets(403)
			}
			assert.NotRegexp(s.t, "hunter2|sesame|saltsalt", eventsOf(s.proxy.out, s.ns))
		}
	},
	"external auth": func(s *site) func() {
		address := serve(s.t, http.HandlerFunc(gatekeeper))
		check := nginx("auth-url", "http://"+address.String()+"/check?host=$host", "auth-response-headers", "X-Auth-Request-Email, X-Asked, X-Groups")
		s.ingress(check)
		s.ingress(check.and(nginx("auth-method", "POST", "auth-signin", "https://login.test/start")), prefix("/signin", "a"))
		s.ingress(check.and(nginx("auth-signin", "https://login.test/?a=b", "auth-signin-redirect-param", "next")), prefix("/param", "a"))
		s.ingress(nginx("auth-url", "http://"+deadAddress(s.t).String()), prefix("/down", "a"))
		return func() {
			s.get("/").gets(401).with("WWW-Authenticate", "Bearer").with("X-Asked", "")
			s.get("/").session("banned").gets(403)
			s.get("/").session("odd").gets(500)
			s.get("/down").session("good").header("X-Platen-Target", "outbound-http|127.0.0.1|"+fmt.Sprint(address.Port())).gets(500)
			res := s.get("/p?q").post(50).session("good").from("127.0.0.3").
				header("X-Auth-Request-Email", "forged").header("X-Groups", "forged").header("X_groups", "forged").header("X-Original-Url", "forged").reaches("a").
				carrying("X-Auth-Request-Email", "ann@example.test").carrying("X-Groups", "").carrying("X_groups", "").with("Set-Cookie", "part0=1 | part1=2").
				carrying("X-Asked", fmt.Sprintf("GET %s /check?host=%s for POST http://%[2]s/p?q from 127.0.0.3, 0 bytes", address, s.host))
			assert.EqualValues(s.t, 50, res.Seen.BodyLength)

			s.get("/signin?a=b&c").redirects(302, "https://login.test/start?rd=http://"+s.host+"%2Fsignin%3Fa%3Db%26c")
			s.get("/signin").session("banned").gets(403)
			assert.Regexp(s.t, "^POST ", s.get("/signin").session("good").reaches("a").Seen.Header.Get("X-Asked"))
			s.get("/param").redirects(302, "https://login.test/?a=b&next=http://"+s.host+"%2Fparam")
		}
	},
	"external auth by name": func(s *site) func() {
		cert, key := haproxytest.Certificate(s.t, "gate")
		s.service("gate", serve(s.t, http.HandlerFunc(gatekeeper)))
		s.ingress(nginx("auth-url", "http://gate."+s.ns+".svc.cluster.local/auth"), prefix("/service", "a"))
		s.ingress(nginx("auth-url", "http://gate."+s.ns+".svc$request_uri"), prefix("/uri", "a"))
		s.ingress(nginx("auth-url", fmt.Sprint("https://gate.loopback.test:", serveTLS(s.t, cert, key, http.HandlerFunc(gatekeeper)).Port())), prefix("/dns", "a"))
		return func() {
			for _, path := range []string{"/service", "/uri", "/dns"} {
				s.get(path).gets(401)
				s.get(path).session("good").reaches("a")
			}
		}
	},
	"oauth2-proxy on the same host": func(s *site) func() {
		s.service("gate", serve(s.t, http.HandlerFunc(gatekeeper)))
		s.ingress(nginx("auth-url", "https://$host/oauth2/auth", "auth-signin", "https://$host/oauth2/start?rd=$escaped_request_uri", "auth-response-headers", "X-Asked"))
		s.ingress(nginx("force-ssl-redirect", "true"), prefix("/oauth2", "gate"))
		s.rules(nginx("auth-url", "https://$host/oauth2/auth"), rule("loop."+s.host, prefix("/", "a")))
		return func() {
			s.get("/x").tls().redirects(302, "https://"+s.host+"/oauth2/start?rd=%2Fx")
			s.get("/oauth2/start").tls().reaches("sign-in")
			s.get("/x").tls().from("127.0.0.3").session("good").reaches("a").
				carrying("X-Asked", fmt.Sprintf("GET %s /oauth2/auth for GET https://%[1]s/x from 127.0.0.3, 0 bytes", s.host))
			s.get("/x").session("good").reaches("a")
			s.get("/").host("loop." + s.host).session("good").gets(500)
		}
	},
	"satisfy": func(s *site) func() {
		s.secret("users", "auth", "ann:"+bcryptHash)
		all := nginx("allowlist-source-range", "127.0.0.2", "auth-type", "basic", "auth-secret", "users",
			"auth-url", "http://"+serve(s.t, http.HandlerFunc(gatekeeper)).String(), "auth-response-headers", "X-User")
		s.ingress(all, prefix("/all", "a"))
		s.ingress(all.and(nginx("satisfy", "any")), prefix("/any", "a"))
		s.ingress(nginx("allowlist-source-range", "127.0.0.2", "satisfy", "any"), prefix("/list", "a"))
		return func() {
			s.get("/all").from("127.0.0.2").session("good").as("ann", password).reaches("a")
			s.get("/all").from("127.0.0.2").session("good").gets(401)
			s.get("/all").from("127.0.0.2").as("ann", password).gets(401)
			s.get("/all").session("good").as("ann", password).gets(403)
			s.get("/any").gets(401)
			s.get("/any").from("127.0.0.2").header("X-User", "forged").reaches("a").carrying("X-User", "")
			s.get("/any").session("good").reaches("a")
			s.get("/any").as("ann", password).reaches("a")
			s.get("/list").gets(403)
		}
	},
	"client certificates": func(s *site) func() {
		good, stranger := s.client("good"), s.client("stranger")
		ca := nginx("auth-tls-secret", s.ns+"/good")
		s.ingress(ca.and(nginx("auth-tls-verify-client", "on", "auth-tls-pass-certificate-to-upstream", "true", "auth-tls-match-cn", "CN=(good|fine)$")))
		s.ingress(ca.and(nginx("auth-tls-match-cn", "CN=other")), prefix("/name", "a"))
		s.ingress(ca.and(nginx("auth-tls-error-page", "https://help.test/")), prefix("/page", "a"))
		s.ingress(ca.and(nginx("auth-tls-verify-client", "optional")), prefix("/optional", "a"))
		s.ingress(ca.and(nginx("auth-tls-verify-client", "optional_no_ca")), prefix("/any", "a"))
		s.ingress(nil, prefix("/open", "a"))
		return func() {
			res := s.get("/").tls(good).reaches("a").carrying("Ssl-Client-Verify", "SUCCESS").carrying("Ssl-Client-Subject-Dn", "CN=good").carrying("Ssl-Client-Issuer-Dn", "CN=good")
			passed, _ := url.PathUnescape(res.Seen.Header.Get("Ssl-Client-Cert"))
			assert.Equal(s.t, pemText("CERTIFICATE", good.Certificate[0]), passed)
			s.get("/").tls().gets(400)
			s.get("/").tls(stranger).gets(400)
			s.get("/").redirects(308, "https://"+s.host+"/")
			s.get("/.well-known/acme-challenge/x").gets(400)
			s.get("/name").tls(good).gets(403)
			s.get("/page").tls().redirects(302, "https://help.test/")
			s.get("/optional").tls().header("Ssl-Client-Verify", "SUCCESS").header("Ssl-Client-Subject-Dn", "CN=good").reaches("a").
				carrying("Ssl-Client-Verify", "NONE").carrying("Ssl-Client-Subject-Dn", "")
			s.get("/optional").tls(stranger).gets(400)
			s.get("/any").tls(stranger).reaches("a").carrying("Ssl-Client-Verify", "FAILED")
			s.get("/open").tls().reaches("a")
		}
	},
	"rate limits": func(s *site) func() {
		s.ingress(nginx("limit-rpm", "1", "limit-whitelist", "127.0.0.3", "limit-allowlist", "127.0.0.4"))
		s.ingress(nginx("limit-rps", "5", "limit-rpm", "6000", "limit-burst-multiplier", "1"), prefix("/second", "a"))
		return func() {
			s.get("/").limits(6, time.Minute, 503)
			s.get("/").header("X-Forwarded-For", "127.0.0.3").gets(503)
			s.get("/").from("127.0.0.2").reaches("a")
			for _, exempt := range []string{"127.0.0.3", "127.0.0.4"} {
				assert.Equal(s.t, map[string]int{"a": 8}, s.get("/").from(exempt).tally(8))
			}
			s.get("/second").limits(6, time.Second/5, 503)
			eventually(s.t, "the bucket has leaked", func() bool { return s.get("/second").send().Seen.App == "a" })
		}
	},
	"connection limit": func(s *site) func() {
		hold := s.hold()
		s.ingress(nginx("limit-connections", "1"), prefix("/", "slow"))
		return func() {
			hold(s.get("/"), func() {
				s.get("/").gets(503)
				s.get("/").from("127.0.0.2").reaches("slow")
			})
		}
	},
}
