package faults_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"reflect"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/platen-ingress/platen/capabilities"
	"github.com/platen-ingress/platen/e2e/rig"
	"github.com/platen-ingress/platen/internal/input"
	"github.com/platen-ingress/platen/merge"
	"github.com/platen-ingress/platen/templating/render"
)

// The oracle says what the pods should hold. It lists the cluster's objects and
// renders them from scratch, as `platen render` does, and so shares no informer,
// cache, planner or socket with what it judges.
type oracle struct {
	api *rig.Client
	// held has, by path, what should be in force in place of an object that the test has spoilt.
	held map[string][]byte

	spec     *merge.Spec
	renderer *render.Renderer
	last     expectation
	// endpoints has the addresses that the last render was given.
	endpoints map[string]bool
}

var collections = []struct{ prefix, apiVersion, resource, kind string }{
	{"/apis", "haproxy-haptic.org/v1alpha1", "haproxytemplateconfigs", "HAProxyTemplateConfig"},
	{"/apis", "haproxy-haptic.org/v1alpha1", "haproxytemplatelibraries", "HAProxyTemplateLibrary"},
	{"/apis", "networking.k8s.io/v1", "ingressclasses", "IngressClass"},
	{"/apis", "networking.k8s.io/v1", "ingresses", "Ingress"},
	{"/apis", gatewayAPI, "gatewayclasses", "GatewayClass"},
	{"/apis", gatewayAPI, "gateways", "Gateway"},
	{"/apis", gatewayAPI, "httproutes", "HTTPRoute"},
	{"/apis", "discovery.k8s.io/v1", "endpointslices", "EndpointSlice"},
	{"/api", "v1", "namespaces", "Namespace"},
	{"/api", "v1", "services", "Service"},
	{"/api", "v1", "secrets", "Secret"},
}

// get reads an object or a list of a kind that the rig has no typed client for.
func get[T any](ctx context.Context, api *rig.Client, path ...string) (value T, err error) {
	body, err := api.Core.Get().AbsPath(path...).DoRaw(ctx)
	if err == nil {
		err = json.Unmarshal(body, &value)
	}
	return value, err
}

// hold has the oracle keep an object as it is now, or absent, until release.
func (o *oracle) hold(c *cluster, path string) {
	content, err := o.api.Core.Get().AbsPath(path).DoRaw(c.Context())
	if apierrors.IsNotFound(err) {
		content, err = nil, nil
	}
	require.NoError(c, err)
	o.held[path] = content
}

func (o *oracle) release(path string) { delete(o.held, path) }

// manifests returns the objects that should be in force, as one stream of documents.
func (o *oracle) manifests(ctx context.Context) (*bytes.Buffer, error) {
	stream := new(bytes.Buffer)
	o.endpoints = map[string]bool{}
	for _, c := range collections {
		list, err := get[struct{ Items []json.RawMessage }](ctx, o.api, c.prefix, c.apiVersion, c.resource)
		if err != nil {
			return nil, fmt.Errorf("listing %s: %w", c.resource, err)
		}
		for _, item := range list.Items {
			var head struct {
				Kind      string
				Metadata  struct{ Namespace, Name string }
				Endpoints []struct{ Addresses []string }
			}
			if err := json.Unmarshal(item, &head); err != nil {
				return nil, err
			}
			for _, e := range head.Endpoints {
				o.endpoints[e.Addresses[0]] = true
			}
			if held, ok := o.held[path.Join(c.prefix, c.apiVersion, "namespaces", head.Metadata.Namespace, c.resource, head.Metadata.Name)]; ok {
				item = held
			} else if head.Kind == "" { // as in the lists of built-in kinds
				item = fmt.Appendf(nil, `{"apiVersion": %q, "kind": %q, %s`, c.apiVersion, c.kind, item[1:])
			}
			fmt.Fprintf(stream, "---\n%s\n", []byte(item))
		}
	}
	return stream, nil
}

func (o *oracle) render(ctx context.Context) error {
	version, err := capabilities.Parse(*series)
	if err != nil {
		return err
	}
	manifests, err := o.manifests(ctx)
	if err != nil {
		return err
	}
	in, err := input.Load(ctx, input.Options{Paths: []string{"-"}, Stdin: manifests})
	if err != nil {
		return err
	}
	if !reflect.DeepEqual(in.Spec, o.spec) {
		if o.renderer, err = render.New(in.Spec, render.Options{Schemas: in.Schemas}); err != nil {
			return err
		}
		o.spec = in.Spec
	}
	out, err := o.renderer.Render(ctx, render.Input{Stores: in.Readers(), Capabilities: capabilities.For(version)})
	if err == nil {
		o.last = expectation{out.Bundle}
	}
	return err
}

// converge waits until each pod matches a fresh render.
func (c *cluster) converge(pods []*rig.Pod) {
	c.Helper()
	c.eventually("the pods match a fresh render", func() error {
		if err := c.oracle.render(c.Context()); err != nil {
			return err
		}
		// A write that the churn gave up may still land, so a render does not stay fresh for long.
		ctx, cancel := context.WithTimeout(c.Context(), 10*time.Second)
		defer cancel()
		var errs []error
		for _, p := range pods {
			if err := rig.Poll(ctx, func() error { return c.oracle.last.compare(ctx, p) }); err != nil {
				errs = append(errs, fmt.Errorf("%s (%s): %w", p.Name, p.Address(), err))
			}
		}
		return errors.Join(errs...)
	})
}
