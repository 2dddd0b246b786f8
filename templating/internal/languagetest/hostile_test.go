package languagetest

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/templating"
	"github.com/platen-ingress/platen/templating/render"
)

// attempt loads and renders a template, in full and in a session, and returns the first error.
// A failure that these tests look for either kills the test binary or never returns.
func attempt(t *testing.T, limits templating.Limits, template string, snippets map[string]string) error {
	t.Helper()
	renderer, err := render.New(newSpec(template, snippets), render.Options{Limits: limits})
	if err != nil {
		return err
	}
	in := newInput(t)
	collect := func() { // garbage would count as the heap that a render starts from
		if limits.Memory != 0 {
			runtime.GC()
		}
	}
	collect()
	_, full := renderer.Render(t.Context(), in)
	collect()
	_, incremental := renderer.NewSession().Render(t.Context(), in)
	assert.Equal(t, full == nil, incremental == nil, "full: %v; incremental: %v", full, incremental)
	return full
}

func assertPositioned(t *testing.T, err error) {
	t.Helper()
	require.Error(t, err)
	assert.Regexp(t, `^\S+:\d+:\d+: `, fmt.Sprintf("%.200s", err))
	assert.Less(t, len(templating.Describe(err)), 64<<10, "the message is too long to read")
}

var smallLimits = templating.Limits{Memory: 8 << 20, Output: 8 << 20, Time: 2 * time.Minute}

func code(statements string) string { return "{%%\n" + statements + "\n%%}" }

func TestEndlessTemplatesTimeOut(t *testing.T) {
	for name, template := range map[string]string{
		"empty loop":     code(`for {}`),
		"continue":       code(`a: for { for { continue a } }`),
		"nested ranges":  code(`xs := seq(100000); for range xs { for range xs { for range xs {} } }`),
		"range a string": code(`s := sprintf("%100000d", 1); for range s { for range s { for range s {} } }`),
		"range over any": code(`var xs any = seq(100000); for range xs { for range xs { for range xs {} } }`),
		"call tree":      code(`var f func(int); f = func(n int) { if n > 0 { f(n-1); f(n-1) } }; f(60)`),
		"macro tree":     `{% macro M(n int) %}{% if n > 0 %}{{ M(n-1) }}{{ M(n-1) }}{% end %}{% end %}{{ M(60) }}`,
		"pipelines":      code(`xs := seq(100000); _ = xs | filter(a => len(xs | filter(b => len(xs | filter(c => false)) > 0)) > 0)`),
		"comparator":     code(`_ = seq(2) | sort_by(func(a, b int) int { for {} })`),
		"callback":       code(`_ = regexp("a").ReplaceAllFunc("a", func(string) string { for {} })`),
		"factory":        code(`shared.ComputeIfAbsent("k", func() any { for {} })`),
		"slow calls":     code(`s := indent("a", 8000000, true); for { _ = sha256(s) }`),
		"slow stage":     code(`s := indent("a", 8000000, true); _ = seq(1000000) | map(n => sha256(s))`),
		"slow keys":      code(`s := indent("a", 8000000, true); _ = seq(1000000) | map(n => s) | unique()`),
		"slow operator":  code(`xs := seq(1000000); for { _ = xs contains -1 }`),
		"slow sort":      code(`s := indent("a", 8000000, true); xs := seq(1000000) | map(n => s[n:]); for { sort(xs, nil) }`),
		"slow criteria":  code(`s := indent("a", 8000000, true); for { _ = seq(1000000) | map(n => s[n:]) | sort_by([]string{"$"}) }`),
		"slow function":  code(`s := indent("a", 8000000, true); for { _ = seq(1000000) | map(n => s[n:]) | sort_strings() }`),
	} {
		t.Run(name, func(t *testing.T) {
			assertPositioned(t, attempt(t, templating.Limits{Time: 150 * time.Millisecond}, template, nil))
		})
	}
}

