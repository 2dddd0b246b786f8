package main

import (
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/tidwall/sjson"

	"github.com/platen-ingress/platen/internal/operator/api"
)

func syncOff(s *space) {
	s.template("app", withP, configMap("a", printP), configMap("b", "x"), configMap("c", "x"))
	s.instance("app", "parameters: [{name: p, value: first}]")
	assert.True(s.t, s.ready("app").Get("firstAppliedAt").Exists())
	s.awaitCondition("TemplateInstance", "app", "Synced", "False Frozen", "")

	s.patch("ConfigMap", "b", "data: {v: drifted}")
	s.delete("ConfigMap", "c")
	s.template("app", withP, configMap("a", printP), configMap("new", "x"))
	s.instance("app", "parameters: [{name: p, value: second}]")
	s.ready("app")
	assert.Equal(s.t, []string{"ConfigMap a", "ConfigMap b"}, s.objects())
	assert.Equal(s.t, []string{"first", "drifted"}, []string{s.value("a"), s.value("b")})

	s.patch("Template", "app", "spec: {sync: {mode: revert}}")
	s.awaitCondition("TemplateInstance", "app", "Synced", "True SyncActive", "")
	assert.Equal(s.t, []string{"ConfigMap a", "ConfigMap new"}, s.objects())
	assert.Equal(s.t, "second", s.value("a"))
}

func syncRevert(s *space) {
	s.template("app", "sync: {mode: revert, ignoreFields: [data.free]}", configMap("a", "{{ randAlpha 12 | quote }}")+"  free: set\n")
	s.instance("app", "")
	s.ready("app")
	want := s.value("a")

	s.patch("ConfigMap", "a", "data: {free: tuned, foreign: added}")
	s.settle("app")
	assert.Equal(s.t, "tuned", s.get("ConfigMap", "a").Get("data.free").Str)

	s.patch("ConfigMap", "a", "data: {v: drifted}")
	s.await("ConfigMap", "a", "data.v", want)
	assert.JSONEq(s.t, `["set","added"]`, s.get("ConfigMap", "a").Get("data.[free,foreign]").Raw, "an apply sets all of the template's fields, and no others")

	s.patch("ConfigMap", "a", "metadata: {labels: null, annotations: null}")
	s.await("ConfigMap", "a", "metadata.labels.@values.#", "4")

	s.delete("ConfigMap", "a")
	s.await("ConfigMap", "a", "data.v", want)
}

func syncStrict(s *space) {
	const strict = "sync: {mode: strict, ignoreFields: [data.free]}"
	s.template("app", strict, configMap("a", "one"), configMap("b", "one"))
	s.awaitCondition("Template", "app", "EnforcementActive", "True WebhookActive", "")
	s.instance("app", "")
	s.ready("app")

	assert.ErrorContains(s.t, s.tryPatch("ConfigMap", "a", "data: {v: drifted}"), "data.v is not among sync.ignoreFields")
	assert.ErrorContains(s.t, s.tryPatch("ConfigMap", "a", "metadata: {labels: null}"), "strict mode")
	assert.ErrorContains(s.t, s.admin.Delete(s.t.Context(), s.ref("ConfigMap", "a"), ""), "strict mode")
	s.patch("ConfigMap", "a", "data: {free: tuned}")

	s.template("app", strict, configMap("a", "two"))
	s.awaitGone("ConfigMap", "b")
	assert.Equal(s.t, "two", s.value("a"))

	// Kubernetes copies a Service's labels to its EndpointSlices, which must not
	// depend on the webhook. This copy of it leads nowhere.
	dead := s.get("ValidatingWebhookConfiguration", operatorName).Get("{apiVersion,kind,webhooks}").Raw
	dead, _ = sjson.Set(dead, "metadata.name", s.name)
	dead, _ = sjson.Set(dead, "webhooks.0.clientConfig.service.name", "absent")
	dead, _ = sjson.SetRaw(dead, "webhooks.0.namespaceSelector", `{"matchLabels":{"kubernetes.io/metadata.name":"`+s.name+`"}}`)
	s.apply(configMap("copy, labels: "+s.get("ConfigMap", "a").Get("metadata.labels").Raw, "x"))
	s.apply(dead)
	s.until("the dead webhook is in force", func() bool {
		err := s.tryPatch("ConfigMap", "a", "data: {free: again}")
		return err != nil && strings.Contains(err.Error(), "failed calling webhook")
	})
	s.patch("ConfigMap", "copy", "data: {v: changed}")

	s.delete("TemplateInstance", "app")
	s.awaitGone("TemplateInstance", "app")
	assert.Equal(s.t, []string{"ConfigMap copy"}, s.objects(), "the operator needs no webhook")
	s.delete("ValidatingWebhookConfiguration", s.name)
}

