package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// ErrNotServed means that the API server has answered, and has no such resource.
var ErrNotServed = errors.New("not served by this cluster")

// A Resource is one kind of object at one version.
type Resource struct {
	APIVersion string
	Plural     string
	Kind       string
	Namespaced bool
	HasStatus  bool // it has a status subresource
}

// The built-in resources that the controllers themselves use.
var (
	CRDs    = Resource{"apiextensions.k8s.io/v1", "customresourcedefinitions", "CustomResourceDefinition", false, true}
	Events  = Resource{"v1", "events", "Event", true, false}
	Leases  = Resource{"coordination.k8s.io/v1", "leases", "Lease", true, false}
	Pods    = Resource{"v1", "pods", "Pod", true, true}
	Secrets = Resource{"v1", "secrets", "Secret", true, false}
)

// Group returns the API group, which is empty for the core group.
func (r Resource) Group() string {
	return schema.FromAPIVersionAndKind(r.APIVersion, r.Kind).Group
}

func versionPath(apiVersion string) string {
	if strings.Contains(apiVersion, "/") {
		return "/apis/" + apiVersion
	}
	return "/api/" + apiVersion
}

// Discover asks the API server which resources it serves at apiVersion. A
// version that it does not know has none; an error says nothing about absence.
func (c *Client) Discover(ctx context.Context, apiVersion string) ([]Resource, error) {
	if gv, err := schema.ParseGroupVersion(apiVersion); err != nil || gv.Version == "" || gv.String() != apiVersion {
		return nil, fmt.Errorf("apiVersion %q is malformed, and so %w", apiVersion, ErrNotServed)
	}
	var list metav1.APIResourceList
	body, err := do(ctx, c.rest.Get().AbsPath(versionPath(apiVersion)))
	if err == nil {
		err = json.Unmarshal(body, &list)
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("discover %s: %w", apiVersion, err)
	}
	var served []Resource
	for _, r := range list.APIResources {
		if strings.Contains(r.Name, "/") {
			continue
		}
		hasStatus := slices.ContainsFunc(list.APIResources, func(s metav1.APIResource) bool { return s.Name == r.Name+"/status" })
		served = append(served, Resource{apiVersion, r.Name, r.Kind, r.Namespaced, hasStatus})
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.served[apiVersion] = served
	return served, nil
}

func (c *Client) forget(apiVersion string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.served, apiVersion)
}

// ResourceFor maps a kind to its resource. Answers are remembered until an apply
// gets a 404; a kind that is not known yet is asked for again, so a new CRD is
// found. The error wraps ErrNotServed if there is no such kind.
func (c *Client) ResourceFor(ctx context.Context, apiVersion, kind string) (Resource, error) {
	isKind := func(r Resource) bool { return r.Kind == kind }
	c.mu.Lock()
	served := c.served[apiVersion]
	c.mu.Unlock()
	if !slices.ContainsFunc(served, isKind) {
		var err error
		if served, err = c.Discover(ctx, apiVersion); err != nil {
			return Resource{}, err
		}
	}
	i := slices.IndexFunc(served, isKind)
	if i < 0 {
		return Resource{}, fmt.Errorf("kind %s of %s is %w", kind, apiVersion, ErrNotServed)
	}
	return served[i], nil
}

// Locate finds the resource that now holds the objects made under apiVersion.
// They outlive their version, so it asks afresh, and then tries the group's
// other versions. The error wraps ErrNotServed if the kind itself is gone.
func (c *Client) Locate(ctx context.Context, apiVersion, kind string) (Resource, error) {
	c.forget(apiVersion)
	resource, gone := c.ResourceFor(ctx, apiVersion, kind)
	group, _, named := strings.Cut(apiVersion, "/")
	if !errors.Is(gone, ErrNotServed) || !named {
		return resource, gone
	}
	versions, err := c.apiVersions(ctx)
	if err != nil {
		return Resource{}, err
	}
	for _, other := range versions {
		if strings.HasPrefix(other, group+"/") && other != apiVersion {
			c.forget(other)
			if resource, err := c.ResourceFor(ctx, other, kind); !errors.Is(err, ErrNotServed) {
				return resource, err
			}
		}
	}
	return Resource{}, gone
}

// OpenAPI returns the OpenAPI v3 document that describes apiVersion.
func (c *Client) OpenAPI(ctx context.Context, apiVersion string) ([]byte, error) {
	doc, err := do(ctx, c.rest.Get().AbsPath("/openapi/v3", versionPath(apiVersion)))
	if err != nil {
		return nil, fmt.Errorf("read the OpenAPI document of %s: %w", apiVersion, err)
	}
	return doc, nil
}
