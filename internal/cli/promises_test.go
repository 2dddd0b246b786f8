package cli

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/internal/promisetest"
)

func TestPromisedCommands(t *testing.T) {
	promisetest.Keep(t, "platen", promisetest.Commands(newRootCommand()))
}

func TestStoredResourcesStillLoadAndPass(t *testing.T) {
	stored, err := os.ReadFile("testdata/v1alpha1.yaml")
	require.NoError(t, err)
	stdout, stderr, status := runValidate(t, string(stored))
	assert.Zero(t, status, stdout+stderr)
	assert.Contains(t, stdout, "Tests: 2 passed, 0 failed")
}
