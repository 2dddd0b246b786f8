package suite

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/internal/cfgline"
	"github.com/platen-ingress/platen/merge"
)

// FuzzCurrentConfig requires that a test's currentConfig gives templates the servers that production would.
func FuzzCurrentConfig(f *testing.F) {
	f.Add("defaults d\n mode http\nbackend a from d\n server s 10.0.0.1:80 check\n server t [::1]:80\nlisten b\n server u name # c\n")
	f.Add("backend a\n server s ipv4@10.0.0.1:80\n server t ::1:80\n server u a:+80\n")
	f.Add("backend 'a'\n server \"s\" \"10.0.0.1:80\"\n")
	f.Fuzz(func(t *testing.T, config string) {
		for _, s := range sectionsOf(config) {
			if text, ok := backendText(config, s.name); s.kind == "backend" {
				require.True(t, ok && text != "")
			}
			if header, _, _ := strings.Cut(s.text, "\n"); s.name == "" && s.kind != "defaults" || len(cfgline.Split(header)) != 2 && (s.from == "" || len(cfgline.Split(header)) != 4) {
				return // HAProxy refuses such a proxy
			}
		}
		want, got := dataplane.NewServerIndex(bundle.NewText(config)), serversIn(config)
		require.ElementsMatch(t, want.Backends(), got.Backends())
		for _, name := range want.Backends() {
			require.Equal(t, want.Backend(name), got.Backend(name))
		}
	})
}

// FuzzAssertions requires that the assertions on text agree with each other, and that none quotes a secret.
func FuzzAssertions(f *testing.F) {
	f.Add("a\nb\n", `(?m)^b$`, "1")
	f.Add("", `(`, " x\n")
	f.Fuzz(func(t *testing.T, text, pattern, expected string) {
		const marker = "s3cr3t"
		holds := map[string]bool{}
		for _, kind := range []string{merge.AssertContains, merge.AssertNotContains, merge.AssertMatchOrder, merge.AssertEquals, merge.AssertMatchCount} {
			a := merge.Assertion{Type: kind, Pattern: pattern, Patterns: []string{pattern, pattern}, Expected: &expected}
			holds[kind] = subject{text: text}.check(a) == nil
			if err := (subject{text: text + marker, secret: true}).check(a); err != nil && !strings.Contains(pattern+expected, marker) {
				require.NotContains(t, err.Error(), marker)
			}
		}
		require.False(t, holds[merge.AssertContains] && holds[merge.AssertNotContains])
		require.Equal(t, holds[merge.AssertContains], holds[merge.AssertMatchOrder])
		require.Equal(t, text == expected, holds[merge.AssertEquals])
	})
}
