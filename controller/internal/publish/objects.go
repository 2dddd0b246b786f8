package publish

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/platen-ingress/platen/internal/api"
	"github.com/platen-ingress/platen/internal/document"
	"github.com/platen-ingress/platen/internal/kube"
	"github.com/platen-ingress/platen/merge"
	"github.com/platen-ingress/platen/templating/render"
)

// Objects applies what k8sResources renders, and prunes what it no longer does.
type Objects struct {
	client *kube.Client
	log    *slog.Logger
	events *Events
	queue  queue[objectKey]

	mu       sync.Mutex
	owner    Owner
	recheck  time.Duration
	rendered []render.Resource
	parsed   map[string][]*manifest // by entry of k8sResources
	broken   bool                   // an entry does not parse, so wanted may be incomplete
	wanted   map[objectKey]*manifest
	dropped  map[objectKey]string // no longer rendered, to the apiVersion that was used
	kinds    []Kind               // of the wanted objects that can be pruned
}

// An objectKey names an object, whatever its version. The zero key stands for
// the sweep, which finds what an earlier leader left behind.
type objectKey struct{ group, kind, namespace, name string }

// A manifest is one rendered object.
type manifest struct {
	key        objectKey
	apiVersion string
	json       string
	partial    bool
	createOnly []string
	owner      Owner

	applied string // the resourceVersion after the last apply; only the worker uses it
}

// NewObjects returns a publisher, which writes once it runs. What the API server
// refuses is reported to events.
func NewObjects(client *kube.Client, events *Events, log *slog.Logger) *Objects {
	return &Objects{client: client, log: log, events: events, queue: newQueue[objectKey](), dropped: map[objectKey]string{}}
}

// Run writes until ctx ends.
func (o *Objects) Run(ctx context.Context) {
	o.queue.run(ctx, 1, o.log, "Object of k8sResources not written; retrying", o.sync)
}

// Show asks for the objects of a render. Each is looked at again after
// recheck, and restored if somebody has changed or deleted it.
func (o *Objects) Show(owner Owner, rendered []render.Resource, recheck time.Duration) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.recheck = recheck
	sameOwner := o.owner == owner
	if sameOwner && slices.EqualFunc(o.rendered, rendered, sameResource) {
		return
	}
	parsed := make(map[string][]*manifest, len(rendered))
	wanted := make(map[objectKey]*manifest, len(o.wanted))
	wasBroken := o.broken
	o.broken = false
	for _, r := range rendered {
		manifests := o.parsed[r.Name]
		if !sameOwner || wasBroken || !slices.ContainsFunc(o.rendered, func(old render.Resource) bool { return sameResource(old, r) }) {
			if fresh, err := parseManifests(r, owner); err == nil {
				manifests = fresh
			} else {
				o.broken = true
				o.log.Error("Entry of k8sResources is unusable; its objects stay as they are", "name", r.Name, "error", err)
				o.events.Emit(owner.Warning(reasonApplyFailed, fmt.Sprintf("k8sResources.%s: %v", r.Name, err)))
			}
		}
		for i, m := range manifests {
			if old := o.wanted[m.key]; old != nil && old.equal(m) {
				manifests[i] = old
			}
			wanted[m.key] = manifests[i]
		}
		parsed[r.Name] = manifests
	}
	kinds := o.become(wanted)
	if !sameOwner || wasBroken || !slices.Equal(kinds, o.kinds) {
		o.queue.Add(objectKey{})
	}
	o.owner, o.rendered, o.parsed, o.kinds = owner, rendered, parsed, kinds
}

const reasonApplyFailed = "ApplyFailed"

func sameResource(a, b render.Resource) bool {
	return a.Name == b.Name && a.YAML == b.YAML && slices.Equal(a.CreateOnlyFields, b.CreateOnlyFields)
}

func (m *manifest) equal(other *manifest) bool {
	return m.json == other.json && m.partial == other.partial && m.owner == other.owner && slices.Equal(m.createOnly, other.createOnly)
}

// become queues what differs, and returns the kinds that can be pruned.
func (o *Objects) become(wanted map[objectKey]*manifest) (kinds []Kind) {
	for key, m := range wanted {
		delete(o.dropped, key)
		if o.wanted[key] != m {
			o.queue.Add(key)
		}
		if !m.partial {
			kinds = append(kinds, Kind{m.apiVersion, key.kind})
		}
	}
	for key, m := range o.wanted {
		if wanted[key] == nil && !m.partial {
			o.dropped[key] = m.apiVersion
			o.queue.Add(key)
		}
	}
	o.wanted = wanted
	return sortedKinds(kinds)
}

