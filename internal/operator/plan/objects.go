package plan

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	"github.com/tidwall/gjson"

	"github.com/platen-ingress/platen/internal/kube"
	"github.com/platen-ingress/platen/internal/operator/api"
	"github.com/platen-ingress/platen/templating/gotemplate"
)

const maxObjects = 2000

// An Object is a manifest together with where it goes.
type Object struct {
	kube.Ref
	// Manifest and its metadata are copies; what is below them is shared.
	Manifest gotemplate.Manifest
}

// An ID is what makes two objects the same, at whatever version.
type ID struct{ Group, Kind, Namespace, Name string }

// IDOf returns the identity of the object that ref names.
func IDOf(ref kube.Ref) ID { return ID{ref.Group(), ref.Kind, ref.Namespace, ref.Name} }

// Place finds the resource of each manifest and gives it its default namespace.
// The manifests are not changed.
func (j Job) Place(ctx context.Context, manifests []gotemplate.Manifest, secrets *Secrets) ([]Object, *Fault) {
	faultf := func(reason, format string, args ...any) *Fault {
		return &Fault{api.Applied, reason, secrets.Redact(fmt.Sprintf(format, args...))}
	}
	if len(manifests) > maxObjects {
		return nil, Faultf(api.Rendered, api.TemplateExecutionFailed, "the template makes more than %d objects", maxObjects)
	}
	if _, err := orphans(j.Instance.Annotations[api.AnnotationDeletionPolicy]); err != nil {
		return nil, faultf(api.InvalidDeletionPolicy, "the instance: %v", err)
	}
	objects := make([]Object, len(manifests))
	seen := map[ID]bool{}
	defined := definedKinds(manifests)
	for i, m := range manifests {
		resource, err := j.Source.ResourceFor(ctx, m.APIVersion(), m.Kind())
		// A CRD in the same render outranks a guess, but never what a cluster says.
		if own, ok := defined[m.APIVersion()+" "+m.Kind()]; ok && (errors.Is(err, kube.ErrNotServed) || j.Offline) {
			resource, err = own, nil
		}
		if err != nil {
			return nil, faultf(api.ApplyFailed, "%s %s: %v", m.Kind(), m.Name(), err)
		}
		m = maps.Clone(m)
		metadata := maps.Clone(m["metadata"].(map[string]any)) // it has a name
		m["metadata"] = metadata
		_ = gotemplate.DefaultNamespace([]gotemplate.Manifest{m}, j.Instance.Namespace, func(string, string) (bool, error) {
			return resource.Namespaced, nil
		})
		o := Object{resource.Ref(m.Namespace(), m.Name()), m}
		if seen[IDOf(o.Ref)] {
			return nil, &Fault{api.Rendered, api.TemplateExecutionFailed, secrets.Redact(fmt.Sprintf("the template makes %s twice", o.Ref))}
		}
		for _, field := range []string{"labels", "annotations"} {
			if _, ok := metadata[field].(map[string]any); !ok && metadata[field] != nil {
				return nil, faultf(api.ApplyFailed, "%s: metadata.%s must be a map", o.Ref, field)
			}
		}
		annotations, _ := metadata["annotations"].(map[string]any)
		if policy := annotations[api.AnnotationDeletionPolicy]; policy != nil {
			if _, err := orphans(asText(policy)); err != nil {
				return nil, faultf(api.InvalidDeletionPolicy, "%s: %v", o.Ref, err)
			}
		}
		objects[i], seen[IDOf(o.Ref)] = o, true
	}
	return objects, nil
}

// definedKinds returns the resources of the CRDs among manifests, by apiVersion and kind.
func definedKinds(manifests []gotemplate.Manifest) map[string]kube.Resource {
	defined := map[string]kube.Resource{}
	for _, m := range manifests {
		if m.APIVersion() == kube.CRDs.APIVersion && m.Kind() == kube.CRDs.Kind {
			crd, _ := json.Marshal(m) // it came from JSON
			for _, r := range Defines(crd) {
				defined[r.APIVersion+" "+r.Kind] = r
			}
		}
	}
	return defined
}

// Defines returns the resources that a CustomResourceDefinition makes.
func Defines(crd []byte) (resources []kube.Resource) {
	spec := gjson.GetBytes(crd, "spec")
	for _, version := range spec.Get("versions.#.name").Array() {
		resources = append(resources, kube.Resource{
			APIVersion: spec.Get("group").Str + "/" + version.Str,
			Plural:     spec.Get("names.plural").Str, Kind: spec.Get("names.kind").Str,
			Namespaced: spec.Get("scope").Str != "Cluster",
		})
	}
	return resources
}

// Permit is the one check that keeps a confined instance's writes in its namespace.
func (j Job) Permit(objects []Object, secrets *Secrets) *Fault {
	if !j.Confined() {
		return nil
	}
	for _, o := range objects {
		if !o.Namespaced || o.Namespace != j.Instance.Namespace {
			return Faultf(api.Applied, api.ApplyFailed, "%s is outside namespace %s; %s", secrets.Redact(o.Ref.String()), j.Instance.Namespace, widenHint)
		}
	}
	return nil
}

func orphans(policy string) (bool, error) {
	if policy != "" && policy != "Delete" && policy != "Orphan" {
		return false, fmt.Errorf("annotation %s must be Delete or Orphan", api.AnnotationDeletionPolicy)
	}
	return policy == "Orphan", nil
}

// Keeps reports whether an object is to be released instead of deleted. Its own
// annotations outrank the instance's.
func Keeps(instance *api.TemplateInstance, object []byte) (bool, error) {
	annotations := gjson.GetBytes(object, "metadata.annotations").Map()
	if annotations[api.AnnotationHelmPolicy].Str == "keep" {
		return true, nil
	}
	if policy := annotations[api.AnnotationDeletionPolicy].Str; policy != "" {
		return orphans(policy)
	}
	return orphans(instance.Annotations[api.AnnotationDeletionPolicy])
}
