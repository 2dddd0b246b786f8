// Package scenarios_test installs the chart once, and puts that release through
// what befalls one in production. No request may fail meanwhile.
package scenarios_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platen-ingress/platen/e2e/harness"
	"github.com/platen-ingress/platen/e2e/rig"
	"github.com/platen-ingress/platen/internal/kubetest"
)

const (
	// patience bounds each wait. It is for overloaded machines; most waits take seconds.
	patience = 3 * time.Minute
	// steadyHost is the route that carries the traffic.
	steadyHost = "steady.e2e.test"
)

func TestMain(m *testing.M) { rig.Main(m, rig.Platen) }

// TestRelease runs the scenarios in order. Each leaves the release healthy, so any can be run alone.
func TestRelease(t *testing.T) {
	c := install(t)
	for _, s := range []struct {
		name string
		run  func(cluster)
	}{
		{"tools", tools},
		{"outsiders", outsiders},
		{"admission", admission},
		{"backends replaced", backendsReplaced},
		{"library edited in place", libraryEdited},
		{"torn apply", tornApply},
		{"library deleted", libraryDeleted},
		{"config rejected", configRejected},
		{"CRD installed and removed", crdInstalledAndRemoved},
		{"certificates rotated", certificatesRotated},
		{"pod added and removed", podAddedAndRemoved},
		{"rolling restart", rollingRestart},
		{"helm upgrade", helmUpgrade},
		{"password rotated", passwordRotated},
	} {
		if !t.Run(s.name, func(t *testing.T) { c.with(t).underTraffic(s.run) }) {
			return // the release may be broken, and the rest would only wait
		}
	}
	for _, p := range c.Ever(harness.HAProxy) {
		assert.Zero(t, p.Restarts(), "restarts in %s", p.Name)
	}
	assert.Empty(t, c.Crashes())
}

// A cluster is the release, as one test sees it.
type cluster struct {
	*testing.T
	*harness.Release
	address string
}

func (c cluster) with(t *testing.T) cluster {
	c.T = t
	t.Cleanup(func() {
		if t.Failed() {
			c.WriteLogs(t.Output(), 40)
		}
	})
	return c
}

func install(t *testing.T) cluster {
	_, err := rig.HAProxy("3.4")
	kubetest.Require(t, err)
	r, err := rig.Start(t.Context(), rig.StandardImages())
	kubetest.Require(t, err)
	t.Cleanup(r.Stop)
	values, err := os.ReadFile("testdata/values.yaml")
	require.NoError(t, err)
	release, err := harness.Install(t.Context(), r, string(values))
	require.NoError(t, err)

	c := cluster{Release: release}.with(t)
	c.kubectl("", "apply", "-f", "testdata/app.yaml")
	c.settle()
	require.Len(t, c.Running(harness.HAProxy), 2)
	c.route("steady")
	c.eventually("the Ingress shows the Service's address", func() error {
		if c.address, err = c.Address(t.Context()); err != nil {
			return err
		}
		ingress, err := rig.Get[networkingv1.Ingress](t.Context(), c.API.Networking, "ingresses", "default", "steady")
		if shown := ingress.Status.LoadBalancer.Ingress; err == nil && (len(shown) != 1 || shown[0].IP != c.address) {
			err = fmt.Errorf("it shows %v, not %s", shown, c.address)
		}
		return err
	})
	c.eventually("the Service leads to the route", func() error {
		_, err := harness.NewClient(false).Ask(t.Context(), "https://"+c.address, steadyHost)
		return err
	})
	// Nothing disturbs the API server, so a refusal can only be the chart's RBAC.
	for _, p := range c.Running(harness.Controller) {
		require.NotContains(t, p.Log("controller"), "forbidden")
	}
	return c
}

var probeCount int

