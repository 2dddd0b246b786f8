package sandbox

import (
	"net"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/internal/cfgline"
	"github.com/platen-ingress/platen/internal/haproxytest"
	"github.com/platen-ingress/platen/merge"
	"github.com/platen-ingress/platen/templating/suite"
)

// In site, TRAP is a listener of the test's own that stands for the outside world.
const site = `
global
  daemon
  zero-warning
  lua-load /etc/haproxy/general/probe.lua
  user nobody
  log tcp@TRAP local0
  default-path origin /etc/haproxy
  stats socket /nonexistent/admin.sock
peers mesh
  peer other TRAP
resolvers dns
  nameserver one tcp@TRAP
ring events
  server sink TRAP
defaults
  mode http
  log global
  timeout client 60s
  timeout server 60s
  timeout connect 60s
  default-server check inter 1ms ssl verify required ca-file /nonexistent.pem
frontend status
  bind :8404
  http-request return status 204 hdr X-Lua %[lua.probe]
frontend web
  bind :80,:8081 interface nonexistent
  bind abns@inner accept-proxy ssl crt ssl/site.pem
  http-request set-header X-Port %[dst_port]
  http-request set-header X-TLS %[ssl_fc]
  http-request redirect location /new code 308 if { path /old }
  use_backend %[req.hdr(host),host_only,map(/etc/haproxy/maps/host.map)]
frontend tls
  mode tcp
  bind :443
  tcp-request connection reject unless { src 127.0.0.1 }
  tcp-request inspect-delay 60s
  tcp-request content accept if { req.ssl_hello_type 1 }
  use_backend through if { req.ssl_sni through.test }
  default_backend terminate
backend terminate
  mode tcp
  server loop abns@inner send-proxy-v2
backend through
  mode tcp
  server pod TRAP
backend shop
  http-request replace-path ^/api(/.*) \1
  "server" down TRAP disabled
  server up TRAP addr 127.0.0.1 send-proxy proto h2 source 127.0.0.2 resolvers dns # weight 0
backend limited
  stick-table type ip size 10 store http_req_cnt peers mesh
  http-request track-sc0 src
  http-request deny deny_status 429 if { sc0_http_req_cnt gt 1 }
  server-template pod 1 TRAP
backend empty
`

func siteBundle(t *testing.T, config string) bundle.Bundle {
	t.Helper()
	cert, key := haproxytest.Certificate(t, "shop.test")
	return bundle.Bundle{Config: bundle.NewText(config), Files: []bundle.File{
		{Path: "general/probe.lua", Kind: bundle.General, Content: bundle.NewText(
			`core.register_fetches("probe", function() return tostring(pcall(core.tcp) or pcall(core.httpclient) or pcall(os.execute)) end)`)},
		{Path: "maps/host.map", Kind: bundle.Map, Content: bundle.NewText("shop.test shop\nlimited.test limited\nempty.test empty\n")},
		{Path: "ssl/site.pem", Kind: bundle.Cert, Content: bundle.NewText(cert + key)},
	}}
}

func trap(t *testing.T) (address string, contacts *atomic.Int32) {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	contacts = new(atomic.Int32)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			contacts.Add(1)
			_ = conn.Close()
		}
	}()
	return listener.Addr().String(), contacts
}

func TestRequests(t *testing.T) {
	haproxytest.Each(t, func(t *testing.T, binary haproxytest.Binary) {
		for _, mode := range []string{"strictest", "no namespace"} {
			t.Run(mode, func(t *testing.T) {
				h, err := New(t.Context(), Options{Binary: binary.Path})
				require.NoError(t, err)
				assert.Equal(t, binary.Version, h.Version())
				if mode == "no namespace" {
					h.isolations = h.isolations[len(h.isolations)-1:]
				}
				testRequests(t, h)
			})
		}
	})
}

