package informer_test

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/platen-ingress/platen/internal/kubetest"
	"github.com/platen-ingress/platen/k8sstore"
	"github.com/platen-ingress/platen/k8sstore/informer"
)

const (
	patience = time.Minute
	poll     = 10 * time.Millisecond
)

var (
	server     kubetest.Shared
	configMaps = informer.Resource{APIVersion: "v1", Plural: "configmaps", Kind: "ConfigMap", Namespaced: true}
)

func TestMain(m *testing.M) { server.Main(m) }

func connect(t *testing.T, adjust func(*rest.Config)) *informer.Cluster {
	server.Require(t)
	config := server.Config()
	if adjust != nil {
		adjust(config)
	}
	cluster, err := informer.NewCluster(config)
	require.NoError(t, err)
	t.Cleanup(cluster.Close)
	return cluster
}

func kubectl(t *testing.T, stdin string, args ...string) {
	t.Helper()
	_, err := server.Kubectl(t.Context(), stdin, args...)
	require.NoError(t, err)
}

// apply takes ConfigMaps as "namespace/name label value".
func apply(t *testing.T, objects ...string) {
	t.Helper()
	var manifests strings.Builder
	for _, object := range objects {
		f := strings.Fields(strings.Replace(object, "/", " ", 1))
		fmt.Fprintf(&manifests, "---\n{apiVersion: v1, kind: Namespace, metadata: {name: %s}}\n", f[0])
		fmt.Fprintf(&manifests, "---\n{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: %s, labels: {l: %s}}, data: {v: %s}}\n", f[0], f[1], f[2], f[3])
	}
	kubectl(t, "#\n"+manifests.String(), "apply", "--server-side", "-f", "-")
}

func run(t *testing.T, cluster *informer.Cluster, opts informer.Options) *informer.Store {
	store, err := cluster.NewStore(configMaps, opts)
	require.NoError(t, err)
	var running sync.WaitGroup
	running.Go(func() { store.Run(t.Context()) })
	t.Cleanup(running.Wait)
	return store
}

func holds(t *testing.T, store *informer.Store, want ...string) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		objects, err := store.View(store.Snapshot()).List(t.Context())
		require.NoError(c, err)
		var got []string
		for _, o := range objects {
			got = append(got, o.ID().String()+"="+gjson.Get(o.JSON(), "data.v").Str)
		}
		assert.Equal(c, want, got)
	}, patience, poll)
}

func TestLookupFollowsACRD(t *testing.T) {
	cluster := connect(t, nil)
	lookup := func(apiVersion, plural string) (*informer.Resource, error) {
		return cluster.Discover().Lookup(t.Context(), apiVersion, plural)
	}
	ingresses, err := lookup("networking.k8s.io/v1", "ingresses")
	require.NoError(t, err)
	assert.Equal(t, "Ingress", ingresses.Kind)
	assert.True(t, ingresses.Schema.HasField("spec.rules.http.paths.pathType"))
	assert.False(t, ingresses.Schema.HasField("spec.rulez"))

	widgets, err := lookup("example.com/v1", "widgets")
	require.NoError(t, err)
	assert.Nil(t, widgets)

	kubectl(t, `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Cluster
  names: {plural: widgets, kind: Widget}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {size: {type: integer}}}}}
  - {name: v2, served: false, storage: false, schema: {openAPIV3Schema: {type: object}}}
`, "apply", "-f", "-")
	require.Eventually(t, func() bool { widgets, _ = lookup("example.com/v1", "widgets"); return widgets != nil }, patience, poll)
	assert.False(t, widgets.Namespaced)
	assert.True(t, widgets.Schema.HasField("size"))
	assert.True(t, widgets.Schema.HasField("metadata.labels"))
	unserved, err := lookup("example.com/v2", "widgets")
	require.NoError(t, err)
	assert.Nil(t, unserved)

	_, err = cluster.NewStore(*widgets, informer.Options{Options: k8sstore.Options{Namespaces: []string{"a"}}})
	require.ErrorContains(t, err, "widgets are not namespaced")
}

func TestRefusalsAreErrorsNotAbsence(t *testing.T) {
	stranger := connect(t, func(c *rest.Config) { c.BearerToken = "wrong" })
	_, err := stranger.Discover().Lookup(t.Context(), "nothing.example.com/v1", "nothings")
	assert.True(t, apierrors.IsUnauthorized(err), "%v", err)

	powerless := connect(t, func(c *rest.Config) { c.Impersonate.UserName = "nobody" })
	err = run(t, powerless, informer.Options{}).Wait(t.Context())
	assert.True(t, apierrors.IsForbidden(err), "%v", err)
}

