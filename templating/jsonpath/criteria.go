package jsonpath

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/platen-ingress/platen/internal/pathsyntax"
	"github.com/platen-ingress/platen/internal/value"
)

const maxCriteria = 32

// Criteria order items by one key after another. Each is a [Path], or paths and quoted text
// joined by "~", followed by any of these modifiers:
//
//	| length   by the value's length; a missing value has length 0
//	:exists    absent before present
//	:desc      the reverse order, for this criterion
//
// Numbers compare as numbers and sort before everything else, which compares as text. A missing
// value sorts last.
type Criteria struct{ list []criterion }

type criterion struct {
	terms                []term
	length, exists, desc bool
}

// A term is a path or literal text.
type term struct {
	path    Path
	text    string
	literal bool
}

// ParseCriteria parses sort criteria, the most significant first.
func ParseCriteria(expressions []string) (Criteria, error) {
	if len(expressions) > maxCriteria {
		return Criteria{}, fmt.Errorf("more than %d sort criteria", maxCriteria)
	}
	list := make([]criterion, len(expressions))
	for i, expression := range expressions {
		p := pathsyntax.New(expression)
		p.Stop = ":|~"
		list[i] = parseCriterion(p)
		if err := finish(p); err != nil {
			return Criteria{}, err
		}
	}
	return Criteria{list}, nil
}

func parseCriterion(p *pathsyntax.Parser) criterion {
	var c criterion
	for more := true; more; more = p.Accept("~") {
		if p.SkipSpace(); p.Peek(`'"`) {
			c.terms = append(c.terms, term{text: p.Quoted(), literal: true})
		} else {
			c.terms = append(c.terms, term{path: Path{p.Path()}})
		}
		p.SkipSpace()
	}
	for ; p.Peek("|:"); p.SkipSpace() {
		switch {
		case p.Accept("|"):
			p.Expect("length")
			c.length = true
		case p.Accept(":desc"):
			c.desc = true
		case p.Accept(":asc"):
			c.desc = false
		case p.Accept(":exists"):
			c.exists = true
		default:
			p.Fail("unknown modifier: want :asc, :desc or :exists")
		}
	}
	return c
}

// The kinds of key, in ascending order.
const (
	rankNumber = iota
	rankText
	rankMissing
)

type sortKey struct {
	rank   int
	number value.Number
	text   string
}

// Order returns the indexes of n items in sorted order; items that compare equal keep theirs.
// It calls item once for each index.
func (c Criteria) Order(n int, item func(i int) any) []int {
	width := len(c.list)
	value.CheckElements(n * width)
	keys := make([]sortKey, 0, n*width)
	order := make([]int, n)
	built := 0
	for i := range order {
		order[i] = i
		v := item(i)
		for j := range c.list {
			keys = append(keys, c.list[j].key(v, &built))
		}
	}
	slices.SortFunc(order, func(a, b int) int {
		for j := range c.list {
			if result := keys[a*width+j].compare(&keys[b*width+j]); result != 0 {
				if c.list[j].desc {
					return -result
				}
				return result
			}
		}
		return a - b
	})
	return order
}

// key extracts item's key, and adds the bytes of text that it had to build to *built.
func (c *criterion) key(item any, built *int) sortKey {
	format := func(v any) string {
		s := value.String(v)
		*built += len(s)
		value.CheckString(*built)
		return s
	}
	v := c.terms[0].eval(item)
	if len(c.terms) > 1 {
		var joined strings.Builder
		for _, t := range c.terms {
			joined.WriteString(format(t.eval(item)))
		}
		v = joined.String()
	}
	switch {
	case c.exists && value.IsNil(v):
		v = 0
	case c.exists:
		v = 1
	case c.length:
		v, _ = value.Len(v)
	}
	if s, ok := v.(string); ok {
		return sortKey{rank: rankText, text: s}
	}
	if number, ok := value.AsNumber(v); ok {
		return sortKey{rank: rankNumber, number: number}
	}
	if value.IsNil(v) {
		return sortKey{rank: rankMissing}
	}
	return sortKey{rank: rankText, text: format(v)}
}

func (t term) eval(item any) any {
	if t.literal {
		return t.text
	}
	return t.path.Get(item)
}

func (k *sortKey) compare(other *sortKey) int {
	switch {
	case k.rank != other.rank:
		return cmp.Compare(k.rank, other.rank)
	case k.rank == rankNumber:
		return k.number.Compare(other.number)
	}
	return strings.Compare(k.text, other.text)
}
