package main

import (
	"fmt"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/internal/kube"
	"github.com/platen-ingress/platen/internal/operator/api"
)

const anyNamespace = "targetNamespaces: {explicit: {}}, "

func (s *space) templateRef(name string) string {
	return "templateRef: {name: " + name + ", namespace: " + s.name + "}, "
}

func targetNamespaces(s *space) {
	tenant := s.another()
	tenant.patch("Namespace", tenant.name, "metadata: {labels: {tier: gold}}")
	for i, c := range []struct {
		target  string
		allowed bool
	}{
		{"", false},
		{"explicit: {}", true},
		{"explicit: {allow: {literal: [TENANT]}}", true},
		{`explicit: {allow: {literal: ["*"]}}`, true},
		{"explicit: {allow: {literal: [other]}}", false},
		{"explicit: {deny: {literal: [other]}}", true},
		{"explicit: {deny: {literal: [TENANT]}}", false},
		{"selector: {matchLabels: {tier: gold}}", true},
		{"selector: {matchLabels: {tier: tin}}", false},
	} {
		name, spec := fmt.Sprint("case-", i), ""
		if c.target != "" {
			spec = "targetNamespaces: {" + strings.ReplaceAll(c.target, "TENANT", tenant.name) + "}"
		}
		s.template(name, spec, configMap(name, "x"))
		if tenant.instance(name, s.templateRef(name)); c.allowed {
			tenant.ready(name)
		} else {
			tenant.fails(name, "TargetNamespaceAllowed", api.NamespaceNotPermitted, "")
		}
		assert.Equal(s.t, c.allowed, tenant.get("ConfigMap", name).Exists(), c.target)
	}
	assert.Empty(s.t, s.objects(), "objects go to the instance's namespace, not the Template's")
}

func tenantsAreConfined(s *space) {
	neighbour := s.another()
	neighbour.apply(secret("private", canary) + "---\n" + configMap("private", canary))
	s.template("reader", withP, configMap("loot", printP))
	for _, source := range []string{
		"secretKeyRef: {name: private, key: v, namespace: " + neighbour.name + "}",
		"configMapKeyRef: {name: private, key: v, namespace: " + neighbour.name + "}",
		"objectFieldRef: {apiVersion: v1, kind: Secret, name: private, jsonPath: .data, namespace: " + neighbour.name + "}",
		"objectFieldRef: {apiVersion: v1, kind: Secret, jsonPath: .items}",
		"objectFieldRef: {apiVersion: v1, kind: Secret, jsonPath: .items, namespaceSelector: {}}",
		"objectFieldRef: {apiVersion: v1, kind: Namespace, name: " + neighbour.name + ", namespace: " + s.name + ", jsonPath: .metadata}",
	} {
		s.instance("reader", fromP(source))
		s.fails("reader", "ParametersValid", api.ParameterAccessDenied, "needs a serviceAccountRef")
	}
	for name, document := range map[string]string{
		"sideways": configMap("planted, namespace: "+neighbour.name, "x"),
		"upwards":  "{apiVersion: v1, kind: Namespace, metadata: {name: planted, namespace: " + s.name + "}}",
	} {
		s.template(name, "", configMap("innocent", "x"), document)
		s.instance(name, "")
		s.fails(name, "Applied", api.ApplyFailed, "is outside namespace "+s.name)
	}
	assert.Empty(s.t, s.objects())
	assert.False(s.t, neighbour.get("ConfigMap", "planted").Exists())
	assert.False(s.t, s.get("Namespace", "planted").Exists())
}

