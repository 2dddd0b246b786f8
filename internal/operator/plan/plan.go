// Package plan works out what a TemplateInstance asks for: its parameters, its
// objects and its outputs. It reads through an interface and writes nothing, so
// the operator and the offline commands give the same answers.
package plan

import (
	"context"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/platen-ingress/platen/internal/kube"
	"github.com/platen-ingress/platen/internal/operator/api"
	"github.com/platen-ingress/platen/templating/gotemplate"
)

// A Source is a cluster, or files that stand for one. Its methods and errors
// are those of [kube.Client].
type Source interface {
	ResourceFor(ctx context.Context, apiVersion, kind string) (kube.Resource, error)
	Get(ctx context.Context, ref kube.Ref) ([]byte, error)
	List(ctx context.Context, sel kube.Selection, each func(object []byte) error) error
}

// A Job is an instance together with its Template.
type Job struct {
	Template *api.Template
	Instance *api.TemplateInstance
	// Source reads as the instance's account.
	Source Source
	// Offline says that Source is files, and guesses the scope of kinds that it does not know.
	Offline bool
	// Trusted names the namespaces whose Templates may reach beyond the instance's.
	Trusted []string
}

// Confined reports whether the job must keep to the instance's namespace.
func (j Job) Confined() bool {
	return j.Instance.Spec.ServiceAccountRef == nil && !slices.Contains(j.Trusted, j.Template.Namespace)
}

const widenHint = "that needs a serviceAccountRef, or a Template in a namespace that the operator trusts"

func (j Job) data(p *Parameters) gotemplate.Data {
	return gotemplate.Data{
		Parameters: p.Values,
		Instance:   gotemplate.Instance{Name: j.Instance.Name, Namespace: j.Instance.Namespace, Labels: j.Instance.Labels},
	}
}

// A Fault says which condition of an instance is false, and why. Its message
// holds no secret.
type Fault struct {
	Condition, Reason, Message string
}

func (f *Fault) Error() string { return f.Reason + ": " + f.Message }

// Faultf returns a fault with a formatted message.
func Faultf(condition, reason, format string, args ...any) *Fault {
	return &Fault{condition, reason, fmt.Sprintf(format, args...)}
}

// Admit checks that a Template may have instances in namespace. Own reads with
// the operator's account.
func Admit(ctx context.Context, t *api.Template, namespace string, own Source) *Fault {
	refuse := func(format string, args ...any) *Fault {
		return Faultf(api.TargetNamespaceAllowed, api.NamespaceNotPermitted, "Template %s/%s %s", t.Namespace, t.Name, fmt.Sprintf(format, args...))
	}
	target := t.Spec.TargetNamespaces
	names := func(list *api.NamespaceList) bool {
		return list != nil && (slices.Contains(list.Literal, namespace) || slices.Contains(list.Literal, "*"))
	}
	var allowed bool
	switch err := checkTargets(target); {
	case err != nil:
		return refuse("is invalid: %v", err)
	case target == nil || target.Explicit == nil && target.Selector == nil:
		if namespace != t.Namespace {
			return refuse("has no targetNamespaces, so it serves only its own namespace")
		}
		return nil
	case target.Explicit != nil:
		allowed = (target.Explicit.Allow == nil || names(target.Explicit.Allow)) && !names(target.Explicit.Deny)
	default:
		object, err := own.Get(ctx, api.Namespaces.Ref("", namespace))
		if err != nil {
			return refuse("selects namespaces by label, and %s cannot be read: %v", namespace, err)
		}
		selector, _ := metav1.LabelSelectorAsSelector(target.Selector) // checked above
		allowed = selector.Matches(Labels(object))
	}
	if !allowed {
		return refuse("does not have namespace %s among its targetNamespaces", namespace)
	}
	return nil
}

// Labels returns the labels of an object.
func Labels(object []byte) labels.Set {
	set := labels.Set{}
	for key, value := range gjson.GetBytes(object, "metadata.labels").Map() {
		set[key] = value.Str
	}
	return set
}
