// Package fieldpath evaluates the paths of a watch (indexBy, fieldSelector and
// ignoreFields) on raw JSON, without decoding it.
//
// The syntax is kubectl's JSONPath without braces: dotted keys with \. for a
// dot, ['literal.key'], [0], [-1], [1:3], [*] and [?(@.type=="Ready")].
package fieldpath

import (
	"fmt"
	"strings"

	"github.com/platen-ingress/platen/internal/pathsyntax"
)

// Path selects values within a JSON document.
type Path struct {
	text  string
	steps []step
}

type step = pathsyntax.Step

// Parse compiles a path.
func Parse(text string) (Path, error) {
	p := pathsyntax.New(text)
	// A key with one of these is more likely a selector or a list than a name.
	p.Several, p.Stop = true, `{}()'",=!`
	if p.SkipSpace(); p.Peek("{") {
		p.Fail("leave out the braces")
	}
	steps := p.Path()
	if p.Peek(p.Stop) {
		p.Fail("write an unusual key as ['key']")
	}
	if err := p.Finish(); err != nil {
		return Path{}, err
	}
	if problem := unsupported(steps); problem != "" {
		return Path{}, fmt.Errorf("invalid path %.200q: %s", text, problem)
	}
	return Path{text, steps}, nil
}

func unsupported(steps []step) string {
	for _, s := range steps {
		if s.Kind == pathsyntax.Descend {
			return "recursive descent (..) is not supported"
		} else if s.Filter != nil && strings.ContainsAny(s.Filter.Operator, "<>") {
			return "a filter compares with == or !="
		}
	}
	if len(steps) == 0 {
		return "it is empty"
	}
	return ""
}

// String returns the path as it was written.
func (p Path) String() string { return p.text }

// IndexOutside returns the index of the first of chars that stands outside
// brackets and quotes, or -1.
func IndexOutside(text, chars string) int {
	depth, quote := 0, byte(0)
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '\\':
			i++
		case depth == 0 && strings.IndexByte(chars, c) >= 0:
			return i
		case c == '\'' || c == '"':
			quote = c
		case c == '[':
			depth++
		case c == ']':
			depth--
		}
	}
	return -1
}

// Keys returns the names of the members that p passes, up to its first wildcard.
func (p Path) Keys() (keys []string) {
	for _, s := range p.steps {
		if s.Kind == pathsyntax.Wildcard {
			break
		} else if s.Kind == pathsyntax.Key {
			keys = append(keys, s.Key)
		}
	}
	return keys
}
