package cli

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/platen-ingress/platen/internal/haproxytest"
)

// manualBlock returns the first fenced block of a language in docs/validation.md.
func manualBlock(t *testing.T, language string) string {
	t.Helper()
	page, err := os.ReadFile("../../docs/validation.md")
	require.NoError(t, err)
	match := regexp.MustCompile("(?s)```" + language + "\n(.*?)```").FindSubmatch(page)
	require.NotNil(t, match)
	return string(match[1])
}

func runValidate(t *testing.T, config string, args ...string) (stdout, stderr string, status int) {
	t.Helper()
	return runPlaten(t, config, append([]string{"validate", "-f", "-", "--haproxy", haproxytest.Oldest(t).Path}, args...)...)
}

func withoutDurations(s string) string {
	return regexp.MustCompile(`\(\d+\.\d{3}s\)`).ReplaceAllString(s, "(…)")
}

func TestValidateTheManualsExample(t *testing.T) {
	_, want, _ := strings.Cut(manualBlock(t, "console"), "\n")
	haproxytest.Each(t, func(t *testing.T, binary haproxytest.Binary) {
		stdout, stderr, status := runValidate(t, manualBlock(t, "yaml"), "--haproxy", binary.Path)
		assert.Equal(t, withoutDurations(want), withoutDurations(stdout))
		assert.Empty(t, stderr)
		assert.Equal(t, 0, status)
	})
}

// mixedResults is a bare spec with a test of each outcome.
const mixedResults = `
podSelector: {matchLabels: {app: haproxy}}
watchedResources:
  services: {apiVersion: v1, resources: services, indexBy: [metadata.name]}
haproxyConfig: {template: '{{ render "body" }}'}
templateSnippets:
  body:
    template: |
      {% if extraContext.stop %}{{ fail("stopped") }}{% end -%}
      frontend web
        bind :{{ []int{81, 80} | sort_by([]string{"$"}) | join(",:") }}
        {{ extraContext.line }}
sslCertificates: {a.pem: {template: hunter2}}
validationTests:
  good: {assertions: [{type: haproxy_valid}]}
  ../refused: {extraContext: {line: nonsense}, assertions: [{type: haproxy_valid}, {type: contains, pattern: absent, description: has it}]}
  stops: {extraContext: {stop: true}, assertions: [{type: haproxy_valid}]}
  future: {minHAProxyVersion: "99.0", assertions: [{type: haproxy_valid}]}
  unknown-field: {requiresFields: [services.spec.nonsense], assertions: [{type: haproxy_valid}]}
`

func TestValidateSummary(t *testing.T) {
	stdout, stderr, status := runValidate(t, mixedResults, "--verbose", "--workers", "1")
	assert.Equal(t, 1, status)
	assert.Empty(t, stderr)
	assert.Regexp(t, `(?s)^⊘ unknown-field stripped: .*\n⊘ future skipped: needs HAProxy 99.0.*\n`+
		`✗ ../refused .*\n  ✗ haproxy_valid\n.*haproxy.cfg:3.*nonsense.*comes from body:4:\d+\n  ✗ has it\n.*\n      \| frontend web\n.*`+
		`✓ good .*✗ stops .*body:1:\d+: stopped\n.*\^.*\nTests: 1 passed, 2 failed, 3 total \(`, stdout)
}

func TestValidateDocuments(t *testing.T) {
	for format, unmarshal := range map[string]func([]byte, any) error{"json": json.Unmarshal, "yaml": yaml.Unmarshal} {
		stdout, stderr, status := runValidate(t, mixedResults, "-o", format, "--dump-rendered", "--profile")
		assert.Equal(t, 1, status)
		assert.Contains(t, stderr, "==> good: haproxy.cfg <==\nfrontend web\n")
		assert.NotContains(t, stdout+stderr, "hunter2")
		var report map[string]any
		require.NoError(t, unmarshal([]byte(stdout), &report))
		for key, want := range map[string]int{"totalTests": 3, "passedTests": 1, "failedTests": 2} {
			assert.EqualValues(t, want, report[key], key)
		}
		assert.Positive(t, report["duration"])
		last := report["tests"].([]any)[2].(map[string]any)
		assert.Equal(t, []any{"stops", false}, []any{last["testName"], last["passed"]})
		assert.Contains(t, last["renderError"], "stopped")
	}
}

func TestValidateSnapshots(t *testing.T) {
	dir := t.TempDir()
	_, _, status := runValidate(t, mixedResults, "--snapshot-dir", dir)
	assert.Equal(t, 1, status)
	for _, path := range []string{"good/haproxy.cfg", "..%2Frefused/haproxy.cfg", "stops/error.txt"} {
		assert.FileExists(t, filepath.Join(dir, path))
	}
	key, err := os.Stat(filepath.Join(dir, "good/ssl/a.pem"))
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), key.Mode())
}

func TestValidateFlagsAndFaults(t *testing.T) {
	noTests, _, _ := strings.Cut(mixedResults, "validationTests:")
	for _, tc := range []struct {
		config, args string
		status       int
		want         string
	}{
		{mixedResults, "--test good --test future", 0, "1 passed, 0 failed, 1 total"},
		{mixedResults, "--test unknown-field", 0, `stripped(?s:.*)0 total`},
		{mixedResults, "--test goood", 1, `no test "goood".*good`},
		{mixedResults, "--test good --trace-templates", 0, `(?m)^body +1 `},
		{mixedResults, "--dump-merged", 0, `(?m)^haproxyConfig:\n  template:`},
		{mixedResults, "--haproxy /nonexistent", 1, "needs HAProxy"},
		{mixedResults, "-o xml", 2, "summary, json or yaml"},
		{mixedResults, "--workers -1", 2, "0 or more"},
		{mixedResults + "k8sResources: {r: {template: 'a: b: c'}}", "--test good", 1, `k8s_resources\n.*k8sResources.r:1: invalid YAML`},
		{strings.Replace(mixedResults, "templateSnippets:", "templateSnippets:\n  stray: {template: x}", 1), "--test good", 0, `warning: <stdin>:7: spec.templateSnippets.stray: no template renders`},
		{strings.Replace(mixedResults, "good: {", "good: {fixtures: {services: [{metadata: {name: a}, spec: {prots: []}}]}, ", 1), "--test good", 0, `services\[0\]: spec.prots: unknown field; did you mean "ports"`},
		{noTests, "", 1, "no validationTests"},
		{strings.ReplaceAll(mixedResults, "extraContext.", "extraContxt."), "", 1, `body:1:\d+: (?s:.*)extraContext(?s:.*)body:4:`},
		{strings.Replace(mixedResults, "metadata.name", "'metadata['", 1), "", 1, "indexBy"},
	} {
		stdout, stderr, status := runValidate(t, tc.config, strings.Fields(tc.args)...)
		assert.Equal(t, tc.status, status, tc.args)
		assert.Regexp(t, tc.want, stdout+stderr, tc.args)
	}
}
