package merge_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"dario.cat/mergo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/merge"
)

const mainTemplate = "haproxyConfig: {template: main}\n"

// assemble merges bare specs. The libraries are named a, b and so on.
func assemble(t *testing.T, config string, libraries ...string) (*merge.Spec, []merge.Override, error) {
	t.Helper()
	c, err := merge.DecodeConfig("config.yaml", []byte(config))
	require.NoError(t, err)
	var available []*merge.Library
	for i, text := range libraries {
		name := string(rune('a' + i))
		l, err := merge.DecodeLibrary(name+".yaml", []byte(text+"\nrevision: 1"))
		require.NoError(t, err)
		l.Metadata.Name = name
		available = append([]*merge.Library{l}, available...) // only libraryRefs gives the order
		c.Spec.LibraryRefs = append(c.Spec.LibraryRefs, merge.LibraryRef{Name: name, Revision: "1"})
	}
	before := toJSON(t, []any{c, available})
	merged, overrides, err := merge.Assemble(c, available)
	require.Equal(t, before, toJSON(t, []any{c, available}), "Assemble changed its arguments")
	if err != nil {
		return nil, nil, err
	}
	return &merged.Spec, overrides, nil
}

func toJSON(t *testing.T, v any) string {
	t.Helper()
	data, err := json.Marshal(v)
	require.NoError(t, err)
	return string(data)
}

func TestDecodeReportsEveryFault(t *testing.T) {
	_, err := merge.DecodeConfig("c.yaml", []byte(`apiVersion: haproxy-haptic.org/v1
kind: HAProxyTemplateConfig
metadata: {name: c, resourceVersion: "7", lables: {}}
status: {anything: 1}
spec:
  templateSnipets: {}
  maps:
    a.map: {template: x, ordered: maybe}
`))
	assert.EqualError(t, err, `c.yaml:1: apiVersion: must be haproxy-haptic.org/v1alpha1
c.yaml:3: metadata: unknown field "lables"; did you mean "labels"?
c.yaml:6: spec: unknown field "templateSnipets"; did you mean "templateSnippets"?
c.yaml:8: spec.maps.a.map.ordered: must be a boolean, not a string`)
	assert.ErrorAs(t, err, new(*merge.Error))

	_, err = merge.DecodeLibrary("l.yaml", []byte("revision: 1\nwatchedResources: {}"))
	assert.ErrorContains(t, err, `l.yaml:2: spec: unknown field "watchedResources"`)
}

func TestDefaults(t *testing.T) {
	spec, _, err := assemble(t, mainTemplate+`
watchedResources:
  a: {apiVersion: v1, resources: pods, indexBy: [metadata.name]}
  b: {apiVersion: v1, resources: pods, indexBy: [metadata.name], debounceInterval: 0}
validators: [{name: v, socketPath: /v.sock, files: ["general/*"]}]`)
	require.NoError(t, err)
	assert.Equal(t, 100*time.Millisecond, spec.WatchedResources["a"].DebounceInterval.Value())
	assert.Zero(t, spec.WatchedResources["b"].DebounceInterval.Value())
	assert.Equal(t, 5000, spec.Validators[0].TimeoutMs)
	assert.Equal(t, "/etc/haproxy/ssl", spec.Dataplane.SSLCertsDir)
	assert.True(t, spec.Controller.LeaderElection.IsEnabled())

	again, _, err := assemble(t, toJSON(t, spec))
	require.NoError(t, err)
	assert.Equal(t, toJSON(t, spec), toJSON(t, again), "a merged spec is a config of its own")
}

func TestOnlyTheConfigMayReplaceATemplate(t *testing.T) {
	const library = mainTemplate + "maps: {m: {template: old, ordered: false, postProcessing: [{type: template, params: {source: x}}]}}"
	spec, overrides, err := assemble(t, "haproxyConfig: {template: mine}\nmaps: {m: {template: new}}", library, "files: {m: {template: f}}")
	require.NoError(t, err)
	assert.Equal(t, merge.Map{Template: "new"}, spec.Maps["m"])
	assert.Equal(t, "mine", spec.HAProxyConfig.Template)
	assert.Equal(t, "f", spec.Files["m"].Template)
	assert.Equal(t, []merge.Override{{Field: "haproxyConfig", Library: "a"}, {Field: "maps.m", Library: "a"}}, overrides)

	_, _, err = assemble(t, "maps: {m: {template: new}}", library, library)
	assert.EqualError(t, err, `b.yaml:1: spec.haproxyConfig: defined by both library "a" and library "b"; only the config may replace it
b.yaml:2: spec.maps.m: defined by both library "a" and library "b"; only the config may replace it`)

	const test = "validationTests: {t: {assertions: [{type: haproxy_valid}]}}"
	_, _, err = assemble(t, test, mainTemplate+test)
	assert.ErrorContains(t, err, "spec.validationTests.t: defined by both HAProxyTemplateLibrary a and HAProxyTemplateConfig")
}

