package operator

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	"github.com/tidwall/gjson"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/platen-ingress/platen/internal/fieldpath"
	"github.com/platen-ingress/platen/internal/kube"
	"github.com/platen-ingress/platen/internal/operator/api"
	"github.com/platen-ingress/platen/internal/operator/plan"
)

// stamp marks an object as the instance's, and returns the digest of its manifest.
func stamp(o plan.Object, instance *api.TemplateInstance, mode api.SyncMode) (digest string) {
	metadata := o.Manifest["metadata"].(map[string]any)
	// A manifest that was copied from a cluster has these.
	for _, field := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"} {
		delete(metadata, field)
	}
	if o.Kind == kube.Secrets.Kind && o.Group() == "" {
		kube.FoldStringData(o.Manifest)
	}
	labels := ownMap(metadata, "labels")
	labels[api.LabelInstance] = kube.LabelValue(instance.Name)
	labels[api.LabelInstanceName] = kube.LabelValue(instance.Name)
	labels[api.LabelInstanceNamespace] = instance.Namespace
	labels[api.LabelInstanceUID] = string(instance.UID)
	if delete(labels, api.LabelEnforced); mode == api.SyncStrict {
		labels[api.LabelEnforced] = "true"
	}
	annotations := ownMap(metadata, "annotations")
	annotations[api.AnnotationInstanceRef] = instance.Namespace + "/" + instance.Name
	encoded, _ := json.Marshal(o.Manifest) // it came from JSON
	digest = kube.Digest(string(encoded))
	annotations[api.AnnotationDigest] = digest
	return digest
}

// ownMap replaces the map at a key by a copy, which it returns.
func ownMap(parent map[string]any, key string) map[string]any {
	own := map[string]any{}
	if shared, ok := parent[key].(map[string]any); ok {
		maps.Copy(own, shared)
	}
	parent[key] = own
	return own
}

func uidOf(object []byte) string { return gjson.GetBytes(object, "metadata.uid").Str }

// owns reports whether the operator made an object for this instance. Anybody
// can copy a label, so it counts only if the operator's apply set it. The
// inventory covers an object whose labels someone has stripped. A tenant may be
// able to write that, so in other namespaces the object's annotation must agree.
func owns(instance *api.TemplateInstance, object []byte) bool {
	metadata := gjson.GetBytes(object, "metadata")
	if metadata.Get("labels."+gjson.Escape(api.LabelInstanceUID)).Str == string(instance.UID) {
		for _, entry := range metadata.Get("managedFields").Array() {
			if entry.Get("manager").Str == api.FieldManager && entry.Get("operation").Str == "Apply" &&
				entry.Get("fieldsV1.f:metadata.f:labels.f:"+gjson.Escape(api.LabelInstanceUID)).Exists() {
				return true
			}
		}
	}
	if metadata.Get("namespace").Str != instance.Namespace &&
		metadata.Get("annotations."+gjson.Escape(api.AnnotationInstanceRef)).Str != instance.Namespace+"/"+instance.Name {
		return false
	}
	uid := metadata.Get("uid").Str
	return uid != "" && slices.ContainsFunc(instance.Status.RenderedResources, func(r api.RenderedResource) bool { return r.UID == uid })
}

// difference returns the path of a field in which two states of an object
// differ, or "" if they differ only in ignored fields, status and bookkeeping.
func difference(a, b []byte, ignored []fieldpath.Path) string {
	return firstDifference(essence(a, ignored), essence(b, ignored), len(ignored) > 0)
}

func essence(object []byte, ignored []fieldpath.Path) map[string]any {
	var members map[string]any
	_ = utiljson.Unmarshal([]byte(fieldpath.Cut(gjson.GetBytes(object, "@ugly").Raw, ignored)), &members) // the API server sent it
	delete(members, "status")
	metadata, _ := members["metadata"].(map[string]any)
	for _, field := range []string{"managedFields", "resourceVersion", "generation"} {
		delete(metadata, field)
	}
	return members
}

// firstDifference compares two maps. If fields were cut from them, a map that
// is now empty equals one that is absent.
func firstDifference(a, b map[string]any, cut bool) string {
	for _, key := range slices.Sorted(maps.Keys(merged(a, b))) {
		x, xIsMap := a[key].(map[string]any)
		y, yIsMap := b[key].(map[string]any)
		if xIsMap && yIsMap || cut && (xIsMap && b[key] == nil || yIsMap && a[key] == nil) {
			if below := firstDifference(x, y, cut); below != "" {
				return key + "." + below
			}
		} else if !equalItems(a[key], b[key], cut) {
			return cmp.Or(key, `""`)
		}
	}
	return ""
}

func equalItems(a, b any, cut bool) bool {
	x, xIsList := a.([]any)
	y, yIsList := b.([]any)
	if !xIsList || !yIsList {
		return reflect.DeepEqual(a, b)
	}
	return slices.EqualFunc(x, y, func(a, b any) bool {
		return firstDifference(map[string]any{"": a}, map[string]any{"": b}, cut) == ""
	})
}

func merged(a, b map[string]any) map[string]any {
	both := make(map[string]any, len(a))
	maps.Copy(both, a)
	maps.Copy(both, b)
	return both
}
