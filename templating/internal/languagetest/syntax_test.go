package languagetest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/platen-ingress/platen/templating/render"
)

func TestTagsAndWhitespace(t *testing.T) {
	runRows(t, map[string][]row{
		"tags": {
			ok(`{{ "<a&b>" }}`, "<a&b>"),
			ok(`a{# x {# nested #} y #}b`, "ab"),
			ok(`{% raw %}{{ x }}{% if %}{% end raw %}`, "{{ x }}{% if %}"),
			ok(`{% if true %}a{% end if %}{% for range seq(2) %}b{% end for %}{% macro M() %}c{% end macro %}{{ M() }}`, "abbc"),
			ok("{% var f = func(n int) int {\n\tif n > 1 {\n\t\treturn n\n\t}\n\treturn 0\n} %}{{ f(2) }}", "2"),
			ok(`{%% a := 1; show a, "b" %%}{{ a }}`, "1b1"),
			ok(`{% for i in seq(5) %}{%% if i == 1 { continue }; if i == 3 { break } %%}{{ i }}{% end %}`, "02"),
			ok(`{% macro M(n int) %}a{%% if n > 0 { return } %%}b{% end %}{{ M(1) }}{{ M(0) }}`, "aab"),
			ok(`{{ "}}" }}{% if "%}" != "" %}!{% end %}`, "}}!"),
			ok(`{{ map[string]map[string]int{"a": {"b": 1}}["a"]["b"] }}`, "1"),
			ok("{%% // a comment with a ' quote\n/* and %} another */ show 1 %%}", "1"),
			ok(`%[hdr(host)] { path /a } #{x} {$ 100%} }}`, `%[hdr(host)] { path /a } #{x} {$ 100%} }}`),
			fails("{% if true %}", "end"), fails("{% end %}", "end"), fails("{% if true %}{% end for %}", "for"), fails("{{ 1", "}}"), fails("{# a", "comment"),
		},
		"trim markers": {
			ok("a \n {{- 1 -}} \n b", "a1b"),
			ok("a \n {%- if true -%} \n b \n {%- end -%} \n c", "abc"),
			ok("a \n {#- x -#} \n b \n {%%- _ = 1 -%%} \n c", "abc"),
			ok(`{{- 5 }} {{ -5 }} {{ 7 - 2 -}} `, "5 -5 5"),
			ok(`{{ " a " }}{{- " b " -}}{{ " c " }}`, " a  b  c "),
			ok("a\r\n{%- if true -%}\r\nb{% end %}", "ab"),
		},
		"line removal": {
			ok("a\n  {% if true %}  \nb\n  {% end %}\nc\n", "a\nb\nc\n"),
			ok("a\r\n  {% if true %}\r\nb\r\n  {% end %}\r\nc", "a\nb\nc"),
			ok("a\n  {# c #}\n  {%% x := 1 %%}\n  {% x = 2 %}\n  {% first_seen(\"k\") %}\n  {% show x %}\nb", "a\n2b"),
			ok("a\n  {% var x = 1 %}\n  {{ x }}\n  {% if x > 0 %}{% end %}\nb", "a\n  \n  1\n  \nb"),
			ok("a\n  {{ render \"backend-a\" }}\n  {{ render_glob \"backend-*\" }}\nz", "a\nbackend a\nbackend a\nbackend b\nz"),
			ok("{% import \"util\" %}\n{% macro M() %}\nm\n{% end %}\n{{ M() }}", "m\n"),
		},
	})
}

