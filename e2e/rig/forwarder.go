package rig

import (
	"cmp"
	"context"
	"io"
	"net"
	"net/netip"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
)

const byService = "service"

// The forwarder plays kube-proxy and a cloud's load balancers, for TCP. It
// listens on each Service's cluster IP, node ports and load-balancer address.
// Like kube-proxy it picks one endpoint for each connection and never tries a
// second, so it hides no fault.
type forwarder struct {
	api              *Client
	services, slices cache.SharedIndexInformer
	running          sync.WaitGroup
	// chosen holds the endpoint that each connection was last given.
	chosen sync.Map

	// Only the handler of Service events uses these.
	listeners map[string]map[frontend]net.Listener // by namespace/name
	balancers map[types.UID]string
}

// A frontend is an address that leads to one port of a Service.
type frontend struct{ address, portName string }

func newForwarder(api *Client) *forwarder {
	return &forwarder{
		api: api, listeners: map[string]map[frontend]net.Listener{}, balancers: map[types.UID]string{},
		services: newInformer(api.Core, "services", &corev1.Service{}, nil),
		slices: newInformer(api.Discovery, "endpointslices", &discoveryv1.EndpointSlice{}, cache.Indexers{
			byService: func(object any) ([]string, error) {
				slice := object.(*discoveryv1.EndpointSlice)
				return []string{slice.Namespace + "/" + slice.Labels[discoveryv1.LabelServiceName]}, nil
			},
		}),
	}
}

func (f *forwarder) run(ctx context.Context) {
	onEvent(f.services, func(service *corev1.Service, gone bool) {
		var wanted map[frontend]bool
		if !gone {
			wanted = f.frontends(service)
		}
		f.listen(ctx, service.Namespace+"/"+service.Name, wanted)
		if !gone && service.Spec.Type == corev1.ServiceTypeLoadBalancer && announced(service) != f.balancer(service) {
			f.announce(ctx, service)
		}
	})
	f.running.Go(func() { f.slices.RunWithContext(ctx) })
	f.services.RunWithContext(ctx)
	for key := range f.listeners {
		f.listen(ctx, key, nil)
	}
	f.running.Wait()
}

func (f *forwarder) frontends(service *corev1.Service) map[frontend]bool {
	wanted := map[frontend]bool{}
	for _, port := range service.Spec.Ports {
		add := func(ip string, number int32) {
			if port.Protocol == corev1.ProtocolTCP && number != 0 && net.ParseIP(ip) != nil {
				wanted[frontend{net.JoinHostPort(ip, strconv.Itoa(int(number))), port.Name}] = true
			}
		}
		add(service.Spec.ClusterIP, port.Port)
		add(NodeAddress, port.NodePort)
		if service.Spec.Type == corev1.ServiceTypeLoadBalancer {
			add(f.balancer(service), port.Port)
		}
	}
	return wanted
}

// balancer returns the address that a Service asks for, or else one of its own. Like a
// cloud, it gives none to a Service that asks for an address outside its range.
func (f *forwarder) balancer(service *corev1.Service) string {
	if asked, err := netip.ParseAddr(service.Spec.LoadBalancerIP); err == nil && !netip.MustParsePrefix(balancerRange).Contains(asked) {
		return ""
	}
	if f.balancers[service.UID] == "" {
		f.balancers[service.UID] = nthAddress(balancerRange, uint32(len(f.balancers))+1)
	}
	return cmp.Or(service.Spec.LoadBalancerIP, f.balancers[service.UID])
}

func announced(service *corev1.Service) string {
	if points := service.Status.LoadBalancer.Ingress; len(points) > 0 {
		return points[0].IP
	}
	return ""
}

