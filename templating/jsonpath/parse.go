package jsonpath

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// maxLength bounds an expression, and with it the depth of every recursion over its steps.
const maxLength = 4096

// A SyntaxError says where an expression is wrong.
type SyntaxError struct {
	Expression string
	Offset     int // in bytes
	Message    string
}

func (e *SyntaxError) Error() string {
	return fmt.Sprintf("invalid path %.200q at character %d: %s", e.Expression, e.Offset+1, e.Message)
}

type stepKind int

const (
	stepKey stepKind = iota
	stepIndex
	// The rest can select several values, and only a Query has them.
	stepWildcard
	stepDescend
	stepSlice
	stepFilter
)

type step struct {
	kind   stepKind
	key    string
	index  int // also where a slice starts
	end    int // of a slice
	filter *filter
}

// parser keeps its first error and then reports the end of the text, so callers check once.
type parser struct {
	text  string
	pos   int
	query bool   // allow steps that select several values
	stop  string // bytes that end a dotted key, besides "." and "["
	err   error
}

func newParser(text string) *parser {
	p := &parser{text: text}
	if len(text) > maxLength {
		p.fail("longer than %d bytes", maxLength)
	}
	return p
}

func (p *parser) fail(format string, args ...any) {
	if p.err == nil {
		p.err = &SyntaxError{p.text, p.pos, fmt.Sprintf(format, args...)}
	}
	p.pos = len(p.text)
}

func (p *parser) rest() string { return p.text[p.pos:] }

func (p *parser) peek(set string) bool {
	return p.pos < len(p.text) && strings.IndexByte(set, p.text[p.pos]) >= 0
}

func (p *parser) accept(token string) bool {
	if !strings.HasPrefix(p.rest(), token) {
		return false
	}
	p.pos += len(token)
	return true
}

func (p *parser) expect(token string) {
	if p.skipSpace(); !p.accept(token) {
		p.fail("expected %q", token)
	}
}

func (p *parser) skipSpace() {
	for p.peek(" \t\r\n") {
		p.pos++
	}
}

func (p *parser) finish() error {
	if p.skipSpace(); p.pos < len(p.text) {
		p.fail("unexpected %.20q", p.rest())
	}
	return p.err
}

// path parses "$.a[0]['b']". The "$" is optional, and then so is the first dot.
func (p *parser) path() []step {
	var steps []step
	p.skipSpace()
	if !p.accept("$") && !p.peek(".[") {
		steps = append(steps, p.dotted())
	}
	return p.steps(steps)
}

func (p *parser) steps(steps []step) []step {
	for {
		switch {
		case p.accept(".."):
			steps = append(steps, p.several(step{kind: stepDescend}))
			if !p.peek("[") {
				steps = append(steps, p.dotted())
			}
		case p.accept("."):
			if !p.peek("[") {
				steps = append(steps, p.dotted())
			}
		case p.accept("["):
			steps = append(steps, p.bracketed())
			p.expect("]")
		default:
			return steps
		}
	}
}

func (p *parser) several(s step) step {
	if !p.query {
		p.fail("wildcards, ranges and filters are not allowed: the path must name one value")
	}
	return s
}

func (p *parser) dotted() step {
	if p.accept("*") {
		return p.several(step{kind: stepWildcard})
	}
	var key strings.Builder
	for p.pos < len(p.text) && !p.peek(".[] \t\r\n") && !p.peek(p.stop) {
		if p.text[p.pos] == '\\' && p.pos+1 < len(p.text) {
			p.pos++
		}
		key.WriteByte(p.text[p.pos])
		p.pos++
	}
	if key.Len() == 0 {
		p.fail("expected a key")
	}
	return step{key: key.String()}
}

func (p *parser) bracketed() step {
	p.skipSpace()
	switch {
	case p.peek(`'"`):
		return step{key: p.quoted()}
	case p.accept("*"):
		return p.several(step{kind: stepWildcard})
	case p.accept("?"):
		p.several(step{})
		return step{kind: stepFilter, filter: p.filter()}
	}
	start, ok := p.integer()
	if p.accept(":") {
		end, ok := p.integer()
		if !ok {
			end = math.MaxInt
		}
		return p.several(step{kind: stepSlice, index: start, end: end})
	}
	if !ok {
		p.fail("expected an index or a quoted key")
	}
	return step{kind: stepIndex, index: start}
}

func (p *parser) integer() (int, bool) {
	start := p.pos
	for p.peek("-0123456789") {
		p.pos++
	}
	if p.pos == start {
		return 0, false
	}
	n, err := strconv.Atoi(p.text[start:p.pos])
	if err != nil {
		p.pos = start
		p.fail("invalid index")
	}
	return n, true
}

// quoted parses text in single or double quotes, where a backslash escapes the next byte.
func (p *parser) quoted() string {
	start, quote := p.pos, p.text[p.pos]
	var text strings.Builder
	for p.pos++; p.pos < len(p.text); p.pos++ {
		c := p.text[p.pos]
		if c == quote {
			p.pos++
			return text.String()
		}
		if c == '\\' && p.pos+1 < len(p.text) {
			p.pos++
		}
		text.WriteByte(p.text[p.pos])
	}
	p.pos = start
	p.fail("the quote is not closed")
	return ""
}
