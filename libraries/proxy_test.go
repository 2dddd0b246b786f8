package libraries_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/dataplane/local"
	"github.com/platen-ingress/platen/internal/haproxytest"
	"github.com/platen-ingress/platen/internal/input"
	"github.com/platen-ingress/platen/internal/logtest"
	"github.com/platen-ingress/platen/k8sstore"
	"github.com/platen-ingress/platen/merge"
	"github.com/platen-ingress/platen/templating"
	"github.com/platen-ingress/platen/templating/render"
)

// defaults is the default config, resolved and with empty stores.
var defaults = sync.OnceValues(func() (*input.Inputs, error) {
	return input.Load(context.Background(), input.Options{Paths: []string{"-"}, Stdin: strings.NewReader(`{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "n"}}`)})
})

var defaultRenderer = sync.OnceValues(func() (*render.Renderer, error) {
	in, err := defaults()
	if err != nil {
		return nil, err
	}
	return render.New(in.Spec, render.Options{Schemas: in.Schemas})
})

func typedRenderer(t testing.TB) *render.Renderer {
	r, err := defaultRenderer()
	noTemplateError(t, err)
	return r
}

func noTemplateError(t require.TestingT, err error) {
	if err != nil {
		require.Fail(t, templating.Describe(err))
	}
}

// inputFor puts objects in their stores, and lays settings over the libraries' own.
func inputFor(t require.TestingT, objects []object, settings object) render.Input {
	in, err := defaults()
	require.NoError(t, err)
	aliases := map[any]string{
		"Ingress": "ingresses", "IngressClass": "ingressclasses", "Service": "services", "EndpointSlice": "endpoints", "Secret": "secrets",
		"GatewayClass": "gatewayclasses", "Gateway": "gateways", "ListenerSet": "listenersets", "HTTPRoute": "httproutes", "GRPCRoute": "grpcroutes",
		"TLSRoute": "tlsroutes", "TCPRoute": "tcproutes", "ReferenceGrant": "referencegrants", "BackendTLSPolicy": "backendtlspolicies",
		"Namespace": "namespaces", "ConfigMap": "cabundles",
	}
	byAlias := map[string][]*k8sstore.Object{}
	for _, o := range objects {
		data, err := json.Marshal(o)
		require.NoError(t, err)
		stored, err := k8sstore.NewObject(data)
		require.NoError(t, err)
		byAlias[aliases[o["kind"]]] = append(byAlias[aliases[o["kind"]]], stored)
	}
	stores := map[string]k8sstore.Reader{}
	for alias, empty := range in.Stores {
		stores[alias] = empty.With(byAlias[alias]...)
	}
	return render.Input{Stores: stores, ExtraContext: merge.LayerContext(in.Spec.TemplatingSettings.ExtraContext, settings)}
}

func renderObjects(t testing.TB, objects []object, settings object) *render.Output {
	out, err := typedRenderer(t).Render(t.Context(), inputFor(t, objects, settings))
	noTemplateError(t, err)
	require.Empty(t, out.Warnings)
	return out
}

// eventsOf lists the Events of a namespace as "NAME REASON: MESSAGE".
func eventsOf(out *render.Output, namespace string) []string {
	var lines []string
	for _, e := range out.Events {
		if e.Namespace == namespace {
			lines = append(lines, fmt.Sprintf("%s %s: %s", e.Name, e.Reason, e.Message))
		}
	}
	return lines
}

func fileOf(t testing.TB, out *render.Output, path string) string {
	for _, file := range out.Files {
		if file.Path == path {
			return file.Content.String()
		}
	}
	require.Fail(t, "no file "+path)
	return ""
}

// A proxy is a real HAProxy that serves what the libraries render, kept up to date as `platen serve` does it.
type proxy struct {
	http, https, status string
	dir                 string
	settings            object
	session             *render.Session
	pod                 *local.Pod
	log                 logtest.Buffer
	out                 *render.Output
}

// newProxy's HAProxy starts with the first apply. Its name server is one of the test's own.
func newProxy(t testing.TB, binary haproxytest.Binary, settings object) *proxy {
	address := func() string { return fmt.Sprintf("127.0.0.1:%d", haproxytest.Port(t)) }
	p := &proxy{http: address(), https: address(), status: address(), dir: haproxytest.Dir(t), session: typedRenderer(t).NewSession()}
	p.settings = merge.LayerContext(object{
		"binds":             object{"http": p.http, "https": p.https, "status": p.status},
		"dns":               object{"nameservers": []any{serveDNS(t)}},
		"allowLocalTargets": true,
	}, settings)
	var err error
	p.pod, err = local.Open(local.Options{Dir: p.dir, Binary: binary.Path, Supervise: true, Output: &p.log})
	require.NoError(t, err)
	t.Cleanup(func() {
		require.NoError(t, p.pod.Close())
		require.Empty(t, submatches(`(?m)^\[(?:WARNING|ALERT)\].*?: (.*(?:runtime error|placed after|deprecated|ignored).*)$`, p.log.String()),
			"faults in Lua, or complaints about the configuration")
	})
	return p
}

func (p *proxy) apply(t testing.TB, objects ...object) dataplane.Mode {
	t.Helper()
	in := inputFor(t, objects, p.settings)
	in.BaseDir = p.dir
	out, err := p.session.Render(t.Context(), in)
	noTemplateError(t, err)
	require.Empty(t, out.Warnings)
	result, err := p.pod.Apply(t.Context(), dataplane.Request{Deployment: dataplane.Deployment{Bundle: out.Bundle}})
	require.NoError(t, err, "HAProxy's output:\n%s", &p.log)
	require.NotEqual(t, dataplane.ModeRejected, result.Mode, "%+v", result)
	t.Logf("%s: %q", result.Mode, result.Reasons)
	p.out = out
	return result.Mode
}

// eachEnd runs a test on the oldest and the newest HAProxy.
func eachEnd(t *testing.T, test func(*testing.T, haproxytest.Binary)) {
	ends := map[string]haproxytest.Binary{}
	for _, binary := range []haproxytest.Binary{haproxytest.Oldest(t), haproxytest.Newest(t)} {
		ends[binary.Version.String()] = binary
	}
	for version, binary := range ends {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			test(t, binary)
		})
	}
}

// textsOf gives everything that HAProxy reads, by path.
func textsOf(out *render.Output) map[string]string {
	texts := map[string]string{"haproxy.cfg": out.Config.String()}
	for _, file := range out.Files {
		texts[file.Path] = file.Content.String()
	}
	return texts
}
