package jsonpath

import (
	"strings"

	"github.com/platen-ingress/platen/internal/pathsyntax"
	"github.com/platen-ingress/platen/internal/value"
)

// A Query is one kubectl JSONPath expression, with or without its braces. Besides what a [Path]
// has, it takes .*, [*], ..key, [from:to] and filters such as [?(@.port >= 80)].
type Query struct{ steps []pathsyntax.Step }

// ParseQuery parses a Query. Its error is a [*SyntaxError].
func ParseQuery(expression string) (Query, error) {
	p := pathsyntax.New(expression)
	p.Several, p.Stop = true, "}"
	p.SkipSpace()
	braced := p.Accept("{")
	steps := p.Path()
	if braced {
		p.Expect("}")
	}
	return Query{steps}, finish(p)
}

// First returns the first value that q selects in root, visiting maps in key order.
func (q Query) First(root any) (v any, found bool) {
	budget := value.MaxElements
	v = first(root, q.steps, &budget)
	return v, v != nil
}

// first gives up when the budget is spent: each ".." multiplies the values to visit.
func first(v any, steps []pathsyntax.Step, budget *int) any {
	if *budget--; v == nil || len(steps) == 0 {
		return v
	}
	if *budget < 0 {
		return nil
	}
	s, rest := steps[0], steps[1:]
	candidates := []any(nil)
	switch s.Kind {
	case pathsyntax.Key, pathsyntax.Index:
		return first(get(s, v), rest, budget)
	case pathsyntax.Descend:
		if found := first(v, rest, budget); found != nil {
			return found
		}
		candidates, rest = children(v), steps
	case pathsyntax.Slice:
		list, _ := value.Slice(v)
		clamp := func(i int) int {
			i, _ = position(i, len(list))
			return min(max(i, 0), len(list))
		}
		candidates = list[min(clamp(s.Index), clamp(s.End)):clamp(s.End)]
	case pathsyntax.Wildcard, pathsyntax.Filtered:
		candidates = children(v)
	}
	for _, child := range candidates {
		if s.Filter == nil || accepts(s.Filter, child) {
			if found := first(child, rest, budget); found != nil {
				return found
			}
		}
	}
	return nil
}

func children(v any) []any {
	if list, ok := value.Slice(v); ok {
		return list
	}
	keys, _ := value.Keys(v)
	list := make([]any, len(keys))
	for i, key := range keys {
		list[i] = value.Dig(v, key)
	}
	return list
}

func accepts(f *pathsyntax.Filter, item any) bool {
	v := Path{f.Path}.Get(item)
	if v == nil || f.Operator == "" {
		return v != nil
	}
	switch order := value.Compare(v, f.Operand); {
	case order < 0:
		return f.Operator[0] == '<' || f.Operator == "!="
	case order > 0:
		return f.Operator[0] == '>' || f.Operator == "!="
	}
	return f.Operator != "!=" && strings.HasSuffix(f.Operator, "=")
}
