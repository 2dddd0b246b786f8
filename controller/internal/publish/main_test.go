package publish

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/platen-ingress/platen/internal/api"
	"github.com/platen-ingress/platen/internal/document"
	"github.com/platen-ingress/platen/internal/kube"
	"github.com/platen-ingress/platen/internal/kubetest"
)

const (
	patience = time.Minute
	poll     = 10 * time.Millisecond
)

// Like an HTTPRoute, a Route has a list in its status that is atomic and shared.
// A Note has no status subresource.
const testCRDs = `
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: routes.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {plural: routes, kind: Route}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          status:
            type: object
            properties:
              state: {type: string}
              note: {type: string}
              parents: {type: array, items: {type: string}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: notes.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {plural: notes, kind: Note}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`

var (
	server = kubetest.Shared{Manifests: string(api.CRDs()) + testCRDs}
	quiet  = slog.New(slog.DiscardHandler)

	routes     = kube.Resource{APIVersion: "example.com/v1", Plural: "routes", Kind: "Route", Namespaced: true, HasStatus: true}
	notes      = kube.Resource{APIVersion: "example.com/v1", Plural: "notes", Kind: "Note", Namespaced: true}
	configMaps = kube.Resource{APIVersion: "v1", Plural: "configmaps", Kind: "ConfigMap", Namespaced: true}
	namespaces = kube.Resource{APIVersion: "v1", Plural: "namespaces", Kind: "Namespace"}
)

func TestMain(m *testing.M) { server.Main(m) }

// A scene is a namespace of its own, with a client for the test and one, which
// records its writes and can be cut off, for the publisher.
type scene struct {
	*testing.T
	admin, client *kube.Client
	owner         Owner
	cutOff        atomic.Bool
	refused       atomic.Int32

	mu     sync.Mutex
	writes []string // such as "PATCH web/status"
}

var sceneCount atomic.Int32

func newScene(t *testing.T) *scene {
	server.Require(t)
	t.Parallel()
	s := &scene{T: t, owner: Owner{Namespace: fmt.Sprint("scene-", sceneCount.Add(1)), Name: "config", UID: "config-uid"}}
	config := server.Config()
	var err error
	s.admin, err = kube.NewClient(config)
	require.NoError(t, err)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return recorder{s, next} })
	s.client, err = kube.NewClient(config)
	require.NoError(t, err)
	for _, r := range []kube.Resource{routes, notes, api.Cfgs, api.MapFiles, api.GeneralFiles, api.CRTListFiles} {
		require.Eventually(t, func() bool {
			_, err := s.admin.ResourceFor(t.Context(), r.APIVersion, r.Kind)
			return err == nil
		}, patience, poll)
	}
	s.apply(namespaces.Ref("", s.owner.Namespace), "{}", kube.ApplyOptions{})
	return s
}

type recorder struct {
	*scene
	next http.RoundTripper
}

func (r recorder) RoundTrip(request *http.Request) (*http.Response, error) {
	if r.cutOff.Load() {
		r.refused.Add(1)
		return nil, errors.New("cut off")
	}
	if request.Method != http.MethodGet {
		object, isStatus := strings.CutSuffix(request.URL.Path, "/status")
		r.mu.Lock()
		r.writes = append(r.writes, request.Method+" "+path.Base(object)+map[bool]string{true: "/status"}[isStatus])
		r.mu.Unlock()
	}
	return r.next.RoundTrip(request)
}

// written returns the writes since it was last called.
func (s *scene) written() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	writes := s.writes
	s.writes = nil
	return writes
}

func (s *scene) ref(r kube.Resource, name string) kube.Ref { return r.Ref(s.owner.Namespace, name) }

// apply writes, as somebody else, the fields given in YAML.
func (s *scene) apply(ref kube.Ref, fields string, opts kube.ApplyOptions) {
	s.Helper()
	node, err := document.ParseOne("fields", []byte(fields))
	require.NoError(s, err)
	object := node.Value().(map[string]any)
	object["apiVersion"], object["kind"] = ref.APIVersion, ref.Kind
	metadata, _ := object["metadata"].(map[string]any)
	object["metadata"] = map[string]any{"name": ref.Name, "labels": metadata["labels"]}
	opts.FieldManager, opts.Force = "somebody", true
	_, err = s.admin.ApplyObject(s.Context(), ref, object, opts)
	require.NoError(s, err)
}

// field returns a field of an object, or "absent" if there is no such object.
func (s *scene) field(ref kube.Ref, query string) string {
	object, err := s.admin.Get(s.Context(), ref)
	if err != nil && ignoreNotFound(err) == nil {
		return "absent"
	}
	assert.NoError(s, err)
	return gjson.GetBytes(object, query).String()
}

func (s *scene) await(ref kube.Ref, query, want string) {
	s.Helper()
	require.EventuallyWithT(s, func(c *assert.CollectT) { assert.Equal(c, want, s.field(ref, query)) }, patience, poll)
}

func (s *scene) list(r kube.Resource, query string) (values []string) {
	assert.NoError(s, s.admin.List(s.Context(), kube.Selection{Resource: r, Namespace: s.owner.Namespace}, func(object []byte) error {
		values = append(values, gjson.GetBytes(object, query).String())
		return nil
	}))
	slices.Sort(values)
	return values
}

// run runs a publisher until stop is called, or the test ends.
func (s *scene) run(publisher func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(s.Context())
	var running sync.WaitGroup
	running.Go(func() { publisher(ctx) })
	stop = func() { cancel(); running.Wait() }
	s.Cleanup(stop)
	return stop
}

// drain does the work that is in a queue, so that a test knows when it is over.
func drain[K comparable](s *scene, q queue[K], write func(context.Context, K) error) {
	s.Helper()
	s.Cleanup(q.ShutDown)
	for q.Len() > 0 {
		key, _ := q.Get()
		require.NoError(s, write(s.Context(), key))
		q.Done(key)
	}
}
