package languagetest

import (
	"flag"
	"fmt"
	"strings"
	"testing"

	"github.com/open2b/scriggo"
	"github.com/open2b/scriggo/builtin"
	"github.com/open2b/scriggo/native"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/merge"
	"github.com/platen-ingress/platen/templating/render"
)

var programs = flag.Uint64("programs", 200, "how many generated programs to compare with Scriggo")

var scriggoGlobals = native.Declarations{
	"abbreviate": builtin.Abbreviate, "abs": builtin.Abs, "base64": builtin.Base64, "capitalize": builtin.Capitalize, "date": builtin.Date,
	"formatFloat": builtin.FormatFloat, "formatInt": builtin.FormatInt, "hasPrefix": builtin.HasPrefix, "htmlEscape": builtin.HtmlEscape,
	"index": builtin.Index, "indentJSON": builtin.IndentJSON, "join": builtin.Join, "marshalJSON": builtin.MarshalJSON, "marshalYAML": builtin.MarshalYAML,
	"max": builtin.Max, "parseInt": builtin.ParseInt, "regexp": builtin.RegExp, "replaceAll": builtin.ReplaceAll, "reverse": builtin.Reverse,
	"runeCount": builtin.RuneCount, "sort": builtin.Sort, "split": builtin.Split, "sprint": builtin.Sprint, "sprintf": builtin.Sprintf,
	"toUpper": builtin.ToUpper, "trimPrefix": builtin.TrimPrefix, "unmarshalJSON": builtin.UnmarshalJSON, "unmarshalYAML": builtin.UnmarshalYAML,
}

const sharedModule = `{% var Greeting = "hi" %}{% macro Twice(s string) %}{{ s }}{{ s }}{% end %}`

func runScriggo(source string) (_ string, err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("scriggo panicked: %v", r)
		}
	}()
	files := scriggo.Files{"main.txt": []byte(source), "module.txt": []byte(sharedModule), "part.txt": []byte("part\n")}
	template, err := scriggo.BuildTemplate(files, "main.txt", &scriggo.BuildOptions{Globals: scriggoGlobals})
	if err != nil {
		return "", err
	}
	var out strings.Builder
	err = template.Run(&out, nil, nil)
	return out.String(), err
}

// runPlaten also checks that a session, first cold and then warm, gives what a full render does.
func runPlaten(t *testing.T, source string) (string, error) {
	t.Helper()
	renderer, err := render.New((&merge.Spec{
		HAProxyConfig:    merge.Template{Template: source},
		TemplateSnippets: map[string]merge.Snippet{"module.txt": {Template: sharedModule}, "part.txt": {Template: "part\n"}},
	}).WithDefaults(), render.Options{})
	if err != nil {
		return "", err
	}
	out, err := renderer.Render(t.Context(), render.Input{})
	if err != nil {
		return "", err
	}
	session := renderer.NewSession()
	for range 2 {
		again, err := session.Render(t.Context(), render.Input{})
		require.NoError(t, err, source)
		require.Equal(t, out.Config.String(), again.Config.String(), "a session differs from a full render:\n%s", source)
	}
	return out.Config.String(), nil
}

func TestGeneratedProgramsAgreeWithScriggo(t *testing.T) {
	var compared, failures uint64
	for seed := uint64(0); seed < *programs && failures < 5; seed++ {
		source := generateProgram(seed)
		want, err := runScriggo(source)
		if err != nil {
			t.Logf("seed %d: %v", seed, err) // its limits on registers, or a fault of its own
			continue
		}
		compared++
		if got, err := runPlaten(t, source); err != nil || got != want {
			failures++
			t.Errorf("seed %d: %s\nPlaten: %q, %v\nScriggo: %q", seed, source, got, err, want)
		}
	}
	if failures == 0 {
		assert.Greater(t, compared, *programs*9/10, "Scriggo refused too many programs for the comparison to mean much")
	}
}

