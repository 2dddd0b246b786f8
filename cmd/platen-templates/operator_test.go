package main

import (
	"encoding/base64"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/internal/operator/api"
)

const (
	trustedNamespace = "platform"
	// canary is the value of Secrets, which no status and no log line may hold.
	canary      = "hunter2-canary"
	shortCanary = "zq-7"
)

const chartValues = `
trustedNamespaces: [` + trustedNamespace + `]
logLevel: debug
rbac:
  impersonate: true
  additionalRules:
    - apiGroups: ["", apiextensions.k8s.io, example.test]
      resources: [services, namespaces, customresourcedefinitions, widgets]
      verbs: [get, list, watch, create, patch, delete]
`

// TestOperator runs one operator, as the chart would, and each scenario in namespaces of its own.
func TestOperator(t *testing.T) {
	in := install(t, chartValues)
	g := in.newGateway(t, func(string) {})
	p := in.startPod(t, g, "--plain-http", "--log-level", "debug")
	t.Cleanup(func() {
		assert.NotEmpty(t, g.statuses.String())
		leak := regexp.MustCompile("(?i)(" + canary + "|" + shortCanary + "|" + base64.RawStdEncoding.EncodeToString([]byte(canary)) + ").{0,200}")
		assert.Empty(t, leak.FindString(g.statuses.String()+p.log.String()))
	})
	for name, scenario := range map[string]func(*space){
		"secrets stay secret":       secretsStaySecret,
		"lifecycle":                 lifecycle,
		"template data":             templateData,
		"template validation":       templateValidation,
		"faults change nothing":     faultsChangeNothing,
		"deletion policies":         deletionPolicies,
		"deletion waits":            deletionWaits,
		"sync off":                  syncOff,
		"sync revert":               syncRevert,
		"sync strict":               syncStrict,
		"sources are followed":      sourcesAreFollowed,
		"outputs":                   outputs,
		"target namespaces":         targetNamespaces,
		"tenants are confined":      tenantsAreConfined,
		"nothing is adopted":        nothingIsAdopted,
		"a forged status is futile": forgedStatusIsFutile,
		"service accounts":          serviceAccounts,
		"trusted templates":         trustedTemplates,
		"helm over HTTP":            func(s *space) { helmRelease(s, "http") },
		"helm over OCI":             func(s *space) { helmRelease(s, "oci") },
		"the example":               theExample,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			scenario(in.newSpace(t))
		})
	}
}

func lifecycle(s *space) {
	s.instance("app", "parameters: [{name: p, value: one}]")
	s.fails("app", "TemplateResolved", api.TemplateNotFound, "")

	service := "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}]}}"
	s.template("app", revert+withP, configMap("a", printP), secret("b", "x")+"  extra: x\n", service)
	status := s.ready("app")
	assert.Equal(s.t, "one", s.value("a"))
	assert.JSONEq(s.t, `["b","a","web"]`, status.Get("renderedResources.#.name").Raw)
	assert.JSONEq(s.t, `["Secret","ConfigMap","Service"]`, status.Get("trackedGVKs.#.kind").Raw)
	made := s.get("ConfigMap", "a").Get("metadata")
	assert.Equal(s.t, s.get("TemplateInstance", "app").Get("metadata.uid").Str, made.Get("labels").Map()[api.LabelInstanceUID].Str)
	assert.Equal(s.t, s.name+"/app", made.Get("annotations").Map()[api.AnnotationInstanceRef].Str)
	assert.JSONEq(s.t, `[["platen-templates","Apply"]]`, made.Get("managedFields.#.[manager,operation]").Raw)

	untouched := s.get("Service", "web").Raw
	s.instance("app", "parameters: [{name: p, value: two}]")
	s.ready("app")
	assert.Equal(s.t, "two", s.value("a"))
	assert.Equal(s.t, untouched, s.get("Service", "web").Raw)

	s.template("app", revert+withP, configMap("renamed", printP), secret("b", "x"))
	s.await("TemplateInstance", "app", "status.trackedGVKs.#.kind", `["Secret","ConfigMap"]`)
	assert.Equal(s.t, []string{"ConfigMap renamed", "Secret b"}, s.objects())
	assert.False(s.t, s.get("Service", "web").Exists())
	assert.JSONEq(s.t, `{"v":"eA=="}`, s.get("Secret", "b").Get("data").Raw, "a key of stringData goes with its line")

	s.await("Template", "app", "metadata.finalizers.0", api.TemplateFinalizer)
	s.delete("Template", "app")
	s.awaitCondition("Template", "app", "Deleting", "False DeletionBlocked", "")
	s.delete("TemplateInstance", "app")
	s.awaitGone("TemplateInstance", "app")
	assert.Empty(s.t, s.objects())
	s.awaitGone("Template", "app")
}

