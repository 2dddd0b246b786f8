package faults_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/platen-ingress/platen/e2e/harness"
	"github.com/platen-ingress/platen/internal/haproxytest"
	"github.com/platen-ingress/platen/internal/task"
)

const (
	services, passingRoutes = 8, 8
	// The churn leaves these alone. fixedRoute has traffic, and idleRoute has none.
	fixedRoute, idleRoute, idleService = "fixed", "idle", "idle"
	idleAddress                        = "10.143.0.1"
	idleServer                         = "default_idle_80/" + idleAddress + "_" + backendPort
)

// movingRoutes have traffic while their Services, endpoints and certificates change.
var movingRoutes = []string{"moving-0", "moving-1", "moving-2"}

// The webhook passes over an update only if both revisions have the label.
var fixedIngress = ingress(fixedRoute, serviceName(0), true, map[string]string{"unchecked": "true"})

func hostOf(route string) string { return route + ".e2e.test" }
func serviceName(i int) string   { return fmt.Sprint("service-", i) }
func passingRoute(i int) string  { return fmt.Sprint("passing-", i) }

// A change makes an object to apply or, if it has no content, to delete.
type change struct {
	name string
	make func(*cluster, *rand.Rand) object
}

// The changes that pass the webhook go in a lane of their own, since a fault can hold them up.
var (
	unreviewed = []change{
		{"endpoints", moveEndpoints},
		{"endpoints", moveEndpoints},
		{"certificates", func(c *cluster, r *rand.Rand) object { return c.certificate(movingRoutes[r.IntN(len(movingRoutes))]) }},
		{"haproxy.cfg", func(_ *cluster, r *rand.Rand) object { return service(idleService, fmt.Sprint(r.Uint32())) }},
	}
	reviewed = []change{
		{"routes moved", func(_ *cluster, r *rand.Rand) object {
			return ingress(movingRoutes[r.IntN(len(movingRoutes))], serviceName(r.IntN(services)), true, nil)
		}},
		{"routes added", func(_ *cluster, r *rand.Rand) object {
			return ingress(passingRoute(r.IntN(passingRoutes)), serviceName(r.IntN(services)), r.IntN(2) == 0, nil)
		}},
		{"routes deleted", func(_ *cluster, r *rand.Rand) object {
			return object{path: ingress(passingRoute(r.IntN(passingRoutes)), "", false, nil).path}
		}},
	}
)

func moveEndpoints(c *cluster, r *rand.Rand) object {
	return endpoints(serviceName(r.IntN(services)), c.backends.add(1+r.IntN(4))...)
}

// churn changes the cluster's objects. Each lane makes the same changes for the
// same seed; one that the API server does not take is skipped.
type churn struct {
	*cluster
	lanes []*lane

	mu   sync.Mutex
	made map[string]int
}

type lane struct {
	changes, deck []change
	random        *rand.Rand
	gap           time.Duration
	// abandon lets a write that is under way be given up when the churn stops.
	abandon bool
}

func newChurn(c *cluster) *churn {
	return &churn{cluster: c, made: map[string]int{}, lanes: []*lane{
		{changes: unreviewed, random: rand.New(rand.NewPCG(*seed, 1)), gap: pace(200 * time.Millisecond)},
		{changes: reviewed, random: rand.New(rand.NewPCG(*seed, 2)), gap: pace(500 * time.Millisecond), abandon: true},
		{changes: gatewayChanges, random: rand.New(rand.NewPCG(*seed, 3)), gap: pace(500 * time.Millisecond)},
	}}
}

func (c *churn) populate() {
	c.mustApply(service(idleService, "first"), endpoints(idleService, idleAddress))
	for i := range services {
		c.mustApply(service(serviceName(i), ""), endpoints(serviceName(i), c.backends.add(2)...))
	}
	for i := range passingRoutes {
		c.mustApply(c.certificate(passingRoute(i)))
	}
	for i, route := range movingRoutes {
		c.mustApply(c.certificate(route), ingress(route, serviceName(i), true, nil))
	}
	c.mustApply(c.certificate(fixedRoute), fixedIngress)
	c.mustApply(c.certificate(idleRoute), ingress(idleRoute, idleService, true, nil))
	c.populateGateways()
}

