// Package faults_test does harm to a release that is under traffic and churn, by
// a seeded schedule. After each fault every pod must match a fresh render, and
// no request to a healthy pod may fail.
package faults_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/e2e/harness"
	"github.com/platen-ingress/platen/e2e/rig"
	"github.com/platen-ingress/platen/internal/kubetest"
	"github.com/platen-ingress/platen/internal/task"
)

var (
	seed     = flag.Uint64("seed", 1, "decides the faults, their victims and the churn; 0 picks one")
	duration = flag.Duration("duration", 0, "go on for this long, at a higher pace and with faults in pairs; 0 is each kind once")
	series   = flag.String("haproxy", "3.4", "the HAProxy series")
)

// patience bounds each wait. It is for overloaded machines; most waits take seconds.
const patience = 100 * time.Second

func TestMain(m *testing.M) { rig.Main(m, rig.Platen) }

func TestFaults(t *testing.T) {
	if *seed == 0 {
		*seed = 1 + rand.Uint64N(1e9)
	}
	t.Logf("to repeat this run: make faults SEED=%d DURATION=%s HAPROXY=%s", *seed, *duration, *series)
	c := install(t)
	c.proveChecks()

	gauges, traffic := c.watchGauges(), c.startTraffic()
	var outcomes []outcome
	started := time.Now()
	defer func() {
		writeReport(t.Output(), time.Since(started), outcomes, c.churn.counts(), traffic.stop(), gauges.stop())
	}()
	for r := range schedule(*seed) {
		if len(outcomes) >= len(kinds) && time.Since(started) >= *duration {
			break
		}
		t.Logf("%s round %d: %s", time.Now().Format(time.TimeOnly), len(outcomes)+1, r)
		before := traffic.tally()
		took := c.play(r)
		after := traffic.tally()
		require.Empty(t, after.faults, "requests to healthy pods failed")
		outcomes = append(outcomes, outcome{r, took, after.sent - before.sent, after.excused - before.excused})
	}

	c.auditStatus()
	c.eventually("the old workers have ended", c.noOldWorkers)
	assert.Empty(t, traffic.stop().faults, "requests to healthy pods failed")
	assert.Empty(t, gauges.stop().leaks(*duration > 0))
	assert.Empty(t, c.Crashes())
	for _, p := range c.AllPods(harness.Namespace, nil) {
		assert.LessOrEqual(t, p.Restarts(), c.kills[p], "restarts in %s", p.Name)
	}
	for _, change := range slices.Concat(unreviewed, reviewed, gatewayChanges) {
		assert.Positive(t, c.churn.counts()[change.name], "changes to %s", change.name)
	}
}

// A cluster is the release under test.
type cluster struct {
	*testing.T
	*harness.Release
	// address is that of the Ingresses' Service, and edgeAddress that of the Gateway with traffic.
	address, edgeAddress string
	// pods are the HAProxy pods. The first of them and the controller elder suffer
	// every fault but death, so that their figures cover the whole run.
	pods  []*rig.Pod
	elder *rig.Pod
	lease string // its name

	backends *backends
	churn    *churn
	oracle   *oracle
	outages  outages
	kills    map[*rig.Pod]int
	drift    map[*rig.Pod]*driftAccount
}

