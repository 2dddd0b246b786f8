package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"
	strictjson "sigs.k8s.io/json"

	"github.com/platen-ingress/platen/internal/document"
	"github.com/platen-ingress/platen/internal/kube"
	"github.com/platen-ingress/platen/internal/operator/api"
	"github.com/platen-ingress/platen/internal/operator/plan"
	"github.com/platen-ingress/platen/k8sstore/files"
	"github.com/platen-ingress/platen/k8sstore/schema"
)

func addFileFlag(cmd *cobra.Command) *[]string {
	paths := cmd.Flags().StringArrayP("file", "f", nil, "a file, a folder or - for standard input (repeatable)")
	_ = cmd.MarkFlagRequired("file") // it was just added
	return paths
}

// inputs are the objects in some files. They stand in for a cluster, as a [plan.Source].
type inputs struct {
	templates []*api.Template
	instances []*api.TemplateInstance

	schemas *schema.Set
	defined map[groupKind]kube.Resource     // by CRDs among them
	objects map[groupKind]map[string][]byte // by namespace/name
}

type groupKind struct{ group, kind string }

func keyOf(r kube.Resource) groupKind { return groupKind{r.Group(), r.Kind} }

func readInputs(ctx context.Context, paths []string, stdin io.Reader) (*inputs, error) {
	all, err := files.Read(ctx, paths, stdin)
	if err != nil {
		return nil, err
	}
	in := &inputs{schemas: schema.Embedded(), defined: map[groupKind]kube.Resource{}, objects: map[groupKind]map[string][]byte{}}
	for _, f := range all {
		for _, m := range f.Manifests {
			if m.APIVersion == kube.CRDs.APIVersion && m.Kind == kube.CRDs.Kind {
				for _, r := range plan.Defines([]byte(m.Object.JSON())) {
					in.defined[keyOf(r)] = r
				}
			}
		}
	}
	var errs []error
	for _, f := range all {
		for _, m := range f.Manifests {
			errs = append(errs, in.add(ctx, f.Path, m))
		}
	}
	in.templates, in.instances = latest(in.templates), latest(in.instances)
	return in, errors.Join(errs...)
}

// latest drops each object that a later one replaces, as applying the files would.
func latest[T interface {
	GetNamespace() string
	GetName() string
}](objects []T) (kept []T) {
	index := map[[2]string]int{}
	for _, o := range objects {
		id := [2]string{o.GetNamespace(), o.GetName()}
		if i, ok := index[id]; ok {
			kept[i] = o
		} else {
			index[id], kept = len(kept), append(kept, o)
		}
	}
	return kept
}

func (in *inputs) add(ctx context.Context, path string, m files.Manifest) error {
	resource, _ := in.ResourceFor(ctx, m.APIVersion, m.Kind) // it never fails
	object := m.Object.JSON()
	if known := in.schemas.ByKind(m.APIVersion, m.Kind); known != nil {
		var faults []schema.Fault
		object, faults = known.Admit(object)
		for _, fault := range faults {
			if !fault.Warning {
				return &document.Error{File: path, Line: m.Line(fault.Path...), Field: fault.Field(), Message: fault.Message}
			}
		}
	}
	ref := resource.Ref(cmp.Or(m.Object.Namespace(), "default"), m.Object.Name())
	if ref.Namespaced {
		object, _ = sjson.Set(object, "metadata.namespace", ref.Namespace) // the path is valid
	}
	if in.objects[keyOf(resource)] == nil {
		in.objects[keyOf(resource)] = map[string][]byte{}
	}
	in.objects[keyOf(resource)][ref.Namespace+"/"+ref.Name] = []byte(object)

	switch ours := m.Kind == api.Templates.Kind || m.Kind == api.Instances.Kind; {
	case resource.Group() != api.Group:
		return nil
	case m.APIVersion != api.APIVersion || !ours:
		return &document.Error{File: path, Line: m.Line("kind"), Message: fmt.Sprintf("expected a Template or a TemplateInstance of %s", api.APIVersion)}
	case m.Kind == api.Templates.Kind:
		in.templates = append(in.templates, new(api.Template))
		return decodeStrictly(path, m, object, in.templates[len(in.templates)-1])
	}
	in.instances = append(in.instances, new(api.TemplateInstance))
	return decodeStrictly(path, m, object, in.instances[len(in.instances)-1])
}

