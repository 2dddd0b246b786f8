package gotemplate

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/Masterminds/sprig/v3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func testData() Data {
	return Data{
		Parameters: map[string]any{
			"name": "web", "port": 8080, "list": []any{"a", "b"}, "password": "hunter2-secret",
			"bare":     map[string]any{"metadata": map[string]any{}},
			"labelled": map[string]any{"metadata": map[string]any{"labels": map[string]any{"team": "red"}}},
		},
		Instance: Instance{Name: "shop", Namespace: "team-a", Labels: map[string]string{"tier": "gold"}},
	}
}

func execute(ctx context.Context, source string) (string, error) {
	t, err := Parse("t", source)
	if err != nil {
		return "", err
	}
	return t.Execute(ctx, testData())
}

func TestExecute(t *testing.T) {
	const defensive = `{{- $labels := default dict (index $obj.metadata "labels") }}{{/* nil-safe */}}
{{- if hasKey $labels "team" }}{{ index $labels "team" }}{{ end }}`
	for _, c := range []struct{ name, source, want string }{
		{"string parameter", `{{ .parameters.name }}`, "web"},
		{"list parameter", `{{ range .parameters.list }}{{ . }}{{ end }}`, "ab"},
		{"map parameter", `{{ .parameters.labelled.metadata.labels.team }}`, "red"},
		{"instance", `{{ .instance.name }} {{ .instance.namespace }} {{ .instance.labels.tier }}`, "shop team-a gold"},
		{"labels are a dict", `{{ hasKey .instance.labels "tier" }} {{ get .instance.labels "no" }}`, "true "},
		{"strings", `{{ "a b" | upper | replace " " "-" | nindent 2 }}`, "\n  A-B"},
		{"dates", `{{ dateInZone "2006" 0 "UTC" }} {{ (toDate "2006-01-02" "2020-03-04").Format "Jan" }}`, "1970 Mar"},
		{"conditionals", `{{ ternary "y" "n" true }}{{ "" | default "d" }}{{ coalesce "" "c" }}`, "ydc"},
		{"math", `{{ add .parameters.port 1 }} {{ mulf 1.5 2 }} {{ seq 3 }} {{ until 2 }}`, "8081 3 1 2 3 [0 1]"},
		{"encoding", `{{ "a" | b64enc }} {{ "YQ==" | b64dec }}`, "YQ== a"},
		{"mustFromJson takes arrays and objects", `{{ index (mustFromJson "[1,2]") 1 }} {{ (mustFromJson "{\"a\":3}").a }}`, "2 3"},
		{"optional key, present", `{{ $obj := .parameters.labelled }}` + defensive, "red"},
		{"optional key, absent", `{{ $obj := .parameters.bare }}` + defensive, ""},
		{"index gives nothing", `{{ index .parameters "no" | empty }}[{{ index .parameters "no" }}]`, "true[]"},
		{"eq", `{{ eq 1 2 1 }} {{ eq (add 1 1) 2 }} {{ ne "a" "a" }} {{ eq (index .parameters "no") nil }} {{ eq .parameters.list nil }}`, "true true false true false"},
		{"printf", `{{ printf "%03d-%s-%*d" 7 "x" 2 1 }}`, "007-x- 1"},
		{"regular expressions", `{{ regexReplaceAll "(a+)" "baab" "<$1>" }} {{ regexMatch "(" "x" }} {{ regexSplit "," "a,b" -1 }}`, "b<aa>b false [a b]"},
		{"keys and values are sorted", `{{ $d := dict "c" 3 "a" 1 "b" 2 }}{{ keys $d }}{{ values $d }}`, "[a b c][1 2 3]"},
		{"merge", `{{ $d := dict "a" (dict "x" 1) }}{{ $_ := mustMerge $d (dict "a" (dict "x" 2 "y" 3)) }}{{ mergeOverwrite $d (dict "b" 4) | toJson }}`, `{"a":{"x":1,"y":3},"b":4}`},
		{"merge into itself", `{{ $a := dict }}{{ merge $a (dict "x" $a) (dict "x" $a) | toJson }}`, `{"x":{}}`},
		{"define, break and else", `{{ define "x" }}<{{ . }}>{{ end }}{{ range 5 }}{{ if eq . 2 }}{{ break }}{{ else }}{{ template "x" . }}{{ end }}{{ end }}`, "<0><1>"},
		{"a long but honest loop", `{{ $d := dict }}{{ range 5000 }}{{ $_ := set $d (toString .) . }}{{ end }}{{ len $d }}`, "5000"},
		{"byte order mark", "\ufeffa", "a"},
		{"empty", "", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			got, err := execute(t.Context(), c.source)
			require.NoError(t, err)
			assert.Equal(t, c.want, got)
		})
	}
}