func (f *forwarder) announce(ctx context.Context, service *corev1.Service) {
	points := "null"
	if address := f.balancer(service); address != "" {
		points = `[{"ip": "` + address + `"}]`
	}
	patch := []byte(`{"status": {"loadBalancer": {"ingress": ` + points + `}}}`)
	f.running.Go(func() {
		// The Service may have changed its type meanwhile, so do not insist for ever.
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		_ = persist(ctx, func() error {
			return f.api.Core.Patch(types.MergePatchType).Namespace(service.Namespace).Resource("services").Name(service.Name).
				SubResource("status").Body(patch).Do(ctx).Error()
		})
	})
}

// listen opens and closes listeners until a Service has just the wanted ones.
func (f *forwarder) listen(ctx context.Context, service string, wanted map[frontend]bool) {
	open := map[frontend]net.Listener{}
	for front, listener := range f.listeners[service] {
		if wanted[front] {
			open[front] = listener
		} else {
			_ = listener.Close()
		}
	}
	for front := range wanted {
		if open[front] != nil {
			continue
		}
		listener, err := net.Listen("tcp", front.address)
		if err != nil {
			log.Error("cannot forward", "service", service, "error", err)
			continue
		}
		open[front] = listener
		f.running.Go(func() { f.accept(ctx, listener, service, front.portName) })
	}
	f.listeners[service] = open
}

func (f *forwarder) accept(ctx context.Context, listener net.Listener, service, portName string) {
	for turn := 0; ; turn++ {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		client, endpoints := conn.(*net.TCPConn), f.endpoints(service, portName)
		ends := connection{conn.RemoteAddr().(*net.TCPAddr).Port, conn.LocalAddr().String()}
		if len(endpoints) == 0 {
			f.chosen.Delete(ends)
			reset(client)
			continue
		}
		endpoint := endpoints[turn%len(endpoints)]
		f.chosen.Store(ends, endpoint)
		f.running.Go(func() { forward(ctx, client, endpoint) })
	}
}

type connection struct {
	fromPort int
	to       string
}

// Destination returns where a connection from a port of the node to host:port
// really led: to an endpoint if that is a Service's, and otherwise just there.
func (r *Rig) Destination(fromPort int, to string) string {
	if endpoint, ok := r.forwarder.chosen.Load(connection{fromPort, to}); ok {
		return endpoint.(string)
	}
	return to
}

// endpoints returns the ready endpoints or, if there are none, the terminating ones that still serve.
func (f *forwarder) endpoints(service, portName string) []string {
	var ready, serving []string
	objects, _ := f.slices.GetIndexer().ByIndex(byService, service)
	for _, object := range objects {
		slice := object.(*discoveryv1.EndpointSlice)
		for _, port := range slice.Ports {
			if port.Port == nil || *port.Name != portName {
				continue
			}
			for _, e := range slice.Endpoints {
				address := net.JoinHostPort(e.Addresses[0], strconv.Itoa(int(*port.Port)))
				if *cmp.Or(e.Conditions.Ready, new(true)) {
					ready = append(ready, address)
				} else if *cmp.Or(e.Conditions.Serving, new(false)) {
					serving = append(serving, address)
				}
			}
		}
	}
	if len(ready) > 0 {
		return ready
	}
	return serving
}

// forward joins a client to an endpoint, passing on half-closes and resets.
func forward(ctx context.Context, client *net.TCPConn, endpoint string) {
	conn, err := (&net.Dialer{Timeout: 10 * time.Second}).DialContext(ctx, "tcp", endpoint)
	if err != nil {
		reset(client)
		return
	}
	server := conn.(*net.TCPConn)
	defer client.Close()
	defer server.Close()
	abort := func() {
		reset(client)
		reset(server)
	}
	defer context.AfterFunc(ctx, abort)()
	pipe := func(to, from *net.TCPConn) {
		if _, err := io.Copy(to, from); err != nil {
			abort()
		}
		_ = to.CloseWrite()
	}
	var upload sync.WaitGroup
	upload.Go(func() { pipe(server, client) })
	pipe(client, server)
	upload.Wait()
}

func reset(conn *net.TCPConn) {
	_ = conn.SetLinger(0)
	_ = conn.Close()
}
