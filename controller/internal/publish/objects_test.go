package publish

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/internal/api"
	"github.com/platen-ingress/platen/internal/kube"
	"github.com/platen-ingress/platen/statuspatch"
	"github.com/platen-ingress/platen/templating/render"
)

type objectScene struct {
	*scene
	events  *Events
	objects *Objects
}

func newObjectScene(t *testing.T) *objectScene {
	s := &objectScene{scene: newScene(t)}
	s.apply(s.ref(api.Cfgs, api.CfgName(s.owner.Name)), "spec: {path: p, content: c, checksum: s}", kube.ApplyOptions{})
	s.newTerm()
	return s
}

func (s *objectScene) newTerm() {
	s.events = NewEvents(s.client, "replica", quiet)
	s.objects = NewObjects(s.client, s.events, quiet)
	s.Cleanup(s.events.queue.ShutDown)
}

func (s *objectScene) configMap(name, metadata, data string) string {
	return fmt.Sprintf("---\napiVersion: v1\nkind: ConfigMap\nmetadata: {namespace: %s, name: %s, %s}\ndata: {%s}\n", s.owner.Namespace, name, metadata, data)
}

func (s *objectScene) show(yaml string, createOnly ...string) []string {
	s.Helper()
	s.objects.Show(s.owner, []render.Resource{{Name: "entry", YAML: yaml, CreateOnlyFields: createOnly}}, time.Hour)
	drain(s.scene, s.objects.queue, s.objects.sync)
	return s.written()
}

const partial = "annotations: {" + api.AnnotationOwnership + ": partial}"

func TestObjectsAreOwnedAppliedOnChangeAndPruned(t *testing.T) {
	s := newObjectScene(t)
	s.apply(s.ref(configMaps, "shared"), "data: {theirs: x}", kube.ApplyOptions{})
	one, two, shared := s.configMap("one", "labels: null", "v: a"), s.configMap("two", "", "v: a"), s.configMap("shared", partial, "ours: z")
	s.show("# nothing here\n" + one + two + shared + "---\n")
	assert.Equal(t, `["config-uid",true,true]`, s.field(s.ref(configMaps, "one"), "metadata.ownerReferences.0.[uid,controller,blockOwnerDeletion]"))
	assert.Contains(t, s.field(s.ref(configMaps, "one"), "metadata.labels"), api.LabelManagedBy)
	assert.JSONEq(t, `{"data":{"ours":"z","theirs":"x"}}`, s.field(s.ref(configMaps, "shared"), "{data,metadata.labels,metadata.annotations,metadata.ownerReferences}"))

	assert.Empty(t, s.show(two+one+shared))
	assert.Equal(t, []string{"PATCH two"}, s.show(one+s.configMap("two", "", "v: b")+shared))
	assert.Empty(t, s.show("broken: [\n"), "what cannot be read prunes nothing")
	assert.Equal(t, []string{"DELETE two"}, s.show(one))
	assert.Equal(t, []string{"one", "shared"}, s.list(configMaps, "metadata.name"))
}

func TestANewLeaderPrunesWhatIsOursAlone(t *testing.T) {
	s := newObjectScene(t)
	far := namespaces.Ref("", s.owner.Namespace+"-far")
	s.show(s.configMap("old", "", "") + fmt.Sprintf("---\napiVersion: v1\nkind: Namespace\nmetadata: {name: %s}\n", far.Name))
	assert.Empty(t, s.field(far, "metadata.ownerReferences"), "an owner in another namespace would get it collected")
	s.apply(s.ref(configMaps, "copied-label"), fmt.Sprintf("metadata: {labels: {%s: %s}}", api.LabelManagedBy, s.owner.label()), kube.ApplyOptions{})

	s.newTerm()
	s.show("") // neither kind is rendered any more
	assert.Equal(t, []string{"copied-label"}, s.list(configMaps, "metadata.name"))
	assert.Equal(t, "Terminating", s.field(far, "status.phase"))
}

