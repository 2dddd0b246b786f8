// Package chart_test checks what charts/platen renders. The scenarios run it.
package chart_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/platen-ingress/platen/e2e/harness"
	"github.com/platen-ingress/platen/e2e/rig"
	"github.com/platen-ingress/platen/internal/kubetest"
	"github.com/platen-ingress/platen/libraries"
	"github.com/platen-ingress/platen/merge"
)

const (
	chart     = "../../charts/platen"
	etcdLimit = 3 << 19
	helmLimit = 1 << 20

	allLibraries = `controller: {templateLibraries: {haproxytech: {enabled: true}, haproxyIngress: {enabled: true}, nginxIngress: {enabled: true}}}`
)

func TestMain(m *testing.M) { rig.Main(m, rig.Platen) }

func helmTemplate(t *testing.T, values string) (string, error) {
	t.Helper()
	helm, err := kubetest.Binary("helm")
	kubetest.Require(t, err)
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), helm, "template", "platen", chart, "--namespace=edge", "--kube-version=1.34.0", "--values=-")
	cmd.Stdin, cmd.Stderr = strings.NewReader("---\n"+values), &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", errors.New(stderr.String())
	}
	return string(out), nil
}

// objects holds what was rendered as JSON, by Kind/name or, outside the release's namespace, Kind/name/namespace.
type objects map[string]json.RawMessage

func render(t *testing.T, values string) objects {
	t.Helper()
	out, err := helmTemplate(t, values)
	require.NoError(t, err)
	rendered := objects{}
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(out)); ; {
		var raw json.RawMessage
		if err := decoder.Decode(&raw); errors.Is(err, io.EOF) {
			return rendered
		} else if require.NoError(t, err); len(raw) == 0 {
			continue
		}
		var object metav1.PartialObjectMetadata
		require.NoError(t, json.Unmarshal(raw, &object))
		key := strings.TrimSuffix(strings.TrimSuffix(object.Kind+"/"+object.Name+"/"+object.Namespace, "/edge"), "/")
		require.NotContains(t, rendered, key)
		rendered[key] = raw
	}
}

func get[T any](t *testing.T, from objects, key string) (object T) {
	t.Helper()
	require.NotNil(t, from[key], "no %s", key)
	require.NoError(t, json.Unmarshal(from[key], &object))
	return object
}

func config(t *testing.T, from objects) merge.Spec {
	t.Helper()
	c, err := merge.DecodeConfig("chart", from["HAProxyTemplateConfig/platen-config"])
	require.NoError(t, err)
	return c.Spec
}

func TestValidatePasses(t *testing.T) {
	haproxy, err := rig.HAProxy("3.4")
	kubetest.Require(t, err)
	out, err := helmTemplate(t, "")
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), rig.Program("platen"), "validate", "-f", "-", "--haproxy", haproxy)
	cmd.Stdin = strings.NewReader(out)
	report, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", report)
}

func TestLibrariesEqualTheEmbeddedOnes(t *testing.T) {
	rendered := render(t, allLibraries)
	spec := config(t, rendered)
	require.Len(t, spec.LibraryRefs, len(libraries.Names()))
	for i, name := range libraries.Names() {
		ref := spec.LibraryRefs[i]
		require.Equal(t, "platen-config-"+name, ref.Name)
		got, err := merge.DecodeLibrary(name, rendered["HAProxyTemplateLibrary/"+ref.Name])
		require.NoError(t, err)
		assert.Equal(t, ref.Revision, got.Spec.Revision)
		want, err := libraries.Library(name)
		require.NoError(t, err)
		got.Spec.Revision = want.Spec.Revision
		assert.JSONEq(t, toJSON(t, want.Spec), toJSON(t, got.Spec), name)
	}
	watches, err := libraries.Watches(libraries.Names()...)
	require.NoError(t, err)
	assert.JSONEq(t, toJSON(t, watches), toJSON(t, spec.WatchedResources))
}

func toJSON(t *testing.T, v any) string {
	data, err := json.Marshal(v)
	require.NoError(t, err)
	return string(data)
}

// TestVariantsInstall has a real API server judge each variant, and weighs the largest release.
func TestVariantsInstall(t *testing.T) {
	r, err := rig.StartControlPlane(t.Context())
	kubetest.Require(t, err)
	defer r.Stop()
	release, err := harness.Install(t.Context(), r, allLibraries)
	require.NoError(t, err)

	largest := 0
	for key, object := range render(t, allLibraries) {
		assert.Less(t, len(object), etcdLimit/2, key)
		largest = max(largest, len(object))
	}
	secret := func(name string) map[string][]byte {
		s, err := rig.Get[corev1.Secret](t.Context(), r.API.Core, "secrets", harness.Namespace, name)
		require.NoError(t, err)
		return s.Data
	}
	size := len(secret("sh.helm.release.v1.platen.v1")["release"])
	assert.Less(t, size, helmLimit*3/4)
	t.Logf("largest object %d bytes, release %d bytes", largest, size)

	generated := func() (all []map[string][]byte) {
		for _, name := range []string{"platen-credentials", "platen-agent-tls", "platen-controller-tls", "platen-webhook-tls", "default-ssl-cert"} {
			all = append(all, secret(name))
		}
		return all
	}
	before := generated()
	require.NoError(t, release.Upgrade(t.Context()))
	assert.Equal(t, before, generated(), "an upgrade replaced a generated Secret")

	variants, err := os.ReadDir("testdata")
	require.NoError(t, err)
	for _, variant := range variants {
		values, err := os.ReadFile("testdata/" + variant.Name())
		require.NoError(t, err)
		manifests, err := r.Helm(t.Context(), string(values), "template", "variant", chart, "--namespace", harness.Namespace, "--kube-version=1.34.0", "--values=-")
		require.NoError(t, err)
		// Pod security only warns about a Deployment.
		_, err = r.Kubectl(t.Context(), manifests, "apply", "--server-side", "--force-conflicts", "--dry-run=server", "--warnings-as-errors", "-f", "-")
		assert.NoError(t, err, variant.Name())
	}
}

