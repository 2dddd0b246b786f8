// Package postprocess rewrites the text that a template has produced.
//
// It holds the regex_replace post-processor. The other type, template, is a template like
// any other and is run by package render.
package postprocess

import (
	"errors"
	"fmt"
	"strings"

	"github.com/platen-ingress/platen/internal/value"
	"github.com/platen-ingress/platen/templating/internal/regex"
)

// RegexReplace replaces the matches of an RE2 pattern, in each line separately. It is safe
// for concurrent use.
type RegexReplace struct {
	pattern     *regex.Regexp
	replacement string
}

// NewRegexReplace compiles pattern. In replacement, $1 and ${name} stand for submatches.
func NewRegexReplace(pattern, replacement string) (*RegexReplace, error) {
	if pattern == "" {
		return nil, errors.New("regex_replace: the pattern is empty")
	}
	re, err := regex.Compile(pattern)
	if err != nil {
		return nil, fmt.Errorf("regex_replace: %w", err)
	}
	return &RegexReplace{re, replacement}, nil
}

// Apply returns text with every match replaced. The pattern never sees a line's ending, so
// ^ and $ anchor to each line and all endings are kept. It fails only past the limits on
// size and cost.
func (r *RegexReplace) Apply(text string) (string, error) {
	if r.pattern == nil {
		return "", errors.New("regex_replace: there is no pattern")
	}
	if _, err := r.pattern.For(text); err != nil {
		return "", fmt.Errorf("regex_replace: %w", err)
	}
	var out strings.Builder
	out.Grow(len(text))
	for line := range strings.Lines(text) {
		body := strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
		replaced, err := r.pattern.Replace(body, r.replacement)
		if err != nil {
			return "", fmt.Errorf("regex_replace: %w", err)
		}
		if out.Len()+len(replaced) > value.MaxString {
			return "", fmt.Errorf("regex_replace: the result is longer than %d bytes", value.MaxString)
		}
		out.WriteString(replaced)
		out.WriteString(line[len(body):])
	}
	return out.String(), nil
}