func TestAllOfSprigButThreeFunctions(t *testing.T) {
	var missing []string
	for name := range sprig.TxtFuncMap() {
		if _, err := Parse("t", "{{ "+name+" }}"); err != nil {
			missing = append(missing, name)
		}
	}
	assert.ElementsMatch(t, []string{"env", "expandenv", "getHostByName"}, missing)
}

func TestErrors(t *testing.T) {
	for source, want := range map[string]string{
		`{{ toYaml . }}`:      `t:1: function "toYaml" not defined: it is Helm's; use toJson`,
		`{{ fromYaml "" }}`:   `function "fromYaml" not defined`,
		`{{ include "a" . }}`: `function "include" not defined`,
		`{{ tpl "" . }}`:      `function "tpl" not defined`,
		`{{ lookup "v1" }}`:   `function "lookup" not defined`,
		`{{ .Files }}`:        `map has no entry for key "Files"`,
		`{{ _leave }}`:        `function "_leave" not defined`,
		"a\n{{ if }}":         "t:2: missing value for if",
		`{{ eq 1 "a" }}`:      "t:1:4: error calling eq: incompatible types for comparison",
		"\n{{ .parameters.bare.metadata.labels.team }}": `t:2:15: at <.parameters.bare.metadata.labels.team>: map has no entry for key "labels"`,
		`{{ .parameters.labelled.metadata.labels.no }}`: `map has no entry for key "no"`,
	} {
		_, err := execute(t.Context(), source)
		assert.ErrorContains(t, err, want, source)
	}
}

func TestLimits(t *testing.T) {
	const (
		cycle = `{{ $c := dict }}{{ $_ := set $c "c" $c }}`
		// A few hundred bytes that print as 2⁶⁰.
		tower = `{{ $c := list (repeat 100000 "x") }}{{ range 60 }}{{ $c = list $c $c }}{{ end }}`
		big   = `{{ $s := repeat 1000000 "x" }}`
	)
	sources := []string{
		strings.Repeat("x", maxSource+1),
		strings.Repeat("{{ if 1 }}", 500) + strings.Repeat("{{ end }}", 500),
		"{{ " + strings.Repeat("(", 500) + "1" + strings.Repeat(")", 500) + " }}",
		`{{ range 1000000000000 }}{{ end }}`,
		`{{ define "r" }}{{ template "r" }}{{ end }}{{ template "r" }}`,
		big + `{{ range 10 }}{{ $s }}{{ end }}`,
		`{{ $s := "x" }}{{ range 64 }}{{ $s = print $s $s }}{{ end }}`,
		`{{ $l := list 1 }}{{ range 64 }}{{ $l = concat $l $l }}{{ end }}`,
		`{{ $t := toDate "2006" "2001" }}{{ $_ := repeat 130000000 "x" }}{{ $s := "1" }}{{ range 200 }}{{ $s = $t.Format $s }}{{ $s = (toDate "1" "11").Format $s }}{{ end }}`,
		`{{ repeat 9000000000000 "x" }}`, `{{ until 9000000000 }}`, `{{ until -9000000000 }}`, `{{ seq 9000000000 }}`,
		`{{ untilStep 0 9223372036854775807 4611686018427387904 }}`, `{{ seq 0 2 9000000000 }}`,
		`{{ indent 9000000000 "x" }}`, `{{ randAlpha 9000000000 }}`, `{{ randBytes 9000000000 }}`,
		`{{ chunk 9000000000 (list 1) }}`, `{{ printf "%999999v" (until 1000) }}`, `{{ printf "%*v" 999999 (until 1000) }}`,
		big + `{{ printf (repeat 1000 "%[1]s") $s }}`, big + `{{ replace "" $s $s }}`, big + `{{ wrapWith 1 $s $s }}`,
		big + `{{ join $s (until 1000) }}`, big + `{{ split "" (repeat 9 $s) }}`, big + `{{ trimAll $s $s }}`,
		big + `{{ regexReplaceAll "x" (trunc 1000 $s) $s }}`, big + `{{ mustRegexMatch "(x{900}y)+" $s }}`,
		`{{ uniq (until 100000) }}`, `{{ fromJson (repeat 9000000 "[") }}`,
	}
	for _, use := range []string{"$c", "toJson $c", "print $c", "eq $c $c", "ne $c $c", "int $c", "dict $c 1", "deepCopy $c", "quote $c", "html $c", "slice (list) $c"} {
		sources = append(sources, cycle+"{{ "+use+" }}", tower+"{{ "+use+" }}")
	}
	for _, source := range sources {
		_, err := execute(t.Context(), source)
		assert.ErrorIs(t, err, ErrLimit, "%.200s", source)
	}
}

