package dataplane_test

import (
	"crypto/tls"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/internal/haproxytest"
)

// The tests here pin down the ways in which HAProxy's runtime commands differ
// from loading a file. Each runs on every version, one step after another.

func eachPod(t *testing.T, test func(*testing.T, *pod)) {
	t.Parallel()
	haproxytest.Each(t, func(t *testing.T, binary haproxytest.Binary) {
		t.Parallel()
		test(t, newPod(t, binary, connectLocal))
	})
}

func (p *pod) step(name string, test func(*testing.T, *pod)) {
	p.t.Run(name, func(t *testing.T) { test(t, p.on(t)) })
}

func (p *pod) awaitStat(backend, server, column, want string) {
	p.t.Helper()
	var got string
	eventually(p.t, func() bool {
		got = stat(p.HAProxy, backend, server, column)
		return got == want
	}, func() string { return fmt.Sprintf("%s of %s/%s is %q, not %q", column, backend, server, got, want) })
}

func (p *pod) assertNoDrift() {
	p.t.Helper()
	assert.Empty(p.t, p.applyWith(dataplane.Request{Verify: true}, dataplane.ModeNone).Drift)
}

// modeFrom is the mode of a change that needs no reload from some series on.
func (p *pod) modeFrom(major, minor int) dataplane.Mode {
	if p.binary.Version.AtLeast(major, minor) {
		return dataplane.ModeRuntime
	}
	return dataplane.ModeReload
}

