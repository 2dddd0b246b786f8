package faults_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"

	"github.com/platen-ingress/platen/e2e/harness"
	"github.com/platen-ingress/platen/e2e/rig"
	"github.com/platen-ingress/platen/internal/task"
)

// A kind is one way of doing harm.
type kind struct {
	name    string
	strikes target
	// inject returns once the harm is done.
	inject func(c *cluster, pod *rig.Pod, variant int) injury
	// atRest has it come before the churn. No agent can defend a file that is
	// edited in the instant at which HAProxy reads it.
	atRest bool
	// linger is how long it now and then goes on, in order to outlast a timeout.
	linger time.Duration
	// clashes names a kind that it cannot be paired with.
	clashes string
}

type target int

const (
	theConfig target = iota
	anObject
	theLeader
	anyPod
	mortalPod // any but the first
	theAPIServer
)

// An injury is what remains of a fault that has been injected.
type injury struct {
	// heal is nil if the release has to recover by itself.
	heal func()
	// stalls lists the pods that need not converge until then.
	stalls []*rig.Pod
}

// kinds is in the order in which a pair is injected: a fault may need what a later one takes away.
var kinds = []*kind{
	{name: "files edited", strikes: anyPod, inject: editFiles, atRest: true},
	{name: "worker edited", strikes: anyPod, inject: editWorker, atRest: true},
	{name: "bad new objects", strikes: anObject, inject: createBadObjects},
	// Last good revisions live in memory, so a new controller would turn the route off.
	{name: "bad update", strikes: anObject, inject: spoilRoute, clashes: "leader killed"},
	{name: "bad config", strikes: theConfig, inject: spoilConfig, clashes: "Lease renamed"},
	{name: "leader killed", strikes: theLeader, inject: killLeader},
	{name: "leader cut off", strikes: theLeader, inject: cutOffLeader, linger: 50 * time.Second},
	{name: "Lease renamed", strikes: theLeader, inject: renameLease},
	{name: "folder full", strikes: anyPod, inject: fillFolder},
	{name: "agent killed", strikes: mortalPod, inject: killAgent},
	{name: "worker killed", strikes: mortalPod, inject: killWorker},
	{name: "master killed", strikes: mortalPod, inject: killMaster},
	{name: "pod cut off", strikes: anyPod, inject: cutOffPod, linger: 32 * time.Second},
	{name: "API server down", strikes: theAPIServer, inject: stopAPIServer},
}

func editFiles(c *cluster, p *rig.Pod, variant int) injury {
	in := func(name string) string { return filepath.Join(p.VolumeDir("config"), name) }
	// Each of these would cost the traffic its routes, or HAProxy its next start.
	require.NoError(c, os.Truncate(in("maps/host.map"), 0))
	pattern := "*" // the worst, for the short run's one turn
	if *duration > 0 {
		pattern = []string{"*", ".platen", "ssl", "general", "maps"}[variant%5]
	}
	doomed, err := filepath.Glob(in(pattern))
	require.NoError(c, err)
	for _, path := range doomed {
		// A drift check may be putting files back meanwhile.
		c.eventually(path+" is deleted", func() error { return os.RemoveAll(path) })
	}
	require.NoError(c, os.RemoveAll(in("haproxy.cfg")))
	if variant/5%2 == 0 {
		require.NoError(c, os.WriteFile(in("haproxy.cfg"), []byte("no such section\n"), 0o644))
	}
	c.driftOf(p).grace = 2
	return injury{}
}

// editWorker leaves the routes with traffic alone, or the failures would be its own doing.
func editWorker(c *cluster, p *rig.Pod, variant int) injury {
	commands := []string{"del map maps/host.map " + hostOf(idleRoute), "add map maps/path-exact.map stray.e2e.test/ stray"}
	if variant%2 == 0 {
		commands = append(commands, "set server "+idleServer+" state maint")
	}
	c.command(p, commands...)
	c.driftOf(p).grace = 2
	return injury{}
}

func (c *cluster) command(p *rig.Pod, commands ...string) {
	for _, command := range commands {
		reply, err := ask(c.Context(), p, command)
		require.NoError(c, err)
		require.Empty(c, reply, command)
	}
}

// provocations are the labels for which the test's snippet fails, with what it then says.
var provocations = []struct{ label, message string }{{"template", "asks to be refused"}, {"haproxy", "no-such-keyword"}}

