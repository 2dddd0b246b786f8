// Package pathsyntax parses kubectl's JSONPath, for the paths of watches and of templates alike.
package pathsyntax

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// MaxLength bounds an expression, and with it the depth of every recursion over its steps.
const MaxLength = 4096

// An Error says where an expression is wrong.
type Error struct {
	Expression string
	Offset     int // in bytes
	Message    string
}

func (e *Error) Error() string {
	return fmt.Sprintf("invalid path %.200q at character %d: %s", e.Expression, e.Offset+1, e.Message)
}

// A Kind says what a step selects.
type Kind uint8

// The first two select one value at most.
const (
	Key      Kind = iota // .key or ['key']
	Index                // [i]
	Wildcard             // .* or [*]
	Descend              // ..
	Slice                // [from:to]
	Filtered             // [?(@.path == "text")]
)

// A Step leads from a value to some of its children.
type Step struct {
	Kind Kind
	Key  string
	// Index is also where a slice starts. A negative bound counts from the end.
	Index, End int
	Filter     *Filter
}

// A Filter is a condition on a child.
type Filter struct {
	Path     []Step
	Operator string // empty: the path must exist
	// Operand is a string, a float64 or a bool, and Text is how it is spelt.
	Operand any
	Text    string
}

// A Parser keeps its first error and then reports the end of the text, so callers check once.
type Parser struct {
	// Several allows the steps that select several values.
	Several bool
	// Stop holds the bytes that end a dotted key, besides ".", brackets and space.
	Stop string

	text string
	pos  int
	err  *Error
}

// New returns a parser at the start of text.
func New(text string) *Parser {
	p := &Parser{text: text}
	if len(text) > MaxLength {
		p.Fail("longer than %d bytes", MaxLength)
	}
	return p
}

// Fail records a fault at the present position, unless there is one.
func (p *Parser) Fail(format string, args ...any) {
	if p.err == nil {
		p.err = &Error{p.text, p.pos, fmt.Sprintf(format, args...)}
	}
	p.pos = len(p.text)
}

func (p *Parser) rest() string { return p.text[p.pos:] }

// Peek reports whether the next byte is in set.
func (p *Parser) Peek(set string) bool {
	return p.pos < len(p.text) && strings.IndexByte(set, p.text[p.pos]) >= 0
}

// Accept consumes token if it comes next.
func (p *Parser) Accept(token string) bool {
	if !strings.HasPrefix(p.rest(), token) {
		return false
	}
	p.pos += len(token)
	return true
}

// Expect consumes token, after any space, or fails.
func (p *Parser) Expect(token string) {
	if p.SkipSpace(); !p.Accept(token) {
		p.Fail("expected %q", token)
	}
}

// SkipSpace consumes white space.
func (p *Parser) SkipSpace() {
	for p.Peek(" \t\r\n") {
		p.pos++
	}
}

// Finish returns the first fault. Text that is left over is one.
func (p *Parser) Finish() *Error {
	if p.SkipSpace(); p.pos < len(p.text) {
		p.Fail("unexpected %.20q", p.rest())
	}
	return p.err
}

// Path parses "$.a[0]['b']". The "$" is optional, and then so is the first dot.
func (p *Parser) Path() []Step {
	var steps []Step
	if p.SkipSpace(); p.Peek("{") { // it would pass for a key, and select nothing
		p.Fail("write the path without braces")
	}
	if !p.Accept("$") && !p.Peek(".[") {
		steps = append(steps, p.dotted())
	}
	return p.steps(steps)
}

func (p *Parser) steps(steps []Step) []Step {
	for {
		switch {
		case p.Accept(".."):
			steps = append(steps, p.several(Step{Kind: Descend}))
			if !p.Peek("[") {
				steps = append(steps, p.dotted())
			}
		case p.Accept("."):
			if !p.Peek("[") {
				steps = append(steps, p.dotted())
			}
		case p.Accept("["):
			steps = append(steps, p.bracketed())
			p.Expect("]")
		default:
			return steps
		}
	}
}

func (p *Parser) several(s Step) Step {
	if !p.Several {
		p.Fail("wildcards, ranges and filters are not allowed: the path must name one value")
	}
	return s
}

func (p *Parser) dotted() Step {
	if p.Accept("*") {
		return p.several(Step{Kind: Wildcard})
	}
	var key strings.Builder
	for p.pos < len(p.text) && !p.Peek(".[] \t\r\n") && !p.Peek(p.Stop) {
		if p.text[p.pos] == '\\' && p.pos+1 < len(p.text) {
			p.pos++
		}
		key.WriteByte(p.text[p.pos])
		p.pos++
	}
	if key.Len() == 0 {
		p.Fail("expected a key")
	}
	return Step{Key: key.String()}
}

func (p *Parser) bracketed() Step {
	p.SkipSpace()
	switch {
	case p.Peek(`'"`):
		return Step{Key: p.Quoted()}
	case p.Accept("*"):
		return p.several(Step{Kind: Wildcard})
	case p.Accept("?"):
		p.several(Step{})
		return Step{Kind: Filtered, Filter: p.filter()}
	}
	start, ok := p.integer()
	if p.Accept(":") {
		end, ok := p.integer()
		if !ok {
			end = math.MaxInt
		}
		return p.several(Step{Kind: Slice, Index: start, End: end})
	}
	if !ok {
		p.Fail("expected an index or a quoted key")
	}
	return Step{Kind: Index, Index: start}
}

func (p *Parser) integer() (int, bool) {
	start := p.pos
	for p.Peek("-0123456789") {
		p.pos++
	}
	if p.pos == start {
		return 0, false
	}
	n, err := strconv.Atoi(p.text[start:p.pos])
	if err != nil {
		p.pos = start
		p.Fail("invalid index")
	}
	return n, true
}

// Quoted parses text in single or double quotes, where a backslash escapes the next byte.
func (p *Parser) Quoted() string {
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
	p.Fail("the quote is not closed")
	return ""
}

// filter parses "(@.a == 'b')".
func (p *Parser) filter() *Filter {
	p.Expect("(")
	p.Expect("@")
	several, stop := p.Several, p.Stop
	p.Several, p.Stop = false, "=!<>)"
	f := &Filter{Path: p.steps(nil)}
	p.Several, p.Stop = several, stop
	p.SkipSpace()
	for _, operator := range [...]string{"==", "!=", "<=", ">=", "<", ">"} {
		if p.Accept(operator) {
			f.Operator = operator
			f.Operand, f.Text = p.operand()
			break
		}
	}
	p.Expect(")")
	return f
}

func (p *Parser) operand() (v any, text string) {
	if p.SkipSpace(); p.Peek(`'"`) {
		text = p.Quoted()
		return text, text
	}
	word, _, _ := strings.Cut(p.rest(), ")")
	word = strings.TrimSpace(word)
	n, err := strconv.ParseFloat(word, 64)
	if err != nil && word != "true" && word != "false" {
		p.Fail("expected quoted text, a number, true or false")
		return nil, ""
	}
	p.pos += len(word)
	if err != nil {
		return word == "true", word
	}
	return n, word
}
