package publish

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/internal/kube"
	"github.com/platen-ingress/platen/k8sstore"
	"github.com/platen-ingress/platen/statuspatch"
)

// A statusScene plays the store and the renderer.
type statusScene struct {
	*scene
	status *Status
	store  *k8sstore.Snapshot
}

func newStatusScene(t *testing.T, ignore []string, names ...string) *statusScene {
	s := &statusScene{scene: newScene(t)}
	var err error
	s.store, err = k8sstore.New(k8sstore.Options{IgnoreFields: append(ignore, "metadata.managedFields")})
	require.NoError(t, err)
	s.status = NewStatus(s.client, quiet)
	for _, name := range names {
		s.apply(s.ref(routes, name), "{}", kube.ApplyOptions{})
	}
	s.watch()
	return s
}

// watch brings the store up to date.
func (s *statusScene) watch() {
	var all []*k8sstore.Object
	require.NoError(s, s.admin.List(s.Context(), kube.Selection{Resource: routes, Namespace: s.owner.Namespace}, func(data []byte) error {
		object, err := k8sstore.NewObject(data)
		all = append(all, object)
		return err
	}))
	s.store = s.store.Replace(all...)
}

func (s *statusScene) patch(name string, v variants) statuspatch.Patch {
	return statuspatch.Patch{Namespace: s.owner.Namespace, Name: name, APIVersion: routes.APIVersion, Kind: routes.Kind, Variants: v}
}

func (s *statusScene) stores() map[string]Store {
	return map[string]Store{"routes": {Kind{routes.APIVersion, routes.Kind}, s.store}}
}

// show returns the writes that a render leads to.
func (s *statusScene) show(phase statuspatch.Phase, patches ...statuspatch.Patch) []string {
	s.Helper()
	s.status.Show(patches, s.stores(), phase)
	s.work()
	return s.written()
}

func (s *statusScene) work() {
	s.Helper()
	for _, w := range s.status.wanted {
		if w.last != nil {
			w.last.due = w.last.due.Add(-objectBurst * objectGap) // as if time had passed
		}
	}
	drain(s.scene, s.status.queue, s.status.sync)
}

func (s *statusScene) statusOf(name string) string { return s.field(s.ref(routes, name), "status") }

func states(note string) variants {
	return variants{
		statuspatch.Rendered:     {"state": "rendered", "note": note},
		statuspatch.Deployed:     {"state": "deployed"},
		statuspatch.DeployFailed: {"state": "failed"},
	}
}

func TestStatusFollowsThePhasesAndWritesOnlyChanges(t *testing.T) {
	s := newStatusScene(t, nil, "a", "b")
	a, b := s.patch("a", states("1")), s.patch("b", states("1"))
	assert.Len(t, s.show(statuspatch.Rendered, a, b), 2)
	assert.JSONEq(t, `{"state":"rendered","note":"1"}`, s.statusOf("a"))
	assert.Len(t, s.show(statuspatch.Deployed, a, b), 2, "and no conflict, although the store lags")
	assert.JSONEq(t, `{"state":"deployed","note":"1"}`, s.statusOf("a"))

	// The writes come back through the watch, and cause a render.
	s.watch()
	assert.Empty(t, s.show(statuspatch.Rendered, s.patch("a", states("1")), b))
	assert.Empty(t, s.show(statuspatch.Deployed, a, b))

	// As transitionTime does, this render differs in the variant that is not in force.
	later := states("1")
	later[statuspatch.Rendered]["state"] = "rendered later"
	assert.Empty(t, s.show(statuspatch.Rendered, s.patch("a", later), b))

	b = s.patch("b", states("2"))
	assert.Equal(t, []string{"PATCH b/status"}, s.show(statuspatch.Deployed, a, b))
	assert.Empty(t, s.show(statuspatch.RenderFailed, a, b), "there is no such variant")
	assert.Len(t, s.show(statuspatch.DeployFailed, a, b), 2)
	assert.JSONEq(t, `{"state":"failed","note":"2"}`, s.statusOf("b"))
	assert.Len(t, s.show(statuspatch.Deployed, a, b), 2, "although the store still shows this very status of a")

	// A new leader finds everything in place, even before its first deployment.
	s.watch()
	s.status = NewStatus(s.client, quiet)
	assert.Empty(t, s.show(statuspatch.Rendered, a, b))
	assert.Empty(t, s.show(statuspatch.Deployed, a, b))

	assert.Empty(t, s.show(statuspatch.Deployed, a))
	assert.Len(t, s.status.wanted, 1)
	assert.JSONEq(t, `{"state":"deployed","note":"2"}`, s.statusOf("b"))
}

func TestStatusDropsAFieldThatIsNoLongerRendered(t *testing.T) {
	s := newStatusScene(t, nil, "a")
	s.show(statuspatch.Deployed, s.patch("a", variants{statuspatch.Deployed: {"state": "up", "note": "old"}}))
	s.watch()
	s.status = NewStatus(s.client, quiet)
	assert.Empty(t, s.show(statuspatch.Deployed, s.patch("a", variants{statuspatch.Deployed: {"state": "up", "note": "old"}})))
	s.show(statuspatch.Deployed, s.patch("a", variants{statuspatch.Deployed: {"state": "up"}}))
	assert.JSONEq(t, `{"state":"up"}`, s.statusOf("a"))
}