func nothingIsAdopted(s *space) {
	s.apply(configMap("taken", "theirs"))
	s.template("app", revert, configMap("taken", "ours"))
	s.instance("app", "")
	s.fails("app", "Applied", api.ApplyFailed, "ConfigMap "+s.name+"/taken exists")

	// Nor does a copy of the label make an object the instance's.
	label := api.LabelInstanceUID + ": " + s.get("TemplateInstance", "app").Get("metadata.uid").Str
	s.apply(configMap("taken, labels: {"+label+"}", "theirs"))
	s.template("app", revert, configMap("own", "ours"))
	s.ready("app")
	s.instance("rival", "templateRef: {name: app}")
	s.fails("rival", "Applied", api.ApplyFailed, "/own exists")
	s.delete("TemplateInstance", "rival")
	s.awaitGone("TemplateInstance", "rival")
	assert.Equal(s.t, "ours", s.value("own"))

	s.delete("TemplateInstance", "app")
	s.awaitGone("TemplateInstance", "app")
	assert.Equal(s.t, []string{"ConfigMap taken"}, s.objects())
	assert.Equal(s.t, "theirs", s.value("taken"))
}

// A Role that grants every resource of the API group also grants the status.
func forgedStatusIsFutile(s *space) {
	neighbour := s.another()
	neighbour.apply(configMap("private", "x"))
	s.template("app", "", configMap("own", "x"))
	s.instance("app", "")
	s.ready("app")
	forged := s.ref("TemplateInstance", "app").Stub()
	forged.Status = api.InstanceStatus{RenderedResources: []api.RenderedResource{{
		APIVersion: "v1", Kind: "ConfigMap", Namespace: neighbour.name, Name: "private", UID: neighbour.get("ConfigMap", "private").Get("metadata.uid").Str,
	}}}
	_, err := s.admin.ApplyObject(s.t.Context(), s.ref("TemplateInstance", "app"), forged, kube.ApplyOptions{FieldManager: "tenant", Force: true, Status: true})
	require.NoError(s.t, err)
	s.delete("TemplateInstance", "app")
	s.awaitGone("TemplateInstance", "app")
	assert.Empty(s.t, s.objects())
	assert.Equal(s.t, "x", neighbour.value("private"))
}

func serviceAccounts(s *space) {
	neighbour := s.another()
	neighbour.apply(configMap("source", "one") + "---\n" + secret("private", canary))
	s.template("app", revert+withP, configMap("copy, namespace: "+neighbour.name, printP))
	const account = "serviceAccountRef: {name: deployer}, "
	s.instance("app", account+"parameters: [{name: p, value: literal}]")
	s.fails("app", "ParametersValid", api.ServiceAccountNotFound, "")

	s.apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: deployer}}")
	s.fails("app", "Applied", api.ApplyFailed, "system:serviceaccount:"+s.name+":deployer")

	neighbour.apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: deployer},
		rules: [{apiGroups: [""], resources: [configmaps], verbs: [get, list, watch, create, patch, delete]}]}`)
	neighbour.apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: deployer},
		roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: deployer},
		subjects: [{kind: ServiceAccount, name: deployer, namespace: ` + s.name + `}]}`)
	s.instance("app", account+fromP("configMapKeyRef: {name: source, key: v, namespace: "+neighbour.name+"}"))
	s.ready("app")
	neighbour.apply(configMap("source", "two"))
	neighbour.await("ConfigMap", "copy", "data.v", "two")

	// The operator could read this one, and the account cannot.
	s.instance("app", account+fromP("secretKeyRef: {name: private, key: v, namespace: "+neighbour.name+"}"))
	s.fails("app", "ParametersValid", api.ParameterAccessDenied, "cannot get")

	s.delete("ServiceAccount", "deployer")
	s.delete("TemplateInstance", "app")
	s.awaitGone("TemplateInstance", "app")
	assert.Equal(s.t, []string{"ConfigMap source", "Secret private"}, neighbour.objects())
}

