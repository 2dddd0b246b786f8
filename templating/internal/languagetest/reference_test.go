package languagetest

import (
	"runtime"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/statuspatch"
	"github.com/platen-ingress/platen/templating/render"
)

func (r row) given(input func(*render.Input)) row { r.input = input; return r }

func (r row) and(check func(*testing.T, *render.Output)) row { r.check = check; return r }

func admitting(stores ...string) func(*render.Input) {
	return func(in *render.Input) { in.Admission = &render.Subject{Stores: stores, Namespace: "shop", Name: "web"} }
}

func firstDeployment(in *render.Input) { in.CurrentConfig, in.CurrentFiles = nil, nil }

func hasFile(path string, kind bundle.Kind, content string, noReload bool) func(*testing.T, *render.Output) {
	return func(t *testing.T, out *render.Output) {
		t.Helper()
		require.Len(t, out.Files, 1)
		f := out.Files[0]
		assert.Equal(t, []any{path, kind, content, noReload}, []any{f.Path, f.Kind, f.Content.String(), f.NoReload})
	}
}

func TestContextVariables(t *testing.T) {
	runRows(t, map[string][]row{
		"resources": {
			ok(`{% for _, i := range resources.ingresses.List() %}{{ i.metadata.namespace }}/{{ i.metadata.name }} {% end %}`, "blog/posts shop/web "),
			ok(`{{ len(resources.services.Fetch("shop")) }} {{ len(resources.services.Fetch("sho")) }} {{ len(resources.services.Fetch("shop", "api")) }}`, "2 0 1"),
			ok(`{{ resources.services.GetSingle("shop", "web").spec.ports[0].port }} {{ resources.services.GetSingle("a", "b") == nil }}`, "80 true"),
			ok(`{% var ns any = "shop" %}{% var keys = []string{"shop", "api"} %}{{ len(resources.services.Fetch(ns)) }}{{ len(resources.services.Fetch(keys...)) }}`, "21"),
			ok(`{{ resources.ingresses.APIVersion() }}`, "networking.k8s.io/v1"),
			ok(`{% macro N(p *resources.pods.T) %}{{ p.Status.PodIP }}{% end %}{{ N(resources.pods.List()[1]) }}`, "192.0.2.101"),
			fails(`{{ resources.services.GetSingle("shop") }}`, "services"),
			fails(`{{ len(resources.services.Fetch("a", "b", "c")) }}`, "key"),
			fails(`{{ len(resources.ingreses.List()) }}`, "ingresses"),
		},
		"controller": {
			ok(`{% for p in controller.haproxy_pods.List() %}{{ dig(p, "status", "podIP") }} {% end %}`, "192.0.2.100 192.0.2.101 "),
			ok(`{{ len(controller.haproxy_pods.List()) }}`, "0").given(func(in *render.Input) { in.HAProxyPods = nil }),
			ok(`{{ len(controller["haproxy_pods"].List()) }}`, "2"),
		},
		"pathResolver": {
			ok(`use_backend %[req.hdr(host),lower,map({{ pathResolver.GetPath("host.map", "map") }})]`, "use_backend %[req.hdr(host),lower,map(maps/host.map)]"),
			ok(`errorfile 504 {{ pathResolver.GetPath("504.http", "file") }}`, "errorfile 504 general/504.http"),
			ok(`bind *:443 ssl crt {{ pathResolver.GetPath("example.com.pem", "cert") }}`, "bind *:443 ssl crt ssl/example_com.pem"),
			ok(`bind *:443 ssl crt-list {{ pathResolver.GetPath("cert-list.txt", "crt-list") }}`, "bind *:443 ssl crt-list general/cert-list.txt"),
			ok(`default-path origin {{ pathResolver.GetBaseDir() }}`, "default-path origin /etc/haproxy"),
			ok(`{% var p, err = pathResolver.GetPath("../" + renderMode, "map") %}{{ p }}{{ err != nil }}`, "true"),
			fails(`{% if false %}{{ pathResolver.GetPath("a", "maps") }}{% end %}`, "unknown file type"),
		},
		"capabilities": {
			ok(`{% if capabilities.supports_crt_list %}yes{% end %}{% if capabilities.suports_crt_list %}typo{% end %}`, "yes"),
			ok(`{{ capabilities["supports_http2"] }} {{ dig(capabilities, "supports_dynamic_backends") }}`, "true false"),
		},
		"currentConfig": {
			ok(`{% if !isNil(currentConfig) %}{% var s = currentConfig.ServerIndex["web"]["s1"] %}{{ s.Address }}:{% if s.Port != nil %}{{ *s.Port }}{% end %}{% end %}`, "192.0.2.1:8080"),
			ok(`{% for name, s := range currentConfig.ServerIndex["web"] %}{{ name }}={{ s.Port == nil }} {% end %}`, "s1=false s2=true "),
			ok(`{% var servers, found = currentConfig.ServerIndex["none"] %}{{ len(servers) }} {{ found }} {{ len(currentConfig.ServerIndex) }}`, "0 false 1"),
			ok(`{{ isNil(currentConfig) }} {{ currentConfig == nil }}`, "true true").given(firstDeployment),
			fails(`{{ len(currentConfig.ServerIndex["web"]) }}`, "nil").given(firstDeployment),
		},
		"currentFiles": {
			ok(`{{ currentFiles["host.map"] }}|{{ currentFiles["ticket"] }}|{{ len(currentFiles) }}|{{ currentSensitiveFiles["ticket"] }}`, "shop.example web||1|key"),
			ok(`{{ len(currentFiles) == 0 }} {{ currentFiles != nil }} {{ currentFiles["a"] == "" }}`, "true true true").given(firstDeployment),
		},
		"dataplane": {
			ok(`{{ dataplane.Port }} {{ dataplane.MapsDir }} {{ dataplane.SSLCertsDir }} {{ dig(dataplane, "generalStorageDir") }}`, "5555 /etc/haproxy/maps /etc/haproxy/ssl /etc/haproxy/general"),
		},
		"shared": {
			ok(`{% for range seq(2) %}{% var v, now = shared.ComputeIfAbsent("k", func() any { return 7 }) %}{{ v }} {{ now }},{% end %}`, "7 true,7 false,"),
			ok(`{{ shared.Get("k") == nil }} {{ render "set" }} {{ shared.Get("k") }}`, "true  1").with("set", `{% shared.ComputeIfAbsent("k", func() interface{} { return 1 }) %}`),
			fails(`{% shared.Set("k", 1) %}`, "Set"),
		},
		"templateSnippets":   {ok(`{{ join(templateSnippets, " ") }}`, "backend-a backend-b lines util")},
		"runtimeEnvironment": {ok(`{{ runtimeEnvironment.GOMAXPROCS }}`, strconv.Itoa(runtime.GOMAXPROCS(0)))},
		"fileRegistry": {
			ok(`{%- var p, _ = fileRegistry.Register("map", "a.map", "k v") %}{{ basename(p) }}`, "a.map").and(hasFile("maps/a.map", bundle.Map, "k v", false)),
			ok(`{{ fileRegistry.Register("cert", "a.b.pem", "x") }}`, "ssl/a_b.pem").and(hasFile("ssl/a_b.pem", bundle.Cert, "x", false)),
			ok(`{{ fileRegistry.Register("crt-list", "l.txt", "x") }}`, "general/l.txt").and(hasFile("general/l.txt", bundle.CrtList, "x", false)),
			ok(`{{ fileRegistry.Register("ca-file", "ca.pem", "x") }}`, "general/ca.pem").and(hasFile("general/ca.pem", bundle.CAFile, "x", false)),
			ok(`{{ fileRegistry.Register("file", "a", "x") }}`, "general/a").and(hasFile("general/a", bundle.General, "x", false)),
			ok(`{{ fileRegistry.Register("file", "a", "x", false) }}`, "general/a").and(hasFile("general/a", bundle.General, "x", true)),
			ok(`{{ fileRegistry.Register("secret", "a", "x") }}`, "secrets/a").and(hasFile("secrets/a", bundle.Secret, "x", false)),
			ok(`{% for c in []string{"x", "x", "y"} %}{% var _, err = fileRegistry.Register("file", "a", c) %}{{ err != nil }} {% end %}`, "false false true "),
		},
		"http": {
			ok(`{{ http.Fetch("https://lists.example/blocked.txt") }} {{ http.Pending("https://lists.example/blocked.txt") }}`, "192.0.2.9 false"),
			ok(`{% var body, err = http.Fetch("https://lists.example/none", map[string]any{"interval": "5m"}, map[string]any{"type": "bearer", "token": "t"}) %}{{ body }}{{ err != nil }}`, "true"),
			ok(`{{ http.Fetch("https://lists.example/blocked.txt", nil, map[string]any{"type": "basic"}) }}`, "192.0.2.9"),
		},
		"extraContext": {
			ok(`{{ extraContext.haproxyVersion }} {{ extraContext["haproxyVersion"] }} {{ extraContext.limits.conn + 1 }} {{ extraContext.no.such == nil }}`, "3.2 3.2 101 true"),
			fails(`{{ haproxyVersion }}`, "undefined"),
		},
		"renderMode": {ok(`{{ renderMode }}`, "reconcile"), ok(`{{ renderMode }}`, "admission").given(admitting("ingresses"))},
		"admissionSubject": {
			ok(`{{ toJSON(admissionSubject) }} {{ admissionSubject | dig("stores", "ingresses") | fallback(false) }}`, "{} false"),
			ok(`{{ toJSON(admissionSubject) }}`, `{"name":"web","namespace":"shop","store":"ingresses","stores":{"ingresses":true}}`).given(admitting("ingresses")),
			ok(`{{ admissionSubject | dig("stores", "b") | fallback(false) }} {{ tostring(admissionSubject.store) == "" }}`, "true true").given(admitting("a", "b")),
		},
	})
}

