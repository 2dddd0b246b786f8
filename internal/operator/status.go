package operator

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/platen-ingress/platen/internal/clip"
	"github.com/platen-ingress/platen/internal/kube"
	"github.com/platen-ingress/platen/internal/operator/api"
	"github.com/platen-ingress/platen/internal/operator/plan"
)

const maxMessage = 4 << 10

func get[T any](ctx context.Context, c *kube.Client, r kube.Resource, n name) (*T, error) {
	data, err := c.Get(ctx, r.Ref(n.Namespace, n.Name))
	if err != nil {
		return nil, err
	}
	object := new(T)
	if err := json.Unmarshal(data, object); err != nil {
		return nil, fmt.Errorf("decode %s %s: %w", r.Kind, n, err)
	}
	return object, nil
}

// isWellFormed reports whether an object could have this name.
func isWellFormed(n name) bool {
	return len(validation.IsDNS1123Label(n.Namespace)) == 0 && len(validation.IsDNS1123Subdomain(n.Name)) == 0
}

func sameJSON[T any](a, b T) bool {
	x, _ := json.Marshal(a) // statuses are plain data
	y, _ := json.Marshal(b)
	return bytes.Equal(x, y)
}

// setFinalizer adds or removes a finalizer, unless the object has changed since it was read.
func setFinalizer(ctx context.Context, c *kube.Client, r kube.Resource, object *metav1.ObjectMeta, finalizer string, present bool) error {
	if slices.Contains(object.Finalizers, finalizer) == present {
		return nil
	}
	finalizers := slices.DeleteFunc(slices.Clone(object.Finalizers), func(f string) bool { return f == finalizer })
	if present {
		finalizers = append(finalizers, finalizer)
	}
	patch, _ := json.Marshal(map[string]any{"metadata": map[string]any{"finalizers": finalizers, "resourceVersion": object.ResourceVersion}})
	_, err := c.MergePatch(ctx, r.Ref(object.Namespace, object.Name), patch)
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return errUnsettled
	}
	return err
}

func applyStatus(ctx context.Context, c *kube.Client, r kube.Resource, object *metav1.ObjectMeta, status any) error {
	ref := r.Ref(object.Namespace, object.Name)
	stub := ref.Stub()
	stub.Metadata.UID, stub.Status = object.UID, status
	_, err := c.ApplyObject(ctx, ref, stub, kube.ApplyOptions{FieldManager: api.FieldManager, Force: true, Status: true, MetadataOnly: true})
	if err != nil {
		return fmt.Errorf("write the status of %s: %w", ref, err)
	}
	return nil
}

func setCondition(conditions *[]metav1.Condition, generation int64, typ string, status metav1.ConditionStatus, reason, message string) {
	meta.SetStatusCondition(conditions, metav1.Condition{
		Type: typ, Status: status, Reason: reason, Message: clip.To(message, maxMessage), ObservedGeneration: generation,
	})
}

func statusOf(ok bool) metav1.ConditionStatus {
	if ok {
		return metav1.ConditionTrue
	}
	return metav1.ConditionFalse
}

func (p *pass) set(typ string, ok bool, reason, message string) {
	setCondition(&p.status.Conditions, p.instance.Generation, typ, statusOf(ok), reason, message)
}

// conclude sets the condition of each stage that was reached, and removes those of the rest.
func (p *pass) conclude(fault *plan.Fault) {
	reached := true
	for _, stage := range []string{api.TemplateResolved, api.TargetNamespaceAllowed, api.ParametersValid, api.Rendered, api.Applied} {
		switch {
		case !reached:
			meta.RemoveStatusCondition(&p.status.Conditions, stage)
		case fault != nil && fault.Condition == stage:
			p.set(stage, false, fault.Reason, fault.Message)
			reached = false
		case stage == api.ParametersValid:
			p.set(stage, true, api.AllParametersResolved, "")
		default:
			p.set(stage, true, api.Success, "")
		}
	}
	p.setReady(fault)
	p.reportSync()
}

func (p *pass) setReady(fault *plan.Fault) {
	if fault == nil {
		p.status.Phase = api.PhaseReady
		p.set(api.Ready, true, api.Reconciled, "")
		return
	}
	p.status.Phase, p.retry = api.PhaseFailed, true
	p.set(api.Ready, false, fault.Reason, fault.Message)
}

// reportSync says whether changes will be noticed. Where a watch is refused, retries stand in for it.
func (p *pass) reportSync() {
	switch _, refusal := p.instanceWatches.health(p.rendered); {
	case p.frozen():
		p.set(api.Synced, false, api.Frozen, "sync.mode is off, so the objects stay as they were first applied")
	case !p.job.Template.Spec.Sync.Active():
		meta.RemoveStatusCondition(&p.status.Conditions, api.Synced)
	case refusal != nil:
		p.retry = true
		p.set(api.Synced, false, api.SyncActive, "drift is found only by polling: "+p.secrets.Redact(refusal.Error()))
	default:
		p.set(api.Synced, true, api.SyncActive, "")
	}
	switch running, refusal := p.instanceWatches.health(p.sources); {
	case len(p.sources) == 0:
		meta.RemoveStatusCondition(&p.status.Conditions, api.ParameterWatchesActive)
	case refusal != nil:
		p.retry = true
		p.set(api.ParameterWatchesActive, false, api.WatchesInactive, "changes are found only by polling: "+refusal.Error())
	case !running:
		p.set(api.ParameterWatchesActive, false, api.WatchesPending, "")
	default:
		p.set(api.ParameterWatchesActive, true, api.WatchesActive, "")
	}
}

func (p *pass) saveStatus(ctx context.Context) error {
	p.status.ObservedGeneration = p.instance.Generation
	if sameJSON(p.status, p.instance.Status) {
		return nil
	}
	if err := applyStatus(ctx, p.client, api.Instances, &p.instance.ObjectMeta, p.status); err != nil {
		return err
	}
	now, before := meta.FindStatusCondition(p.status.Conditions, api.Ready), meta.FindStatusCondition(p.instance.Status.Conditions, api.Ready)
	if now != nil && (before == nil || before.Reason != now.Reason || before.Message != now.Message) {
		p.opts.Log.Info("instance "+strings.ToLower(p.status.Phase), "instance", p.name.String(), "reason", now.Reason, "message", now.Message)
	}
	return nil
}