func createBadObjects(c *cluster, _ *rig.Pod, variant int) injury {
	denied := provocations[variant%2]
	c.eventually("the webhook denies a bad Ingress", func() error {
		err := c.apply(c.Context(), ingress("denied", idleService, false, map[string]string{"provoke": denied.label}))
		require.Error(c, err, "a bad Ingress was admitted")
		return unless(strings.Contains(err.Error(), denied.message), "it says: %w", err)
	})
	var bad []object
	for _, p := range provocations {
		o := ingress("bad-"+p.label, idleService, false, map[string]string{"provoke": p.label, "unchecked": "true"})
		c.oracle.hold(c, o.path)
		c.mustApply(o)
		bad = append(bad, o)
	}
	// The templates cope with this one, so the oracle renders it too.
	c.mustApply(tlsSecret(idleRoute, "garbled-crt", "garbled-key"))
	return injury{heal: func() {
		c.awaitHeld(len(bad))
		for _, o := range bad {
			c.eventually(o.path+" is deleted", func() error { return c.remove(c.Context(), o) })
			c.oracle.release(o.path)
		}
		c.mustApply(c.certificate(idleRoute))
	}}
}

// spoilRoute breaks a route that has traffic, which its last good revision must go on serving.
func spoilRoute(c *cluster, _ *rig.Pod, variant int) injury {
	o := ingress(fixedRoute, "missing", true, map[string]string{"provoke": provocations[variant%2].label, "unchecked": "true"})
	c.oracle.hold(c, o.path)
	c.mustApply(o)
	return injury{heal: func() {
		c.awaitHeld(1)
		c.mustApply(fixedIngress)
		c.oracle.release(o.path)
	}}
}

// awaitHeld shows that the bad objects did reach the controller that is never restarted.
func (c *cluster) awaitHeld(want int) {
	c.eventually("the bad objects are reported", func() error {
		held := c.scrape(c.elder, controllerMetricsPort).Sum("platen_rejected_watched_inputs")
		return unless(int(held) == want, "%v are, not %d", held, want)
	})
}

const (
	ownObjects = "/apis/haproxy-haptic.org/v1alpha1/namespaces/" + harness.Namespace
	configPath = ownObjects + "/haproxytemplateconfigs/" + harness.ConfigName
)

func spoilConfig(c *cluster, _ *rig.Pod, variant int) injury {
	setSnippet := func(snippet string) {
		c.patch(configPath, `{"spec": {"templateSnippets": {"frontend-filters-900-broken": `+snippet+`}}}`)
	}
	awaitVerdict := func(want string) {
		c.eventually("the config's status says "+want, func() error {
			config, err := c.API.Core.Get().AbsPath(configPath).DoRaw(c.Context())
			_, status, _ := strings.Cut(string(config), `"status":{"`)
			return errors.Join(err, unless(strings.Contains(status, want), "it is %s", status))
		})
	}
	c.oracle.hold(c, configPath)
	setSnippet(`{"template": "` + []string{`{{ misspelt }}`, `misspelt keyword\n`, `{{ fail(\"misspelt\") }}`}[variant%3] + `"}`)
	awaitVerdict("misspelt")
	return injury{heal: func() {
		setSnippet("null")
		c.oracle.release(configPath)
		awaitVerdict(`"validationStatus":"Valid"`)
	}}
}

func (c *cluster) patch(path, patch string) {
	c.eventually(path+" is patched", func() error {
		return c.API.Core.Patch(types.MergePatchType).AbsPath(path).Body([]byte(patch)).Do(c.Context()).Error()
	})
}

// leader returns the one controller that says it leads.
func (c *cluster) leader() (leader *rig.Pod) {
	c.eventually("one controller leads", func() error {
		leaders := slices.DeleteFunc(c.Running(harness.Controller), func(p *rig.Pod) bool {
			return c.scrape(p, controllerMetricsPort)["platen_leader_election_is_leader"] != 1
		})
		if len(leaders) == 1 {
			leader = leaders[0]
		}
		return unless(leader != nil, "%d do", len(leaders))
	})
	return leader
}

