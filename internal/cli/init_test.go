package cli

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestInitWritesTheDefaultAndReplacesNothing(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "my folder")
	stdout, stderr, status := runPlaten(t, "", "init", dir)
	require.Equal(t, 0, status, stderr)
	assert.Contains(t, stdout, "platen serve -f '"+dir+"' ")

	const quickstart = "../../examples/quickstart"
	stdout, stderr, _ = runPlaten(t, "", "diff", "-f", quickstart, "--to", quickstart, "--to", dir)
	assert.Equal(t, "plan: none\n", stdout)
	assert.Empty(t, stderr)
	stdout, _, _ = runPlaten(t, "", "__complete", "validate", "-f", dir, "--test", "")
	assert.Contains(t, stdout, "\nteam-header\n")

	config := filepath.Join(dir, "config.yaml")
	require.NoError(t, os.WriteFile(config, []byte("mine"), 0o600))
	_, stderr, status = runPlaten(t, "", "init", dir)
	assert.Equal(t, 1, status)
	assert.Contains(t, stderr, "exists already")
	kept, _ := os.ReadFile(config)
	assert.Equal(t, "mine", string(kept))
}
