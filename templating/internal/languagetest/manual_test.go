package languagetest

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/internal/promisetest"
	"github.com/platen-ingress/platen/templating/render"
)

const docs = "../../../docs/"

var (
	tableExample = regexp.MustCompile("(?m)^\\| `.* \\| `([^`]+)` \\| `([^`]+)` \\|$")
	fencedBlock  = regexp.MustCompile("(?ms)^```(template|snippet|output|error) ?(\\S*)\n(.*?)^```$")
)

// examplesOf reads a page's examples: table rows that end in an example and its result, and
// "template" blocks with the "snippet" blocks before and the "output" or "error" block after them.
func examplesOf(t testing.TB, page string) (rows []row) {
	t.Helper()
	text := readFile(t, docs+page)
	for _, match := range tableExample.FindAllStringSubmatch(text, -1) {
		const ing = `{% var ing = resources.ingresses.GetSingle("shop", "web") %}`
		rows = append(rows, ok(ing+"{{ "+strings.ReplaceAll(match[1], `\|`, "|")+" }}", match[2]))
	}
	next := row{snippets: map[string]string{}}
	for _, match := range fencedBlock.FindAllStringSubmatch(text, -1) {
		switch kind, argument, body := match[1], match[2], match[3]; kind {
		case "snippet":
			next.snippets[argument] = body
			continue
		case "template":
			require.Empty(t, next.template, "an example has no output")
			next.template, next.only = body, style(argument)
			continue
		case "output":
			next.want = body
		case "error":
			next.err = strings.TrimSuffix(body, "\n")
		}
		rows, next = append(rows, next), row{snippets: map[string]string{}}
	}
	require.NotEmpty(t, rows)
	return rows
}

func TestExamplesInTheManual(t *testing.T) {
	runRows(t, map[string][]row{"functions.md": examplesOf(t, "functions.md"), "templates.md": examplesOf(t, "templates.md")})
}

func TestEveryFunctionHasAnExample(t *testing.T) {
	var examples strings.Builder
	for _, r := range examplesOf(t, "functions.md") {
		examples.WriteString(r.template + "\n")
	}
	renderer, err := render.New(newSpec("x"), render.Options{})
	require.NoError(t, err)
	names := renderer.Functions()
	require.Subset(t, names, []string{"dig", "filter", "statusPatch"}, "functions of all three origins are listed")
	for _, name := range names {
		called := regexp.MustCompile(`(^|[^\w.])` + name + `\(`).MatchString(examples.String())
		assert.True(t, called, "docs/functions.md has no example of %s", name)
	}
}

func TestPromisedFunctions(t *testing.T) {
	renderer, err := render.New(newSpec("x"), render.Options{})
	require.NoError(t, err)
	promisetest.Keep(t, "functions", renderer.Functions())
}