func templateData(s *space) {
	s.apply(configMap("source, labels: {team: red}", "x"))
	s.template("app", revert+"parameters: [{name: list}, {name: map}, {name: unset}]", configMap("a",
		`{{ list .instance.name .instance.namespace .instance.labels .parameters.list .parameters.map .parameters.unset | toJson | quote }}`))
	s.instance("app", `parameters: [
		{name: list, valueFrom: {objectFieldRef: {apiVersion: v1, kind: ConfigMap, namespace: `+s.name+`, jsonPath: ".items[*].metadata.labels.team"}}},
		{name: map, valueFrom: {objectFieldRef: {apiVersion: v1, kind: ConfigMap, namespace: `+s.name+`, name: source, jsonPath: .data}}}]`)
	s.ready("app")
	s.patch("TemplateInstance", "app", "metadata: {labels: {tier: gold}}")
	s.await("ConfigMap", "a", "data.v", `["app","`+s.name+`",{"tier":"gold"},["red"],{"v":"x"},""]`)
}

func templateValidation(s *space) {
	const withDefault = "parameters: [{name: p, value: x}]"
	for _, c := range []struct{ spec, source, phase, valid, dryRun string }{
		{withDefault, configMap("a", printP), "Valid", "True ValidationSucceeded", "True RenderSucceeded"},
		{withDefault, "{{ if }}", "Invalid", "False ValidationFailed", "False ValidationFailed"},
		{withDefault, "{{ .parameters.q }}", "Valid", "True ValidationSucceeded", "False RenderFailed"},
		{withDefault, "a: [", "Valid", "True ValidationSucceeded", "False RenderFailed"},
		{withP, "{{ .parameters.q }}", "Valid", "True ValidationSucceeded", "False DryRunSkipped"},
	} {
		s.template("app", c.spec, c.source) // the first creates it, and the rest update it
		template := s.awaitCondition("Template", "app", "Valid", c.valid, "")
		dryRun, _ := condition(template, "DryRunRendered")
		assert.Equal(s.t, c.dryRun, dryRun, c.source)
		assert.Equal(s.t, c.phase, template.Get("status.phase").Str, c.source)
	}
	s.instance("app", "")
	s.fails("app", "Rendered", api.TemplateExecutionFailed, `map has no entry for key "q"`)
	assert.ErrorContains(s.t, s.tryPatch("Template", "app", "spec: {gotemplate: null}"), "exactly one of gotemplate and helm")
}

