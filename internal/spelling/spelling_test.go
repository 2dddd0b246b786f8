package spelling

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestNearest(t *testing.T) {
	names := slices.Values([]string{"maps", "files", "haproxyConfig", "templateSnippets", "mops"})
	for name, want := range map[string]string{
		"map": "maps", "mpas": "maps", "mips": "maps", "HAProxyConfig": "haproxyConfig",
		"templateSnipets": "templateSnippets", "banana": "", "": "",
	} {
		assert.Equal(t, want, Nearest(name, names), name)
	}
	assert.Equal(t, `; did you mean "files"?`, Hint("file", names))
	assert.Empty(t, Hint("banana", names))
	assert.Empty(t, Hint("a", slices.Values([]string{"b"})))
}
