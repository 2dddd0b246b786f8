package publish

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidwall/gjson"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platen-ingress/platen/internal/api"
	"github.com/platen-ingress/platen/internal/kube"
)

// made reports whether k8sResources of this config made an object. The label
// alone would not do: other controllers copy labels to objects of their own.
func (o Owner) made(meta *metav1.PartialObjectMetadata) bool {
	return meta.Labels[api.LabelManagedBy] == o.label() &&
		slices.ContainsFunc(meta.ManagedFields, func(f metav1.ManagedFieldsEntry) bool { return f.Manager == api.FieldManager })
}

// prune deletes an object that was rendered earlier in this term.
func (o *Objects) prune(ctx context.Context, owner Owner, apiVersion string, key objectKey) error {
	resource, err := o.client.Locate(ctx, apiVersion, key.kind)
	if errors.Is(err, kube.ErrNotServed) || err == nil && resource.Namespaced && key.namespace == "" {
		return nil // it was never applied
	}
	if err != nil {
		return err
	}
	live, err := o.client.Get(ctx, resource.Ref(key.namespace, key.name))
	if err != nil {
		return ignoreNotFound(err)
	}
	return o.deleteIfUnwanted(ctx, owner, resource, live)
}

func (o *Objects) deleteIfUnwanted(ctx context.Context, owner Owner, r kube.Resource, object []byte) error {
	var meta metav1.PartialObjectMetadata
	if err := json.Unmarshal(object, &meta); err != nil {
		return err
	}
	ref := r.Ref(meta.Namespace, meta.Name)
	if !owner.made(&meta) || meta.DeletionTimestamp != nil || o.wants(ref) {
		return nil
	}
	o.log.Info("Pruning an object that is no longer rendered", "object", ref.String())
	return ignoreNotFound(o.client.Delete(ctx, ref, string(meta.UID)))
}

func (o *Objects) wants(ref kube.Ref) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	key := objectKey{ref.Group(), ref.Kind, ref.Namespace, ref.Name}
	if ref.Namespaced {
		return o.wanted[key] != nil
	}
	for wanted := range o.wanted { // a template may give a namespace where none applies
		if wanted.namespace = ""; wanted == key {
			return true
		}
	}
	return false
}

// sweep prunes by label, among the kinds that are rendered now and those that
// the HAProxyCfg remembers, and then has it remember the former.
func (o *Objects) sweep(ctx context.Context) error {
	o.mu.Lock()
	owner, kinds, broken := o.owner, o.kinds, o.broken
	o.mu.Unlock()
	if broken {
		return nil
	}
	cfg := api.Cfgs.Ref(owner.Namespace, api.CfgName(owner.Name))
	published, err := o.client.Get(ctx, cfg)
	if ignoreNotFound(err) != nil {
		return err
	}
	record := gjson.GetBytes(published, "metadata.annotations."+gjson.Escape(api.AnnotationManagedKinds)).Str
	var remembered []Kind
	_ = json.Unmarshal([]byte(record), &remembered) // one that is missing or spoilt is written anew

	var failures []error
	keep := slices.Clone(kinds)
	for _, kind := range sortedKinds(append(remembered, kinds...)) {
		if err := o.sweepKind(ctx, owner, kind); err != nil {
			failures = append(failures, fmt.Errorf("prune %s: %w", kind.Kind, err))
			keep = append(keep, kind)
		}
	}
	next := string(mustJSON(sortedKinds(keep)))
	if next != record && (len(keep) > 0 || record != "") {
		annotations := map[string]string{api.AnnotationManagedKinds: next}
		_, err := o.client.MergePatch(ctx, cfg, mustJSON(map[string]any{"metadata": map[string]any{"annotations": annotations}}))
		if apierrors.IsNotFound(err) { // the first one is about to be published
			o.queue.AddAfter(objectKey{}, time.Second)
		} else {
			failures = append(failures, err)
		}
	}
	return errors.Join(failures...)
}

func (o *Objects) sweepKind(ctx context.Context, owner Owner, kind Kind) error {
	resource, err := o.client.Locate(ctx, kind.APIVersion, kind.Kind)
	if errors.Is(err, kube.ErrNotServed) {
		return nil
	}
	if err != nil {
		return err
	}
	sweepIn := func(namespace string) error {
		sel := kube.Selection{Resource: resource, Namespace: namespace, LabelSelector: api.LabelManagedBy + "=" + owner.label(), MetadataOnly: true}
		return ignoreNotFound(o.client.List(ctx, sel, func(object []byte) error {
			return o.deleteIfUnwanted(ctx, owner, resource, object)
		}))
	}
	err = sweepIn(metav1.NamespaceAll)
	if apierrors.IsForbidden(err) && resource.Namespaced { // it may be granted by a Role alone
		err = sweepIn(owner.Namespace)
	}
	return err
}

func sortedKinds(kinds []Kind) []Kind {
	slices.SortFunc(kinds, func(a, b Kind) int {
		return cmp.Or(cmp.Compare(a.APIVersion, b.APIVersion), cmp.Compare(a.Kind, b.Kind))
	})
	return slices.Compact(kinds)
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
