package dataplane_test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/dataplane/dataplaneapi"
	"github.com/platen-ingress/platen/internal/dataplaneapitest"
	"github.com/platen-ingress/platen/internal/haproxytest"
)

// contract is what every transport promises. Each case starts with web.test
// routed to the first of two echo servers.
var contract = map[string]func(t *testing.T, p *pod, a, b string){
	"reports its version and skips what is applied": func(t *testing.T, p *pod, _, _ string) {
		version, err := p.transport.Version(t.Context())
		require.NoError(t, err)
		assert.Equal(t, p.binary.Version, version)
		p.apply(dataplane.ModeNone)
		assert.Empty(t, p.applyWith(dataplane.Request{Verify: true}, dataplane.ModeNone).Drift)
	},

	"changes servers, maps and certificates without a reload": func(t *testing.T, p *pod, a, b string) {
		p.backends["web"] = []string{"server s0 " + b}
		assert.Equal(t, map[string]int{"server_address": 1}, p.apply(dataplane.ModeRuntime).Ops)
		assert.Equal(t, b, p.get(t, "web.test", "/").from)

		p.backends["web"] = []string{"server s1 " + a + " weight 3"}
		p.hosts = map[string]string{"other.test/a": "web", "other.test": "web"}
		p.certs["default"] = keyPair(t, "renewed")
		p.apply(dataplane.ModeRuntime)
		assert.Equal(t, answer{from: a, server: "web/s1"}, p.get(t, "other.test", "/"))
		assert.Equal(t, "503", p.get(t, "web.test", "/").from)
		assert.Equal(t, "renewed", p.certificateFor(t, "any.test"))

		p.backends["web"] = []string{"server s1 " + a + " weight 0", "server s2 " + b}
		delete(p.hosts, "other.test/a")
		p.apply(dataplane.ModeRuntime)
		assert.Equal(t, b, p.get(t, "other.test", "/").from)
		awaitFiles(t, p.Dir, p.bundle())
	},

	"empties a map": func(t *testing.T, p *pod, _, _ string) {
		clear(p.hosts)
		p.apply(dataplane.ModeRuntime)
		assert.Equal(t, "503", p.get(t, "web.test", "/").from)
		awaitFiles(t, p.Dir, p.bundle())
		p.assertNoDrift()
	},

	"writes and removes a sidecar's file quietly": func(t *testing.T, p *pod, _, _ string) {
		p.extra = []bundle.File{{Path: "general/sidecar.bin", Kind: bundle.General, NoReload: true, Content: bundle.NewText("\xff\x00not UTF-8")}}
		p.apply(dataplane.ModeFiles)
		awaitFiles(t, p.Dir, p.bundle())
		p.extra = nil
		p.apply(dataplane.ModeFiles)
		eventually(t, func() bool {
			_, err := os.Stat(filepath.Join(p.Dir, "general/sidecar.bin"))
			return os.IsNotExist(err)
		}, saying("the file stays"))
	},

	"refuses a bad configuration whole, with HAProxy's message": func(t *testing.T, p *pod, a, b string) {
		good, worker := p.bundle(), p.workerPID()
		p.frontend, p.backends["web"], p.hosts["new.test"] = "no-such-keyword", []string{"server s0 " + b}, "web"
		_, refusal := p.refuse(dataplane.Request{}, dataplane.PhaseCheck)
		assert.Contains(t, refusal.Message, "unknown keyword 'no-such-keyword'")
		assert.Equal(t, "haproxy.cfg:20", fmt.Sprint(refusal.File, ":", refusal.Line))
		assert.Equal(t, a, p.get(t, "web.test", "/").from)
		assert.Equal(t, worker, p.workerPID())
		assert.Contains(t, p.Master("show proc"), "[failed: 0]", "no reload was tried")
		awaitFiles(t, p.Dir, good)

		p.frontend = ""
		p.apply(dataplane.ModeRuntime)
		assert.Equal(t, b, p.get(t, "new.test", "/").from)
	},

	"undoes a change that HAProxy refuses halfway": func(t *testing.T, p *pod, a, b string) {
		good := p.bundle()
		p.backends["web"], p.patterns = []string{"server s0 " + b}, []string{"(unclosed web"}
		p.refuse(dataplane.Request{}, dataplane.PhaseCheck)
		assert.Equal(t, a, p.get(t, "web.test", "/").from)
		awaitFiles(t, p.Dir, good)

		result, _ := p.refuse(dataplane.Request{}, dataplane.PhaseCheck)
		assert.Zero(t, result.Reloads, "trying again costs no further reload")
	},

	"restores the files when a reload fails": func(t *testing.T, p *pod, _, b string) {
		p.backends["web"] = []string{"server s0 " + b}
		p.apply(dataplane.ModeRuntime)
		good := p.bundle()
		// No check can tell that the socket's folder is missing.
		p.frontend, p.hosts["new.test"] = "bind unix@missing/x.sock", "web"
		result, _ := p.refuse(dataplane.Request{}, dataplane.PhaseReload)
		assert.True(t, result.RolledBack)
		assert.Equal(t, b, p.get(t, "web.test", "/").from)
		awaitFiles(t, p.Dir, good)

		p.refuse(dataplane.Request{}, dataplane.PhaseReload)
		assert.Contains(t, p.Master("show proc"), "[failed: 1]", "the same bundle is not tried again at once")

		// From 3.2 the master now lists the serving worker as an old one.
		p.frontend = ""
		p.apply(dataplane.ModeRuntime)
		assert.Equal(t, b, p.get(t, "new.test", "/").from)
		p.frontend = "option forwardfor"
		p.apply(dataplane.ModeReload)
	},

	"gives up a reload that outlasts its time": func(t *testing.T, p *pod, a, _ string) {
		p.frontend = "option forwardfor"
		_, err := p.try(dataplane.Request{ReloadTimeout: time.Millisecond})
		require.Error(t, err)
		eventually(t, func() bool { // the master may still be busy with that reload
			_, err = p.try(dataplane.Request{})
			return err == nil
		}, func() string { return fmt.Sprint(err) })
		assert.Equal(t, a, p.get(t, "web.test", "/").from)
		awaitFiles(t, p.Dir, p.bundle())
	},
	"falls back to a reload when a command fails": func(t *testing.T, p *pod, _, b string) {
		p.Command("add server web/s1 127.0.0.1:1")
		p.backends["web"] = []string{"server s1 " + b}
		result := p.apply(dataplane.ModeReload)
		assert.Equal(t, "server_add", result.Fallback)
		assert.Contains(t, strings.ToLower(result.Reasons[0]), "already")
		assert.Equal(t, b, p.get(t, "web.test", "/").from)
	},

	"lets endpoints through while a reload waits": func(t *testing.T, p *pod, a, b string) {
		paced := dataplane.Request{ReloadInterval: time.Hour}
		p.backends["web"], p.hosts["new.test"] = []string{"server s1 " + b, "retries 1"}, "web"
		result := p.applyWith(paced, dataplane.ModeScheduled)
		assert.Greater(t, result.RetryAfter, 50*time.Minute)
		assert.Equal(t, []string{"backend web: `retries` changed"}, result.Reasons)
		assert.Equal(t, b, p.get(t, "web.test", "/").from)
		assert.Equal(t, "503", p.get(t, "new.test", "/").from, "a route might lead to what is not loaded yet")

		p.backends["web"][0] = "server s2 " + a
		p.applyWith(paced, dataplane.ModeScheduled)
		assert.Equal(t, a, p.get(t, "web.test", "/").from)
		p.apply(dataplane.ModeReload)
		assert.Equal(t, a, p.get(t, "new.test", "/").from)
	},

	"repairs drift in the files and in the worker": func(t *testing.T, p *pod, a, b string) {
		host, port, _ := net.SplitHostPort(b)
		for want, disturb := range map[dataplane.Drift]func(){
			{Kind: "file", Name: "maps/hosts.map"}: func() { os.Remove(filepath.Join(p.Dir, "maps/hosts.map")) },
			{Kind: "file", Name: "haproxy.cfg"}:    func() { os.WriteFile(filepath.Join(p.Dir, "haproxy.cfg"), []byte(idleConfig), 0o600) },
			{Kind: "map", Name: "maps/hosts.map"}:  func() { p.Command("set map maps/hosts.map web.test elsewhere") },
			{Kind: "server", Name: "web/s0"}:       func() { p.Command("set server web/s0 addr " + host + " port " + port) },
		} {
			disturb()
			result, err := p.try(dataplane.Request{Verify: true})
			require.NoError(t, err)
			p.settle(result)
			assert.Equal(t, []dataplane.Drift{want}, result.Drift)
			assert.Equal(t, a, p.get(t, "web.test", "/").from)
			awaitFiles(t, p.Dir, p.bundle())
		}
	},

	"fences a former leader": func(t *testing.T, p *pod, a, b string) {
		p.applyWith(dataplane.Request{Deployment: dataplane.Deployment{Epoch: 7}}, dataplane.ModeNone)
		p.backends["web"] = []string{"server s0 " + b}
		_, err := p.try(dataplane.Request{Deployment: dataplane.Deployment{Epoch: 6}})
		require.ErrorIs(t, err, dataplane.ErrFenced)
		assert.Equal(t, a, p.get(t, "web.test", "/").from)
		p.applyWith(dataplane.Request{Deployment: dataplane.Deployment{Epoch: 8}}, dataplane.ModeRuntime)
	},

	"writes only inside its folder": func(t *testing.T, p *pod, _, _ string) {
		outside := filepath.Join(haproxytest.Dir(t), "file")
		for _, path := range []string{"../" + filepath.Base(filepath.Dir(outside)) + "/file", outside, "haproxy.cfg", ".platen/state.json", "maps/a\nb"} {
			p.extra = []bundle.File{{Path: path, Kind: bundle.General, NoReload: true, Content: bundle.NewText("x")}}
			p.refuse(dataplane.Request{}, dataplane.PhaseFiles)
		}
		assert.NoFileExists(t, outside)
	},

	"keeps text in a map from becoming a command": func(t *testing.T, p *pod, a, _ string) {
		for _, value := range []string{"x;@1 disable server web/s0", `x\;disable server web/s0 <<`, "x\r@1 disable server web/s0"} {
			p.hosts["odd.test"] = value
			result, err := p.try(dataplane.Request{})
			require.NoError(t, err)
			p.settle(result)
			stored, _, _ := strings.Cut(value, "\r") // as HAProxy reads it from the file
			assert.Contains(t, p.Command("show map maps/hosts.map")+"\n", " odd.test "+stored+"\n")
			assert.Equal(t, a, p.get(t, "web.test", "/").from)
		}
	},
}

