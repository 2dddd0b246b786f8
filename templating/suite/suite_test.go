package suite_test

import (
	"context"
	"errors"
	"fmt"
	"net/textproto"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/capabilities"
	"github.com/platen-ingress/platen/internal/document"
	"github.com/platen-ingress/platen/k8sstore/schema"
	"github.com/platen-ingress/platen/merge"
	"github.com/platen-ingress/platen/templating/render"
	"github.com/platen-ingress/platen/templating/suite"
)

func Example() {
	spec := (&merge.Spec{
		HAProxyConfig: merge.Template{Template: "global\n  maxconn {{ extraContext.limit | fallback(100) }}\n"},
		ValidationTests: map[string]merge.ValidationTest{"limit": {
			ExtraContext: map[string]any{"limit": 5},
			Assertions:   []merge.Assertion{{Type: merge.AssertContains, Pattern: "maxconn 50"}},
		}},
	}).WithDefaults()
	renderer, _ := render.New(spec, render.Options{})
	report, _ := suite.Run(context.Background(), renderer, spec, suite.Options{})
	fmt.Println(report.Err())
	// Output: test limit: contains: pattern `maxconn 50` does not match
}

// stub stands in for HAProxy, which the tests of "platen validate" use for real. It refuses any
// configuration that holds the word "refused".
type stub struct {
	version string
	broken  error
}

func (s stub) Version() capabilities.Version {
	v, _ := capabilities.Parse(s.version)
	return v
}

func (s stub) Check(_ context.Context, b bundle.Bundle) error {
	if s.broken == nil && strings.Contains(b.Config.String(), "refused") {
		return errors.New("HAProxy says no")
	}
	return s.broken
}

func (s stub) Start(context.Context, bundle.Bundle) (suite.Proxy, error) { return s, s.broken }
func (stub) Close() error                                                { return nil }

func (stub) Do(context.Context, merge.HTTPRequest) (*suite.Exchange, error) {
	return &suite.Exchange{Status: 200, Backend: "web", RequestURI: "/a?b", Header: textproto.MIMEHeader{"Vary": {"a", "b"}}}, nil
}

const baseSpec = `
watchedResources:
  slices:
    {apiVersion: discovery.k8s.io/v1, resources: endpointslices, indexBy: [metadata.namespace, metadata.name], labelSelector: a=b, namespaces: [in]}
  policies: {apiVersion: example.com/v1, resources: policies, indexBy: [spec.key]}
templatingSettings:
  extraContext: {deployed: true}
  testExtraContext: {tier: gold, nested: {a: 1, b: 1}, list: [1, x]}
maps: {hosts.map: {template: "a.example web\n"}}
files: {503.http: {template: busy}}
sslCertificates: {a.example.pem: {template: hunter2}}
k8sResources: {service: {template: "apiVersion: v1\nkind: Service\nmetadata: {namespace: a, name: b}\n"}}
validationTests:
  _global:
    fixtures: {slices: [{metadata: {namespace: in, name: shared}, addressType: IPv4}]}
    httpResources: [{url: "http://lists.example/a", content: global}, {url: "http://lists.example/b", content: global}]
    extraContext: {nested: {b: 2, c: 2}}
`

// run runs one test, given as YAML, against a main template.
func run(t *testing.T, ctx context.Context, template, test string, opts suite.Options) (*suite.Report, error) {
	t.Helper()
	var spec merge.Spec
	require.NoError(t, document.Unmarshal("spec", []byte(baseSpec+"  it: "+test), &spec))
	spec.HAProxyConfig.Template = template
	schemas := map[string]*schema.Schema{"slices": schema.Embedded().ByPlural("discovery.k8s.io/v1", "endpointslices").Schema()}
	renderer, err := render.New(spec.WithDefaults(), render.Options{Schemas: schemas})
	require.NoError(t, err)
	return suite.Run(ctx, renderer, &spec, opts)
}

// expect runs a test that must pass, or else fail with the words in failure.
func expect(t *testing.T, template, test, failure string) {
	t.Helper()
	report, err := run(t, t.Context(), template, test, suite.Options{HAProxy: stub{version: "3.0"}})
	require.NoError(t, err)
	require.Len(t, report.Results, 1)
	if failure == "" {
		assert.NoError(t, report.Err(), test)
		assert.Equal(t, suite.Passed, report.Results[0].Status, test)
		return
	}
	assert.ErrorContains(t, report.Err(), failure, test)
	assert.Equal(t, suite.Failed, report.Results[0].Status, test)
	assert.NotContains(t, fmt.Sprintf("%+v", report.Results[0]), "hunter2", "a secret was shown")
}

