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

	"github.com/platen-ingress/platen/internal/pathsyntax"
	"github.com/platen-ingress/platen/internal/value"
)

// A Path names at most one value: $.a.b, $.a[0], $.a[-1], $['a.b'] or $.a\.b. The leading "$."
// is optional. The zero Path names the root.
type Path struct{ steps []pathsyntax.Step }

// Parse parses a Path. Its error is a [*SyntaxError].
func Parse(expression string) (Path, error) {
	p := pathsyntax.New(expression)
	steps := p.Path()
	return Path{steps}, finish(p)
}

// A SyntaxError says where an expression is wrong.
type SyntaxError struct {
	Expression string
	Offset     int // in bytes
	Message    string
}

func (e *SyntaxError) Error() string { return (*pathsyntax.Error)(e).Error() }

func finish(p *pathsyntax.Parser) error {
	if err := p.Finish(); err != nil {
		return (*SyntaxError)(err)
	}
	return nil
}

// Get returns the value that p names in root, or nil if there is none.
func (p Path) Get(root any) any {
	for _, s := range p.steps {
		root = get(s, root)
	}
	return root
}

func get(s pathsyntax.Step, v any) any {
	if s.Kind == pathsyntax.Key {
		return value.Dig(v, s.Key)
	}
	list := reflect.ValueOf(v)
	if list.Kind() != reflect.Slice && list.Kind() != reflect.Array {
		return nil
	}
	i, ok := position(s.Index, list.Len())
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

func with(node any, steps []pathsyntax.Step, v any) (any, error) {
	if len(steps) == 0 {
		return v, nil
	}
	s := steps[0]
	if s.Kind == pathsyntax.Index {
		list, _ := node.([]any)
		i, ok := position(s.Index, len(list))
		if !ok {
			return nil, fmt.Errorf("there is no element [%d]", s.Index)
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
		return nil, fmt.Errorf("cannot set %q in a value that is no map", s.Key)
	}
	child, err := with(old[s.Key], steps[1:], v)
	if err != nil {
		return nil, err
	}
	m := make(map[string]any, len(old)+1)
	maps.Copy(m, old)
	m[s.Key] = child
	return m, nil
}
