package limittest

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/internal/task"
	"github.com/platen-ingress/platen/merge"
	"github.com/platen-ingress/platen/statuspatch"
	"github.com/platen-ingress/platen/templating/render"
)

func compile(template string, snippets map[string]string) (*render.Renderer, error) {
	spec := &merge.Spec{TemplateSnippets: map[string]merge.Snippet{}}
	spec.HAProxyConfig.Template = template
	for name, text := range snippets {
		spec.TemplateSnippets[name] = merge.Snippet{Template: text}
	}
	return render.New(spec, render.Options{})
}

// run renders in a session, as the controller does, with the default limits.
func run(t *testing.T, template string, snippets map[string]string) error {
	renderer, err := compile(template, snippets)
	if err == nil {
		_, err = renderer.NewSession().Render(t.Context(), render.Input{})
	}
	return err
}

// code runs statements in which n is the number tried, and s is a string of as many bytes if they name it.
func code(t *testing.T, statements string) func(n int) error {
	return func(n int) error {
		extra := map[string]any{"n": n}
		if strings.Contains(statements, "$s") {
			extra["s"] = strings.Repeat("a", n)
		}
		return codeWith(t, statements, extra)
	}
}

func codeWith(t *testing.T, statements string, extra map[string]any) error {
	statements = strings.NewReplacer("$n", "toint(extraContext.n)", "$s", "tostring(extraContext.s)").Replace(statements)
	renderer, err := compile("{%%\n"+statements+"\n%%}", nil)
	require.NoError(t, err)
	_, err = renderer.NewSession().Render(t.Context(), render.Input{ExtraContext: extra})
	return err
}

// Limit: One template
// Cap: 2048 MiB
func TestTemplateSize(t *testing.T) {
	Heavy(t)
	At(t, 4*MiB, "larger than 4194304 bytes", func(n int) error {
		return run(t, strings.Repeat("{{ 1 }}\n", n/8)+strings.Repeat("x", n%8), nil)
	})
	Between(t, 495, 501, "more than 1000 levels", func(n int) error { return run(t, nest(n, "{% if true %}", "", "{% end %}"), nil) })
	Between(t, 990, 1001, "more than 1000 levels", func(n int) error { return run(t, "{{ "+nest(n, "(", "1", ")")+" }}", nil) })
}

// Limit: Templates that render or import each other
// Cap: 2048 MiB
func TestTemplateChains(t *testing.T) {
	Heavy(t)
	Between(t, 99, 101, "more than 100 deep", func(n int) error {
		snippets := map[string]string{fmt.Sprint("s", n): "x"}
		for i := 1; i < n; i++ {
			snippets[fmt.Sprint("s", i)] = fmt.Sprintf(`{{ render "s%d" }}`, i+1)
		}
		return run(t, `{{ render "s1" }}`, snippets)
	})
	// Each turn is about 10,000 statements and expressions.
	Between(t, 290, 310, "more than 3000000 statements", func(n int) error {
		return run(t, "{% x := 1 %}"+strings.Repeat(`{{ render "s" inherit_context }}`, n), map[string]string{"s": strings.Repeat("{{ x }}", 5000)})
	})
}

// Limit: An array or struct; a function's parameters and results
func TestTypes(t *testing.T) {
	At(t, MiB, "out of range", func(n int) error { return run(t, fmt.Sprintf("{%% var a [%d]byte %%}{{ len(a) }}", n), nil) })
	At(t, 127, "parameters", func(n int) error { return run(t, "{% _ = func("+strings.Repeat("int, ", n)+") {} %}", nil) })
}

// Limit: A render's time
func TestRenderTime(t *testing.T) {
	Heavy(t)
	// Waiting for fetched content counts as computing does, and costs no processor.
	Between(t, 0, 1, "ran out of time", func(endless int) error {
		renderer, err := compile(`{{ http.Fetch("http://slow.test") }}`+strings.Repeat("{% for %}{% end %}", endless), nil)
		require.NoError(t, err)
		start := time.Now()
		_, err = renderer.Render(t.Context(), render.Input{HTTP: slowWeb(28 * time.Second)})
		assert.Less(t, time.Since(start), 35*time.Second)
		return err
	})
}

