package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/platen-ingress/platen/e2e/harness"
	"github.com/platen-ingress/platen/e2e/rig"
)

const (
	gatewayName = "bench"
	// edge is how many of the first and of the last routes are compared.
	edge = 100
	// routeEdits is how often one route is changed under traffic.
	routeEdits = 200
)

// An httpRouteResult is how Platen fared as HTTPRoutes were added to one Gateway.
type httpRouteResult struct {
	// Served and Reported hold, for each route, the time until it answered and until it had its status.
	Served, Reported series
	// Reloads counts the hundreds of routes, and the run of edits, in which HAProxy reloaded.
	Reloads int
	// WrongStatuses counts the versions of a route or the Gateway that had a condition amiss.
	WrongStatuses int
	Edits         series
	// Traffic went to the route that was edited.
	Traffic harness.Tally
	PeakMiB float64
}

func newHTTPRoute(name, service string) object {
	backend := gatewayv1.BackendObjectReference{Name: gatewayv1.ObjectName(service), Port: new(gatewayv1.PortNumber(80))}
	return object{"httproutes", name, &gatewayv1.HTTPRoute{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec: gatewayv1.HTTPRouteSpec{
			CommonRouteSpec: gatewayv1.CommonRouteSpec{ParentRefs: []gatewayv1.ParentReference{{Name: gatewayName}}},
			Hostnames:       []gatewayv1.Hostname{gatewayv1.Hostname(hostOf(name))},
			Rules:           []gatewayv1.HTTPRouteRule{{BackendRefs: []gatewayv1.HTTPBackendRef{{BackendRef: gatewayv1.BackendRef{BackendObjectReference: backend}}}}},
		},
	}}
}

// addHTTPRoutes runs in a cluster of its own, so that the other parts measure one without the Gateway API.
func (b *bench) addHTTPRoutes(ctx context.Context) error {
	r, err := rig.Start(ctx, rig.StandardImages())
	if err != nil {
		return err
	}
	defer r.Stop()
	if err := harness.InstallGatewayAPI(ctx, r); err != nil {
		return err
	}
	p := &platen{settings: b.settings, rig: r}
	g := &gatewayRun{bench: b, api: r.API, endpoints: map[string]string{"blue": newAddress(), "green": newAddress()}}
	if err := g.prepare(ctx, p); err != nil {
		return explain(p, err)
	}
	if err := g.measure(ctx); err != nil {
		return explain(p, err)
	}
	b.results.HTTPRoutes = &g.result
	return nil
}

type gatewayRun struct {
	*bench
	*workload
	api       *rig.Client
	in        *instance
	endpoints map[string]string // of each Service
	result    httpRouteResult
}

// prepare serves a Gateway with a route to each of two Services, named after it.
func (g *gatewayRun) prepare(ctx context.Context, p *platen) (err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if g.workload, err = newWorkload(ctx, g.api); err != nil {
		return err
	}
	objects := []object{{"gateways", gatewayName, &gatewayv1.Gateway{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: gatewayName},
		Spec: gatewayv1.GatewaySpec{
			GatewayClassName: harness.Class, Listeners: []gatewayv1.Listener{{Name: "http", Port: 80, Protocol: gatewayv1.HTTPProtocolType}},
		},
	}}}
	for service, address := range g.endpoints {
		objects = append(objects, newServiceObject(service), newSlice(service, "a", address), newHTTPRoute(service, service))
	}
	if err := g.create(ctx, objects); err != nil {
		return err
	}
	if g.in, err = p.start(ctx); err != nil {
		return err
	}
	if err := g.awaitAttached(ctx, len(g.endpoints)); err != nil {
		return err
	}
	var services corev1.ServiceList
	err = g.api.Core.Get().Namespace(harness.Namespace).Resource("services").Param("labelSelector", gatewayv1.GatewayNameLabelKey).Do(ctx).Into(&services)
	if err != nil || len(services.Items) != 1 {
		return errors.Join(errors.New("the Gateway should have one Service"), err)
	}
	g.in.address = net.JoinHostPort(p.haproxy.Address(), services.Items[0].Spec.Ports[0].TargetPort.String())
	return g.awaitQuiet(ctx, g.in)
}

// awaitAttached waits until the Gateway is programmed, and counts so many routes.
func (g *gatewayRun) awaitAttached(ctx context.Context, routes int) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return rig.Poll(ctx, func() error {
		gateway, err := rig.Get[gatewayv1.Gateway](ctx, g.api.Gateway, "gateways", namespace, gatewayName)
		if err == nil && (!isSound(gateway) || int(gateway.Status.Listeners[0].AttachedRoutes) != routes) {
			err = fmt.Errorf("the Gateway should be programmed, with %d routes: %+v", routes, gateway.Status)
		}
		return err
	})
}