func TestServerTraps(t *testing.T) {
	eachPod(t, func(t *testing.T, p *pod) {
		a, b, dead := echo(t), echo(t), loopback(t)
		p.profile = "default-server maxconn 11 init-addr last,libc,none"
		p.route("web", a)
		p.route("sticky")
		p.backends["sticky"] = []string{"cookie id insert dynamic", "dynamic-cookie-key k", "server s0 " + a}
		p.backends["checked"] = []string{"default-server check inter 50ms fall 1 weight 7"}
		p.backends["slots"] = []string{"server slot 127.0.0.1:1 disabled"}
		p.hosts["slots.test"] = "slots"
		p.hosts["ring.test"], p.backends["ring"] = "ring", []string{"balance uri", "hash-type consistent", "http-reuse always"}
		algorithms := map[string]bool{
			"roundrobin": true, "leastconn": true, "random": true, "first": true, "source\nhash-type consistent": true,
			"hash path\nhash-type consistent": true, "static-rr": false, "source": false, "uri": false, "hdr(host)": false,
		}
		name := func(algorithm string) string { return fmt.Sprintf("lb%x", algorithm) }
		for algorithm := range algorithms {
			p.backends[name(algorithm)] = []string{"balance " + algorithm}
		}
		p.apply(dataplane.ModeReload)

		p.step("default-server is repeated and checks are started", func(t *testing.T, p *pod) {
			p.backends["checked"] = append(p.backends["checked"], "server dead "+dead, "server unchecked "+dead+" no-check weight 2")
			p.apply(dataplane.ModeRuntime)
			assert.Equal(t, "7", stat(p.HAProxy, "checked", "dead", "uweight"))
			assert.Equal(t, "11", stat(p.HAProxy, "checked", "dead", "slim"))
			p.awaitStat("checked", "dead", "status", "DOWN")
			assert.Equal(t, "no check", stat(p.HAProxy, "checked", "unchecked", "status"))
			assert.Equal(t, "2", stat(p.HAProxy, "checked", "unchecked", "uweight"))
		})

		p.step("a slot is filled, limited and emptied", func(t *testing.T, p *pod) {
			p.backends["slots"] = []string{"server slot " + b + " maxconn 5"}
			p.apply(dataplane.ModeRuntime)
			assert.Equal(t, b, p.get(t, "slots.test", "/").from)
			assert.Equal(t, "5", stat(p.HAProxy, "slots", "slot", "slim"))
			p.backends["slots"] = []string{"server slot [::1]:1 disabled", "server spare ::1:2 disabled"}
			p.apply(dataplane.ModeRuntime)
			assert.Equal(t, "503", p.get(t, "slots.test", "/").from)
			p.assertNoDrift()
		})

		p.step("new servers share a ring, and pool their connections", func(t *testing.T, p *pod) {
			for i := range 4 {
				p.backends["ring"] = append(p.backends["ring"], fmt.Sprintf("server s%d %s", i, a))
			}
			p.apply(dataplane.ModeRuntime)
			reached := map[string]bool{}
			for i := range 60 {
				reached[p.get(t, "ring.test", fmt.Sprint("/", i*7919)).server] = true
			}
			assert.Len(t, reached, 4)
			assert.NotEqual(t, "0", stat(p.HAProxy, "ring", "s0", "reuse"))
		})

		p.step("a new server is up until its agent says otherwise", func(t *testing.T, p *pod) {
			_, silent, _ := net.SplitHostPort(dead)
			p.backends["slots"] = []string{"server watched " + a + " agent-check agent-port " + silent}
			p.apply(dataplane.ModeRuntime)
			assert.Equal(t, a, p.get(t, "slots.test", "/").from)
		})

		p.step("an open connection follows a move", func(t *testing.T, p *pod) {
			v := visitor{address: p.http}
			defer v.close()
			for _, address := range []string{b, a} {
				p.backends["web"] = []string{"server s0 " + address}
				p.apply(dataplane.ModeRuntime)
				got, err := v.get("web.test", "/")
				require.NoError(t, err)
				assert.Equal(t, address, got.from)
			}
		})

		p.step("a busy server is deleted later, and its name reused safely", func(t *testing.T, p *pod) {
			ping, hangUp := p.webSocket(t, "web.test")
			p.backends["web"] = nil
			p.apply(dataplane.ModeRuntime)
			ping()
			p.assertNoDrift()
			p.backends["web"] = []string{"server s0 " + b + " weight 2"}
			p.apply(dataplane.ModeRuntime)
			assert.Equal(t, b, p.get(t, "web.test", "/").from, "not the old address")
			p.assertNoDrift()

			p.backends["web"] = []string{"server s1 " + a}
			p.apply(dataplane.ModeRuntime)
			ping()
			hangUp()
			p.awaitStat("web", "s0", "status", "")
		})

		p.step("a new server gets its dynamic cookie", func(t *testing.T, p *pod) {
			loaded := p.get(t, "sticky.test", "/").cookie
			require.NotEmpty(t, loaded)
			p.backends["sticky"][2] = "server s1 " + b
			p.apply(dataplane.ModeRuntime)
			added := p.get(t, "sticky.test", "/").cookie
			assert.NotEmpty(t, added)
			assert.NotEqual(t, loaded, added)
			p.backends["sticky"][2] = "server s1 " + a
			p.apply(dataplane.ModeRuntime)
			assert.Equal(t, loaded, p.get(t, "sticky.test", "/").cookie, "the cookie derives from the address")
		})

		p.step("the planner knows which algorithms take servers", func(t *testing.T, p *pod) {
			for algorithm, dynamic := range algorithms {
				before, lines := p.bundle(), p.backends[name(algorithm)]
				p.backends[name(algorithm)] = append(lines, "server s "+a)
				planned := new(dataplane.Planner).Plan(before, p.bundle(), p.binary.Version)
				p.backends[name(algorithm)] = lines
				accepted := p.Command("add server "+name(algorithm)+"/probe "+a) == "New server registered."
				assert.Equal(t, dynamic, accepted, algorithm)
				assert.Equal(t, accepted, planned.Mode == dataplane.ModeRuntime, algorithm)
			}
		})

		p.step("a server's CA file and certificate are loaded first", func(t *testing.T, p *pod) {
			authority, _ := haproxytest.Certificate(t, "authority")
			p.extra = []bundle.File{{Path: "general/ca.pem", Kind: bundle.CAFile, Content: bundle.NewText(authority)}}
			p.certs["client"] = keyPair(t, "client")
			p.backends["slots"] = []string{"server tls " + a + " ssl verify required ca-file general/ca.pem crt certs/client.pem"}
			p.apply(dataplane.ModeRuntime)
			p.assertNoDrift()
		})

		p.step("a new CA file reaches a server only with its certificate", func(t *testing.T, p *pod) {
			renew := func(want dataplane.Mode) {
				authority, _ := haproxytest.Certificate(t, "authority")
				p.extra[0].Content = bundle.NewText(authority)
				p.apply(want)
			}
			renew(p.modeFrom(3, 2))
			p.backends["slots"] = append(p.backends["slots"], "server anonymous "+a+" ssl verify required ca-file general/ca.pem")
			p.apply(dataplane.ModeRuntime)
			renew(dataplane.ModeReload)
		})

		p.step("a busy name with other settings takes a reload", func(t *testing.T, p *pod) {
			ping, _ := p.webSocket(t, "web.test")
			p.backends["web"] = nil
			p.apply(dataplane.ModeRuntime)
			p.backends["web"] = []string{"server s1 " + b + " maxqueue 3"}
			assert.Equal(t, "server_add", p.apply(dataplane.ModeReload).Fallback)
			assert.Equal(t, b, p.get(t, "web.test", "/").from)
			ping()
		})
	})
}

