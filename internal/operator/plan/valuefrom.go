package plan

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platen-ingress/platen/internal/fieldpath"
	"github.com/platen-ingress/platen/internal/kube"
	"github.com/platen-ingress/platen/internal/operator/api"
)

// maxRead bounds the objects that the parameters of one instance are taken from.
const maxRead = 16 << 20

var errTooMuch = fmt.Errorf("the parameters read more than %d MiB of objects", maxRead>>20)

// A miss is why a valueFrom gave nothing.
type miss struct {
	reason   string
	fallback string // empty if a defaultValue may not cover it
	message  string
}

func missf(reason, fallback, format string, args ...any) *miss {
	return &miss{reason, fallback, fmt.Sprintf(format, args...)}
}

func invalidf(format string, args ...any) *miss {
	return missf(api.InvalidParameter, "", format, args...)
}

// failed sorts an error of the source into what is absent, what is denied, and an outage.
func failed(err error) *miss {
	switch {
	case apierrors.IsNotFound(err), errors.Is(err, kube.ErrNotServed):
		return missf(api.ParameterResolutionFailed, api.FallbackSourceNotFound, "%v", err)
	case apierrors.IsForbidden(err):
		return missf(api.ParameterAccessDenied, api.FallbackAccessDenied, "%v", err)
	}
	return missf(api.ParameterResolutionFailed, "", "%v", err)
}

// A reader follows the valueFroms of one instance.
type reader struct {
	Job
	parameters *Parameters
	size       int
}

func (r *reader) read(ctx context.Context, from *api.ValueFrom) (value any, secret bool, _ *miss) {
	switch s, c, o := from.SecretKeyRef, from.ConfigMapKeyRef, from.ObjectFieldRef; {
	case s != nil && c == nil && o == nil:
		value, m := r.key(ctx, kube.Secrets, s)
		return value, true, m
	case s == nil && c != nil && o == nil:
		value, m := r.key(ctx, api.ConfigMaps, c)
		return value, false, m
	case s == nil && c == nil && o != nil:
		value, m := r.field(ctx, o)
		return value, o.Kind == kube.Secrets.Kind, m
	}
	return nil, false, invalidf("valueFrom needs exactly one of secretKeyRef, configMapKeyRef and objectFieldRef")
}

// permit is the one check that keeps a confined instance's reads in its namespace.
func (r *reader) permit(resource kube.Resource, namespace string) *miss {
	if !r.Confined() || resource.Namespaced && namespace == r.Instance.Namespace {
		return nil
	}
	where := "in namespace " + namespace
	if !resource.Namespaced || namespace == "" {
		where = "across the cluster"
	}
	return missf(api.ParameterAccessDenied, api.FallbackAccessDenied, "it reads %s %s; %s", resource.Plural, where, widenHint)
}

func (r *reader) count(object []byte) error {
	if r.size += len(object); r.size > maxRead {
		return errTooMuch
	}
	return nil
}

func (r *reader) get(ctx context.Context, ref kube.Ref) ([]byte, *miss) {
	if m := r.permit(ref.Resource, ref.Namespace); m != nil {
		return nil, m
	}
	object, err := r.Source.Get(ctx, ref)
	if err == nil {
		err = r.count(object)
	}
	if err != nil {
		return nil, failed(err)
	}
	return object, nil
}

func (r *reader) list(ctx context.Context, sel kube.Selection) (objects []string, _ *miss) {
	if m := r.permit(sel.Resource, sel.Namespace); m != nil {
		return nil, m
	}
	err := r.Source.List(ctx, sel, func(object []byte) error {
		objects = append(objects, string(object))
		return r.count(object)
	})
	if err != nil {
		return nil, failed(err)
	}
	return objects, nil
}

