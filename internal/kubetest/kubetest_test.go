package kubetest_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/internal/kubetest"
)

func TestObjectsSurviveARestart(t *testing.T) {
	c := kubetest.Start(t, kubetest.Options{})
	_, err := c.Kubectl(t.Context(), "", "create", "configmap", "kept", "--from-literal=colour=red")
	require.NoError(t, err)

	require.NoError(t, c.RestartAPIServer(t.Context()))
	got, err := c.Kubectl(t.Context(), "", "get", "configmap", "kept", "-o", "jsonpath={.data.colour}")
	require.NoError(t, err)
	require.Equal(t, "red", got)
}

func TestMissingPrograms(t *testing.T) {
	t.Setenv("PLATEN_CACHE", t.TempDir())
	_, err := kubetest.Launch(t.Context(), kubetest.Options{})
	require.ErrorIs(t, err, kubetest.ErrNotInstalled)
}