func (c *churn) start() (stop func()) {
	running, cancel := context.WithCancel(c.Context())
	var lanes sync.WaitGroup
	for _, l := range c.lanes {
		lanes.Go(func() {
			writing := c.Context()
			if l.abandon {
				writing = running
			}
			for running.Err() == nil {
				c.step(writing, l)
				task.Sleep(running, l.gap)
			}
		})
	}
	return func() {
		cancel()
		lanes.Wait()
	}
}

func (c *churn) step(ctx context.Context, l *lane) {
	if len(l.deck) == 0 {
		for _, i := range l.random.Perm(len(l.changes)) {
			l.deck = append(l.deck, l.changes[i])
		}
	}
	next := l.deck[0]
	l.deck = l.deck[1:]
	o, write := next.make(c.cluster, l.random), c.apply
	if o.content == "" {
		write = c.remove
	}
	if write(ctx, o) == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.made[next.name]++
	}
}

func (c *churn) counts() map[string]int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.made)
}

// await returns after n more changes that need no webhook.
func (c *churn) await(n int) {
	count := func() int {
		made := c.counts()
		return made["endpoints"] + made["certificates"] + made["haproxy.cfg"]
	}
	want := count() + n
	c.eventually("the churn has gone on", func() error { return unless(count() >= want, "the API server takes no changes") })
}

// An object is a manifest, with its path on the API server.
type object struct{ path, content string }

func newObject(apiVersion, kind, resource, name string, labels map[string]string, rest string) object {
	prefix := "/apis/"
	if apiVersion == "v1" {
		prefix = "/api/"
	}
	encoded, _ := json.Marshal(labels)
	return object{
		path:    prefix + apiVersion + "/namespaces/default/" + resource + "/" + name,
		content: fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {name: %s, labels: %s}\n%s", apiVersion, kind, name, encoded, rest),
	}
}

func service(name, stamp string) object {
	return newObject("v1", "Service", "services", name, map[string]string{"stamp": stamp}, "spec: {ports: [{name: http, port: 80}]}")
}

func endpoints(service string, addresses ...string) object {
	return newObject("discovery.k8s.io/v1", "EndpointSlice", "endpointslices", service, map[string]string{"kubernetes.io/service-name": service},
		"addressType: IPv4\nports: [{name: http, port: "+backendPort+"}]\nendpoints: [{addresses: ["+strings.Join(addresses, "]}, {addresses: [")+"]}]")
}

func ingress(name, service string, tls bool, labels map[string]string) object {
	spec := fmt.Sprintf("spec:\n  ingressClassName: %s\n  rules: [{host: %s, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: %s, port: {name: http}}}}]}}]\n",
		harness.Class, hostOf(name), service)
	if tls {
		spec += fmt.Sprintf("  tls: [{hosts: [%s], secretName: %s}]\n", hostOf(name), name)
	}
	return newObject("networking.k8s.io/v1", "Ingress", "ingresses", name, labels, spec)
}

func tlsSecret(name, certificate, key string) object {
	encode := func(pem string) string { return base64.StdEncoding.EncodeToString([]byte(pem)) }
	return newObject("v1", "Secret", "secrets", name, nil, fmt.Sprintf("type: kubernetes.io/tls\ndata: {tls.crt: %s, tls.key: %s}", encode(certificate), encode(key)))
}

func (c *cluster) certificate(route string) object {
	certificate, key := haproxytest.Certificate(c, route, hostOf(route))
	return tlsSecret(route, certificate, key)
}

func (c *cluster) apply(ctx context.Context, o object) error {
	return c.API.Core.Patch(types.ApplyPatchType).AbsPath(o.path).Param("fieldManager", "faults").Param("force", "true").
		Body([]byte(o.content)).Do(ctx).Error()
}

func (c *cluster) remove(ctx context.Context, o object) error {
	if err := c.API.Core.Delete().AbsPath(o.path).Do(ctx).Error(); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}

// mustApply insists, since the webhook fails closed while a controller is away.
func (c *cluster) mustApply(objects ...object) {
	c.Helper()
	for _, o := range objects {
		c.eventually(o.path+" is applied", func() error { return c.apply(c.Context(), o) })
	}
}
