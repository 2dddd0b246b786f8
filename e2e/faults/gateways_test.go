package faults_test

import (
	"errors"
	"fmt"
	"math/rand/v2"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/platen-ingress/platen/e2e/harness"
)

const (
	gatewayAPI = "gateway.networking.k8s.io/v1"
	// edge has traffic, and the churn changes only its certificate and its routes.
	edge            = "edge"
	passingGateways = 2
)

// edgeRoutes have traffic while their Services and weights change.
var edgeRoutes = []string{"edge-0", "edge-1"}

func passingGateway(i int) string { return fmt.Sprint("gateway-", i) }

// The webhook does not look at the Gateway API's objects.
var gatewayChanges = []change{
	{"HTTPRoutes moved", func(_ *cluster, r *rand.Rand) object {
		return httpRoute(edgeRoutes[r.IntN(len(edgeRoutes))], r.IntN(services), r.IntN(services), r.IntN(3))
	}},
	{"Gateways added", func(_ *cluster, r *rand.Rand) object {
		return gateway(passingGateway(r.IntN(passingGateways)), hostOf(edgeRoutes[r.IntN(len(edgeRoutes))]))
	}},
	{"Gateways deleted", func(_ *cluster, r *rand.Rand) object {
		return object{path: gateway(passingGateway(r.IntN(passingGateways)), "").path}
	}},
	{"Gateway certificates", func(c *cluster, _ *rand.Rand) object { return c.certificate(edge) }},
}

func (c *cluster) populateGateways() {
	c.mustApply(c.certificate(edge), gateway(edge, ""))
	for i, route := range edgeRoutes {
		c.mustApply(httpRoute(route, i, i+1, 1))
	}
}

// gateway makes a Gateway whose HTTPS listener is for one host or, with none, for all.
func gateway(name, host string) object {
	if host != "" {
		host = ", hostname: " + host
	}
	return newObject(gatewayAPI, "Gateway", "gateways", name, nil, fmt.Sprintf(`spec:
  gatewayClassName: %s
  listeners:
    - {name: http, protocol: HTTP, port: 80}
    - {name: https, protocol: HTTPS, port: 443, tls: {certificateRefs: [{name: %s}]}%s}
`, harness.Class, edge, host))
}

// httpRoute splits a host between two Services, on each Gateway that there may be.
func httpRoute(name string, first, second, secondWeight int) object {
	parents := "{name: " + edge + "}"
	for i := range passingGateways {
		parents += ", {name: " + passingGateway(i) + ", sectionName: http}"
	}
	return newObject(gatewayAPI, "HTTPRoute", "httproutes", name, nil, fmt.Sprintf(`spec:
  parentRefs: [%s]
  hostnames: [%s]
  rules: [{backendRefs: [{name: %s, port: 80}, {name: %s, port: 80, weight: %d}]}]
`, parents, hostOf(name), serviceName(first), serviceName(second), secondWeight))
}

// gatewayAddresses returns each Gateway's address, once all are programmed and there is one Service for each.
func (c *cluster) gatewayAddresses() (map[string]string, error) {
	gateways, err := get[gatewayv1.GatewayList](c.Context(), c.API, "/apis", gatewayAPI, "gateways")
	var own corev1.ServiceList
	err = errors.Join(err,
		c.API.Core.Get().Namespace(harness.Namespace).Resource("services").Param("labelSelector", gatewayv1.GatewayNameLabelKey).Do(c.Context()).Into(&own))
	if err != nil {
		return nil, err
	}
	addresses := map[string]string{}
	var shown, given []string
	for _, g := range gateways.Items {
		if !isTrueAt(g.Generation, g.Status.Conditions, "Programmed") || len(g.Status.Addresses) != 1 {
			return nil, fmt.Errorf("%s shows %+v", g.Name, g.Status)
		}
		addresses[g.Name] = g.Status.Addresses[0].Value
		shown = append(shown, g.Name+" "+addresses[g.Name])
	}
	for _, s := range own.Items {
		line := s.Labels[gatewayv1.GatewayNameLabelKey]
		for _, balancer := range s.Status.LoadBalancer.Ingress {
			line += " " + balancer.IP
		}
		given = append(given, line)
	}
	return addresses, sameSet(given, shown)
}

// gatewayStatusIsTrue also finds a route that still names a deleted Gateway.
func (c *cluster) gatewayStatusIsTrue() error {
	addresses, err := c.gatewayAddresses()
	if err != nil {
		return err
	}
	routes, err := get[gatewayv1.HTTPRouteList](c.Context(), c.API, "/apis", gatewayAPI, "httproutes")
	if err != nil {
		return err
	}
	for _, route := range routes.Items {
		for _, parent := range route.Status.Parents {
			accepted := isTrueAt(route.Generation, parent.Conditions, "Accepted") && isTrueAt(route.Generation, parent.Conditions, "ResolvedRefs")
			err = errors.Join(err, unless(accepted && addresses[string(parent.ParentRef.Name)] != "", "%s shows %+v", route.Name, parent))
		}
		err = errors.Join(err, unless(len(route.Status.Parents) == len(addresses), "%s has %d parents of %d", route.Name, len(route.Status.Parents), len(addresses)))
	}
	return err
}

func isTrueAt(generation int64, conditions []metav1.Condition, conditionType string) bool {
	condition := meta.FindStatusCondition(conditions, conditionType)
	return condition != nil && condition.Status == metav1.ConditionTrue && condition.ObservedGeneration == generation
}