func TestPipesAndLambdas(t *testing.T) {
	warns := func(t *testing.T, out *render.Output) {
		t.Helper()
		if assert.Len(t, out.Warnings, 1) {
			assert.Regexp(t, `^haproxy.cfg:1:\d+: .*base64`, out.Warnings[0].String())
		}
	}
	runRows(t, map[string][]row{
		"pipes": {
			ok(`{{ " A " | strip() | toLower() }} {{ 1 | 6 }} {{ 3 | float64() | ceil() }}`, "a 7 3"),
			ok(`{{ "a" + "b" | toUpper() }} {{ "a" | toUpper() + "b" }} {{ "A" == "a" | toUpper() }}`, "AB Ab true"),
			ok("{{ \"a,b\" |\n split(\",\") |\n join(\"-\") }}", "a-b"),
			ok(`{% macro Wrap(s, by string) %}{{ by }}{{ s }}{{ by }}{% end %}{% var twice = func(s string) string { return s + s } %}{{ "a" | Wrap("*") | twice() }}`, "*a**a*"),
			ok(`{% import u "util" %}{{ "a" | u.Name("b") }} {{ "x.map" | pathResolver.GetPath("map") }}`, "a_b maps/x.map"),
			ok(`{% if "a" | hasPrefix("a") && "b" | hasSuffix("b") %}y{% end %}{% if not ("a" | hasPrefix("b")) %}y{% end %}`, "yy"),
			ok(`{% var n = 1 %}{% n |= 4 %}{{ n | (2) }}`, "7"),
		},
		"two results": {
			ok(`[{{ "%" | b64decode() }}]`, "[]").and(warns), ok(`[{{ b64decode("%") }}]`, "[]").and(warns),
			ok(`{% var s, err = b64decode("%") %}{{ err != nil }}`, "true").and(func(t *testing.T, out *render.Output) { assert.Empty(t, out.Warnings) }),
			fails(`{% var s = b64decode("") %}`, "2 values"),
		},
		"literals are checked at load": {
			fails(`{% if false %}{{ regex_search("a", "(") }}{% end %}`, "missing closing )"),
			fails(`{% if false %}{{ regexp("(").Match("a") }}{% end %}`, "missing closing )"),
			fails(`{% if false %}{{ jsonpathGet(1, "$.[") }}{% end %}`, "invalid path"),
			fails(`{% if false %}{{ jsonpathSet(1, "$.[", 1) }}{% end %}`, "invalid path"),
			fails(`{% if false %}{% var x = seq(1) | sort_by([]string{"$:up"}) %}{% end %}`, "unknown modifier"),
			fails(`{% if false %}{{ fileRegistry.Register("mpa", "a", "") }}{% end %}`, "unknown file type"),
			fails(`{% if false %}{{ render "backend-c" }}{% end %}`, "backend-c"),
		},
		"lambdas": {
			ok(`{% var k = 2 %}{{ seq(4) | filter(n => n % k == 0) | map(n => seq(n) | map(m => m + n) | join("")) | join(",") }}`, ",23"),
			ok(`{% var apply = func(f func(int) string) string { return f(1) } %}{{ apply(n => tostring(n + 1)) }}`, "2"),
			ok(`{{ regexp("a+").ReplaceAllFunc("caab", m => toUpper(m)) }}`, "cAAb"),
			ok(`{% var xs any = []any{"a", "", "b"} %}{{ xs | reject(x => x == "") | map(x => toUpper(x)) | join("") }}`, "AB"),
			ok(`{% var groups = resources.pods.List() | group_by(p => p.Metadata.Namespace) %}{{ groups["edge"][1].Status.PodIP }}`, "192.0.2.101").typedOnly(),
			ok(`{% var calls = []string{} %}{% var out = seq(2) | map(func(n int) int { calls = append(calls, "m"); return n }) %}{{ len(out) }}{{ len(calls) }}`, "22"),
		},
	})
}

