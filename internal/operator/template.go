package operator

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/platen-ingress/platen/internal/kube"
	"github.com/platen-ingress/platen/internal/operator/api"
	"github.com/platen-ingress/platen/internal/operator/plan"
)

var webhookConfigurations = kube.Resource{
	APIVersion: "admissionregistration.k8s.io/v1", Plural: "validatingwebhookconfigurations", Kind: "ValidatingWebhookConfiguration",
}

// A verdict is the last validation of a Template.
type verdict struct {
	plan.Verdict
	uid        types.UID
	generation int64
	at         time.Time
}

func (t *term) reconcileTemplate(ctx context.Context, n name) error {
	template, err := get[api.Template](ctx, t.client, api.Templates, n)
	if apierrors.IsNotFound(err) {
		t.verdicts.forget(n)
		t.templateWatches.retain(n, nil)
		return nil
	} else if err != nil {
		return err
	}
	held, deleting := t.index.held(n), template.DeletionTimestamp != nil
	if !held || !deleting { // no finalizer can be added during a deletion
		if err := setFinalizer(ctx, t.client, api.Templates, &template.ObjectMeta, api.TemplateFinalizer, held); err != nil || deleting {
			return err
		}
	}

	v := t.verdicts.of(n)
	if v.uid != template.UID || v.generation != template.Generation || v.Phase == api.PhaseError && time.Since(v.at) >= failureTTL {
		*v = verdict{t.renderer.Validate(ctx, template), template.UID, template.Generation, time.Now()}
	}
	if v.Phase == api.PhaseError {
		t.templates.AddAfter(n, failureTTL-time.Since(v.at))
	}

	status := api.TemplateStatus{ObservedGeneration: template.Generation, Phase: v.Phase, Conditions: slices.Clone(template.Status.Conditions)}
	current := map[string]bool{}
	set := func(typ string, is metav1.ConditionStatus, reason, message string) {
		setCondition(&status.Conditions, template.Generation, typ, is, reason, message)
		current[typ] = true
	}
	for _, c := range v.Conditions {
		set(c.Type, statusOf(c.Status), c.Reason, c.Message)
	}
	if template.Spec.Sync.Mode == api.SyncStrict {
		is, reason, message := t.enforcement(ctx, n)
		set(api.EnforcementActive, is, reason, message)
	} else {
		t.templateWatches.retain(n, nil)
	}
	if deleting {
		set(api.Deleting, metav1.ConditionFalse, api.DeletionBlocked, "instances still use this Template")
	}
	status.Conditions = slices.DeleteFunc(status.Conditions, func(c metav1.Condition) bool { return !current[c.Type] })
	if sameJSON(status, template.Status) {
		return nil
	}
	t.opts.Log.Info("template judged", "template", n.String(), "phase", status.Phase)
	return applyStatus(ctx, t.client, api.Templates, &template.ObjectMeta, status)
}

// enforcement says whether the API server has been told of the webhook.
func (t *term) enforcement(ctx context.Context, subscriber name) (_ metav1.ConditionStatus, reason, message string) {
	const instead = "; drift is reverted, but not refused"
	if t.opts.WebhookConfiguration == "" {
		return metav1.ConditionFalse, api.WebhookInactive, "the operator serves no webhook" + instead
	}
	ref := webhookConfigurations.Ref("", t.opts.WebhookConfiguration)
	t.templateWatches.add(subscriber, t.client, interest{watchKey: watchKey{Selection: kube.Named(ref)}})
	switch _, err := t.client.Get(ctx, ref); {
	case apierrors.IsNotFound(err):
		return metav1.ConditionFalse, api.WebhookInactive, err.Error() + instead
	case err != nil:
		t.templates.AddAfter(subscriber, maxRetry)
		return metav1.ConditionUnknown, api.WebhookStateUnknown, err.Error()
	}
	return metav1.ConditionTrue, api.WebhookActive, ""
}
