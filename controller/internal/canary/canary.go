// Package canary holds what the tests of the controller and of serve share in
// their search for leaks: a Secret, templates that are careless with it, and the search.
package canary

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/tidwall/gjson"

	"github.com/platen-ingress/platen/controller/internal/validator/validatortest"
	"github.com/platen-ingress/platen/internal/haproxytest"
)

// Config prints every value of the Secret "vault" wherever a template can. A
// Service with the annotation "fault" makes it fail, quoting them; see [Faults].
// It needs $namespace, $agentPort, $store, $bind, $validator and $extra, a line for haproxy.cfg.
const Config = `
apiVersion: haproxy-haptic.org/v1alpha1
kind: HAProxyTemplateConfig
metadata: {name: pages}
spec:
  podSelector: {matchLabels: {app: haproxy}}
  logging: {level: TRACE}
  dataplane: {port: $agentPort, minDeploymentInterval: 1ms, configPublishInterval: 10ms}
  validators: [{name: echo, socketPath: $validator, files: [haproxy.cfg]}]
  watchedResources:
    secrets: {apiVersion: v1, resources: secrets, namespaces: [$namespace], store: $store, indexBy: [metadata.namespace, metadata.name], enableValidationWebhook: true}
    services: {apiVersion: v1, resources: services, namespaces: [$namespace], indexBy: [metadata.namespace, metadata.name], enableValidationWebhook: true}
  templateSnippets:
    vault:
      template: |
        {%%
        var Value = func(key string) string {
          plain, _ := b64decode(resources.secrets.GetSingle("$namespace", "vault").data[key])
          return plain
        }
        var All = func() string {
          all := ""
          for key, encoded := range resources.secrets.GetSingle("$namespace", "vault").data {
            all += Value(key) + "\n" + encoded + "\n"
          }
          return all
        }
        %%}
  haproxyConfig:
    template: |
      {% import "vault" for Value, All %}
      defaults
        mode http
        timeout connect 5s
        timeout client 30s
        timeout server 30s
      frontend pages
        bind $bind
        $extra
        http-request set-header X-Password {{ quote_config(Value("password")) }}
        http-request return status 200 content-type text/plain lf-string {{ Value("pin") }}-%[path,map({{ pathResolver.GetPath("tokens.map", "map") }})]
        # {{ replace(All(), "\n", "\n  # ") }}
      {% for _, s := range resources.services.List() %}
        {% recordEvent(s, "Seen", "with " + Value("token")) %}
        {% statusPatch(s, map[string]any{"rendered": map[string]any{"conditions": []any{map[string]any{"type": "Seen", "status": "True",
             "reason": "Seen", "message": "with " + Value("pin"), "lastTransitionTime": "2026-01-01T00:00:00Z"}}}}) %}
        {% switch dig_string(s, "", "metadata", "annotations", "fault") %}
        {% case "template" %}{{ fail("it fails with " + All() + sprintf("%q", Value("password"))) }}
        {% case "check" %}{{ Value("token") + "\n" + Value("key") + Value("pin") + "\n" }}
        {% case "validator" %}# refuse this
        {% case "reload" %}bind unix@missing/{{ Value("token") }}.sock
        {% end %}
      {% end %}
      # the end
  maps:
    tokens.map:
      template: |
        {% import "vault" for Value %}
        / {{ Value("token") }}
        {{ Value("token") }} key
    plain.map: {template: "/ public\n"}
  files:
    all.txt: {reloadOnPush: false, template: '{% import "vault" for All %}{{ All() }}'}
  k8sResources:
    refused:
      template: |
        {% import "vault" for Value %}
        {apiVersion: v1, kind: Secret, metadata: {name: copy, namespace: $namespace, labels: {l: "{{ Value("token") }}!"}}}
`

// Faults has, for each value of the annotation, a pattern for what is reported of it.
var Faults = [][2]string{
	{"template", `it fails with <redacted>`},
	{"check", `unknown keyword '<redacted>`},
	{"validator", `validator echo: haproxy.cfg: no: <redacted>`},
	{"reload", `missing/<redacted>.sock`},
}