func TestAssertions(t *testing.T) {
	const template = `defaults base
  mode http
defaults other
  retries 1
defaults slow from base
  timeout server 1m
userlist users
  user a insecure-password hunter2
backend web from slow
  server a 192.0.2.1:80
  server b 192.0.2.2:80
backend web2
{%%
  fileRegistry.Register("crt-list", "a.b.txt", "listed")
  fileRegistry.Register("secret", "token", "hunter2")
  fileRegistry.Register("sensitive-map", "keys.map", "hunter2 a")
  slice := resources.slices.GetSingle("in", "shared")
  statusPatch(slice, map[string]any{"deployed": map[string]any{"b": 1, "a": "x"}})
  recordEvent(slice, "Odd", "so odd")
%%}`
	for assertion, failure := range map[string]string{
		`type: haproxy_valid`:                                                   "",
		`type: deterministic`:                                                   "",
		`type: contains, pattern: "(?m)^backend web "`:                          "",
		`type: contains, pattern: "^backend web "`:                              "put (?m) first",
		`type: not_contains, target: haproxy.cfg, pattern: "udp"`:               "",
		`type: not_contains, pattern: "user a"`:                                 `matches line 8: "  user a insecure-password <redacted>"`,
		`type: match_count, pattern: "server [ab]", expected: "2"`:              "",
		`type: match_count, pattern: "server", expected: "2"`:                   "matches 3 times, not 2",
		`type: match_order, patterns: [mode, "server a", server a, "server b"]`: "",
		`type: match_order, patterns: ["server a", server]`:                     "first matches line 6",
		`type: match_order, patterns: [mode, udp]`:                              "does not match",

		`type: equals, target: "map:hosts.map", expected: "a.example web\n"`:                                                           "",
		`type: equals, target: "map:maps/hosts.map", expected: "a.example web"`:                                                        "white space",
		`type: equals, target: "file:503.http", expected: "bust"`:                                                                      `got line 1: "busy", want line 1: "bust"`,
		`type: equals, target: "crt-list:a.b.txt", expected: listed`:                                                                   "",
		`type: equals, target: "cert:a_example.pem", expected: hunter2`:                                                                "",
		`type: equals, target: "cert:a.example.pem", expected: hunter22`:                                                               "differs",
		`type: not_contains, target: "secret:token", pattern: hunter2`:                                                                 "the pattern matches line 1",
		`type: not_contains, target: "map:keys.map", pattern: a`:                                                                       "the pattern matches line 1",
		`type: contains, target: "sensitive-map:keys.map", pattern: " a"`:                                                              "",
		`type: contains, target: "sensitive-map:hosts.map", pattern: a`:                                                                "made no sensitive-map",
		`type: not_contains, target: "map:host.map", pattern: udp`:                                                                     "hosts.map",
		`type: contains, target: "k8s:service", pattern: "kind: Service"`:                                                              "",
		`type: contains, target: "k8s:other", pattern: .`:                                                                              "made no k8sResources entry",
		`type: equals, target: "status:in/shared:deployed", expected: '{"a":"x","b":1}'`:                                               "",
		`type: contains, target: "status:in/shared:rendered", pattern: .`:                                                              "made no rendered status",
		`type: not_exists, target: "status:in/shared:done"`:                                                                            "must end in",
		`type: equals, target: events, expected: "Warning Odd discovery.k8s.io/v1 EndpointSlice in/shared: so odd\n"`:                  "",
		`type: equals, target: rendering_error, expected: ""`:                                                                          "",
		`type: contains, target: "maps:hosts.map", pattern: .`:                                                                         "unknown target",
		`type: equals, target: "backend:web2", expected: "backend web2\n"`:                                                             "",
		`type: contains, target: "backend:web", pattern: '^defaults base\n  mode http\ndefaults slow.*\n.*\nbackend web.*\n.*\n.*\n$'`: "",

		`type: not_exists, target: "backend:we"`:     "",
		`type: not_exists, target: "file:hosts.map"`: "",
		`type: not_exists, target: "map:hosts.map"`:  "exists",
		`type: not_exists, target: events`:           "exists",
		`type: not_exists, target: nonsense`:         "unknown target",

		`type: jsonpath, jsonpath: "{.tier}", expected: gold`:                                 "",
		`type: jsonpath, jsonpath: "{.extraContext.nested}", expected: '{"a":1,"b":2,"c":2}'`: "",
		`type: jsonpath, jsonpath: "{.list[*]}", expected: "1"`:                               "",
		`type: jsonpath, jsonpath: "{.renderMode}", expected: admission`:                      `is "reconcile"`,
		`type: jsonpath, jsonpath: "{.capabilities.supports_crt_list}"`:                       "",
		`type: jsonpath, jsonpath: "{.deployed}"`:                                             "finds nothing",
		`type: jsonpath, jsonpath: "{.resources}"`:                                            "finds nothing",

		`type: http, request: {url: "http://a/"}, expect: {backend: web, status: 200, path: /a, headers: {vary: "a, b", age: ""}}`: "",
		`type: http, request: {url: "http://a/"}, expect: {path: "/a?c"}`:                                                          `is "/a?b", want "/a?c"`,
		`type: http, request: {url: "http://a/"}, expect: {backend: api, status: 404}`:                                             `http GET http://a/: status is 200, want 404; backend is "web", want "api"`,
		`type: http, request: {url: "http://a/"}, expect: {headers: {age: "1"}}`:                                                   `no header age`,
	} {
		expect(t, template, "{assertions: [{"+assertion+"}]}", failure)
	}
}

