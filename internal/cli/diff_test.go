package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func runDiff(t *testing.T, before, after string, args ...string) (stdout, stderr string, status int) {
	t.Helper()
	old := filepath.Join(t.TempDir(), "old.yaml")
	require.NoError(t, os.WriteFile(old, []byte(before), 0o600))
	return runPlaten(t, after, append([]string{"diff", "-f", old, "--to", "-", "--haproxy-version", "3.2"}, args...)...)
}

func TestDiffPlans(t *testing.T) {
	for _, tt := range []struct{ from, to, want, plan string }{
		{"", "", "", "none"},
		{"# a comment", "# another", "-# a comment\n+# another\n", "none"},
		{"192.0.2.2", "192.0.2.9", "+  server one 192.0.2.9:80\n", "runtime"},
		{"www.", "w.", "+++ new/maps/hosts.map\n", "runtime"},
		{"client 5s", "client 6s", "reason: ", "reload"},
		{"hunter2", "hunter3", "A masked value in haproxy.cfg differs\n", "reload"},
	} {
		stdout, stderr, status := runDiff(t, handWritten, strings.Replace(handWritten, tt.from, tt.to, 1), "--fail-on", "reload")
		assert.Contains(t, stdout, tt.want)
		assert.True(t, strings.HasSuffix(stdout, "plan: "+tt.plan+"\n"), stdout)
		assert.NotContains(t, stdout+stderr, "hunter")
		assert.Equal(t, tt.plan == "reload", status == 1, stderr)
	}
	stdout, _, _ := runDiff(t, handWritten, handWritten, "-o", "json")
	assert.JSONEq(t, `{"plan": "none", "reasons": [], "diff": ""}`, stdout)
}

func TestDiffShowsNoSecret(t *testing.T) {
	before, oldKey := shopManifests(t)
	after, newKey := shopManifests(t)
	stdout, _, status := runDiff(t, before, after)
	assert.Equal(t, 0, status)
	assert.Regexp(t, `^Secret file ssl/\S+ differs\n\n(reason: .*\n)+plan: runtime\n$`, stdout)
	assert.NotContains(t, stdout, strings.Split(oldKey, "\n")[1])
	assert.NotContains(t, stdout, strings.Split(newKey, "\n")[1])

	secret := `k8sResources: {token: {template: "{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {b: %s}}"}}`
	stdout, _, _ = runDiff(t, bareConfig("global\n", fmt.Sprintf(secret, "one")), bareConfig("global\n", fmt.Sprintf(secret, "two")))
	assert.Equal(t, "Secret file k8s/token differs\n\nplan: none\n", stdout)
}

// printsSecret spells a Secret's value out, beside the name of a Secret that it does not read.
func printsSecret(value string) string {
	return bareConfig(`{% token := resources.secrets.GetSingle("api").data.token %}{% plain, _ := b64decode(token) %}global
  setenv TOKEN {{ plain }} # {{ token }} for production
`, "") + `---
{apiVersion: v1, kind: Secret, metadata: {name: unread}, stringData: {stage: production}}
---
{apiVersion: v1, kind: Secret, metadata: {name: api}, stringData: {token: "` + value + `"}}`
}

func TestASecretThatATemplatePrintsIsMasked(t *testing.T) {
	const masked = "setenv TOKEN <redacted> # <redacted> for production\n"
	stdout, stderr, _ := runDiff(t, bareConfig("global\n", ""), printsSecret("open-sesame"))
	assert.Contains(t, stdout, "+  "+masked, stderr)
	assert.NotContains(t, stdout, "sesame")

	stdout, _, _ = runDiff(t, printsSecret("open-sesame"), printsSecret("open-sesame-again"))
	assert.Contains(t, stdout, "A masked value in haproxy.cfg differs")
	assert.NotRegexp(t, "sesame|again", stdout)

	stdout, _, _ = runPlaten(t, printsSecret("open-sesame"), "explain", "-f", "-", "--line", "2")
	assert.Contains(t, stdout, "haproxy.cfg:2  "+masked)
}

func TestRenderMasksSecretsInItsDiagnostics(t *testing.T) {
	for _, quote := range []string{`{{ fail("no " + plain) }}`, `{% recordEvent(resources.secrets.GetSingle("api"), "Odd", "no " + plain) %}`} {
		_, stderr, _ := runPlaten(t, strings.Replace(printsSecret("open-sesame"), "for production", strings.ReplaceAll(quote, `"`, `\"`), 1), "render", "-f", "-")
		assert.Contains(t, stderr, "no <redacted>")
		assert.NotContains(t, stderr, "sesame")
	}
}

func TestDiffOfManyScatteredChangesShowsOnlyThem(t *testing.T) {
	config := func(marker string) string {
		return bareConfig(`{% for i := 0; i < 20000; i++ %}# line {{ i }}{% if i%50 == 0 %}`+marker+"{% end %}\n{% end %}", "")
	}
	stdout, stderr, _ := runDiff(t, config("a"), config("b"))
	assert.Equal(t, 400, strings.Count(stdout, "\n+# line"), stderr)
}

func TestDiffTakesALaterRenderForTheOldSide(t *testing.T) {
	config := bareConfig("global\n{% if currentConfig != nil %}  maxconn 9\n{% end %}", "")
	stdout, stderr, _ := runDiff(t, config, config)
	assert.Equal(t, "plan: none\n", stdout, stderr)
}

func TestDiffNamesTheSideAtFault(t *testing.T) {
	_, stderr, status := runDiff(t, handWritten, bareConfig("{{ nope }}", ""))
	assert.Equal(t, 1, status)
	assert.Regexp(t, `^in the new inputs .*\nhaproxy\.cfg:1:4: `, stderr)
}

func TestDiffAsksWhichSideAPathIs(t *testing.T) {
	_, stderr, status := runPlaten(t, "", "diff", "old", "new")
	assert.Equal(t, 2, status)
	assert.Contains(t, stderr, `"old" needs a flag`)
}