func TestAnObjectIsPrunedAfterItsVersionHasGone(t *testing.T) {
	s := newObjectScene(t)
	relics := kube.Resource{APIVersion: "old.example.com/v2", Plural: "relics", Kind: "Relic", Namespaced: true}
	serveV1 := func(served bool) {
		s.apply(kube.CRDs.Ref("", "relics.old.example.com"), fmt.Sprintf(`spec: {group: old.example.com, scope: Namespaced, names: {plural: relics, kind: Relic}, versions: [
  {name: v1, served: %t, storage: false, schema: {openAPIV3Schema: {type: object}}},
  {name: v2, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}`, served), kube.ApplyOptions{})
		require.Eventually(t, func() bool {
			found, err := s.admin.Locate(t.Context(), "old.example.com/v1", "Relic")
			return err == nil && (found == relics) != served
		}, patience, poll)
	}
	serveV1(true)
	s.show(fmt.Sprintf("{apiVersion: old.example.com/v1, kind: Relic, metadata: {namespace: %s, name: urn}}", s.owner.Namespace))
	require.Equal(t, []string{"urn"}, s.list(relics, "metadata.name"))

	serveV1(false)
	s.show("")
	assert.Empty(t, s.list(relics, "metadata.name"))
}

func TestCreateOnlyFieldsKeepTheirLiveValue(t *testing.T) {
	s := newObjectScene(t)
	ref := s.ref(configMaps, "scaled")
	s.show(s.configMap("scaled", "", "replicas: two, v: a"), "data.replicas", "data.unset")
	assert.Equal(t, "two", s.field(ref, "data.replicas"))
	s.apply(ref, "data: {replicas: nine}", kube.ApplyOptions{})
	s.show(s.configMap("scaled", "", "replicas: three, v: b"), "data.replicas", "data.unset")
	assert.JSONEq(t, `{"replicas":"nine","v":"b"}`, s.field(ref, "data"))
}

func TestAKeyThatLeavesStringDataLeavesTheSecret(t *testing.T) {
	s := newObjectScene(t)
	show := func(keys string) {
		s.show(fmt.Sprintf("apiVersion: v1\nkind: Secret\nmetadata: {namespace: %s, name: s}\nstringData: {%s}\n", s.owner.Namespace, keys), "stringData.once")
	}
	show("once: a, revoked: a, renewed: a")
	show("once: b, renewed: b")
	assert.JSONEq(t, `{"once":"YQ==","renewed":"Yg=="}`, s.field(s.ref(kube.Secrets, "s"), "data"))
}

func TestObjectsAreRestoredAndRefusalsReported(t *testing.T) {
	s := newObjectScene(t)
	s.run(s.objects.Run)
	s.run(s.events.Run)
	homeless := "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: homeless}\n"
	s.objects.Show(s.owner, []render.Resource{{Name: "entry", YAML: homeless + s.configMap("kept", "", "v: a") + s.configMap("numeric", "", "v: 1")}}, 20*time.Millisecond)
	ref := s.ref(configMaps, "kept")
	s.await(ref, "data.v", "a")
	require.NoError(t, s.admin.Delete(t.Context(), ref, ""))
	s.await(ref, "data.v", "a")
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		assert.Regexp(c, `^apply ConfigMap homeless: metadata.namespace is missing\|apply ConfigMap scene-\d+/numeric: [^|]*\.data\.v[^|]*$`,
			strings.Join(s.list(kube.Events, "message"), "|"))
	}, patience, poll)
}

func TestEventsAreEmittedOnceAndRenewed(t *testing.T) {
	s := newObjectScene(t)
	conflict, long := s.owner.Warning("Conflict", "taken"), s.owner.Warning("Long", strings.Repeat("é", 2000))
	hold := func(events ...statuspatch.Event) []string {
		s.events.Hold("templates", events)
		drain(s.scene, s.events.queue, s.events.sync)
		return s.written()
	}
	assert.Len(t, hold(conflict), 1)
	assert.Len(t, hold(long, conflict), 1)
	assert.Empty(t, hold(conflict, long))

	s.events.wanted[conflict].sent = time.Now().Add(-api.EventRefresh)
	s.events.queue.Add(conflict)
	hold(conflict)
	assert.Len(t, s.events.wanted, 1)
	s.newTerm()
	hold(conflict)
	assert.Equal(t, []string{`["Conflict",2,"Warning","config-uid"]`, `["Long",1,"Warning","config-uid"]`}, s.list(kube.Events, "[reason,count,type,involvedObject.uid]"))
	assert.LessOrEqual(t, len(s.list(kube.Events, "message")[1]), maxEventMessage)
}

func TestAnEventThatIsRefusedIsNotTriedAgainAtOnce(t *testing.T) {
	s := newObjectScene(t)
	config := server.Config()
	config.Impersonate.UserName = "nobody"
	stranger, err := kube.NewClient(config)
	require.NoError(t, err)
	s.events.client = stranger
	s.events.Emit(s.owner.Warning("Passing", "once"))
	drain(s.scene, s.events.queue, s.events.sync)
	assert.Empty(t, s.events.wanted)
}
