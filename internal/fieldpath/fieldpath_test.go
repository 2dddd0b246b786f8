package fieldpath

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/internal/pathsyntax"
)

const sample = `{"a":{"b.c/d":"x","n":3,"t":true,"z":null,"e":"","q\"":"a\nb"},"l":[{"k":"p","v":1},{"k":"q","v":2},{"v":3,"w":4}]}`

func mustParse(t *testing.T, text string) Path {
	t.Helper()
	p, err := Parse(text)
	require.NoError(t, err)
	return p
}

func TestFirst(t *testing.T) {
	const missing = "<missing>"
	for path, want := range map[string]string{
		`a.b\.c/d`: "x", `.a['b.c/d']`: "x", `$.a["b.c/d"]`: "x", `a['b\.c/d']`: "x", `a['q"']`: "a\nb",
		"a.n": "3", "a.t": "true", "a.z": "", "a.e": "", "a.*": "x", "l[0]": `{"k":"p","v":1}`,
		"l[1].k": "q", "l[-1].v": "3", "l[-2].v": "2", "l[1:].v": "2", "l[*].w": "4",
		`l[?(@.k=="q")].v`: "2", `l[?(@.k != 'p')].v`: "2", "l[?(@.w)].v": "3", "l[?(@.v==3)].w": "4",
		"a.b": missing, "a.n.x": missing, "a.z.x": missing, "l[3]": missing, "l[-4]": missing, "l.k": missing, "a[0]": missing, "l[:2].w": missing,
	} {
		got, found := mustParse(t, path).First(sample)
		if !found {
			got = missing
		}
		assert.Equal(t, want, got, path)
	}
}

func TestCut(t *testing.T) {
	const object = `{"a":{"b.c":1,"d":2},"l":[{"k":1,"v":2},{"v":3},4]}`
	for paths, want := range map[string]string{
		"a":            `{"l":[{"k":1,"v":2},{"v":3},4]}`,
		"a['b.c']":     `{"a":{"d":2},"l":[{"k":1,"v":2},{"v":3},4]}`,
		"a.d l[*].v":   `{"a":{"b.c":1},"l":[{"k":1},{},4]}`,
		"a.* l[1]":     `{"a":{},"l":[{"k":1,"v":2},4]}`,
		"a l a.d":      `{}`,
		"x a.d.e l[9]": object,
	} {
		var parsed []Path
		for path := range strings.FieldsSeq(paths) {
			parsed = append(parsed, mustParse(t, path))
		}
		assert.Equal(t, want, Cut(object, parsed), paths)
	}
}

func TestParseErrors(t *testing.T) {
	for path, want := range map[string]string{
		"": "expected a key", "$": "empty", "a.": "expected a key", "a..b": "recursive", "{.a}": "braces", "a['b": "not closed", "a[x]": "expected an index",
		"a[]": "expected an index", "a[0]b": `unexpected "b"`, "a b": `unexpected "b"`, "a=b": "unusual key", "a[?(@.x>1)]": "== or !=", "a[?(x)]": `expected "@"`,
		strings.Repeat("a", pathsyntax.MaxLength+1): "longer than",
	} {
		_, err := Parse(path)
		assert.ErrorContains(t, err, want, path)
	}
}

func TestCovers(t *testing.T) {
	index := mustParse(t, "spec.rules[0].host")
	for path, want := range map[string]bool{"spec": true, "spec.rules[*].host": true, "spec.*": true, "spec.rules[*].http": false, "spec.rule": false} {
		assert.Equal(t, want, mustParse(t, path).Covers(index), path)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{`a.b\.c/d`, `l[?(@.k=="q")].v`, "l[-1:]", "a['b']", "l[*].*"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		p, err := Parse(text)
		if err != nil {
			return
		}
		_, found := p.First(sample)
		cut := Cut(sample, []Path{p})
		require.True(t, json.Valid([]byte(cut)), cut)
		require.Equal(t, found, cut != sample)
	})
}
