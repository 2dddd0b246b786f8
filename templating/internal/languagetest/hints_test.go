package languagetest

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCommonSlipsGetAHint(t *testing.T) {
	runRows(t, map[string][]row{
		"other languages": {
			fails(`{{ .Values.a }}`, "text/template"), fails(`{{ range .Items }}`, "for x in xs"), fails(`{{ "a" ~ "b" }}`, "joined with +"),
			fails(`{% if 1 in seq(2) %}{% end %}`, "contains"), fails(`{% if extraContext.a is defined %}{% end %}`, "== nil"),
			fails(`{{ extraContext.a | default("x") }}`, "fallback"), fails(`{{ seq(2) | length }}`, "len(x)"),
			fails(`{{ extraContext.get("a") }}`, "have no methods"), fails("{{ 1 }\n", "unexpected }, expected }}"),
			fails(`{{ seq(2) | len }}`, "write len(x)"), fails(`{% var s []string = []any{} %}`, "toStringSlice"),
			fails(`{% if true && seq(1) %}{% end %}`, `"and" and "or"`),
		},
		"kubectl's braces": {
			fails(`{{ jsonpathGet(extraContext, "{.limits.conn}") }}`, "without braces"),
			fails(`{{ len(seq(2) | sort_by([]string{"{.a}"})) }}`, "without braces"),
		},
		"names": {
			fails(`{{ haproxyVersion }}`, "extraContext.haproxyVersion"), fails(`{% warn("a") %}`, "recordEvent"),
			fails(`{% var route = 1 %}{{ render "peek" }}`, "add inherit_context").with("peek", `{{ route }}`),
		},
		"stores": {
			fails(`{% for p in resources.pods %}{% end %}`, "List()"), fails(`{{ resources.pods.list() }}`, `did you mean "List"`),
			fails(`{{ resources.pods.Get("a") }}`, "GetSingle(keys...)"),
		},
	})
}

func TestUnusedSnippets(t *testing.T) {
	for template, want := range map[string][]string{
		`{{ render_glob "backend-*" }}{% import "util" %}`: {"lines"},
		`{{ render "lines" inherit_context }}`:             {"backend-a", "backend-b", "util"},
		`{{ render renderMode }}`:                          {},
	} {
		renderer, err := untyped.compile(newSpec(template))
		require.NoError(t, err)
		assert.ElementsMatch(t, want, renderer.UnusedSnippets(), template)
	}
}
