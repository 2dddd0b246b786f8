// Package conformance_test runs the Gateway API's conformance suite, unmodified,
// against the chart on the rig. The suite's own flags apply, such as -run-test and -report-output.
package conformance_test

import (
	"context"
	"flag"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	"sigs.k8s.io/gateway-api/conformance"
	confv1 "sigs.k8s.io/gateway-api/conformance/apis/v1"
	"sigs.k8s.io/gateway-api/conformance/tests"
	"sigs.k8s.io/gateway-api/conformance/utils/suite"

	"github.com/platen-ingress/platen/e2e/harness"
	"github.com/platen-ingress/platen/e2e/rig"
	"github.com/platen-ingress/platen/internal/kubetest"
)

var full = flag.Bool("full", false, "run the tests of every feature that the GatewayClass lists, not a slice of the HTTP core")

// slice is what runs without -full. It keeps to what the tests of package libraries cannot
// show: addresses, and status as a real API server stores it.
var slice = []string{
	"GatewayClassObservedGenerationBump", "GatewayModifyListeners", "GatewayWithAttachedRoutes",
	"HTTPRouteCrossNamespace", "HTTPRouteHTTPSListener", "HTTPRouteInvalidNonExistentBackendRef", "HTTPRouteMatching",
	"HTTPRouteMultipleGateways", "HTTPRouteObservedGenerationBump", "HTTPRouteReferenceGrant",
}

func TestMain(m *testing.M) {
	rig.Main(m, rig.Platen, "sigs.k8s.io/gateway-api/conformance/echo-basic")
}

func TestConformance(t *testing.T) {
	release := install(t)
	t.Setenv("KUBECONFIG", release.Kubeconfig)
	opts := conformance.DefaultOptions(t)
	opts.GatewayClassName = harness.Class
	opts.CleanupBaseResources = false // the cluster goes with the test
	opts.ConformanceProfiles = []suite.ConformanceProfileName{
		suite.GatewayHTTPConformanceProfileName, suite.GatewayGRPCConformanceProfileName,
		suite.GatewayTLSConformanceProfileName, suite.GatewayTCPConformanceProfileName,
	}
	const home = "https://github.com/platen-ingress/platen"
	opts.Implementation = confv1.Implementation{
		Organization: "platen-ingress", Project: "platen", URL: home, Version: "main", Contact: []string{home + "/issues"},
	}
	opts.UsableNetworkAddresses = []gatewayv1.GatewaySpecAddress{{Type: new(gatewayv1.IPAddressType), Value: rig.SpareBalancerAddress}}
	opts.UnusableNetworkAddresses = []gatewayv1.GatewaySpecAddress{{Type: new(gatewayv1.IPAddressType), Value: "192.0.2.1"}}
	if !*full && opts.RunTest == "" {
		for _, test := range tests.ConformanceTests {
			if !slices.Contains(slice, test.ShortName) {
				opts.SkipTests = append(opts.SkipTests, test.ShortName)
			}
		}
		require.Len(t, opts.SkipTests, len(tests.ConformanceTests)-len(slice), "the slice names a test that the suite lacks")
	}
	conformance.RunConformanceWithOptions(t, opts)
}

func install(t *testing.T) *harness.Release {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	images := rig.StandardImages()
	images["echo-basic"] = rig.ProgramImage(rig.Program("echo-basic"))
	images["coredns"] = images["echo"] // only the UDP tests use it, but the suite waits for its pod
	r, err := rig.Start(ctx, images)
	kubetest.Require(t, err)
	t.Cleanup(r.Stop)
	require.NoError(t, harness.InstallGatewayAPI(ctx, r))

	values, err := os.ReadFile("testdata/values.yaml")
	require.NoError(t, err)
	release, err := harness.Install(ctx, r, string(values))
	require.NoError(t, err)
	t.Cleanup(func() {
		for _, p := range release.AllPods(harness.Namespace, nil) {
			assert.Zero(t, p.Restarts(), "restarts in %s", p.Name)
		}
		if t.Failed() {
			release.WriteLogs(t.Output(), 60)
		}
	})
	require.NoError(t, release.Settle(ctx))
	return release
}
