package operator

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/platen-ingress/platen/internal/operator/api"
	"github.com/platen-ingress/platen/internal/operator/plan"
	"github.com/platen-ingress/platen/templating/gotemplate"
)

// An instance that fights another controller, or feeds on its own output, is
// slowed to this pace, and leaves the workers to the others.
const (
	passesPerSecond = 1
	passBurst       = 30
)

// A memo is what a term remembers of an instance.
type memo struct {
	uid  types.UID
	pace *rate.Limiter

	// The last render. Keeping it also keeps its random values, when drift is undone.
	inputs     [sha256.Size]byte
	manifests  []gotemplate.Manifest
	fault      *plan.Fault
	renderedAt time.Time

	checked map[plan.ID]revision // what was last found to need no write
	swept   map[string]bool      // by UID, all the objects that the instance has; nil if unknown
}

// A pass is one look at one instance.
type pass struct {
	*term
	name     name
	instance *api.TemplateInstance // its status is the one that is stored
	status   api.InstanceStatus    // the one to store
	memo     *memo
	account  account
	job      plan.Job
	secrets  *plan.Secrets

	sources, rendered map[interest]bool
	retry             bool
}

func (t *term) reconcileInstance(ctx context.Context, n name) error {
	m := t.memos.of(n)
	if m.pace != nil && !m.pace.Allow() {
		t.instances.AddAfter(n, time.Second/passesPerSecond)
		return nil
	}
	instance, err := get[api.TemplateInstance](ctx, t.client, api.Instances, n)
	if apierrors.IsNotFound(err) {
		t.memos.forget(n)
		t.instanceWatches.retain(n, nil)
		return nil
	} else if err != nil {
		return err
	}
	if m.uid != instance.UID {
		*m = memo{uid: instance.UID, pace: rate.NewLimiter(passesPerSecond, passBurst)}
	}
	p := &pass{
		term: t, name: n, instance: instance, status: instance.Status, memo: m, account: account{Client: t.client},
		sources: map[interest]bool{}, rendered: map[interest]bool{},
	}
	p.status.Conditions = slices.Clone(p.status.Conditions)
	p.job = plan.Job{Template: new(api.Template), Instance: instance, Source: watchedSource{p}, Trusted: t.opts.Trusted}
	p.secrets = &p.job.Exposed().Secrets

	if instance.DeletionTimestamp != nil {
		err = p.finalize(ctx)
	} else if err = setFinalizer(ctx, t.client, api.Instances, &instance.ObjectMeta, api.InstanceFinalizer, true); err == nil {
		err = p.converge(ctx)
	}
	if err == nil && p.retry {
		return errUnsettled
	}
	return err
}

func (p *pass) converge(ctx context.Context) error {
	template, err := get[api.Template](ctx, p.client, api.Templates, p.instance.Template())
	var fault *plan.Fault
	switch {
	case apierrors.IsNotFound(err), !isWellFormed(p.instance.Template()):
		fault = plan.Faultf(api.TemplateResolved, api.TemplateNotFound, "there is no Template %s", p.instance.Template())
	case err != nil:
		return err
	case template.DeletionTimestamp != nil && !p.instance.Holds():
		fault = plan.Faultf(api.TemplateResolved, api.TemplateNotFound, "Template %s is being deleted", p.instance.Template())
	default:
		p.job.Template = template
		if p.frozen() {
			fault = p.stayFrozen(ctx)
		} else {
			fault = p.sync(ctx)
		}
	}
	p.conclude(fault)
	p.instanceWatches.retain(p.name, func(i interest) bool { return p.sources[i] || p.rendered[i] })
	return p.saveStatus(ctx)
}

func (p *pass) frozen() bool {
	return p.job.Template.Name != "" && !p.job.Template.Spec.Sync.Active() && p.status.FirstAppliedAt != nil
}

// admit checks that the Template serves the instance's namespace, and notes that it does.
func (p *pass) admit(ctx context.Context) *plan.Fault {
	template := p.job.Template
	if fault := plan.Admit(ctx, template, p.name.Namespace, p.client); fault != nil {
		return fault
	}
	p.status.ResolvedTemplateRef = &api.ResolvedTemplate{Name: template.Name, Namespace: template.Namespace, Generation: template.Generation}
	return nil
}

