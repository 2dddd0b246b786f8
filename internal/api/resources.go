package api

import (
	"embed"
	"io/fs"
	"time"

	"github.com/platen-ingress/platen/internal/kube"
	"github.com/platen-ingress/platen/merge"
)

// The resources that this package defines.
var (
	Configs      = resource("haproxytemplateconfigs", merge.ConfigKind, true)
	Libraries    = resource("haproxytemplatelibraries", merge.LibraryKind, false)
	Cfgs         = resource("haproxycfgs", "HAProxyCfg", true)
	MapFiles     = resource("haproxymapfiles", "HAProxyMapFile", true)
	GeneralFiles = resource("haproxygeneralfiles", "HAProxyGeneralFile", true)
	CRTListFiles = resource("haproxycrtlistfiles", "HAProxyCRTListFile", true)
)

func resource(plural, kind string, hasStatus bool) kube.Resource {
	return kube.Resource{APIVersion: merge.APIVersion, Plural: plural, Kind: kind, Namespaced: true, HasStatus: hasStatus}
}

// The names under which the controller applies objects, and the templates' status patches.
const (
	FieldManager  = "platen"
	StatusManager = "platen-status"
)

// The labels and annotations that the controller reads and writes.
const (
	LabelTemplateConfig = merge.Group + "/template-config" // on a HAProxyCfg: its config
	LabelRuntimeConfig  = merge.Group + "/runtime-config"  // on a file: its HAProxyCfg
	LabelManagedBy      = merge.Group + "/managed-by"      // on an object from k8sResources

	AnnotationOwnership  = merge.Group + "/ownership"
	AnnotationChecksum   = merge.Group + "/checksum"
	AnnotationCompressed = merge.Group + "/compressed"
	AnnotationFileKind   = merge.Group + "/file-kind"
	// AnnotationManagedKinds, on a HAProxyCfg, lists the kinds that k8sResources
	// has made, so that a new leader knows where to look for what to prune.
	AnnotationManagedKinds = merge.Group + "/managed-kinds"
)

// The controller's Events name EventSource as their source.component. While its
// cause lasts, one is renewed each EventRefresh; the API server keeps it for an hour.
const (
	EventSource  = "platen"
	EventRefresh = 20 * time.Minute
)

// CfgName returns the name of the HAProxyCfg of a config.
func CfgName(config string) string { return kube.Name(config, "-haproxycfg") }

// InvalidSuffix ends the names of the objects that show a failed render.
const InvalidSuffix = "-invalid"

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
