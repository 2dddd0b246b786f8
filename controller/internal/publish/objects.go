package publish

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/platen-ingress/platen/internal/api"
	"github.com/platen-ingress/platen/internal/kube"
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
			if !m.reported && lasting(err) {
				m.reported = true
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

var errNoNamespace = errors.New("metadata.namespace is missing")

// lasting reports whether somebody has to act before an apply can succeed. An
// object that does not fit its schema gets a plain 500.
func lasting(err error) bool {
	_, answered := errors.AsType[*apierrors.StatusError](err)
	passing := apierrors.IsConflict(err) || apierrors.IsTooManyRequests(err) || apierrors.IsServiceUnavailable(err) || apierrors.IsTimeout(err)
	return answered && !passing || errors.Is(err, kube.ErrNotServed) || errors.Is(err, errNoNamespace)
}

func (o *Objects) apply(ctx context.Context, m *manifest) error {
	resource, err := o.client.ResourceFor(ctx, m.apiVersion, m.key.kind)
	if err != nil {
		return err
	}
	if resource.Namespaced && m.key.namespace == "" {
		return errNoNamespace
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
