package cli

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/internal/cfgline"
	"github.com/platen-ingress/platen/internal/haproxytest"
)

// exampleFolders returns the examples that are inputs for platen, and puts an HAProxy on PATH.
func exampleFolders(t *testing.T) (folders []string) {
	t.Setenv("PATH", filepath.Dir(haproxytest.Newest(t).Path)+string(os.PathListSeparator)+os.Getenv("PATH"))
	root, err := filepath.Abs("../../examples")
	require.NoError(t, err)
	entries, err := os.ReadDir(root)
	require.NoError(t, err)
	for _, entry := range entries {
		folder := filepath.Join(root, entry.Name())
		// Go programs have tests of their own, and so does platen-templates.
		if programs, _ := filepath.Glob(filepath.Join(folder, "*.go")); entry.IsDir() && programs == nil && entry.Name() != "manifest-templates" {
			require.FileExists(t, filepath.Join(folder, "README.md"))
			folders = append(folders, folder)
		}
	}
	require.NotEmpty(t, folders)
	return folders
}

func TestExamples(t *testing.T) {
	for _, folder := range exampleFolders(t) {
		t.Run(filepath.Base(folder), func(t *testing.T) {
			t.Parallel()
			_, stderr, status := runPlaten(t, "", "render", "-f", folder, "--check")
			require.Equal(t, 0, status, stderr)
			assert.NotRegexp(t, `(?m)^warning: \S+\.yaml:`, stderr)
			if config, _ := os.ReadFile(filepath.Join(folder, "config.yaml")); strings.Contains(string(config), "validationTests:") {
				stdout, stderr, status := runPlaten(t, "", "validate", "-f", folder, "--skip-bundled")
				assert.Equal(t, 0, status, stdout+stderr)
			}
		})
	}
}

var consoleBlock = regexp.MustCompile("(?ms)^```console\n(.*?)^```")

// TestTranscripts types the commands of each page's console blocks, in a folder
// that has the examples, and expects the output that the page shows.
func TestTranscripts(t *testing.T) {
	folders := exampleFolders(t)
	examples := filepath.Dir(folders[0])
	pages := []string{filepath.Join(examples, "../docs/getting-started.md"), filepath.Join(examples, "../docs/explain.md")}
	for _, folder := range folders {
		pages = append(pages, filepath.Join(folder, "README.md"))
	}
	typed := 0
	for _, page := range pages {
		text, err := os.ReadFile(page)
		require.NoError(t, err)
		t.Chdir(t.TempDir())
		require.NoError(t, os.Symlink(examples, "examples"))
		for _, block := range consoleBlock.FindAllStringSubmatch(string(text), -1) {
			for _, exchange := range strings.Split("\n"+block[1], "\n$ ")[1:] {
				line, shown, _ := strings.Cut(exchange, "\n")
				pattern := strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSpace(shown)), `\.\.\.`, `.*`)
				assert.Regexp(t, `(?ms)^`+strings.ReplaceAll(pattern, "\n.*\n", "\n.*")+`\s*\z`, typeCommand(t, line), "%s: %s", page, line)
				typed++
			}
		}
	}
	assert.Greater(t, typed, len(pages))
}

// typeCommand returns what a terminal would show. platen runs in this process.
func typeCommand(t *testing.T, line string) string {
	arguments, isPlaten := strings.CutPrefix(line, "platen ")
	if !isPlaten {
		out, err := exec.CommandContext(t.Context(), "sh", "-c", line).CombinedOutput()
		require.NoError(t, err, "%s: %s", line, out)
		return string(out)
	}
	var args []string
	for _, word := range cfgline.Split(arguments) { // HAProxy quotes much as a shell does
		args = append(args, word.Text())
	}
	stdout, stderr, _ := runPlaten(t, "", args...)
	return stderr + stdout
}