func TestMapTraps(t *testing.T) {
	eachPod(t, func(t *testing.T, p *pod) {
		a, b := echo(t), echo(t)
		p.route("a", a)
		p.route("b", b)
		values := func(lines ...string) {
			p.extra = []bundle.File{{Path: "maps/values.map", Kind: bundle.Map, Content: linesOf(lines)}}
		}
		values()
		// The same file under two names, each of which the worker loads apart.
		p.frontend = fmt.Sprintf(`http-request return status 200 content-type text/plain lf-string "%%[query,map_beg(maps/values.map)]|%%[query,map_beg(%s)]" if { path /value }`,
			filepath.Join(p.Dir, "maps/values.map"))
		lookUp := func(t *testing.T, key string) string {
			relative, absolute, _ := strings.Cut(p.get(t, "any", "/value?"+key).from, "|")
			assert.Equal(t, relative, absolute)
			return relative
		}
		p.apply(dataplane.ModeReload)

		p.step("values keep their spaces, semicolons and backslashes", func(t *testing.T, p *pod) {
			for _, value := range []string{`one two;three\four`, `five  six\; # seven`, "eight <<"} {
				values("k;1 " + value)
				p.apply(dataplane.ModeRuntime)
				assert.Equal(t, value, lookUp(t, "k;1"))
			}
		})

		p.step("the longest prefix wins even if it came last", func(t *testing.T, p *pod) {
			values("a short")
			p.apply(dataplane.ModeRuntime)
			values("a short", "abc long")
			assert.Equal(t, map[string]int{"map_add": 1}, p.apply(dataplane.ModeRuntime).Ops)
			assert.Equal(t, "long", lookUp(t, "abcd"))
		})

		p.step("duplicate keys replace the whole map", func(t *testing.T, p *pod) {
			for _, lines := range [][]string{{"k first", "k second"}, {"k second"}} {
				values(lines...)
				assert.Equal(t, map[string]int{"map_replace": 1}, p.apply(dataplane.ModeRuntime).Ops)
				p.assertNoDrift()
			}
			assert.Equal(t, "second", lookUp(t, "k"))
		})

		p.step("a large map goes in chunks, without blank lines or comments", func(t *testing.T, p *pod) {
			var lines []string
			for i := range 3000 {
				lines = append(lines, fmt.Sprintf("key%04d value;%d %s", i, i, strings.Repeat("x", 40)), "", "# note")
			}
			values(lines...)
			p.apply(dataplane.ModeRuntime)
			assert.Contains(t, lookUp(t, "key2999"), "value;2999 ")
			p.assertNoDrift()
			values()
			p.apply(dataplane.ModeRuntime)
			assert.Empty(t, lookUp(t, "key2999"))
		})

		p.step("an ordered map keeps its order", func(t *testing.T, p *pod) {
			p.patterns = []string{"^/ a"}
			p.apply(dataplane.ModeRuntime)
			assert.Equal(t, a, p.get(t, "any", "/b").from)
			p.patterns = []string{"^/b b", "^/ a"}
			p.apply(dataplane.ModeRuntime)
			assert.Equal(t, b, p.get(t, "any", "/b").from)
			p.patterns = nil
			p.apply(dataplane.ModeRuntime)
		})

		p.step("a map file may be an ACL's patterns", func(t *testing.T, p *pod) {
			for _, denied := range [][]string{{"/x"}, {"/y", "/with space"}, {"/y", "/y"}, nil} {
				p.denied = denied
				p.apply(dataplane.ModeRuntime)
				for _, path := range []string{"/x", "/y"} {
					assert.Equal(t, len(denied) > 0 && denied[0] == path, p.get(t, "a.test", path).from == "403", "%s in %q", path, denied)
				}
				p.assertNoDrift()
			}
		})

		p.step("an optional file comes and goes", func(t *testing.T, p *pod) {
			if !p.binary.Version.AtLeast(3, 0) {
				return
			}
			p.frontend += "\nhttp-request deny if { path,map(opt@maps/optional.map) -m found }"
			p.apply(dataplane.ModeReload)
			p.extra = append(p.extra, bundle.File{Path: "maps/optional.map", Kind: bundle.Map, Content: bundle.NewText("/x 1\n")})
			p.apply(dataplane.ModeRuntime)
			assert.Equal(t, "403", p.get(t, "a.test", "/x").from)
			p.extra = p.extra[:1]
			p.apply(dataplane.ModeRuntime)
			assert.Equal(t, a, p.get(t, "a.test", "/x").from)
		})

		p.step("chunks fit a small tune.bufsize", func(t *testing.T, p *pod) {
			p.global = "tune.bufsize 8192"
			p.apply(dataplane.ModeReload)
			var lines []string
			for i := range 1000 {
				lines = append(lines, fmt.Sprintf("key%04d value-%[1]d", i))
			}
			values(lines...)
			p.apply(dataplane.ModeRuntime)
			p.assertNoDrift()
		})

		p.step("what the socket cannot carry takes a reload", func(t *testing.T, p *pod) {
			values("k with\ttab")
			p.apply(dataplane.ModeReload)
			assert.Equal(t, "with\ttab", lookUp(t, "k"))
			p.assertNoDrift()
		})
	})
}

