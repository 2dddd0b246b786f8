package merge

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/platen-ingress/platen/internal/fieldpath"
	"github.com/platen-ingress/platen/internal/value"
	"github.com/platen-ingress/platen/k8sstore"
	"github.com/platen-ingress/platen/k8sstore/schema"
)

// Candidates returns the API versions that w accepts, best first.
func (w Watch) Candidates() []string {
	if w.APIVersion != "" {
		return []string{w.APIVersion}
	}
	return w.APIVersions
}

// StoreOptions returns the options of the store for a watch. KeysOnly is left
// to whoever can read bodies on demand.
func (s *Spec) StoreOptions(alias string) k8sstore.Options {
	w := s.WatchedResources[alias]
	return k8sstore.Options{
		IndexBy:           w.IndexBy,
		LabelSelector:     w.LabelSelector,
		FieldSelector:     w.FieldSelector,
		Namespaces:        w.Namespaces,
		NamespacesSetting: w.NamespacesSetting,
		IgnoreFields:      slices.Concat(s.WatchedResourcesIgnoreFields, w.IgnoreFields),
	}
}

// Served says whether a cluster has a resource type, and gives its schema if
// one is known. An error means that it could not find out.
type Served func(apiVersion, resources string) (s *schema.Schema, served bool, err error)

// ErrNotServed is wrapped by the error for a required watch that has no version served.
var ErrNotServed = errors.New("not served")

// Resolution is a Spec fitted to one cluster.
type Resolution struct {
	// Spec has only the watches that are served, each with APIVersion set.
	Spec *Spec `json:"-"`
	// Schemas has the schema of each watch that has one, by alias.
	Schemas map[string]*schema.Schema `json:"-"`
	// DroppedWatches are the aliases of the optional watches that are not served.
	DroppedWatches []string `json:"droppedWatches,omitempty"`
	// StrippedSnippets and StrippedTests give the reason for each name removed.
	StrippedSnippets map[string]string `json:"strippedSnippets,omitempty"`
	StrippedTests    map[string]string `json:"strippedTests,omitempty"`
}

// Resolve picks the first served version of each watch in an assembled spec. It
// drops the optional watches that have none, with the snippets and tests that
// require them, and the tests whose requiresFields the schemas lack. The _global
// test always stays, without its fixtures for the dropped watches.
func Resolve(spec *Spec, served Served) (*Resolution, error) {
	if spec == nil || served == nil {
		return nil, errors.New("resolving needs a spec, and a function that says what is served")
	}
	resolved := *spec
	resolved.WatchedResources = map[string]Watch{}
	r := &Resolution{
		Spec:             &resolved,
		Schemas:          map[string]*schema.Schema{},
		StrippedSnippets: map[string]string{},
		StrippedTests:    map[string]string{},
	}
	var errs []error
	for _, alias := range value.SortedKeys(spec.WatchedResources) {
		if err := r.resolveWatch(alias, spec.WatchedResources[alias], served); err != nil {
			errs = append(errs, fmt.Errorf("watchedResources.%s: %w", alias, err))
		}
	}
	if len(errs) > 0 {
		return nil, errors.Join(errs...)
	}

	resolved.TemplateSnippets = strip(spec.TemplateSnippets, r.StrippedSnippets, func(_ string, s Snippet) string {
		return r.unmet(s.Requires, nil)
	})
	resolved.ValidationTests = strip(spec.ValidationTests, r.StrippedTests, func(name string, t ValidationTest) string {
		if name == GlobalTest {
			return ""
		}
		return r.unmet(t.Requires, t.RequiresFields)
	})
	if shared, ok := resolved.ValidationTests[GlobalTest]; ok {
		shared.Fixtures = maps.Clone(shared.Fixtures)
		for _, alias := range r.DroppedWatches {
			delete(shared.Fixtures, alias)
		}
		resolved.ValidationTests[GlobalTest] = shared
	}
	return r, nil
}

func (r *Resolution) resolveWatch(alias string, w Watch, served Served) error {
	for _, version := range w.Candidates() {
		s, ok, err := served(version, w.Resources)
		if err != nil {
			return fmt.Errorf("looking up %s in %s: %w", w.Resources, version, err)
		}
		if ok {
			w.APIVersion, w.APIVersions = version, nil
			r.Spec.WatchedResources[alias] = w
			if s != nil {
				r.Schemas[alias] = s
			}
			return nil
		}
	}
	if !w.Optional {
		return fmt.Errorf("%s is %w in %s; install its CRD or make the watch optional",
			w.Resources, ErrNotServed, strings.Join(w.Candidates(), " or "))
	}
	r.DroppedWatches = append(r.DroppedWatches, alias)
	return nil
}

// CheckPaths returns a fault for each indexBy path or fieldSelector that the
// watch's schema rules out, which leaves its store empty. These are warnings: a
// field may come with a later version of the schema. origin is the config's.
func (r *Resolution) CheckPaths(origin Origin) (faults []error) {
	config := source{"the config", ConfigKind, origin, r.Spec, &faults}
	for _, alias := range value.SortedKeys(r.Schemas) {
		check := func(field, text string) {
			path, _ := fieldpath.Parse(text) // Assemble has reported a bad one
			if err := r.Schemas[alias].CheckPath(path.Keys()); err != nil {
				config.fail("spec.watchedResources."+alias+"."+field, "matches no object, since %v", err)
			}
		}
		w := r.Spec.WatchedResources[alias]
		for i, path := range w.IndexBy {
			check(fmt.Sprintf("indexBy[%d]", i), path)
		}
		if i := fieldpath.IndexOutside(w.FieldSelector, "!="); i >= 0 {
			check("fieldSelector", w.FieldSelector[:i])
		}
	}
	return faults
}

// strip returns the entries for which reason is empty, and notes the others in stripped.
func strip[T any](entries map[string]T, stripped map[string]string, reason func(name string, entry T) string) map[string]T {
	kept := make(map[string]T, len(entries))
	for name, entry := range entries {
		if why := reason(name, entry); why != "" {
			stripped[name] = why
		} else {
			kept[name] = entry
		}
	}
	return kept
}

// unmet describes the first requirement that the cluster does not meet, if any.
func (r *Resolution) unmet(aliases, fields []string) string {
	for _, required := range slices.Concat(aliases, fields) {
		alias, path := required, ""
		if !slices.Contains(aliases, required) {
			alias, path, _ = strings.Cut(required, ".")
		}
		if slices.Contains(r.DroppedWatches, alias) {
			return fmt.Sprintf("requires %s, which is not served", alias)
		}
		if s := r.Schemas[alias]; s != nil && path != "" && !s.HasField(path) {
			return fmt.Sprintf("requires the field %s, which %s lacks", required, r.Spec.WatchedResources[alias].APIVersion)
		}
	}
	return ""
}
