package limittest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/internal/input"
	"github.com/platen-ingress/platen/k8sstore/schema"
)

const (
	KiB = 1 << 10
	MiB = 1 << 20

	bareConfig = `apiVersion: haproxy-haptic.org/v1alpha1
kind: HAProxyTemplateConfig
metadata: {name: bare}
spec:
  haproxyConfig: {template: global}
`
	thing = "apiVersion: example.test/v1\nkind: Thing\nmetadata: {name: a}\n"
)

// lines formats each number below n.
func lines(n int, format string) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

func nest(n int, open, middle, end string) string {
	return strings.Repeat(open, n) + middle + strings.Repeat(end, n)
}

// load reads files, and then standard input, as -f does.
func load(t *testing.T, stdin string, files ...string) error {
	dir := t.TempDir()
	for i, text := range files {
		require.NoError(t, os.WriteFile(filepath.Join(dir, fmt.Sprint(i, ".yaml")), []byte(text), 0o600))
	}
	_, err := input.Load(t.Context(), input.Options{Paths: []string{dir, "-"}, Stdin: strings.NewReader(stdin)})
	return err
}

// Limit: One input file, or standard input
// Cap: 2048 MiB
func TestFileSize(t *testing.T) {
	Heavy(t)
	ofSize := func(n int) string {
		one := "---\n" + thing + "data: " + strings.Repeat("x", 100*KiB) + "\n"
		return strings.Repeat(one, n/len(one)) + strings.Repeat("\n", n%len(one))
	}
	At(t, 128*MiB, "larger than 128 MiB", func(n int) error { return load(t, bareConfig, ofSize(n)) })
	At(t, 128*MiB, "larger than 128 MiB", func(n int) error { return load(t, ofSize(n), bareConfig) })
}

// Limit: Files in the inputs
// Cap: 2048 MiB
func TestFileCount(t *testing.T) {
	Heavy(t)
	dir, made := t.TempDir(), 0
	At(t, 500_000, "more than 500000 files", func(n int) error {
		for ; made < n; made++ {
			// Links are quicker to make than files, but one file takes only so many.
			name, first := filepath.Join(dir, fmt.Sprint(made, ".yaml")), filepath.Join(dir, fmt.Sprint(made-made%1000, ".yaml"))
			if name == first {
				require.NoError(t, os.WriteFile(name, []byte("# nothing\n"), 0o600))
			} else {
				require.NoError(t, os.Link(first, name))
			}
		}
		_, err := input.Load(t.Context(), input.Options{Paths: []string{dir}})
		return err
	})
}

// Limit: Nesting of a YAML or JSON document
func TestNesting(t *testing.T) {
	for _, format := range []string{thing + "data: %s", `{"apiVersion":"example.test/v1","kind":"Thing","metadata":{"name":"a"},"data":%s}`} {
		try := func(n int) error { return load(t, bareConfig, fmt.Sprintf(format, nest(n-1, "[", "", "]"))) }
		Between(t, 200, 202, "more than 200 levels", try)
		assert.Error(t, try(100_000))
	}
}

// Limit: One document or `List`
// Cap: 4096 MiB
func TestEntries(t *testing.T) {
	Heavy(t)
	Between(t, 3_999_980, 4_000_001, "more than 4000000 entries", func(n int) error {
		return load(t, bareConfig, thing+"data: ["+strings.Repeat("1,", n)+"]")
	})
}

// Limit: What YAML aliases add to one file
func TestAliases(t *testing.T) {
	Heavy(t)
	Between(t, 63, 65, "more than 64 MiB", func(n int) error {
		return load(t, bareConfig, thing+"a: &a "+strings.Repeat("x", MiB)+"\nb: ["+strings.Repeat("*a,", n)+"]")
	})
	bomb := thing + "a0: &a0 [x]\n"
	for i := range 40 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	assert.ErrorContains(t, load(t, bareConfig, bomb), "more than 64 MiB")
}

// Limit: Faults listed
func TestFaultsListed(t *testing.T) {
	const services = "  watchedResources: {s: {apiVersion: v1, resources: services, indexBy: [metadata.name]}}\n"
	for want, faults := range map[int]func(n int) error{
		100: func(n int) error { return load(t, bareConfig, lines(n, "---\n{kind: K%d}\n")) },
		20: func(n int) error {
			return load(t, bareConfig+services, "{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {ports: ["+lines(n, "{port: p%d},")+"]}}")
		},
	} {
		for _, n := range []int{want, 10 * want} {
			assert.Equal(t, want, strings.Count(fmt.Sprint(faults(n)), ".yaml:"))
		}
	}
	for _, n := range []int{100, 1000} {
		assert.Equal(t, 100, strings.Count(fmt.Sprint(run(t, lines(n, "{{ a%d }}\n"), nil)), "haproxy.cfg:"))
	}
}

// Limit: One resource's schema, with references expanded
func TestSchemas(t *testing.T) {
	Heavy(t)
	add := func(properties string) error {
		return new(schema.Set).Add([]byte(`{"components":{"schemas":{"root":{"x-kubernetes-group-version-kind":[{"version":"v1","kind":"A"}],"properties":{` + properties + `}}}}}`))
	}
	Between(t, 199_990, 200_001, "more than 200000 fields", func(n int) error { return add(lines(n-1, `"f%d":{},`) + `"last":{}`) })
	Between(t, 199, 202, "more than 200 levels", func(n int) error { return add(nest(n, `"f":{"properties":{`, "", "}}")) })
}

// Limit: Snippets in one config or library
func TestSnippets(t *testing.T) {
	Heavy(t)
	At(t, 4096, "the limit is 4096", func(n int) error {
		return load(t, bareConfig+"  templateSnippets:\n"+lines(n, "    s%d: {template: x}\n"))
	})
}

// Limit: A path in `indexBy`, `fieldSelector` or `ignoreFields`
func TestWatchPaths(t *testing.T) {
	for _, field := range []string{"indexBy: [%s]", "indexBy: [metadata.name], fieldSelector: %s=x", "indexBy: [metadata.name], ignoreFields: [%s]"} {
		Between(t, 4094, 4097, "longer than 4096", func(n int) error {
			return load(t, bareConfig+"  watchedResources: {s: {apiVersion: v1, resources: services, "+fmt.Sprintf(field, "spec."+strings.Repeat("a", n-5))+"}}")
		})
	}
}
