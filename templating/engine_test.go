package templating_test

import (
	"encoding/json"
	"errors"
	"testing"

	"github.com/open2b/scriggo/native"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/k8sstore"
	"github.com/platen-ingress/platen/k8sstore/schema"
	"github.com/platen-ingress/platen/templating"
)

var widgetSchema = &schema.Schema{Type: "object", Properties: map[string]*schema.Schema{
	"spec": {Type: "object", Properties: map[string]*schema.Schema{
		"type":    {Type: "string"},
		"weight":  {Type: "integer"},
		"enabled": {Type: "boolean"},
		"tls":     {Type: "object", Properties: map[string]*schema.Schema{"secret": {Type: "string"}}},
		"ports": {Type: "array", Items: &schema.Schema{Type: "object", Properties: map[string]*schema.Schema{
			"name": {Type: "string"}, "port": {Type: "integer"},
		}}},
	}},
}}

func newObject(t testing.TB, v any) *k8sstore.Object {
	t.Helper()
	text, ok := v.(string)
	if !ok {
		data, err := json.Marshal(v)
		require.NoError(t, err)
		text = string(data)
	}
	o, err := k8sstore.NewObject([]byte(text))
	require.NoError(t, err)
	return o
}

func newStore(t testing.TB, objects ...*k8sstore.Object) *k8sstore.Snapshot {
	t.Helper()
	s, err := k8sstore.New(k8sstore.Options{IndexBy: []string{"metadata.namespace", "metadata.name"}})
	require.NoError(t, err)
	return s.With(objects...)
}

func newWidgets(t testing.TB) *k8sstore.Snapshot {
	t.Helper()
	return newStore(t,
		newObject(t, `{"metadata":{"namespace":"a","name":"x","labels":{"k":"v"}},"spec":{"type":"web","weight":0,"enabled":false,"ports":[{"name":"http","port":80},{"port":443}]}}`),
		newObject(t, `{"metadata":{"namespace":"b","name":"y"},"spec":{"weight":7,"tls":{"secret":"s"}}}`))
}

var engineSnippets = map[string]string{
	"p-1": "one\n", "p-2": "two\n",
	"lib": `ignored {% var Count = 0 %}{% type Pair struct{ A, b int } %}
{% macro Even(n int) %}{% if n == 0 %}even{% else %}{{ Odd(n-1) }}{% end %}{% end %}
{% macro Odd(n int) %}{% if n == 0 %}odd{% else %}{{ Even(n-1) }}{% end %}{% end %}
{%% var Next = func() int { Count += step; return Count }; var step = 2 %%}`,
	"child":  `{{ who }}{% who = who + "!" %}`,
	"layout": `<{{ Body() }}|{{ Side() default "none" }}>`,
	"broken": "\n{{ nope }}",
	"self":   `{{ render "self" }}`,
}

// runTemplate renders source in full and then three times in a session, and
// requires that all agree.
func runTemplate(t *testing.T, source string) (string, error) {
	t.Helper()
	widgets := newWidgets(t)
	p, err := templating.Compile([]templating.Template{{Name: "main", Source: source}}, templating.Options{
		Snippets:     engineSnippets,
		Stores:       map[string]templating.Store{"typed": {Schema: widgetSchema, APIVersion: "x/v1"}, "plain": {}},
		Declarations: native.Declarations{"settings": (*map[string]any)(nil)},
	})
	if err != nil {
		return "", err
	}
	settings := map[string]any{"n": 1, "list": []any{"a"}}
	in := templating.Input{Stores: map[string]k8sstore.Reader{"typed": widgets, "plain": widgets}, Vars: map[string]any{"settings": settings}}
	full, fullErr := p.Render(t.Context(), in)
	session := p.NewThoroughSession(true)
	for range 3 {
		again, _, err := session.Render(t.Context(), in)
		if fullErr != nil {
			require.EqualError(t, err, fullErr.Error())
			continue
		}
		require.NoError(t, err)
		require.Equal(t, full.Texts[0].String(), again.Texts[0].String())
	}
	require.Equal(t, map[string]any{"n": 1, "list": []any{"a"}}, settings, "a render changed its input")
	if fullErr != nil {
		return "", fullErr
	}
	return full.Texts[0].String(), nil
}