func TestOperationsOnAny(t *testing.T) {
	const vars = `{%% var list any = []any{"a", 2}; var object any = map[string]any{"b": 1, "a": map[string]any{"c": "x"}}; var none any; var n any = 80; var s any = "s" %%}`
	runRows(t, map[string][]row{
		"range": {
			ok(vars+`{% for i, x := range list %}{{ i }}{{ x }}{% end %}{% for k, v := range object %}{{ k }}{% end %}{% for x in none %}!{% else %}-{% end %}`, "0a12ab-"),
			ok(vars+`{% for x in list %}{{ x }}{% end %}{% for i := range list %}{{ i + 1 }}{% end %}`, "a212"),
			fails(vars+`{% for x in true %}{% end %}`, "range"),
		},
		"lookup": {
			ok(vars+`{{ object["b"] }}{{ list[0] }}{{ object.a.c }}|{{ none["k"] }}{{ none.k.j }}{{ none[0] }}{{ object.z }}|`, "1ax||"),
			ok(vars+`{% object["b"] = 2 %}{% object.a.c = "y" %}{% list[1] = "z" %}{% object.b += 1 %}{% object.b++ %}{{ toJSON(object) }}{{ toJSON(list) }}`, `{"a":{"c":"y"},"b":4}["a","z"]`),
			ok(vars+`{% var v, found = object["z"] %}{{ found }}{% delete(object, "a") %}{{ len(object) }}{{ len(list[1:]) }}`, "false11"),
			fails(vars+`{% none["k"] = 1 %}`, "nil"),
		},
		"add":     {ok(vars+`{{ "p" + n }} {{ n + n }} {{ n + 0.5 }} {{ s + n }} {{ n + s }} {{ "p" + none }} {{ n + 1 }}`, "p80 160 80.5 s80 80s p 81")},
		"compare": {ok(vars+`{{ n == 80 }} {{ n == 80.0 }} {{ n == int64(80) }} {{ n == "80" }} {{ none == "" }} {{ s != "s" }} {{ list == nil }} {{ n > 9 }}`, "true true true false false false false true")},
		"len":     {ok(vars+`{{ len(list) }}{{ len(object) }}{{ len(s) }}{{ len(none) }}`, "2210"), fails(vars+`{{ len(n) }}`, "len")},
		"implicit assertion": {
			ok(vars+`{% var b bool = none %}{% var f float64 = n %}{% var t string %}{% t = s %}{{ b }} {{ f / 32 }} {{ toUpper(t) }}`, "false 2.5 S"),
			ok(vars+`{% var f = func() string { return s } %}{% var whole any = 2.0 %}{% var i int = whole %}{{ f() }}{{ i }}{{ []string{s}[0] }}{{ map[string]int{"s": 1}[s] }}`, "s2s1"),
			ok(vars+`{% var yes any = true %}{% if yes && !none %}a{% end %}{% if yes and n %}b{% end %}{% switch n %}{% case 80 %}c{% end %}`, "abc"),
			fails(vars+`{% var half any = 0.5 %}{% var i int = half %}`, "int"), fails(vars+`{{ toLower(n) }}`, "string"),
			fails(vars+`{% var big any = 300 %}{% var b byte = big %}`, "uint8"),
		},
	})
}