func TestCertificateTraps(t *testing.T) {
	eachPod(t, func(t *testing.T, p *pod) {
		p.apply(dataplane.ModeReload)

		p.step("an entry comes, changes and goes", func(t *testing.T, p *pod) {
			p.certs["a"], p.served = keyPair(t, "a1"), []string{"certs/a.pem a.test", "certs/a.pem [alpn http/1.1] also.test"}
			p.apply(dataplane.ModeRuntime)
			assert.Equal(t, "a1", p.certificateFor(t, "a.test"))
			p.certs["a"], p.served[1] = strings.ReplaceAll(keyPair(t, "a2"), "\n", "\r\n"), "certs/a.pem [alpn http/1.1] *.other.test"
			p.apply(dataplane.ModeRuntime)
			for name, want := range map[string]string{"a.test": "a2", "x.other.test": "a2", "also.test": "default"} {
				assert.Equal(t, want, p.certificateFor(t, name), name)
			}
			p.assertNoDrift()
			delete(p.certs, "a")
			p.served = nil
			p.apply(dataplane.ModeRuntime)
			assert.Equal(t, "default", p.certificateFor(t, "a.test"))
			assert.NotContains(t, p.Command("show ssl cert"), "a.pem")
		})

		p.step("a key that does not match is refused and leaves no transaction", func(t *testing.T, p *pod) {
			cert, _ := haproxytest.Certificate(t, "mismatched")
			_, key := haproxytest.Certificate(t, "other")
			p.certs["default"] = cert + key
			result, refusal := p.refuse(dataplane.Request{}, dataplane.PhaseCheck)
			assert.Zero(t, result.Reloads)
			assert.NotContains(t, fmt.Sprint(result, refusal), strings.Split(key, "\n")[1])
			assert.NotContains(t, p.Command("show ssl cert"), "transaction")
			p.certs["default"] = keyPair(t, "default")
			p.apply(dataplane.ModeRuntime)
		})

		p.step("a CA file decides which clients get in", func(t *testing.T, p *pod) {
			var clients []tls.Certificate
			p.certs["a"], p.served = keyPair(t, "a3"), []string{"certs/a.pem [ca-file general/ca.pem verify required] a.test"}
			for _, mode := range []dataplane.Mode{dataplane.ModeRuntime, p.modeFrom(3, 2)} {
				cert, key := haproxytest.Certificate(t, "client")
				client, err := tls.X509KeyPair([]byte(cert), []byte(key))
				require.NoError(t, err)
				clients = append(clients, client)
				p.extra = []bundle.File{{Path: "general/ca.pem", Kind: bundle.CAFile, Content: bundle.NewText(cert)}}
				p.apply(mode)
				_, err = handshake(p.https, "a.test", client)
				require.NoError(t, err)
			}
			_, err := handshake(p.https, "a.test", clients[0])
			assert.Error(t, err, "the first authority has been replaced")
			p.assertNoDrift()

			p.certs["a"] = keyPair(t, "after the CA")
			p.apply(dataplane.ModeRuntime)
			served, err := handshake(p.https, "a.test", clients[1])
			require.NoError(t, err)
			assert.Equal(t, "after the CA", served)
		})

		p.step("a long CA file, which the worker sorts, is no drift", func(t *testing.T, p *pod) {
			var authorities strings.Builder
			for i := range 60 {
				cert, _ := haproxytest.Certificate(t, fmt.Sprint("authority ", 99-i))
				authorities.WriteString(cert)
			}
			p.extra[0].Content = bundle.NewText(authorities.String())
			p.apply(dataplane.ModeReload)
			p.assertNoDrift()
		})

		p.step("somebody else's transaction does not take our certificate", func(t *testing.T, p *pod) {
			cert, key := haproxytest.Certificate(t, "foreign")
			require.Contains(t, p.Command("set ssl cert certs/default.pem <<\n"+cert+key), "Transaction created")
			p.certs["a"], p.served = keyPair(t, "a4"), []string{"certs/a.pem a.test"}
			assert.Equal(t, "cert_set", p.apply(dataplane.ModeReload).Fallback)
			assert.Equal(t, "a4", p.certificateFor(t, "a.test"))
			assert.Equal(t, "default", p.certificateFor(t, "unknown.test"))
		})

		p.step("the earlier of two entries for a name goes on winning", func(t *testing.T, p *pod) {
			p.certs["b"], p.served = keyPair(t, "b", "a.test"), append(p.served, "certs/b.pem")
			p.apply(dataplane.ModeReload)
			p.certs["a"] = keyPair(t, "a5")
			assert.Contains(t, p.apply(dataplane.ModeReload).Reasons[0], `both serve the name "a.test"`)
			assert.Equal(t, "a5", p.certificateFor(t, "a.test"))
		})

		p.step("a chain too large for the socket takes a reload", func(t *testing.T, p *pod) {
			link, _ := haproxytest.Certificate(t, "intermediate")
			p.certs["default"] = keyPair(t, "long") + strings.Repeat(link, 17<<10/len(link))
			assert.Empty(t, p.apply(dataplane.ModeReload).Fallback)
			assert.Equal(t, "long", p.certificateFor(t, "unknown.test"))
		})

		p.step("a changed certificate is drift", func(t *testing.T, p *pod) {
			cert, key := haproxytest.Certificate(t, "foreign")
			p.Command("set ssl cert certs/default.pem <<\n" + cert + key)
			p.Command("commit ssl cert certs/default.pem")
			result := p.applyWith(dataplane.Request{Verify: true}, dataplane.ModeReload)
			assert.Equal(t, []dataplane.Drift{{Kind: "certificate", Name: "certs/default.pem"}}, result.Drift)
			assert.Equal(t, "long", p.certificateFor(t, "unknown.test"))
		})
	})
}

