package funcs

import (
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestQuoteConfig(t *testing.T) {
	for text, want := range map[string]string{
		"/etc/haproxy": "/etc/haproxy",
		"":             "''",
		`a #b $C \n "`: `'a #b $C \n "'`,
		"it's $A":      `"it's \x24A"`,
		"a\nb\"\\":     `"a\x0ab\x22\x5c"`,
		"a\x00":        `"a\xef\xbf\xbd"`,
	} {
		assert.Equal(t, want, quoteConfig(text))
	}
	assert.Equal(t, "'100%% %%[src]'", quoteFormat("100% %[src]"))
}

func FuzzQuoting(f *testing.F) {
	f.Add("a b\n#'\"$%+|,:{}\xff")
	f.Fuzz(func(t *testing.T, text string) {
		require.Regexp(t, `^([\w.~/:@=+,-]+|'[ -&(-~]*'|"([ !#%-\[\]-~]|\\x[0-9a-f]{2})+")$`, quoteConfig(text))
		escaped := escapeMap(text)
		require.Regexp(t, `^[\w.~/=@*%-]*$`, escaped)
		decoded, err := url.QueryUnescape(escaped)
		require.NoError(t, err)
		require.Equal(t, text, decoded)
	})
}
