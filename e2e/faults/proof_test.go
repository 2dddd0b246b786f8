package faults_test

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// proveChecks shows that the oracle and the traffic notice a pod that is wrong,
// while its agent is frozen and cannot put it right.
func (c *cluster) proveChecks() {
	victim := c.pods[1]
	agent, err := victim.PID("agent")
	require.NoError(c, err)
	require.NoError(c, syscall.Kill(agent, syscall.SIGSTOP))

	// The objects move on without the pod.
	c.mustApply(
		endpoints(serviceName(0), c.backends.add(1)...), c.certificate(fixedRoute),
		ingress(passingRoute(0), idleService, false, nil), service(idleService, "second"))
	c.converge(append(c.pods[:1:1], c.pods[2]))
	for _, aspect := range aspects {
		assert.Regexp(c, `differs|missing \["|not served with|the stamp is "first"`, aspect.compare(c.oracle.last, c.Context(), victim), "stale %s", aspect.name)
	}

	// A file and a server that differ from a render in nothing else.
	stray := filepath.Join(c.pods[0].VolumeDir("config"), "maps", "stray.map")
	require.NoError(c, os.WriteFile(stray, nil, 0o644))
	assert.ErrorContains(c, c.oracle.last.compare(c.Context(), c.pods[0]), `extra ["maps/stray.map"]`)
	require.NoError(c, os.Remove(stray))
	c.command(victim, "set server "+idleServer+" state maint")
	assert.ErrorContains(c, c.oracle.last.compareServers(c.Context(), victim), "not in service")

	// The pod is healthy and has lost its routes. Another's outage does not excuse it.
	c.command(victim, "clear map maps/host.map")
	recovering := c.beginOutage(c.pods[2])
	traffic := c.startTraffic()
	c.eventually("requests fail, straight and through the Service", func() error {
		return unless(traffic.flows[1].Tally().Failed > 0 && traffic.flows[3].Tally().Failed > 0, "so far: %+v", traffic.tally())
	})
	traffic.stop()
	recovering()
	assert.Zero(c, traffic.flows[0].Tally().Failed+int(traffic.excused.Load()))

	require.NoError(c, syscall.Kill(agent, syscall.SIGCONT))
	c.driftOf(victim).grace = 2
	c.converge(c.pods)
	c.eventually("every outage has ended", c.outages.ended)
	assert.False(c, c.outages.cover(c.pods[2].Address(), time.Now()), "an outage that is over excuses a request")
	c.auditDrift()
	require.False(c, c.Failed())
}

func TestALeakIsToldFromABurst(t *testing.T) {
	for figure, name := range figureNames {
		history := func(value func(i int) int) (h history) {
			for i := range 30 {
				s := sample{process: process{name: "agent"}}
				s.values[figure] = float64(20 + value(i))
				h = append(h, s)
			}
			return h
		}
		assert.Len(t, history(func(i int) int { return i }).leaks(true), 1, name)
		assert.Empty(t, history(func(i int) int { return i / 26 * 100 }).leaks(true), name)
		assert.Empty(t, history(func(i int) int { return min(i/10, 1) * 30 }).leaks(true), name)
	}
}
