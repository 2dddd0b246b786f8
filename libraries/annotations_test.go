package libraries_test

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/libraries"
)

var update = flag.Bool("update", false, "rewrite the tables in docs/annotations.md")

// submatches gives the first group of each match.
func submatches(pattern, text string) (groups []string) {
	for _, m := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		groups = append(groups, m[1])
	}
	return groups
}

// A catalogueEntry is a line of a library's catalogue snippet.
type catalogueEntry struct{ prefix, name, support, note string }

func catalogue(t testing.TB) (entries []catalogueEntry) {
	for _, vendor := range [][2]string{{"nginx-ingress", nginxPrefix}, {"haproxytech", techPrefix}, {"haproxy-ingress", ingressPrefix}} {
		library, err := libraries.Library(vendor[0])
		require.NoError(t, err)
		_, lines, _ := strings.Cut(library.Spec.TemplateSnippets[vendor[0]+"-catalogue"].Template, "\n")
		for line := range strings.Lines(lines) {
			m := regexp.MustCompile(`^(\S+) +(yes|differs|no)\b *(.*)\n$`).FindStringSubmatch(line)
			require.NotNil(t, m, line)
			entries = append(entries, catalogueEntry{vendor[1], m[1], m[2], m[3]})
		}
	}
	return entries
}

func TestEverySupportedAnnotationHasAScenario(t *testing.T) {
	used := notes{}
	sites, _ := prepare(t, allScenarios())
	for _, o := range objectsOf(sites) {
		annotations, _ := metadata(o)["annotations"].(notes)
		used = used.and(annotations)
	}
	for _, entry := range catalogue(t) {
		if _, ok := used[entry.prefix+entry.name]; !ok && entry.support != "no" {
			t.Errorf("no scenario uses %s%s", entry.prefix, entry.name)
		}
	}
}

func TestMigrationReport(t *testing.T) {
	var objects []object
	for i, entry := range catalogue(t) {
		objects = append(objects, ingressObject(fmt.Sprint("n", i), "i", 0, notes{entry.prefix + entry.name: "false"}))
	}
	out := renderObjects(t, objects, nil)
	for i, entry := range catalogue(t) {
		key := entry.prefix + entry.name
		want := map[string][]string{
			"differs": {"AnnotationDiffers: " + key + " behaves differently: " + entry.note},
			"no":      {"UnsupportedAnnotation: " + key + " is not supported: " + entry.note},
		}[entry.support]
		assert.Equal(t, want, submatches(`(?m)^i ((?:Un\w+Annotation|AnnotationDiffers): .*)$`, strings.Join(eventsOf(out, fmt.Sprint("n", i)), "\n")), key)
	}
}

// vendorSection lists one vendor's annotations. Those with the same note share a row.
func vendorSection(prefix string, entries []catalogueEntry) string {
	type verdict struct{ support, note string }
	names := map[verdict][]string{}
	var verdicts []verdict
	for _, entry := range entries {
		if entry.prefix != prefix {
			continue
		}
		v := verdict{entry.support, entry.note}
		if names[v] == nil && v.note != "" {
			verdicts = append(verdicts, v)
		}
		names[v] = append(names[v], "`"+entry.name+"`")
	}
	var section strings.Builder
	fmt.Fprintf(&section, "\n## %s\n\nSupported, with nothing to note: %s.\n\n| Annotation | Supported | Notes |\n|---|---|---|\n",
		strings.TrimSuffix(prefix, "/"), strings.Join(names[verdict{support: "yes"}], ", "))
	for _, support := range []string{"yes", "differs", "no"} {
		for _, v := range verdicts {
			if v.support == support {
				fmt.Fprintf(&section, "| %s | %s | %s |\n", strings.Join(names[v], ", "), support, strings.ToUpper(v.note[:1])+v.note[1:])
			}
		}
	}
	return section.String()
}

func TestAnnotationsTable(t *testing.T) {
	const file, head = "../docs/annotations.md", "<!-- TestAnnotationsTable makes the rest from the libraries' catalogue snippets. -->\n"
	entries := catalogue(t)
	for _, entry := range entries {
		assert.True(t, entry.support == "yes" || entry.note != "", "%s%s needs a note", entry.prefix, entry.name)
	}
	want := vendorSection(nginxPrefix, entries) + vendorSection(techPrefix, entries) + vendorSection(ingressPrefix, entries)
	page, err := os.ReadFile(file)
	require.NoError(t, err)
	text, got, found := strings.Cut(string(page), head)
	require.True(t, found)
	if *update {
		require.NoError(t, os.WriteFile(file, []byte(text+head+want), 0o644))
		return
	}
	assert.Equal(t, want, got, "run: go test ./libraries -run TestAnnotationsTable -update")
}
