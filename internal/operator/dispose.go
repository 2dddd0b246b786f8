package operator

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/platen-ingress/platen/internal/kube"
	"github.com/platen-ingress/platen/internal/operator/api"
	"github.com/platen-ingress/platen/internal/operator/plan"
)

// prune disposes of the instance's objects that are not among live.
func (p *pass) prune(ctx context.Context, live []plan.Live) *plan.Fault {
	wanted := make(map[string]bool, len(live))
	refs := make([]kube.Ref, len(live))
	for i, o := range live {
		wanted[uidOf(o.JSON)], refs[i] = true, o.Ref
	}
	if p.memo.swept == nil || !maps.Equal(p.memo.swept, wanted) {
		p.memo.swept = nil
		if _, fault := p.sweep(ctx, wanted); fault != nil {
			p.record(live, nil, true)
			return fault
		}
		p.memo.swept = wanted
	}
	p.record(live, nil, false)
	p.status.TrackedGVKs = p.withKinds(nil, refs)
	return nil
}

// sweep deletes or releases each object that is not wanted, going on after a
// failure. It returns those whose deletion may not be complete.
func (p *pass) sweep(ctx context.Context, wanted map[string]bool) (deleted []plan.Live, fault *plan.Fault) {
	strays, err := p.strays(ctx, wanted)
	if err != nil {
		return nil, plan.Faultf(api.Ready, api.DisposalFailed, "%s", p.secrets.Explain(err))
	}
	for _, o := range strays {
		keep, err := plan.Keeps(p.instance, o.JSON)
		why := func() string { return p.secrets.Explain(err) }
		switch {
		case err != nil:
			why = err.Error
		case keep:
			err = p.release(ctx, o)
		case isTerminating(o.JSON):
			deleted = append(deleted, o)
		default:
			if err = p.account.Delete(ctx, o.Ref, uidOf(o.JSON)); err == nil {
				deleted = append(deleted, o)
			}
		}
		// A conflict means that another object has taken the name.
		if err == nil || apierrors.IsConflict(err) && !keep || p.moot(ctx, o.Namespace, err) {
			continue
		}
		p.markFailed(uidOf(o.JSON))
		if fault == nil {
			fault = plan.Faultf(api.Ready, api.DisposalFailed, "%s: %s", p.describe(o), why())
		}
	}
	return deleted, fault
}

func (p *pass) markFailed(uid string) {
	if i := slices.IndexFunc(p.status.RenderedResources, func(r api.RenderedResource) bool { return r.UID == uid }); i >= 0 {
		p.status.RenderedResources = slices.Clone(p.status.RenderedResources)
		p.status.RenderedResources[i].Status = api.PhaseFailed
	}
}

// release takes the operator's marks off an object, and leaves the rest.
func (p *pass) release(ctx context.Context, o plan.Live) error {
	patch, _ := json.Marshal(map[string]any{"metadata": map[string]any{
		"uid": uidOf(o.JSON),
		"labels": map[string]any{
			api.LabelInstance: nil, api.LabelInstanceUID: nil, api.LabelInstanceName: nil, api.LabelInstanceNamespace: nil, api.LabelEnforced: nil,
		},
		"annotations": map[string]any{api.AnnotationInstanceRef: nil, api.AnnotationDigest: nil},
	}})
	_, err := p.account.MergePatch(ctx, o.Ref, patch)
	return err
}

// finalize lets an instance go once its objects have.
func (p *pass) finalize(ctx context.Context) error {
	p.instanceWatches.retain(p.name, nil)
	if !slices.Contains(p.instance.Finalizers, api.InstanceFinalizer) {
		return nil
	}
	fault := p.disposeOfAll(ctx)
	if fault == nil {
		return setFinalizer(ctx, p.client, api.Instances, &p.instance.ObjectMeta, api.InstanceFinalizer, false)
	}
	p.setReady(fault)
	return p.saveStatus(ctx)
}

func (p *pass) disposeOfAll(ctx context.Context) *plan.Fault {
	if len(p.status.TrackedGVKs) == 0 {
		return nil
	}
	// An account is often deleted along with its instance. The operator may then
	// remove, with whatever rights it has, what the instance is known to have made.
	if fault := p.signIn(ctx); fault != nil && fault.Reason != api.ServiceAccountNotFound {
		return plan.Faultf(api.Ready, api.DisposalFailed, "%s", fault.Message)
	}
	deleted, fault := p.sweep(ctx, nil)
	if fault != nil {
		return fault
	}
	for _, o := range deleted {
		object, err := p.account.Get(ctx, o.Ref)
		if err == nil && uidOf(object) == uidOf(o.JSON) {
			return plan.Faultf(api.Ready, api.DeletionBlocked, "%s is still being deleted", p.describe(o))
		} else if err != nil && !p.moot(ctx, o.Namespace, err) {
			return plan.Faultf(api.Ready, api.DisposalFailed, "%s: %s", p.describe(o), p.secrets.Explain(err))
		}
	}
	return nil
}
