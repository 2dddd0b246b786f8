package input

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/platen-ingress/platen/internal/document"
	"github.com/platen-ingress/platen/internal/spelling"
	"github.com/platen-ingress/platen/k8sstore/files"
	"github.com/platen-ingress/platen/k8sstore/schema"
	"github.com/platen-ingress/platen/libraries"
	"github.com/platen-ingress/platen/merge"
)

// A setup is the part of the inputs that objects do not change.
type setup struct {
	Inputs
	crds []string // as JSON
}

func (s *setup) equal(other *setup) bool {
	return s.Default == other.Default && maps.Equal(s.Bundled, other.Bundled) && slices.Equal(s.crds, other.crds) &&
		reflect.DeepEqual(s.Config.Metadata, other.Config.Metadata) && reflect.DeepEqual(s.Config.Spec, other.Config.Spec)
}

// configures reports whether configure needs f.
func configures(f *files.File) bool {
	return len(f.Configs)+len(f.Libraries) > 0 || slices.ContainsFunc(f.Manifests, func(m files.Manifest) bool {
		return isCRD(m) || misspeltKind(m) != ""
	})
}

func isCRD(m files.Manifest) bool {
	return m.Kind == "CustomResourceDefinition" && schema.Group(m.APIVersion) == "apiextensions.k8s.io"
}

// misspeltKind returns the kind that m surely means, if that is a config or a
// library. Skipping it as unwatched would silently put the default in its place.
func misspeltKind(m files.Manifest) string {
	if schema.Group(m.APIVersion) != merge.Group {
		return ""
	}
	return spelling.Nearest(m.Kind, slices.Values([]string{merge.ConfigKind, merge.LibraryKind}))
}

func configure(sources []*files.File, schemas *schema.Set, opts Options) (*setup, error) {
	s := &setup{Inputs: Inputs{Resources: schemas.Clone()}}
	var configs []*merge.Config
	var available []*merge.Library
	var errs []error
	for _, f := range sources {
		configs, available = append(configs, f.Configs...), append(available, f.Libraries...)
		errs = append(errs, s.addCRDs(f))
	}
	config, err := s.pick(configs, available, opts)
	if err := errors.Join(append(errs, err)...); err != nil {
		return nil, err
	}
	config, available, err = s.addBundled(config, available)
	if err != nil {
		return nil, err
	}
	if s.Config, s.Overrides, err = merge.Assemble(config, available); err != nil {
		return nil, err
	}
	s.Libraries = slices.DeleteFunc(available, func(l *merge.Library) bool {
		return !slices.Contains(config.Spec.LibraryRefs, merge.LibraryRef{Name: l.Metadata.Name, Revision: l.Spec.Revision})
	})
	if opts.ConfigOnly && !s.Default {
		if err := s.Config.CheckDeployable(); err != nil {
			return nil, err
		}
	}
	if s.Resolution, err = merge.Resolve(&s.Config.Spec, s.served(opts)); err != nil {
		return nil, fmt.Errorf("%s: %w", config.Origin.File, err)
	}
	s.Warnings = slices.Concat(s.Warnings, s.misspeltWatches(), s.CheckPaths(s.Config.Origin))
	return s, nil
}

func (s *setup) addCRDs(f *files.File) error {
	var errs []error
	for _, m := range f.Manifests {
		if meant := misspeltKind(m); meant != "" {
			errs = append(errs, &document.Error{File: f.Path, Line: m.Line("kind"), Message: fmt.Sprintf("unknown kind %q; did you mean %q?", m.Kind, meant)})
		} else if isCRD(m) {
			s.crds = append(s.crds, m.Object.JSON())
			if err := s.Resources.Add([]byte(m.Object.JSON())); err != nil {
				errs = append(errs, &document.Error{File: f.Path, Line: m.Line(), Message: err.Error()})
			}
		}
	}
	return errors.Join(errs...)
}

