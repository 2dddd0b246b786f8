package input

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/k8sstore"
	"github.com/platen-ingress/platen/k8sstore/files"
)

const (
	configHead = "---\napiVersion: haproxy-haptic.org/v1alpha1\nkind: HAProxyTemplateConfig\nmetadata: {name: c}\nspec:\n"
	ownConfig  = configHead + `  haproxyConfig: {template: main}
  watchedResources:
    services: {apiVersion: v1, resources: services, indexBy: [metadata.name]}
    cacti: {apiVersions: [example.org/v2, example.org/v1], resources: cacti, optional: true, indexBy: [metadata.name]}
`
	cactusCRD = `---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
spec:
  group: example.org
  names: {kind: Cactus, plural: cacti}
  versions:
  - name: v1
    schema: {openAPIV3Schema: {type: object, properties: {spikes: {type: integer, default: 7}}}}
`
	cactus = "---\n{apiVersion: example.org/v1, kind: Cactus, metadata: {name: saguaro}}\n"
)

func service(name string) string {
	return "---\n{apiVersion: v1, kind: Service, metadata: {name: " + name + "}}\n"
}

func load(t *testing.T, text string, opts Options) (*Inputs, error) {
	opts.Paths, opts.Stdin = []string{"-"}, strings.NewReader(text)
	return Load(t.Context(), opts)
}

func TestTheDefaultConfig(t *testing.T) {
	in, err := load(t, service("web"), Options{Class: "edge"})
	require.NoError(t, err)
	assert.True(t, in.Default)
	assert.Equal(t, 1, in.Stores["services"].Len())
	assert.NotNil(t, in.Schemas["services"])
	assert.Len(t, in.Readers(), len(in.Spec.WatchedResources))
	assert.Equal(t, "edge", in.Spec.TemplatingSettings.ExtraContext["ingressClass"].(map[string]any)["name"])
}

func TestBundledLibrariesBringTheirWatches(t *testing.T) {
	in, err := load(t, configHead+`  libraryRefs: [{name: base, revision: bundled}, {name: ssl, revision: bundled}, {name: ingress, revision: bundled}]
  watchedResources:
    ingresses: {apiVersion: networking.k8s.io/v1, resources: ingresses, labelSelector: mine, indexBy: [metadata.namespace, metadata.name]}
`, Options{})
	require.NoError(t, err)
	assert.False(t, in.Default)
	assert.Equal(t, map[string]bool{"base": true, "ssl": true, "ingress": true}, in.Bundled)
	assert.NotEmpty(t, in.Spec.HAProxyConfig.Template)
	assert.Contains(t, in.Stores, "services")
	assert.Equal(t, "mine", in.Spec.WatchedResources["ingresses"].LabelSelector)
}

func TestCRDsAmongTheInputs(t *testing.T) {
	in, err := load(t, cactus+ownConfig+cactusCRD, Options{})
	require.NoError(t, err)
	assert.Equal(t, "example.org/v1", in.Spec.WatchedResources["cacti"].APIVersion)
	assert.Contains(t, in.Stores["cacti"].Get(k8sstore.ID{Namespace: "default", Name: "saguaro"}).JSON(), `"spikes":7`)
}

func TestSchemaDirDecidesWhatIsServed(t *testing.T) {
	in, err := load(t, ownConfig, Options{})
	require.NoError(t, err)
	assert.Equal(t, "example.org/v2", in.Spec.WatchedResources["cacti"].APIVersion)
	assert.Nil(t, in.Schemas["cacti"])

	opts := Options{SchemaDir: t.TempDir()}
	in, err = load(t, ownConfig, opts)
	require.NoError(t, err)
	assert.Equal(t, []string{"cacti"}, in.DroppedWatches)

	required := strings.Replace(ownConfig, "optional: true,", "", 1) + "  podSelector: {matchLabels: {a: b}}\n"
	_, err = load(t, required, opts)
	require.NoError(t, err)
	_, err = load(t, required, Options{SchemaDir: opts.SchemaDir, ConfigOnly: true})
	assert.ErrorContains(t, err, "<stdin>: watchedResources.cacti: cacti is not served")

	require.NoError(t, os.WriteFile(filepath.Join(opts.SchemaDir, "crds.yaml"), []byte("resources: []\n"+cactusCRD), 0o600))
	in, err = load(t, ownConfig, opts)
	require.NoError(t, err)
	assert.NotNil(t, in.Schemas["cacti"])
}

func TestFaults(t *testing.T) {
	for _, c := range []struct {
		text string
		opts Options
		want string
	}{
		{ownConfig + ownConfig, Options{}, "<stdin>:11: a second HAProxyTemplateConfig; the inputs may hold one, and the first is at <stdin>:2"},
		{ownConfig, Options{Class: "a"}, "<stdin>:2: --class narrows only the default config"},
		{ownConfig, Options{ConfigOnly: true}, "<stdin>:5: spec.podSelector.matchLabels: needs at least one label"},
		{ownConfig, Options{SchemaDir: "absent"}, "--schema-dir: absent: no such file or directory"},
		{strings.Replace(ownConfig, "HAProxy", "Haproxy", 1), Options{}, `<stdin>:3: unknown kind "HaproxyTemplateConfig"; did you mean "HAProxyTemplateConfig"?`},
		{configHead + "  libraryRefs: [{name: bsae, revision: bundled}]", Options{}, `<stdin>:6: spec.libraryRefs[0].name: "bsae" is not one of the bundled libraries`},
		{configHead + "  libraryRefs: [{name: mine, revision: v1}]", Options{}, `<stdin>:6: spec.libraryRefs[0]: there is no HAProxyTemplateLibrary "mine"`},
	} {
		_, err := load(t, c.text, c.opts)
		assert.ErrorContains(t, err, c.want)
	}
}