func TestMapsAndResources(t *testing.T) {
	const ing = `{% var ing = resources.ingresses.GetSingle("shop", "web") %}`
	runRows(t, map[string][]row{
		"dot on maps": {ok(`{% var m = map[string]any{"a": map[string]any{}} %}{% m.k = 1 %}{% m.a.b = 2 %}{% var c = map[string]int{} %}{% c.n++ %}{{ m.k }}{{ m.a.b }}{{ c.n }}`, "121")},
		"types": {
			ok(`{%% var ps []*resources.pods.T = resources.pods.List(); type L = resources.gateways.SpecListeners
				port := func(l L) int { return l.Port } %%}{{ len(ps) }} {{ resources.gateways.List()[0].Spec.Listeners | map(port) | join(",") }}`, "2 80,443").typedOnly(),
			ok(ing+`{% var x any = ing %}{% switch v := x.(type) %}{% case *resources.pods.T %}pod{% case *resources.ingresses.T %}{{ v.Kind }}{% end %}`, "Ingress").typedOnly(),
			ok(`{% for r in resources.ingresses.List()[0].Spec.Rules %}{{ len(r.Http.Paths) }}{% end %}`, "0").typedOnly(),
			ok(`{% type R struct{ A int; b string } %}{% var r = R{A: 1, b: "x"} %}{% var p = &r %}{% p.A++ %}{{ r.A }}{{ r.b }}`, "2x"),
			fails(ing+`{{ ing.metadata.nmae }}`, "name").typedOnly(),
			ok(ing+`{{ ing.metadata.generation.(int) + 1 }} {{ ing.(map[string]any)["kind"] }}`, "4 Ingress").untypedOnly(),
		},
		"stores as values": {
			ok(`{% if s, ok := resources["pods"]; ok %}{{ len(s.List()) }}{% end %}{% if s, ok := resources["none"]; ok %}{{ len(s.List()) }}{% end %}`, "2"),
			ok(`{% var name = "pods" %}{% var s = resources[name] %}{% if s != nil %}{{ len(s.List()) }}{% end %}{{ resources["no" + name] == nil }}{{ len(resources["pods"].List()) }}`, "2true2"),
			ok(`{% var s = resources.pods %}{{ s != nil }} {{ s.GetSingle("edge", "haproxy-0").status.podIP }}`, "true 192.0.2.100"),
		},
		"Go names without a schema": {
			ok(ing+`{{ ing.Metadata.Name }} {{ ing.Spec.Rules[0].Http.Paths | map(p => p.Backend.Service.Name) | join(",") }}`, "web web,api"),
			ok(`{% var m any = map[string]any{"a": 1, "b": 2, "B": 3} %}{% var _, has = m.A %}{{ m.A }}{{ m.B }}{{ m["A"] }}{{ m.C }}{{ has }}`, "13false"),
			ok(`{% var m any = map[string]any{"a": map[string]any{}} %}{% m.A.B = 1 %}{% m.A.B++ %}{{ toJSON(m) }}`, `{"a":{"B":2}}`),
		},
		"untyped style with a schema": {
			ok(`{% macro Count(xs []any) %}{{ len(xs) }}{{ dig(xs[0], "kind") }}{% end %}{{ Count(resources.pods.List()) }}{{ Count(shard_slice(resources.pods.List(), 0, 2)) }}`, "2Pod1Pod"),
			ok(`{% var all []any = resources.pods.List() %}{% all = append(all, 1) %}{{ len(all) }}`, "3"),
			ok(`{% var none any = resources.pods.GetSingle("a", "b") %}{{ none == nil }} {{ map[string]any{"p": resources.pods.GetSingle("a", "b")}["p"] == nil }}`, "true true"),
			ok(ing+`{% var x any = ing %}{{ x.spec.rules[0].http.paths[1]["path"] }}{% for k, v := range x.metadata.labels %} {{ k }}={{ v }}{% end %}`, "/api team=blue tier=front"),
			ok(ing+`{% for k, v := range dig(ing, "spec", "rules", "0", "http", "paths", "0", "backend", "service") %}{{ k }} {% end %}`, "name port "),
			ok(ing+`{% var labels = dig(ing, "metadata", "labels") | fallback(map[string]any{}) %}{{ labels["tier"] }}{{ labels["no"] == nil }}`, "fronttrue"),
			ok(ing+`{% var rules, isList = dig(ing, "spec", "rules").([]any) %}{{ isList }}{{ len(rules) }}`, "true2"),
			ok(ing+`{% var labels, isMap = dig(ing, "metadata", "labels").(map[string]any) %}{{ isMap }}{{ labels["tier"] }}`, "truefront"),
			ok(ing+`{% macro Host(rule map[string]any) %}{{ rule["host"] }}{% end %}{% for r in toSlice(dig(ing, "spec", "rules")) %}{{ Host(r) }}{% end %}`, "Shop.Example"),
			ok(ing+`{{ ing["metadata"]["name"] }}`, "web"),
			ok(ing+`{% for _, v := range ing.metadata.labels %}{{ v.(string) }}{% var _, isInt = v.(int) %}{{ isInt }}{% end %}`, "bluefalsefrontfalse"),
			ok(ing+`{% var hosts = ing.spec.tls[0].hosts %}{{ hosts[0].(string) }} {{ hosts | map(h => h.(string)) | join("") }}`, "shop.example shop.example"),
			ok(ing+`{{ ing.spec contains "tls" }} {{ ing.spec contains "defaultBackend" }}`, "true false"),
			ok(ing+`{% for r in ing.spec.rules %}{{ r.host != nil }} {% end %}{{ nil == ing.metadata.generation }}`, "true false false"),
			ok(ing+`{% var labels, key = ing.metadata.labels, "no" %}{{ labels["tier"] == nil }} {{ labels[key] == nil }} {{ ing.metadata.labels.no == nil }}`, "false true true"),
			ok(`{% var e = resources.endpoints.List()[0].endpoints[1] %}{{ e.conditions.ready == nil }} {{ e.conditions.serving == nil }}`, "false true"),
		},
		"read-only": {
			fails(ing+`{% ing.metadata.name = "x" %}`, "jsonpathSet"),
			fails(ing+`{% ing.metadata.labels["a"] = "x" %}`, "jsonpathSet"),
			fails(ing+`{% var labels = dig(ing, "metadata", "labels") %}{% labels.a = "x" %}`, "jsonpathSet"),
			fails(ing+`{% delete(ing.metadata.labels, "tier") %}`, "jsonpathSet"),
			fails(ing+`{% var hosts = ing.spec.tls[0].hosts %}{% hosts[0] = "x" %}`, "jsonpathSet"),
			fails(ing+`{% reverse(ing.spec.rules) %}`, "jsonpathSet"),
			fails(ing+`{% var p = &ing.Spec.Rules[0] %}{% p.Host = "x" %}`, "jsonpathSet").typedOnly(),
			fails(ing+`{% copy(ing.Spec.Tls[0].Hosts, []string{"x"}) %}`, "jsonpathSet").typedOnly(),
			fails(ing+`{% unmarshalJSON("{}", ing) %}`, "jsonpathSet").typedOnly(),
			ok(ing+`{% var rule = ing.Spec.Rules[0] %}{% rule.Host = "copy" %}{{ rule.Host }} {{ ing.Spec.Rules[0].Host }}`, "copy Shop.Example").typedOnly(),
		},
	})
}