func testRequests(t *testing.T, h *HAProxy) {
	t.Helper()
	outside, contacts := trap(t)
	p, err := h.Start(t.Context(), siteBundle(t, strings.ReplaceAll(site, "TRAP", outside)))
	require.NoError(t, err)
	defer func() {
		require.NoError(t, p.Close())
		assert.NoDirExists(t, p.(*proxy).dir)
		assert.Zero(t, contacts.Load(), "HAProxy reached outside the sandbox")
	}()

	for _, tc := range []struct {
		url     string
		want    suite.Exchange
		headers map[string]string
	}{
		{"http://shop.test/api/cart?id=1", suite.Exchange{Status: 200, Frontend: "web", Backend: "shop", Server: "up", Endpoint: outside, RequestURI: "/cart?id=1"},
			map[string]string{"X-Echo-X-Port": "80", "X-Echo-X-Tls": "0", "X-Echo-Host": "shop.test", "X-Echo-Color": "red"}},
		{"http://shop.test:8081/a/../%2f//b", suite.Exchange{Status: 200, Frontend: "web", Backend: "shop", Server: "up", Endpoint: outside, RequestURI: "/a/../%2f//b"},
			map[string]string{"X-Echo-X-Port": "8081"}},
		{"https://shop.test/", suite.Exchange{Status: 200, Frontend: "tls", Backend: "shop", Server: "up", Endpoint: outside, RequestURI: "/"},
			map[string]string{"X-Echo-X-Port": "443", "X-Echo-X-Tls": "1"}},
		{"https://through.test/x", suite.Exchange{Status: 200, Frontend: "tls", Backend: "through", Server: "pod", Endpoint: outside, RequestURI: "/x"}, nil},
		{"https://shop.test/old", suite.Exchange{Status: 308, Frontend: "tls"}, map[string]string{"Location": "/new"}},
		{"http://empty.test/", suite.Exchange{Status: 503, Frontend: "web", Backend: "empty"}, nil},
		{"http://unknown.test/", suite.Exchange{Status: 503, Frontend: "web"}, nil},
		{"http://limited.test/", suite.Exchange{Status: 200, Frontend: "web", Backend: "limited", Server: "pod1", RequestURI: "/"}, nil},
		{"http://limited.test/", suite.Exchange{Status: 429, Frontend: "web", Backend: "limited"}, nil},
		{"http://any.test:8404/", suite.Exchange{Status: 204, Frontend: "status"}, map[string]string{"X-Lua": "false"}},
	} {
		got, err := p.Do(t.Context(), merge.HTTPRequest{URL: tc.url, Headers: map[string]string{"color": "red"}})
		require.NoError(t, err, tc.url)
		for name, want := range tc.headers {
			assert.Equal(t, want, got.Header.Get(name), "%s: %s", tc.url, name)
		}
		got.Header = nil
		assert.Equal(t, tc.want, *got, tc.url)
	}
	_, err = p.Do(t.Context(), merge.HTTPRequest{URL: "http://shop.test:81/"})
	require.EqualError(t, err, "nothing binds port 81")
	_, err = p.Do(t.Context(), merge.HTTPRequest{URL: "shop.test"})
	require.ErrorContains(t, err, "is no http:// or https:// URL")
}

func TestABrokenConfigurationIsReportedByItsOwnLines(t *testing.T) {
	h, err := New(t.Context(), Options{Binary: haproxytest.Newest(t).Path})
	require.NoError(t, err)
	b := bundle.Bundle{Config: bundle.NewText("frontend web\n  bind :80\n  nonsense\n")}
	_, started := h.Start(t.Context(), b)
	for _, err := range []error{started, h.Check(t.Context(), b)} {
		var refusal *dataplane.ValidationError
		require.ErrorAs(t, err, &refusal)
		assert.Equal(t, 3, refusal.Line)
		assert.NotErrorIs(t, err, suite.ErrNoVerdict)
	}
	h.opts.Binary = os.DevNull
	assert.ErrorIs(t, h.Check(t.Context(), b), suite.ErrNoVerdict)
}