func (g *gatewayRun) measure(ctx context.Context) error {
	statuses, err := watchStatuses(ctx, g.workload)
	if err != nil {
		return err
	}
	defer func() { g.result.WrongStatuses = statuses.stop() }()
	client, procs := harness.NewClient(true), g.in.processes()
	defer client.Close()
	countReload := func() {
		before := procs
		if procs = g.in.processes(); procs.reloadedSince(before) {
			g.result.Reloads++
		}
	}
	// apply times a write to a route until it answers from a Service, and until it has its status.
	apply := func(route, service string, generation int64, write func(context.Context) error) (served, reported time.Duration, err error) {
		reported, err = timeChange(ctx, change{write: func(ctx context.Context) (err error) {
			served, err = timeChange(ctx, change{write: write}, func(ctx context.Context) error {
				return awaitAnswer(ctx, client, g.in, hostOf(route), g.endpoints[service])
			})
			return err
		}}, func(ctx context.Context) error { return statuses.await(ctx, route, generation) })
		sleep(ctx, g.HTTPRouteGap)
		return served, reported, err
	}

	for i := range g.HTTPRoutes {
		route := newHTTPRoute(routeName(i), "blue")
		served, reported, err := apply(route.name, "blue", 1, func(ctx context.Context) error { return g.create(ctx, []object{route}) })
		if err != nil {
			return fmt.Errorf("%s: %w", route.name, err)
		}
		g.result.Served.add(served)
		g.result.Reported.add(reported)
		if (i+1)%edge == 0 {
			countReload()
			log.Printf("%d HTTPRoutes: %s ms", i+1, figure(median(g.result.Served.SamplesMs[i+1-edge:])))
		}
	}
	if err := g.awaitAttached(ctx, g.HTTPRoutes+len(g.endpoints)); err != nil {
		return err
	}

	edited := routeName(g.HTTPRoutes / 2)
	traffic := harness.Flow{Address: g.in.address, Host: func() string { return hostOf(edited) }}.Start(ctx)
	defer func() { g.result.Traffic = traffic.Stop() }()
	for i := range routeEdits {
		service := []string{"green", "blue"}[i%2]
		patch := fmt.Appendf(nil, `{"spec": {"rules": [{%s "backendRefs": [{"name": %q, "port": 80}]}]}}`, ruleShapes[i%len(ruleShapes)], service)
		served, _, err := apply(edited, service, int64(i+2), func(ctx context.Context) error {
			return g.request(http.MethodPatch, "httproutes").Name(edited).SetHeader("Content-Type", string(types.MergePatchType)).Body(patch).Do(ctx).Error()
		})
		if err != nil {
			return fmt.Errorf("edit %d: %w", i, err)
		}
		g.result.Edits.add(served)
	}
	countReload()
	_, g.result.PeakMiB = memory(procs.controller)
	return nil
}

// ruleShapes all match the traffic, and each is kept in the maps in another way.
var ruleShapes = []string{
	`"matches": [{"method": "POST"}],`,
	`"filters": [{"type": "RequestHeaderModifier", "requestHeaderModifier": {"set": [{"name": "X-Edited", "value": "true"}]}}],`,
	``,
}

func (r *httpRouteResult) table() *table {
	t := &table{head: []string{"Figure", "Measured", "At most", "Met"}}
	if r == nil {
		return t
	}
	n := len(r.Served.SamplesMs)
	t.title = fmt.Sprintf("%d HTTPRoutes, added one by one", n)
	ends := func(s series) (first, last float64) {
		return median(s.SamplesMs[:min(edge, n)]), median(s.SamplesMs[max(0, n-edge):])
	}
	none := func(name string, got int) { t.add(name, strconv.Itoa(got), "0", verdict[got == 0]) }
	first, last := ends(r.Served)
	t.add("until served, first hundred, ms", figure(first), "", "")
	t.add("until served, last hundred, ms", figure(last), figure(3*first), verdict[last <= 3*first])
	first, last = ends(r.Reported)
	t.add("until the status, first and last hundred, ms", figure(first)+", "+figure(last), "", "")
	t.add(fmt.Sprintf("until served, %d edits of one route, ms", len(r.Edits.SamplesMs)), figure(r.Edits.MedianMs), "", "")
	none(fmt.Sprintf("failed of %d requests during the edits", r.Traffic.Requests), r.Traffic.Failed)
	none("reloads", r.Reloads)
	none("wrong statuses", r.WrongStatuses)
	t.add("peak memory, MiB", figure(r.PeakMiB), "", "")
	return t
}