func faultsChangeNothing(s *space) {
	s.template("app", revert, configMap("a", "good"), configMap("b", "good"))
	s.instance("app", "")
	inventory := s.ready("app").Get("renderedResources").Raw
	for _, c := range []struct{ document, condition, reason, text string }{
		{"{{ if }}", "Rendered", api.TemplateExecutionFailed, "missing value for if"},
		{"{{ .instance.labels.team }}", "Rendered", api.TemplateExecutionFailed, `no entry for key "team"`},
		{"a: [", "Rendered", api.TemplateExecutionFailed, "invalid YAML"},
		{`{{ define "r" }}{{ template "r" }}{{ end }}{{ template "r" }}`, "Rendered", api.TemplateExecutionFailed, "limit exceeded"},
		{`{{ repeat 9000000000 "x" }}`, "Rendered", api.TemplateExecutionFailed, "limit exceeded"},
		{configMap("a", "again"), "Rendered", api.TemplateExecutionFailed, "twice"},
		{"{apiVersion: v1, kind: Gadget, metadata: {name: c}}", "Applied", api.ApplyFailed, "not served"},
		{configMap("Not_A_Name", "x"), "Applied", api.ApplyFailed, "Invalid value"},
		{configMap("c", "x") + "dta: {}", "Applied", api.ApplyFailed, "dta"},
		{configMap("c, annotations: {"+api.AnnotationDeletionPolicy+": Keep}", "x"), "Applied", api.InvalidDeletionPolicy, "Delete or Orphan"},
	} {
		s.template("app", revert, configMap("a", "bad"), configMap("new", "bad"), c.document)
		s.fails("app", c.condition, c.reason, c.text)
		require.Equal(s.t, []string{"ConfigMap a", "ConfigMap b"}, s.objects(), c.document)
		assert.Equal(s.t, "good", s.value("a"), c.document)
		assert.Equal(s.t, inventory, s.get("TemplateInstance", "app").Get("status.renderedResources").Raw)
	}
	s.template("app", revert, configMap("a", "mended"))
	s.ready("app")
	assert.Equal(s.t, []string{"ConfigMap a"}, s.objects())
}

func deletionPolicies(s *space) {
	policy := func(name, value string) string {
		return configMap(name+", annotations: {"+api.AnnotationDeletionPolicy+": "+value+"}", "x")
	}
	s.template("app", revert, configMap("plain", "x"), policy("doomed", "Delete"), policy("pruned", "Orphan"),
		configMap("kept, annotations: {helm.sh/resource-policy: keep}", "x"))
	s.instance("app", "")
	s.ready("app")
	s.template("app", revert, configMap("plain", "x"), policy("doomed", "Delete"))
	s.await("TemplateInstance", "app", "status.renderedResources.#", "2")

	s.patch("TemplateInstance", "app", "metadata: {annotations: {"+api.AnnotationDeletionPolicy+": Orphan}}")
	s.delete("TemplateInstance", "app")
	s.awaitGone("TemplateInstance", "app")
	assert.Equal(s.t, []string{"ConfigMap kept", "ConfigMap plain", "ConfigMap pruned"}, s.objects())
	for _, name := range []string{"kept", "plain", "pruned"} {
		assert.Empty(s.t, s.get("ConfigMap", name).Get("metadata.labels").Map(), name)
	}
}

func deletionWaits(s *space) {
	s.template("app", "", configMap("held", "x"), configMap("unlabelled", "x"))
	s.instance("app", "")
	s.ready("app")
	s.patch("ConfigMap", "held", "metadata: {finalizers: [example.test/hold]}")
	s.patch("ConfigMap", "unlabelled", "metadata: {labels: null, annotations: null}")
	s.delete("TemplateInstance", "app")
	s.fails("app", "Ready", api.DeletionBlocked, "ConfigMap "+s.name+"/held")
	s.patch("ConfigMap", "held", "metadata: {finalizers: null}")
	s.awaitGone("TemplateInstance", "app")
	assert.Empty(s.t, s.objects())
}

func theExample(s *space) {
	s.namedSpace(s.t, "default").apply(readFile(s.t, example+"/template.yaml"))
	s.apply(readFile(s.t, example+"/instance.yaml"))
	assert.Equal(s.t, "shop."+s.name+":9000", s.ready("shop").Get("outputs.address.shop-settings").Str)
	assert.Equal(s.t, []string{"ConfigMap shop-settings", "Secret database", "Secret shop-database"}, s.objects())
}