func TestWhatATestSupplies(t *testing.T) {
	const slices = `{% for s in resources.slices.List() %}{{ s.kind }}:{{ s.metadata.name }}:{{ s.addressType }} {% end %}`
	const server = `{% if currentConfig != nil %}{% s := currentConfig.ServerIndex["web"]["a"] %}{{ s.Address }} {{ *s.Port }}{% end %}`
	for _, tc := range []struct{ template, fields, want, failure string }{
		{template: slices, want: "EndpointSlice:shared:IPv4 "},
		{slices, `fixtures: {slices: [{metadata: {namespace: in, name: shared}, addressType: IPv6}, {metadata: {namespace: out, name: x}}]}`,
			"EndpointSlice:shared:IPv6 EndpointSlice:x: ", ""},
		{slices, `useDeploymentWatchScopes: true, fixtures: {slices: [{metadata: {namespace: out, name: x}}]}`, "EndpointSlice:shared:IPv4 ", ""},
		{`{{ resources.policies.GetSingle("k").kind }}`, `fixtures: {policies: [{spec: {key: k}}]}`, "Policy", ""},
		{`{{ controller.haproxy_pods.List()[0].kind }}`, `fixtures: {haproxy-pods: [{metadata: {namespace: a, name: b}}]}`, "Pod", ""},
		{"x", `fixtures: {slice: []}`, "", `"slice" is not in watchedResources`},
		{"x", `fixtures: {policies: [{metadata: {name: a}}]}`, "", "fixtures.policies[0]"},
		{"x", `fixtures: {policies: [{spec: {key: a}}, {spec: {key: b}}]}`, "", "needs a metadata.name"},
		{`{{ toJSON(extraContext.nested) }}`, `extraContext: {nested: {c: 3}}`, `{"a":1,"b":2,"c":3}`, ""},
		{`{{ toJSON(extraContext.nested) }}`, `extraContext: {nested: {__replace__: true, c: 3}}`, `{"c":3}`, ""},
		{template: server},
		{server, `currentServers: {web: {a: {address: 192.0.2.1, port: 80}}}`, "192.0.2.1 80", ""},
		{server, `currentConfig: "backend web\n  server a [2001:db8::1]:81 check"`, "2001:db8::1 81", ""},
		{server, `currentConfig: "backend web", currentServers: {}`, "", "not both"},
		{`{{ toJSON(currentFiles["a"]) }}{{ toJSON(currentSensitiveFiles) }}`, `currentFiles: {a: one, sensitive-file/a: two}`, `"one"{"a":"two"}`, ""},
		{`{{ http.Fetch("http://lists.example/a") }}[{{ http.Fetch("http://lists.example/b") }}]{{ http.Pending("http://lists.example/b") }}`,
			`httpResources: [{url: "http://lists.example/b", content: x, pending: true}]`, "global[]true", ""},
		{template: `{{ http.Fetch("http://lists.example/c") }}`, failure: "not among the test's httpResources"},
		{template: `{{ http.Fetch("http://lists.example/a", nil, map[string]any{"type": "x"}) }}`, failure: "unknown type"},
	} {
		expect(t, tc.template, fmt.Sprintf("{assertions: [{type: equals, expected: %q}], %s}", tc.want, tc.fields), tc.failure)
	}
}