func TestStoreSelectsTrimsAndKeepsIdentity(t *testing.T) {
	cluster := connect(t, nil)
	apply(t, "a/one in x", "a/two out x", "b/three in x", "b/four in other", "c/five in x")
	store := run(t, cluster, informer.Options{Options: k8sstore.Options{
		Namespaces: []string{"a", "b"}, LabelSelector: "l notin (out),l", FieldSelector: "data.v=x",
		IgnoreFields: []string{"metadata.managedFields", "metadata.annotations"},
	}})
	require.NoError(t, store.Wait(t.Context()))
	holds(t, store, "a/one=x", "b/three=x")
	one := store.Snapshot().Get(k8sstore.ID{Namespace: "a", Name: "one"})
	assert.Equal(t, "ConfigMap", gjson.Get(one.JSON(), "kind").Str)
	assert.NotContains(t, one.JSON(), "managedFields")

	var calls atomic.Int32
	defer store.Subscribe(func(*k8sstore.Snapshot) { calls.Add(1) })()
	kubectl(t, "", "annotate", "-n", "a", "configmap", "one", "ignored=yes")
	apply(t, "a/two in x", "b/three in other", "b/four in x")
	holds(t, store, "a/one=x", "a/two=x", "b/four=x")
	assert.Same(t, one, store.Snapshot().Get(one.ID()), "a listed object equals its watched form")
	assert.EqualValues(t, 1+3, calls.Load())

	// The restart ends the watches, and each namespace is listed again.
	require.NoError(t, server.RestartAPIServer(t.Context()))
	kubectl(t, "", "delete", "-n", "b", "configmap", "four")
	apply(t, "a/zero in x")
	holds(t, store, "a/one=x", "a/two=x", "a/zero=x")
	assert.Same(t, one, store.Snapshot().Get(one.ID()))
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestOnDemandReadsEachRevisionOnce(t *testing.T) {
	var reads atomic.Int32
	var broken atomic.Bool
	cluster := connect(t, func(c *rest.Config) {
		c.Wrap(func(next http.RoundTripper) http.RoundTripper {
			return roundTripper(func(r *http.Request) (*http.Response, error) {
				if strings.Contains(r.URL.Path, "/configmaps/") {
					reads.Add(1)
					if broken.Load() {
						return nil, os.ErrDeadlineExceeded
					}
				}
				return next.RoundTrip(r)
			})
		})
	})
	apply(t, "lazy/one lazy first", "lazy/two lazy second")
	options := k8sstore.Options{KeysOnly: true, LabelSelector: "l=lazy", IgnoreFields: []string{"metadata.managedFields"}}
	store := run(t, cluster, informer.Options{Options: options, BodyTTL: time.Hour})
	require.Eventually(t, func() bool { return store.Snapshot().Len() == 2 }, patience, poll)
	stubs := store.Snapshot()
	assert.NotContains(t, stubs.Get(k8sstore.ID{Namespace: "lazy", Name: "one"}).JSON(), "first")

	for range 2 {
		found, err := store.View(stubs).Fetch(t.Context(), "lazy", "one")
		require.NoError(t, err)
		require.Len(t, found, 1)
		assert.Contains(t, found[0].JSON(), "first")
		assert.NotContains(t, found[0].JSON(), "managedFields")
	}
	assert.EqualValues(t, 1, reads.Load())

	broken.Store(true)
	_, err := store.View(stubs).List(t.Context())
	require.ErrorAs(t, err, new(*informer.ReadError), "a failed read is no miss")
	broken.Store(false)

	apply(t, "lazy/one lazy changed")
	kubectl(t, "", "delete", "-n", "lazy", "configmap", "two")
	require.Eventually(t, func() bool { return store.Snapshot().Len() == 1 }, patience, poll)
	holds(t, store, "lazy/one=changed")
	gone, err := store.View(stubs).Fetch(t.Context(), "lazy", "two")
	require.NoError(t, err)
	assert.Empty(t, gone)
	keys, ok := store.View(store.Snapshot()).(k8sstore.Differ).ChangedKeys(store.View(stubs))
	assert.True(t, ok)
	assert.ElementsMatch(t, [][]string{{"lazy", "one"}, {"lazy", "two"}}, keys)

	// An index outside the metadata needs whole objects from the watch.
	options.IndexBy = []string{"data.v"}
	byValue := run(t, cluster, informer.Options{Options: options})
	holds(t, byValue, "lazy/one=changed")
}
