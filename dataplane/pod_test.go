package dataplane_test

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/dataplane/agent"
	"github.com/platen-ingress/platen/dataplane/dataplaneapi"
	"github.com/platen-ingress/platen/dataplane/local"
	"github.com/platen-ingress/platen/internal/dataplaneapitest"
	"github.com/platen-ingress/platen/internal/haproxytest"
)

const idleConfig = "global\n maxconn 100\ndefaults\n timeout client 1s\nfrontend idle\n bind unix@idle.sock\n"

func credentials() (string, string) { return "admin", "correct horse" }

// A connector puts a transport in front of a running HAProxy.
type connector func(t *testing.T, binary haproxytest.Binary, h *haproxytest.HAProxy) dataplane.Transport

func connectLocal(t *testing.T, binary haproxytest.Binary, h *haproxytest.HAProxy) dataplane.Transport {
	transport, err := local.Open(local.Options{Dir: h.Dir, Binary: binary.Path})
	require.NoError(t, err)
	return transport
}

func connectAgent(t *testing.T, binary haproxytest.Binary, h *haproxytest.HAProxy) dataplane.Transport {
	options := agent.Options{Dir: h.Dir, Binary: binary.Path, Listen: loopback(t)}
	options.User, options.Password = credentials()
	runAgent(t, options)
	client := agent.NewClient(agent.ClientOptions{Address: options.Listen, Credentials: credentials})
	return client
}

// runAgent returns once the agent listens.
func runAgent(t testing.TB, options agent.Options) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		assert.NoError(t, agent.Run(ctx, options))
	}()
	stop = func() { cancel(); <-done }
	t.Cleanup(stop)
	awaitListener(t, options.Listen)
	return stop
}

func awaitListener(t testing.TB, address string) {
	eventually(t, func() bool {
		conn, err := dial(t.Context(), address)
		return err == nil && conn.Close() == nil
	}, saying("nothing listens on "+address))
}

func connectAPI(t *testing.T, binary haproxytest.Binary, h *haproxytest.HAProxy) dataplane.Transport {
	address := dataplaneapitest.Start(t, binary, h, dataplaneapitest.Options{Credentials: credentials, CertFolder: "certs"})
	return dataplaneapi.NewClient(dataplaneapi.Options{Address: address, Credentials: credentials})
}

// A pod is a site, a real HAProxy and a transport between them.
type pod struct {
	*site
	*haproxytest.HAProxy
	t         *testing.T
	binary    haproxytest.Binary
	transport dataplane.Transport
}

func newPod(t *testing.T, binary haproxytest.Binary, connect connector) *pod {
	h := haproxytest.Start(t, binary, bundle.Bundle{Config: bundle.NewText(idleConfig)})
	p := &pod{site: newSite(t), HAProxy: h, t: t, binary: binary, transport: connect(t, binary, h)}
	t.Cleanup(func() { p.transport.Close() })
	return p
}

// on returns the same pod for use in a subtest.
func (p *pod) on(t *testing.T) *pod {
	same := *p
	same.t = t
	return &same
}

func (p *pod) try(request dataplane.Request) (dataplane.Result, error) {
	request.Bundle = p.bundle()
	return p.transport.Apply(p.t.Context(), request)
}

// apply sends the site as it is now, and demands that it goes by a given mode.
func (p *pod) apply(want dataplane.Mode) dataplane.Result {
	p.t.Helper()
	return p.applyWith(dataplane.Request{}, want)
}

func (p *pod) applyWith(request dataplane.Request, want dataplane.Mode) dataplane.Result {
	p.t.Helper()
	before := p.workerPID()
	result, err := p.try(request)
	require.NoError(p.t, err)
	require.Equal(p.t, want, result.Mode, "%q", result.Reasons)
	require.Equal(p.t, want == dataplane.ModeReload, p.workerPID() != before, "whether there is a new worker")
	p.settle(result)
	return result
}

// settle waits until the worker that a reload replaced has let go of the listeners.
func (p *pod) settle(result dataplane.Result) {
	if result.Reloads == 0 {
		return
	}
	eventually(p.t, func() bool {
		_, old, _ := strings.Cut(p.Master("show proc"), "# old workers\n")
		for line := range strings.Lines(old) {
			if pid, _, _ := strings.Cut(line, " "); line[0] != '#' && strings.Contains(p.Ask("@!"+pid+" show info"), "Stopping: 0") {
				return false
			}
		}
		return true
	}, saying("an old worker goes on listening"))
}

func (p *pod) refuse(request dataplane.Request, phase dataplane.Phase) (dataplane.Result, *dataplane.ValidationError) {
	p.t.Helper()
	result, err := p.try(request)
	var refusal *dataplane.ValidationError
	require.ErrorAs(p.t, err, &refusal, "%+v", result)
	require.Equal(p.t, phase, refusal.Phase, refusal.Message)
	require.Equal(p.t, dataplane.ModeRejected, result.Mode)
	p.settle(result)
	return result, refusal
}

func (p *pod) workerPID() string {
	_, rest, _ := strings.Cut(p.Command("show info"), "\nPid: ")
	pid, _, _ := strings.Cut(rest, "\n")
	return pid
}

// awaitFiles waits until the folder holds a bundle. The Data Plane API adds a
// comment to the configuration, and is sent a blank line for an empty map.
func awaitFiles(t *testing.T, dir string, b bundle.Bundle) {
	t.Helper()
	var differs string
	eventually(t, func() bool {
		for _, f := range append([]bundle.File{{Path: "haproxy.cfg", Content: b.Config}}, b.Files...) {
			data, err := os.ReadFile(filepath.Join(dir, f.Path))
			got := strings.TrimPrefix(string(data), dataplaneapitest.Banner)
			if differs = f.Path; err != nil || cmp.Or(got, "\n") != cmp.Or(f.Content.String(), "\n") {
				return false
			}
		}
		return true
	}, func() string { return differs + " is not on disk as it should be" })
}

// stat returns one column of `show stat` for a server, or "" if there is no such server.
func stat(h *haproxytest.HAProxy, backend, server, column string) string {
	return stats(h)[backend+"/"+server][column]
}

func stats(h *haproxytest.HAProxy) map[string]map[string]string {
	rows := strings.Split(strings.TrimPrefix(h.Command("show stat -1 4 -1"), "# "), "\n")
	columns, servers := strings.Split(rows[0], ","), map[string]map[string]string{}
	for _, row := range rows[1:] {
		fields := map[string]string{}
		for i, value := range strings.SplitN(row, ",", len(columns)) {
			fields[columns[i]] = value
		}
		servers[fields["pxname"]+"/"+fields["svname"]] = fields
	}
	return servers
}
