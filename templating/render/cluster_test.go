package render_test

import (
	"encoding/base64"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/capabilities"
	"github.com/platen-ingress/platen/internal/input"
	"github.com/platen-ingress/platen/k8sstore"
	"github.com/platen-ingress/platen/templating"
	"github.com/platen-ingress/platen/templating/render"
)

// A cluster holds objects for the bundled libraries.
type cluster struct {
	t        testing.TB
	renderer *render.Renderer
	stores   map[string]*k8sstore.Snapshot
	extra    map[string]any
}

func newCluster(t testing.TB, typed bool) *cluster {
	t.Helper()
	inputs, err := input.Load(t.Context(), input.Options{
		Paths: []string{"-"}, Stdin: strings.NewReader("{apiVersion: v1, kind: Namespace, metadata: {name: default}}"),
	})
	require.NoError(t, err)
	var opts render.Options
	if typed {
		opts.Schemas = inputs.Schemas
	}
	r, err := render.New(inputs.Spec, opts)
	if err != nil {
		t.Fatal(templating.Describe(err))
	}
	return &cluster{t, r, maps.Clone(inputs.Stores), maps.Clone(inputs.Spec.TemplatingSettings.ExtraContext)}
}

func (c *cluster) put(alias, format string, args ...any) {
	c.t.Helper()
	o, err := k8sstore.NewObject(fmt.Appendf(nil, format, args...))
	require.NoError(c.t, err)
	c.stores[alias] = c.stores[alias].With(o)
}

func (c *cluster) putIngress(name, host, path, pathType, service, created, more string, tlsSecrets ...string) {
	var tls []string
	for _, secret := range tlsSecrets {
		tls = append(tls, fmt.Sprintf(`{"secretName":%q}`, secret))
	}
	c.put("ingresses", `{"apiVersion":"networking.k8s.io/v1","kind":"Ingress",
		"metadata":{"namespace":"default","name":%q,"uid":"0d3adbee-f000-4000-8000-000000000000","creationTimestamp":%q%s},
		"spec":{"tls":[%s],"rules":[{"host":%q,"http":{"paths":[{"path":%q,"pathType":%q,"backend":{"service":{"name":%q,"port":{"number":80}}}}]}}]}}`,
		name, created, more, strings.Join(tls, ","), host, path, pathType, service)
}

// putSecret adds a Secret that can serve as a certificate, as an authority and as a password file.
func (c *cluster) putSecret(name, cert, key, users string) {
	encode := base64.StdEncoding.EncodeToString
	c.put("secrets", `{"apiVersion":"v1","kind":"Secret","metadata":{"namespace":"default","name":%q},
		"data":{"tls.crt":%q,"ca.crt":%[2]q,"tls.key":%q,"auth":%q}}`, name, encode([]byte(cert)), encode([]byte(key)), encode([]byte(users)))
}

func (c *cluster) putService(name string, port int) {
	c.put("services", `{"apiVersion":"v1","kind":"Service","metadata":{"namespace":"default","name":%q},
		"spec":{"type":"ClusterIP","clusterIP":"10.96.0.1","ports":[{"name":"http","port":%d,"protocol":"TCP","targetPort":8080}]}}`, name, port)
}

func (c *cluster) putSlice(name, service string, ready bool, addresses ...int) {
	var endpoints []string
	for _, a := range addresses {
		endpoints = append(endpoints, fmt.Sprintf(`{"addresses":["10.%d.%d.%d"],"conditions":{"ready":%t}}`, a>>16, a>>8&255, a&255, ready))
	}
	c.put("endpoints", `{"apiVersion":"discovery.k8s.io/v1","kind":"EndpointSlice","addressType":"IPv4",
		"metadata":{"namespace":"default","name":%q,"labels":{"kubernetes.io/service-name":%q}},
		"ports":[{"name":"http","port":8080,"protocol":"TCP"}],"endpoints":[%s]}`, name, service, strings.Join(endpoints, ","))
}

// putRoute adds one Ingress, one Service and two EndpointSlices.
func (c *cluster) putRoute(i int) {
	name := fmt.Sprint("app", i)
	c.putIngress(name, name+".example.com", "/", "Prefix", name, "2026-01-01T00:00:00Z", "")
	c.putService(name, 80)
	c.putSlice(name+"-a", name, true, 2*i)
	c.putSlice(name+"-b", name, true, 2*i+1)
}

func (c *cluster) input() render.Input {
	stores := make(map[string]k8sstore.Reader, len(c.stores))
	for alias, s := range c.stores {
		stores[alias] = s
	}
	return render.Input{
		Stores: stores, ExtraContext: c.extra, Now: time.Unix(1_800_000_000, 0),
		Capabilities: capabilities.For(capabilities.Version{Major: 3, Minor: 4}),
	}
}