type slowWeb time.Duration

func (w slowWeb) Pending(string) bool { return false }

func (w slowWeb) Fetch(ctx context.Context, _ string, _, _ map[string]any) (string, error) {
	task.Sleep(ctx, time.Duration(w))
	return "", ctx.Err()
}

// Limit: Nested calls and renders
func TestCalls(t *testing.T) {
	Between(t, 995, 1001, "1000", code(t, `var f func(int); f = func(n int) { if n > 1 { f(n-1) } }; f($n)`))
}

// Limit: One output, or one string
// Cap: 3072 MiB
func TestOutputSize(t *testing.T) {
	Heavy(t)
	const mebibyte = `m := indent("a", 1<<20 - 2, true) + "\n"; `
	Between(t, 255, 257, "268435456", code(t, mebibyte+`for range seq($n) { show m }`))
	Between(t, 256, 257, "268435456", code(t, mebibyte+`show len(join(seq($n) | map(i => m), ""))`))
}

// Limit: Growth of the live heap during a render
// Cap: 3072 MiB
func TestHeap(t *testing.T) {
	Heavy(t)
	Between(t, 950, 100_000, "memory", code(t, `m := indent("a", 1 << 20, true); var all []string; for range seq($n) { all = append(all, m + "b") }; show len(all)`))
}

// Limit: One slice or map
// Cap: 2048 MiB
func TestElements(t *testing.T) {
	Heavy(t)
	At(t, 4<<20, "4194304", code(t, `show len(seq($n))`))
	Between(t, 4<<20, 8<<20, "4194304", code(t, `var all []int; n := $n; for i := 0; i < n; i++ { all = append(all, i) }`))
	Between(t, 4<<20, 4<<20+2, "4194304", code(t, `m := map[int]bool{}; n := $n; for i := 0; i < n; i++ { m[i] = true }`))
}

// Limit: Nesting of a value that is copied, compared or encoded
func TestValueNesting(t *testing.T) {
	for _, use := range []string{"show toJSON(v)", "show first_seen(v)", "show marshalYAML(v)"} {
		Between(t, 199, 202, "nesting", code(t, `var v any = 1; for range seq($n) { v = []any{v} }; `+use))
	}
}

// Limit: Text given to `toJSON`, `debug` or a marshaller, or in a list or map given to `sprintf`
// Cap: 2048 MiB
func TestEncodedText(t *testing.T) {
	Heavy(t)
	for _, use := range []string{`toJSON($s)`, `debug($s)`, `sprintf("%s", []string{$s})`} {
		Between(t, 64*MiB-KiB, 64*MiB+1, "67108864", code(t, "show len("+use+")"))
	}
}

// Limit: Values given to `marshalYAML`
func TestYAMLValues(t *testing.T) {
	Heavy(t)
	Between(t, 262_140, 262_145, "262144", code(t, `show marshalYAML(seq($n))`))
}

// Limit: Text given to `unmarshalJSON` or `unmarshalYAML`
func TestDecodedText(t *testing.T) {
	Heavy(t)
	for function, limit := range map[string]int{"unmarshalJSON": 16 * MiB, "unmarshalYAML": 4 * MiB} {
		At(t, limit, fmt.Sprint("at most ", limit, " bytes"), func(n int) error {
			text := "[" + strings.Repeat(`"route.example.test",`, n/21-1) + "1]"
			return codeWith(t, `var v any; if err := `+function+`($s, &v); err != nil { fail(err.Error()) }`, map[string]any{"s": text + strings.Repeat(" ", n-len(text))})
		})
		densest := "[" + strings.Repeat("1,", limit/2-2) + "1]"
		assert.NoError(t, codeWith(t, `var v any; `+function+`($s, &v)`, map[string]any{"s": densest}))
	}
}

