package schema

import (
	"maps"
	"strings"

	"github.com/platen-ingress/platen/internal/spelling"
)

// Resource is one version of a resource type.
type Resource struct {
	APIVersion, Kind, Plural string
	ClusterScoped            bool

	schema func() *Schema
}

// Schema returns the resource's schema: the same pointer every time, and nil for
// a nil Resource or a CRD that has no schema.
func (r *Resource) Schema() *Schema {
	if r == nil || r.schema == nil {
		return nil
	}
	return r.schema()
}

// Set is a collection of resources. The zero value is empty. Lookups are safe
// for concurrent use while nothing is being added.
type Set struct {
	byPlural, byKind map[typeName]*Resource
}

// A typeName qualifies a plural or a kind by an API version or, to stand for
// any of its versions, by a group and a slash.
type typeName struct{ within, name string }

func anyVersion(apiVersion string) string { return Group(apiVersion) + "/" }

// put adds r, replacing the resource of the same version and kind.
func (s *Set) put(r *Resource) {
	if s.byPlural == nil {
		s.byPlural, s.byKind = map[typeName]*Resource{}, map[typeName]*Resource{}
	}
	for _, within := range []string{r.APIVersion, anyVersion(r.APIVersion)} {
		s.byPlural[typeName{within, r.Plural}] = r
		s.byKind[typeName{within, r.Kind}] = r
	}
}

// Clone returns a Set that can be added to without changing s.
func (s *Set) Clone() *Set { return &Set{maps.Clone(s.byPlural), maps.Clone(s.byKind)} }

// ByPlural returns the resource with this plural name, or nil.
func (s *Set) ByPlural(apiVersion, plural string) *Resource {
	return s.byPlural[typeName{apiVersion, plural}]
}

// ByKind returns the resource of this kind, or nil.
func (s *Set) ByKind(apiVersion, kind string) *Resource { return s.byKind[typeName{apiVersion, kind}] }

// HasOtherVersion reports whether s has this resource, but not in this version.
func (s *Set) HasOtherVersion(apiVersion, plural string) bool {
	return s.ByPlural(apiVersion, plural) == nil && s.byPlural[typeName{anyVersion(apiVersion), plural}] != nil
}

// Nearest returns the resource that an unknown one was probably meant to be, or
// nil: one with a similar plural, or with the same one in a built-in group.
func (s *Set) Nearest(apiVersion, plural string) *Resource {
	candidates := map[string]*Resource{}
	for name, r := range s.byPlural {
		if name.within != apiVersion && (r.Plural != plural || strings.Contains(Group(apiVersion), ".")) {
			continue
		}
		if other := candidates[r.Plural]; other == nil || r.APIVersion < other.APIVersion {
			candidates[r.Plural] = r
		}
	}
	return candidates[spelling.Nearest(plural, maps.Keys(candidates))]
}

// Describe is ByKind, except that for an unknown type it returns a Resource with
// no schema. Its plural and scope are those of another version of the kind or,
// failing that, the usual English plural and namespaced.
func (s *Set) Describe(apiVersion, kind string) *Resource {
	if r := s.ByKind(apiVersion, kind); r != nil {
		return r
	}
	r := &Resource{APIVersion: apiVersion, Kind: kind, Plural: pluralOf(kind)}
	if other := s.byKind[typeName{anyVersion(apiVersion), kind}]; other != nil {
		r.Plural, r.ClusterScoped = other.Plural, other.ClusterScoped
	}
	return r
}

// Group returns the group of an API version; that of "v1" is empty.
func Group(apiVersion string) string {
	return apiVersion[:max(0, strings.IndexByte(apiVersion, '/'))]
}

func pluralOf(kind string) string {
	name := strings.ToLower(kind)
	for _, ending := range []string{"s", "x", "z", "ch", "sh"} {
		if strings.HasSuffix(name, ending) {
			return name + "es"
		}
	}
	if stem, ok := strings.CutSuffix(name, "y"); ok && strings.TrimRight(stem, "aeiou") == stem {
		return stem + "ies"
	}
	return name + "s"
}
