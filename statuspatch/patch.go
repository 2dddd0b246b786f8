// Package statuspatch builds what a render has to say about the objects it read: patches for
// their status, the conditions in them, and Warning Events.
//
// It backs the template functions statusPatch, condition, transitionTime and recordEvent, and
// knows no resource kind. A resource may be decoded JSON, a Go struct with JSON tags, or an
// unstructured object.
package statuspatch

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/platen-ingress/platen/internal/value"
)

// A Phase is an outcome of the pipeline. It selects the variant of a Patch that is applied.
type Phase string

// The phases.
const (
	Rendered     Phase = "rendered"
	Deployed     Phase = "deployed"
	RenderFailed Phase = "renderFailed"
	DeployFailed Phase = "deployFailed"
)

// Valid reports whether p is one of the four phases.
func (p Phase) Valid() bool {
	return p == Rendered || p == Deployed || p == RenderFailed || p == DeployFailed
}

// A Patch holds one object's status for each phase. Its maps are read-only.
type Patch struct {
	Namespace  string `json:"namespace"`
	Name       string `json:"name"`
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	// Variants hold the content of .status itself, as decoded JSON.
	Variants map[Phase]map[string]any `json:"variants"`
}

// A Target identifies the object of a Patch.
type Target struct{ Namespace, Name, APIVersion, Kind string }

// Target returns the object that p is for.
func (p Patch) Target() Target { return Target{p.Namespace, p.Name, p.APIVersion, p.Kind} }

// New returns a Patch with a deep copy of variants, which maps phase names to statuses.
func New(namespace, name, apiVersion, kind string, variants map[string]any) (_ Patch, err error) {
	defer catchLimit(&err)
	if err := (Target{namespace, name, apiVersion, kind}).check(); err != nil {
		return Patch{}, err
	}
	p := Patch{namespace, name, apiVersion, kind, make(map[Phase]map[string]any, len(variants))}
	for _, phase := range value.SortedKeys(variants) {
		if !Phase(phase).Valid() {
			return Patch{}, fmt.Errorf("unknown phase %q: want rendered, deployed, renderFailed or deployFailed", phase)
		}
		if variants[phase] == nil {
			continue
		}
		status, ok := value.Plain(variants[phase]).(map[string]any)
		if !ok {
			return Patch{}, fmt.Errorf("the %s variant must be a map, not %T", phase, variants[phase])
		}
		p.Variants[Phase(phase)] = status
	}
	return p, nil
}

// For is [New] with the identity read from resource.
func For(resource any, variants map[string]any) (Patch, error) {
	t, _ := identify(resource)
	return New(t.Namespace, t.Name, t.APIVersion, t.Kind, variants)
}

func identify(resource any) (t Target, uid string) {
	if u, ok := resource.(interface{ UnstructuredContent() map[string]any }); ok && !value.IsNil(u) {
		resource = u.UnstructuredContent()
	}
	text := func(keys ...string) string {
		s, _ := value.Scalar(value.Dig(resource, keys...))
		return s
	}
	return Target{text("metadata", "namespace"), text("metadata", "name"), text("apiVersion"), text("kind")}, text("metadata", "uid")
}

func (t Target) check() error {
	switch {
	case t.Name == "":
		return errors.New("the resource has no name")
	case t.APIVersion == "":
		return fmt.Errorf("resource %s has no apiVersion", t.Name)
	case t.Kind == "":
		return fmt.Errorf("resource %s has no kind", t.Name)
	}
	return nil
}

// catchLimit turns the panic by which package value refuses a huge or cyclic value into an error.
func catchLimit(err *error) {
	switch r := recover().(type) {
	case nil:
	case *value.LimitError:
		*err = r
	default:
		panic(r)
	}
}

// Merge returns a with b laid over it, and changes neither. Within a phase maps merge
// recursively, lists named "conditions" merge by each condition's type, and anything else in b
// replaces what a has.
func Merge(a, b Patch) Patch {
	variants := make(map[Phase]map[string]any, len(a.Variants)+len(b.Variants))
	maps.Copy(variants, a.Variants)
	for phase, status := range b.Variants {
		variants[phase] = mergeMaps(variants[phase], status)
	}
	a.Variants = variants
	return a
}

func mergeMaps(lower, upper map[string]any) map[string]any {
	if len(lower) == 0 {
		return upper
	}
	merged := maps.Clone(lower)
	for key, v := range upper {
		switch over := v.(type) {
		case map[string]any:
			under, _ := lower[key].(map[string]any)
			v = mergeMaps(under, over)
		case []any:
			if under, ok := lower[key].([]any); ok && key == "conditions" {
				v = mergeConditions(under, over)
			}
		}
		merged[key] = v
	}
	return merged
}

func mergeConditions(lower, upper []any) []any {
	merged := slices.Clone(lower)
	places := make(map[string]int, len(lower))
	for i, c := range lower {
		places[conditionType(c)] = i
	}
	for _, c := range upper {
		if i, ok := places[conditionType(c)]; ok {
			merged[i] = c
		} else {
			merged = append(merged, c)
		}
	}
	return merged
}