func TestDataPlaneAPIKeepsSecretsAmongTheGeneralFiles(t *testing.T) {
	config := render(t, `haproxy: {transport: dataplane-api}`)["HAProxyTemplateConfig/platen-config"]
	assert.Contains(t, string(config), `"secretsDir":"/etc/haproxy/general"`)
}

func TestBadValues(t *testing.T) {
	for values, want := range map[string]string{
		`haproxy: {replicas: 3}`:                                              "replicas",
		`haproxyVersion: "2.6"`:                                               "haproxyVersion",
		`controller: {config: {templateSnipets: {}}}`:                         "templateSnipets",
		`controller: {webhook: {timeoutSeconds: 1}}`:                          "timeoutSeconds",
		`controller: {webhook: {existingSecret: mine}}`:                       "caBundle is required",
		`controller: {templateLibraries: {ssl: {enabled: false}}}`:            "needs ssl",
		`controller: {config: {watchedResources: {pods: {optional: true}}}}`:  "watchedResources.pods needs resources",
		`controller: {config: {controller: {leaderElection: {enabled: no}}}}`: "replicaCount: 1",
		`haproxy: {agent: {tls: {managed: false}}}`:                           "agentSecret is required",
	} {
		_, err := helmTemplate(t, values)
		assert.ErrorContains(t, err, want, values)
	}
}

func TestWatchesDriveRBACAndWebhook(t *testing.T) {
	rendered := render(t, `
controller:
  rbac: {releaseNamespaceSecretsOnly: true}
  config:
    watchedResources:
      widgets:
        apiVersions: [e2e.test/v2, e2e.test/v1]
        resources: widgets
        indexBy: [metadata.namespace]
        namespaces: [shop]
        statusPatch: true
        enableValidationWebhook: true
`)
	verbs := func(role, resource string) (all []string) {
		for _, rule := range get[rbacv1.Role](t, rendered, role).Rules {
			assert.NotContains(t, slices.Concat(rule.APIGroups, rule.Resources, rule.Verbs), "*")
			if slices.Contains(rule.Resources, resource) {
				all = append(all, rule.Verbs...)
			}
		}
		return all
	}
	const everywhere, inShop = "ClusterRole/platen-edge", "Role/platen-edge/shop"
	assert.Equal(t, []string{"get", "list", "watch"}, verbs(everywhere, "ingresses"))
	assert.Equal(t, []string{"patch"}, verbs(everywhere, "ingresses/status"))
	assert.Empty(t, verbs(everywhere, "secrets"))
	assert.Empty(t, verbs(everywhere, "widgets"))
	assert.Equal(t, []string{"get", "list", "watch"}, verbs(inShop, "widgets"))
	assert.Equal(t, []string{"patch"}, verbs(inShop, "widgets/status"))
	assert.Equal(t, []string{"edge"}, config(t, rendered).WatchedResources["secrets"].Namespaces)

	var admitted []string
	for _, rule := range get[admissionv1.ValidatingWebhookConfiguration](t, rendered, "ValidatingWebhookConfiguration/platen-edge").Webhooks[0].Rules {
		admitted = append(admitted, rule.Resources...)
	}
	assert.Subset(t, admitted, []string{"ingresses", "widgets"})
	assert.NotContains(t, admitted, "secrets")
}

// TestCertManager shows that with cert-manager nothing is random, as GitOps tools need.
func TestCertManager(t *testing.T) {
	const values = `{certManager: {enabled: true}, credentials: {existingSecret: mine}}`
	rendered := render(t, values)
	assert.Equal(t, rendered, render(t, values))
	for _, name := range []string{"platen-agent-tls", "platen-controller-tls", "platen-webhook-tls", "default-ssl-cert"} {
		assert.Contains(t, rendered, "Certificate/"+name)
	}
	webhook := get[admissionv1.ValidatingWebhookConfiguration](t, rendered, "ValidatingWebhookConfiguration/platen-edge")
	assert.Equal(t, "edge/platen-webhook-tls", webhook.Annotations["cert-manager.io/inject-ca-from"])
}

func TestGatewaySwitch(t *testing.T) {
	for values, wanted := range map[string]bool{"": true, "controller: {templateLibraries: {gateway: {enabled: false}}}": false} {
		out, err := helmTemplate(t, values)
		require.NoError(t, err)
		for _, text := range []string{"platen-config-gateway", `"httproutes/status"`, `"resources":["configmaps"]`, `"resources":["namespaces"]`} {
			assert.Equal(t, wanted, strings.Contains(out, text), "%s with the values %q", text, values)
		}
	}
}
