package suite_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/k8sstore"
	"github.com/platen-ingress/platen/merge"
	"github.com/platen-ingress/platen/templating"
	"github.com/platen-ingress/platen/templating/postprocess"
	"github.com/platen-ingress/platen/templating/render"
	"github.com/platen-ingress/platen/templating/suite"
)

func errorOf[T any](_ T, err error) error { return err }

func lastOf[T, U any](_ T, _ U, err error) error { return err }

// This package imports every step from a config to a test report.
func TestNilArgumentsAndZeroValuesAreErrors(t *testing.T) {
	ctx, in := t.Context(), render.Input{}
	for want, errs := range map[string][]error{
		"no spec":            {errorOf(render.New(nil, render.Options{}))},
		"needs a spec":       {errorOf(merge.Resolve(nil, nil)), errorOf(merge.Resolve(new(merge.Spec), nil))},
		"need a renderer":    {errorOf(suite.Run(ctx, nil, nil, suite.Options{}))},
		"no pattern":         {errorOf(new(postprocess.RegexReplace).Apply("a"))},
		"limit is negative":  {errorOf(templating.Compile(nil, templating.Options{Limits: templating.Limits{Output: -1}}))},
		"libraries is nil":   {lastOf(merge.Assemble(nil, nil)), lastOf(merge.Assemble(new(merge.Config), []*merge.Library{nil}))},
		"the objects is nil": {errorOf(k8sstore.Overlay(nil, k8sstore.Options{}))},
		"not made by New": {
			errorOf(new(render.Renderer).Render(ctx, in)), lastOf(new(render.Renderer).Trace(ctx, in)),
			errorOf(new(render.Renderer).NewSession().Render(ctx, in)), errorOf(new(render.Session).Preview(ctx, in)),
			errorOf(new(k8sstore.Snapshot).Fetch(ctx, "a")),
		},
		"not made by Compile": {
			errorOf(new(templating.Program).Render(ctx, templating.Input{})),
			lastOf(new(templating.Program).NewSession().Render(ctx, templating.Input{})),
		},
	} {
		for _, err := range errs {
			assert.ErrorContains(t, err, want)
		}
	}
	assert.Empty(t, templating.Describe(nil))
}

func TestNilSnapshotsAndObjectsAreEmpty(t *testing.T) {
	spec := &merge.Spec{
		WatchedResources: map[string]merge.Watch{"a": {APIVersion: "v1", Resources: "services", IndexBy: []string{"metadata.name"}}},
		HAProxyConfig:    merge.Template{Template: "{{ len(resources.a.List()) }}"},
	}
	renderer, err := render.New(spec, render.Options{})
	require.NoError(t, err)
	empty, err := k8sstore.New(spec.StoreOptions("a"))
	require.NoError(t, err)
	for _, store := range []*k8sstore.Snapshot{nil, empty.With(nil), empty.Replace(nil)} {
		out, err := renderer.Render(t.Context(), render.Input{Stores: map[string]k8sstore.Reader{"a": store}})
		require.NoError(t, err)
		assert.Equal(t, "0", out.Config.String())
	}
}