// A template may be refused these writes or be given a copy, but the next render must not see them.
func TestNoWriteOutlivesItsRender(t *testing.T) {
	for _, write := range []string{
		`{% var hosts = append(ing.spec.tls[0].hosts[:0], "x") %}`,
		`{% var all = resources.ingresses.List() %}{% all[0] = all[1] %}`,
		`{% reverse(resources.ingresses.List()) %}`,
		`{% jsonpathSet(ing, "$.spec.tls[0].hosts[0]", "x") %}`,
		`{% jsonpathSet(ing.metadata.labels, "$.tier", "x") %}`,
		`{% extraContext.limits.conn = 1 %}`,
		`{% extraContext["new"] = 1 %}`,
		`{% jsonpathSet(extraContext, "$.limits.conn", 1) %}`,
		`{% capabilities["supports_http2"] = false %}`,
		`{% templateSnippets[0] = "x" %}`,
		`{% currentFiles["a"] = "x" %}`,
		`{% var port = currentConfig.ServerIndex["web"]["s1"].Port %}{% *port = 1 %}`,
		`{% dataplane.Port = 1 %}`,
		`{% admissionSubject["name"] = "x" %}`,
	} {
		for _, s := range []style{typed, untyped} {
			renderer, err := s.compile(newSpec(`{% var ing = resources.ingresses.GetSingle("shop", "web") %}{% if now().Year() == 2000 %}` + write + `{% end -%}
{{ toJSON([]any{resources.ingresses.List(), extraContext, capabilities, templateSnippets, currentFiles, currentConfig, dataplane, admissionSubject}) }}`))
			if err != nil {
				continue // refused at load
			}
			in := newInput(t)
			writing := in
			writing.Now = clock.AddDate(-26, 0, 0)
			before, err := renderer.Render(t.Context(), in)
			if assert.NoError(t, err) {
				_, _ = renderer.Render(t.Context(), writing)
				after, err := renderer.Render(t.Context(), in)
				if assert.NoError(t, err) && !before.Config.Equal(after.Config) {
					t.Errorf("%s: %s changed the next render", s, write)
				}
			}
		}
	}
}

