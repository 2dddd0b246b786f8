package cfgline

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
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
