package api

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// HAProxyCfg shows the haproxy.cfg that the controller rendered, with password
// hashes masked, and how far it has been deployed. Editing it has no effect.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=haproxycfgs,shortName=hpcfg,categories=platen
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Validated",type=string,JSONPath=`.status.conditions[?(@.type=="ConfigValidated")].status`
// +kubebuilder:printcolumn:name="Checksum",type=string,priority=1,JSONPath=`.spec.checksum`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type HAProxyCfg struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec CfgSpec `json:"spec"`
	// +optional
	Status CfgStatus `json:"status,omitzero"`
}

// Stored describes a published file, apart from its content.
type Stored struct {
	// Where HAProxy finds the file.
	Path string `json:"path"`
	// "sha256:" and the hash of the plain text.
	Checksum string `json:"checksum"`
	// The content is compressed with zstd, then encoded as base64.
	Compressed bool `json:"compressed,omitempty"`
}

// CfgSpec is the rendered haproxy.cfg.
type CfgSpec struct {
	Stored  `json:",inline"`
	Content string `json:"content"`
}

// OutputStatus says where a published file is deployed.
type OutputStatus struct {
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// +listType=map
	// +listMapKey=podName
	DeployedToPods []PodDeployment `json:"deployedToPods,omitempty"`
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// CfgStatus adds the files that belong with a haproxy.cfg.
type CfgStatus struct {
	OutputStatus `json:",inline"`
	// The complete set of files. It is written after the files themselves.
	AuxiliaryFiles *AuxiliaryFiles `json:"auxiliaryFiles,omitempty"`
	// Why this output was not deployed; only where the name ends in "-invalid".
	ValidationError string `json:"validationError,omitempty"`
}

// The conditions of a HAProxyCfg, and their reasons. The first has the render gate's result as its reason.
const (
	ConditionConfigValidated = "ConfigValidated"

	ConditionConfigPinned   = "ConfigPinned"
	ReasonRenderGateHolding = "RenderGateHolding"
	ReasonRenderGateOpen    = "RenderGateOpen"
)

// PodDeployment is the state of one HAProxy pod.
type PodDeployment struct {
	PodName string `json:"podName"`
	PodUID  string `json:"podUID,omitempty"`
	// Changes whenever one of the pod's containers starts again.
	PodRuntimeID string `json:"podRuntimeID,omitempty"`
	// Equals spec.checksum when the pod is up to date.
	Checksum string `json:"checksum,omitempty"`
	// How the last change reached the pod.
	// +kubebuilder:validation:Enum=runtime;file_only;reload;scheduled;noop;rejected
	Mode string `json:"mode,omitempty"`
	// Why it took that way, weightiest first.
	// +kubebuilder:validation:MaxItems=8
	Reasons []string `json:"reasons,omitempty"`
	// Cleared by a successful deployment.
	LastError         string `json:"lastError,omitempty"`
	ConsecutiveErrors int    `json:"consecutiveErrors,omitempty"`
}

// AuxiliaryFiles refers to the objects that hold the files of one render.
type AuxiliaryFiles struct {
	// A hash of all these references.
	SetID           string    `json:"setID"`
	MapFiles        []FileRef `json:"mapFiles,omitempty"`
	GeneralFiles    []FileRef `json:"generalFiles,omitempty"`
	CRTListFiles    []FileRef `json:"crtListFiles,omitempty"`
	SSLCertificates []FileRef `json:"sslCertificates,omitempty"`
	SSLCAFiles      []FileRef `json:"sslCaFiles,omitempty"`
	SecretFiles     []FileRef `json:"secretFiles,omitempty"`
}

// FileRef names the object that holds a file.
type FileRef struct {
	Kind      string `json:"kind"`
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
}

// HAProxyMapFile shows a rendered map file.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=hpmap,categories=platen
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Path",type=string,JSONPath=`.spec.path`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type HAProxyMapFile struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec MapFileSpec `json:"spec"`
	// +optional
	Status OutputStatus `json:"status,omitzero"`
}

// MapFileSpec is a rendered map file.
type MapFileSpec struct {
	Stored  `json:",inline"`
	MapName string `json:"mapName"`
	Entries string `json:"entries"`
}

// HAProxyGeneralFile shows a rendered general file, such as an error page.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=hpgf,categories=platen
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Path",type=string,JSONPath=`.spec.path`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type HAProxyGeneralFile struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec GeneralFileSpec `json:"spec"`
	// +optional
	Status OutputStatus `json:"status,omitzero"`
}

// GeneralFileSpec is a rendered general file.
type GeneralFileSpec struct {
	Stored   `json:",inline"`
	FileName string `json:"fileName"`
	Content  string `json:"content"`
}

// HAProxyCRTListFile shows a rendered list of certificates.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=hpcl,categories=platen
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Path",type=string,JSONPath=`.spec.path`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type HAProxyCRTListFile struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec CRTListFileSpec `json:"spec"`
	// +optional
	Status OutputStatus `json:"status,omitzero"`
}

// CRTListFileSpec is a rendered list of certificates.
type CRTListFileSpec struct {
	Stored   `json:",inline"`
	ListName string `json:"listName"`
	Entries  string `json:"entries"`
}
