// Package api defines the Template and TemplateInstance resources. The
// CustomResourceDefinitions in crds/ are generated from these types.
//
// +groupName=templates.v2.stakater.com
// +versionName=v2alpha1
package api

//go:generate go run sigs.k8s.io/controller-tools/cmd/controller-gen@v0.23.0 crd paths=. output:crd:dir=crds

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Template describes objects that each of its TemplateInstances gets.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Dry run",type=string,JSONPath=`.status.conditions[?(@.type=="DryRunRendered")].reason`
// +kubebuilder:printcolumn:name="Sync",type=string,JSONPath=`.spec.sync.mode`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Template struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec TemplateSpec `json:"spec"`
	// +optional
	Status TemplateStatus `json:"status,omitzero"`
}

// TemplateSpec has exactly one of gotemplate and helm.
//
// +kubebuilder:validation:XValidation:rule="has(self.gotemplate) != has(self.helm)",message="give exactly one of gotemplate and helm"
type TemplateSpec struct {
	// A Go text/template, with Sprig, that prints manifests.
	GoTemplate string `json:"gotemplate,omitempty"`
	// A Helm chart to render.
	Helm *Helm `json:"helm,omitempty"`
	// +listType=map
	// +listMapKey=name
	Parameters []Parameter `json:"parameters,omitempty"`
	// The namespaces that may have instances. If absent, only the Template's own.
	TargetNamespaces *TargetNamespaces `json:"targetNamespaces,omitempty"`
	// +optional
	Sync Sync `json:"sync,omitzero"`
	// Fields of the rendered objects to show in each instance's status.
	// +kubebuilder:validation:MaxItems=50
	Outputs []Output `json:"outputs,omitempty"`
}

// Parameter declares a key of .parameters.
type Parameter struct {
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`
	// The default.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	Value json.RawMessage `json:"value,omitempty"`
	// A value must be of this type or convert to it. If absent, any value is taken as it is.
	// +kubebuilder:validation:Enum=string;number;bool;array;object
	Type string `json:"type,omitempty"`
	// Each instance must give a value, and the default is ignored.
	Required bool `json:"required,omitempty"`
	// No instance may give a value.
	DisableOverride bool `json:"disableOverride,omitempty"`
	// Show the value in the instance's status, unless it came from a Secret.
	ExposeInStatus bool `json:"exposeInStatus,omitempty"`
}

// TargetNamespaces has one of explicit and selector.
type TargetNamespaces struct {
	Explicit *ExplicitNamespaces `json:"explicit,omitempty"`
	// Selects namespaces by their labels.
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
}

// ExplicitNamespaces admits what allow names, or everything if it is absent, less what deny names.
type ExplicitNamespaces struct {
	Allow *NamespaceList `json:"allow,omitempty"`
	Deny  *NamespaceList `json:"deny,omitempty"`
}

// NamespaceList names namespaces.
type NamespaceList struct {
	// Names, or "*" for all.
	Literal []string `json:"literal,omitempty"`
}

// SyncMode says what happens after the first clean apply.
//
// +kubebuilder:validation:Enum="off";revert;strict
type SyncMode string

// The sync modes.
const (
	SyncOff    SyncMode = "off"
	SyncRevert SyncMode = "revert"
	SyncStrict SyncMode = "strict"
)

// Sync says how rendered objects are kept.
type Sync struct {
	// With off (the default) objects are applied once. With revert they follow every
	// change, and drift is undone. With strict a webhook refuses drift as well.
	Mode SyncMode `json:"mode,omitempty"`
	// Paths at which a difference is not drift, such as spec.replicas or spec.ports[*].nodePort.
	IgnoreFields []string `json:"ignoreFields,omitempty"`
}

// Active reports whether instances follow changes.
func (s Sync) Active() bool { return s.Mode == SyncRevert || s.Mode == SyncStrict }

// Output copies fields of rendered objects to status.outputs.FIELD.KEY.
type Output struct {
	Name string `json:"name"`
	// One object, or with forEach one for each element.
	From *OutputObject `json:"from,omitempty"`
	// Every rendered object of a kind.
	FromAll *OutputKind `json:"fromAll,omitempty"`
	// An array of objects: written out, the name of a parameter, or a template that prints one.
	// Templates in from and keyTemplate see an element's keys, and .__index.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	ForEach json.RawMessage `json:"forEach,omitempty"`
	// A template for the key. Required with forEach.
	KeyTemplate string `json:"keyTemplate,omitempty"`
	// +kubebuilder:validation:MinItems=1
	Fields []OutputField `json:"fields"`
}

// OutputKind selects rendered objects.
type OutputKind struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	// A template. In from it defaults to the instance's namespace, and in fromAll to any.
	Namespace string `json:"namespace,omitempty"`
}

// OutputObject names a rendered object.
type OutputObject struct {
	OutputKind `json:",inline"`
	// A template.
	Name string `json:"name"`
}

// OutputField is one value to copy.
type OutputField struct {
	// Unique within the Template.
	Name string `json:"name"`
	// A JSONPath in braces, such as {.spec.clusterIP}.
	JSONPath string `json:"jsonPath"`
}

// Helm names a chart and makes its values.
type Helm struct {
	Chart Chart `json:"chart"`
	// Defaults to the instance's name.
	// +kubebuilder:validation:MaxLength=53
	ReleaseName string `json:"releaseName,omitempty"`
	// The major version of Helm that the chart is told of. Defaults to v3.
	// +kubebuilder:validation:Enum=v3;v4
	Version string `json:"version,omitempty"`
	// A template like gotemplate that prints a YAML map, which is merged over the chart's values.
	ValuesTemplate string `json:"valuesTemplate,omitempty"`
}

// Chart says where a chart is.
type Chart struct {
	Repository Repository `json:"repository"`
}

// Repository names one version of a chart in a repository.
type Repository struct {
	// An http, https or oci URL.
	URL string `json:"url"`
	// The chart's name.
	Name string `json:"name"`
	// An exact semantic version.
	Version string          `json:"version"`
	Auth    *RepositoryAuth `json:"auth,omitempty"`
}

// RepositoryAuth names credentials.
type RepositoryAuth struct {
	// A Secret beside the Template, with username and password, token, or .dockerconfigjson.
	SecretRef LocalReference `json:"secretRef"`
}

// LocalReference names an object in the same namespace.
type LocalReference struct {
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`
}

// TemplateStatus is the verdict on a Template.
type TemplateStatus struct {
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Valid, Invalid (the spec is wrong) or Error (the chart cannot be had or rendered).
	Phase string `json:"phase,omitempty"`
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}
