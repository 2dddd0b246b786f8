package architecture

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	code        = regexp.MustCompile("(?s)```.*?```")
	link        = regexp.MustCompile(`\]\(([\w./-]*)(?:#([\w-]+))?\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)`)
	punctuation = regexp.MustCompile(`[^\w -]`)
)

func prose(t *testing.T, page string) string {
	text, err := os.ReadFile(page)
	require.NoError(t, err)
	return code.ReplaceAllString(string(text), "")
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	for _, pattern := range []string{"README.md", "docs/*.md", "examples/README.md", "examples/*/README.md"} {
		pages, err := filepath.Glob(filepath.Join("../..", pattern))
		require.NoError(t, err)
		require.NotEmpty(t, pages, pattern)
		for _, page := range pages {
			for _, l := range link.FindAllStringSubmatch(prose(t, page), -1) {
				target := page
				if l[1] != "" {
					target = filepath.Join(filepath.Dir(page), l[1])
				}
				if _, err := os.Stat(target); !assert.NoError(t, err, page) || l[2] == "" {
					continue
				}
				var anchors []string
				for _, h := range heading.FindAllStringSubmatch(prose(t, target), -1) {
					anchors = append(anchors, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-"))
				}
				assert.Contains(t, anchors, l[2], "%s links to %s", page, target)
			}
		}
	}
}