func TestStatusNeverErasesAnEntryThatTheRenderDidNotSee(t *testing.T) {
	s := newStatusScene(t, nil, "a")
	parents := func(entries ...any) statuspatch.Patch {
		return s.patch("a", variants{statuspatch.Deployed: {"parents": entries}})
	}
	s.apply(s.ref(routes, "a"), "status: {parents: [theirs]}", kube.ApplyOptions{Status: true})
	s.show(statuspatch.Deployed, parents("ours"))
	assert.JSONEq(t, `{"parents":["theirs"]}`, s.statusOf("a"))

	// A change beside the status does not stand in the way.
	s.watch()
	s.apply(s.ref(routes, "a"), "metadata: {labels: {x: z}}", kube.ApplyOptions{})
	s.show(statuspatch.Deployed, parents("theirs", "ours"))
	assert.JSONEq(t, `{"parents":["theirs","ours"]}`, s.statusOf("a"))

	s.apply(s.ref(routes, "a"), "status: {parents: [theirs, ours, more]}", kube.ApplyOptions{Status: true})
	s.show(statuspatch.Deployed, parents("theirs", "ours, changed"))
	assert.JSONEq(t, `{"parents":["theirs","ours","more"]}`, s.statusOf("a"))
	s.watch()
	assert.Empty(t, s.show(statuspatch.Deployed, parents("theirs", "ours", "more")))
}

func TestStatusIsRestored(t *testing.T) {
	for name, ignore := range map[string][]string{"kept": nil, "ignored": {"status", "metadata.resourceVersion"}} {
		t.Run("status "+name+" by the store", func(t *testing.T) {
			s := newStatusScene(t, ignore, "a")
			ref, patches := s.ref(routes, "a"), []statuspatch.Patch{s.patch("a", states("1"))}
			assert.Len(t, s.show(statuspatch.Deployed, patches...), 1)

			require.NoError(t, s.admin.Delete(t.Context(), ref, ""))
			s.apply(ref, "{}", kube.ApplyOptions{})
			s.watch()
			assert.Len(t, s.show(statuspatch.Deployed, patches...), 1, "on an object that was made anew")
			assert.Equal(t, "deployed", s.field(ref, "status.state"))
			s.watch()
			assert.Empty(t, s.show(statuspatch.Deployed, patches...))

			if ignore == nil {
				s.apply(ref, "status: {state: overwritten}", kube.ApplyOptions{Status: true})
				s.watch()
				s.show(statuspatch.Deployed, patches...)
				assert.Equal(t, "deployed", s.field(ref, "status.state"))
			}
		})
	}
}

// Limit: Status writes
func TestStatusThatNeverSettlesIsPaced(t *testing.T) {
	s := newStatusScene(t, nil, "a")
	start := time.Now()
	for i := range 50 {
		s.status.Show([]statuspatch.Patch{s.patch("a", states(fmt.Sprint(i)))}, s.stores(), statuspatch.Deployed)
		drain(s.scene, s.status.queue, s.status.sync)
	}
	assert.LessOrEqual(t, len(s.written()), objectBurst+1+int(time.Since(start)/objectGap))
	s.run(s.status.Run)
	s.await(s.ref(routes, "a"), "status.note", "49")
}

func TestStatusOutlastsAnOutage(t *testing.T) {
	s := newStatusScene(t, nil, "a")
	s.apply(s.ref(routes, "unwatched"), "{}", kube.ApplyOptions{})
	s.cutOff.Store(true)
	s.run(s.status.Run)
	s.status.Show([]statuspatch.Patch{s.patch("a", states("1")), s.patch("unwatched", states("1"))}, s.stores(), statuspatch.Deployed)
	require.Eventually(t, func() bool { return s.refused.Load() > 3 }, patience, poll)
	s.cutOff.Store(false)
	s.await(s.ref(routes, "a"), "status.state", "deployed")
	s.await(s.ref(routes, "unwatched"), "status.state", "deployed")
}

func BenchmarkShowOneChangeAmong5000(b *testing.B) {
	status := NewStatus(nil, quiet)
	defer status.queue.ShutDown()
	var lists [2][]statuspatch.Patch
	for i := range 5000 {
		lists[0] = append(lists[0], statuspatch.Patch{Namespace: "shop", Name: fmt.Sprint(i), APIVersion: "v1", Kind: "Route", Variants: states("1")})
	}
	lists[1] = slices.Clone(lists[0])
	lists[1][2500].Variants = states("2")
	for i := 0; b.Loop(); i++ {
		status.Show(lists[i%2], nil, statuspatch.Deployed)
	}
}

// Without a status subresource the write goes to the object itself, and an apply creates what is not there.
func TestAStatusDoesNotBringADeletedObjectBack(t *testing.T) {
	s := newStatusScene(t, nil)
	ref := s.ref(notes, "gone")
	s.apply(ref, "{}", kube.ApplyOptions{})
	read, err := k8sstore.NewObject([]byte(s.field(ref, "@this")))
	require.NoError(t, err)
	stores := map[string]Store{"notes": {Kind{notes.APIVersion, notes.Kind}, s.store.With(read)}}
	show := func(state string) {
		patch := s.patch(ref.Name, variants{statuspatch.Deployed: {"state": state}})
		patch.Kind = notes.Kind
		s.status.Show([]statuspatch.Patch{patch}, stores, statuspatch.Deployed)
		s.work()
	}
	show("first")
	assert.Equal(t, "first", s.field(ref, "status.state"))
	require.NoError(t, s.admin.Delete(t.Context(), ref, ""))
	show("second")
	assert.Equal(t, "absent", s.field(ref, "status.state"))
}
