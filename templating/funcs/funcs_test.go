package funcs

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/internal/value"
)

// What each function does in a template is tested in templating/internal/languagetest, and by the
// examples of docs/functions.md. These tests cover what is hard to reach from there.

func ExampleDeclarations() {
	joinKey := Declarations()["join_key"].(func(string, ...any) string)
	fmt.Println(joinKey("_", "shop", "web", 8080))
	// Output: shop_web_8080
}

func archive(tb testing.TB, headers ...tar.Header) string {
	tb.Helper()
	var out bytes.Buffer
	zipped, err := gzip.NewWriterLevel(&out, gzip.BestSpeed)
	require.NoError(tb, err)
	w := tar.NewWriter(zipped)
	for _, header := range headers {
		require.NoError(tb, w.WriteHeader(&header))
		_, err := w.Write(bytes.Repeat([]byte("x"), int(header.Size)))
		require.NoError(tb, err)
	}
	require.NoError(tb, w.Close())
	require.NoError(tb, zipped.Close())
	return out.String()
}

func TestUntarGz(t *testing.T) {
	good := archive(t,
		tar.Header{Name: "v1/", Typeflag: tar.TypeDir},
		tar.Header{Name: "./v1/a..conf", Size: 3},
		tar.Header{Name: "v1/empty"},
		tar.Header{Name: "v1/link", Typeflag: tar.TypeSymlink, Linkname: "elsewhere"})
	files, err := untarGz(good)
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"./v1/a..conf": "xxx", "v1/empty": ""}, files)

	many := make([]tar.Header, maxArchiveEntries+1)
	for i := range many {
		many[i].Name = strconv.Itoa(i)
	}
	// A header alone is enough to announce a bomb.
	var bomb bytes.Buffer
	zipped := gzip.NewWriter(&bomb)
	require.NoError(t, tar.NewWriter(zipped).WriteHeader(&tar.Header{Name: "big", Size: maxArchiveSize + 1}))
	require.NoError(t, zipped.Close())
	// Concatenated gzip members form one stream, here one that goes on long after the tar has ended.
	padding := archive(t, tar.Header{Name: "x", Size: 1 << 20})
	first := tar.Header{Name: "fine", Size: 1}
	for _, tc := range []struct{ archive, want string }{
		{"", "is empty"},
		{"this is no archive", "invalid header"},
		{good[:len(good)-4], "unexpected EOF"},
		{good[:len(good)-8] + "12345678", "invalid checksum"},
		{archive(t, first, tar.Header{Name: "a/../../b"}), "points outside"},
		{archive(t, first, tar.Header{Name: "/b"}), "points outside"},
		{archive(t, first, tar.Header{Name: `..\b`}), "points outside"},
		{archive(t, many...), "more than 10000 entries"},
		{bomb.String(), "more than 64 MiB"},
		{good + strings.Repeat(padding, 64), "more than 64 MiB"},
	} {
		files, err := untarGz(tc.archive)
		require.ErrorContains(t, err, tc.want)
		assert.Equal(t, map[string]string{}, files)
	}
}

// FuzzUntarGz varies the tar inside, which gzip's checksum would otherwise shield.
func FuzzUntarGz(f *testing.F) {
	unzipped, err := gzip.NewReader(strings.NewReader(archive(f, tar.Header{Name: "a/b", Size: 1})))
	require.NoError(f, err)
	seed, err := io.ReadAll(unzipped)
	require.NoError(f, err)
	f.Add(seed[:1024])
	zipper, err := gzip.NewWriterLevel(nil, gzip.NoCompression)
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, data []byte) {
		if data = slices.Clone(data); len(data) >= 512 { // so would the header's
			copy(data[148:156], "        ")
			sum := 0
			for _, b := range data[:512] {
				sum += int(b)
			}
			copy(data[148:], fmt.Sprintf("%06o\x00", sum))
		}
		var zipped strings.Builder
		zipper.Reset(&zipped)
		zipper.Write(data)
		require.NoError(t, zipper.Close())
		files, err := untarGz(zipped.String())
		require.True(t, err == nil || len(files) == 0)
		for name := range files {
			require.True(t, filepath.IsLocal("./"+name) && !filepath.IsAbs(name), name)
		}
	})
}

func TestNothingGrowsPastTheLimits(t *testing.T) {
	mebibyte := strings.Repeat("a", 1<<20)
	many := make([]any, 1000)
	for i := range many {
		many[i] = mebibyte
	}
	cycle := map[string]any{}
	cycle["self"] = cycle
	type hidden struct{ inner any }
	for name, call := range map[string]func(){
		"seq":              func() { seq(1 << 40) },
		"replace":          func() { replace(mebibyte, "", mebibyte) },
		"join":             func() { join(many, "") },
		"join separator":   func() { join(seq(1000), mebibyte) },
		"join_key":         func() { joinKey("", many...) },
		"split":            func() { split(strings.Repeat(mebibyte, 5), "") },
		"indent":           func() { indent("a", 1<<40) },
		"indent lines":     func() { indent(strings.Repeat("a\n", 1000), mebibyte) },
		"sprint":           func() { sprint(many...) },
		"sprint cycle":     func() { sprint(hidden{cycle}) },
		"sprintf width":    func() { sprintf("%1000000d", seq(1000)) },
		"sprintf star":     func() { sprintf(strings.Repeat("%[1]*[1]d", 1000), 1000000) },
		"sprintf repeat":   func() { sprintf(strings.Repeat("%[1]s", 1000), mebibyte) },
		"marshalJSON":      func() { _, _ = marshalJSON(many) },
		"marshalJSON deep": func() { _, _ = marshalJSON(cycle) },
		"marshalYAML":      func() { _, _ = marshalYAML(cycle) },
		"JSON indent":      func() { _, _ = marshalJSONIndent(seq(1000), "", strings.Repeat(" ", 1<<20)) },
		"indentJSON":       func() { indentJSON(strings.Repeat("[", 5000)+strings.Repeat("]", 5000), "", " ") },
		"debug":            func() { debug(cycle) },
		"glob":             func() { globMatch([]string{"a"}, mebibyte) },
	} {
		t.Run(name, func(t *testing.T) {
			defer func() { assert.IsType(t, &value.LimitError{}, recover()) }()
			call()
		})
	}
}

func TestMakeGUID(t *testing.T) {
	assert.Equal(t, "be:shop_web.v1:80", makeGUID("be", "shop_web.v1", 80))
	long := strings.Repeat("x", 200)
	seen := map[string]bool{}
	for _, part := range []string{long[:127], long[:128], long + "a", long + "b", "a b", "a/b", "a_b", strings.Repeat("é", 100)} {
		guid := makeGUID(part)
		assert.Regexp(t, `^[A-Za-z0-9.:_-]{1,127}$`, guid)
		assert.False(t, seen[guid], guid)
		seen[guid] = true
	}
	assert.True(t, seen[long[:127]])
}

func TestResultsShareNothingWithArguments(t *testing.T) {
	list, loose, texts := []string{"b", "a"}, map[string]any{"k": 1}, map[string]string{"k": "v"}
	sortStrings(list)[0] = "x"
	toStringSlice(list)[0] = "x"
	namespace(loose)["k"] = 2
	mergeMaps(loose, texts)["k"] = 2
	toStrMap(texts)["k"] = "x"
	assert.Equal(t, []any{[]string{"b", "a"}, map[string]any{"k": 1}, map[string]string{"k": "v"}}, []any{list, loose, texts})
}
