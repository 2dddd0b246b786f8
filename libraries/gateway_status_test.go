package libraries_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/k8sstore"
	"github.com/platen-ingress/platen/k8sstore/schema"
	"github.com/platen-ingress/platen/merge"
	"github.com/platen-ingress/platen/statuspatch"
	"github.com/platen-ingress/platen/templating/render"
)

func TestGovernanceRejectsRoutes(t *testing.T) {
	out := renderObjects(t, []object{gateway("edge", httpListener), httpRoute("good", "{}"), httpRoute("bad", "{}")},
		object{"governance": object{"rules": object{"hosts": object{"resource": "httproutes", "path": "$.spec.hostnames[*]", "pattern": "good.*"}}}})
	assert.Equal(t, "Accepted=False:GovernanceRejected ResolvedRefs", verdictOf(out, "HTTPRoute", "bad"))
	assert.Equal(t, []string{"good"}, submatches(`\|(\w+)\.test/`, fileOf(t, out, "maps/path-prefix.map")))
}

func TestGatewayStatus(t *testing.T) {
	edge := gateway("edge", httpListener)
	objects := []object{edge, serviceObject("n", "a"), httpRoute("web", "{"+to("a")+"}")}
	conditions := func(phase statuspatch.Phase) string {
		return conditionsAt(statusOf(renderObjects(t, objects, ownServices), "Gateway", "edge", phase), "conditions")
	}
	assert.Equal(t, "Accepted Programmed=False:AddressNotAssigned ResolvedRefs", conditions(statuspatch.Deployed))

	service := servicesOf(t, renderObjects(t, objects, ownServices))["edge"]
	service["status"] = object{"loadBalancer": object{"ingress": []object{{"hostname": "lb.test"}}}}
	objects = append(objects, service)
	assert.Equal(t, "Accepted Programmed=False:Pending ResolvedRefs", conditions(statuspatch.Rendered), "not before the pods serve it")
	status := statusOf(renderObjects(t, objects, ownServices), "Gateway", "edge", statuspatch.Deployed)
	assert.Equal(t, "Accepted Programmed ResolvedRefs", conditionsAt(status, "conditions"))
	assert.JSONEq(t, `[[{"type": "Hostname", "value": "lb.test"}], 1]`, query(status, "[addresses,listeners.0.attachedRoutes]").Raw)

	edge["status"] = status
	objects = append(objects, httpRoute("more", "{"+to("a")+"}"))
	assert.Empty(t, conditions(statuspatch.Rendered), "a new route does not take Programmed back")

	spec(edge)["listeners"] = spec(gateway("edge", httpListener+", {name: tcp, protocol: TCP, port: 80}"))["listeners"]
	out := renderObjects(t, objects, ownServices)
	assert.Equal(t, "Accepted=False:ProtocolConflict Programmed=False:ProtocolConflict ResolvedRefs Conflicted=True:ProtocolConflict",
		conditionsAt(statusOf(out, "Gateway", "edge", statuspatch.Deployed), "listeners.0.conditions"))
	assert.Contains(t, servicesOf(t, out), "edge", "a fault does not cost a Gateway its address")
}

func TestOtherControllersKeepTheirParents(t *testing.T) {
	entry := func(parent, controller string) object {
		return object{"parentRef": object{"name": parent}, "controllerName": controller, "conditions": []object{{
			"type": "Accepted", "status": "True", "reason": "Theirs", "message": "", "lastTransitionTime": "2020-01-01T00:00:00Z",
		}}}
	}
	route := func(name, parents string, entries ...object) object {
		o := api("HTTPRoute", name, "parentRefs: [%s]", parents)
		o["status"] = object{"parents": entries}
		return o
	}
	theirs := entry("foreign", "example.test/them")
	out := renderObjects(t, []object{
		api("GatewayClass", "/ours", "controllerName: example.test/us"), api("GatewayClass", "/theirs", "controllerName: example.test/them"),
		gateway("edge", httpListener), api("Gateway", "foreign", "gatewayClassName: theirs, listeners: [%s]", httpListener),
		route("shared", "{name: foreign}, {name: edge}", entry("edge", "example.test/us"), entry("former", "example.test/us"), theirs),
		route("moved", "{name: foreign}", theirs, entry("edge", "example.test/us")), route("alien", "{name: foreign}", theirs),
	}, object{"gatewayClass": object{"controllerName": "example.test/us"}})

	var patched []string
	for _, patch := range out.StatusPatches {
		patched = append(patched, patch.Name)
	}
	assert.ElementsMatch(t, []string{"ours", "edge", "shared", "moved"}, patched)
	shared := statusOf(out, "HTTPRoute", "shared", statuspatch.Deployed)
	assert.JSONEq(t, `["edge", "foreign"]`, query(shared, "parents.#.parentRef.name").Raw)
	assert.JSONEq(t, query(theirs, "@this").Raw, query(shared, "parents.1").Raw)
	assert.Equal(t, "2020-01-01T00:00:00Z", query(shared, "parents.0.conditions.0.lastTransitionTime").Str)
	assert.JSONEq(t, query([]object{theirs}, "@this").Raw, query(statusOf(out, "HTTPRoute", "moved", statuspatch.Deployed), "parents").Raw)
}

