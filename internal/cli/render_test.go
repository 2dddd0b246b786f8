package cli

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/internal/haproxytest"
	"github.com/platen-ingress/platen/internal/kubetest"
)

// shopManifests returns an Ingress with TLS and all that it needs, and its private key.
func shopManifests(t *testing.T) (manifests, key string) {
	cert, key := haproxytest.Certificate(t, "shop.test", "shop.test")
	return fmt.Sprintf(`
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: shop}
spec:
  tls: [{hosts: [shop.test], secretName: shop}]
  rules:
  - host: shop.test
    http:
      paths:
      - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
      - {path: /gone, pathType: Exact, backend: {service: {name: absent, port: {name: http}}}}
---
{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}]}}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: web-1, labels: {kubernetes.io/service-name: web}}
addressType: IPv4
ports: [{port: 8080}]
endpoints: [{addresses: [192.0.2.7]}]
---
{apiVersion: v1, kind: Secret, metadata: {name: shop}, type: kubernetes.io/tls, stringData: {tls.crt: %q, tls.key: %q}}
`, cert, key), key
}

// bareConfig returns a config whose main template is template, with more of a spec.
func bareConfig(template, more string) string {
	return fmt.Sprintf(`---
haproxyConfig: {template: %q}
watchedResources:
  secrets: {apiVersion: v1, resources: secrets, indexBy: [metadata.name]}
%s
`, template, more)
}

func renderJSON(t *testing.T, stdin string, args ...string) (r rendered, stdout string) {
	t.Helper()
	stdout, stderr, status := runPlaten(t, stdin, append([]string{"render", "-f", "-", "-o", "json"}, args...)...)
	require.Zero(t, status, stderr)
	require.NoError(t, json.Unmarshal([]byte(stdout), &r))
	return r, stdout
}

func TestRenderAcceptsWhatKubectlPrints(t *testing.T) {
	manifests, _ := shopManifests(t)
	cluster := kubetest.Start(t, kubetest.Options{})
	_, err := cluster.Kubectl(t.Context(), manifests, "apply", "-f", "-")
	require.NoError(t, err)
	fromFiles, _ := renderJSON(t, manifests, "--haproxy-version", "3.0")
	require.Contains(t, fromFiles.Config, "192.0.2.7:8080")

	for _, format := range []string{"json", "yaml"} {
		printed, err := cluster.Kubectl(t.Context(), "", "get", "ingress,service,endpointslice,secret", "-A", "--show-managed-fields", "-o", format)
		require.NoError(t, err)
		fromCluster, _ := renderJSON(t, printed, "--haproxy-version", "3.0")
		assert.Equal(t, fromFiles.Config, fromCluster.Config)
		assert.Equal(t, fromFiles.Maps, fromCluster.Maps)
		assert.Empty(t, fromCluster.Warnings)
		manifests = printed
	}

	haproxytest.Each(t, func(t *testing.T, binary haproxytest.Binary) {
		dir := haproxytest.Dir(t)
		stdout, stderr, status := runPlaten(t, manifests, "render", "-f", "-", "--haproxy", binary.Path, "--out", dir)
		require.Zero(t, status, stderr)
		written, err := os.ReadFile(filepath.Join(dir, "haproxy.cfg"))
		require.NoError(t, err)
		assert.Equal(t, stdout, string(written))
		out, err := exec.CommandContext(t.Context(), binary.Path, "-c", "-f", filepath.Join(dir, "haproxy.cfg")).CombinedOutput()
		assert.NoError(t, err, "%s", out)
	})
}

func TestRenderJSON(t *testing.T) {
	manifests, key := shopManifests(t)
	r, stdout := renderJSON(t, manifests)
	assert.NotEmpty(t, r.Maps)
	assert.Contains(t, fmt.Sprint(r.Certificates), "shop")
	require.NotEmpty(t, r.Events)
	assert.Equal(t, "shop", r.Events[0].Name)
	assert.Contains(t, r.Events[0].Message, "absent")
	assert.NotContains(t, stdout, strings.Split(key, "\n")[1])

	_, stdout = renderJSON(t, bareConfig("text\n", ""))
	assert.JSONEq(t, `{"config":"text\n","maps":{},"files":{},"certificates":[],"secretFiles":[],"objects":[],"statusPatches":[],"events":[],"warnings":[]}`, stdout)
}

