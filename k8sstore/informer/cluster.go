// Package informer feeds stores from a Kubernetes API server.
//
// A [Discovery] finds out which resources a cluster serves, and their schemas.
// A [Store] follows one of them with client-go's reflector, the heart of an
// informer, and keeps each object once, as compact JSON in a
// [k8sstore.Snapshot]. Nothing here knows any kind.
package informer

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/platen-ingress/platen/internal/kube"
	"github.com/platen-ingress/platen/k8sstore/schema"
)

// A Cluster is a connection to an API server. It is safe for concurrent use.
type Cluster struct {
	client *kube.Client
}

// NewCluster connects to the API server of config. Close it after use.
func NewCluster(config *rest.Config) (*Cluster, error) {
	if config == nil {
		return nil, errors.New("there is no configuration for the cluster")
	}
	client, err := kube.NewClient(config)
	if err != nil {
		return nil, err
	}
	return &Cluster{client}, nil
}

// Close drops the connections that no running store uses.
func (c *Cluster) Close() { c.client.Close() }

// A Resource is one kind of object, at a version that a cluster serves.
type Resource struct {
	APIVersion string
	Plural     string
	Kind       string
	Namespaced bool
	// Schema is nil if the cluster publishes none.
	Schema *schema.Schema
}

func (r Resource) endpoint() kube.Resource {
	return kube.Resource{APIVersion: r.APIVersion, Plural: r.Plural, Kind: r.Kind, Namespaced: r.Namespaced}
}

// A Discovery asks a cluster what it serves. It asks each question once, so
// make a new one to see later changes. It is for one goroutine.
type Discovery struct {
	client    *kube.Client
	served    map[string][]kube.Resource // by apiVersion
	described map[string]bool            // the apiVersions whose OpenAPI documents are in schemas
	schemas   schema.Set
}

// Discover starts a discovery.
func (c *Cluster) Discover() *Discovery {
	return &Discovery{client: c.client, served: map[string][]kube.Resource{}, described: map[string]bool{}}
}

// Lookup returns a resource, or nil if the cluster does not serve it at that
// version. An error means that this could not be found out, never that the
// resource is absent.
func (d *Discovery) Lookup(ctx context.Context, apiVersion, plural string) (*Resource, error) {
	served, ok := d.served[apiVersion]
	if !ok {
		var err error
		if served, err = d.client.Discover(ctx, apiVersion); err != nil {
			return nil, err
		}
		d.served[apiVersion] = served
	}
	// Discovery and OpenAPI both lag behind a CRD, so that is read too.
	crd, err := d.definition(ctx, apiVersion, plural)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(served, func(r kube.Resource) bool { return r.Plural == plural })
	if i < 0 {
		if promises(crd, apiVersion) {
			return nil, fmt.Errorf("the CRD of %s is established, but %s does not list it yet", plural, apiVersion)
		}
		return nil, nil
	}
	if crd != nil {
		err = d.schemas.Add(crd)
	} else {
		err = d.describe(ctx, apiVersion)
	}
	if err != nil {
		return nil, fmt.Errorf("schema of %s: %w", plural, err)
	}
	return &Resource{apiVersion, plural, served[i].Kind, served[i].Namespaced, d.schemas.ByKind(apiVersion, served[i].Kind).Schema()}, nil
}

// definition returns the CRD of a resource, or nil if it has none that may be read.
func (d *Discovery) definition(ctx context.Context, apiVersion, plural string) ([]byte, error) {
	name, ok := kube.CRDName(apiVersion, plural)
	if !ok {
		return nil, nil
	}
	crd, err := d.client.Get(ctx, kube.CRDs.Ref("", name))
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
		return nil, fmt.Errorf("read CRD %s: %w", name, err)
	}
	return crd, nil
}

// promises reports whether a CRD says that apiVersion is being served.
func promises(crd []byte, apiVersion string) bool {
	if gjson.GetBytes(crd, `status.conditions.#(type=="Established").status`).Str != "True" {
		return false
	}
	group := gjson.GetBytes(crd, "spec.group").Str
	return slices.ContainsFunc(gjson.GetBytes(crd, "spec.versions.#(served==true)#.name").Array(),
		func(version gjson.Result) bool { return group+"/"+version.Str == apiVersion })
}

func (d *Discovery) describe(ctx context.Context, apiVersion string) error {
	if d.described[apiVersion] {
		return nil
	}
	doc, err := d.client.OpenAPI(ctx, apiVersion)
	if apierrors.IsNotFound(err) { // an aggregated API need not publish one
		return nil
	}
	if err != nil {
		return err
	}
	d.described[apiVersion] = true
	return d.schemas.Add(doc)
}
