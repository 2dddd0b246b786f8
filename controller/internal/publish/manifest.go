package publish

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/platen-ingress/platen/internal/api"
	"github.com/platen-ingress/platen/internal/document"
	"github.com/platen-ingress/platen/internal/kube"
	"github.com/platen-ingress/platen/merge"
	"github.com/platen-ingress/platen/templating/render"
)

// A manifest is one rendered object.
type manifest struct {
	key        objectKey
	apiVersion string
	json       string
	partial    bool
	createOnly []string
	owner      Owner

	// Only the worker uses these.
	applied  string // the resourceVersion after the last apply
	reported bool   // an Event has said that it cannot be applied
}

func (m *manifest) equal(other *manifest) bool {
	return m.json == other.json && m.partial == other.partial && m.owner == other.owner && slices.Equal(m.createOnly, other.createOnly)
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
	isSecret := ref.APIVersion == kube.Secrets.APIVersion && ref.Kind == kube.Secrets.Kind
	if isSecret {
		kube.FoldStringData(object.Object)
	}
	if live != nil && len(m.createOnly) > 0 {
		if err := utiljson.Unmarshal(live, &existing.Object); err != nil {
			return nil, err
		}
		object.SetResourceVersion(existing.GetResourceVersion()) // lest a stale value be sent back
		for _, field := range m.createOnly {
			path := strings.Split(field, ".")
			if isSecret && path[0] == "stringData" {
				path[0] = "data"
			}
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
