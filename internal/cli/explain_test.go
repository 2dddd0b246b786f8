package cli

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/internal/explain"
	"github.com/platen-ingress/platen/internal/haproxytest"
)

// handWritten routes in every way that explain follows. Its post-processor moves the lines.
const handWritten = `
watchedResources:
  services: {apiVersion: v1, resources: services, indexBy: [metadata.name]}
maps:
  hosts.map:
    template: |
      # a comment
      {% for s in resources.services.List() %}
      {{ s.metadata.name }}.test {{ s.metadata.name }}
      www.{{ s.metadata.name }}.test {{ s.metadata.name }}
      {% end %}
haproxyConfig:
  postProcessing: [{type: template, params: {source: "# a banner\n{{ input }}"}}]
  template: |
    defaults
      mode http
      timeout connect 5s
      timeout client 5s
      timeout server 5s
    userlist staff
      user ann insecure-password hunter2
    frontend web
      bind :80
      http-request deny if { path_beg /private }
      redirect location /new if { path /old }
      use_backend empty if { req.hdr(x-empty) -m found }
      use_backend %[req.hdr(host),lower,map(maps/hosts.map)]
      default_backend lost
    backend empty
    backend lost
      http-request return status 404
    {% for s in resources.services.List() %}
    backend {{ s.metadata.name }}
      server one {{ s.spec.clusterIP }}:80
    {% end %}
---
{apiVersion: v1, kind: Service, metadata: {name: blog}, spec: {clusterIP: 192.0.2.1}}
---
{apiVersion: v1, kind: Service, metadata: {name: shop}, spec: {clusterIP: 192.0.2.2}}
`

func explained[T any](t *testing.T, manifests string, args ...string) (answer T) {
	t.Helper()
	stdout, stderr, status := runPlaten(t, manifests, append([]string{"explain", "-f", "-", "-o", "json"}, args...)...)
	require.Equal(t, 0, status, stderr)
	require.NoError(t, json.Unmarshal([]byte(stdout), &answer))
	return answer
}

func TestExplainLine(t *testing.T) {
	config, _, _ := runPlaten(t, handWritten, "render", "-f", "-")
	number := fmt.Sprint(slices.Index(strings.Split(config, "\n"), "  server one 192.0.2.2:80") + 1)
	stdout, _, _ := runPlaten(t, handWritten, "explain", "-f", "-", "--line", number)
	assert.Equal(t, "haproxy.cfg:"+number+`  server one 192.0.2.2:80

  printed by haproxy.cfg:20:3 (defined at <stdin>:14)
             server one {{ s.spec.clusterIP }}:80
  objects    Service/default/shop
`, stdout)

	assert.Equal(t, "haproxy.cfg/postProcessing[0]", explained[explain.Line](t, handWritten, "--line", "1").Source.Template)
	password := explained[explain.Line](t, handWritten, "--line", "8")
	assert.Equal(t, "  user ann insecure-password <redacted>", password.Text)
	assert.Equal(t, password.Text, password.Source.Text)
}

func TestExplainObject(t *testing.T) {
	manifests, key := shopManifests(t)
	manifests += `---
{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {name: web-2, labels: {kubernetes.io/service-name: web}},
  addressType: IPv4, ports: [{port: 8080}], endpoints: [{addresses: [192.0.2.8]}]}`
	ask := func(object string) string {
		stdout, stderr, status := runPlaten(t, manifests, "explain", "-f", "-", "--object", object)
		require.Equal(t, 0, status, stderr)
		assert.NotContains(t, stdout, strings.Split(key, "\n")[1])
		return stdout
	}
	assert.Regexp(t, `(?s)backend default_web_80.*shop\.test/gone BACKEND:unavailable.*UnusableBackend`, ask("Ingress/default/shop"))
	assert.Contains(t, ask("endpointslices/web-2"), "192.0.2.8:8080")
	assert.Contains(t, ask("ingress.networking.k8s.io/shop"), "Ingress/default/shop led to")
	secret := ask("secret/shop")
	assert.Regexp(t, `ssl/\S*shop\S*\n +1  <redacted>`, secret)
	assert.Regexp(t, `\.pem .*shop\.test  <- util-tls`, secret)
	assert.NotContains(t, secret, "backend")
}

