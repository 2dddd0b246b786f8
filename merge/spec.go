// Package merge holds Platen's configuration types, and turns a
// HAProxyTemplateConfig and its libraries into the one Spec that is rendered.
//
// The steps are [DecodeConfig] and [DecodeLibrary] (strict decoding), [Assemble]
// (merging, defaults and validation) and [Resolve] (choosing API versions and
// stripping what the cluster cannot serve). None changes its arguments. Their
// results share maps and slices with the arguments, so treat all as read-only.
//
// +groupName=haproxy-haptic.org
// +versionName=v1alpha1
package merge

// The API group, version and kinds of the configuration resources.
const (
	Group       = "haproxy-haptic.org"
	APIVersion  = Group + "/v1alpha1"
	ConfigKind  = "HAProxyTemplateConfig"
	LibraryKind = "HAProxyTemplateLibrary"
)

// Metadata identifies a Config or a Library.
type Metadata struct {
	Name        string            `json:"name,omitempty"`
	Namespace   string            `json:"namespace,omitempty"`
	UID         string            `json:"uid,omitempty"`
	Generation  int64             `json:"generation,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

// Origin says where a Config or a Library was read, so that errors can point
// there. It may be empty.
type Origin struct {
	File string
	// Lines holds the line of each field by its path, such as "spec.libraryRefs[0].name".
	Lines map[string]int
}

// Config is a HAProxyTemplateConfig.
type Config struct {
	Metadata Metadata `json:"metadata"`
	Spec     Spec     `json:"spec"`
	Origin   Origin   `json:"-"`
}

// Library is a HAProxyTemplateLibrary.
type Library struct {
	Metadata Metadata    `json:"metadata"`
	Spec     LibrarySpec `json:"spec"`
	Origin   Origin      `json:"-"`
}

// Spec says what to watch, what to render and how to deploy it.
//
// +kubebuilder:validation:XValidation:rule="has(self.podSelector)",message="podSelector is required"
// +kubebuilder:validation:XValidation:rule="has(self.watchedResources) && size(self.watchedResources) > 0",message="watchedResources needs at least one entry"
// +kubebuilder:validation:XValidation:rule="has(self.haproxyConfig) || (has(self.libraryRefs) && size(self.libraryRefs) > 0)",message="haproxyConfig or libraryRefs is required"
type Spec struct {
	// The libraries to merge, in order. This config is merged last.
	// +listType=map
	// +listMapKey=name
	LibraryRefs []LibraryRef `json:"libraryRefs,omitempty"`
	// The Secret that holds the agents' credentials.
	// +optional
	CredentialsSecretRef SecretRef `json:"credentialsSecretRef,omitzero"`
	// Picks the HAProxy pods.
	// +optional
	PodSelector PodSelector `json:"podSelector,omitzero"`
	// The resources that templates can read, by alias.
	WatchedResources map[string]Watch `json:"watchedResources,omitempty"`
	// Paths that are cut from every watched object.
	WatchedResourcesIgnoreFields []string `json:"watchedResourcesIgnoreFields,omitempty"`

	// The main template, which yields haproxy.cfg.
	// +optional
	HAProxyConfig Template `json:"haproxyConfig,omitzero"`
	// Templates that other templates render or import, by name.
	// +kubebuilder:validation:MaxProperties=4096
	TemplateSnippets map[string]Snippet `json:"templateSnippets,omitempty"`
	// HAProxy map files, by file name.
	Maps map[string]Map `json:"maps,omitempty"`
	// General files, by file name.
	Files map[string]File `json:"files,omitempty"`
	// PEM files, by name.
	SSLCertificates map[string]Template `json:"sslCertificates,omitempty"`
	// Kubernetes objects to apply, by name.
	K8sResources map[string]K8sResource `json:"k8sResources,omitempty"`
	// +optional
	TemplatingSettings TemplatingSettings `json:"templatingSettings,omitzero"`

	// Tests that must pass before this configuration is used, by name.
	ValidationTests map[string]ValidationTest `json:"validationTests,omitempty"`
	// Sidecars that check rendered files.
	// +listType=map
	// +listMapKey=name
	Validators []Validator `json:"validators,omitempty"`

	// +optional
	Logging Logging `json:"logging,omitzero"`
	// +optional
	Controller Controller `json:"controller,omitzero"`
	// +optional
	Dataplane Dataplane `json:"dataplane,omitzero"`
}

// LibrarySpec is the content of a library: templates and their tests.
type LibrarySpec struct {
	// An opaque string that must equal the revision in the config's libraryRefs.
	// +kubebuilder:validation:MinLength=1
	Revision string `json:"revision"`

	// The main template, which yields haproxy.cfg.
	// +optional
	HAProxyConfig Template `json:"haproxyConfig,omitzero"`
	// Templates that other templates render or import, by name.
	// +kubebuilder:validation:MaxProperties=4096
	TemplateSnippets map[string]Snippet `json:"templateSnippets,omitempty"`
	// HAProxy map files, by file name.
	Maps map[string]Map `json:"maps,omitempty"`
	// General files, by file name.
	Files map[string]File `json:"files,omitempty"`
	// PEM files, by name.
	SSLCertificates map[string]Template `json:"sslCertificates,omitempty"`
	// Kubernetes objects to apply, by name.
	K8sResources map[string]K8sResource `json:"k8sResources,omitempty"`
	// +optional
	TemplatingSettings TemplatingSettings `json:"templatingSettings,omitzero"`
	// Tests that must pass before this library is used, by name.
	ValidationTests map[string]ValidationTest `json:"validationTests,omitempty"`
}

// LibraryRef names a library in the config's namespace.
type LibraryRef struct {
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`
	// Must equal the library's spec.revision.
	// +kubebuilder:validation:MinLength=1
	Revision string `json:"revision"`
}