func TestContract(t *testing.T) {
	all := haproxytest.Binaries(t)
	for i, transport := range []struct {
		name    string
		connect connector
	}{{"local", connectLocal}, {"agent", connectAgent}, {"api", connectAPI}} {
		binaries := all
		if !*full { // between them, the three still meet the oldest, the newest and another
			binaries = []haproxytest.Binary{[]haproxytest.Binary{all[0], all[len(all)-1], all[len(all)/3]}[i]}
		}
		for _, binary := range binaries {
			for name, test := range contract {
				t.Run(transport.name+"/"+binary.Version.Series()+"/"+name, func(t *testing.T) {
					t.Parallel()
					p, a, b := newPod(t, binary, transport.connect), echo(t), echo(t)
					p.route("web", a)
					assert.Equal(t, 1, p.apply(dataplane.ModeReload).Reloads)
					test(t, p, a, b)
				})
			}
		}
	}
}

func TestDataPlaneAPIReloadsForWhatItCannotDo(t *testing.T) {
	t.Parallel()
	var address string
	p := newPod(t, haproxytest.Newest(t), func(t *testing.T, binary haproxytest.Binary, h *haproxytest.HAProxy) dataplane.Transport {
		address = dataplaneapitest.Start(t, binary, h, dataplaneapitest.Options{Credentials: credentials, CertFolder: "certs", Version: "v3.0.9 1a2b3c"})
		return dataplaneapi.NewClient(dataplaneapi.Options{Address: address, Credentials: credentials})
	})
	a := echo(t)
	p.route("web", a)
	p.patterns = []string{"^/b web"}
	p.apply(dataplane.ModeReload)

	p.route("added", a)
	p.backends["web"] = append(p.backends["web"], "server checked "+a+" check")
	p.patterns = []string{"^/a web", "^/b web"}
	p.certs["default"] = keyPair(t, "renewed")
	reasons := strings.Join(p.apply(dataplane.ModeReload).Reasons, "\n")
	for _, want := range []string{"backend added added", "cannot start a new server's health check", "patterns.map replaced", "only from 3.2"} {
		assert.Contains(t, reasons, want)
	}

	for _, path := range []string{"general/a.b.txt", "secrets/key.txt"} {
		p.extra = []bundle.File{{Path: path, Kind: bundle.Secret, Content: bundle.NewText("x")}}
		_, refusal := p.refuse(dataplane.Request{}, dataplane.PhaseFiles)
		assert.Contains(t, refusal.Message, "the Data Plane API keeps "+path+" at ")
	}
	left, _ := filepath.Glob(filepath.Join(p.Dir, "general", "*"))
	assert.Equal(t, []string{filepath.Join(p.Dir, "general/list.txt")}, left)

	stranger := dataplaneapi.NewClient(dataplaneapi.Options{Address: address})
	defer stranger.Close()
	_, err := stranger.Version(t.Context())
	assert.ErrorIs(t, err, dataplane.ErrUnauthorized)
}
