package operator

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/platen-ingress/platen/internal/kube"
	"github.com/platen-ingress/platen/internal/operator/api"
	"github.com/platen-ingress/platen/internal/operator/plan"
)

// An account is who an instance's reads and writes are made as.
type account struct {
	*kube.Client
	user string // empty for the operator itself
}

// userOf returns the name of the ServiceAccount that an instance acts as, or "".
func userOf(instance *api.TemplateInstance) string {
	if instance.Spec.ServiceAccountRef == nil {
		return ""
	}
	return "system:serviceaccount:" + instance.Namespace + ":" + instance.Spec.ServiceAccountRef.Name
}

// signIn sets the account of a pass. It stays the operator's if there is a fault.
func (p *pass) signIn(ctx context.Context) *plan.Fault {
	user := userOf(p.instance)
	if user == "" {
		return nil
	}
	faultf := func(reason string, err error) *plan.Fault {
		return plan.Faultf(api.ParametersValid, reason, "serviceAccountRef: %v", err)
	}
	_, err := p.client.Get(ctx, api.ServiceAccounts.Ref(p.instance.Namespace, p.instance.Spec.ServiceAccountRef.Name))
	if apierrors.IsNotFound(err) {
		return faultf(api.ServiceAccountNotFound, err)
	}
	var client *kube.Client
	if err == nil {
		config := rest.CopyConfig(p.opts.Config)
		config.Impersonate = rest.ImpersonationConfig{UserName: user}
		client, err = kube.NewClient(config) // it shares the operator's connections
	}
	if err == nil {
		// Every account may ask this, so a refusal is of the impersonation.
		_, err = client.Discover(ctx, "authentication.k8s.io/v1")
	}
	switch {
	case apierrors.IsForbidden(err):
		return faultf(api.ImpersonationNotPermitted, err)
	case err != nil:
		return faultf(api.ParameterResolutionFailed, err)
	}
	p.account = account{client, user}
	return nil
}

// watch has the instance woken by changes to the objects that ref names: one, a
// namespace's or all. The operator shares one watch of a resource between all
// instances; another account may be allowed no more than it asks for.
func (p *pass) watch(into map[interest]bool, ref kube.Ref, selector string, t topic) {
	i := interest{watchKey{p.account.user, kube.Selection{Resource: ref.Resource, LabelSelector: selector}}, t}
	i.HasStatus = false // not known of every Resource, and must not split a watch in two
	if p.account.user != "" {
		i.Selection.Namespace = ref.Namespace
		if ref.Name != "" && selector == "" {
			i.FieldSelector = kube.Named(ref).FieldSelector
		}
	}
	p.instanceWatches.add(p.name, p.account.Client, i)
	into[i] = true
}

// A watchedSource reads as the account of a pass, and watches what it reads.
type watchedSource struct{ *pass }

func (s watchedSource) ResourceFor(ctx context.Context, apiVersion, kind string) (kube.Resource, error) {
	return s.client.ResourceFor(ctx, apiVersion, kind)
}

func (s watchedSource) follow(ref kube.Ref) {
	if s.job.Template.Spec.Sync.Active() {
		s.watch(s.sources, ref, "", topic{name: name{Namespace: ref.Namespace, Name: ref.Name}})
	}
}

func (s watchedSource) Get(ctx context.Context, ref kube.Ref) ([]byte, error) {
	s.follow(ref)
	return s.account.Get(ctx, ref)
}

func (s watchedSource) List(ctx context.Context, sel kube.Selection, each func([]byte) error) error {
	s.follow(sel.Ref(sel.Namespace, ""))
	return s.account.List(ctx, sel, each)
}
