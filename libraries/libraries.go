// Package libraries holds the template libraries that come with Platen.
//
// Each is a folder under bundled/, which the Helm chart reads too:
//
//	library.yaml        its place in the merge order, its watches, maps, files and settings
//	haproxy.cfg.tmpl    the main template, in base alone
//	snippets/NAME.tmpl  the snippet NAME
//	tests/*.yaml        validationTests, by name
package libraries

import (
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/platen-ingress/platen/internal/document"
	"github.com/platen-ingress/platen/internal/spelling"
	"github.com/platen-ingress/platen/merge"
)

// Revision is the revision by which a libraryRefs entry names a bundled library.
const Revision = "bundled"

// ErrUnknown is wrapped by the error for a name that no bundled library has.
var ErrUnknown = errors.New("no such bundled library")

//go:embed bundled
var bundled embed.FS

const root = "bundled"

// manifest is the content of library.yaml.
type manifest struct {
	Order       int    `json:"order"`
	Description string `json:"description"`
	// Needs names the libraries whose snippets this one uses.
	Needs            []string               `json:"needs"`
	WatchedResources map[string]merge.Watch `json:"watchedResources"`
	// StatusWrites names the watches whose status the library patches, for the chart's RBAC.
	StatusWrites []string `json:"statusWrites"`
	// Requires gives the "requires" list of each snippet that has one.
	Requires map[string][]string `json:"requires"`
	Spec     merge.LibrarySpec   `json:"spec"`
}

func readManifest(name string) (*manifest, error) {
	file := root + "/" + name + "/library.yaml"
	data, err := bundled.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("%w: %q%s", ErrUnknown, name, spelling.Hint(name, slices.Values(folders())))
	}
	var m manifest
	if err := document.Unmarshal(file, data, &m); err != nil {
		return nil, err
	}
	return &m, nil
}

func folders() []string {
	entries, _ := bundled.ReadDir(root) // the compiler has seen the folder
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names
}

// Names returns the names of the bundled libraries, in the order in which they are merged.
func Names() []string {
	names := folders()
	order := map[string]int{}
	for _, name := range names {
		// A broken manifest is reported by Library.
		if m, err := readManifest(name); err == nil {
			order[name] = m.Order
		}
	}
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(order[a], order[b]) })
	return names
}

// Library returns a bundled library, with [Revision] as its revision. The result is the caller's own.
func Library(name string) (*merge.Library, error) {
	m, err := readManifest(name)
	if err != nil {
		return nil, err
	}
	spec := m.Spec
	spec.Revision = Revision
	spec.TemplateSnippets = map[string]merge.Snippet{}
	spec.ValidationTests = map[string]merge.ValidationTest{}

	folder := path.Join(root, name)
	err = fs.WalkDir(bundled, folder, func(file string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := bundled.ReadFile(file)
		if err != nil {
			return err
		}
		switch dir, base := path.Split(strings.TrimPrefix(file, folder+"/")); {
		case base == "haproxy.cfg.tmpl":
			spec.HAProxyConfig.Template = string(data)
		case dir == "snippets/":
			snippet := strings.TrimSuffix(base, ".tmpl")
			spec.TemplateSnippets[snippet] = merge.Snippet{Template: string(data), Requires: m.Requires[snippet]}
		case dir == "tests/":
			var tests map[string]merge.ValidationTest
			if err := document.Unmarshal(file, data, &tests); err != nil {
				return err
			}
			maps.Copy(spec.ValidationTests, tests)
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("library %s: %w", name, err)
	}
	return &merge.Library{Metadata: merge.Metadata{Name: name}, Spec: spec}, nil
}

// Watches returns the watchedResources that a config needs for the named libraries. It fails if
// one of them needs a library that is not named.
func Watches(names ...string) (map[string]merge.Watch, error) {
	watches := map[string]merge.Watch{}
	for _, name := range names {
		m, err := readManifest(name)
		if err != nil {
			return nil, err
		}
		for _, needed := range m.Needs {
			if !slices.Contains(names, needed) {
				return nil, fmt.Errorf("the bundled library %s needs the library %s too", name, needed)
			}
		}
		maps.Copy(watches, m.WatchedResources)
	}
	return watches, nil
}

// Options adjusts the default config.
type Options struct {
	// Class is the IngressClass and GatewayClass to serve. Empty means every class.
	Class string
}

// Default returns the config that is used when the user gives none. It refers to every bundled
// library, so it is still to be assembled with them.
func Default(options Options) (*merge.Config, error) {
	names := Names()
	watches, err := Watches(names...)
	if err != nil {
		return nil, err
	}
	spec := merge.Spec{
		WatchedResources: watches,
		WatchedResourcesIgnoreFields: []string{
			"metadata.managedFields",
			"metadata.annotations['kubectl.kubernetes.io/last-applied-configuration']",
		},
	}
	for _, name := range names {
		spec.LibraryRefs = append(spec.LibraryRefs, merge.LibraryRef{Name: name, Revision: Revision})
	}
	if options.Class != "" {
		spec.TemplatingSettings.ExtraContext = map[string]any{
			"ingressClass": map[string]any{"name": options.Class},
			"gatewayClass": map[string]any{"name": options.Class},
		}
	}
	return &merge.Config{Metadata: merge.Metadata{Name: "platen"}, Spec: spec}, nil
}