// sync takes an instance as far as it will go. It writes no object unless all are in order.
func (p *pass) sync(ctx context.Context) *plan.Fault {
	if fault := p.admit(ctx); fault != nil {
		return fault
	}
	if fault := p.signIn(ctx); fault != nil {
		return fault
	}
	parameters, fault := p.job.Resolve(ctx)
	if fault != nil {
		return fault
	}
	p.secrets = &parameters.Secrets
	manifests, fault := p.render(ctx, parameters)
	if fault != nil {
		return fault
	}
	objects, fault := p.job.Place(ctx, manifests, p.secrets)
	if fault != nil {
		return fault
	}
	if fault := p.job.Permit(objects, p.secrets); fault != nil {
		return fault
	}
	live, fault := p.apply(ctx, objects, parameters)
	if fault != nil {
		return fault
	}
	p.reportOutputs(ctx, parameters, live)
	if fault := p.prune(ctx, live); fault != nil {
		return fault
	}
	if p.status.FirstAppliedAt == nil {
		p.status.FirstAppliedAt = new(metav1.Now())
	}
	return nil
}

func (p *pass) render(ctx context.Context, parameters *plan.Parameters) ([]gotemplate.Manifest, *plan.Fault) {
	m, template := p.memo, p.job.Template
	encoded, _ := json.Marshal([]any{template.Namespace, template.Spec, parameters.Values, parameters.Secrets.Used(), p.instance.Labels}) // all came from JSON
	if inputs := sha256.Sum256(encoded); inputs != m.inputs || m.fault != nil && time.Since(m.renderedAt) > failureTTL {
		m.manifests, m.fault = p.renderer.Render(ctx, p.job, parameters)
		m.inputs, m.renderedAt = inputs, time.Now()
	}
	return m.manifests, m.fault
}

// stayFrozen changes nothing but the outputs.
func (p *pass) stayFrozen(ctx context.Context) *plan.Fault {
	p.memo.manifests, p.memo.inputs = nil, [sha256.Size]byte{}
	if !p.instance.Holds() {
		if fault := p.admit(ctx); fault != nil {
			return fault
		}
	}
	p.refreshOutputs(ctx)
	return nil
}

func (p *pass) refreshOutputs(ctx context.Context) {
	if len(p.job.Template.Spec.Outputs) == 0 {
		p.reportOutputs(ctx, nil, nil)
		return
	}
	if fault := p.signIn(ctx); fault != nil {
		p.retry = true
		p.set(api.OutputsResolved, false, api.OutputResolutionFailed, fault.Message)
		return
	}
	var live []plan.Live
	for _, kind := range p.status.TrackedGVKs {
		if !p.isOutput(kind.Kind) {
			continue
		}
		found, err := p.listOwned(ctx, kind, false)
		if err != nil {
			p.retry = true
			p.set(api.OutputsResolved, false, api.OutputResolutionFailed, p.secrets.Explain(err))
			return
		}
		live = append(live, found...)
	}
	p.reportOutputs(ctx, p.job.Exposed(), live)
}

func (p *pass) isOutput(kind string) bool {
	return slices.ContainsFunc(p.job.Template.Spec.Outputs, func(o api.Output) bool {
		return o.From != nil && o.From.Kind == kind || o.FromAll != nil && o.FromAll.Kind == kind
	})
}

func (p *pass) reportOutputs(ctx context.Context, parameters *plan.Parameters, live []plan.Live) {
	if len(p.job.Template.Spec.Outputs) == 0 {
		p.status.Outputs, p.status.OutputsObservedAt = nil, nil
		meta.RemoveStatusCondition(&p.status.Conditions, api.OutputsResolved)
		return
	}
	values, misses := p.job.Outputs(ctx, parameters, live)
	if len(values) == 0 {
		values = nil
	}
	// Stamping each look would make it a write.
	if !sameJSON(values, p.status.Outputs) || p.status.OutputsObservedAt == nil {
		p.status.Outputs, p.status.OutputsObservedAt = values, new(metav1.Now())
	}
	switch _, refusal := p.instanceWatches.health(p.rendered); {
	case len(misses) > 0:
		p.set(api.OutputsResolved, false, api.OutputResolutionFailed, strings.Join(misses, "; "))
	case refusal != nil:
		p.retry = true
		p.set(api.OutputsResolved, false, api.OutputsWatchFailed, p.secrets.Redact(refusal.Error()))
	default:
		p.set(api.OutputsResolved, true, api.OutputsResolved, "")
	}
}