func TestExplainRequestOnHandWrittenTemplates(t *testing.T) {
	for _, binary := range []haproxytest.Binary{haproxytest.Oldest(t), haproxytest.Newest(t)} {
		for _, tt := range []struct{ request, outcome, steps string }{
			{"http://WWW.shop.test/a?b", "192.0.2.2:80 receives it as GET /a?b.",
				"entry www.shop.test shop|switch use_backend %[req.hdr(host),lower,map(maps/hosts.map)]|backend backend shop|server server one 192.0.2.2:80"},
			{"http://other.test/", "No route matches, so it goes to the default backend. The rule at haproxy.cfg:18 answers 404 Not Found.",
				"switch default_backend lost|backend backend lost|answer http-request return status 404"},
			{"http://shop.test/private", "The rule at haproxy.cfg:11 answers 403 Forbidden.", "answer http-request deny if { path_beg /private }"},
			{"http://other.test/old -X POST", "The rule at haproxy.cfg:12 answers 302 Found to /new.", "answer redirect location /new if { path /old }"},
			{"http://shop.test/ -H X-Empty:1", "Backend empty has no endpoints, so HAProxy answers 503 Service Unavailable.",
				"switch use_backend empty if { req.hdr(x-empty) -m found }|backend backend empty"},
		} {
			j := explained[explain.Journey](t, handWritten, strings.Fields("--haproxy "+binary.Path+" --request "+tt.request)...)
			var steps []string
			for _, step := range j.Steps {
				steps = append(steps, step.Role+" "+strings.TrimSpace(step.Text))
			}
			assert.Equal(t, tt.outcome, j.Outcome, tt.request)
			assert.Equal(t, "frontend frontend web|"+tt.steps, strings.Join(steps, "|"), tt.request)
		}
	}
}

func TestExplainRequestOnTheBundledLibraries(t *testing.T) {
	manifests, _ := shopManifests(t)
	haproxy := haproxytest.Newest(t).Path
	served := explained[explain.Journey](t, manifests, "--haproxy", haproxy, "--request", "https://shop.test/cart")
	assert.True(t, served.Served)
	assert.Equal(t, "default/shop", served.Route)
	assert.Equal(t, []string{"192.0.2.7:8080"}, served.Endpoints)

	stdout, _, _ := runPlaten(t, manifests, "explain", "-f", "-", "--haproxy", haproxy, "--request", "http://shop.test/gone")
	assert.Regexp(t, `(?s)has no endpoints.*Service "absent" does not exist.*path-exact\.map:1.*switch +\S+  use_backend`, stdout)
}

func TestExplainFindsTheEntryOfAWeightedHeaderMatch(t *testing.T) {
	stdout, stderr, _ := runPlaten(t, "", "explain", "-f", "../../examples/gateway-api", "--haproxy", haproxytest.Newest(t).Path,
		"--request", "http://shop.test/", "-H", "X-Preview: true")
	assert.Regexp(t, `entry +maps/gateway\.map:.*header:x-preview:true>9!`, stdout, stderr)
	assert.NotContains(t, stdout, "path-prefix.map")
}

func TestExplainRefusals(t *testing.T) {
	broken := strings.Replace(handWritten, "mode http", "mode htp", 1)
	for _, tt := range []struct {
		manifests, args string
		status          int
		want            string
	}{
		{handWritten, "", 2, "line object request"},
		{handWritten, "--line 0", 2, "count from 1"},
		{handWritten, "--object shop", 2, "KIND/NAMESPACE/NAME"},
		{handWritten, "--request shop.test", 2, "want a URL"},
		{handWritten, "--request http://a/ -H nonsense", 2, "Name: value"},
		{handWritten, "--request http://a/ -H a:1 -H A:2", 2, "given twice"},
		{handWritten, "--object svc/shop", 1, "that name belongs to Service/default/shop"},
		{handWritten, "--object a/b --file hosts.map", 2, "--file goes with --line"},
		{handWritten, "--line 999", 1, "its last is 22"},
		{handWritten, "--line 1 --file host.map", 1, `did you mean "hosts.map"`},
		{handWritten, "--object Service/default/shpo", 1, `did you mean "Service/default/shop"`},
		{handWritten, "--object Pod/default/x", 1, "not watched"},
		{broken, "--request http://a/ --haproxy " + haproxytest.Newest(t).Path, 1, "that line comes from haproxy.cfg:2:3"},
	} {
		stdout, stderr, status := runPlaten(t, tt.manifests, strings.Fields("explain -f - "+tt.args)...)
		assert.Equal(t, tt.status, status, tt.args)
		assert.Contains(t, stderr, tt.want, tt.args)
		assert.Empty(t, stdout, tt.args)
	}
}