func TestNamespacesAndGrants(t *testing.T) {
	namespace := func(name string, labels object) object {
		o := manifest("v1", "Namespace", "", name, nil)
		metadata(o)["labels"] = labels
		return o
	}
	objects := []object{
		gateway("edge", `{name: http, protocol: HTTP, port: 80, allowedRoutes: {namespaces: {from: Selector, selector: {matchLabels: {public: "yes"},
			matchExpressions: [{key: tier, operator: NotIn, values: [test]}, {key: frozen, operator: DoesNotExist}]}}}}`),
		namespace("granted", object{"public": "yes"}), namespace("ungranted", object{"public": "yes", "tier": "live"}),
		namespace("testing", object{"public": "yes", "tier": "test"}), namespace("frozen", object{"public": "yes", "frozen": ""}), serviceObject("n", "a"),
		api("ReferenceGrant", "a", `from: [{group: gateway.networking.k8s.io, kind: HTTPRoute, namespace: granted}], to: [{group: "", kind: Service, name: a}]`),
		api("ReferenceGrant", "b", `from: [{group: gateway.networking.k8s.io, kind: HTTPRoute, namespace: ungranted}], to: [{group: "", kind: Service, name: b}]`),
	}
	const refused = "Accepted=False:NotAllowedByListeners ResolvedRefs=False:RefNotPermitted"
	want := map[string]string{"granted": "Accepted ResolvedRefs", "ungranted": "Accepted ResolvedRefs=False:RefNotPermitted", "testing": refused, "frozen": refused, "unknown": refused}
	for name := range want {
		objects = append(objects, api("HTTPRoute", name+"/"+name, `parentRefs: [{name: edge, namespace: n}], rules: [{backendRefs: [{name: a, namespace: n, port: 80}]}]`))
	}
	out := renderObjects(t, objects, nil)
	for name, verdict := range want {
		assert.Equal(t, verdict, verdictOf(out, "HTTPRoute", name), name)
	}
}

// In a range this small, Gateways are bound to hash to each other's ports.
//
// Limit: Ports of all Gateways together
func TestPortsStayAsGatewaysComeAndGo(t *testing.T) {
	settings := merge.LayerContext(ownServices, object{"gatewayService": object{"podPorts": object{"first": 20000, "last": 20003}}})
	var gateways []object
	services := map[string]object{}
	for i := range 12 {
		if gateways = append(gateways, gateway(fmt.Sprint("g", 99-i), httpListener)); len(gateways) > 4 {
			gateways = gateways[1:]
		}
		now := servicesOf(t, renderObjects(t, slices.AppendSeq(slices.Clone(gateways), maps.Values(services)), settings))
		ports := map[int64]bool{}
		for name, service := range now {
			ports[query(service, "spec.ports.0.targetPort").Int()] = true
			if services[name] != nil {
				assert.Equal(t, services[name], service)
			}
		}
		assert.Len(t, ports, len(gateways))
		services = now
	}
	out := renderObjects(t, slices.AppendSeq(append(gateways, gateway("extra", httpListener)), maps.Values(services)), settings)
	assert.Equal(t, services, servicesOf(t, out))
	assert.Contains(t, conditionsAt(statusOf(out, "Gateway", "extra", statuspatch.Deployed), "listeners.0.conditions"), "Accepted=False:PortUnavailable")
}

func TestWithoutTheGatewayCRDs(t *testing.T) {
	in, err := defaults()
	require.NoError(t, err)
	resolved, err := merge.Resolve(in.Spec, func(apiVersion, _ string) (*schema.Schema, bool, error) {
		return nil, !strings.HasPrefix(apiVersion, "gateway."), nil
	})
	require.NoError(t, err)
	renderer, err := render.New(resolved.Spec, render.Options{})
	noTemplateError(t, err)
	objects := []object{serviceObject("n", "a"), simpleIngress("a", 0, nil, "a")}
	input := inputFor(t, objects, nil)
	maps.DeleteFunc(input.Stores, func(alias string, _ k8sstore.Reader) bool { return slices.Contains(resolved.DroppedWatches, alias) })
	out, err := renderer.Render(t.Context(), input)
	noTemplateError(t, err)
	assert.Equal(t, textsOf(renderObjects(t, objects, nil)), textsOf(out))
}