func parseManifests(r render.Resource, owner Owner) ([]*manifest, error) {
	var manifests []*manifest
	for node, err := range document.Parse(r.Name, []byte(r.YAML)) {
		if err != nil {
			return nil, err
		}
		raw := node.AppendJSON(nil)
		var object unstructured.Unstructured
		if err := utiljson.Unmarshal(raw, &object.Object); err != nil {
			return nil, fmt.Errorf("line %d: the document is not an object", node.Line)
		}
		if object.GetAPIVersion() == "" || object.GetKind() == "" || object.GetName() == "" {
			return nil, fmt.Errorf("line %d: the object needs apiVersion, kind and metadata.name", node.Line)
		}
		ownership, _, _ := unstructured.NestedString(object.Object, "metadata", "annotations", api.AnnotationOwnership)
		manifests = append(manifests, &manifest{
			key:        objectKey{object.GroupVersionKind().Group, object.GetKind(), object.GetNamespace(), object.GetName()},
			apiVersion: object.GetAPIVersion(), json: string(raw),
			partial: ownership == "partial", createOnly: r.CreateOnlyFields, owner: owner,
		})
	}
	return manifests, nil
}

func (o *Objects) sync(ctx context.Context, key objectKey) error {
	if key == (objectKey{}) {
		return o.sweep(ctx)
	}
	o.mu.Lock()
	m, droppedVersion, owner, recheck := o.wanted[key], o.dropped[key], o.owner, o.recheck
	o.mu.Unlock()
	switch {
	case m != nil:
		if err := o.apply(ctx, m); err != nil {
			err = fmt.Errorf("apply %s %s: %w", key.kind, strings.TrimPrefix(key.namespace+"/"+key.name, "/"), err)
			if o.queue.NumRequeues(key) == 0 && ctx.Err() == nil {
				o.events.Emit(owner.Warning(reasonApplyFailed, err.Error()))
			}
			return err
		}
		o.queue.AddAfter(key, recheck)
	case droppedVersion != "":
		if err := o.prune(ctx, owner, droppedVersion, key); err != nil {
			return fmt.Errorf("prune %s %s: %w", key.kind, key.name, err)
		}
		o.mu.Lock()
		delete(o.dropped, key)
		o.mu.Unlock()
	}
	return nil
}

func (o *Objects) apply(ctx context.Context, m *manifest) error {
	resource, err := o.client.ResourceFor(ctx, m.apiVersion, m.key.kind)
	if err != nil {
		return err
	}
	if resource.Namespaced && m.key.namespace == "" {
		return errors.New("metadata.namespace is missing")
	}
	ref := resource.Ref(m.key.namespace, m.key.name)

	var live []byte
	if m.applied != "" || len(m.createOnly) > 0 {
		if live, err = o.client.Get(ctx, ref); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
		if live != nil && gjson.GetBytes(live, "metadata.resourceVersion").Str == m.applied {
			return nil
		}
	}
	object, err := m.complete(ref, live)
	if err != nil {
		return err
	}
	stored, err := o.client.Apply(ctx, ref, object, kube.ApplyOptions{FieldManager: api.FieldManager, Force: true})
	if err != nil {
		return err
	}
	m.applied = gjson.GetBytes(stored, "metadata.resourceVersion").Str
	return nil
}

// complete returns the object to apply: marked as ours, and with the values
// of createOnlyFields from live, which is nil if the object does not exist.
func (m *manifest) complete(ref kube.Ref, live []byte) ([]byte, error) {
	var object, existing unstructured.Unstructured
	if err := utiljson.Unmarshal([]byte(m.json), &object.Object); err != nil {
		return nil, err
	}
	object.SetNamespace(ref.Namespace)
	unstructured.RemoveNestedField(object.Object, "metadata", "annotations", api.AnnotationOwnership)
	if !m.partial {
		if labels, _, _ := unstructured.NestedFieldNoCopy(object.Object, "metadata", "labels"); labels == nil {
			unstructured.RemoveNestedField(object.Object, "metadata", "labels") // a bare "labels:" is null
		}
		if err := unstructured.SetNestedField(object.Object, m.owner.label(), "metadata", "labels", api.LabelManagedBy); err != nil {
			return nil, err
		}
		// The garbage collector takes an owner in another namespace for a missing one.
		if ref.Namespace == m.owner.Namespace {
			owners, owner := object.GetOwnerReferences(), ownedBy(merge.ConfigKind, m.owner.Name, m.owner.UID)
			owner.Controller = new(metav1.GetControllerOfNoCopy(&object) == nil) // there can be only one
			object.SetOwnerReferences(append(owners, owner))
		}
	}
	if live != nil && len(m.createOnly) > 0 {
		if err := utiljson.Unmarshal(live, &existing.Object); err != nil {
			return nil, err
		}
		object.SetResourceVersion(existing.GetResourceVersion()) // lest a stale value be sent back
		for _, field := range m.createOnly {
			path := strings.Split(field, ".")
			if _, set, _ := unstructured.NestedFieldNoCopy(object.Object, path...); !set {
				continue
			}
			value, found, _ := unstructured.NestedFieldNoCopy(existing.Object, path...)
			if !found {
				unstructured.RemoveNestedField(object.Object, path...)
			} else if err := unstructured.SetNestedField(object.Object, value, path...); err != nil {
				return nil, err
			}
		}
	}
	return json.Marshal(object.Object)
}

// label tells this config's objects from those of any other in the cluster.
func (o Owner) label() string { return kube.LabelValue(o.Namespace + "." + o.Name) }
