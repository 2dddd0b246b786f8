package api

import (
	"embed"
	"io/fs"

	"github.com/platen-ingress/platen/internal/kube"
)

// The API's group and version.
const (
	Group      = "templates.v2.stakater.com"
	APIVersion = Group + "/v2alpha1"
)

// The resources that this package defines, and the built-in ones that the operator reads.
var (
	Templates = kube.Resource{APIVersion: APIVersion, Plural: "templates", Kind: "Template", Namespaced: true, HasStatus: true}
	Instances = kube.Resource{APIVersion: APIVersion, Plural: "templateinstances", Kind: "TemplateInstance", Namespaced: true, HasStatus: true}

	ConfigMaps      = kube.Resource{APIVersion: "v1", Plural: "configmaps", Kind: "ConfigMap", Namespaced: true}
	Namespaces      = kube.Resource{APIVersion: "v1", Plural: "namespaces", Kind: "Namespace", HasStatus: true}
	ServiceAccounts = kube.Resource{APIVersion: "v1", Plural: "serviceaccounts", Kind: "ServiceAccount", Namespaced: true}
)

// FieldManager is the name under which the operator writes.
const FieldManager = "platen-templates"

// The marks on rendered objects, and the finalizers.
const (
	LabelInstance          = Group + "/instance"
	LabelInstanceUID       = Group + "/instance-uid"
	LabelInstanceName      = Group + "/instance-name"
	LabelInstanceNamespace = Group + "/instance-namespace"
	// LabelEnforced is on the objects of strict Templates, so that the webhook sees no others.
	LabelEnforced = Group + "/enforced"

	AnnotationInstanceRef = Group + "/instance-ref"
	// AnnotationDigest tells a change of the manifest from drift in an ignored field.
	AnnotationDigest         = Group + "/manifest-digest"
	AnnotationDeletionPolicy = Group + "/deletion-policy"
	AnnotationHelmPolicy     = "helm.sh/resource-policy"

	TemplateFinalizer = Group + "/finalizer"
	InstanceFinalizer = Group + "/template-instance"
)

// The phases of both kinds.
const (
	PhaseValid   = "Valid"
	PhaseInvalid = "Invalid"
	PhaseError   = "Error"
	PhaseReady   = "Ready"
	PhaseFailed  = "Failed"
)

// The types of conditions, beside those of package gotemplate.
const (
	ParametersValid   = "ParametersValid"
	SourceAccessible  = "SourceAccessible"
	EnforcementActive = "EnforcementActive"
	Deleting          = "Deleting"

	TemplateResolved       = "TemplateResolved"
	TargetNamespaceAllowed = "TargetNamespaceAllowed"
	Rendered               = "Rendered"
	Applied                = "Applied"
	Ready                  = "Ready"
	Synced                 = "Synced"
	OutputsResolved        = "OutputsResolved"
	ParameterWatchesActive = "ParameterWatchesActive"
)

// The reasons of conditions.
const (
	Success                      = "Success"
	AllParametersResolved        = "AllParametersResolved"
	InvalidParameter             = "InvalidParameter"
	RepositoryReachable          = "RepositoryReachable"
	RepositoryUnreachable        = "RepositoryUnreachable"
	WebhookActive                = "WebhookActive"
	WebhookInactive              = "WebhookInactive"
	WebhookStateUnknown          = "WebhookStateUnknown"
	DeletionBlocked              = "DeletionBlocked"
	TemplateNotFound             = "TemplateNotFound"
	NamespaceNotPermitted        = "NamespaceNotPermitted"
	ParameterResolutionFailed    = "ParameterResolutionFailed"
	OverrideNotAllowed           = "OverrideNotAllowed"
	ParameterAccessDenied        = "ParameterAccessDenied"
	NamespaceSelectorMatchedZero = "NamespaceSelectorMatchedZero"
	ServiceAccountNotFound       = "ServiceAccountNotFound"
	ImpersonationNotPermitted    = "ImpersonationNotPermitted"
	TemplateExecutionFailed      = "TemplateExecutionFailed"
	ApplyFailed                  = "ApplyFailed"
	InvalidDeletionPolicy        = "InvalidDeletionPolicy"
	Reconciled                   = "Reconciled"
	DisposalFailed               = "DisposalFailed"
	SyncActive                   = "SyncActive"
	Frozen                       = "Frozen"
	OutputResolutionFailed       = "OutputResolutionFailed"
	OutputsWatchFailed           = "OutputsWatchFailed"
	WatchesActive                = "WatchesActive"
	WatchesPending               = "WatchesPending"
	WatchesInactive              = "WatchesInactive"
)

// Why a parameter's defaultValue was used.
const (
	FallbackAccessDenied     = "AccessDenied"
	FallbackSourceNotFound   = "SourceNotFound"
	FallbackResolutionFailed = "ResolutionFailed"
)

//go:embed crds/*.yaml
var crds embed.FS

// CRDs returns the CustomResourceDefinitions as one YAML stream.
func CRDs() []byte {
	var all []byte
	names, _ := fs.Glob(crds, "crds/*.yaml") // an embedded folder cannot fail
	for _, name := range names {
		manifest, _ := crds.ReadFile(name)
		all = append(all, manifest...)
	}
	return all
}
