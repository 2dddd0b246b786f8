package libraries_test

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"

	"github.com/platen-ingress/platen/internal/haproxytest"
	"github.com/platen-ingress/platen/statuspatch"
	"github.com/platen-ingress/platen/templating/render"
)

// ownServices are the settings under which each Gateway has a Service, as in the chart.
var ownServices = object{
	"publicService":  object{"create": true, "namespace": "system", "name": "public", "selector": object{"app": "haproxy"}},
	"gatewayService": object{"podPorts": object{"first": 1024, "last": 65535}},
}

// api makes an object of the Gateway API. name is in the namespace n unless it has
// its own, and spec is a format for the members of a YAML flow mapping.
func api(kind, name, spec string, args ...any) object {
	namespace, short, qualified := strings.Cut(name, "/")
	if !qualified {
		namespace, short = "n", name
	}
	var members object
	if err := yaml.Unmarshal(fmt.Appendf(nil, "{"+spec+"}", args...), &members); err != nil {
		panic(fmt.Errorf("%s %s: %w", kind, name, err))
	}
	o := manifest("gateway.networking.k8s.io/v1", kind, namespace, short, object{"spec": members})
	metadata(o)["creationTimestamp"], metadata(o)["generation"] = "2020-01-01T00:00:00Z", 1
	return o
}

func createdIn(year int, o object) object {
	metadata(o)["creationTimestamp"] = fmt.Sprint(year, "-01-01T00:00:00Z")
	return o
}

func gateway(name, listeners string, args ...any) object {
	return api("Gateway", name, "gatewayClassName: ours, listeners: ["+listeners+"]", args...)
}

const httpListener = "{name: http, protocol: HTTP, port: 80}"

// httpRoute leads NAME.test through the Gateway edge.
func httpRoute(name, rules string, args ...any) object {
	return api("HTTPRoute", name, "parentRefs: [{name: edge}], hostnames: ["+name+".test], rules: ["+rules+"]", args...)
}

// to is the part of a rule that leads to a Service.
func to(service string) string { return "backendRefs: [{name: " + service + ", port: 80}]" }

func apps(t testing.TB, names ...string) (objects []object) {
	for _, name := range names {
		objects = append(objects, app(name, serve(t, echo(name)))...)
	}
	return objects
}

func app(name string, address netip.AddrPort) []object {
	return []object{serviceObject("n", name), sliceObject("n", name, name, address, nil)}
}

func tlsSecret(t testing.TB, name string, hosts ...string) object {
	cert, key := haproxytest.Certificate(t, name, hosts...)
	return secretObject("n", name, "tls.crt", cert, "tls.key", key)
}

func caBundle(name, pem string) object {
	return manifest("v1", "ConfigMap", "n", name, object{"data": object{"ca.crt": pem}})
}

// statusOf gives the variant of an object's status patch, or nil.
func statusOf(out *render.Output, kind, name string, phase statuspatch.Phase) object {
	for _, patch := range out.StatusPatches {
		if patch.Kind == kind && patch.Name == name {
			return patch.Variants[phase]
		}
	}
	return nil
}

// query gives what a gjson path finds in a value.
func query(value any, path string) gjson.Result {
	data, _ := json.Marshal(value)
	return gjson.GetBytes(data, path)
}

// conditionsAt lists conditions as "TYPE=STATUS:REASON", or as "TYPE" for one that is plainly true.
func conditionsAt(status object, path string) string {
	var words []string
	for _, c := range query(status, path).Array() {
		word := c.Get("type").Str
		if c.Get("reason").Str != word || c.Get("status").Str != "True" {
			word += "=" + c.Get("status").Str + ":" + c.Get("reason").Str
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func verdictOf(out *render.Output, kind, name string) string {
	return conditionsAt(statusOf(out, kind, name, statuspatch.Deployed), "parents.0.conditions")
}

// servicesOf gives the Gateways' Services, by the Gateway's name.
func servicesOf(t testing.TB, out *render.Output) map[string]object {
	services := map[string]object{}
	for _, resource := range out.Resources {
		for _, text := range strings.Split(resource.YAML, "---\n")[1:] {
			var service object
			require.NoError(t, json.Unmarshal([]byte(text), &service))
			services[metadata(service)["labels"].(object)["gateway.networking.k8s.io/gateway-name"].(string)] = service
		}
	}
	return services
}

// through gives the proxy as a client sees it on another address.
func (p *proxy) through(address string) *proxy { return &proxy{http: address, https: address} }