func TestLibraryRefs(t *testing.T) {
	library := func(namespace, name string) *merge.Library {
		return &merge.Library{Metadata: merge.Metadata{Namespace: namespace, Name: name}, Spec: merge.LibrarySpec{Revision: "1"}}
	}
	config := &merge.Config{Metadata: merge.Metadata{Namespace: "ns", Name: "c"}, Spec: merge.Spec{LibraryRefs: []merge.LibraryRef{
		{Name: "base", Revision: "2"}, {Name: "elsewhere", Revision: "1"}, {Name: "bsae", Revision: "1"}, {Name: "base", Revision: "1"},
	}}}
	_, _, err := merge.Assemble(config, []*merge.Library{library("ns", "base"), library("other", "elsewhere")})
	assert.ErrorIs(t, err, merge.ErrLibraryUnavailable)
	assert.EqualError(t, err, `HAProxyTemplateConfig c: spec.libraryRefs[0]: library "base" has revision "1", not "2"
HAProxyTemplateConfig c: spec.libraryRefs[1]: there is no HAProxyTemplateLibrary "elsewhere" in namespace "ns"; the one in "other" must move to the config's namespace
HAProxyTemplateConfig c: spec.libraryRefs[2]: there is no HAProxyTemplateLibrary "bsae" in namespace "ns"; did you mean "base"?
HAProxyTemplateConfig c: spec.libraryRefs[3]: library "base" is listed twice`)
}

func TestContexts(t *testing.T) {
	spec, _, err := assemble(t,
		"templatingSettings: {extraContext: {m: {x: 0}, real: 1}, testExtraContext: {m: {z: 3}, r: {__replace__: true, new: 1}}}",
		mainTemplate+"templatingSettings: {extraContext: {m: {x: 1, w: 1}, l: [1, 2], r: {old: 1}}}",
		"templatingSettings: {extraContext: {m: {w: false}, l: [3]}}")
	require.NoError(t, err)
	assert.JSONEq(t, `{"m":{"x":0,"w":false},"l":[3],"r":{"old":1},"real":1}`, toJSON(t, spec.TemplatingSettings.ExtraContext))
	assert.JSONEq(t, `{"m":{"x":1,"w":false,"z":3},"l":[3],"r":{"new":1}}`, toJSON(t, spec.TemplatingSettings.TestExtraContext))
	assert.Equal(t, 1, spec.TemplatingSettings.ExtraContext["real"])
}

// mergo is what Helm's mustMergeOverwrite calls.
func TestContextsMergeAsInHelm(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	var randomMap func(depth int) string
	randomMap = func(depth int) string {
		var members []string
		for _, key := range random.Perm(4)[:random.IntN(4)] {
			value := []string{"0", "1", `""`, `"s"`, "false", "true", "null", "[]", "[1]"}[random.IntN(9)]
			if depth < 2 && random.IntN(2) == 0 {
				value = randomMap(depth + 1)
			}
			members = append(members, fmt.Sprintf(`"%d":%s`, key, value))
		}
		return "{" + strings.Join(members, ",") + "}"
	}
	for range 500 {
		lower, upper := randomMap(0), randomMap(0)
		spec, _, err := assemble(t, mainTemplate+"templatingSettings: {extraContext: "+upper+"}", "templatingSettings: {extraContext: "+lower+"}")
		require.NoError(t, err)
		var want, over map[string]any
		require.NoError(t, json.Unmarshal([]byte(lower), &want))
		require.NoError(t, json.Unmarshal([]byte(upper), &over))
		require.NoError(t, mergo.MergeWithOverwrite(&want, over))
		require.Equal(t, toJSON(t, want), toJSON(t, spec.TemplatingSettings.ExtraContext), "%s under %s", lower, upper)
	}
}

func TestGlobalAccumulates(t *testing.T) {
	const watches = mainTemplate + "watchedResources: {w: {apiVersion: v1, resources: pods, indexBy: [a]}}\n"
	global := func(body string) string { return "validationTests: {_global: {" + body + "}}" }
	spec, _, err := assemble(t,
		watches+global("description: second, fixtures: {w: [{id: 2}]}, requires: [w], extraContext: {a: {b: 1}, c: 2}, httpResources: [{url: v}]"),
		global("description: first, fixtures: {w: [{id: 1}]}, requires: [w], extraContext: {a: {b: 1}}, httpResources: [{url: u}], minHAProxyVersion: 3.0"))
	require.NoError(t, err)
	assert.JSONEq(t, `{"description":"first","fixtures":{"w":[{"id":1},{"id":2}]},"requires":["w"],"extraContext":{"a":{"b":1},"c":2},
		"httpResources":[{"url":"u"},{"url":"v"}],"minHAProxyVersion":"3.0"}`, toJSON(t, spec.ValidationTests[merge.GlobalTest]))

	for field, values := range map[string][2]string{
		"extraContext": {"{a: {b: 1}}", "{a: {c: 1}}"}, "currentFiles": {"{f: x}", "{f: z}"}, "minHAProxyVersion": {"3.0", "3.2"},
	} {
		_, _, err := assemble(t, watches+global(field+": "+values[0]), global(field+": "+values[1]))
		assert.ErrorContains(t, err, "_global."+field)
		assert.ErrorContains(t, err, "give different values")
	}
}