func (r *reader) key(ctx context.Context, resource kube.Resource, key *api.KeyReference) (string, *miss) {
	if key.Name == "" || key.Key == "" {
		return "", invalidf("a reference to a %s needs a name and a key", resource.Kind)
	}
	ref := resource.Ref(cmp.Or(key.Namespace, r.Instance.Namespace), key.Name)
	object, m := r.get(ctx, ref)
	if m != nil {
		return "", m
	}
	value := gjson.GetBytes(object, "data."+gjson.Escape(key.Key))
	switch {
	case value.Exists() && resource == kube.Secrets:
		r.parameters.Secrets.add(value.Str)
	case value.Exists():
		return value.String(), nil
	default:
		value = gjson.GetBytes(object, "binaryData."+gjson.Escape(key.Key))
	}
	if !value.Exists() {
		return "", missf(api.ParameterResolutionFailed, api.FallbackSourceNotFound, "%s has no key %q", ref, key.Key)
	}
	plain, err := base64.StdEncoding.DecodeString(value.Str)
	if err != nil {
		return "", missf(api.ParameterResolutionFailed, "", "key %q of %s is not base64", key.Key, ref)
	}
	return string(plain), nil
}

func (r *reader) field(ctx context.Context, f *api.FieldReference) (any, *miss) {
	if !strings.HasPrefix(f.JSONPath, ".") {
		return nil, invalidf("jsonPath must start with a dot and have no braces, as in .spec.clusterIP")
	}
	var path fieldpath.Path // a lone dot is the whole object
	if f.JSONPath != "." {
		var err error
		if path, err = fieldpath.Parse(f.JSONPath); err != nil {
			return nil, invalidf("jsonPath: %v", err)
		}
	}
	if f.NamespaceSelector != nil && (f.Name != "" || f.Namespace != "") {
		return nil, invalidf("namespaceSelector goes with neither name nor namespace")
	}
	resource, err := r.Source.ResourceFor(ctx, f.APIVersion, f.Kind)
	if err != nil {
		return nil, failed(err)
	}
	objects, m := r.objects(ctx, resource, f)
	if m != nil {
		return nil, m
	}
	if f.Kind == kube.Secrets.Kind {
		for _, secret := range objects {
			r.parameters.Secrets.addAll([]byte(secret))
		}
	}
	root := `{"items":[` + strings.Join(objects, ",") + `]}`
	if f.Name != "" {
		root = objects[0]
	}
	found := slices.DeleteFunc(path.All(root), func(json string) bool { return json == "null" })
	switch {
	case len(found) == 0:
		return nil, missf(api.ParameterResolutionFailed, api.FallbackResolutionFailed, "%s matches nothing in %s", f.JSONPath, cmp.Or(f.Name, "the list of "+resource.Plural))
	case len(found) == 1 && f.Name != "":
		return decode([]byte(found[0])), nil
	}
	return decode([]byte("[" + strings.Join(found, ",") + "]")), nil
}

func (r *reader) objects(ctx context.Context, resource kube.Resource, f *api.FieldReference) ([]string, *miss) {
	switch {
	case f.Name != "" && resource.Namespaced && f.Namespace == "":
		return nil, invalidf("objectFieldRef needs a namespace with a name, since %s is namespaced", f.Kind)
	case f.Name != "":
		object, m := r.get(ctx, resource.Ref(f.Namespace, f.Name))
		return []string{string(object)}, m
	case f.NamespaceSelector == nil:
		return r.list(ctx, kube.Selection{Resource: resource, Namespace: resource.Ref(f.Namespace, "").Namespace})
	case !resource.Namespaced:
		return nil, invalidf("namespaceSelector is for namespaced kinds, and %s is not one", f.Kind)
	}
	selector, err := metav1.LabelSelectorAsSelector(f.NamespaceSelector)
	if err != nil {
		return nil, invalidf("namespaceSelector: %v", err)
	}
	namespaces, m := r.list(ctx, kube.Selection{Resource: api.Namespaces, LabelSelector: selector.String(), MetadataOnly: true})
	if m != nil {
		return nil, m
	}
	if len(namespaces) == 0 {
		return nil, missf(api.NamespaceSelectorMatchedZero, api.FallbackSourceNotFound, "no namespace has the labels %s", selector)
	}
	var all []string
	for _, namespace := range namespaces {
		name := strings.Clone(gjson.Get(namespace, "metadata.name").Str)
		r.parameters.MatchedNamespaces = append(r.parameters.MatchedNamespaces, name)
		objects, m := r.list(ctx, kube.Selection{Resource: resource, Namespace: name})
		if m != nil {
			return nil, m
		}
		all = append(all, objects...)
	}
	return all, nil
}
