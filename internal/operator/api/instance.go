package api

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// TemplateInstance asks for the objects of a Template.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Template",type=string,JSONPath=`.spec.templateRef.name`
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type TemplateInstance struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec InstanceSpec `json:"spec"`
	// +optional
	Status InstanceStatus `json:"status,omitzero"`
}

// Template returns the name of the instance's Template.
func (i *TemplateInstance) Template() types.NamespacedName {
	return types.NamespacedName{Namespace: cmp.Or(i.Spec.TemplateRef.Namespace, i.Namespace), Name: i.Spec.TemplateRef.Name}
}

// Holds reports whether the instance has been admitted to the Template that it names.
func (i *TemplateInstance) Holds() bool {
	resolved := i.Status.ResolvedTemplateRef
	return resolved != nil && i.Template() == types.NamespacedName{Namespace: resolved.Namespace, Name: resolved.Name}
}

// InstanceSpec names a Template and gives its parameters.
type InstanceSpec struct {
	TemplateRef TemplateReference `json:"templateRef"`
	// A ServiceAccount beside the instance, as which every read and write is made.
	ServiceAccountRef *LocalReference `json:"serviceAccountRef,omitempty"`
	// +listType=map
	// +listMapKey=name
	Parameters []Override `json:"parameters,omitempty"`
}

// TemplateReference names a Template.
type TemplateReference struct {
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`
	// Defaults to the instance's namespace.
	Namespace string `json:"namespace,omitempty"`
}

// Override gives a parameter its value, by exactly one of value and valueFrom.
type Override struct {
	Name      string     `json:"name"`
	Value     *string    `json:"value,omitempty"`
	ValueFrom *ValueFrom `json:"valueFrom,omitempty"`
	// Used if what valueFrom names is missing or may not be read.
	DefaultValue string `json:"defaultValue,omitempty"`
}

// ValueFrom has exactly one source.
type ValueFrom struct {
	SecretKeyRef    *KeyReference   `json:"secretKeyRef,omitempty"`
	ConfigMapKeyRef *KeyReference   `json:"configMapKeyRef,omitempty"`
	ObjectFieldRef  *FieldReference `json:"objectFieldRef,omitempty"`
}

// KeyReference names a key of a Secret or a ConfigMap.
type KeyReference struct {
	Name string `json:"name"`
	Key  string `json:"key"`
	// Defaults to the instance's namespace.
	Namespace string `json:"namespace,omitempty"`
}

// FieldReference selects values in one object or, with no name, in a list.
type FieldReference struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	// A JSONPath with a leading dot and no braces. For a list it starts with .items.
	JSONPath string `json:"jsonPath"`
	Name     string `json:"name,omitempty"`
	// Needed with a name, if the kind is namespaced. A list without it spans all namespaces.
	Namespace string `json:"namespace,omitempty"`
	// Lists in the namespaces with these labels.
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitempty"`
}

// InstanceStatus says what an instance has led to.
type InstanceStatus struct {
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Ready or Failed.
	Phase string `json:"phase,omitempty"`
	// +listType=map
	// +listMapKey=type
	Conditions          []metav1.Condition  `json:"conditions,omitempty"`
	ResolvedTemplateRef *ResolvedTemplate   `json:"resolvedTemplateRef,omitempty"`
	ResolvedParameters  []ResolvedParameter `json:"resolvedParameters,omitempty"`
	// The first 500 of the instance's objects.
	// +kubebuilder:validation:MaxItems=500
	RenderedResources []RenderedResource `json:"renderedResources,omitempty"`
	// Where the instance may have objects. It is written before they are.
	TrackedGVKs []TrackedKind `json:"trackedGVKs,omitempty"`
	// The first 100 namespaces that the parameters' selectors match.
	// +kubebuilder:validation:MaxItems=100
	MatchedNamespaces []string `json:"matchedNamespaces,omitempty"`
	// The Template's outputs, by field and key.
	Outputs map[string]map[string]string `json:"outputs,omitempty"`
	// When the outputs last changed.
	OutputsObservedAt *metav1.Time `json:"outputsObservedAt,omitempty"`
	// When all objects were first applied.
	FirstAppliedAt *metav1.Time `json:"firstAppliedAt,omitempty"`
}

// ResolvedTemplate is the Template that was last used.
type ResolvedTemplate struct {
	Name       string `json:"name"`
	Namespace  string `json:"namespace"`
	Generation int64  `json:"generation"`
}

// ResolvedParameter says where a parameter's value came from.
type ResolvedParameter struct {
	Name      string     `json:"name"`
	ValueFrom *ValueFrom `json:"valueFrom,omitempty"`
	// Only with exposeInStatus, and never from a Secret. An array or an object is given as JSON.
	Value *string `json:"value,omitempty"`
	// The instance's defaultValue stood in.
	UsedDefault bool `json:"usedDefault,omitempty"`
	// AccessDenied, SourceNotFound or ResolutionFailed.
	FallbackReason string `json:"fallbackReason,omitempty"`
}

// RenderedResource is one of an instance's objects.
type RenderedResource struct {
	APIVersion         string `json:"apiVersion"`
	Kind               string `json:"kind"`
	Name               string `json:"name"`
	Namespace          string `json:"namespace,omitempty"`
	UID                string `json:"uid,omitempty"`
	ObservedGeneration int64  `json:"observedGeneration,omitempty"`
	// Empty, or Failed if the last apply or delete was.
	Status string `json:"status,omitempty"`
}

// TrackedKind is a kind of which an instance may have objects.
type TrackedKind struct {
	Group   string `json:"group,omitempty"`
	Version string `json:"version"`
	Kind    string `json:"kind"`
	// Where they are. Absent means anywhere.
	Namespaces []string `json:"namespaces,omitempty"`
}
