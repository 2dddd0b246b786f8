package publish

import (
	"context"
	"encoding/json"
	"fmt"
	"hash/maphash"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/platen-ingress/platen/internal/api"
	"github.com/platen-ingress/platen/internal/kube"
	"github.com/platen-ingress/platen/k8sstore"
	"github.com/platen-ingress/platen/statuspatch"
)

// A digest stands for a text, so that thousands of them need not be kept.
type digest uint64

var digestSeed = maphash.MakeSeed()

func digestOf(text string) digest { return digest(maphash.String(digestSeed, text)) }

// A statusWrite is what is remembered of the last write to an object.
type statusWrite struct {
	sent, fields    digest // the status, and the names of its top-level fields
	read            digest // the revision that the render had read
	result          digest // the object's identity and status afterwards
	resourceVersion string // afterwards
	due             time.Time
}

func (w statusWrite) leadingTo(result *k8sstore.Object) *statusWrite {
	w.result, w.resourceVersion = state(result), strings.Clone(metaOf(result, "resourceVersion"))
	return &w
}

func statusOf(o *k8sstore.Object) string { return gjson.Get(o.JSON(), "status").Raw }

func metaOf(o *k8sstore.Object, field string) string {
	return gjson.Get(o.JSON(), "metadata."+field).Str
}

// state is what a status write must find unchanged.
func state(o *k8sstore.Object) digest { return digestOf(metaOf(o, "uid") + statusOf(o)) }

// revision tells one version of an object from another.
func revision(o *k8sstore.Object) digest {
	if o == nil {
		return 0
	}
	return digestOf(o.JSON()) // a watch may ignore the resourceVersion
}

// variant returns the status for a phase, or nil if the patch has none. An
// outcome's variant lies over the rendered one, field by field, so that
// applying it does not take back what was said before.
func (j statusJob) variant(phase statuspatch.Phase) map[string]any {
	status, rendered := j.variants[phase], j.variants[statuspatch.Rendered]
	if phase == statuspatch.Rendered || len(rendered) == 0 {
		return j.masked(status)
	}
	if status == nil && phase == statuspatch.RenderFailed {
		return nil
	}
	merged := maps.Clone(rendered)
	maps.Copy(merged, status)
	return j.masked(merged)
}

// masked hides Secrets' values in the fields named "message", at any depth. One
// that the object has already is left, as it may be another controller's.
func (j statusJob) masked(status map[string]any) map[string]any {
	var mask func(key string, value any) any
	mask = func(key string, value any) any {
		switch v := value.(type) {
		case string:
			if key != "message" {
				break
			}
			if hidden := j.secrets.Mask(v); hidden != v && (j.read == nil || !strings.Contains(statusOf(j.read), canonical(v))) {
				return hidden
			}
		case []any:
			v = slices.Clone(v)
			for i := range v {
				v[i] = mask("", v[i])
			}
			return v
		case map[string]any:
			v = maps.Clone(v)
			for key := range v {
				v[key] = mask(key, v[key])
			}
			return v
		}
		return value
	}
	return mask("", status).(map[string]any)
}

// desired returns the status to write, or nil to leave the object alone.
func (j statusJob) desired(last *statusWrite) map[string]any {
	// Going back to "rendered" from an outcome that still holds would make each
	// status write, through the render that it causes, lead to two more.
	undecided := j.phase == statuspatch.Rendered || j.phase == statuspatch.DeployFailed && j.variants[j.phase] == nil
	if undecided {
		outcome := j.outcome
		if j.variants[outcome] == nil {
			outcome = statuspatch.Deployed
		}
		if settled := j.variant(outcome); j.holds(settled) || last != nil && last.sent == digestOf(canonical(settled)) {
			return settled
		}
	}
	return j.variant(j.phase)
}

// canonical gives equal values equal text. It is empty for what JSON cannot hold.
func canonical(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}

// holds reports whether the object, as the render read it, has these fields.
func (j statusJob) holds(status map[string]any) bool {
	if j.read == nil || len(status) == 0 {
		return false
	}
	live := gjson.Parse(statusOf(j.read))
	for field, value := range status {
		if canonical(live.Get(gjson.Escape(field)).Value()) != canonical(value) {
			return false
		}
	}
	return true
}

