package postprocess_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/templating/postprocess"
)

func Example() {
	reindent, _ := postprocess.NewRegexReplace(`^[ \t]+`, "  ")
	text, _ := reindent.Apply("backend shop\n        balance first\n")
	fmt.Print(text)
	// Output:
	// backend shop
	//   balance first
}

func TestApply(t *testing.T) {
	for _, tc := range []struct{ pattern, replacement, text, want string }{
		{`^`, "# ", "a\nb\n", "# a\n# b\n"},
		{`$`, ";", "a\r\nb", "a;\r\nb;"},
		{`\s+`, "_", "a b\n\nc\n", "a_b\n\nc\n"},
		{`a\nb`, "x", "a\nb", "a\nb"},
		{`(\w+)=(?P<v>\w+)`, "${v}=$1", "a=b c=d", "b=a d=c"},
		{`^`, "x", "", ""},
	} {
		r, err := postprocess.NewRegexReplace(tc.pattern, tc.replacement)
		require.NoError(t, err)
		got, err := r.Apply(tc.text)
		require.NoError(t, err)
		assert.Equal(t, tc.want, got, tc.pattern)
	}
}

func TestRefusals(t *testing.T) {
	for _, pattern := range []string{"", "(", `(?=a)`} {
		_, err := postprocess.NewRegexReplace(pattern, "")
		require.ErrorContains(t, err, "regex_replace:", pattern)
	}
	r, err := postprocess.NewRegexReplace(".+", strings.Repeat("$0", 1<<16))
	require.NoError(t, err)
	_, err = r.Apply(strings.Repeat("a", 1<<16))
	require.ErrorContains(t, err, "longer than")
}
