package publish

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/platen-ingress/platen/internal/api"
	"github.com/platen-ingress/platen/internal/kube"
	"github.com/platen-ingress/platen/templating/render"
)

// What is applied must be the object that will later be pruned, and be marked as ours.
func FuzzManifests(f *testing.F) {
	f.Add("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a, namespace: n, labels: null}\ndata: {v: a}\n---\n", "data.v")
	f.Add(`{apiVersion: v1, kind: Secret, metadata: {name: a, annotations: {`+api.AnnotationOwnership+`: partial}}, stringData: {v: a}}`, "stringData.v")
	f.Fuzz(func(t *testing.T, yaml, createOnly string) {
		owner := Owner{Namespace: "n", Name: "config", UID: "uid"}
		manifests, _ := parseManifests(render.Resource{Name: "entry", YAML: yaml, CreateOnlyFields: []string{createOnly}}, owner)
		for _, m := range manifests {
			ref := kube.Resource{APIVersion: m.apiVersion, Kind: m.key.kind, Namespaced: true}.Ref(m.key.namespace, m.key.name)
			_, _ = m.complete(ref, []byte(m.json)) // a strange path must be no more than an error
			applied, err := m.complete(ref, nil)
			if err != nil {
				continue
			}
			var object unstructured.Unstructured
			require.NoError(t, json.Unmarshal(applied, &object.Object))
			require.Equal(t, m.key, objectKey{object.GroupVersionKind().Group, object.GetKind(), object.GetNamespace(), object.GetName()})
			label, _, _ := unstructured.NestedString(object.Object, "metadata", "labels", api.LabelManagedBy)
			require.True(t, m.partial || label == owner.label())
		}
	})
}