func TestRenderingAndImports(t *testing.T) {
	var many []string
	for i := range 400 {
		many = append(many, fmt.Sprintf("part-%03d", i), fmt.Sprintf("{{ %d %% 10 }}", i))
	}
	runRows(t, map[string][]row{
		"render": {
			ok(`{% var name = "backend-" + "b" %}{{ render name }}{% var text = render "lines" %}{{ len(text) }}`, "backend b\n14"),
			ok(`{{ render "no" default "none" }} {% var name = "no" %}{{ render name default toUpper(name) }}`, "none NO"),
			ok(`{% for name in templateSnippets | glob_match("backend-*") %}{{ render name }}{% end %}`, "backend a\nbackend b\n"),
			ok(`[{{ render_glob "no-*" }}]{{ render_glob "no-*" default "d" }}{{ render_glob "backend-[b-z]" }}{{ render_glob "backen?-a" }}`, "[]dbackend b\nbackend a\n"),
			ok(`{% var prefix = "backend-" %}{{ render_glob (prefix + "*") }}`, "backend a\nbackend b\n"),
			ok(`{{ render_glob "part-*" }}`, strings.Repeat("0123456789", 40)).with(many...),
			ok(`{% var x = 1 %}{{ render "own" }}{{ x }}`, "21").with("own", `{% var x = 2 %}{{ x }}`),
			ok(`{% var _ = render "quiet" %}{{ first_seen("k") }}`, "false").with("quiet", `text {{ first_seen("k") }}`),
			fails(`{% var x = 1 %}{{ render "peek" }}`, "undefined").with("peek", `{{ x }}`),
			fails(`{% var name = "no" %}{{ render name }}`, "no"),
		},
		"inherit_context": {
			ok(`{% var n = 1 %}{% var flags = []string{} %}{{ render_glob "add-*" inherit_context }}{{ n }} {{ join(flags, ",") }}`, "12 a,b").
				with("add-a", `{% n += 1 %}{% flags = append(flags, "a") %}`, "add-b", `{% n += 10 %}{% flags = append(flags, "b") %}`),
			ok(`{% for x in seq(2) %}{{ render "show" inherit_context }}{% end %}{% for x in []string{"a"} %}{{ render "show" inherit_context }}{% end %}`, "02aa").with("show", `{{ x + x }}`),
			ok(`{% macro M(x string) %}{{ render "outer" inherit_context }}{% end %}{{ M("a") }}`, "ab").with("outer", `{% var y = "b" %}{{ render "inner" inherit_context }}`, "inner", `{{ x }}{{ y }}`),
			ok(`{% var x = 1 %}{{ render "own" inherit_context }}{{ x }}`, "21").with("own", `{% var x = 2 %}{{ x }}`),
			ok(`{% var x = 7 %}{% var name = "show" %}{{ render name inherit_context }}`, "7").with("show", `{{ x }}`),
			ok(`{% var x = 7 %}{{ render "no" default "d" }}{{ render "show" inherit_context | indent(1, true) }}`, "d 7").with("show", `{{ x }}`),
			ok(`{% import "util" for Name %}{{ render "use" inherit_context }}`, "a_b").with("use", `{% import "util" for Name %}{{ Name("a", "b") }}`),
		},
		"go":      {ok(`{% macro M(n int) %}{{ n }}{{ first_seen("k") }}{% end %}{% for i in seq(2) %}{{ go M(i) }}{% end %}{{ go render "backend-a" }}`, "0true1falsebackend a\n")},
		"extends": {ok(`{% extends "layout" %}{% macro Body %}body{% end %}`, "<body|d>").with("layout", `<{{ Body() }}|{{ Foot() default "d" }}>`)},
		"macros": {
			ok(`{% macro Down(n int) string %}{{ n }}{% if n == 0 %}{% return %}{% end %}{{ Down(n - 1) }}{% end %}{{ Down(2) }}`, "210"),
			ok(`{% macro List(a, b int) []any %}text{% show []any{a} %}{% show []any{a, b} %}{% end %}{{ len(List(1, 2)) }}`, "2"),
			ok(`{% macro Even(n int) bool %}{%% show n % 2 == 0 %%}{% end %}{% if Even(2) %}even{% end %}`, "even"),
			ok(`{% macro All(xs ...string) %}{{ join(xs, "+") }}{% end %}{{ All("a", "b") }}{{ All() }}`, "a+b"),
			ok(`{% macro Outer(x string) %}{% macro Inner() %}{{ x }}{% end %}{{ Inner() }}{{ Inner() }}{% end %}{{ Outer("a") }}`, "aa"),
		},
		"imports": {
			ok(`{% import "util" %}{{ Name("a", "b") }}{% if true %}{% import u "util" %}{{ u.Name("c", "d") }}{% end %}`, "a_bc_d"),
			ok(`{% import "mod" for Count, Next, Pair %}{{ Next() }}{{ render "user" }}{{ Count }}{{ Pair{1, 2}.B }}`, "1222").with(
				"mod", "ignored {% var Count = 0 %}{% var Next = func() int { Count++; return Count } %}{% type Pair struct{ A, B int } %}",
				"user", `{% import "mod" for Next %}{{ Next() }}`),
			ok(`{% import "mod" %}{{ First() }}`, "later").with("mod", `{% macro First() %}{{ second() }}{% end %}{% macro second() %}later{% end %}`),
			ok(`{% macro M() %}{% import "mod" for Twice %}{{ Twice(2) }}{% end %}{{ M() }}`, "4").with("mod", "{%%\nvar Twice = func(n int) int { return 2 * n }\n%%}"),
			fails(`{% if true %}{% import "util" %}{% end %}{{ Name("a", "b") }}`, "undefined"),
			fails(`{% import "mod" %}{{ hidden() }}`, "hidden").with("mod", `{% macro hidden() %}{% end %}`),
			fails(`{% import "util" for Nmae %}`, "Name"),
			fails(`{% import "a" %}`, "imports itself").with("a", `{% import "b" %}`, "b", `{% import "a" %}`),
		},
		"shadowing": {ok(`{% var namespace, http, debug, index = "n", "h", "d", 1 %}{% for keys, len := range seq(1) %}{{ namespace + http + debug }}{{ index + keys + len }}{% end %}`, "nhd1")},
	})
}

