// Package regex wraps package regexp for patterns and text that nobody vouches for.
//
// One RE2 search is linear, but its cost is the text's length times the pattern's, finding
// all matches can be quadratic, and a replacement can multiply the text. None of that can be
// cancelled from outside, so it is bounded here.
package regex

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"
	"sync"
	"time"

	"github.com/platen-ingress/platen/internal/value"
)

const (
	maxPattern = 64 << 10 // bytes
	maxProgram = 200_000  // instructions
	maxWork    = 1 << 29  // instructions × bytes of one search
	maxFindAll = 5 * time.Second
)

// ErrTooCostly reports a search that would run for too long.
var ErrTooCostly = errors.New("regular expression is too costly for text of this size")

// A Regexp is safe for concurrent use.
type Regexp struct {
	re   *regexp.Regexp
	size int
}

// Compile parses an RE2 pattern.
func Compile(pattern string) (*Regexp, error) {
	if len(pattern) > maxPattern {
		return nil, fmt.Errorf("regular expression is longer than %d bytes", maxPattern)
	}
	tree, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return nil, err
	}
	size := programSize(tree)
	if size > maxProgram {
		return nil, errors.New("regular expression is too large")
	}
	re, err := regexp.Compile(pattern)
	if err != nil {
		return nil, err
	}
	return &Regexp{re, size}, nil
}

// programSize estimates the number of instructions that tree compiles to.
func programSize(tree *syntax.Regexp) int {
	size := 1
	if tree.Op == syntax.OpLiteral {
		size = len(tree.Rune)
	}
	for _, sub := range tree.Sub {
		size += programSize(sub)
	}
	if tree.Op == syntax.OpRepeat {
		size *= max(tree.Min, tree.Max, 1)
	}
	return size
}

// For returns the compiled expression if one search of text is affordable.
func (r *Regexp) For(text string) (*regexp.Regexp, error) {
	if r.size*len(text) > maxWork {
		return nil, ErrTooCostly
	}
	return r.re, nil
}

// FindAll is [regexp.Regexp.FindAllStringSubmatchIndex].
func (r *Regexp) FindAll(text string, n int) ([][]int, error) {
	if _, err := r.For(text); err != nil {
		return nil, err
	}
	most := value.MaxElements / (r.re.NumSubexp() + 1)
	if n < 0 || n > most {
		n = most + 1
	}
	// Each match may scan the whole text, though few patterns do. Ask for as many as are
	// surely affordable, and for more only while the clock shows them to be cheap.
	const growth = 8
	for batch := max(1, maxWork/growth/(r.size*len(text)+1)); ; batch *= growth {
		start := time.Now()
		matches := r.re.FindAllStringSubmatchIndex(text, min(batch, n))
		switch {
		case len(matches) > most:
			return nil, fmt.Errorf("regular expression has more than %d matches", most)
		case len(matches) < batch || batch >= n:
			return matches, nil
		case time.Since(start) > maxFindAll/growth:
			return nil, ErrTooCostly
		}
	}
}

// Replace is [regexp.Regexp.ReplaceAllString].
func (r *Regexp) Replace(text, replacement string) (string, error) {
	references := strings.Count(replacement, "$")
	var buf []byte
	return r.ReplaceFunc(text, func(match []int) (string, error) {
		if references == 0 {
			return replacement, nil
		}
		if references*(match[1]-match[0]) > value.MaxString {
			return "", errTooLong
		}
		buf = r.re.ExpandString(buf[:0], replacement, text, match)
		return string(buf), nil
	})
}

var errTooLong = fmt.Errorf("text is longer than %d bytes after replacing", value.MaxString)

// ReplaceFunc replaces each match, given as submatch offsets, by what replace returns.
func (r *Regexp) ReplaceFunc(text string, replace func(match []int) (string, error)) (string, error) {
	matches, err := r.FindAll(text, -1)
	if err != nil || len(matches) == 0 {
		return text, err
	}
	var out strings.Builder
	end := 0
	for _, match := range matches {
		replacement, err := replace(match)
		if err != nil {
			return "", err
		}
		if out.Len()+len(replacement)+len(text)-end-(match[1]-match[0]) > value.MaxString {
			return "", errTooLong
		}
		out.WriteString(text[end:match[0]])
		out.WriteString(replacement)
		end = match[1]
	}
	out.WriteString(text[end:])
	return out.String(), nil
}

// Cache keeps recently compiled patterns. The zero value is ready, and safe for concurrent use.
type Cache struct {
	mu       sync.RWMutex
	compiled map[string]*Regexp
	weight   int
}

// Compile is the package's Compile, remembered.
func (c *Cache) Compile(pattern string) (*Regexp, error) {
	c.mu.RLock()
	re := c.compiled[pattern]
	c.mu.RUnlock()
	if re != nil {
		return re, nil
	}
	re, err := Compile(pattern)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	// Patterns can come from objects, so they are without number: start afresh when full.
	const overhead = 50
	weight := re.size + len(pattern) + overhead
	if c.compiled == nil || c.weight+weight > maxProgram {
		c.compiled, c.weight = map[string]*Regexp{}, 0
	}
	c.compiled[strings.Clone(pattern)] = re
	c.weight += weight
	return re, nil
}