func TestRenderErrors(t *testing.T) {
	const anyError = `assertions: [{type: contains, target: rendering_error, pattern: .}]`
	expect(t, `{{ fail("no") }}`, `{assertions: [{type: equals, target: rendering_error, expected: "no"}]}`, "")
	expect(t, `{{ fail("no") }}`, `{assertions: [{type: not_contains, pattern: x}]}`, "haproxy.cfg:1:")
	expect(t, `{{ fail("no") }}`, `{assertions: [{type: contains, target: rendering_error, pattern: "no"}, {type: haproxy_valid}]}`, "nothing to check")
	expect(t, `fine`, `{`+anyError+`}`, "does not match")
	expect(t, `{{ len(resources.slices.Fetch("out")) }}`, `{useDeploymentWatchScopes: true, `+anyError+`}`, "")
	expect(t, `{{ len(resources.slices.Fetch("a", "b", "c")) }}`, `{`+anyError+`}`, "haproxy.cfg:1:")
	expect(t, `{{ resources.slices.GetSingle("in").kind }}`, `{fixtures: {slices: [{metadata: {namespace: in, name: b}}]}, `+anyError+`}`, "haproxy.cfg:1:")
	expect(t, `{{ len(resources.slices.List()) }}`, `{fixtures: {slices: [{metadata: {namespace: in, name: b}, ports: 1}]}, `+anyError+`}`, "is not a list")
}

func TestImplicitChecks(t *testing.T) {
	const plain, checked = `{assertions: [{type: not_contains, pattern: zzz}]}`, `{assertions: [{type: haproxy_valid}]}`
	expect(t, `{{ now().Unix() }}`, plain, "deterministic: a second render changed haproxy.cfg")
	expect(t, `{% fileRegistry.Register("file", "n", currentFiles["n"] + "1") %}`, plain, "a second render changed general/n")
	expect(t, `{% if len(currentFiles) == 0 %}{% fileRegistry.Register("map", "n", "") %}{% end %}`, plain, "only one of two renders made maps/n")
	expect(t, `{% if currentFiles["key"] == "" %}{% fileRegistry.Register("file", "key", now().String()) %}`+
		`{% else %}{% fileRegistry.Register("file", "key", currentFiles["key"]) %}{% end %}`, plain, "")
	expect(t, `{% statusPatch("a", "b", "v1", "K", map[string]any{"rendered": map[string]any{"t": now().String()}}) %}`, plain, "")

	expect(t, "  # protects /admin\n  {%- if true -%}\n  http-request deny\n{% end %}", plain, "http-request is glued to a comment")
	expect(t, "# see http-request deny\n#http-request deny\nacl a hdr(x) xuse_backend y\n", plain, "")

	expect(t, `{% if extraContext.deployed %}{{ fail("only in production") }}{% end %}`, plain, "deployment_values")
	expect(t, `{% if extraContext.deployed %}refused{% end %}`, plain, "")
	expect(t, `{% if extraContext.deployed %}refused{% end %}`, checked, "own extraContext: HAProxy says no")
}

func TestMinHAProxyVersion(t *testing.T) {
	for _, tc := range []struct {
		have, need string
		want       suite.Status
		warnings   int
	}{{"3.0", "3.0", suite.Passed, 0}, {"3.2", "3.10", suite.Skipped, 0}, {"", "2.0", suite.Skipped, 0}, {"3.0", "soon", suite.Passed, 1}} {
		report, err := run(t, t.Context(), "x", `{minHAProxyVersion: "`+tc.need+`", assertions: [{type: haproxy_valid}]}`, suite.Options{HAProxy: stub{version: tc.have}})
		require.NoError(t, err)
		assert.Equal(t, tc.want, report.Results[0].Status, tc)
		assert.Len(t, report.Results[0].Warnings, tc.warnings)
	}
}

func TestNoVerdictIsNeitherPassNorFailure(t *testing.T) {
	const test = `{assertions: [{type: haproxy_valid}]}`
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for ctx, want := range map[context.Context]error{cancelled: context.Canceled, t.Context(): suite.ErrNoVerdict} {
		report, err := run(t, ctx, "x", test, suite.Options{HAProxy: stub{broken: suite.ErrNoVerdict}})
		require.ErrorIs(t, err, want)
		assert.Equal(t, 1, report.Count(suite.Inconclusive))
		assert.NoError(t, report.Err())
	}
	report, err := run(t, t.Context(), "x", test, suite.Options{})
	require.NoError(t, err)
	assert.ErrorContains(t, report.Err(), "needs HAProxy")
}

func TestSelection(t *testing.T) {
	const test = `{assertions: [{type: deterministic}]}`
	for _, name := range []string{"its", merge.GlobalTest} {
		_, err := run(t, t.Context(), "x", test, suite.Options{Tests: []string{name}})
		require.ErrorContains(t, err, "there is no test")
	}
	var progress []string
	report, err := run(t, t.Context(), "x", test, suite.Options{
		Tests: []string{"it", "it"}, KeepOutput: true,
		Progress: func(done, total int, r *suite.Result) { progress = append(progress, fmt.Sprint(done, total, r.Name)) },
	})
	require.NoError(t, err)
	assert.Equal(t, []string{"1 1it"}, progress)
	assert.Equal(t, "x", report.Results[0].Output.Config.String())
}
