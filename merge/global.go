package merge

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/platen-ingress/platen/internal/value"
)

// tests unites the tests of every source. Only _global may repeat.
func (m *merger) tests() map[string]ValidationTest {
	merged, owners := map[string]ValidationTest{}, map[string]*source{}
	g := global{owners: map[string]*source{}}
	for _, s := range m.sources {
		for _, name := range value.SortedKeys(s.spec.ValidationTests) {
			test := s.spec.ValidationTests[name]
			if name == GlobalTest {
				g.add(s, test)
				test = g.test
			} else if owner := owners[name]; owner != nil {
				s.fail("spec.validationTests."+name, "defined by both %s and %s; a test cannot be replaced", owner, s)
			}
			merged[name], owners[name] = test, s
		}
	}
	return merged
}

// global accumulates the _global entries of all sources.
type global struct {
	test   ValidationTest
	owners map[string]*source // who first set each single-valued field
}

func (g *global) add(s *source, next ValidationTest) {
	t := &g.test
	t.Description = cmp.Or(t.Description, next.Description)
	t.Assertions = append(t.Assertions, next.Assertions...)
	t.HTTPResources = append(t.HTTPResources, next.HTTPResources...)
	t.Requires = unite(t.Requires, next.Requires)
	t.RequiresFields = unite(t.RequiresFields, next.RequiresFields)
	for alias, objects := range next.Fixtures {
		if t.Fixtures == nil {
			t.Fixtures = map[string][]map[string]any{}
		}
		t.Fixtures[alias] = append(t.Fixtures[alias], objects...)
	}
	if next.MinHAProxyVersion != "" {
		t.MinHAProxyVersion = agree(g, s, "minHAProxyVersion", t.MinHAProxyVersion, next.MinHAProxyVersion)
	}
	if next.CurrentConfig != "" {
		t.CurrentConfig = agree(g, s, "currentConfig", t.CurrentConfig, next.CurrentConfig)
	}
	t.CurrentServers = agreeByKey(g, s, "currentServers", t.CurrentServers, next.CurrentServers)
	t.CurrentFiles = agreeByKey(g, s, "currentFiles", t.CurrentFiles, next.CurrentFiles)
	t.ExtraContext = agreeByKey(g, s, "extraContext", t.ExtraContext, next.ExtraContext)
}

// agree returns next, and reports it if an earlier source set another value.
func agree[T any](g *global, s *source, field string, earlier, next T) T {
	if owner := g.owners[field]; owner == nil {
		g.owners[field] = s
	} else if !reflect.DeepEqual(earlier, next) {
		s.fail("spec.validationTests._global."+field, "%s and %s give different values", owner, s)
		return earlier
	}
	return next
}

func agreeByKey[T any](g *global, s *source, field string, merged, next map[string]T) map[string]T {
	for _, key := range value.SortedKeys(next) {
		if merged == nil {
			merged = map[string]T{}
		}
		merged[key] = agree(g, s, field+"."+key, merged[key], next[key])
	}
	return merged
}

func unite(names, more []string) []string {
	for _, name := range more {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}
