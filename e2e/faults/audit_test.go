package faults_test

import (
	"errors"
	"slices"

	"github.com/stretchr/testify/require"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/platen-ingress/platen/e2e/harness"
	"github.com/platen-ingress/platen/e2e/rig"
	"github.com/platen-ingress/platen/internal/api"
)

// auditStatus waits until what the leader has written is true.
func (c *cluster) auditStatus() {
	c.eventually("each Ingress shows the Service's address", func() error {
		var list networkingv1.IngressList
		err := c.API.Networking.Get().Resource("ingresses").Do(c.Context()).Into(&list)
		for _, ingress := range list.Items {
			shown := ingress.Status.LoadBalancer.Ingress
			err = errors.Join(err, unless(len(shown) == 1 && shown[0].IP == c.address, "%s shows %v", ingress.Name, shown))
		}
		return err
	})
	c.eventually("the Gateways and their routes show what is served", c.gatewayStatusIsTrue)
	c.eventually("the HAProxyCfg shows what the pods run", func() error {
		cfg, err := get[api.HAProxyCfg](c.Context(), c.API, ownObjects, "haproxycfgs", harness.ConfigName+"-haproxycfg")
		if err != nil {
			return err
		}
		if cfg.Spec.Content != c.oracle.last.Config.String() {
			c.converge(c.pods) // a write that the churn gave up may have landed
			return errors.New("its content differs")
		}
		pods := cfg.Status.DeployedToPods
		behind := slices.ContainsFunc(pods, func(p api.PodDeployment) bool { return p.Checksum != cfg.Spec.Checksum || p.LastError != "" })
		return unless(len(pods) == len(c.pods) && !behind, "it has checksum %s, and lists %+v", cfg.Spec.Checksum, pods)
	})
}

// A driftAccount follows what an agent's drift checks have repaired.
type driftAccount struct {
	repairs float64
	// grace counts the audits at which repairs are expected. A repair shows before it is counted.
	grace int
}

// auditDrift makes sure that the drift checks, which mend anything in the end,
// have not been covering for a bug.
func (c *cluster) auditDrift() {
	for _, p := range c.pods {
		metrics, account := c.scrape(p, agentMetricsPort), c.driftOf(p)
		repairs := metrics.Sum("platen_agent_drift_total")
		if account.grace == 0 {
			require.LessOrEqual(c, repairs, account.repairs, "%s had drifted, though nobody touched it", p.Name)
		}
		account.repairs, account.grace = repairs, max(account.grace-1, 0)
		require.Zero(c, metrics.Sum("platen_agent_invariant_violations_total"), p.Name)
	}
	for _, p := range c.Running(harness.Controller) {
		metrics := c.scrape(p, controllerMetricsPort)
		require.Contains(c, metrics, "platen_render_drift_mismatches_total")
		require.Zero(c, metrics["platen_render_drift_mismatches_total"], "an incremental render of %s was wrong", p.Name)
	}
}

func (c *cluster) driftOf(p *rig.Pod) *driftAccount {
	if c.drift[p] == nil {
		c.drift[p] = new(driftAccount)
	}
	return c.drift[p]
}