func TestWrittenProgramsAgreeWithScriggo(t *testing.T) {
	for _, source := range []string{
		// Truth.
		`{% type S struct{ A int } %}{% var p *int %}{% var e interface{} = "" %}{% if 0 or "" or p or e or (S{}) or []int{} or map[int]int{} or 0.0 %}y{% else %}n{% end %}`,
		`{% var n = 0 %}{% var p = &n %}{% if p %}y{% end %}{{ 1 and "a" }}{{ not 1 or not 0 and 0 }}{{ not (1 == 2) }}`,
		`{{ "abc" contains "bc" }}{{ "abc" contains 'c' }}{{ []string{"a"} not contains "a" }}{{ map[string]int{"k": 0} contains "k" }}{{ [2]int{1, 2} contains 2 }}`,
		// Constants and numbers.
		`{{ 7 / 2 }} {{ 7 / 2.0 }} {{ -7 % 3 }} {{ 1 << 62 >> 61 }} {{ 0x1F + 0b11 + 0o7 + 1_0 }} {{ 'a' }} {{ 1e3 }} {{ 1e21 }} {{ 0.000001 }} {{ float32(0.1) }}`,
		`{%% const ( a = iota * 2; b; c ); const big = 1 << 100; const s string = "s" %%}{{ c }}{{ big >> 99 }}{{ s }}{{ len(s) }}`,
		`{%% var i int8 = 127; i++; var u uint; u--; var f = 2.9; show i, " ", u, " ", int(f), " ", int(-f), " ", string(rune(65)), " ", int64(i) * 2 %%}`,
		`{%% var z = 0.0; show 1 / z, -1 / z, z / z %%}`,
		// Strings, slices, arrays, maps.
		`{% for i, r := range "aé\xff" %}{{ i }}:{{ r }} {% end %}{{ "é"[0] }}{{ "hello"[1:3] }}{{ len([]rune("é")) }}`,
		`{%% a := []int{1, 2, 3}; b := a[:2]; b[0] = 9; c := a[:1:1]; c = append(c, 7); show sprint(a, b, c, len(b)) %%}`,
		`{%% a := [3]int{1: 5}; b := a; b[1]++; s := b[:]; s[0] = 1; d := [...]string{"x", "y"}; show sprint(a, b, len(d), a == b) %%}`,
		`{%% a := make([]string, 1, 4); n := copy(a, []string{"x", "y"}); var none []int; show n, a[0], len(none), none == nil, len(append([]byte{}, "ab"...)) %%}`,
		`{%% m := map[string][]int{"a": {1}}; m["b"] = append(m["b"], 2); v, ok := m["c"]; delete(m, "a"); var z map[string]int; show len(m), len(v), ok, z["x"] %%}`,
		`{%% type K struct{ A int; B string }; m := map[K]int{{1, "a"}: 1}; m[K{1, "a"}]++; n := map[interface{}]int{1: 1, "1": 2}; show m[K{1, "a"}], n["1"] %%}`,
		// Structs and pointers.
		`{%% type In struct{ N int }; type Out struct{ In In; L []*In }; o := Out{L: []*In{{1}}}; c := o; c.In.N = 2; c.L[0].N = 3; p := &o.In; p.N += 4; show o.In.N, c.In.N, o.L[0].N %%}`,
		`{%% p := new(int); *p = 2; q := &p; **q *= 3; x := struct{ A int }{1}; xs := []struct{ A int }{x}; xs[0].A++; show *p, xs[0].A, x.A %%}`,
		`{%% type Name string; type Names []Name; ns := Names{"a"}; n := ns[0] + "b"; show n, string(n) == "ab", len(ns) %%}`,
		// Assignment and functions.
		`{%% a, b := 1, 2; a, b = b, a; xs := []int{0, 0}; i := 0; i, xs[i] = 1, 5; a, c := 7, 8; _, _ = a, c; show a, b, c, sprint(xs) %%}`,
		`{%% f := func(a int, more ...int) (sum int, n int) { sum = a; for _, m := range more { sum += m; n++ }; return }; s, n := f(1, 2, 3); t, _ := f(1, []int{5}...); show s, n, t %%}`,
		`{%% var fib func(int) int; fib = func(n int) int { if n < 2 { return n }; return fib(n-1) + fib(n-2) }; show fib(15), fib != nil %%}`,
		`{%% counter := func() func() int { n := 0; return func() int { n++; return n } }; a, b := counter(), counter(); fs := map[string]func() int{"a": a}; show a(), fs["a"](), b() %%}`,
		`{%% var f interface{} = func() int { return 1 }; g, ok := f.(func() int); up := toUpper; show g(), ok, up("a") %%}`,
		// Control.
		`{% if v, ok := map[string]int{"a": 1}["a"]; ok && v > 0 %}{{ v }}{% else if w := v + 1; w > 0 %}{{ w }}{% end %}`,
		`{% for x in []int{} %}a{% else %}none{% end %}{% for k in map[string]int{"k": 1} %}{{ k }}{% end %}{% for c in "ab" %}{{ c }}{% end %}`,
		`{%% i := 0; for i < 3 { i++ }; for { if i++; i > 5 { break } }; for ; i < 8; i++ {}; var k, v int; for k, v = range []int{4, 5} {}; show i, k, v %%}`,
		`{%% xs := []int{1, 2}; for i, x := range xs { xs[1] = 9; xs = append(xs, i); show x }; show len(xs) %%}`,
		`{% switch x := 2; %}{% case x > 2 %}a{% case x > 1 %}b{% fallthrough %}{% default %}c{% case x > 0 %}d{% end switch %}`,
		`{%% for i := 0; i < 3; i++ { switch i { case 0: continue; case 1: break; default: show "d" }; show i } %%}`,
		`{% for v in []interface{}{1, "s", nil, 2.5, []int{1}, true} %}{% switch x := v.(type) %}{% case int %}{{ x + 1 }}{% case string, bool %}{{ x }}{% case nil %}nil{% case []int %}{{ len(x) }}{% default %}?{% end %}{% end %}`,
		`{%% var v interface{} = 1; s, ok := v.(string); _, isErr := v.(error); _, err := parseInt("x", 10); v = err; e, _ := v.(error); show s, ok, isErr, e.Error() %%}`,
		// Macros, using, default, other files.
		`{% macro A %}a{% end %}{% macro B(f macro() string, n int) %}{{ f() }}{{ n }}{% end %}{{ B(A, 1) }}{% var s = A() + "!" %}{{ len(s) }}`,
		`{% show toUpper(itea); using %}a{{ 1 }}{% end using %}{% var s = itea; using %} b {% end %}[{{ s }}]`,
		`{% var m = itea; using macro(n int) %}<{{ n }}>{% end %}{{ m(1) }}{{ m(2) }}`,
		`{{ missing default "d" }}{% var x = missing default 3 %}{{ x }}{{ render "no.txt" default "r" }}`,
		"{% import \"module.txt\" %}\n{{ Twice(Greeting) }}\n  {{ render \"part.txt\" }}\nend",
		"{% import m \"module.txt\" %}{% m.Greeting = \"yo\" %}{{ m.Twice(m.Greeting) }}",
		"a\n {% raw %}\n{{ x }}\n {% end raw %}\n{% raw code %}{% end raw %}{% end raw code %}\nb",
		"a\n  {% if true &&\n true %}  \nb\n {# one #} \n {%%\n x := 1\n %%}\n {% const c = 1 %}\n {% type T int %}\n {% y := 2 %}\n{% end %}",
		// Built-ins.
		`{%% xs := []string{"b", "c", "a"}; sort(xs, nil); show join(xs, ""); reverse(xs); show xs[0]; sort(xs, func(i, j int) bool { return xs[i] < xs[j] }); show xs[0] %%}`,
		`{%% j, _ := marshalJSON(map[string][]int{"z": {1}, "a": nil}); y, _ := marshalYAML(map[string]int{"a": 1}); show j, y, indentJSON(j, "", " ") %%}`,
		`{%% var v map[string]interface{}; err := unmarshalJSON("{\"a\": [1.5]}", &v); var n []int; unmarshalYAML("[1, 2]", &n); show err, sprint(v), n[1], unmarshalJSON("{", &v) != nil %%}`,
		`{%% re := regexp("(a)(x)?|,"); show re.Match("a"), re.Find("ba"), sprint(re.FindAll("a,a", 2), re.FindAllSubmatch("a", -1), re.FindSubmatch("z"), re.Split("b,cad", -1)), re.ReplaceAll("cab", "<$1>") %%}`,
		`{%% d, _ := date(2024, 2, 28, 23, 0, 0, 0, "UTC"); y, m, day := d.AddDate(0, 0, 1).Date(); show y, m, day, d, d.Sub(d.AddDate(0, 0, -1)).Hours() %%}`,
		`{{ sprintf("%5.1f|%-3s|%q|%x|%v|%T|%d", 2.25, "a", "b", 255, nil, 1, "s") }}{{ htmlEscape("<&>") }}{{ base64("a") }}{{ capitalize("éa") }}{{ formatFloat(1.5, "e", 2) }}`,
	} {
		want, err := runScriggo(source)
		if !assert.NoError(t, err, source) {
			continue
		}
		if got, err := runPlaten(t, source); err != nil || got != want {
			t.Errorf("%s\nPlaten: %q, %v\nScriggo: %q", source, got, err, want)
		}
	}
}