var languageCases = []struct{ name, source, want string }{
	{"text and values", `a {{ 1 + 2 }} {{ 3.0 }} {{ "s" }} {{ true }} {{ nil }}{{ 'a' }}`, "a 3 3 s true 97"},
	{"trim markers", "a \n {{- 5 -}} \n b {#- c -#} d", "a5bd"},
	{"line removal", "a\n  {% if true %}  \nb\n{% end %}\n{% var x = 1 %}\n{# c #}\nc", "a\nb\n\nc"},
	{"two tags keep the line", "{% if true %}{% end %}\n", "\n"},
	{"raw", "{% raw %}{{ x }}{% end raw %}", "{{ x }}"},
	{"nested comment", "a{# x {# y #} z #}b", "ab"},
	{"braces in a show", `{{ len(map[string]any{"a": map[string]any{}}) }}`, "1"},
	{"block", "{%%\n x := 1\n for i := 0; i < 3; i++ { x *= 2 }\n show x, \"!\"\n%%}{{ x }}", "8!8"},
	{"block breaks tag loop", `{% for i := range 5 %}{%% if i == 3 { break }; if i == 1 { continue } %%}{{ i }}{% end %}`, "02"},
	{"labels", `{%% outer: for i := range 3 { for j := range 3 { if j == 1 { continue outer }; if i == 2 { break outer }; show i, j } } %%}`, "0010"},
	{"for in and else", `{% for x in []string{"a", "b"} %}{{ x }}{% end %}{% for x in []int{} %}{% else %}none{% end for %}`, "abnone"},
	{"sorted maps", `{% for k, v := range map[string]int{"b": 2, "a": 1} %}{{ k }}{{ v }}{% end %}`, "a1b2"},
	{"own loop variable", `{%% var fs []func() int; for i := 0; i < 3; i++ { fs = append(fs, func() int { return i }) }; for f in fs { show f() } %%}`, "012"},
	{"switch", `{% switch x := 2; x %}{% case 1, 2 %}a{% fallthrough %}{% case 3 %}b{% default %}c{% end %}`, "ab"},
	{"type switch", `{%% for v in []any{1, "s", nil, 2.5} { switch x := v.(type) { case int: show x + 1; case string: show x + "!"; case nil: show "nil"; default: show x } } %%}`, "2s!nil2.5"},
	{"truth", `{% if []int{} or "" or 0 %}no{% else if not settings.x and "s" %}yes{% end %}`, "yes"},
	{"contains", `{{ "abc" contains "b" }} {{ []int{1} not contains 1 }} {{ settings contains "n" }}`, "true false true"},
	{"sized integers", `{%% var b byte = 250; b += 10; var u uint = 1 << 63; show b, " ", u / 2, " ", -7 / 2, " ", 7 &^ 2 %%}`, "4 4611686018427387904 -3 5"},
	{"constants", `{%% const (A = iota * 2; B; C); show B + C, 1 / 2.0 %%}`, "60.5"},
	{"swap", `{%% xs := []int{1, 2}; xs[0], xs[1] = xs[1], xs[0]; show xs[0], xs[1] %%}`, "21"},
	{"structs are values", `{%% type P struct{ a int; B []int }; p := P{a: 1}; q := p; q.a = 2; r := &q; r.a++; ps := []P{p}; first := ps[0]; ps[0].a = 9; show p.a, q.a, first.a %%}`, "131"},
	{"append never overwrites", `{%% a := append([]int{}, 1, 2, 3); b := append(a, 4); c := append(a, 5); d := append(a[:1], 9); show b[3], c[3], a[1], d[1] %%}`, "4529"},
	{"map of lists", `{%% m := map[string][]int{}; for i := range 4 { m["k"] = append(m["k"], i) }; m.n = nil; delete(m, "n"); _, ok := m["n"]; show len(m.k), ok %%}`, "4false"},
	{"named results", `{%% f := func(xs ...int) (n int, s string) { for x in xs { n += x }; s = "sum"; return }; n, s := f(1, 2); show s, n %%}`, "sum3"},
	{"pipes", "{{ \"A,B\" | toLower() |\n split(\",\") | join(\"-\") }} {{ 4 | 1 }} {{ 3 | float64() / 2 }}", "a-b 5 1.5"},
	{"first of two results", `{% var s = "YQ==" | b64decode() %}{{ s }}{{ b64decode("Yg==") }}`, "ab"},
	{"func values", `{%% f := toUpper; show f("a"), join([]string{"b"} | map(toUpper), "") %%}`, "AB"},
	{"loose operations", `{% var a any = 2 %}{% var m any = settings %}{{ a + 1 }} {{ "p" + a }} {{ a == 2.0 }} {{ a > 1 }} {{ m.list[0] }}{{ m.x.y }} {{ len(m.x) }}`, "3 p2 true true a 0"},
	{"implicit assertion", `{% var a any = 2.0 %}{% var n int = a %}{% var s string = settings.x %}{{ n }}{{ s }}`, "2"},
	{"inputs are copied on write", `{% settings.n = settings.n + 1 %}{% settings.list[0] = "b" %}{{ settings.n }}{{ settings.list[0] }}`, "2b"},
	{"macros", `{{ M(2) }}{% macro M(n int) %}{% if n == 0 %}{% return %}{% end %}{{ n }}{{ M(n-1) }}{% end %}{{ len(M(3)) }}`, "213"},
	{"macro with a result", `{% macro L() []any %} x {% show []any{1} %}{% show []any{1, 2} %}{% end %}{{ len(L()) }}`, "2"},
	{"import", `{% import "lib" %}{% import l "lib" %}{{ Even(3) }} {{ Next() }}{{ l.Next() }}{{ Count }} {{ l.Pair{A: 1, b: 2}.b }}`, "odd 244 2"},
	{"render", "{{ render_glob \"p-*\" }}\n{{ render \"x\" default \"d\" }}{{ render \"p-1\" | toUpper() }}", "one\ntwo\ndONE\n"},
	{"render by name", `{% var n = "p-2" %}{{ go render n }}{{ render (n + "x") default "d" }}`, "two\nd"},
	{"inherit", `{% var who = "me" %}{{ render "child" inherit_context }}{% var n = "child" %}{{ render n inherit_context }}{{ who }}`, "meme!me!!"},
	{"extends", `{% extends "layout" %}{% macro Body %}b{% end %}`, "<b|none>"},
	{"using", `{% show toUpper(itea); using %}a{{ 1 }}{% end using %}{% var m = itea; using macro(n int) %}[{{ n }}]{% end %}{{ m(2) }}`, "A1[2]"},
	{"default", `{{ missing default "d" }}{% var x = 1 %}{{ x default 2 }}`, "d1"},
	{"shadowing", `{% var namespace, index, end = "a", "b", "c" %}{{ namespace + index + end }}`, "abc"},
	{"first_seen", `{{ first_seen("a_b", "c") }} {{ first_seen("a", "b_c") }} {{ first_seen("a", "b_c") }}`, "true true false"},
	{"shared", `{%% f := func() any { return map[string]any{"n": 1} }; m, made := shared.ComputeIfAbsent("k", f); m.n = 2; _, again := shared.ComputeIfAbsent("k", f); show made, again, shared.Get("k").n, shared.Get("x") %%}`, "truefalse2"},
	{"typed fields", `{% for w in resources.typed.List() %}{{ w.metadata.name }}:{{ w.Spec.type }}:{{ w.spec.tls.secret }}:{{ w.spec.tls == nil }} {% end %}`, "x:web::true y::s:false "},
	{"explicit zeros", `{% for w in resources.typed.List() %}{{ dig(w, "spec", "enabled") }}/{{ dig(w, "spec", "weight") }} {% end %}`, "false/0 /7 "},
	{"typed JSON", `{{ resources.typed.GetSingle("b", "y").spec | toJSON() }}`, `{"tls":{"secret":"s"},"weight":7}`},
	{"resource types", `{% macro P(w *resources.typed.T, ps []resources.typed.SpecPorts) %}{{ ps[1].port }}{% end %}{% w := resources.typed.Fetch("a")[0] %}{{ P(w, w.spec.ports) }}`, "443"},
	{"absent object", `{% var w any = resources.typed.GetSingle("a", "no") %}{{ w == nil }} {{ resources.plain.GetSingle("a", "no") == nil }}`, "true true"},
	{"absent store", `{% if resources.other != nil %}{{ len(resources.other.List()) }}{% end %}{% var n = "typed" %}{{ resources[n].APIVersion() }}{{ resources["no"] == nil }}`, "x/v1true"},
	{"untyped style on types", `{% macro N(ws []any) %}{{ len(dig(ws[0], "spec", "ports").([]any)) }}{{ ws[0].(map[string]any)["metadata"]["labels"].(map[string]any)["k"] }}{% end %}{{ N(resources.typed.List()) }}{{ N(resources.plain.List()) }}`, "2v2v"},
	{"pipeline", `{{ resources.typed.List() | flat_map(w => w.spec.ports) | reject(p => p.name == "") | map(p => p.port) | join(",") }}`, "80"},
	{"keyed stages", `{% g := resources.plain.List() | unique_by(w => w.metadata.name) | group_by("metadata.namespace") %}{{ join(keys(g), ",") }} {{ join([]int{2, 1, 2} | unique(), "") }}`, "a,b 21"},
	{"sort_by", `{{ (resources.typed.List() | sort_by([]string{"$.spec.weight:desc"}))[0].metadata.name }}{{ join([]int{2, 3, 1} | sort_by(func(a, b int) int { return a - b }), "") }}`, "y123"},
	{"shards", `{% for i := range 3 %}{{ join(shard_slice(seq(5), i, 3), "") }};{% end %}`, "01;23;4;"},
	{"sort in place", `{%% ws := resources.typed.List(); sort(ws, func(i, j int) bool { return ws[i].spec.weight > ws[j].spec.weight }); show ws[0].metadata.name %%}`, "y"},
	{"jsonpathSet", `{% for s in []string{"typed", "plain"} %}{% w := resource(s)[1] %}{{ w.spec.type }}{{ jsonpathSet(w, "$.spec.type", "new") }}{{ w.spec.type }}{{ resources[s].List()[1].spec.type }} {% end %}`, "truenewnew truenewnew "},
	{"unmarshal", `{%% var v map[string]any; err := unmarshalJSON("{\"a\":1}", &v); show v.a, err %%}`, "1"},
}