func TestCancellingEndsARender(t *testing.T) {
	renderer, err := render.New(newSpec(code(`for {}`)), render.Options{})
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	defer time.AfterFunc(10*time.Millisecond, cancel).Stop()
	_, err = renderer.Render(ctx, render.Input{})
	assert.ErrorIs(t, err, context.Canceled)
}

const (
	// mebibyte declares a string s of that size.
	mebibyte = `s := indent("a", 1 << 20, true); `
	// tree declares a small value v that has 2¹⁰⁰ leaves.
	tree = `var v any = 1; for range seq(100) { v = [2]any{v, v} }; `
)

func TestGreedyTemplatesAreStopped(t *testing.T) {
	for name, template := range map[string]string{
		"doubling":          code(`s := "a"; for { s += s }`),
		"doubling any":      code(`var s any = "a"; for { s = s + s }`),
		"doubling a slice":  code(`xs := []int{1}; for { xs = append(xs, xs...) }`),
		"make":              code(`n := 1 << 40; _ = make([]int, n)`),
		"make capacity":     code(`n := 1 << 40; _ = make([]int, 0, n)`),
		"make wide":         code(`_ = make([][10000]int, 1000000)`),
		"make a map":        code(`for { n := 1 << 40; m := make(map[int]int, n); m[0] = len(seq(n)) }`),
		"array":             code(`var a [1 << 40]int; show len(a)`),
		"nested arrays":     code(`var a [10000][10000][10000]int; show len(a)`),
		"sparse literal":    code(`show len([]int{1 << 40: 1})`),
		"flat_map":          code(`xs := seq(100000); _ = xs | flat_map(x => xs)`),
		"output":            code(mebibyte + `for { show s }`),
		"macro output":      `{% macro M() %}` + code(mebibyte+`for { show s }`) + `{% end %}{{ len(M()) }}`,
		"many strings":      code(mebibyte + `var all []string; for { all = append(all, s + "b") }`),
		"many results":      code(mebibyte + `var all []string; for { all = append(all, toUpper(s)) }`),
		"many slices":       code(`var all []any; for { all = append(all, seq(100000)) }`),
		"many bytes":        code(mebibyte + `var all []any; for { all = append(all, []byte(s)) }`),
		"many copies":       code(`var a [10000]int; var all []any; for { a[0]++; all = append(all, a) }`),
		"many entries":      code(`m := map[int][100]int{}; for i := 0; ; i++ { m[i] = [100]int{} }`),
		"a linked list":     code(`var head any; for { head = map[string]any{"next": head} }`),
		"closures":          code(`f := func() {}; for { g := f; var pad [100]int; f = func() { g(); pad[0]++ } }`),
		"files":             code(mebibyte + `for i := 0; i < 1100; i++ { fileRegistry.Register("file", tostring(i), s) }`),
		"events":            code(mebibyte + `p := resources.pods.List()[0]; for i := 0; i < 100000; i++ { recordEvent(p, tostring(i), s) }`),
		"patches":           code(`for i := 0; ; i++ { statusPatch("", tostring(i), "v1", "K", map[string]any{"rendered": map[string]any{"a": seq(10000 + i)}}) }`),
		"unmarshal":         code(`text := toJSON(seq(10000)); var all []any; for { var v any; unmarshalJSON(text, &v); all = append(all, v) }`),
		"unmarshal wide":    code(`var v [][10000]int; unmarshalJSON(toJSON(seq(100000) | map(n => []int{})), &v)`),
		"equal trees":       code(tree + `show v == v`),
		"tree as key":       code(tree + `m := map[any]int{}; m[v] = 1`),
		"tree in a key":     code(tree + `_ = map[[1]any]int{{v}: 1}`),
		"tree as loose key": code(tree + `var m any = map[any]int{1: 1}; m[v] = 1`),
		"tree in a list":    code(tree + `show []any{v} contains v`),
		"typed trees":       code(tree + `a := [1]any{v}; show a == a`),
		"a wide graph":      code(`var v any = 1; for range seq(100) { v = []any{v, v} }; show toJSON(v)`),
	} {
		t.Run(name, func(t *testing.T) {
			err := attempt(t, smallLimits, template, nil)
			assertPositioned(t, err)
			_, timedOut := errors.AsType[*templating.TimeoutError](err)
			assert.False(t, timedOut, "only the clock stopped it")
		})
	}
}

