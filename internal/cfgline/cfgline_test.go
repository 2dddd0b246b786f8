package cfgline

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/internal/haproxytest"
)

func TestSplit(t *testing.T) {
	for line, want := range map[string][]string{
		"":                          nil,
		"  # comment":               nil,
		"\tserver  a b:1 # c\r\n":   {"server", "a", "b:1"},
		`a "b c" 'd # e' f\ g h\#i`: {"a", "b c", "d # e", "f g", "h#i"},
		`se"rv"er '\' "\"" \1`:      {"server", `\`, `"`, `\1`},
		`a#b`:                       {"a"},
		`a "" "open`:                {"a", "", "open"},
	} {
		var got []string
		for _, word := range Split(line) {
			got = append(got, word.Text())
		}
		assert.Equal(t, want, got, line)
	}
}

func FuzzSplitIsStable(f *testing.F) {
	f.Add(`a "b c" 'd' e\ f # g`)
	f.Fuzz(func(t *testing.T, line string) {
		words := Split(line)
		for _, word := range words {
			assert.True(t, strings.Contains(line, string(word)))
			assert.Equal(t, []Word{word}, Split(string(word)))
		}
	})
}

// FuzzSplitAgreesWithHAProxy compares with the words that haproxy -dC prints.
func FuzzSplitAgreesWithHAProxy(f *testing.F) {
	f.Add("a \"b\tc\" 'd # \\' e\\ f\\\tg\vh\\\" \"\" i\\#j#k")
	f.Add("a\fb \rc\rd")
	haproxy := haproxytest.Newest(f)
	if !haproxy.Version.AtLeast(3, 0) {
		f.Skip("haproxy -dC is newer than this HAProxy")
	}
	path := filepath.Join(f.TempDir(), "line.cfg")
	// Text leaves variables and these escapes as they are.
	unread := regexp.MustCompile(`[$\n\x00]|\\[xrnt]`)
	f.Fuzz(func(t *testing.T, rest string) {
		line := "keyword " + unread.ReplaceAllString(rest, "_") + "\n"
		require.NoError(t, os.WriteFile(path, []byte(line), 0o600))
		var stderr strings.Builder
		cmd := exec.CommandContext(t.Context(), haproxy.Path, "-dC", "-f", path)
		cmd.Stderr = &stderr
		out, _ := cmd.Output() // there is nothing to start
		printed, _, _ := strings.Cut(string(out), "\n")
		if strings.Contains(stderr.String(), "unmatched quote") || strings.Contains(stderr.String(), "too many words") {
			return
		}
		want := "\t"
		for _, word := range Split(line) {
			want += word.Text() + " "
		}
		require.Equal(t, strings.TrimRight(want, " "), strings.TrimRight(printed, " "))
	})
}
