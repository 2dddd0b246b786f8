package main

import (
	"context"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/internal/command"
	"github.com/platen-ingress/platen/internal/operator/cli"
	"github.com/platen-ingress/platen/internal/operator/helm/worker"
	"github.com/platen-ingress/platen/templating/gotemplate"
)

const example = "../../examples/manifest-templates"

func readFile(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

type result struct {
	status         int
	stdout, stderr string
}

func run(t *testing.T, stdin string, args ...string) result {
	return runContext(t.Context(), stdin, args...)
}

func runContext(ctx context.Context, stdin string, args ...string) result {
	var stdout, stderr strings.Builder
	root := cli.New(worker.Work)
	root.SetArgs(args)
	root.SetIn(strings.NewReader(stdin))
	root.SetOut(&stdout)
	root.SetErr(&stderr)
	status := command.Run(ctx, root)
	return result{status, stdout.String(), stderr.String()}
}

func (r result) manifests(t *testing.T) []gotemplate.Manifest {
	require.Equal(t, 0, r.status, r.stderr)
	manifests, err := gotemplate.Split("stdout", r.stdout)
	require.NoError(t, err)
	return manifests
}

func (r result) names(t *testing.T) (names []string) {
	for _, m := range r.manifests(t) {
		names = append(names, m.Name())
	}
	return names
}

func TestRenderTheExample(t *testing.T) {
	want := result{stdout: `---
# TemplateInstance default/shop
apiVersion: v1
data:
  address: shop.default:9000
  features: search,checkout
kind: ConfigMap
metadata:
  labels:
    team: retail
  name: shop-settings
  namespace: default
---
# TemplateInstance default/shop
apiVersion: v1
kind: Secret
metadata:
  name: shop-database
  namespace: default
stringData:
  url: postgres://shop:change-me@db/app
`}
	assert.Equal(t, want, run(t, "", "render", "-f", example))
	fromWindows := "\ufeff" + strings.ReplaceAll(readFile(t, example+"/template.yaml"), "\n", "\r\n")
	assert.Equal(t, want, run(t, fromWindows, "render", "-f", "-", "-f", example+"/instance.yaml"))
}

func TestRenderGivesOnlyNamespacedKindsANamespace(t *testing.T) {
	inputs := templateYAML("app", "", configMap("a", "x"), configMap("b, namespace: other", "x"),
		"{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: c}}",
		"{apiVersion: example.test/v1, kind: Widget, metadata: {name: d}}", strings.Replace(widgetCRD, "Namespaced", "Cluster", 1)) + instanceYAML("app", "")
	r := run(t, inputs, "render", "-f", "-")
	var namespaces []string
	for _, m := range r.manifests(t) {
		namespaces = append(namespaces, m.Namespace())
	}
	assert.Equal(t, []string{"default", "other", "", "", ""}, namespaces)
	assert.Contains(t, r.stderr, "warning: TemplateInstance default/app: ConfigMap other/b is outside namespace default")
	assert.Empty(t, run(t, inputs, "render", "-f", "-", "--trusted-namespace", "default").stderr)
}

func TestParameters(t *testing.T) {
	sources := secret("source", "plain") + "---\n" + configMap("source", `""`) + "  list: '[1]'\n"
	const object = "valueFrom: {objectFieldRef: {apiVersion: v1, kind: ConfigMap, namespace: default, "
	for _, c := range []struct{ declared, given, want, fault string }{
		{declared: "value: default", want: `"default"`},
		{declared: "value: default", given: "value: mine", want: `"mine"`},
		{declared: "value: {a: [1]}", want: `{"a":[1]}`},
		{want: `""`},
		{declared: "type: array", want: `[]`},
		{declared: "type: object", want: `{}`},
		{declared: "type: number", given: `value: "1e6"`, want: `1000000`},
		{declared: "type: bool", given: `value: "T"`, want: `true`},
		{declared: "type: string, value: 7", want: `"7"`},
		{declared: "type: number", given: "value: many", fault: "InvalidParameter"},
		{declared: "type: array", given: "valueFrom: {configMapKeyRef: {name: source, key: list}}", fault: "InvalidParameter"},
		{declared: "required: true, value: ignored", fault: "ParameterResolutionFailed"},
		{declared: "required: true, disableOverride: true", fault: "InvalidParameter"},
		{declared: "disableOverride: true", given: "value: x", fault: "OverrideNotAllowed"},
		{given: "value: x}, {name: q, value: x", fault: "does not declare it"},
		{given: "value: x, valueFrom: {secretKeyRef: {name: source, key: v}}", fault: "exactly one of value and valueFrom"},
		{given: "value: x, defaultValue: x", fault: "only with valueFrom"},
		{given: "valueFrom: {secretKeyRef: {name: source, key: v}}", want: `"plain"`},
		{given: "valueFrom: {secretKeyRef: {name: source, key: absent}}", fault: "ParameterResolutionFailed"},
		{given: "valueFrom: {secretKeyRef: {name: source, key: absent}}, defaultValue: d", want: `"d"`},
		{given: "valueFrom: {secretKeyRef: {name: source, key: v, namespace: other}}, defaultValue: d", want: `"d"`},
		{given: "valueFrom: {configMapKeyRef: {name: source, key: v}}, defaultValue: d", want: `""`},
		{given: object + "name: source, jsonPath: .data}}", want: `{"list":"[1]","v":""}`},
		{given: object + "name: source, jsonPath: .}}", want: `{"apiVersion":"v1","data":{"list":"[1]","v":""},"kind":"ConfigMap","metadata":{"name":"source","namespace":"default"}}`},
		{given: object + `jsonPath: ".items[*].metadata.name"}}`, want: `["source"]`},
		{given: object + `jsonPath: ".items[*].absent"}}`, fault: "matches nothing"},
		{given: object + `jsonPath: ".items[*].absent"}}, defaultValue: d`, want: `"d"`},
		{given: object + `name: source, jsonPath: "{.data}"}}, defaultValue: d`, fault: "no braces"},
		{given: object + "jsonPath: .items, namespaceSelector: {}}}", fault: "neither name nor namespace"},
	} {
		t.Run(c.declared+"|"+c.given, func(t *testing.T) {
			given := ""
			if c.given != "" {
				given = "parameters: [{name: p, " + c.given + "}]"
			}
			r := run(t, sources+templateYAML("app", "parameters: [{name: p, "+c.declared+"}]", configMap("a", "{{ toJson .parameters.p | quote }}"))+
				instanceYAML("app", given), "render", "-f", "-")
			if c.fault == "" {
				assert.Equal(t, map[string]any{"v": c.want}, r.manifests(t)[0]["data"])
				return
			}
			assert.Equal(t, 1, r.status)
			assert.Contains(t, r.stderr, c.fault)
		})
	}
}

func TestValidate(t *testing.T) {
	assert.Equal(t, result{0, `default/app-settings Valid=True ValidationSucceeded
default/app-settings ParametersValid=True AllParametersResolved
default/app-settings DryRunRendered=False DryRunSkipped
`, "default/app-settings: DryRunRendered: parameter \"password\" has no default\n"}, run(t, "", "validate", "-f", example))

	const fields = `fields: [{name: f, jsonPath: "{.data}"}]`
	for _, c := range []struct{ spec, source, line, message string }{
		{"", "{{ env `HOME` }}", "Valid=False ValidationFailed", `function "env" not defined`},
		{"", "{{ .parameters.p }}", "DryRunRendered=False RenderFailed", "gotemplate:1:15"},
		{"parameters: [{name: p, type: bool, value: 7}]", "#", "ParametersValid=False InvalidParameter", "not true or false"},
		{"sync: {mode: always}", "#", "Valid=False ValidationFailed", "not off, revert or strict"},
		{`sync: {ignoreFields: ["a["]}`, "#", "Valid=False ValidationFailed", "sync.ignoreFields"},
		{"targetNamespaces: {explicit: {}, selector: {}}", "#", "Valid=False ValidationFailed", "not both"},
		{"outputs: [{name: o, fromAll: {apiVersion: v1, kind: Secret}, " + fields + "}]", "#", "Valid=False ValidationFailed", "a Secret cannot"},
		{"outputs: [{name: o, from: {apiVersion: v1, kind: Pod, name: a}, forEach: [], " + fields + "}]", "#", "Valid=False ValidationFailed", "keyTemplate"},
	} {
		r := run(t, templateYAML("bad", c.spec, c.source)+templateYAML("good", "", "#"), "validate", "-f", "-")
		assert.Equal(t, 1, r.status, c.spec)
		assert.Contains(t, r.stdout, "default/bad "+c.line+"\n")
		assert.Contains(t, r.stdout, "default/good DryRunRendered=True RenderSucceeded\n")
		assert.Contains(t, r.stderr, c.message)
	}
}

func TestBadInput(t *testing.T) {
	good := templateYAML("good", "", configMap("a", "x")) + instanceYAML("good", "")
	many := "{{ range 2001 }}\n---\n" + configMap("c{{ . }}", "x") + "{{ end }}"
	for inputs, want := range map[string]string{
		"---\na: [":                                               "invalid YAML",
		instanceYAML("app", ""):                                   "Template default/app is not among the inputs",
		instanceYAML("app", "paramters: []"):                      `:6: unknown field "spec.paramters"`,
		templateYAML("app", "sync: {mode: off}", "#"):             `write "off" in quotes`,
		templateYAML("app", "", many) + instanceYAML("app", ""):   "more than 2000 objects",
		instanceYAML("app", "parameters: [{name: p, value: 80}]"): "put a number or a boolean in quotes",
	} {
		r := run(t, good+inputs, "render", "-f", "-")
		assert.Equal(t, 1, r.status, inputs)
		assert.Contains(t, r.stderr, want)
		assert.Empty(t, r.stdout)
	}
	for _, args := range [][]string{{"render"}, {"rendre"}, {"controller", "--workers=0"}, {"controller", "--log-level=loud"}} {
		assert.Equal(t, 2, run(t, "", args...).status, args)
	}
}

func TestCRDs(t *testing.T) {
	assert.Equal(t, []string{"templateinstances.templates.v2.stakater.com", "templates.templates.v2.stakater.com"}, run(t, "", "crds").names(t))
}
