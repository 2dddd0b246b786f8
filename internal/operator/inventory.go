package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/platen-ingress/platen/internal/kube"
	"github.com/platen-ingress/platen/internal/operator/api"
	"github.com/platen-ingress/platen/internal/operator/plan"
)

const maxInventory = 500

// withKinds returns tracked, extended to cover refs.
func (p *pass) withKinds(tracked []api.TrackedKind, refs []kube.Ref) []api.TrackedKind {
	tracked = slices.Clone(tracked)
	for _, ref := range refs {
		gvk := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind)
		i := slices.IndexFunc(tracked, func(k api.TrackedKind) bool {
			return k.Group == gvk.Group && k.Version == gvk.Version && k.Kind == gvk.Kind
		})
		switch {
		case i < 0:
			i = len(tracked)
			tracked = append(tracked, api.TrackedKind{Group: gvk.Group, Version: gvk.Version, Kind: gvk.Kind})
		case tracked[i].Namespaces == nil || slices.Contains(tracked[i].Namespaces, ref.Namespace):
			continue
		}
		if ref.Namespaced && p.showNamespace(ref.Namespace) == ref.Namespace {
			tracked[i].Namespaces = append(slices.Clip(tracked[i].Namespaces), ref.Namespace)
		} else {
			tracked[i].Namespaces = nil
		}
	}
	return tracked
}

func (p *pass) showNamespace(namespace string) string {
	if namespace == p.name.Namespace {
		return namespace
	}
	return p.secrets.Redact(namespace)
}

// track stores where objects are about to be made, so that they will be found
// even if the operator dies before it can list them in the status.
func (p *pass) track(ctx context.Context, objects []plan.Object) error {
	refs := make([]kube.Ref, len(objects))
	for i, o := range objects {
		refs[i] = o.Ref
	}
	stored := p.instance.Status
	if len(stored.TrackedGVKs) == 0 {
		p.memo.swept = map[string]bool{}
	}
	tracked := p.withKinds(stored.TrackedGVKs, refs)
	if sameJSON(tracked, stored.TrackedGVKs) {
		return nil
	}
	// The parameters go with it, since they say whether a name may be a secret.
	stored.TrackedGVKs, stored.ResolvedParameters = tracked, p.status.ResolvedParameters
	if err := applyStatus(ctx, p.client, api.Instances, &p.instance.ObjectMeta, stored); err != nil {
		return err
	}
	p.instance.Status, p.status.TrackedGVKs = stored, tracked
	return nil
}

// record writes the inventory: these objects and, with keepOthers, those that it had.
func (p *pass) record(objects []plan.Live, failed func(kube.Ref) bool, keepOthers bool) {
	var inventory []api.RenderedResource
	seen := map[string]bool{"": true} // an entry without a UID was never made
	for _, o := range objects {
		r := api.RenderedResource{
			APIVersion: o.APIVersion, Kind: o.Kind, Name: p.secrets.Redact(o.Name), Namespace: p.showNamespace(o.Namespace),
			UID: uidOf(o.JSON), ObservedGeneration: gjson.GetBytes(o.JSON, "metadata.generation").Int(),
		}
		if failed != nil && failed(o.Ref) {
			r.Status = api.PhaseFailed
		}
		inventory, seen[r.UID] = append(inventory, r), true
	}
	for _, r := range p.status.RenderedResources {
		if keepOthers && !seen[r.UID] {
			inventory = append(inventory, r)
		}
	}
	p.status.RenderedResources = inventory[:min(len(inventory), maxInventory)]
}

// listOwned finds the instance's objects of one kind by their label. For
// disposal it reads only their metadata; otherwise it watches them too.
func (p *pass) listOwned(ctx context.Context, kind api.TrackedKind, disposal bool) (owned []plan.Live, _ error) {
	resource, err := p.client.Locate(ctx, schema.GroupVersion{Group: kind.Group, Version: kind.Version}.String(), kind.Kind)
	if errors.Is(err, kube.ErrNotServed) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	namespaces := kind.Namespaces
	if namespaces == nil {
		namespaces = []string{""}
	}
	for _, namespace := range namespaces {
		if !disposal {
			p.watch(p.rendered, resource.Ref(namespace, ""), api.LabelInstanceUID, topic{owner: string(p.instance.UID)})
		}
		sel := kube.Selection{Resource: resource, Namespace: namespace, LabelSelector: api.LabelInstanceUID + "=" + string(p.instance.UID), MetadataOnly: disposal}
		err := p.account.List(ctx, sel, func(object []byte) error {
			if n := nameOf(object); owns(p.instance, object) {
				owned = append(owned, plan.Live{Ref: resource.Ref(n.Namespace, n.Name), JSON: slices.Clone(object)})
			}
			return nil
		})
		if err != nil && !p.moot(ctx, namespace, err) {
			return nil, err
		}
	}
	return owned, nil
}

// moot reports whether an error leaves nothing to be done: what was asked for
// is gone, or is in a namespace that is being deleted, with its RoleBindings.
func (p *pass) moot(ctx context.Context, namespace string, err error) bool {
	if !apierrors.IsForbidden(err) || namespace == "" {
		return apierrors.IsNotFound(err)
	}
	object, err := p.client.Get(ctx, api.Namespaces.Ref("", namespace))
	return apierrors.IsNotFound(err) || isTerminating(object)
}

func isTerminating(object []byte) bool {
	return gjson.GetBytes(object, "metadata.deletionTimestamp").Exists()
}

// strays returns the instance's objects whose UIDs are not in wanted.
func (p *pass) strays(ctx context.Context, wanted map[string]bool) (strays []plan.Live, _ error) {
	found := map[string]bool{}
	add := func(o plan.Live) {
		if uid := uidOf(o.JSON); !wanted[uid] && !found[uid] {
			strays, found[uid] = append(strays, o), true
		}
	}
	for _, kind := range p.status.TrackedGVKs {
		owned, err := p.listOwned(ctx, kind, true)
		if err != nil {
			return nil, fmt.Errorf("list %s: %w", kind.Kind, err)
		}
		for _, o := range owned {
			add(o)
		}
	}
	// Those that have lost their label are known only to the inventory.
	for _, r := range p.instance.Status.RenderedResources {
		if r.UID == "" || wanted[r.UID] || found[r.UID] {
			continue
		}
		resource, err := p.client.Locate(ctx, r.APIVersion, r.Kind)
		var object []byte
		if err == nil {
			object, err = p.account.Get(ctx, resource.Ref(r.Namespace, r.Name))
		}
		if err == nil && owns(p.instance, object) {
			add(plan.Live{Ref: resource.Ref(r.Namespace, r.Name), JSON: object})
		} else if err != nil && !errors.Is(err, kube.ErrNotServed) && !p.moot(ctx, r.Namespace, err) {
			return nil, fmt.Errorf("read %s %s: %w", r.Kind, r.Name, err)
		}
	}
	slices.SortStableFunc(strays, func(a, b plan.Live) int { return cmp.Compare(rank(b.Kind), rank(a.Kind)) })
	return strays, nil
}

// describe names an object that is no longer rendered. Its name may hold a
// secret that has since been replaced, and so can no longer be looked for.
func (p *pass) describe(o plan.Live) string {
	uid := uidOf(o.JSON)
	for _, r := range p.instance.Status.RenderedResources {
		if r.UID == uid {
			return kube.Ref{Resource: o.Resource, Namespace: r.Namespace, Name: r.Name}.String()
		}
	}
	if p.secrets.Used() {
		return "the " + o.Kind + " with UID " + uid
	}
	return o.Ref.String()
}