func TestDeadlineEndsARender(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	_, err := execute(ctx, `{{ range 900000 }}{{ $_ := bcrypt "x" }}{{ end }}`)
	assert.ErrorIs(t, err, context.DeadlineExceeded)
}

func TestRendersShareNothing(t *testing.T) {
	tmpl, err := Parse("t", `{{ .parameters.name }}{{ $_ := set .parameters "name" "x" }}{{ $_ := unset .parameters.bare "metadata" }}`)
	require.NoError(t, err)
	data := testData()
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			got, err := tmpl.Execute(t.Context(), data)
			assert.NoError(t, err)
			assert.Equal(t, "web", got)
		})
	}
	wg.Wait()
	assert.Equal(t, testData(), data)
}

func render(t *testing.T, source string) ([]Manifest, error) {
	tmpl, err := Parse("t", source)
	require.NoError(t, err)
	return tmpl.Render(t.Context(), testData(), func(_, kind string) (bool, error) {
		return kind != "ClusterRole" && kind != "Namespace", nil
	})
}

func TestWithoutAScopeEveryKindIsNamespaced(t *testing.T) {
	manifests := []Manifest{{"metadata": map[string]any{}}}
	require.NoError(t, DefaultNamespace(manifests, "team-a", nil))
	assert.Equal(t, "team-a", manifests[0].Namespace())
}

func TestDiscreetErrorsHoldNoData(t *testing.T) {
	for source, want := range map[string]string{
		`{{ fail .parameters.password }}`:                        "t:1:4: error calling fail" + withheld,
		`{{ fail (.parameters.password | upper) }}`:              "t:1:4: error calling fail" + withheld,
		`{{ fail "too short" }}`:                                 "t:1:4: error calling fail: too short",
		`{{ range .parameters.password }}{{ end }}`:              "t:1:21: the action failed" + withheld,
		`{{ mustToDate "2006" .parameters.password }}`:           "t:1:4: error calling mustToDate" + withheld,
		`{{ .parameters.no }}`:                                   `t:1:15: at <.parameters.no>: map has no entry for key "no"`,
		"{{ range 2 }}{{ $.parameters.password }}: 1\n{{ end }}": "t output:2: invalid YAML" + withheld,
	} {
		_, err := render(t, source)
		fault, ok := errors.AsType[*Error](err)
		require.True(t, ok, source)
		assert.Equal(t, want, fault.Discreet())
	}
}