var (
	pathSteps = regexp.MustCompile(`[^.\[\]]+`)
	misfit    = regexp.MustCompile(`cannot unmarshal (\w+).* field \w*\.(\S+) of type (\S+)`)
)

func decodeStrictly(path string, m files.Manifest, object string, into any) error {
	// YAML reads a bare off as false, and the API server would refuse it too.
	if gjson.Get(object, "spec.sync.mode").Type == gjson.False {
		return &document.Error{File: path, Line: m.Line("spec", "sync", "mode"), Field: "spec.sync.mode", Message: `write "off" in quotes; without them YAML reads it as false`}
	}
	unknown, err := strictjson.UnmarshalStrict([]byte(object), into)
	if err != nil {
		fault := &document.Error{File: path, Line: m.Line(), Message: err.Error()}
		if match := misfit.FindStringSubmatch(err.Error()); match != nil {
			fault.Line, fault.Field, fault.Message = m.Line(strings.Split(match[2], ".")...), match[2], "it cannot be of type "+match[1]
			if match[3] == "string" {
				fault.Message = "it must be a string; put a number or a boolean in quotes"
			}
		}
		return fault
	}
	for i, err := range unknown {
		if field, ok := errors.AsType[strictjson.FieldError](err); ok {
			unknown[i] = &document.Error{File: path, Line: m.Line(pathSteps.FindAllString(field.FieldPath(), -1)...), Message: err.Error()}
		}
	}
	return errors.Join(unknown...)
}

// clusterKinds are the built-in kinds that have no namespace, by group.
var clusterKinds = map[string]string{
	"":                             "ComponentStatus Namespace Node PersistentVolume",
	"admissionregistration.k8s.io": "MutatingAdmissionPolicy MutatingAdmissionPolicyBinding MutatingWebhookConfiguration ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration",
	"apiextensions.k8s.io":         "CustomResourceDefinition",
	"apiregistration.k8s.io":       "APIService",
	"certificates.k8s.io":          "CertificateSigningRequest ClusterTrustBundle",
	"flowcontrol.apiserver.k8s.io": "FlowSchema PriorityLevelConfiguration",
	"networking.k8s.io":            "IPAddress IngressClass ServiceCIDR",
	"node.k8s.io":                  "RuntimeClass",
	"rbac.authorization.k8s.io":    "ClusterRole ClusterRoleBinding",
	"resource.k8s.io":              "DeviceClass DeviceTaintRule ResourceSlice",
	"scheduling.k8s.io":            "PriorityClass",
	"storage.k8s.io":               "CSIDriver CSINode StorageClass VolumeAttachment VolumeAttributesClass",
	"storagemigration.k8s.io":      "StorageVersionMigration",
}

// ResourceFor takes a kind to be namespaced unless it is known not to be. It never fails.
func (in *inputs) ResourceFor(_ context.Context, apiVersion, kind string) (kube.Resource, error) {
	r := kube.Resource{APIVersion: apiVersion, Kind: kind}
	if defined, ok := in.defined[keyOf(r)]; ok {
		r.Plural, r.Namespaced = defined.Plural, defined.Namespaced
		return r, nil
	}
	described := in.schemas.Describe(apiVersion, kind)
	r.Plural = described.Plural
	r.Namespaced = !described.ClusterScoped && !slices.Contains(strings.Fields(clusterKinds[r.Group()]), kind)
	return r, nil
}

func (in *inputs) Get(_ context.Context, ref kube.Ref) ([]byte, error) {
	object, ok := in.objects[keyOf(ref.Resource)][ref.Namespace+"/"+ref.Name]
	if !ok {
		err := apierrors.NewNotFound(runtimeschema.GroupResource{Group: ref.Group(), Resource: ref.Plural}, ref.Name)
		err.ErrStatus.Message = ref.String() + " is not among the inputs"
		return nil, err
	}
	return object, nil
}

func (in *inputs) List(_ context.Context, sel kube.Selection, each func([]byte) error) error {
	selector, err := labels.Parse(sel.LabelSelector)
	if err != nil {
		return err
	}
	objects := in.objects[keyOf(sel.Resource)]
	for _, key := range slices.Sorted(maps.Keys(objects)) {
		if (sel.Namespace == "" || strings.HasPrefix(key, sel.Namespace+"/")) && selector.Matches(plan.Labels(objects[key])) {
			if err := each(objects[key]); err != nil {
				return err
			}
		}
	}
	return nil
}