func TestWhatCannotBeConfinedIsRefused(t *testing.T) {
	for config, want := range map[string]string{
		"global\n lua-load a.lua":                            "a.lua is not among the rendered files",
		"backend b\n \"$WORD\" s a.test:1":                   "variables or escapes",
		"backend b\n s\\x65rver s a.test:1":                  "variables or escapes",
		"backend b\n server s a.test:1 weight \"${W[*]}\"":   "variables or escapes",
		"global\n.if 0\nbackend b\n.endif\n pidfile a":       "inside .if",
		"frontend f\n filter spoe config /elsewhere/a.conf":  "not among the rendered files",
		"backend b\n server s":                               "lacks an address",
		"frontend f\n" + strings.Repeat(" bind :80\n", 1001): "more than 1000 binds",
	} {
		_, _, err := confine(bundle.Bundle{Config: bundle.NewText(config)}, "", "/sandbox")
		assert.ErrorContains(t, err, want)
	}
}

func TestConfineLeavesNoOutsideAddress(t *testing.T) {
	confined, _, err := confine(bundle.Bundle{
		Config: bundle.NewText(`global
 httpclient.resolvers.id OUTSIDE
 trace h1 sink OUTSIDE
program p
 command OUTSIDE
mailers m
 mailer a OUTSIDE:25
log-forward f
 bind OUTSIDE:514
crt-store s
 load crt a.pem acme OUTSIDE ocsp-update OUTSIDE
frontend f
 bind quic4@OUTSIDE:443 ssl
 filter opentracing config OUTSIDE
 filter spoe config general/a.conf
backend b
 dispatch OUTSIDE:80
 external-check command OUTSIDE
 email-alert to OUTSIDE
 default-server socks4 OUTSIDE:1 agent-check agent-addr OUTSIDE
`),
		Files: []bundle.File{
			{Path: "general/a.conf", Kind: bundle.General, Content: bundle.NewText("spoe-agent a\n log OUTSIDE local0\n")},
			{Path: "general/list", Kind: bundle.CrtList, Content: bundle.NewText("a.pem [alpn h2 ocsp-update OUTSIDE] a.test\n")},
		},
	}, "", "/sandbox")
	require.NoError(t, err)
	assert.NotContains(t, confined.Config.String(), "OUTSIDE")
	assert.Equal(t, "spoe-agent a\n", confined.Files[0].Content.String())
	assert.Equal(t, "a.pem [alpn h2 ] a.test\n", confined.Files[1].Content.String())
}

func TestEntranceWithoutTheUsualPorts(t *testing.T) {
	_, l, err := confine(bundle.Bundle{Config: bundle.NewText(
		"frontend status\n bind :9000\nfrontend web\n bind [::]:7000-7009\n bind :7443 ssl\n default_backend b\n")}, "", "/sandbox")
	require.NoError(t, err)
	for _, tc := range []struct {
		tls               bool
		port, bind, hitOn int
	}{{false, 0, 1, 7000}, {true, 0, 2, 7443}, {false, 7005, 1, 7005}} {
		bind, port, err := l.entrance(tc.tls, tc.port)
		require.NoError(t, err)
		assert.Equal(t, []int{tc.bind, tc.hitOn}, []int{bind, port})
	}
}

func FuzzConfine(f *testing.F) {
	f.Add(site)
	f.Fuzz(func(t *testing.T, config string) {
		confined, _, err := confine(bundle.Bundle{Config: bundle.NewText(config)}, "", "/sandbox")
		if err != nil {
			return
		}
		assert.Equal(t, len(slices.Collect(strings.Lines(config))), strings.Count(confined.Config.String(), "\n"), "a line moved")
		for line := range strings.Lines(confined.Config.String()) {
			if words := cfgline.Split(line); len(words) > 0 && (words[0].Text() == "server" || words[0].Text() == "bind") {
				assert.Contains(t, line, "unix@/sandbox/")
			}
		}
	})
}