// needed reports whether writing next could change the object.
func (j statusJob) needed(status map[string]any, last *statusWrite, next statusWrite) bool {
	switch {
	case last == nil:
		return !j.holds(status)
	case last.read == next.read: // the store has not seen the last write yet
		return last.sent != next.sent
	case last.sent == next.sent && j.read != nil && state(j.read) == last.result:
		return false
	default:
		return last.fields != next.fields || !j.holds(status)
	}
}

func (s *Status) sync(ctx context.Context, t target) error {
	w, job := s.job(t)
	if w == nil {
		return nil
	}
	status := job.desired(w.last)
	if status == nil {
		return nil
	}
	body, err := json.Marshal(status)
	if err != nil {
		return fmt.Errorf("status of %s %s: %w", t.Kind.Kind, t.ID, err)
	}
	next := statusWrite{
		sent:   digestOf(string(body)),
		fields: digestOf(strings.Join(slices.Sorted(maps.Keys(status)), " ")),
		read:   revision(job.read),
		due:    time.Now().Add(objectGap - objectBurst*objectGap),
	}
	if !job.needed(status, w.last, next) {
		if w.last == nil { // an earlier leader wrote it
			w.last = next.leadingTo(job.read)
		}
		return nil
	}
	if w.last != nil {
		if wait := time.Until(w.last.due); wait > 0 {
			s.queue.AddAfter(t, wait)
			return nil
		}
		if w.last.due.After(next.due) {
			next.due = w.last.due
		}
	}
	next.due = next.due.Add(objectGap)
	if err := s.pace.Wait(ctx); err != nil {
		return err
	}
	result, err := s.write(ctx, job, body, w.last)
	if err != nil {
		return fmt.Errorf("status of %s %s: %w", t.Kind.Kind, t.ID, err)
	}
	if result != nil {
		w.last = next.leadingTo(result)
	}
	return nil
}

// write returns the object as written. It returns nil if the object is gone, or
// its status is no longer what the render read: its watch will then bring
// another render, and that another attempt.
func (s *Status) write(ctx context.Context, job statusJob, status json.RawMessage, last *statusWrite) (*k8sstore.Object, error) {
	resource, err := s.client.ResourceFor(ctx, job.APIVersion, job.Kind.Kind)
	if err != nil {
		return nil, err
	}
	ref := resource.Ref(job.Namespace, job.Name)
	if job.read == nil {
		if !resource.HasStatus { // an unconditional apply could create the object
			return nil, fmt.Errorf("%s have no status subresource, and this one is not watched", resource.Plural)
		}
		return job.asStored(s.apply(ctx, ref, status, "", ""))
	}

	// A resourceVersion alone would not keep an apply from making a deleted object again.
	uid, resourceVersion := metaOf(job.read, "uid"), metaOf(job.read, "resourceVersion")
	if last != nil && last.read == revision(job.read) {
		resourceVersion = last.resourceVersion
	}
	var result *k8sstore.Object
	if resourceVersion != "" { // a watch may ignore it
		result, err = job.asStored(s.apply(ctx, ref, status, uid, resourceVersion))
	}
	if resourceVersion == "" || apierrors.IsConflict(err) {
		// Other fields may have changed, even some that the store ignores.
		var live *k8sstore.Object
		if live, err = job.asStored(s.client.Get(ctx, ref)); err == nil {
			if now := state(live); now == state(job.read) || last != nil && now == last.result {
				result, err = job.asStored(s.apply(ctx, ref, status, uid, metaOf(live, "resourceVersion")))
			}
		}
	}
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return result, err
}

// asStored trims an answer of the API server as the object's store would, but
// keeps its resourceVersion.
func (j statusJob) asStored(data []byte, err error) (*k8sstore.Object, error) {
	if err != nil {
		return nil, err
	}
	object, err := k8sstore.NewObject(data)
	if err != nil || j.store == nil {
		return object, err
	}
	trimmed, err := sjson.Set(j.store.Trim(object).JSON(), "metadata.resourceVersion", metaOf(object, "resourceVersion"))
	if err != nil {
		return nil, err
	}
	return k8sstore.NewObject([]byte(trimmed))
}

func (s *Status) apply(ctx context.Context, ref kube.Ref, status json.RawMessage, uid, resourceVersion string) ([]byte, error) {
	object := ref.Stub()
	object.Metadata.UID, object.Metadata.ResourceVersion, object.Status = types.UID(uid), resourceVersion, status
	return s.client.ApplyObject(ctx, ref, object, kube.ApplyOptions{FieldManager: api.StatusManager, Force: true, Status: ref.HasStatus})
}
