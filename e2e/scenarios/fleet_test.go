package scenarios_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/e2e/harness"
	"github.com/platen-ingress/platen/e2e/rig"
)

// requireReplaced fails if one of the pods is still running.
func (c cluster) requireReplaced(old []*rig.Pod) {
	c.Helper()
	for _, p := range c.Pods(harness.Namespace, nil) {
		require.False(c, slices.Contains(old, p), "%s was not replaced", p.Name)
	}
}

func (c cluster) reloads() (sum float64) {
	for _, p := range c.Running(harness.Controller) {
		metrics, err := harness.Scrape(c.Context(), p.Address()+":9090")
		require.NoError(c, err)
		require.Contains(c, metrics, "platen_haproxy_reloads_total")
		sum += metrics.Sum("platen_haproxy_reloads_total")
	}
	return sum
}

func backendsReplaced(c cluster) {
	old, reloads := c.Pods("default", nil), c.reloads()
	c.kubectl("", "rollout", "restart", "deployment/echo")
	c.eventually("the old backends have ended", func() error {
		for _, p := range c.Pods("default", nil) {
			if slices.Contains(old, p) {
				return fmt.Errorf("%s is running", p.Name)
			}
		}
		return nil
	})
	require.Equal(c, reloads, c.reloads(), "HAProxy reloaded")
}

// certificatesRotated gives both sides of the agents' TLS a new CA, with no restart.
func certificatesRotated(c cluster) {
	pods := c.Pods(harness.Namespace, nil)
	authority := func(p *rig.Pod) string {
		pem, _ := os.ReadFile(filepath.Join(p.VolumeDir("agent-tls"), "ca.crt"))
		return string(pem)
	}
	old := authority(pods[0])
	require.NotEmpty(c, old)
	c.inRelease("delete", "secret", harness.Name+"-agent-tls")
	require.NoError(c, c.Upgrade(c.Context()))
	c.eventually("each pod has the new CA", func() error {
		if slices.ContainsFunc(pods, func(p *rig.Pod) bool { return authority(p) == old }) {
			return errors.New("one has the old")
		}
		return nil
	})
	// A new agent takes a new handshake, which an old certificate would fail.
	require.NoError(c, c.Scale(c.Context(), harness.HAProxy, 3))
	c.settle()
	require.NoError(c, c.Scale(c.Context(), harness.HAProxy, 2))
}

func podAddedAndRemoved(c cluster) {
	old := c.Running(harness.HAProxy)
	require.NoError(c, c.Scale(c.Context(), harness.HAProxy, len(old)+1))
	var added *rig.Pod
	c.eventually("a new pod is ready", func() error {
		for _, added = range c.Running(harness.HAProxy) {
			if !slices.Contains(old, added) && added.Ready() {
				return nil
			}
		}
		return errors.New("none is")
	})
	_, err := harness.NewClient(false).Ask(c.Context(), "http://"+added.Address(), steadyHost)
	require.NoError(c, err, "the pod was Ready before it served the routes")
	c.settle()
	require.NoError(c, c.Scale(c.Context(), harness.HAProxy, len(old)))
}

func rollingRestart(c cluster) {
	old := c.Running(harness.HAProxy)
	c.inRelease("rollout", "restart", "deployment/"+harness.HAProxy.Deployment)
	c.settle()
	c.requireReplaced(old)
	for _, p := range old {
		require.Regexp(c, `(?s)running the preStop hook.*sending SIGUSR1.*exited with code 0`, p.Log("haproxy"))
		require.NotContains(c, p.Log("haproxy"), "preStop hook failed")
	}
}

// helmUpgrade starts from an older CRD, and changes the image, the libraries and the config at once.
func helmUpgrade(c cluster) {
	c.kubectl("", "patch", "crd", "haproxytemplateconfigs.haproxy-haptic.org", "--type=json", "-p",
		`[{"op": "remove", "path": "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/logging"}]`)
	flags := []string{
		"--set=image.tag=next-haproxy3.4",
		"--set=controller.config.logging.level=INFO",
		"--set=controller.templateLibraries.nginxIngress.enabled=true",
		"--set=controller.config.templateSnippets.frontend-filters-900-upgraded.template=http-request set-header X-Upgraded yes\n",
	}
	require.ErrorContains(c, c.Upgrade(c.Context(), flags...), "lacks .spec.logging")

	chart, err := harness.ChartDir()
	require.NoError(c, err)
	crds, err := c.Helm(c.Context(), "", "show", "crds", chart)
	require.NoError(c, err)
	c.kubectl(crds, "apply", "--server-side", "--force-conflicts", "-f", "-")

	old := c.Pods(harness.Namespace, nil)
	// The API server takes a moment to serve the new schema.
	c.eventually("the upgrade is accepted", func() error { return c.Upgrade(c.Context(), flags...) })
	c.settle()
	c.requireReplaced(old)
	c.eventually("the new config is served", c.header("X-Upgraded", "yes"))
}

// passwordRotated moves the release from TLS to a password, and then changes that.
// The controller follows the Secret; agents read it when they start.
func passwordRotated(c cluster) {
	require.NoError(c, c.Upgrade(c.Context(), "--set=haproxy.agent.tls.enabled=false"))
	c.settle()
	controllers := c.Running(harness.Controller)
	require.NoError(c, c.Upgrade(c.Context(), "--set=credentials.dataplane.password=rotated-password"))
	rollingRestart(c)
	require.Equal(c, controllers, c.Running(harness.Controller))
}
