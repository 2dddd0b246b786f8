package schema

import (
	"archive/zip"
	_ "embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"sync"
)

//go:generate go run ./internal/generate -kubernetes v1.37.2 -gateway-api v1.6.3 -o embedded.zip

// archive has one Schema, as JSON, for each resource. An entry is named
// APIVERSION/PLURAL, and its comment is "KIND SCOPE". The schemas are derived
// from those of Kubernetes and the Gateway API, both under Apache-2.0.
//
//go:embed embedded.zip
var archive string

// Embedded returns a new Set with the built-in schemas: Ingress, IngressClass,
// Service, EndpointSlice, Endpoints, Secret, ConfigMap, Namespace, Pod, and the
// Gateway API's kinds with their experimental fields. Each is unpacked on first use.
func Embedded() *Set { return embedded().Clone() }

var embedded = sync.OnceValue(func() *Set {
	files, err := zip.NewReader(strings.NewReader(archive), int64(len(archive)))
	mustBeIntact(err)
	set := &Set{}
	for _, file := range files.File {
		kind, scope, _ := strings.Cut(file.Comment, " ")
		set.put(&Resource{
			APIVersion: path.Dir(file.Name), Kind: kind, Plural: path.Base(file.Name), ClusterScoped: scope == "Cluster",
			schema: sync.OnceValue(func() (s *Schema) {
				data, err := fs.ReadFile(files, file.Name)
				mustBeIntact(err)
				mustBeIntact(json.Unmarshal(data, &s))
				return s
			}),
		})
	}
	return set
})

// objectMeta returns the schema of every object's metadata.
func objectMeta() *Schema {
	return embedded().ByKind("v1", "Namespace").Schema().Properties["metadata"]
}

func mustBeIntact(err error) {
	if err != nil {
		panic(fmt.Errorf("schema: embedded.zip is damaged: %w", err))
	}
}
