package fieldpath

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/platen-ingress/platen/internal/pathsyntax"
)

// First returns the first value that p selects, as text: a string's content,
// nothing for null, and otherwise its JSON.
func (p Path) First(json string) (text string, found bool) {
	return first(gjson.Parse(json), p.steps)
}

func first(v gjson.Result, steps []step) (text string, found bool) {
	if len(steps) == 0 {
		if v.Type == gjson.String || v.Type == gjson.Null {
			return v.Str, true
		}
		return v.Raw, true
	}
	eachChild(v, func(key, child gjson.Result) bool {
		if selects(&steps[0], key, child) {
			text, found = first(child, steps[1:])
		}
		return !found
	})
	return text, found
}

// eachChild visits the members of an object or the elements of an array. The
// key of an element is a Number: its Num is the index, its Index the length.
func eachChild(v gjson.Result, visit func(key, child gjson.Result) bool) {
	if v.IsObject() {
		v.ForEach(visit)
	} else if v.IsArray() {
		elements := v.Array()
		for i, element := range elements {
			if !visit(gjson.Result{Type: gjson.Number, Num: float64(i), Index: len(elements)}, element) {
				return
			}
		}
	}
}

func selects(s *step, key, child gjson.Result) bool {
	absolute := func(bound int) int {
		if bound < 0 {
			return bound + key.Index
		}
		return bound
	}
	switch {
	case s.Kind == pathsyntax.Wildcard:
		return true
	case key.Type == gjson.String:
		return s.Kind == pathsyntax.Key && key.Str == s.Key
	case s.Kind == pathsyntax.Index:
		return absolute(s.Index) == int(key.Num)
	case s.Kind == pathsyntax.Slice:
		return absolute(s.Index) <= int(key.Num) && int(key.Num) < absolute(s.End)
	case s.Kind == pathsyntax.Filtered:
		f := s.Filter
		text, found := first(child, f.Path)
		return found && (f.Operator == "" || (text == f.Text) == (f.Operator == "=="))
	}
	return false
}

// Cut returns compact JSON without the values that paths select. If they select
// nothing it returns json itself.
func Cut(json string, paths []Path) string {
	if len(paths) == 0 {
		return json
	}
	pending := make([][]step, len(paths))
	for i, p := range paths {
		pending[i] = p.steps
	}
	out := appendCut(make([]byte, 0, len(json)), gjson.Parse(json), pending)
	if len(out) == len(json) {
		return json
	}
	return string(out)
}

func appendCut(out []byte, v gjson.Result, pending [][]step) []byte {
	if len(pending) == 0 || v.Type != gjson.JSON {
		return append(out, v.Raw...)
	}
	out = append(out, v.Raw[0])
	start := len(out)
	eachChild(v, func(key, child gjson.Result) bool {
		var below [][]step
		for _, steps := range pending {
			if selects(&steps[0], key, child) {
				if len(steps) == 1 {
					return true
				}
				below = append(below, steps[1:])
			}
		}
		if len(out) > start {
			out = append(out, ',')
		}
		if key.Type == gjson.String {
			out = append(append(out, key.Raw...), ':')
		}
		out = appendCut(out, child, below)
		return true
	})
	return append(out, v.Raw[len(v.Raw)-1])
}

// Covers reports whether cutting p may remove what other selects.
func (p Path) Covers(other Path) bool {
	return len(p.steps) <= len(other.steps) &&
		slices.EqualFunc(p.steps, other.steps[:len(p.steps)], func(a, b step) bool {
			if a.Kind == pathsyntax.Key && b.Kind == pathsyntax.Key {
				return a.Key == b.Key
			}
			return a.Kind == pathsyntax.Wildcard || b.Kind == pathsyntax.Wildcard || a.Kind != pathsyntax.Key && b.Kind != pathsyntax.Key
		})
}

// Is reports whether p selects just the field with this plain dotted name.
func (p Path) Is(dotted string) bool {
	return slices.EqualFunc(p.steps, strings.Split(dotted, "."), func(s step, key string) bool {
		return s.Kind == pathsyntax.Key && s.Key == key
	})
}
