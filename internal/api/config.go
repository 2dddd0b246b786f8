// Package api defines the controller's custom resources: the configuration
// that users write, around the types of package merge, and the output that the
// controller publishes. The CustomResourceDefinitions in crds/ are generated
// from these types.
//
// +groupName=haproxy-haptic.org
// +versionName=v1alpha1
package api

//go:generate go run sigs.k8s.io/controller-tools/cmd/controller-gen@v0.23.0 crd paths=. output:crd:dir=crds

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platen-ingress/platen/merge"
)

// HAProxyTemplateConfig is the configuration of one controller: what it
// watches, the templates that it renders, and the HAProxy pods that it serves.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=htplcfg;haptpl,categories=platen
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.validationStatus`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.validationMessage`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type HAProxyTemplateConfig struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec merge.Spec `json:"spec"`
	// +optional
	Status ConfigStatus `json:"status,omitzero"`
}

// ConfigStatus is the verdict on a config together with its libraries.
type ConfigStatus struct {
	// The generation of the config that was judged.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// When a configuration last passed.
	LastValidated *metav1.Time `json:"lastValidated,omitempty"`
	// +kubebuilder:validation:Enum=Valid;Invalid;Unknown
	ValidationStatus string `json:"validationStatus,omitempty"`
	// The verdict in one line.
	ValidationMessage string `json:"validationMessage,omitempty"`
	// Each fault that was found.
	ValidationErrors []string `json:"validationErrors,omitempty"`
	// The one condition is Validated.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// The condition of a HAProxyTemplateConfig, and its reasons.
const (
	ConditionValidated = "Validated"

	ReasonValidationSucceeded     = "ValidationSucceeded"
	ReasonConfigInvalid           = "ConfigInvalid"
	ReasonHAProxyValidationFailed = "HAProxyValidationFailed"
	ReasonLoadGateFailed          = "LoadGateFailed"
	ReasonValidationInconclusive  = "ValidationInconclusive"
)

// HAProxyTemplateLibrary holds templates and their tests, for a
// HAProxyTemplateConfig to merge through its libraryRefs.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=htpllib,categories=platen
// +kubebuilder:printcolumn:name="Revision",type=string,JSONPath=`.spec.revision`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type HAProxyTemplateLibrary struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec merge.LibrarySpec `json:"spec"`
}