func TestRecursionIsStopped(t *testing.T) {
	for name, template := range map[string]string{
		"macro":         `{% macro M() %}{{ M() }}{% end %}{{ M() }}`,
		"closure":       code(`var f func() int; f = func() int { return f() + 1 }; show f()`),
		"deep frames":   code(`var f func() int; one := 1; f = func() int { return ` + strings.Repeat("(one + ", 150) + "f()" + strings.Repeat(")", 150) + ` }; show f()`),
		"through a map": code(`var f func(int) int; f = func(int) int { return (seq(1) | map(f))[0] }; show f(0)`),
		"through Go":    code(`var f func(string) string; f = func(string) string { return regexp("a").ReplaceAllFunc("a", f) }; show f("")`),
		"factory":       code(`var f func() any; f = func() any { v, _ := shared.ComputeIfAbsent("k", f); return v }; f()`),
		"render":        `{{ render "self" }}`,
		"glob":          `{{ render_glob "sel*" }}`,
		"dynamic":       `{% name := "dynamic" %}{{ render name inherit_context }}`,
		"inherited":     `{{ render "heir" inherit_context }}`,
		"extends":       `{% extends "layout" %}`,
		"a type":        `{% type T struct{ T T } %}{% var t T %}`,
	} {
		t.Run(name, func(t *testing.T) {
			assertPositioned(t, attempt(t, templating.Limits{}, template, map[string]map[string]string{
				"render":    {"self": `{{ render "self" }}`},
				"glob":      {"self": `{{ render "self" }}`},
				"dynamic":   {"dynamic": `{{ render name inherit_context }}`},
				"inherited": {"heir": `{{ render "heir" inherit_context }}`},
				"extends":   {"layout": `{% extends "layout" %}`},
			}[name]))
		})
	}
}

// Whether these fail is of no concern, as long as they end.
func TestCyclicValuesHarmNothing(t *testing.T) {
	values := map[string]string{
		"map":     `m := map[string]any{}; m["m"] = m; v = m`,
		"list":    `l := []any{nil}; l[0] = l; v = l`,
		"pointer": `v = &v`,
		"struct":  `n := &struct{ Next, hidden any }{}; n.Next, n.hidden = n, n; v = n`,
		"deep":    `for range seq(300) { v = struct{ Next any }{v} }`,
	}
	for _, use := range []string{
		`show v`, `show tostring(v)`, `show "" + v`, `show toJSON(v)`, `show sprint(v)`, `show debug(v)`, `show marshalYAML(v)`, `show v == v`, `show []any{v} contains v`,
		`show first_seen(v)`, `_ = unique([]any{v, v})`, `_ = []any{v, v} | sort_by([]string{"$"})`, `sort([]any{v, v}, nil)`, `_ = []any{v} | group_by(x => x)`,
		`k := map[any]int{}; k[v] = 1`, `show dig(v, "a") == nil`, `if v { show 1 }`, `fail(v)`, `jsonpathSet(v, "$.m.m", v)`, `show len(v)`, `switch v { case v: }`,
		`jsonpathSet(resources.pods.List()[0], "$.metadata.labels", v)`, `statusPatch("", "a", "v1", "K", map[string]any{"rendered": map[string]any{"v": v}})`,
		`shared.ComputeIfAbsent("k", func() any { return v })`, `for range seq(2) { show Take(v) }`, `_ = selectattr([]any{map[string]any{"m": v}}, "m", "eq", v)`,
		`http.Fetch("http://lists.example/blocked.txt", map[string]any{"retries": v})`, `unmarshalJSON("{\"m\": 1}", &v)`, `unmarshalYAML("m: 1", &v)`, `resources.pods.Fetch(v)`,
	} {
		for name, build := range values {
			t.Run(name+" in "+use, func(t *testing.T) {
				template := `{% macro Take(x any) %}{{ x == nil }}{% end %}` + code("var v any; "+build+"\n"+use)
				if err := attempt(t, templating.Limits{}, template, nil); err != nil {
					assertPositioned(t, err)
				}
			})
		}
	}
}

