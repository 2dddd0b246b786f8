package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/rest"

	"github.com/platen-ingress/platen/e2e/rig"
)

const (
	namespace   = "bench"
	class       = "bench"
	backendPort = 18080
)

// startBackend plays every endpoint with one listener, which reports the address that it was reached at.
func startBackend() (stop func(), err error) {
	listener, err := net.Listen("tcp4", ":"+strconv.Itoa(backendPort))
	if err != nil {
		return nil, err
	}
	server := &http.Server{Handler: rig.Echo(), ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }()
	return func() { _ = server.Close() }, nil
}

var addressCount atomic.Uint32

// newAddress returns the next of the million addresses that lead to the backend.
func newAddress() string {
	n := addressCount.Add(1) % (1 << 20)
	a := netip.MustParsePrefix(rig.LocalRange).Addr().As4()
	return netip.AddrFrom4([4]byte{a[0], a[1] + byte(n>>16), byte(n >> 8), byte(n)}).String()
}

func routeName(i int) string    { return "route-" + strconv.Itoa(i) }
func hostOf(name string) string { return name + ".bench.test" }

// An object is a Kubernetes object, with the resource that it belongs to.
type object struct {
	resource, name string
	body           runtime.Object
}

// newRoute returns a Service, two EndpointSlices and an Ingress, in that order.
func newRoute(name string) []object {
	return []object{newServiceObject(name), newSlice(name, "a", newAddress()), newSlice(name, "b", newAddress()), newIngress(name, name)}
}

func newServiceObject(name string) object {
	return object{"services", name, &corev1.Service{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Service"},
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec:       corev1.ServiceSpec{Ports: []corev1.ServicePort{{Name: "http", Port: 80, TargetPort: intstr.FromInt(backendPort)}}},
	}}
}

func newSlice(service, suffix, address string) object {
	name := service + "-" + suffix
	return object{"endpointslices", name, &discoveryv1.EndpointSlice{
		TypeMeta:    metav1.TypeMeta{APIVersion: "discovery.k8s.io/v1", Kind: "EndpointSlice"},
		ObjectMeta:  metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{discoveryv1.LabelServiceName: service}},
		AddressType: discoveryv1.AddressTypeIPv4,
		Ports:       []discoveryv1.EndpointPort{{Name: new("http"), Port: new(int32(backendPort))}},
		Endpoints:   []discoveryv1.Endpoint{{Addresses: []string{address}, Conditions: discoveryv1.EndpointConditions{Ready: new(true)}}},
	}}
}

func newIngress(name, service string) object {
	path := networkingv1.HTTPIngressPath{
		Path: "/", PathType: new(networkingv1.PathTypePrefix),
		Backend: networkingv1.IngressBackend{Service: &networkingv1.IngressServiceBackend{Name: service, Port: networkingv1.ServiceBackendPort{Number: 80}}},
	}
	rule := networkingv1.IngressRule{Host: hostOf(name)}
	rule.HTTP = &networkingv1.HTTPIngressRuleValue{Paths: []networkingv1.HTTPIngressPath{path}}
	return object{"ingresses", name, &networkingv1.Ingress{
		TypeMeta:   metav1.TypeMeta{APIVersion: "networking.k8s.io/v1", Kind: "Ingress"},
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec:       networkingv1.IngressSpec{IngressClassName: new(class), Rules: []networkingv1.IngressRule{rule}},
	}}
}

// A workload is the routes in the cluster.
type workload struct {
	groups map[string]rest.Interface // by resource
	routes int
}

func newWorkload(ctx context.Context, api *rig.Client) (*workload, error) {
	w := &workload{groups: map[string]rest.Interface{
		"services": api.Core, "endpointslices": api.Discovery, "ingresses": api.Networking, "gateways": api.Gateway, "httproutes": api.Gateway,
	}}
	return w, api.Core.Post().Resource("namespaces").Body(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}).Do(ctx).Error()
}

func (w *workload) request(verb, resource string) *rest.Request {
	return w.groups[resource].Verb(verb).Namespace(namespace).Resource(resource)
}

func (w *workload) grow(ctx context.Context, routes int) error {
	writers, ctx := errgroup.WithContext(ctx)
	writers.SetLimit(32)
	for ; w.routes < routes; w.routes++ {
		route := newRoute(routeName(w.routes))
		writers.Go(func() error { return w.create(ctx, route) })
	}
	return writers.Wait()
}

func (w *workload) create(ctx context.Context, objects []object) error {
	for _, o := range objects {
		if err := w.request(http.MethodPost, o.resource).Body(o.body).Do(ctx).Error(); err != nil {
			return fmt.Errorf("creating %s %s: %w", o.resource, o.name, err)
		}
	}
	return nil
}

func (w *workload) delete(ctx context.Context, objects []object) error {
	for _, o := range objects {
		if err := w.request(http.MethodDelete, o.resource).Name(o.name).Do(ctx).Error(); err != nil {
			return err
		}
	}
	return nil
}

// move replaces the endpoint of an EndpointSlice.
func (w *workload) move(ctx context.Context, slice object) error {
	patch, err := json.Marshal(map[string][]discoveryv1.Endpoint{"endpoints": slice.body.(*discoveryv1.EndpointSlice).Endpoints})
	if err != nil {
		return err
	}
	return w.request(http.MethodPatch, slice.resource).Name(slice.name).
		SetHeader("Content-Type", string(types.MergePatchType)).Body(patch).Do(ctx).Error()
}

// A change is one write, or a few in a row, and the answer that shows it in force.
type change struct {
	write func(context.Context) error
	// last is the last object written, and created are those to delete afterwards.
	last    object
	created []object
	// Requests for host must succeed and, if address is set, reach it.
	host, address string
}

// The kinds of change, as the results name them.
const (
	endpointChange = "endpoint change"
	knownService   = "new route, known Service"
	newService     = "new route, new Service"
)

var changeKinds = []string{endpointChange, knownService, newService}

var changeCount int

// newChange makes a change to a route, or beside it, that has not been made before.
func (w *workload) newChange(kind string) change {
	changeCount++
	// A prime stride spreads the changes over the routes.
	route, fresh := routeName(changeCount*7919%w.routes), "added-"+strconv.Itoa(changeCount)
	if kind == endpointChange {
		address := newAddress()
		slice := newSlice(route, "a", address)
		return change{write: func(ctx context.Context) error { return w.move(ctx, slice) }, last: slice, host: hostOf(route), address: address}
	}
	objects := []object{newIngress(fresh, route)}
	if kind == newService {
		objects = newRoute(fresh)
	}
	return change{
		write: func(ctx context.Context) error { return w.create(ctx, objects) },
		last:  objects[len(objects)-1], created: objects, host: hostOf(fresh),
	}
}
