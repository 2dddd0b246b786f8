// Package fieldpath evaluates the paths of a watch (indexBy, fieldSelector and
// ignoreFields) on raw JSON, without decoding it.
//
// The syntax is kubectl's JSONPath without braces: dotted keys with \. for a
// dot, ['literal.key'], [0], [-1], [1:3], [*] and [?(@.type=="Ready")].
package fieldpath

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// MaxLength bounds a path, and with it the depth of every recursion here.
const MaxLength = 1024

// Path selects values within a JSON document.
type Path struct {
	text  string
	steps []step
}

type stepKind uint8

const (
	member stepKind = iota // .key or ['key']
	every                  // [*] or .*
	span                   // [i] or [from:to]
	filter                 // [?(@.path op "text")]
)

type step struct {
	kind     stepKind
	key      string // the member's name, or the text that a filter compares with
	from, to int    // negative counts from the end
	test     []step
	op       string // "==", "!=", or "" to test presence
}

// Parse compiles a path.
func Parse(text string) (Path, error) {
	if len(text) > MaxLength {
		return Path{}, fmt.Errorf("path is longer than %d bytes", MaxLength)
	}
	steps, err := parseSteps(strings.TrimPrefix(strings.TrimSpace(text), "$"))
	if err == nil && len(steps) == 0 {
		err = errors.New("it is empty")
	}
	if err != nil {
		return Path{}, fmt.Errorf("bad path %q: %w", text, err)
	}
	return Path{text, steps}, nil
}

// String returns the path as it was written.
func (p Path) String() string { return p.text }

func parseSteps(text string) (steps []step, err error) {
	for text != "" {
		var s step
		switch {
		case strings.HasPrefix(text, ".."):
			return nil, errors.New("recursive descent (..) is not supported")
		case text[0] == '[' || strings.HasPrefix(text, ".["):
			s, text, err = parseBracket(strings.TrimPrefix(text, ".")[1:])
		case text[0] == '.' || len(steps) == 0:
			s, text, err = parseKey(strings.TrimPrefix(text, "."))
		default:
			err = fmt.Errorf("expected . or [ before %q", text)
		}
		if err != nil {
			return nil, err
		}
		steps = append(steps, s)
	}
	return steps, nil
}

func parseKey(text string) (s step, rest string, err error) {
	var key strings.Builder
	i := 0
	for ; i < len(text) && text[i] != '.' && text[i] != '['; i++ {
		switch c := text[i]; {
		case c == '\\':
			if i++; i == len(text) {
				return s, "", errors.New("it ends in a backslash")
			}
		case c == '{' || c == '}':
			return s, "", errors.New("leave out the braces")
		case strings.IndexByte(" \t\r\n]()'\",=!", c) >= 0:
			return s, "", fmt.Errorf("unexpected %q; write an unusual key as ['key']", c)
		}
		key.WriteByte(text[i])
	}
	switch text[:i] {
	case "":
		return s, "", errors.New("a key is empty")
	case "*":
		return step{kind: every}, text[i:], nil
	}
	return step{key: key.String()}, text[i:], nil
}

// parseBracket parses what follows a "[".
func parseBracket(text string) (s step, rest string, err error) {
	end := IndexOutside(text, "]")
	if end < 0 {
		return s, "", errors.New("a [ is not closed")
	}
	inner, rest := strings.TrimSpace(text[:end]), text[end+1:]
	if key, ok := unquote(inner); ok {
		return step{key: strings.ReplaceAll(key, `\.`, ".")}, rest, nil
	}
	switch {
	case inner == "*":
		s.kind = every
	case strings.HasPrefix(inner, "?(") && strings.HasSuffix(inner, ")"):
		s, err = parseFilter(strings.TrimSpace(inner[2 : len(inner)-1]))
	default:
		s, err = parseSpan(inner)
	}
	return s, rest, err
}

func parseSpan(text string) (step, error) {
	bound := func(text string, open int) (int, error) {
		if text == "" {
			return open, nil
		}
		n, err := strconv.ParseInt(text, 10, 32)
		return int(n), err
	}
	first, last, isSlice := strings.Cut(text, ":")
	from, errFrom := bound(first, 0)
	to, errTo := bound(last, math.MaxInt)
	if text == "" || errFrom != nil || errTo != nil {
		return step{}, fmt.Errorf("[%s] is not an index, a slice, *, a quoted key or a filter", text)
	}
	if !isSlice && from != -1 {
		to = from + 1
	}
	return step{kind: span, from: from, to: to}, nil
}

func parseFilter(text string) (s step, err error) {
	s.kind = filter
	if i := IndexOutside(text, "=!<>"); i >= 0 {
		if s.op = text[i:min(i+2, len(text))]; s.op != "==" && s.op != "!=" {
			return s, errors.New("a filter compares with == or !=")
		}
		s.key, _ = unquote(strings.TrimSpace(text[i+2:]))
		text = strings.TrimSpace(text[:i])
	}
	test, ok := strings.CutPrefix(text, "@")
	if !ok {
		return s, errors.New("a filter starts with @")
	}
	s.test, err = parseSteps(test)
	return s, err
}

func unquote(text string) (string, bool) {
	if n := len(text); n >= 2 && (text[0] == '\'' || text[0] == '"') && strings.IndexByte(text[1:], text[0]) == n-2 {
		return text[1 : n-1], true
	}
	return text, false
}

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
		if s.kind == every {
			break
		} else if s.kind == member {
			keys = append(keys, s.key)
		}
	}
	return keys
}