// SecretRef names a Secret in the config's namespace.
type SecretRef struct {
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`
	// Ignored.
	Namespace string `json:"namespace,omitempty"`
}

// PodSelector picks pods by their labels.
type PodSelector struct {
	// +kubebuilder:validation:MinProperties=1
	MatchLabels map[string]string `json:"matchLabels"`
}

// The values of [Watch.Store].
const (
	StoreFull     = "full"
	StoreOnDemand = "on-demand"
)

// Watch makes one resource type available to templates.
type Watch struct {
	// The group and version. Give this or apiVersions.
	APIVersion string `json:"apiVersion,omitempty"`
	// Candidates in order of preference; the first one served is used.
	APIVersions []string `json:"apiVersions,omitempty"`
	// The plural name, such as "ingresses".
	// +kubebuilder:validation:MinLength=1
	Resources string `json:"resources"`
	// If no version is served, drop the watch and whatever requires it.
	Optional bool `json:"optional,omitempty"`
	// The paths whose values are the keys of Fetch and GetSingle.
	IndexBy []string `json:"indexBy,omitempty"`
	// A Kubernetes label selector.
	LabelSelector string `json:"labelSelector,omitempty"`
	// One "path=value" condition, on any field.
	FieldSelector string `json:"fieldSelector,omitempty"`
	// The namespaces to watch; all if empty.
	Namespaces []string `json:"namespaces,omitempty"`
	// The setting to name when a template looks outside the namespaces.
	NamespacesSetting string `json:"namespacesSetting,omitempty"`
	// "full" (the default) keeps whole objects, "on-demand" reads them on use.
	// +kubebuilder:validation:Enum=full;on-demand
	Store string `json:"store,omitempty"`
	// Paths to cut, besides watchedResourcesIgnoreFields.
	IgnoreFields []string `json:"ignoreFields,omitempty"`
	// Spaces out bursts of changes. Default 100ms; "0" for none.
	DebounceInterval Duration `json:"debounceInterval,omitempty"`
	// Check these objects on create and update.
	EnableValidationWebhook bool `json:"enableValidationWebhook,omitempty"`
}

// Template is a template whose output is a file.
type Template struct {
	// +kubebuilder:validation:MinLength=1
	Template       string          `json:"template"`
	PostProcessing []PostProcessor `json:"postProcessing,omitempty"`
}

// Snippet is a template that other templates render or import.
type Snippet struct {
	// +kubebuilder:validation:MinLength=1
	Template string `json:"template"`
	// Aliases of watches without which this snippet is dropped.
	Requires []string `json:"requires,omitempty"`
	// Refused: rendering is incremental without hints.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Incremental map[string]any `json:"incremental,omitzero"`
}

// Map is the template of an HAProxy map file.
type Map struct {
	// +kubebuilder:validation:MinLength=1
	Template       string          `json:"template"`
	PostProcessing []PostProcessor `json:"postProcessing,omitempty"`
	// Whether the position of entries matters. Default true.
	Ordered *bool `json:"ordered,omitempty"`
}

// IsOrdered returns Ordered, or its default.
func (m Map) IsOrdered() bool { return m.Ordered == nil || *m.Ordered }

// File is the template of a general file.
type File struct {
	// +kubebuilder:validation:MinLength=1
	Template       string          `json:"template"`
	PostProcessing []PostProcessor `json:"postProcessing,omitempty"`
	// Whether a change to this file reloads HAProxy. Default true.
	ReloadOnPush *bool `json:"reloadOnPush,omitempty"`
}

// Reloads returns ReloadOnPush, or its default.
func (f File) Reloads() bool { return f.ReloadOnPush == nil || *f.ReloadOnPush }

// K8sResource is a template that yields Kubernetes objects as YAML.
type K8sResource struct {
	// +kubebuilder:validation:MinLength=1
	Template       string          `json:"template"`
	PostProcessing []PostProcessor `json:"postProcessing,omitempty"`
	// Dotted paths whose rendered value is used only at creation.
	CreateOnlyFields []string `json:"createOnlyFields,omitempty"`
}

// The values of [PostProcessor.Type].
const (
	PostRegexReplace = "regex_replace"
	PostTemplate     = "template"
)

// PostProcessor rewrites the output of a template.
type PostProcessor struct {
	// +kubebuilder:validation:Enum=regex_replace;template
	Type string `json:"type"`
	// "pattern" and "replace" for regex_replace; "source" for template.
	Params map[string]string `json:"params"`
}

// TemplatingSettings holds the values that templates can read.
type TemplatingSettings struct {
	// +kubebuilder:validation:Enum=scriggo
	Engine string `json:"engine,omitempty"`
	// Free-form values, seen by templates as extraContext.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	ExtraContext map[string]any `json:"extraContext,omitempty"`
	// What validationTests see in place of the config's own extraContext. In an
	// assembled Spec it is already laid over the libraries' extraContext.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	TestExtraContext map[string]any `json:"testExtraContext,omitempty"`
}