func TestWhateverIsWrongKeepsItsLastGoodContent(t *testing.T) {
	l, err := newLoader(t.Context(), Options{})
	require.NoError(t, err)
	change := func(path, text string) (*Inputs, error) {
		f, err := files.Parse(path, []byte(text))
		require.NoError(t, err)
		return l.apply(files.Update{Changed: []*files.File{f}})
	}
	services := func(in *Inputs) string {
		objects, _ := in.Stores["services"].List(t.Context())
		var names []string
		for _, o := range objects {
			names = append(names, o.Name())
		}
		return fmt.Sprint(names)
	}

	in, err := l.apply(files.Update{Broken: errors.New("config.yaml is broken")})
	assert.Error(t, err)
	assert.Nil(t, in, "the default must not stand in for a config that cannot be read")

	first, err := change("config", ownConfig+service("a"))
	require.NoError(t, err)
	in, err = change("config", ownConfig+service("b"))
	require.NoError(t, err)
	assert.Same(t, first.Resolution, in.Resolution, "only an object changed")

	change("objects", service("c"))
	in, err = change("objects", service("[d]"))
	assert.ErrorContains(t, err, "objects:2: Service: metadata.name: must be of type string")
	assert.Equal(t, "[b c]", services(in))

	in, err = change("config", ownConfig+"  logging: {level: loud}\n"+service("e"))
	assert.ErrorContains(t, err, "LOUD")
	assert.ErrorContains(t, err, "objects:2")
	assert.Same(t, first.Resolution, in.Resolution)
	assert.Equal(t, "[c e]", services(in))

	in, err = change("config", ownConfig+"  logging: {level: debug}\n")
	assert.NotContains(t, err.Error(), "LOUD")
	assert.NotSame(t, first.Resolution, in.Resolution)
	assert.Equal(t, "[c]", services(in))

	in, err = l.apply(files.Update{Removed: []string{"objects"}})
	require.NoError(t, err)
	assert.Equal(t, "[]", services(in))
}

func TestFollowEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	calls := 0
	require.NoError(t, Follow(ctx, Options{Paths: []string{"-"}, Stdin: strings.NewReader(ownConfig + service("a"))}, func(in *Inputs, err error) {
		defer cancel()
		calls++
		require.NoError(t, err)
		assert.Equal(t, 1, in.Stores["services"].Len())
	}))
	assert.Equal(t, 1, calls)
}

func TestEmptyInputsAreWarnedOf(t *testing.T) {
	in, err := load(t, "", Options{})
	require.NoError(t, err)
	assert.EqualError(t, errors.Join(in.Warnings...), "<stdin>: holds no objects")

	in, err = Load(t.Context(), Options{Paths: []string{t.TempDir()}})
	require.NoError(t, err)
	assert.ErrorContains(t, errors.Join(in.Warnings...), "no *.yaml, *.yml or *.json file in")
}

func TestWatchesThatStayEmptyAreWarnedOf(t *testing.T) {
	const slices = "apiVersion: discovery.k8s.io/v1, resources: endpointslices, "
	for watch, want := range map[string]string{
		slices + `indexBy: [metadata.nmae]`:                                                                                       `w.indexBy[0]: matches no object, since there is no field metadata.nmae; did you mean "name"?`,
		slices + `indexBy: [metadata.labels.kubernetes.io/service-name]`:                                                          `a dot within a key is written \.`,
		slices + `indexBy: [metadata.name], fieldSelector: "adressType != IPv4"`:                                                  `w.fieldSelector: matches no object`,
		slices + `indexBy: ['metadata.labels.a\.b/c', 'ports[0].port', 'endpoints[*].zone'], fieldSelector: "addressType = IPv4"`: "",
		`apiVersion: v1, resources: service, indexBy: [metadata.name]`:                                                            "did you mean services in v1?",
		`apiVersion: v1, resources: ingresses, indexBy: [metadata.name]`:                                                          "did you mean ingresses in networking.k8s.io/v1?",
		`apiVersion: serving.knative.dev/v1, resources: services, indexBy: [spec.anything]`:                                       "",
		`apiVersion: v1, resources: nodes, indexBy: [metadata.name]`:                                                              "",
	} {
		in, err := load(t, configHead+"  haproxyConfig: {template: main}\n  watchedResources: {w: {"+watch+"}}", Options{})
		require.NoError(t, err)
		if want == "" {
			assert.Empty(t, in.Warnings, watch)
		} else if assert.Len(t, in.Warnings, 1, watch) {
			assert.ErrorContains(t, in.Warnings[0], want)
			assert.ErrorContains(t, in.Warnings[0], "<stdin>:7: ")
		}
	}
}