// killLeader either lets the container start again, under the name that holds
// the Lease, or removes the pod, so that the Lease must run out.
func killLeader(c *cluster, _ *rig.Pod, variant int) injury {
	controllers := c.Running(harness.Controller)
	victim := controllers[1-slices.Index(controllers, c.elder)]
	c.eventually("the younger controller leads", func() error {
		if c.leader() == victim {
			return nil
		}
		c.patch("/apis/coordination.k8s.io/v1/namespaces/"+harness.Namespace+"/leases/"+c.lease, `{"spec": {"holderIdentity": "`+victim.Name+`"}}`)
		return errors.New("the elder does")
	})
	c.kill(victim, "controller")
	// The short run takes the harder way.
	if variant%2 == 0 || *duration == 0 {
		require.NoError(c, c.API.Core.Delete().Namespace(harness.Namespace).Resource("pods").Name(victim.Name).
			Param("gracePeriodSeconds", "0").Do(c.Context()).Error())
	}
	return injury{}
}

func cutOffLeader(c *cluster, _ *rig.Pod, _ int) injury {
	leader := c.leader()
	require.NoError(c, leader.SetConnected(false))
	return injury{heal: func() { require.NoError(c, leader.SetConnected(true)) }}
}

// renameLease is also the one change of config that is accepted, and so replaces each controller's pipeline.
func renameLease(c *cluster, _ *rig.Pod, variant int) injury {
	c.lease = fmt.Sprint("lease-", variant)
	c.patch(configPath, `{"spec": {"controller": {"leaderElection": {"leaseName": "`+c.lease+`"}}}}`)
	return injury{heal: func() {
		c.eventually("the new Lease is held", func() error {
			return c.API.Coordination.Get().Namespace(harness.Namespace).Resource("leases").Name(c.lease).Do(c.Context()).Error()
		})
	}}
}

func fillFolder(c *cluster, p *rig.Pod, _ int) injury {
	filler, err := os.Create(filepath.Join(p.VolumeDir("config"), "filler"))
	require.NoError(c, err)
	defer filler.Close()
	// An agent in the middle of a write gives back some room, so it is filled until the agent has run out.
	const full = "no space left on device"
	complaints := strings.Count(p.Log("agent"), full)
	c.eventually("the agent finds its folder full", func() error {
		_, err := io.WriteString(filler, strings.Repeat("x", 2<<20))
		require.ErrorIs(c, err, syscall.ENOSPC)
		return unless(strings.Count(p.Log("agent"), full) > complaints, "its log does not say so")
	})
	return injury{stalls: []*rig.Pod{p}, heal: func() { require.NoError(c, os.Remove(filler.Name())) }}
}

// kill returns once the container has ended.
func (c *cluster) kill(p *rig.Pod, container string) {
	c.crash(p, container, func() error { return p.Kill(container) })
}

func (c *cluster) crash(p *rig.Pod, container string, strike func() error) {
	c.kills[p]++
	var struck int
	c.eventually(container+" has crashed", func() error {
		pid, err := p.PID(container)
		switch {
		case struck != 0 && pid != struck:
			return nil
		case err != nil:
			return err // the other fault of a pair came first
		}
		struck = pid
		return errors.Join(strike(), errors.New("it is running"))
	})
}

func killAgent(c *cluster, p *rig.Pod, _ int) injury {
	c.kill(p, "agent")
	return injury{}
}

func killMaster(c *cluster, p *rig.Pod, _ int) injury {
	defer c.beginOutage(p)()
	c.kill(p, "haproxy")
	return injury{}
}

// killWorker leaves it to the master to notice, which then ends too.
func killWorker(c *cluster, p *rig.Pod, _ int) injury {
	defer c.beginOutage(p)()
	c.crash(p, "haproxy", func() error {
		workers := workersOf(p)
		if len(workers) == 0 {
			return errors.New("there is no worker")
		}
		return syscall.Kill(slices.Max(workers), syscall.SIGKILL)
	})
	return injury{}
}

func cutOffPod(c *cluster, p *rig.Pod, _ int) injury {
	recovering := c.beginOutage(p)
	require.NoError(c, p.SetConnected(false))
	return injury{stalls: []*rig.Pod{p}, heal: func() {
		require.NoError(c, p.SetConnected(true))
		recovering()
	}}
}

// stopAPIServer keeps it away for a moment, or for longer than the Lease lasts.
// The churn goes on as soon as it is back, and so finds the watches still broken.
func stopAPIServer(c *cluster, _ *rig.Pod, variant int) injury {
	c.StopAPIServer()
	task.Sleep(c.Context(), time.Duration(variant%2)*9*time.Second)
	require.NoError(c, c.StartAPIServer(c.Context()))
	return injury{}
}