const widgetCRD = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.test},
  spec: {group: example.test, scope: Namespaced, names: {kind: Widget, plural: widgets},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`

func trustedTemplates(s *space) {
	platform, member := s.namedSpace(s.t, trustedNamespace), s.another()
	made := &space{s.installation, s.t, s.name + "-made"}
	// Each object comes before one that it needs.
	platform.template(s.name, revert+anyNamespace+withP,
		"{apiVersion: example.test/v1, kind: Widget, metadata: {name: w}}", widgetCRD,
		configMap("members, namespace: "+made.name, printP), "{apiVersion: v1, kind: Namespace, metadata: {name: "+made.name+"}}")
	s.instance("app", platform.templateRef(s.name)+
		fromP(`objectFieldRef: {apiVersion: v1, kind: ConfigMap, jsonPath: ".items[*].data.v", namespaceSelector: {matchLabels: {club: `+s.name+`}}}`))
	s.fails("app", "ParametersValid", api.NamespaceSelectorMatchedZero, "")

	member.apply(configMap("card", "one"))
	member.patch("Namespace", member.name, "metadata: {labels: {club: "+s.name+"}}")
	assert.Equal(s.t, member.name, s.ready("app").Get("matchedNamespaces.0").Str)
	assert.Equal(s.t, "[one]", made.value("members"))
	assert.True(s.t, s.get("Widget", "w").Exists())

	joiner := s.another()
	joiner.apply(configMap("card", "two"))
	joiner.patch("Namespace", joiner.name, "metadata: {labels: {club: "+s.name+"}}")
	made.await("ConfigMap", "members", "data.v", "[one two]")

	s.delete("TemplateInstance", "app")
	s.awaitGone("CustomResourceDefinition", "widgets.example.test")
	s.await("Namespace", made.name, "status.phase", "Terminating") // no controller runs that would end it
	assert.Empty(s.t, made.objects())
}

// TestOperator looks for the canary in every status, Event and log line.
func secretsStaySecret(s *space) {
	s.apply(secret("source", canary))
	const exposed = "parameters: [{name: p, exposeInStatus: true}], "
	source := fromP("secretKeyRef: {name: source, key: v}")
	for i, c := range []struct{ document, condition, reason string }{
		{"{{ fail (upper .parameters.p) }}", "Rendered", api.TemplateExecutionFailed},
		{"{{ .parameters.p }}: 1\n{{ .parameters.p }}: 2", "Rendered", api.TemplateExecutionFailed},
		{configMap(`a, labels: {l: "{{ upper .parameters.p }}!"}`, "x"), "Applied", api.ApplyFailed},
		{configMap("a", "x") + "{{ .parameters.p }}: x", "Applied", api.ApplyFailed},
		{configMap(`a, namespace: "{{ .parameters.p }}"`, "x"), "Applied", api.ApplyFailed},
	} {
		name := fmt.Sprint("case-", i)
		s.template(name, exposed, c.document)
		s.instance(name, source)
		s.fails(name, c.condition, c.reason, "")
	}
	s.apply(secret("short", shortCanary))
	s.template("short", exposed, configMap(`"of-{{ .parameters.p }}", labels: {l: "{{ .parameters.p }}!"}`, "x"))
	s.instance("short", fromP("secretKeyRef: {name: short, key: v}"))
	s.fails("short", "Applied", api.ApplyFailed, "")

	s.template("typed", "parameters: [{name: p, type: number}]", "#")
	s.instance("typed", source)
	s.fails("typed", "ParametersValid", api.InvalidParameter, "not a number")

	s.template("whole", exposed, secret("copy", printP))
	s.instance("whole", fromP("objectFieldRef: {apiVersion: v1, kind: Secret, name: source, jsonPath: .data, namespace: "+s.name+"}"))
	s.ready("whole")

	// A frozen instance no longer has the value at hand, to look for it.
	s.template("frozen", exposed+`outputs: [
		{name: all, fromAll: {apiVersion: v1, kind: ConfigMap}, fields: [{name: all, jsonPath: "{.data.v}"}]},
		{name: keyed, fromAll: {apiVersion: v1, kind: ConfigMap}, keyTemplate: "{{ upper .name }}", fields: [{name: keyed, jsonPath: "{.kind}"}]}]`,
		configMap(`"of-{{ .parameters.p }}"`, printP))
	s.instance("frozen", source)
	s.ready("frozen")
	assert.JSONEq(s.t, `{"`+s.name+`/of-[redacted]":"[redacted]"}`, s.settle("frozen").Get("outputs.all").Raw)
	s.delete("TemplateInstance", "frozen")
	s.awaitGone("ConfigMap", "of-"+canary)
}