func TestRender(t *testing.T) {
	manifests, err := render(t, `---
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .parameters.name }}-config}
data: {{ .parameters.labelled.metadata.labels | toJson }}
---
# only a comment
---
{apiVersion: v1, kind: Service, metadata: {name: a, namespace: other}, spec: {ports: [{port: {{ .parameters.port }}}]}}
---
apiVersion: v1
kind: List
items:
- {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: b}}
- {apiVersion: v1, kind: Namespace, metadata: {name: c}}
`)
	require.NoError(t, err)
	var got []string
	for _, m := range manifests {
		got = append(got, m.Kind()+" "+m.Namespace()+"/"+m.Name())
	}
	assert.Equal(t, []string{"ConfigMap team-a/web-config", "Service other/a", "ClusterRole /b", "Namespace /c"}, got)
	assert.Equal(t, map[string]any{"team": "red"}, manifests[0]["data"], "toJson stands in for toYaml")
	assert.Equal(t, map[string]any{"name": "b"}, manifests[2]["metadata"])

	for source, want := range map[string]string{
		"just text":               "t output:1: expected a Kubernetes object, found a string",
		"kind: A":                 "the object has no apiVersion",
		"apiVersion: v1\nkind: A": "the object has no metadata.name",
		"a: [":                    "invalid YAML",
		"apiVersion: v1\nkind: A\nmetadata:\n  name: 7": "t output:4: metadata.name is a number; put it in quotes",
	} {
		_, err := render(t, source)
		assert.ErrorContains(t, err, want)
	}
}

func TestValidate(t *testing.T) {
	const good = "{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .parameters.a }}}}"
	withDefault := []Parameter{{"a", "x"}, {"b", false}}
	for _, c := range []struct {
		name, source  string
		parameters    []Parameter
		valid, dryRun string
	}{
		{"all defaults", good, withDefault, "ValidationSucceeded", "RenderSucceeded"},
		{"no parameters", "", nil, "ValidationSucceeded", "RenderSucceeded"},
		{"parse failure", "{{", nil, "ValidationFailed", "ValidationFailed"},
		{"render failure", "{{ .parameters.c }}", withDefault, "ValidationSucceeded", "RenderFailed"},
		{"not YAML", "a: [", withDefault, "ValidationSucceeded", "RenderFailed"},
		{"no guess at a missing default", "{{ range .parameters.b }}{{ .x }}{{ end }}", []Parameter{{"a", "x"}, {"b", nil}}, "ValidationSucceeded", "DryRunSkipped"},
	} {
		valid, dryRun := Validate(t.Context(), c.source, c.parameters, Instance{})
		valid.Message, dryRun.Message = "", ""
		assert.Equal(t, Condition{"Valid", c.valid == "ValidationSucceeded", c.valid, ""}, valid, c.name)
		assert.Equal(t, Condition{"DryRunRendered", c.dryRun == "RenderSucceeded", c.dryRun, ""}, dryRun, c.name)
	}
}

func FuzzRender(f *testing.F) {
	f.Add(`{{ range $i := until 3 }}{{ printf "%d" $i | repeat 2 }}{{ end }}`)
	f.Add(`{{ define "a" }}{{ (now).Format "1" }}{{ end }}{{ template "a" . }}`)
	f.Add("{apiVersion: v1, kind: List, items: [{{ toJson .parameters.bare }}]}")
	f.Fuzz(func(t *testing.T, source string) {
		text, err := execute(t.Context(), source)
		if err == nil {
			_, err = Split("t", text)
		}
		if _, typed := errors.AsType[*Error](err); err != nil && !typed {
			t.Errorf("error of type %T", err)
		}
	})
}

// FuzzSplit requires that each manifest has its identity, and means the same when it is written out again.
func FuzzSplit(f *testing.F) {
	f.Add("---\napiVersion: v1\nkind: List\nitems:\n- &a {apiVersion: v1, kind: A, metadata: {name: a}, n: 1.0}\n- {<<: *a, kind: B}\n")
	f.Fuzz(func(t *testing.T, text string) {
		manifests, _ := Split("t", text)
		for _, m := range manifests {
			require.True(t, m.APIVersion() != "" && m.Kind() != "" && m.Name() != "", "%v", m)
			want, err := json.Marshal(m)
			require.NoError(t, err)
			again, err := Split("t", string(want))
			require.NoError(t, err)
			got, err := json.Marshal(again)
			require.NoError(t, err)
			require.JSONEq(t, "["+string(want)+"]", string(got))
		}
	})
}
