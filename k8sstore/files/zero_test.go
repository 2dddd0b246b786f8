package files_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/k8sstore/files"
	"github.com/platen-ingress/platen/merge"
)

func TestNilArguments(t *testing.T) {
	require.ErrorContains(t, files.Follow(t.Context(), nil, nil, nil), "needs a function")
	require.ErrorContains(t, files.Walk(t.Context(), ".", nil), "needs a function")
	_, err := files.NewStores(nil, nil)
	require.ErrorContains(t, err, "no spec")

	watch := merge.Watch{APIVersion: "v1", Resources: "services", IndexBy: []string{"metadata.name"}}
	stores, err := files.NewStores(&merge.Spec{WatchedResources: map[string]merge.Watch{"services": watch}}, nil)
	require.NoError(t, err)
	_, err = stores.Put(nil)
	require.Error(t, err)
	file, err := files.Parse("a.yaml", []byte("{apiVersion: v1, kind: Service, metadata: {name: a}}"))
	require.NoError(t, err)
	_, err = stores.Put(file)
	require.NoError(t, err)
	assert.Equal(t, 1, stores.Snapshots()["services"].Len())
}