func TestFaultsAgreeWithScriggo(t *testing.T) {
	for _, source := range []string{
		`{{ x }}`, `{{ 1 + "a" }}`, `{% var s string = 1 %}`, `{% var i int = 1.5 %}`, `{% var b int8 = 200 %}`, `{{ 1 / 0 }}`, `{% var a = 1 %}{% var a = 2 %}`,
		`{% a := 1 %}{% a := 2 %}`, `{% var a, b = 1 %}`, `{% var n = nil %}`, `{% 1 = 2 %}`, `{% const c = 1 %}{% c = 2 %}`, `{% break %}`, `{% continue %}`,
		`{{ abs() }}`, `{{ abs(1, 2) }}`, `{{ abs("a") }}`, `{{ 1() }}`, `{{ []int{1}[-1] }}`, `{{ "a".b }}`, `{% var i, f = 1, 1.5 %}{{ i + f }}`, `{% var n = 1 %}{{ n.(int) }}`,
		`{% var s = "a" %}{% s[0] = 'b' %}`, `{% type T struct{ A int } %}{{ T{B: 1}.A }}`, `{% type T struct{ A, A int } %}`, `{% var m map[[]int]int %}`,
		`{% var f = func() int { } %}`, `{% var f = func() { return 1 } %}`, `{{ []int{} == []int{} }}`,
		`{% if true %}{% else %}{% else %}{% end %}`, `{{ }}`, `{{ "a }}`, `{{ 08 }}`, `{{ itea }}`, `{% 1 + 1 %}`, `{{ -"a" }}`, `{{ 1.5 % 2 }}`, `{{ int("1") }}`,
		`{% var m = map[string]struct{ A int }{} %}{% m["a"].A = 1 %}`, `{{ len(map[string]int{"a": 1, "a": 2}) }}`,
		// At run time.
		`{% var z = 0 %}{{ 1 / z }}`, `{% var z = 0 %}{{ 1 % z }}`, `{% var xs = []int{} %}{{ xs[0] }}`, `{% var n = 2 %}{{ "a"[:n] }}`, `{% var p *int %}{{ *p }}`,
		`{% var m map[string]int %}{% m["a"] = 1 %}`, `{% var v interface{} = 1 %}{{ v.(string) }}`, `{% var f func() int %}{{ f() }}`, `{% var n = -1 %}{{ len(make([]int, n)) }}`,
		`{% var m = map[interface{}]int{} %}{% m[[]int{}] = 1 %}`, `{% panic("stop") %}`, `{{ formatInt(1, 99) }}`,
	} {
		_, err := runScriggo(source)
		assert.Error(t, err, "Scriggo accepts %s", source)
		if _, err = runPlaten(t, source); assert.Error(t, err, source) {
			assert.Regexp(t, `^haproxy.cfg:1:\d+: `, err.Error(), source)
		}
	}
}
