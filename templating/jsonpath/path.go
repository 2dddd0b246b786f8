// Package jsonpath reads, writes and sorts loosely typed data by JSONPath.
//
// A [Path] names one value, as in jsonpathGet and jsonpathSet. [Criteria] are the sort keys
// of sort_by. A [Query] may select many values, as in kubectl. All are immutable, and read
// decoded JSON, typed resources and Go structs alike.
package jsonpath

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/platen-ingress/platen/internal/value"
)

// A Path names at most one value: $.a.b, $.a[0], $.a[-1], $['a.b'] or $.a\.b. The leading "$."
// is optional. The zero Path names the root.
type Path struct{ steps []step }

// Parse parses a Path. Its error is a [*SyntaxError].
func Parse(expression string) (Path, error) {
	p := newParser(expression)
	steps := p.path()
	return Path{steps}, p.finish()
}

// Get returns the value that p names in root, or nil if there is none.
func (p Path) Get(root any) any {
	for _, s := range p.steps {
		root = s.get(root)
	}
	return root
}

func (s step) get(v any) any {
	if s.kind == stepKey {
		return value.Dig(v, s.key)
	}
	list := reflect.ValueOf(v)
	if list.Kind() != reflect.Slice && list.Kind() != reflect.Array {
		return nil
	}
	i, ok := position(s.index, list.Len())
	if !ok {
		return nil
	}
	return value.Box(list.Index(i))
}

// position resolves an index, which counts from the end if it is negative.
func position(index, length int) (int, bool) {
	if index < 0 {
		index += length
	}
	return index, 0 <= index && index < length
}

// With returns a copy of root, which must be decoded JSON, in which p names v. Only the maps
// and lists along the path are copied. Missing maps are made; lists never grow.
func (p Path) With(root, v any) (any, error) {
	if len(p.steps) == 0 {
		return nil, errors.New("cannot replace the root of an object")
	}
	return with(root, p.steps, v)
}

func with(node any, steps []step, v any) (any, error) {
	if len(steps) == 0 {
		return v, nil
	}
	s := steps[0]
	if s.kind == stepIndex {
		list, _ := node.([]any)
		i, ok := position(s.index, len(list))
		if !ok {
			return nil, fmt.Errorf("there is no element [%d]", s.index)
		}
		child, err := with(list[i], steps[1:], v)
		if err != nil {
			return nil, err
		}
		list = slices.Clip(slices.Clone(list))
		list[i] = child
		return list, nil
	}
	old, ok := node.(map[string]any)
	if !ok && node != nil {
		return nil, fmt.Errorf("cannot set %q in a value that is no map", s.key)
	}
	child, err := with(old[s.key], steps[1:], v)
	if err != nil {
		return nil, err
	}
	m := make(map[string]any, len(old)+1)
	maps.Copy(m, old)
	m[s.key] = child
	return m, nil
}