func TestWhereTheLanguageDiffersFromScriggo(t *testing.T) {
	runRows(t, map[string][]row{
		"left out": {
			fails(`{% var c = make(chan int) %}`, "channel"), fails(`{%% select {} %%}`, "select"), fails(`{%% defer sprint() %%}`, "defer"),
			fails(`{%% goto a %%}`, "goto"), fails(`{%% go sprint() %%}`, "go"), fails(`{% import "fmt" %}`, "fmt"),
			fails(`{% type A struct{} %}{% type B struct{ A } %}`, "cannot embed"),
		},
		"on purpose": {
			ok(`{% for k, v := range map[int]int{10: 0, 9: 0, -1: 0} %}{{ k }} {% end %}{% for k := range map[string]int{"b": 0, "a": 0} %}{{ k }}{% end %}`, "-1 9 10 ab"),
			ok(`{%% outer: for i := 0; i < 3; i++ { for j := 0; j < 3; j++ { if j > i { continue outer }; if i == 2 { break outer }; show i, j } } %%}`, "001011"),
			ok(`{%% var fs []func() int; for i := 0; i < 2; i++ { fs = append(fs, func() int { return i }) }; show fs[0](), fs[1]() %%}`, "01"),
		},
		"printing": {
			ok(`{% var none any %}{% var _, err = parseInt("x", 10) %}[{{ none }}] {{ 3.0 }} {{ err }}`, `[] 3 parseInt: parsing "x": invalid syntax`),
			fails(`{{ []int{1} }}`, "[]int"), fails(`{% var m any = map[string]any{} %}{{ m }}`, "map"),
		},
	})
}
