// Package kube is a small Kubernetes client that deals in raw JSON.
//
// It is built on client-go's rest and cache packages. The controllers watch
// kinds that are known only at run time and keep objects as JSON, so typed
// clients would add their size to every process and unstructured maps would
// be built only to be thrown away.
package kube

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// requestTimeout bounds every request that is not a list or a watch.
const requestTimeout = 30 * time.Second

// Config finds the cluster as kubectl does: the named kubeconfig file, else
// $KUBECONFIG, else ~/.kube/config, else the pod's service account. It also
// returns the namespace that this source names. Requests are not throttled
// unless the caller sets QPS.
func Config(kubeconfig string) (cfg *rest.Config, namespace string, err error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = kubeconfig
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{})
	cfg, err = loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, "", fmt.Errorf("no cluster found: outside a pod, pass --kubeconfig or set %s", clientcmd.RecommendedConfigPathEnvVar)
	}
	if err != nil {
		return nil, "", fmt.Errorf("load kubeconfig: %w", err)
	}
	if namespace, _, err = loader.Namespace(); err != nil {
		return nil, "", fmt.Errorf("load kubeconfig: %w", err)
	}
	cfg.QPS = -1
	return cfg, namespace, nil
}

// A Client talks to one API server. It is safe for concurrent use. Errors
// from the server are those of k8s.io/apimachinery/pkg/api/errors.
type Client struct {
	rest *rest.RESTClient
	http *http.Client

	mu     sync.Mutex
	served map[string][]Resource // by apiVersion, as last discovered
}

// NewClient returns a client for cfg. Close it after use.
func NewClient(cfg *rest.Config) (*Client, error) {
	scheme := runtime.NewScheme()
	metav1.AddToGroupVersion(scheme, schema.GroupVersion{Version: "v1"})

	cfg = rest.CopyConfig(cfg)
	cfg.ContentType = runtime.ContentTypeJSON
	cfg.AcceptContentTypes = runtime.ContentTypeJSON
	cfg.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	// Within a cluster gzip costs both ends more time than the bytes do.
	cfg.DisableCompression = true
	if cfg.UserAgent == "" {
		cfg.UserAgent = rest.DefaultKubernetesUserAgent()
	}
	httpClient, err := rest.HTTPClientFor(cfg)
	if err != nil {
		return nil, fmt.Errorf("make Kubernetes client: %w", err)
	}
	restClient, err := rest.UnversionedRESTClientForConfigAndClient(cfg, httpClient)
	if err != nil {
		return nil, fmt.Errorf("make Kubernetes client: %w", err)
	}
	return &Client{rest: restClient, http: httpClient, served: map[string][]Resource{}}, nil
}

// Close drops the connections that are not in use.
func (c *Client) Close() {
	if c.http.Transport != nil {
		utilnet.CloseIdleConnectionsFor(c.http.Transport)
	}
}

// A Ref names one object. Namespace is ignored for a cluster-scoped resource.
type Ref struct {
	Resource
	Namespace, Name string
}

// Ref names an object of this resource.
func (r Resource) Ref(namespace, name string) Ref {
	if !r.Namespaced {
		namespace = ""
	}
	return Ref{Resource: r, Namespace: namespace, Name: name}
}

// String gives the form "Service default/web".
func (r Ref) String() string {
	if r.Namespace == "" {
		return r.Kind + " " + r.Name
	}
	return r.Kind + " " + r.Namespace + "/" + r.Name
}

func (c *Client) collection(verb string, r Resource, namespace string) *rest.Request {
	return c.rest.Verb(verb).AbsPath(versionPath(r.APIVersion)).
		NamespaceIfScoped(namespace, r.Namespaced && namespace != "").Resource(r.Plural)
}

func (c *Client) object(verb string, ref Ref) *rest.Request {
	return c.collection(verb, ref.Resource, ref.Namespace).Name(ref.Name)
}

func do(ctx context.Context, req *rest.Request) ([]byte, error) {
	result := req.Timeout(requestTimeout).Do(ctx)
	if err := result.Error(); err != nil {
		return nil, err
	}
	return result.Raw()
}

func withJSON(req *rest.Request, body []byte) *rest.Request {
	return req.SetHeader("Content-Type", runtime.ContentTypeJSON).Body(body)
}

// Get reads one object.
func (c *Client) Get(ctx context.Context, ref Ref) ([]byte, error) {
	return do(ctx, c.object(http.MethodGet, ref))
}

// Create makes an object and returns it as stored.
func (c *Client) Create(ctx context.Context, r Resource, namespace string, object []byte) ([]byte, error) {
	return do(ctx, withJSON(c.collection(http.MethodPost, r, namespace), object))
}

// Update replaces an object, provided that its resourceVersion is current.
func (c *Client) Update(ctx context.Context, ref Ref, object []byte) ([]byte, error) {
	return do(ctx, withJSON(c.object(http.MethodPut, ref), object))
}

// MergePatch applies an RFC 7386 patch to an object.
func (c *Client) MergePatch(ctx context.Context, ref Ref, patch []byte) ([]byte, error) {
	return do(ctx, c.object(http.MethodPatch, ref).SetHeader("Content-Type", string(types.MergePatchType)).Body(patch))
}

// Delete removes an object and, in the background, its dependents. If uid is
// not empty, another object that has since taken the name is left alone, and
// the error is a conflict.
func (c *Client) Delete(ctx context.Context, ref Ref, uid string) error {
	options := `{"propagationPolicy":"Background"}`
	if uid != "" {
		options = fmt.Sprintf(`{"propagationPolicy":"Background","preconditions":{"uid":%q}}`, uid)
	}
	_, err := do(ctx, withJSON(c.object(http.MethodDelete, ref), []byte(options)))
	return err
}