// underTraffic runs a scenario, and then shows that changes still reach every pod.
func (c cluster) underTraffic(scenario func(cluster)) {
	traffic := harness.Flow{Address: c.address + ":80", TLSAddress: c.address + ":443", Host: func() string { return steadyHost }}.Start(c.Context())
	defer func() {
		tally := traffic.Stop()
		c.Logf("%d requests, %d failed", tally.Requests, tally.Failed)
		assert.Positive(c, tally.Requests)
		assert.Empty(c, tally.Faults)
	}()
	scenario(c)
	c.settle()
	c.changesFlow()
}

func (c cluster) changesFlow() {
	c.Helper()
	probeCount++
	c.route("probe-" + strconv.Itoa(probeCount))
}

// route adds an Ingress, and waits until each HAProxy serves it.
func (c cluster) route(name string) {
	c.Helper()
	// The webhook fails closed, so it may refuse while a controller is starting.
	c.eventually("the Ingress is admitted", func() error { return c.createIngress(name, nil) })
	c.eventually("each pod serves "+name, func() error { return c.onEachPod(name+".e2e.test", func(rig.Reply) error { return nil }) })
}

func (c cluster) createIngress(name string, labels map[string]string) error {
	rule := networkingv1.IngressRule{Host: name + ".e2e.test"}
	rule.HTTP = &networkingv1.HTTPIngressRuleValue{Paths: []networkingv1.HTTPIngressPath{{
		Path: "/", PathType: new(networkingv1.PathTypePrefix),
		Backend: networkingv1.IngressBackend{Service: &networkingv1.IngressServiceBackend{Name: "echo", Port: networkingv1.ServiceBackendPort{Name: "http"}}},
	}}}
	return c.API.Networking.Post().Namespace("default").Resource("ingresses").Body(&networkingv1.Ingress{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels},
		Spec:       networkingv1.IngressSpec{IngressClassName: new(harness.Class), Rules: []networkingv1.IngressRule{rule}},
	}).Do(c.Context()).Error()
}

// onEachPod asks each HAProxy directly.
func (c cluster) onEachPod(host string, check func(rig.Reply) error) error {
	pods := c.Running(harness.HAProxy)
	if len(pods) == 0 {
		return errors.New("no HAProxy is running")
	}
	for _, p := range pods {
		reply, err := harness.NewClient(false).Ask(c.Context(), "http://"+p.Address(), host)
		if err == nil {
			err = check(reply)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", p.Name, err)
		}
	}
	return nil
}

// header checks a header that each HAProxy adds to requests. "" stands for none.
func (c cluster) header(name, want string) func() error {
	return func() error {
		return c.onEachPod(steadyHost, func(reply rig.Reply) error {
			if got := reply.Header.Get(name); got != want {
				return fmt.Errorf("%s is %q, not %q", name, got, want)
			}
			return nil
		})
	}
}

func (c cluster) eventually(what string, check func() error) {
	c.Helper()
	ctx, cancel := context.WithTimeout(c.Context(), patience)
	defer cancel()
	require.NoError(c, rig.Poll(ctx, check), "waiting until %s", what)
}

func (c cluster) settle() {
	c.Helper()
	ctx, cancel := context.WithTimeout(c.Context(), patience)
	defer cancel()
	require.NoError(c, c.Settle(ctx))
}

func (c cluster) kubectl(stdin string, args ...string) string {
	c.Helper()
	out, err := c.Kubectl(c.Context(), stdin, args...)
	require.NoError(c, err)
	return out
}

// inRelease is kubectl in the release's namespace.
func (c cluster) inRelease(args ...string) string {
	c.Helper()
	return c.kubectl("", append(args, "--namespace", harness.Namespace)...)
}

// awaitOutput waits until kubectl prints something that contains want.
func (c cluster) awaitOutput(want string, args ...string) {
	c.Helper()
	c.eventually("kubectl shows "+want, func() error {
		out, err := c.Kubectl(c.Context(), "", args...)
		if err == nil && !strings.Contains(out, want) {
			err = fmt.Errorf("it shows %q", out)
		}
		return err
	})
}
