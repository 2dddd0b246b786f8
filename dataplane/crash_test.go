package dataplane_test

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/dataplane/agent"
	"github.com/platen-ingress/platen/dataplane/local"
	"github.com/platen-ingress/platen/internal/haproxytest"
)

// TestMain lets the test binary be an agent, so that one can really be killed.
func TestMain(m *testing.M) {
	if len(os.Args) != 5 || os.Args[1] != "agent" {
		os.Exit(m.Run())
	}
	ctx, cancel := context.WithCancel(context.Background())
	go func() { io.Copy(io.Discard, os.Stdin); cancel() }() // the test has ended
	options := agent.Options{Dir: os.Args[2], Binary: os.Args[3], Listen: os.Args[4]}
	options.User, options.Password = credentials()
	if err := agent.Run(ctx, options); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func spawnAgent(t *testing.T, dir, binary, address string) (kill func()) {
	self, err := os.Executable()
	require.NoError(t, err)
	cmd := exec.Command(self, "agent", dir, binary, address)
	cmd.Stderr, cmd.Env = os.Stderr, append(os.Environ(), "TMPDIR="+haproxytest.Dir(t))
	_, err = cmd.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	kill = sync.OnceFunc(func() { cmd.Process.Kill(); cmd.Wait() })
	t.Cleanup(kill)
	awaitListener(t, address)
	return kill
}

func TestKillingInTheMiddleOfAnApplyEndsConverged(t *testing.T) {
	t.Parallel()
	binaries := haproxytest.Binaries(t)
	if !*full {
		binaries = binaries[len(binaries)-1:]
	}
	for _, binary := range binaries {
		t.Run(binary.Version.Series(), func(t *testing.T) {
			t.Parallel()
			h := haproxytest.Start(t, binary, bundle.Bundle{Config: bundle.NewText(idleConfig)})
			address := loopback(t)
			killAgent := spawnAgent(t, h.Dir, binary.Path, address)
			fleet := dataplane.NewFleet(dataplane.FleetOptions{})
			defer fleet.Close()
			fleet.Add("pod", agent.NewClient(agent.ClientOptions{Address: address, Credentials: credentials}))
			converge := func() {
				eventually(t, func() bool { return fleet.Status()[0].Converged }, func() string { return fmt.Sprint(fleet.Status()[0].Err) })
			}
			s, r := newSite(t), rand.New(rand.NewPCG(1, 2))
			s.route("web", echo(t))
			fleet.Deploy(dataplane.Deployment{Bundle: s.bundle()})
			converge()

			for round := range sized(4, 24) {
				awaitFiles(t, h.Dir, s.bundle())
				target := echo(t)
				s.backends["web"] = nil
				for i := range 100 { // enough commands to be caught between two
					s.backends["web"] = append(s.backends["web"], fmt.Sprintf("server r%d-%d %s", round, i, target))
				}
				host := fmt.Sprintf("round%d.test", round)
				s.hosts[host] = "web"
				// The apply is under way once the file that marks it appears.
				mark := ".platen/ahead"
				if round%4 >= 2 {
					s.frontend, mark = fmt.Sprint("description ", round), ".platen/work/journal.json"
				}
				fleet.Deploy(dataplane.Deployment{Bundle: s.bundle()})
				for !fleet.Status()[0].Converged && !exists(filepath.Join(h.Dir, mark)) {
					<-time.After(100 * time.Microsecond)
				}
				<-time.After(time.Duration(r.IntN(10)) * time.Millisecond)
				if round%2 == 0 {
					killAgent()
					killAgent = spawnAgent(t, h.Dir, binary.Path, address)
				} else {
					h.Kill()
					h = haproxytest.StartIn(t, binary, h.Dir)
				}
				converge()
				s.await(t, host, target)
			}
			awaitFiles(t, h.Dir, s.bundle())
		})
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func TestRestartedHAProxyResumesWithNobodyAbout(t *testing.T) {
	t.Parallel()
	p, a, b := newPod(t, haproxytest.Newest(t), connectLocal), echo(t), echo(t)
	p.route("web", a)
	p.certs["web"], p.served = keyPair(t, "web"), []string{"certs/web.pem web.test"}
	p.apply(dataplane.ModeReload)
	p.backends["web"], p.hosts["new.test"] = []string{"server s1 " + b}, "web"
	p.apply(dataplane.ModeRuntime)
	awaitFiles(t, p.Dir, p.bundle())

	// The worker takes this, but HAProxy could not start from it.
	delete(p.certs, "web")
	p.apply(dataplane.ModeRuntime)
	var refusal *dataplane.ValidationError
	require.ErrorAs(t, p.transport.Close(), &refusal)

	p.Kill()
	haproxytest.StartIn(t, p.binary, p.Dir)
	assert.Equal(t, b, p.get(t, "new.test", "/").from)
	assert.Equal(t, "web", p.certificateFor(t, "web.test"))
}

func TestSuccessorTakesOverWithoutAReload(t *testing.T) {
	t.Parallel()
	p, a, b := newPod(t, haproxytest.Oldest(t), connectLocal), echo(t), echo(t)
	p.route("web", a)
	leader := dataplane.Request{Deployment: dataplane.Deployment{Epoch: 3}}
	p.applyWith(leader, dataplane.ModeReload)
	_, hangUp := p.webSocket(t, "web.test")
	p.backends["web"] = []string{"server s1 " + b}
	p.applyWith(leader, dataplane.ModeRuntime)
	require.NoError(t, p.transport.Close())

	p.transport = connectAgent(t, p.binary, p.HAProxy)
	_, err := p.try(dataplane.Request{})
	require.ErrorIs(t, err, dataplane.ErrFenced, "the epoch outlives the process")
	p.hosts["new.test"] = "web"
	p.applyWith(leader, dataplane.ModeRuntime)
	hangUp()
	p.awaitStat("web", "s0", "status", "")
}

func TestFilesArePlacedEvenIfHAProxyIsDown(t *testing.T) {
	t.Parallel()
	p, a := newPod(t, haproxytest.Oldest(t), connectLocal), echo(t)
	p.apply(dataplane.ModeReload)
	p.Kill()
	p.route("web", a)
	_, err := p.try(dataplane.Request{Verify: true})
	require.ErrorContains(t, err, "reaching HAProxy")
	require.NoError(t, p.transport.Close())
	haproxytest.StartIn(t, p.binary, p.Dir)
	assert.Equal(t, a, p.get(t, "web.test", "/").from)
}

func TestSupervisedHAProxy(t *testing.T) {
	t.Parallel()
	haproxytest.Each(t, func(t *testing.T, binary haproxytest.Binary) {
		t.Parallel()
		dir := filepath.Join(t.TempDir(), "a folder, with a name too long to hold a socket "+strings.Repeat("x", 60))
		transport, err := local.Open(local.Options{Dir: dir, Binary: binary.Path, Supervise: true})
		require.NoError(t, err)
		defer transport.Close()
		_, err = local.Open(local.Options{Dir: dir})
		require.ErrorContains(t, err, "another process manages this folder")
		s, a, b := newSite(t), echo(t), echo(t)
		apply := func() error {
			_, err := transport.Apply(t.Context(), dataplane.Request{Deployment: dataplane.Deployment{Bundle: s.bundle()}})
			return err
		}

		s.route("web", a)
		s.frontend = "bind unix@missing/x.sock"
		require.ErrorContains(t, apply(), "missing/x.sock", "a failed start gives HAProxy's message")
		s.frontend = `http-request return status 200 content-type text/plain lf-string %pid if { path /pid }`
		require.NoError(t, apply())
		s.route("web", b)
		require.NoError(t, apply())

		// When a worker dies, its master ends too.
		worker, err := strconv.Atoi(s.get(t, "any", "/pid").from)
		require.NoError(t, err)
		require.NoError(t, syscall.Kill(worker, syscall.SIGKILL))
		eventually(t, func() bool {
			v := visitor{address: s.http}
			defer v.close()
			got, err := v.get("any", "/pid")
			return err == nil && got.from != strconv.Itoa(worker)
		}, saying("HAProxy is not started again"))
		assert.Equal(t, b, s.get(t, "web.test", "/").from)

		require.NoError(t, transport.Close())
		_, err = net.Dial("tcp", s.http)
		assert.ErrorIs(t, err, syscall.ECONNREFUSED)
	})
}
