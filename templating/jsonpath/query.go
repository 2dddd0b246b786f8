package jsonpath

import (
	"strconv"
	"strings"

	"github.com/platen-ingress/platen/internal/value"
)

// A Query is one kubectl JSONPath expression, with or without its braces. Besides what a [Path]
// has, it takes .*, [*], ..key, [from:to] and filters such as [?(@.port >= 80)].
type Query struct{ steps []step }

// ParseQuery parses a Query. Its error is a [*SyntaxError].
func ParseQuery(expression string) (Query, error) {
	p := newParser(expression)
	p.query, p.stop = true, "}"
	p.skipSpace()
	braced := p.accept("{")
	steps := p.path()
	if braced {
		p.expect("}")
	}
	return Query{steps}, p.finish()
}

// First returns the first value that q selects in root, visiting maps in key order.
func (q Query) First(root any) (v any, found bool) {
	budget := value.MaxElements
	v = first(root, q.steps, &budget)
	return v, v != nil
}

// first gives up when the budget is spent: each ".." multiplies the values to visit.
func first(v any, steps []step, budget *int) any {
	if *budget--; v == nil || len(steps) == 0 {
		return v
	}
	if *budget < 0 {
		return nil
	}
	s, rest := steps[0], steps[1:]
	candidates := []any(nil)
	switch s.kind {
	case stepKey, stepIndex:
		return first(s.get(v), rest, budget)
	case stepDescend:
		if found := first(v, rest, budget); found != nil {
			return found
		}
		candidates, rest = children(v), steps
	case stepSlice:
		list, _ := value.Slice(v)
		clamp := func(i int) int {
			i, _ = position(i, len(list))
			return min(max(i, 0), len(list))
		}
		candidates = list[min(clamp(s.index), clamp(s.end)):clamp(s.end)]
	case stepWildcard, stepFilter:
		candidates = children(v)
	}
	for _, child := range candidates {
		if s.filter == nil || s.filter.accepts(child) {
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

type filter struct {
	path     Path
	operator string // empty: the path must exist
	operand  any
}

// filter parses "(@.a == 'b')".
func (p *parser) filter() *filter {
	p.expect("(")
	p.expect("@")
	query, stop := p.query, p.stop
	p.query, p.stop = false, "=!<>)"
	f := &filter{path: Path{p.steps(nil)}}
	p.query, p.stop = query, stop
	p.skipSpace()
	for _, operator := range [...]string{"==", "!=", "<=", ">=", "<", ">"} {
		if p.accept(operator) {
			f.operator, f.operand = operator, p.operand()
			break
		}
	}
	p.expect(")")
	return f
}

func (p *parser) operand() any {
	if p.skipSpace(); p.peek(`'"`) {
		return p.quoted()
	}
	word, _, _ := strings.Cut(p.rest(), ")")
	word = strings.TrimSpace(word)
	n, err := strconv.ParseFloat(word, 64)
	if err != nil && word != "true" && word != "false" {
		p.fail("expected quoted text, a number, true or false")
		return nil
	}
	p.pos += len(word)
	if err != nil {
		return word == "true"
	}
	return n
}

func (f *filter) accepts(item any) bool {
	v := f.path.Get(item)
	if v == nil || f.operator == "" {
		return v != nil
	}
	switch order := value.Compare(v, f.operand); {
	case order < 0:
		return f.operator[0] == '<' || f.operator == "!="
	case order > 0:
		return f.operator[0] == '>' || f.operator == "!="
	}
	return f.operator != "!=" && strings.HasSuffix(f.operator, "=")
}