func TestLanguage(t *testing.T) {
	for _, tt := range languageCases {
		t.Run(tt.name, func(t *testing.T) {
			got, err := runTemplate(t, tt.source)
			if err != nil {
				t.Fatal(templating.Describe(err))
			}
			assert.Equal(t, tt.want, got)
		})
	}
}

func TestFaults(t *testing.T) {
	for _, tt := range []struct {
		source, want string
		atLoad       bool
	}{
		{`{{ "a" | toUpper }}`, "main:1:10: the right side of a pipe must be a call", true},
		{"\n{% if true %}", "main:2:4: if is not closed by {% end %}", true},
		{`{% for x in []int{} %}{% endfor %}`, "write {% end %}", true},
		{`{{ resources.typed.List()[0].spec.wieght }}`, `did you mean "weight"?`, true},
		{`{{ resources.tyepd.List() }}`, `did you mean "typed"?`, true},
		{`{{ render "p-3" }}`, `main:1:4: there is no template "p-3"`, true},
		{`{{ render "broken" }}`, "broken:2:4: undefined: nope\n    {{ nope }}\n       ^", true},
		{`{% var s = b64decode("") %}`, "1 variable but b64decode returns 2 values", true},
		{`{{ regex_search("a", "(") }}`, "missing closing )", true},
		{`{{ []int{} }}`, "cannot print a value of type []int", true},
		{`{% defer f() %}`, "defer is not supported", true},
		{`{% import "fmt" %}`, "Go packages cannot be imported", true},
		{`{{ fail("no") }}`, "main:1:4: no", false},
		{`{{ toLower(settings.n) }}`, "cannot use a value of type int as string", false},
		{`{{ resources.typed.GetSingle("a", "no").spec.type }}`, "cannot use the field Spec of nil", false},
		{`{% resources.typed.List()[0].spec.ports[0].port = 1 %}`, "jsonpathSet", false},
		{`{% m := resources.plain.List()[0].metadata.labels %}{% m["k"] = 1 %}`, "read-only", false},
		{`{% n := 0 %}{{ 1 / n }}`, "main:1:18: division by zero", false},
		{`{{ render "self" }}`, "nested more than 1000 deep", false},
		{`{% n := "broken" %}{{ render n }}`, "broken:2:4: undefined: nope", false},
	} {
		t.Run(tt.source, func(t *testing.T) {
			_, err := runTemplate(t, tt.source)
			require.Error(t, err)
			assert.Contains(t, templating.Describe(err), tt.want)
			_, atLoad := errors.AsType[*templating.CompileError](err)
			_, atRun := errors.AsType[*templating.RenderError](err)
			assert.Equal(t, [2]bool{tt.atLoad, !tt.atLoad}, [2]bool{atLoad, atRun})
		})
	}
}

func TestAllLoadFaultsAreReportedOnce(t *testing.T) {
	_, err := runTemplate(t, "{% var x = nope %}{{ x }}\n{{ 1 + \"a\" }}\n{{ render \"gone\" }}")
	require.EqualError(t, err, "main:1:12: undefined: nope\nmain:2:6: mismatched types int and string\nmain:3:4: there is no template \"gone\"")
	missing, ok := errors.AsType[*templating.NotFoundError](err)
	require.True(t, ok)
	assert.Equal(t, "gone", missing.Name)
}
