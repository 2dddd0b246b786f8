package merge_test

import (
	"errors"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/k8sstore/schema"
	"github.com/platen-ingress/platen/merge"
)

func TestResolve(t *testing.T) {
	spec, _, err := assemble(t, mainTemplate+`
watchedResources:
  routes:
    apiVersions: [gateway.networking.k8s.io/v9, gateway.networking.k8s.io/v1beta1, gateway.networking.k8s.io/v1]
    resources: httproutes
    indexBy: [metadata.name]
  widgets: {apiVersion: example.org/v1, resources: widgets, optional: true, indexBy: [metadata.name]}
templateSnippets:
  kept: {template: x, requires: [routes]}
  stripped: {template: x, requires: [routes, widgets]}
validationTests:
  _global: {requires: [widgets], fixtures: {routes: [{}], widgets: [{}]}}
  kept: {requiresFields: [routes.spec.rules.retry], assertions: &a [{type: deterministic}]}
  no-field: {requiresFields: [routes.spec.rules.nonsense], assertions: *a}
  no-watch: {requiresFields: [widgets.spec], assertions: *a}
`)
	require.NoError(t, err)
	before := toJSON(t, spec)

	r, err := merge.Resolve(spec, func(apiVersion, resources string) (*schema.Schema, bool, error) {
		s := schema.Embedded().ByPlural(apiVersion, resources).Schema()
		return s, s != nil, nil
	})
	require.NoError(t, err)
	assert.Equal(t, "gateway.networking.k8s.io/v1beta1", r.Spec.WatchedResources["routes"].APIVersion)
	assert.Len(t, r.Spec.WatchedResources, 1)
	assert.NotNil(t, r.Schemas["routes"])
	assert.Equal(t, []string{"widgets"}, r.DroppedWatches)
	assert.Equal(t, []string{"kept"}, slices.Collect(maps.Keys(r.Spec.TemplateSnippets)))
	assert.Equal(t, []string{"_global", "kept"}, slices.Sorted(maps.Keys(r.Spec.ValidationTests)))
	assert.Equal(t, []string{"routes"}, slices.Collect(maps.Keys(r.Spec.ValidationTests["_global"].Fixtures)))
	assert.Equal(t, map[string]string{
		"no-field": "requires the field routes.spec.rules.nonsense, which gateway.networking.k8s.io/v1beta1 lacks",
		"no-watch": "requires widgets, which is not served",
	}, r.StrippedTests)
	assert.Equal(t, before, toJSON(t, spec))

	r, err = merge.Resolve(spec, func(string, string) (*schema.Schema, bool, error) { return nil, true, nil })
	require.NoError(t, err)
	assert.Empty(t, r.StrippedTests, "without a schema no field is known to be missing")

	_, err = merge.Resolve(spec, func(string, string) (*schema.Schema, bool, error) { return nil, false, nil })
	assert.ErrorIs(t, err, merge.ErrNotServed)
	assert.ErrorContains(t, err, "watchedResources.routes: httproutes is not served")

	down := errors.New("discovery is down")
	_, err = merge.Resolve(spec, func(_, resources string) (*schema.Schema, bool, error) {
		if resources == "widgets" {
			return nil, false, down
		}
		return nil, true, nil
	})
	assert.ErrorIs(t, err, down, "an error is not absence, even for an optional watch")
}
