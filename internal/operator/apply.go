package operator

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/platen-ingress/platen/internal/kube"
	"github.com/platen-ingress/platen/internal/operator/api"
	"github.com/platen-ingress/platen/internal/operator/plan"
)

// establishTimeout is how long a new CRD gets to start serving its kind.
const establishTimeout = 10 * time.Second

// A revision identifies all that decides whether an object needs a write.
type revision struct {
	resourceVersion, digest string
	templateGeneration      int64
}

// A step is what is to become of one object.
type step struct {
	plan.Object
	digest string
	live   []byte // nil if it does not exist
	write  bool
}

// rank puts what other objects depend on first.
func rank(kind string) int {
	order := []string{"Namespace", "CustomResourceDefinition", "PriorityClass", "ResourceQuota", "LimitRange", "NetworkPolicy",
		"ServiceAccount", "Secret", "ConfigMap", "ClusterRole", "Role", "ClusterRoleBinding", "RoleBinding", "Service"}
	if i := slices.Index(order, kind); i >= 0 {
		return i
	}
	if strings.HasSuffix(kind, "WebhookConfiguration") { // it could refuse the rest until its server runs
		return len(order) + 1
	}
	return len(order)
}

// apply brings the objects about, and returns them as they then are. It starts
// to write only when a dry run of them all has passed.
func (p *pass) apply(ctx context.Context, objects []plan.Object, parameters *plan.Parameters) ([]plan.Live, *plan.Fault) {
	template := p.job.Template
	slices.SortStableFunc(objects, func(a, b plan.Object) int { return rank(a.Kind) - rank(b.Kind) })
	steps := make([]step, len(objects))
	for i, o := range objects {
		steps[i] = step{Object: o, digest: stamp(o, p.instance, template.Spec.Sync.Mode)}
		if template.Spec.Sync.Active() || p.isOutput(o.Kind) {
			p.watch(p.rendered, o.Ref, api.LabelInstanceUID, topic{name: name{Namespace: o.Namespace, Name: o.Name}})
		}
	}
	for i := range steps {
		if fault := p.rehearse(ctx, &steps[i], steps[:i]); fault != nil {
			return nil, fault
		}
	}
	p.status.ResolvedParameters, p.status.MatchedNamespaces = parameters.Status, parameters.MatchedNamespaces
	if err := p.track(ctx, objects); err != nil {
		return nil, plan.Faultf(api.Applied, api.ApplyFailed, "%s", p.secrets.Explain(err))
	}

	var live []plan.Live
	checked := make(map[plan.ID]revision, len(steps))
	for i := range steps {
		s := &steps[i]
		if s.write {
			if err := p.write(ctx, s); err != nil {
				p.record(append(live, plan.Live{Ref: s.Ref, JSON: s.live}), func(ref kube.Ref) bool { return ref == s.Ref }, true)
				return nil, p.applyFault(s.Ref, err)
			}
		}
		checked[plan.IDOf(s.Ref)] = p.revision(s)
		live = append(live, plan.Live{Ref: s.Ref, JSON: s.live})
	}
	p.memo.checked = checked
	return live, nil
}

func (p *pass) revision(s *step) revision {
	return revision{gjson.GetBytes(s.live, "metadata.resourceVersion").Str, s.digest, p.job.Template.Generation}
}

func (p *pass) applyFault(ref kube.Ref, err error) *plan.Fault {
	why := p.secrets.Explain(err)
	if ref.Kind == kube.Secrets.Kind { // its values are secret wherever they came from
		why = p.secrets.Redact(plan.Discreet(err))
	}
	return plan.Faultf(api.Applied, api.ApplyFailed, "%s: %s", p.secrets.Redact(ref.String()), why)
}

// rehearse finds out whether an object needs a write, and whether that would be accepted.
func (p *pass) rehearse(ctx context.Context, s *step, earlier []step) *plan.Fault {
	live, err := p.account.Get(ctx, s.Ref)
	switch {
	case apierrors.IsNotFound(err):
	case err != nil:
		return p.applyFault(s.Ref, err)
	case !owns(p.instance, live):
		return plan.Faultf(api.Applied, api.ApplyFailed, "%s exists and was not made by this instance; delete it, or render another name",
			p.secrets.Redact(s.Ref.String()))
	default:
		if s.live = live; p.memo.checked[plan.IDOf(s.Ref)] == p.revision(s) {
			return nil
		}
	}
	would, err := p.send(ctx, s, true)
	if err != nil && (s.live != nil || !awaits(s.Ref, err, earlier)) {
		return p.applyFault(s.Ref, err)
	}
	ignored, _ := plan.IgnoredFields(p.job.Template.Spec.Sync) // the render has checked them
	digest := gjson.GetBytes(s.live, "metadata.annotations."+gjson.Escape(api.AnnotationDigest)).Str
	s.write = s.live == nil || digest != s.digest || difference(s.live, would, ignored) != ""
	return nil
}

// awaits reports whether a dry run failed only for want of an object that is
// about to be made: its namespace, its CRD, its ServiceAccount or its Role.
func awaits(ref kube.Ref, err error, earlier []step) bool {
	return slices.ContainsFunc(earlier, func(e step) bool {
		if e.Kind == kube.CRDs.Kind && e.Name == ref.Plural+"."+ref.Group() {
			return e.write && apierrors.IsNotFound(err)
		}
		return e.live == nil && strings.Contains(err.Error(), fmt.Sprintf("%q not found", e.Name))
	})
}

// send applies an object on condition that it is still the one that was
// examined, so that one which somebody has made since is never adopted.
func (p *pass) send(ctx context.Context, s *step, dryRun bool) ([]byte, error) {
	metadata := s.Manifest["metadata"].(map[string]any)
	if s.live == nil {
		// An apply that creates ignores this, and no object that exists has it.
		metadata["resourceVersion"] = "1"
	} else {
		metadata["uid"] = uidOf(s.live)
	}
	return p.account.ApplyObject(ctx, s.Ref, s.Manifest, kube.ApplyOptions{FieldManager: api.FieldManager, Force: true, Strict: true, DryRun: dryRun})
}

func (p *pass) write(ctx context.Context, s *step) (err error) {
	var stored []byte
	_ = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, establishTimeout, true, func(context.Context) (bool, error) {
		stored, err = p.send(ctx, s, false)
		return !apierrors.IsNotFound(err), nil
	}) // the last attempt's error says more than the timeout
	if s.live == nil && p.memo.swept != nil {
		p.memo.swept[uidOf(stored)] = true // after an error that is "", which forces a sweep: it may have been made
	}
	if err == nil {
		s.live = stored
	}
	return err
}