func faultAt(origin merge.Origin, format string, args ...any) error {
	return &document.Error{File: origin.File, Line: origin.Lines[""], Message: fmt.Sprintf(format, args...)}
}

// pick returns the one config among the inputs, or else the embedded default.
func (s *setup) pick(configs []*merge.Config, available []*merge.Library, opts Options) (config *merge.Config, err error) {
	switch {
	case len(configs) > 1:
		first := configs[0].Origin
		return nil, faultAt(configs[1].Origin, "a second %s; the inputs may hold one, and the first is at %s:%d", merge.ConfigKind, first.File, first.Lines[""])
	case len(configs) == 1 && opts.Class != "":
		return nil, faultAt(configs[0].Origin, "--class narrows only the default config; with this one, set extraContext.ingressClass.name")
	case len(configs) == 1:
		config = configs[0]
	default:
		s.Default = true
		if config, err = libraries.Default(libraries.Options{Class: opts.Class}); err != nil {
			return nil, err
		}
	}
	seen := map[[2]string]merge.Origin{}
	for _, l := range available {
		id := [2]string{l.Metadata.Namespace, l.Metadata.Name}
		if first, repeated := seen[id]; repeated {
			s.Warnings = append(s.Warnings, faultAt(l.Origin, "library %q replaces the one at %s:%d", l.Metadata.Name, first.File, first.Lines[""]))
		} else if s.Default {
			s.Warnings = append(s.Warnings, faultAt(l.Origin, "library %q is not used, since no %s names it in libraryRefs", l.Metadata.Name, merge.ConfigKind))
		}
		seen[id] = l.Origin
	}
	return config, nil
}

// addBundled supplies the embedded libraries that config refers to, and the
// watches that they need wherever config has not defined that alias itself.
func (s *setup) addBundled(config *merge.Config, available []*merge.Library) (*merge.Config, []*merge.Library, error) {
	s.Bundled = map[string]bool{}
	var names []string
	known := libraries.Names()
	for i, ref := range config.Spec.LibraryRefs {
		if ref.Revision != libraries.Revision {
			continue
		}
		if !slices.Contains(known, ref.Name) {
			field := fmt.Sprintf("spec.libraryRefs[%d].name", i)
			return nil, nil, &document.Error{File: config.Origin.File, Line: config.Origin.Lines[field], Field: field, Message: fmt.Sprintf(
				"%q is not one of the bundled libraries (%s)%s", ref.Name, strings.Join(known, ", "), spelling.Hint(ref.Name, slices.Values(known)))}
		}
		library, err := libraries.Library(ref.Name)
		if err != nil {
			return nil, nil, err
		}
		s.Bundled[ref.Name], available = true, append(available, library)
		names = append(names, ref.Name)
	}
	if len(names) == 0 {
		return config, available, nil
	}
	watches, err := libraries.Watches(names...)
	if err != nil {
		return nil, nil, err
	}
	completed := *config
	completed.Spec.WatchedResources = map[string]merge.Watch{}
	maps.Copy(completed.Spec.WatchedResources, watches)
	maps.Copy(completed.Spec.WatchedResources, config.Spec.WatchedResources)
	return &completed, available, nil
}

// served stands in for a cluster's discovery. A type without a schema is taken
// to be served, untyped, unless the schemas at hand say otherwise.
func (s *setup) served(opts Options) merge.Served {
	required := func(apiVersion, plural string) bool {
		for _, w := range s.Config.Spec.WatchedResources {
			if !w.Optional && w.Resources == plural && slices.Contains(w.Candidates(), apiVersion) {
				return true
			}
		}
		return false
	}
	return func(apiVersion, plural string) (*schema.Schema, bool, error) {
		if r := s.Resources.ByPlural(apiVersion, plural); r != nil {
			return r.Schema(), true, nil
		}
		assumed := opts.SchemaDir == "" || !opts.ConfigOnly && required(apiVersion, plural)
		return nil, assumed && !s.Resources.HasOtherVersion(apiVersion, plural), nil
	}
}
