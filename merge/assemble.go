package merge

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/platen-ingress/platen/internal/spelling"
	"github.com/platen-ingress/platen/internal/value"
)

// ErrLibraryUnavailable is wrapped by the error for a library that is missing or
// has another revision. During an upgrade that is expected, and passes.
var ErrLibraryUnavailable = errors.New("library unavailable")

// Override records that the config replaced a template of a library.
type Override struct {
	// Field is, for example, "templateSnippets.timeouts" or "haproxyConfig".
	Field   string
	Library string
}

// Assemble validates config and the libraries that its libraryRefs name, and
// merges them in that order, config last. Other libraries are ignored. The
// result has config's metadata, every default, and no libraryRefs.
func Assemble(config *Config, libraries []*Library) (*Config, []Override, error) {
	if config == nil || slices.Contains(libraries, nil) {
		return nil, nil, errors.New("the config or one of the libraries is nil")
	}
	var errs []error
	last := &source{cmp.Or(config.Metadata.Name, "the config"), ConfigKind, config.Origin, config.Spec.WithDefaults(), &errs}
	sources := append(last.libraries(config.Metadata.Namespace, libraries), last)
	if len(errs) > 0 {
		return nil, nil, errors.Join(errs...)
	}

	spec := *last.spec
	spec.LibraryRefs = nil
	m := merger{sources: sources}
	spec.HAProxyConfig = mergeGuarded(&m, "", func(s *Spec) map[string]Template {
		if s.HAProxyConfig.isZero() {
			return nil
		}
		return map[string]Template{"haproxyConfig": s.HAProxyConfig}
	})["haproxyConfig"]
	spec.TemplateSnippets = mergeGuarded(&m, "templateSnippets.", func(s *Spec) map[string]Snippet { return s.TemplateSnippets })
	spec.Maps = mergeGuarded(&m, "maps.", func(s *Spec) map[string]Map { return s.Maps })
	spec.Files = mergeGuarded(&m, "files.", func(s *Spec) map[string]File { return s.Files })
	spec.SSLCertificates = mergeGuarded(&m, "sslCertificates.", func(s *Spec) map[string]Template { return s.SSLCertificates })
	spec.K8sResources = mergeGuarded(&m, "k8sResources.", func(s *Spec) map[string]K8sResource { return s.K8sResources })
	spec.ValidationTests = m.tests()
	spec.TemplatingSettings.ExtraContext, spec.TemplatingSettings.TestExtraContext = m.contexts()

	for _, s := range sources {
		s.checkContent(spec.WatchedResources)
	}
	last.checkSettings()
	if spec.HAProxyConfig.isZero() {
		last.fail("spec.haproxyConfig", "is required, here or in a library")
	}
	if len(errs) > 0 {
		return nil, nil, errors.Join(errs...)
	}
	return &Config{Metadata: config.Metadata, Spec: spec, Origin: config.Origin}, m.overrides, nil
}

// CheckDeployable reports what a cluster demands of a config beyond what
// rendering needs: a podSelector, and something to watch.
func (c *Config) CheckDeployable() error {
	var errs []error
	s := source{cmp.Or(c.Metadata.Name, "the config"), ConfigKind, c.Origin, &c.Spec, &errs}
	if len(c.Spec.PodSelector.MatchLabels) == 0 {
		s.fail("spec.podSelector.matchLabels", "needs at least one label")
	}
	if len(c.Spec.WatchedResources) == 0 {
		s.fail("spec.watchedResources", "needs at least one entry")
	}
	return errors.Join(errs...)
}

func (t Template) isZero() bool { return t.Template == "" && len(t.PostProcessing) == 0 }

// A source is the config or a library, and the place to report its faults.
type source struct {
	name, kind string
	origin     Origin
	spec       *Spec
	errs       *[]error
}

func (s *source) String() string { return s.kind + " " + s.name }

func (s *source) errorAt(field, format string, args ...any) *Error {
	return &Error{File: cmp.Or(s.origin.File, s.String()), Line: s.origin.line(field), Field: field, Message: fmt.Sprintf(format, args...)}
}

func (s *source) fail(field, format string, args ...any) {
	*s.errs = append(*s.errs, s.errorAt(field, format, args...))
}

// unavailable is an Error that is also ErrLibraryUnavailable.
type unavailable struct{ cause *Error }

func (e unavailable) Error() string   { return e.cause.Error() }
func (e unavailable) Unwrap() []error { return []error{e.cause, ErrLibraryUnavailable} }

// libraries returns the sources that the config s refers to.
func (s *source) libraries(namespace string, all []*Library) (sources []*source) {
	byName, elsewhere := map[string]*Library{}, map[string]string{}
	for _, l := range all {
		if l.Metadata.Namespace == namespace || l.Metadata.Namespace == "" || namespace == "" {
			byName[l.Metadata.Name] = l
		} else {
			elsewhere[l.Metadata.Name] = fmt.Sprintf("; the one in %q must move to the config's namespace", l.Metadata.Namespace)
		}
	}
	listed := map[string]bool{}
	for i, ref := range s.spec.LibraryRefs {
		field := fmt.Sprintf("spec.libraryRefs[%d]", i)
		switch l := byName[ref.Name]; {
		case ref.Name == "" || ref.Revision == "":
			s.fail(field, "needs a name and a revision")
		case listed[ref.Name]:
			s.fail(field, "library %q is listed twice", ref.Name)
		case l == nil:
			*s.errs = append(*s.errs, unavailable{s.errorAt(field, "there is no %s %q in namespace %q%s",
				LibraryKind, ref.Name, cmp.Or(namespace, "default"), cmp.Or(elsewhere[ref.Name], spelling.Hint(ref.Name, maps.Keys(byName))))})
		case l.Spec.Revision != ref.Revision:
			*s.errs = append(*s.errs, unavailable{s.errorAt(field, "library %q has revision %q, not %q",
				ref.Name, l.Spec.Revision, ref.Revision)})
		default:
			sources = append(sources, &source{ref.Name, LibraryKind, l.Origin, l.Spec.asSpec(), s.errs})
		}
		listed[ref.Name] = true
	}
	return sources
}

func (l *LibrarySpec) asSpec() *Spec {
	return &Spec{
		HAProxyConfig:      l.HAProxyConfig,
		TemplateSnippets:   l.TemplateSnippets,
		Maps:               l.Maps,
		Files:              l.Files,
		SSLCertificates:    l.SSLCertificates,
		K8sResources:       l.K8sResources,
		TemplatingSettings: l.TemplatingSettings,
		ValidationTests:    l.ValidationTests,
	}
}

type merger struct {
	sources   []*source // the libraries, then the config
	overrides []Override
}

// mergeGuarded unites one section of every source. Only the config may repeat a name.
func mergeGuarded[T any](m *merger, prefix string, section func(*Spec) map[string]T) map[string]T {
	merged, owners := map[string]T{}, map[string]*source{}
	for _, s := range m.sources {
		entries := section(s.spec)
		for _, name := range value.SortedKeys(entries) {
			if owner := owners[name]; owner != nil && s.kind == ConfigKind {
				m.overrides = append(m.overrides, Override{prefix + name, owner.name})
			} else if owner != nil {
				s.fail("spec."+prefix+name, "defined by both library %q and library %q; only the config may replace it", owner.name, s.name)
			}
			merged[name], owners[name] = entries[name], s
		}
	}
	return merged
}