// Service returns a Service, in JSON, that causes a fault.
func Service(namespace, name, fault string) string {
	return fmt.Sprintf(`{"apiVersion":"v1","kind":"Service","metadata":{"namespace":%q,"name":%q,"annotations":{"fault":%q}},
		"spec":{"clusterIP":"None","ports":[{"port":80}]}}`, namespace, name, fault)
}

// Validator starts one that quotes the end of haproxy.cfg, in a warning or in an error.
func Validator(t testing.TB) (socket string) {
	return validatortest.Start(t, func(request string) string {
		config := gjson.Get(request, "files.0.content").Str
		_, quoted, _ := strings.Cut(config, "# ")
		result, lists := "warning", `"errors":[],"warnings"`
		if strings.Contains(config, "refuse this") {
			result, lists = "error", `"warnings":[],"errors"`
		}
		message, _ := json.Marshal("no: " + quoted) // a string cannot fail
		return fmt.Sprintf(`{"protocol_version":1,"result":%q,%s:[{"path":"haproxy.cfg","line":0,"column":0,"message":%s}]}`, result, lists, message)
	}).Socket
}

// A Vault makes revisions of the Secret, and remembers what they held.
type Vault struct {
	// Answer is what HAProxy says to GET / once the last revision is in force.
	Answer   string
	canaries []string
}

// Next returns the Secret, in JSON, with new values.
func (v *Vault) Next(t testing.TB, namespace string) string {
	n := fmt.Sprint(len(v.canaries) % 10)
	_, key := haproxytest.Certificate(t, "canary")
	values := map[string]string{"pin": "Zq" + n + "x", "token": "tok" + n + "-canary-7f3a9c1e5b8d2f4a6c0e9b7d5f3a1c8e", "password": `Xj"` + n + `k\Wv ryp`, "key": key}
	v.Answer = values["pin"] + "-" + values["token"]
	data := map[string]string{}
	for name, value := range values {
		data[name] = base64.StdEncoding.EncodeToString([]byte(value))
	}
	// Parts are looked for, since a leak may be escaped or cut short.
	v.canaries = append(v.canaries, values["pin"], "-canary-", "3a1c8e", "Wv ryp", strings.Split(key, "\n")[2][:20], data["key"][100:120], "Xj\\")
	for _, name := range []string{"pin", "token", "password"} {
		v.canaries = append(v.canaries, data[name][:min(12, len(data[name]))])
	}
	v.canaries = append(v.canaries, `Xj"`)
	encoded, _ := json.Marshal(data) // nor can a map of strings
	return fmt.Sprintf(`{"apiVersion":"v1","kind":"Secret","metadata":{"namespace":%q,"name":"vault"},"data":%s}`, namespace, encoded)
}

// Search fails the test if text holds a value of any revision.
func (v *Vault) Search(t testing.TB, where, text string) {
	t.Helper()
	assert.NotEmpty(t, text, where)
	for _, canary := range v.canaries {
		if i := strings.Index(text, canary); i >= 0 {
			t.Errorf("%s leaks %q: …%s…", where, canary, text[max(0, i-300):min(len(text), i+100)])
			return
		}
	}
}

// SearchPages searches the probes and the debug pages. get returns "STATUS BODY".
func (v *Vault) SearchPages(t testing.TB, namespace string, get func(path string) string) {
	t.Helper()
	pages := map[string]bool{ // whether it must answer 200
		"/healthz": false, "/readyz": false, "/livez": false, "/debug/events?limit=1000": true, "/debug/pprof/goroutine?debug=1": true,
		"/debug/explain?object=secret/" + namespace + "/vault":             false,
		"/debug/explain?format=text&object=service/" + namespace + "/fine": false,
		"/debug/explain?file=tokens.map&line=2":                            false,
	}
	_, list, _ := strings.Cut(get("/debug/vars"), " ")
	for _, name := range gjson.Get(list, "paths").Array() {
		pages["/debug/vars/"+name.Str] = true
	}
	assert.Contains(t, pages, "/debug/vars/all")
	for _, path := range slices.Sorted(maps.Keys(pages)) {
		page := get(path)
		v.Search(t, path, page)
		assert.False(t, pages[path] && !strings.HasPrefix(page, "200 "), "%s: %.100s", path, page)
	}
}