func TestReferenceExamples(t *testing.T) {
	runRows(t, map[string][]row{
		"pipes need parentheses": {ok(`{{ "A" | toLower() }}`, "a"), fails(`{{ "A" | toLower }}`, "toLower()")},
		"len":                    {ok(prelude+`{{ len(ing.spec.rules) }}{{ len("abc") }}{{ len(annotations) }}`, "232"), fails(`{{ "a" | len() }}`, "len")},
		"ranges": {
			ok(prelude+`{% for _, r := range toSlice(ing.spec.rules) %}[{{ dig(r, "host") }}]{% end %}`, "[Shop.Example][]"),
			ok(prelude+`{% for k, v := range route.Metadata.Labels | to_str_map() %}{{ k }}={{ v }}{% end %}`, "app=cart").typedOnly(),
			ok(prelude+`{% for _, k := range keys(annotations) %}{{ k }} {% end %}`, "example.com/auth example.com/port "),
			ok(`{% for _, i := range seq(3) %}{{ i }}{% end %}`, "012"),
		},
		"lists that print": {
			ok(`{{ templateSnippets | glob_match("backend-*") }}`, "backend-a backend-b"),
			ok(`{{ resources.ingresses.List() | map_extract("metadata.name") }}`, "posts web"),
			fails(`{% var names = templateSnippets | glob_match("*") %}{{ names }}`, "cannot print"),
		},
		"predicates": {
			ok(`{{ resources.ingresses.List() | filter(r => r.Spec.Tls) | map_extract("metadata.name") }}`, "web"),
			ok(`{{ resources.ingresses.List() | reject(r => r.metadata.labels) | map_extract("metadata.name") }}`, "posts"),
			ok(`{{ len(resources.ingresses.List() | filter(r => r.spec.defaultBackend)) }}`, "0"),
			fails(`{{ len(resources.ingresses.List() | filter(r => r.metadata.name)) }}`, "string as bool"),
		},
		"resource types": {
			ok(`{% type G = resources.gateways.T %}{% var all []*G = resources.gateways.List() -%}
{% macro Bind(l resources.gateways.SpecListeners) %}:{{ l.Port }}{% end -%}
{% for g in all | filter(func(g *resources.gateways.T) bool { return g.Metadata.Name == "public" }) %}{{ Bind(g.Spec.Listeners[0]) }}{% end %}`, ":80"),
			ok(`{% macro IP(p *controller.haproxy_pods.T) %}{{ p.Status.PodIP }}{% end %}{{ IP(controller.haproxy_pods.List()[0]) }}`, "192.0.2.100"),
			fails(`{% var p any %}{% switch p.(type) %}{% case *controller.haproxy_pods.T %}{% end %}`, "cannot be told by their type"),
		},
		"absent stores": {
			ok(`{{ isNil(resources["absent"]) }} {{ isNil(resources.ingresses) }}{% if !isNil(resources.other) %}{{ len(resources.other.List()) }}{% end %}`, "true false"),
			ok(`{% var f func() %}{{ isNil(f) }}`, "true"),
		},
		"first_seen": {
			ok(`{{ first_seen("p", "a_b", "c") }} {{ first_seen("p", "a", "b_c") }} {{ first_seen("p", "a_b", "c") }} {{ first_seen("q", 80) }} {{ first_seen("q", "80") }}`, "true true false true false"),
		},
		"indent": {ok(`{{ render "lines" | indent(4) }}`, "one\n    two\n\n    three")},
		"namespace": {
			ok(`{%- var acc = namespace(map[string]any{"n": 0}) %}{% for i in seq(4) %}{% acc["n"] = acc["n"].(int) + i %}{% end %}{{ acc.n }}`, "6"),
			ok(`{% for range seq(2) %}{% var acc = namespace(map[string]any{"in": map[string]any{"n": 0}}) %}{% acc["in"].n = acc["in"].n + 1 %}{{ acc["in"].n }}{% end %}`, "11"),
		},
		"make_guid": {ok(`{% var key = sprintf("%0200d", 1) %}{{ len(make_guid("be", key)) }}`, "127")},
		"sort_by results": {
			ok(`{% var xs = []int{2, 1} %}{% var rows, err = sort_by(xs, []string{"$"}) %}{{ toJSON(rows) }}{{ err }}{{ toJSON(xs) }}`, "[1,2][2,1]"),
			fails(`{% var rows = sort_by([]int{1}, []string{"$"}) %}`, "2 values"),
		},
		"route precedence": {ok(prelude+`{%%
var matches = []any{}
for _, rule := range route.spec.rules {
	for _, match := range rule.matches {
		matches = append(matches, map[string]any{"match": match})
	}
}
%%}{% var sorted, sortErr = sort_by(matches, []string{
    "$.match.method:exists:desc",
    "$.match.headers | length:desc",
    "$.match.path.value | length:desc",
}) %}{% if sortErr != nil %}{{ fail("sorting routes: " + tostring(sortErr)) }}{% end -%}
{{ sorted | map_extract("match.path.value") | join(" ") }}`, "/a /b /cart /")},
		"governance": {
			ok(`{% for i in resource(extraContext.targetStore) %}{% jsonpathSet(i, "$.metadata.annotations.x", "1") %}{% end -%}
{% for i in resources.ingresses.List() %}{{ i.metadata.annotations["x"] }}{% end %}{{ dig(resources.ingresses.GetSingle("shop", "web"), "metadata", "annotations", "x") }}`, "111"),
			ok(prelude+`{{ jsonpathGet(ing, "$.spec.ingressClassName") }} {{ jsonpathSet(ing, "$.spec.ingressClassName", "other") }} {{ ing.spec.ingressClassName }}`, "platen true other"),
			ok(`{% var m = map[string]any{} %}{{ jsonpathSet(m, "$.a['b.c']", 1) }} {{ toJSON(m) }}`, `true {"a":{"b.c":1}}`),
		},
		"warning comment": {ok(`{% var ingress = resources.ingresses.GetSingle("shop", "web") %}
{%- var region = ingress.metadata.annotations["haptic.example.com/region"] %}
{%- if region == "" %}
# WARNING: {{ ingress.metadata.name }} has no haptic.example.com/region annotation; using default
{%- end %}`, "# WARNING: web has no haptic.example.com/region annotation; using default").typedOnly(), fails(`{{ warn("x") }}`, "undefined")},
		"statusPatch": {
			ok(prelude+`{%%
statusPatch("shop", "web", resources.ingresses.APIVersion(), "Ingress", map[string]any{
	"rendered": map[string]any{"a": 1}, "deployed": map[string]any{"loadBalancer": map[string]any{"ingress": []any{}}},
})
ing | statusPatch(map[string]any{"renderFailed": map[string]any{"b": 2}, "deployFailed": map[string]any{"c": 3}})
%%}`, "").and(func(t *testing.T, out *render.Output) {
				assert.Equal(t, []statuspatch.Patch{{
					Namespace: "shop", Name: "web", APIVersion: "networking.k8s.io/v1", Kind: "Ingress",
					Variants: map[statuspatch.Phase]map[string]any{
						"rendered": {"a": 1}, "deployed": {"loadBalancer": map[string]any{"ingress": []any{}}}, "renderFailed": {"b": 2}, "deployFailed": {"c": 3},
					},
				}}, out.StatusPatches)
			}),
			ok(`{{ statusPatch("", "a", "v1", "Node", map[string]any{"rendered": map[string]any{}}) }}`, ""),
			fails(`{% statusPatch("", "a", "v1", "Node", map[string]any{"status": map[string]any{}}) %}`, "unknown phase"),
		},
		"transitionTime": {ok(prelude+`{% var resource, parentIndex = route, 0 %}
{%- var parents = dig(resource, "status", "parents") | toSlice() -%}
{{ transitionTime(dig(parents[parentIndex], "conditions"), "Accepted", "True") }}`, "2021-03-03T00:00:00Z")},
		"recordEvent": {
			ok(prelude+`{% for range seq(2) %}{% for rule in rules[:1] %}{% for path in rule.http.paths[:1] %}{% recordEvent(ing,
    "RouteConflict", "host \"" + rule.host + "\" path \"" + path.path + "\" is already served by another Ingress") %}{% end %}{% end %}{% end %}`, "").
				and(func(t *testing.T, out *render.Output) {
					assert.Equal(t, []statuspatch.Event{{
						Namespace: "shop", Name: "web", APIVersion: "networking.k8s.io/v1", Kind: "Ingress", UID: "uid-web",
						Reason: "RouteConflict", Message: `host "Shop.Example" path "/" is already served by another Ingress`,
					}}, out.Events)
				}),
			ok(prelude+`{{ ing | recordEvent("Odd", "odd") }}`, ""),
		},
		"typed access": {
			ok(`{% for gw in resources.gateways.List() %}# {{ gw.Metadata.Namespace }}/{{ gw.Metadata.Name }} {{ gw.ApiVersion }}{% end %}`, "# edge/public gateway.networking.k8s.io/v1").typedOnly(),
			fails(`{{ resources.gateways.List()[0].APIVersion }}`, "ApiVersion").typedOnly(),
		},
		"now": {ok(`{{ now().Format("2006-01-02") }} {{ now().Equal(now()) }} {{ now().Add(2 * Hour).Hour() }}`, "2026-01-02 true 5")},
	})
}
