package fieldpath

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"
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
		if steps[0].selects(key, child) {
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

func (s *step) selects(key, child gjson.Result) bool {
	switch {
	case s.kind == every:
		return true
	case key.Type == gjson.String:
		return s.kind == member && key.Str == s.key
	case s.kind == span:
		absolute := func(bound int) int {
			if bound < 0 {
				return bound + key.Index
			}
			return bound
		}
		return absolute(s.from) <= int(key.Num) && int(key.Num) < absolute(s.to)
	case s.kind == filter:
		text, found := first(child, s.test)
		return found && (s.op == "" || (text == s.key) == (s.op == "=="))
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
			if steps[0].selects(key, child) {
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
			if a.kind == member && b.kind == member {
				return a.key == b.key
			}
			return a.kind == every || b.kind == every || a.kind != member && b.kind != member
		})
}

// Is reports whether p selects just the field with this plain dotted name.
func (p Path) Is(dotted string) bool {
	return slices.EqualFunc(p.steps, strings.Split(dotted, "."), func(s step, key string) bool {
		return s.kind == member && s.key == key
	})
}