// 2.6 reports success for both renewals, and then keeps the old CA, or asks
// for no client certificate at all.
func TestANamelessDefaultCertificateKeepsItsOptions(t *testing.T) {
	eachPod(t, func(t *testing.T, p *pod) {
		guarded := loopback(t)
		p.frontend = "bind " + guarded + " ssl crt-list general/guarded.txt ca-file general/ca.pem verify required"
		trust := func() tls.Certificate {
			cert, key := haproxytest.Certificate(t, "client")
			client, err := tls.X509KeyPair([]byte(cert), []byte(key))
			require.NoError(t, err)
			p.extra = []bundle.File{
				{Path: "general/ca.pem", Kind: bundle.CAFile, Content: bundle.NewText(cert)},
				{Path: "general/guarded.txt", Kind: bundle.CrtList, Content: bundle.NewText("certs/guarded.pem !*\n")},
			}
			return client
		}
		former := trust()
		p.certs["guarded"] = keyPair(t, "first")
		p.apply(dataplane.ModeReload)

		client := trust()
		p.apply(p.modeFrom(3, 2))
		_, err := handshake(guarded, "any.test", former)
		require.Error(t, err, "its authority has been replaced")

		p.certs["guarded"] = keyPair(t, "renewed")
		p.apply(p.modeFrom(3, 0))
		_, err = handshake(guarded, "any.test")
		require.Error(t, err, "a client certificate is required")
		served, err := handshake(guarded, "any.test", client)
		require.NoError(t, err)
		assert.Equal(t, "renewed", served)

		p.certs["default"] = keyPair(t, "named")
		p.apply(dataplane.ModeRuntime)
	})
}