func sourcesAreFollowed(s *space) {
	s.template("app", revert+"parameters: [{name: c, exposeInStatus: true}, {name: s}]",
		configMap("a", `"{{ .parameters.c }} {{ .parameters.s }}"`))
	s.instance("app", `parameters: [
		{name: c, valueFrom: {configMapKeyRef: {name: source, key: v}}, defaultValue: fallback},
		{name: s, valueFrom: {secretKeyRef: {name: source, key: v}}}]`)
	s.fails("app", "ParametersValid", api.ParameterResolutionFailed, `secrets "source" not found`)

	s.apply(secret("source", "first"))
	assert.JSONEq(s.t, `["fallback",true,"SourceNotFound"]`, s.ready("app").Get("resolvedParameters.0.[value,usedDefault,fallbackReason]").Raw)
	s.awaitCondition("TemplateInstance", "app", "ParameterWatchesActive", "True WatchesActive", "")
	s.apply(configMap("source", "given"))
	s.await("ConfigMap", "a", "data.v", "given first")
	s.apply(secret("source", "second"))
	s.await("ConfigMap", "a", "data.v", "given second")

	s.delete("Secret", "source")
	s.fails("app", "ParametersValid", api.ParameterResolutionFailed, "not found")
	assert.Equal(s.t, "given second", s.value("a"))
}

func outputs(s *space) {
	s.template("app", `
		parameters: [{name: items, value: [{id: a}, {id: b}], exposeInStatus: true}],
		outputs: [
			{name: one, from: {apiVersion: v1, kind: ConfigMap, name: a}, fields: [{name: data, jsonPath: "{.data}"}, {name: late, jsonPath: "{.data.late}"}]},
			{name: all, fromAll: {apiVersion: v1, kind: ConfigMap}, fields: [{name: all, jsonPath: "{.data.v}"}]},
			{name: each, from: {apiVersion: v1, kind: ConfigMap, name: "{{ .id }}"}, forEach: items, keyTemplate: "n{{ .__index }}", fields: [{name: each, jsonPath: "<{.data.v}>"}]}]`,
		configMap("a", "one"), configMap("b", "two"))
	s.apply(configMap("foreign", "x"))
	s.instance("app", "")
	assert.JSONEq(s.t, `{"data":{"a":"{\"v\":\"one\"}"},"all":{"`+s.name+`/a":"one","`+s.name+`/b":"two"},"each":{"n0":"<one>","n1":"<two>"}}`,
		s.ready("app").Get("outputs").Raw)
	s.awaitCondition("TemplateInstance", "app", "OutputsResolved", "False OutputResolutionFailed", ".data.late matches nothing")

	s.patch("ConfigMap", "a", "data: {late: now}") // the instance is frozen, and its outputs are not
	instance := s.awaitCondition("TemplateInstance", "app", "OutputsResolved", "True OutputsResolved", "")
	assert.JSONEq(s.t, `["now","<two>"]`, instance.Get("status.outputs.[late.a,each.n1]").Raw)
}