func install(t *testing.T) *cluster {
	_, err := rig.HAProxy(*series)
	kubetest.Require(t, err)
	r, err := rig.Start(t.Context(), rig.StandardImages())
	kubetest.Require(t, err)
	t.Cleanup(r.Stop)
	require.NoError(t, harness.InstallGatewayAPI(t.Context(), r))
	values, err := os.ReadFile("testdata/values.yaml")
	require.NoError(t, err)

	c := &cluster{
		T: t, Release: &harness.Release{Rig: r}, lease: harness.Name, backends: startBackends(t),
		kills: map[*rig.Pod]int{}, drift: map[*rig.Pod]*driftAccount{},
	}
	t.Cleanup(func() {
		if t.Failed() {
			c.WriteLogs(t.Output(), 25)
		}
	})
	c.churn, c.oracle = newChurn(c), &oracle{api: r.API, held: map[string][]byte{}}
	c.churn.populate()
	_, err = harness.Install(t.Context(), r, string(values), "--set-string=haproxyVersion="+*series)
	require.NoError(t, err)
	// The first start takes longest: everything starts at once.
	ctx, cancel := context.WithTimeout(t.Context(), 3*patience)
	defer cancel()
	require.NoError(t, c.Settle(ctx))
	c.pods, c.elder = c.Running(harness.HAProxy), c.Running(harness.Controller)[0]
	require.Len(t, c.pods, 3)
	require.Len(t, c.Running(harness.Controller), 2)
	c.converge(c.pods)
	c.eventually("the Service leads to a route", func() (err error) {
		if c.address, err = c.Address(t.Context()); err == nil {
			_, err = harness.NewClient(false).Ask(t.Context(), "http://"+c.address, hostOf(fixedRoute))
		}
		return err
	})
	c.eventually("the Gateway leads to a route", func() error {
		addresses, err := c.gatewayAddresses()
		if c.edgeAddress = addresses[edge]; err == nil {
			_, err = harness.NewClient(false).Ask(t.Context(), "http://"+c.edgeAddress, hostOf(edgeRoutes[0]))
		}
		return err
	})
	return c
}

// play runs one round, and returns how long the pods took to converge once the
// faults and the churn had ended. No change follows a fault's end, since that
// would hide a retry that is missing.
func (c *cluster) play(r round) time.Duration {
	injuries := make([]injury, len(r.faults))
	inject := func(atRest bool) {
		for i, f := range r.faults {
			if f.atRest == atRest {
				injuries[i] = f.inject(c, c.pods[f.pod], f.variant)
			}
		}
	}
	inject(true)
	stopChurn := c.churn.start()
	defer stopChurn()
	c.churn.await(r.before)
	inject(false)
	task.Sleep(c.Context(), r.linger)
	c.churn.await(r.during)
	stopChurn()

	// While a fault lasts, it may hold back only the pods that it touches.
	others, lasting := slices.Clone(c.pods), false
	for _, injury := range injuries {
		others = slices.DeleteFunc(others, func(p *rig.Pod) bool { return slices.Contains(injury.stalls, p) })
		lasting = lasting || injury.heal != nil
	}
	if lasting && len(others) > 0 {
		c.converge(others)
	}
	for _, injury := range slices.Backward(injuries) {
		if injury.heal != nil {
			injury.heal()
		}
	}

	healed := time.Now()
	c.converge(c.pods)
	took := time.Since(healed)
	c.eventually("every outage has ended", c.outages.ended)
	ctx, cancel := context.WithTimeout(c.Context(), patience)
	defer cancel()
	require.NoError(c, c.Settle(ctx))
	c.auditDrift()
	if *duration > 0 {
		c.auditStatus()
	}
	if c.noOldWorkers() == nil {
		c.backends.keepOnly(c.oracle.endpoints)
	}
	return took
}

const controllerMetricsPort, agentMetricsPort = ":9090", ":5557"

func (c *cluster) scrape(p *rig.Pod, port string) (metrics harness.Metrics) {
	c.Helper()
	c.eventually(p.Name+" gives its metrics", func() (err error) {
		metrics, err = harness.Scrape(c.Context(), p.Address()+port)
		return err
	})
	return metrics
}

func (c *cluster) eventually(what string, check func() error) {
	c.Helper()
	ctx, cancel := context.WithTimeout(c.Context(), patience)
	defer cancel()
	require.NoError(c, rig.Poll(ctx, check), "waiting until %s", what)
}

// unless returns an error unless a condition holds.
func unless(holds bool, format string, args ...any) error {
	if holds {
		return nil
	}
	return fmt.Errorf(format, args...)
}

// pace stretches a gap for the short run, which has to spare the machine.
func pace(gap time.Duration) time.Duration {
	if *duration == 0 {
		return 3 * gap
	}
	return gap
}
