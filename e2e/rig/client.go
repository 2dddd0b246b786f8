package rig

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// A Client reaches the few API groups that the rig and its tests use. It
// compiles in a fraction of the full clientset's time.
type Client struct {
	Core, Apps, Coordination, Discovery, Networking, Gateway rest.Interface
}

// NewClient returns a client with the given credentials.
func NewClient(config *rest.Config) (*Client, error) {
	scheme := runtime.NewScheme()
	groups := runtime.NewSchemeBuilder(corev1.AddToScheme, appsv1.AddToScheme, authenticationv1.AddToScheme,
		coordinationv1.AddToScheme, discoveryv1.AddToScheme, networkingv1.AddToScheme, gatewayv1.Install)
	if err := groups.AddToScheme(scheme); err != nil {
		return nil, err
	}
	var c Client
	for version, client := range map[schema.GroupVersion]*rest.Interface{
		corev1.SchemeGroupVersion:                   &c.Core,
		appsv1.SchemeGroupVersion:                   &c.Apps,
		coordinationv1.SchemeGroupVersion:           &c.Coordination,
		discoveryv1.SchemeGroupVersion:              &c.Discovery,
		networkingv1.SchemeGroupVersion:             &c.Networking,
		schema.GroupVersion(gatewayv1.GroupVersion): &c.Gateway,
	} {
		config := rest.CopyConfig(config)
		config.GroupVersion, config.APIPath = &version, "/apis"
		if version.Group == "" {
			config.APIPath = "/api"
		}
		config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
		var err error
		if *client, err = rest.RESTClientFor(config); err != nil {
			return nil, fmt.Errorf("client for %s: %w", version, err)
		}
	}
	return &c, nil
}

// Get reads one object, as in Get[corev1.Pod](ctx, c.Core, "pods", namespace, name).
func Get[T any, P interface {
	*T
	runtime.Object
}](ctx context.Context, group rest.Interface, resource, namespace, name string) (*T, error) {
	object := new(T)
	return object, group.Get().Namespace(namespace).Resource(resource).Name(name).Do(ctx).Into(P(object))
}

// newInformer follows a resource in all namespaces.
func newInformer(group rest.Interface, resource string, example runtime.Object, indexers cache.Indexers) cache.SharedIndexInformer {
	source := cache.NewListWatchFromClient(group, resource, "", fields.Everything())
	return cache.NewSharedIndexInformer(cache.ToListWatcherWithWatchListSemantics(source, listOnly{}), example, 0, indexers)
}

// listOnly spares informers a failed attempt at a streaming list, which the rig's etcd cannot serve.
type listOnly struct{}

func (listOnly) IsWatchListSemanticsUnSupported() bool { return true }

// onEvent calls f with each object that is added, changed or gone.
func onEvent[T runtime.Object](informer cache.SharedIndexInformer, f func(object T, gone bool)) {
	// This fails only for an informer that has stopped.
	_, _ = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { f(object.(T), false) },
		UpdateFunc: func(_, object any) { f(object.(T), false) },
		DeleteFunc: func(object any) {
			if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
				object = tombstone.Obj
			}
			f(object.(T), true)
		},
	})
}

// cached returns an object from an informer's store, or nil.
func cached[T any](informer cache.SharedIndexInformer, key string) *T {
	object, _, _ := informer.GetStore().GetByKey(key)
	typed, _ := object.(*T)
	return typed
}