func search(t *testing.T, pattern, text string) error {
	return codeWith(t, `show regex_search($s, tostring(extraContext.p))`, map[string]any{"p": pattern, "s": text})
}

// Limit: A regular expression
func TestRegexSize(t *testing.T) {
	Heavy(t)
	At(t, 64*KiB, "longer than", func(n int) error { return search(t, strings.Repeat("a", n), "b") })
	Between(t, 99, 100, "too large", func(n int) error { return search(t, strings.Repeat("a{1000}", n), "b") })
}

// Limit: One regular expression search
func TestRegexWork(t *testing.T) {
	Heavy(t)
	Between(t, 260*KiB, 265*KiB, "too costly", func(n int) error { return search(t, "[ab]{1000}c", strings.Repeat("a", n)) })
	// Each match is found only after a look at all the rest.
	Between(t, 2000, 2*MiB, "too costly", code(t, `show len(regexp("a.*z|a").FindAll($s, -1))`))
}

// Limit: A glob, a JSONPath or a sort criterion
func TestOperands(t *testing.T) {
	At(t, 4096, "4096", code(t, `show len(glob_match([]string{"a"}, $s))`))
	At(t, 4094, "4096", code(t, `if _, err := sort_by([]any{1, 2}, []string{"$." + $s}); err != nil { fail(err.Error()) }`))
	At(t, 32, "more than 32", code(t, `if _, err := sort_by([]any{1, 2}, seq($n) | map(i => "$")); err != nil { fail(err.Error()) }`))
}

// Limit: An archive for `untar_gz`
func TestArchives(t *testing.T) {
	Heavy(t)
	unpack := func(entries, size int) error {
		var archive strings.Builder
		zipped := gzip.NewWriter(&archive)
		w := tar.NewWriter(zipped)
		for i := range entries {
			require.NoError(t, w.WriteHeader(&tar.Header{Name: fmt.Sprint(i), Size: int64(size)}))
			w.Write(make([]byte, size))
		}
		require.NoError(t, errors.Join(w.Close(), zipped.Close()))
		return codeWith(t, `if _, err := untar_gz($s); err != nil { fail(err.Error()) }`, map[string]any{"s": archive.String()})
	}
	At(t, 10_000, "more than 10000 entries", func(n int) error { return unpack(n, 1) })
	Between(t, 64*MiB-4*KiB, 64*MiB+1, "more than 64 MiB", func(n int) error { return unpack(1, n) })
}

// Limit: One element of a file's path
func TestFileNames(t *testing.T) {
	for _, call := range []string{`pathResolver.GetPath($s, "map")`, `fileRegistry.Register("map", $s, "")`} {
		At(t, 255, "longer than 255 bytes", code(t, `if _, err := `+call+`; err != nil { fail(err.Error()) }`))
	}
}

// Limit: All registered files together
func TestRegisteredFiles(t *testing.T) {
	Heavy(t)
	At(t, 1024, "larger than the limit", code(t, `m := indent("a", 1<<20 - 1, true); for i := range seq($n) { fileRegistry.Register("file", tostring(i), m) }`))
}

// Limit: An Event's reason and message
func TestEvents(t *testing.T) {
	object := map[string]any{"apiVersion": "v1", "kind": "Pod", "metadata": map[string]any{"name": "a"}}
	At(t, 128, "longer than 128 bytes", func(n int) error {
		_, err := statuspatch.NewEvent(object, strings.Repeat("R", n), "")
		return err
	})
	whole := strings.Repeat("m", 4*KiB)
	for message, want := range map[string]string{whole: whole, whole + "m": whole[3:] + "…"} {
		event, err := statuspatch.NewEvent(object, "Reason", message)
		require.NoError(t, err)
		assert.True(t, want == event.Message, "%d bytes became %d", len(message), len(event.Message))
	}
}