func TestRenderPrintsNoSecret(t *testing.T) {
	const password = "open-sesame"
	const read = `b64decode(resources.secrets.GetSingle("s").data["password"])`
	input := bareConfig(`{% _, _ = fileRegistry.Register("secret", "token", `+read+`) %}
user a insecure-password {{ `+read+` }}
stats auth admin:literal
`, fmt.Sprintf("k8sResources: {copy: {template: %q}}", `{apiVersion: v1, kind: Secret, metadata: {name: c, namespace: d}, stringData: {p: {{ `+read+` }} } }`)) +
		"---\n{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {password: " + password + "}}"

	dir := t.TempDir()
	r, stdout := renderJSON(t, input, "--out", dir)
	assert.NotContains(t, stdout, password)
	assert.NotContains(t, stdout, base64.StdEncoding.EncodeToString([]byte(password)))
	assert.Contains(t, r.Config, "stats auth admin:literal")
	assert.Equal(t, []string{"secrets/token"}, r.SecretFiles)
	assert.Len(t, r.Objects, 1)
	for _, name := range []string{"secrets/token", "haproxy.cfg"} {
		content, err := os.ReadFile(filepath.Join(dir, name))
		require.NoError(t, err)
		assert.Contains(t, string(content), password)
		info, err := os.Stat(filepath.Join(dir, name))
		require.NoError(t, err)
		assert.Equal(t, os.FileMode(0o600), info.Mode().Perm(), name)
	}

	stdout, stderr, _ := runPlaten(t, input, "render", "-f", "-")
	assert.NotContains(t, stdout+stderr, password)
	assert.Contains(t, stderr, "passwords are masked")
}

func TestRenderOutRemovesOnlyItsOwnStaleFiles(t *testing.T) {
	dir := t.TempDir()
	r, _ := renderJSON(t, bareConfig("{{ pathResolver.GetBaseDir() }}\n", "maps: {old.map: {template: a}}"), "--out", dir)
	assert.Equal(t, dir+"\n", r.Config)
	require.FileExists(t, dir+"/maps/old.map")
	require.NoError(t, os.WriteFile(dir+"/maps/mine.map", nil, 0o600))

	renderJSON(t, bareConfig("text", "maps: {new.map: {template: b}}"), "--out", dir)
	assert.NoFileExists(t, dir+"/maps/old.map")
	assert.FileExists(t, dir+"/maps/new.map")
	assert.FileExists(t, dir+"/maps/mine.map")
}

func TestRenderNeedsNoHAProxy(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	input := bareConfig("{{ toJSON(capabilities) }}", "")
	assumed, _ := renderJSON(t, input)
	newest, _ := renderJSON(t, input, "--haproxy-version", assumedHAProxy.Series())
	oldest, _ := renderJSON(t, input, "--haproxy-version", "2.6")
	assert.Equal(t, newest.Config, assumed.Config)
	assert.NotEqual(t, newest.Config, oldest.Config)
}

func TestRenderFetches(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "fetched") }))
	defer server.Close()
	r, _ := renderJSON(t, bareConfig(`{% var body, _ = http.Fetch("`+server.URL+`") %}{{ body }}`, ""))
	assert.Contains(t, r.Config, "fetched")
}

func TestRenderFaults(t *testing.T) {
	haproxy := haproxytest.Oldest(t).Path
	for _, c := range []struct {
		stdin, args string
		status      int
		want        string
	}{
		{"a: 1\nb: c: d", "-f -", 1, `^<stdin>:2: invalid YAML`},
		{bareConfig("x", "map: {}"), "-f -", 1, `^<stdin>:5: spec: unknown field "map"; did you mean "maps"\?`},
		{bareConfig(`{{ render "s" }}`, `templateSnippets: {s: {template: "a\n{{ resorces }}"}}`), "-f -", 1, `(?s)^s:2:4: .*\{\{ resorces \}\}.*\^`},
		{bareConfig(`{{ fail("no") }}`, ""), "-f -", 1, `^haproxy.cfg:1:\d+: no`},
		{bareConfig("global\n{{ render \"s\" }}\n", "templateSnippets: {s: {template: '  nonsense'}}"), "-f - --check --haproxy " + haproxy, 1, `(?s)haproxy.cfg:2.*nonsense.*comes from s:1:`},
		{bareConfig("x", "k8sResources: {r: {template: 'kind: Service'}}"), "-f -", 1, `^the output of k8sResources.r:1: an object needs apiVersion`},
		{"", "-f absent.yaml", 1, "^absent.yaml: no such file"},
		{"", "-f - --haproxy /absent/haproxy", 1, "/absent/haproxy"},
		{"", "", 2, `"file" not set`},
		{"", "-f - -o xml", 2, "text or json"},
		{"", "-f - --haproxy-version new", 2, "--haproxy-version"},
	} {
		stdout, stderr, status := runPlaten(t, c.stdin, append([]string{"render"}, strings.Fields(c.args)...)...)
		assert.Equal(t, c.status, status, c.want)
		assert.Regexp(t, c.want, stderr)
		assert.Empty(t, stdout)
	}
}

func TestTheConfigurationPagesExampleRenders(t *testing.T) {
	page, err := os.ReadFile("../../docs/configuration.md")
	require.NoError(t, err)
	_, example, _ := strings.Cut(string(page), "```yaml\n")
	example, _, _ = strings.Cut(example, "```")
	r, _ := renderJSON(t, example, "--check", "--haproxy", haproxytest.Oldest(t).Path)
	assert.Contains(t, r.Config, "X-Region eu-west")
}