// Whether these load is of no concern, as long as loading ends.
func TestMonstrousSourcesHarmNothing(t *testing.T) {
	const n = 30_000
	nest := func(open, middle, end string) string {
		return strings.Repeat(open, n) + middle + strings.Repeat(end, n)
	}
	doubling := func(first, next string) string {
		source := first
		for i := range 64 {
			source += fmt.Sprintf(next, i+1, i)
		}
		return source
	}
	for name, template := range map[string]string{
		"parentheses": "{{ " + nest("(", "1", ")") + " }}",
		"unary":       "{{ " + nest("!", "true", "") + " }}",
		"sum":         "{% x := 1 %}{{ " + nest("", "x", "+x") + " }}",
		"pipes":       "{{ " + nest("", `"a"`, "|strip()") + " }}",
		"selectors":   "{{ " + nest("", "extraContext", ".a") + " }}",
		"calls":       "{{ " + nest("abs(", "1", ")") + " }}",
		"lambdas":     "{{ seq(1) | map(" + nest("x => ", "1", "") + ") }}",
		"literals":    "{% x := []any" + nest("{", "", "}") + " %}",
		"types":       "{% var x " + nest("[]", "int", "") + " %}",
		"blocks":      nest("{% if true %}", "", "{% end %}"),
		"braces":      code(nest("{", "", "}")),
		"else if":     "{% x := false %}{% if x %}" + nest("{% else if x %}", "", "") + "{% end %}",
		"comments":    nest("{#", "", "#}"),
		"defaults":    "{{ " + nest("a default ", "1", "") + " }}",
		"faults":      nest("{{ nothing }}", "", ""),
		"shift":       "{{ 1 << 100000000000 }}",
		"exponent":    "{{ 1e999999999 }}{{ int(1e99999999) }}",
		"digits":      "{{ " + nest("9", "", "9") + " }}",
		"squares":     code(doubling("const c0 = 1 << 400\n", "const c%d = c%[2]d * c%[2]d\n")),
		"long text":   code(doubling("const c0 = \"a\"\n", "const c%d = c%[2]d + c%[2]d\n") + "show c64"),
		"wide types":  code(doubling("type T0 struct{ A, B int }\n", "type T%d struct{ A, B T%d }\n") + "var t T64"),
		"long names":  code(doubling("type T0 struct{ A, B int }\n", "type T%d struct{ A, B *T%d }\n") + "var t T64"),
		"func types":  code(doubling("type T0 func()\n", "type T%d func(T%[2]d, T%[2]d)\n") + "var t T64"),
		"parameters":  "{% f := func(" + strings.Repeat("int, ", 1000) + ") {} %}",
		"bytes":       "\x00\xff{{ \xff\x00 }}",
	} {
		t.Run(name, func(t *testing.T) {
			if err := attempt(t, templating.Limits{}, template, nil); err != nil {
				assertPositioned(t, err)
			}
		})
	}
	t.Run("inheritance", func(t *testing.T) {
		snippets := map[string]string{"s40": "x"}
		for i := range 40 {
			snippets[fmt.Sprint("s", i)] = strings.Repeat(fmt.Sprintf(`{{ render "s%d" inherit_context }}`, i+1), 2)
		}
		assertPositioned(t, attempt(t, templating.Limits{}, `{{ render "s0" inherit_context }}`, snippets))
	})
}
