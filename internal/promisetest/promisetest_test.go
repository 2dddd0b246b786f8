package promisetest

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRecordingAddsButNeverForgives(t *testing.T) {
	path := filepath.Join(t.TempDir(), "list.txt")
	require.NoError(t, os.WriteFile(path, []byte("a\nc\n"), 0o600))
	assert.Empty(t, compare(path, []string{"c", "a"}, false))
	assert.Len(t, compare(path, []string{"a", "b"}, false), 2)

	assert.Equal(t, []string{"promised, but gone or changed: c"}, compare(path, []string{"a", "b"}, true))
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, "a\nb\nc\n", string(text))
}