func TestStrictListStartsEmptyAndPathsFollowCrtBase(t *testing.T) {
	eachPod(t, func(t *testing.T, p *pod) {
		strict := loopback(t)
		p.frontend = "bind " + strict + " ssl strict-sni crt-list " + filepath.Join(p.Dir, "general/strict.txt")
		p.global = "crt-base " + p.Dir
		list := func(lines ...string) {
			p.extra = []bundle.File{{Path: "general/strict.txt", Kind: bundle.CrtList, Content: linesOf(lines)}}
		}
		list()
		p.apply(dataplane.ModeReload)
		for _, commonName := range []string{"first", "renewed"} {
			list("certs/a.pem a.test")
			p.certs["a"] = keyPair(t, commonName)
			p.apply(dataplane.ModeRuntime)
			served, err := handshake(strict, "a.test")
			require.NoError(t, err)
			assert.Equal(t, commonName, served)
			p.assertNoDrift()
		}
		list("certs/a.pem b.test")
		p.apply(dataplane.ModeRuntime)
		_, err := handshake(strict, "a.test")
		assert.Error(t, err)
	})
}

func TestBackendsComeAndGoAtRuntime(t *testing.T) {
	t.Parallel()
	p, a, b := newPod(t, haproxytest.Newest(t), connectLocal), echo(t), echo(t)
	mode := p.modeFrom(3, 4)
	p.profile = "http-response set-header Set-Cookie from-profile"
	p.route("loaded", a)
	p.apply(dataplane.ModeReload)

	p.route("added", b)
	p.apply(mode)
	assert.Equal(t, answer{b, "added/s0", "from-profile"}, p.get(t, "added.test", "/"))

	ping, hangUp := p.webSocket(t, "added.test")
	clear(p.backends)
	p.apply(mode)
	assert.Equal(t, "503", p.get(t, "added.test", "/").from)
	p.route("added", a)
	p.apply(mode)
	assert.Equal(t, a, p.get(t, "added.test", "/").from, "it came back before it was gone")
	ping()

	clear(p.backends)
	p.apply(mode)
	hangUp()
	eventually(t, func() bool {
		listed := p.Command("show backend")
		return !strings.Contains(listed, "added") && !strings.Contains(listed, "loaded")
	}, saying("the backends are never deleted"))
}

func TestPortInUseIsRefusedBeforeAnyReload(t *testing.T) {
	t.Parallel()
	p, a := newPod(t, haproxytest.Oldest(t), connectAgent), echo(t)
	p.route("web", a)
	p.apply(dataplane.ModeReload)
	occupant, err := net.Listen("tcp", loopback(t))
	require.NoError(t, err)
	p.frontend = "bind " + occupant.Addr().String()
	_, refusal := p.refuse(dataplane.Request{}, dataplane.PhasePorts)
	assert.Equal(t, "cannot listen on "+occupant.Addr().String()+": address already in use", refusal.Message)
	assert.Contains(t, p.Master("show proc"), "[failed: 0]")

	occupant.Close()
	eventually(t, func() bool { // a child between fork and exec can hold the port a moment longer
		_, err := p.try(dataplane.Request{})
		return err == nil
	}, saying("the port is still refused"))
}