func TestValidation(t *testing.T) {
	watch := func(fields string) string {
		return "watchedResources: {w: {apiVersion: v1, resources: pods, indexBy: [spec.a], " + fields + "}}"
	}
	assertion := func(body string) string { return "validationTests: {t: {assertions: [{" + body + "}]}}" }
	for spec, want := range map[string]string{
		"templateSnippets: {s: {template: ''}}":                                    "templateSnippets.s.template: is required",
		"templateSnippets: {s: {template: x, incremental: {}}}":                    "templateSnippets.s.incremental: is not needed",
		"templateSnippets: {s: {template: x, requires: [w]}}":                      `templateSnippets.s.requires[0]: "w" is not in watchedResources`,
		"maps: {../m: {template: x}}":                                              `maps.../m: "../m" is not a file name`,
		"files: {f: {template: x, postProcessing: [{type: regex}]}}":               `files.f.postProcessing[0].type: "regex" is not one of`,
		"files: {f: {template: x, postProcessing: [{type: template}]}}":            "files.f.postProcessing[0].params.source: is required",
		"k8sResources: {r: {template: x, createOnlyFields: [a..b]}}":               "k8sResources.r.createOnlyFields[0]",
		"templatingSettings: {engine: jinja}":                                      `templatingSettings.engine: "jinja" is not one of scriggo`,
		"logging: {level: loud}":                                                   `logging.level: "LOUD" is not one of`,
		"dataplane: {syncTimeout: 5}":                                              `dataplane.syncTimeout: "5" is not a duration`,
		"dataplane: {minDeploymentInterval: 2m}":                                   "dataplane.minDeploymentInterval: must be at most 1m0s",
		"dataplane: {port: 70000}":                                                 "dataplane.port: must be from 1 to 65535",
		"dataplane: {mapsDir: maps}":                                               `dataplane.mapsDir: "maps" is not an absolute path`,
		"controller: {leaderElection: {renewDeadline: 30s}}":                       "controller.leaderElection: needs leaseDuration (30s) > renewDeadline (30s)",
		"validators: [{name: v, socketPath: /s, files: ['[']}]":                    `validators[0].files[0]: "[" is not a valid glob`,
		"watchedResourcesIgnoreFields: ['a[']\n" + watch(""):                       "watchedResourcesIgnoreFields[0]: invalid path",
		"watchedResources: {w: {apiVersion: v1, resources: pods}}":                 "watchedResources.w.indexBy: needs at least one path",
		"watchedResources: {w: {apiVersion: v1, resources: Pod, indexBy: [a]}}":    "watchedResources.w.resources",
		watch("") + "\nwatchedResourcesIgnoreFields: [spec]":                       "watchedResources.w.indexBy: spec would cut the indexed field spec.a",
		watch("apiVersions: [v1]"):                                                 "watchedResources.w: needs exactly one",
		watch("store: ondemand"):                                                   `watchedResources.w.store: "ondemand" is not one of full, on-demand; did you mean "on-demand"?`,
		watch("labelSelector: 'a b'"):                                              "watchedResources.w.labelSelector: cannot read",
		watch("namespaces: [a]"):                                                   "watchedResources.w.indexBy[0]: must be metadata.namespace",
		"validationTests: {t: {}}":                                                 "validationTests.t.assertions: needs at least one",
		"validationTests: {_global: {useDeploymentWatchScopes: true}}":             "validationTests._global.useDeploymentWatchScopes",
		"validationTests: {_global: {requiresFields: [w.a]}}":                      `validationTests._global.requiresFields[0]: "w" is not in`,
		assertion("type: contain"):                                                 `validationTests.t.assertions[0].type: "contain"`,
		assertion("type: contains, pattern: '('"):                                  "validationTests.t.assertions[0].pattern: error parsing regexp",
		assertion("type: match_count, pattern: a, expected: many"):                 `validationTests.t.assertions[0].expected: "many" is not a count`,
		assertion("type: http, request: {url: 'http://example.org/'}, expect: {}"): "validationTests.t.assertions[0].expect: needs",
	} {
		_, _, err := assemble(t, mainTemplate+spec)
		require.ErrorContains(t, err, "config.yaml:2: spec."+want)
		assert.NotContains(t, err.Error(), "\n", "one fault gives one error")
	}
	_, _, err := assemble(t, "maps: {}")
	assert.EqualError(t, err, "config.yaml:1: spec.haproxyConfig: is required, here or in a library")
}

func TestCheckDeployable(t *testing.T) {
	assert.EqualError(t, (&merge.Config{Metadata: merge.Metadata{Name: "c"}}).CheckDeployable(),
		"HAProxyTemplateConfig c: spec.podSelector.matchLabels: needs at least one label\nHAProxyTemplateConfig c: spec.watchedResources: needs at least one entry")
}
