// Package syntax scans and parses templates.
package syntax

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
)

// Limits on one template.
const (
	MaxSource  = 4 << 20 // bytes
	MaxNesting = 1000    // blocks, brackets and operators around one operand
)

// A Source is the text of one template.
type Source struct {
	Name, Text string

	once       sync.Once
	lineStarts []int
}

// A Pos is a place in a template.
type Pos struct {
	Source *Source
	Offset int
}

// Position returns p. Nodes have this method by embedding a Pos.
func (p Pos) Position() Pos { return p }

// Locate returns the line and the column, both from 1, and the line's text.
// Columns count runes.
func (p Pos) Locate() (line, column int, text string) {
	s := p.Source
	s.once.Do(func() {
		s.lineStarts = []int{0}
		for i := range len(s.Text) {
			if s.Text[i] == '\n' {
				s.lineStarts = append(s.lineStarts, i+1)
			}
		}
	})
	line, _ = slices.BinarySearch(s.lineStarts, p.Offset+1)
	start := s.lineStarts[line-1]
	text, _, _ = strings.Cut(s.Text[start:], "\n")
	return line, utf8.RuneCountInString(s.Text[start:p.Offset]) + 1, strings.TrimSuffix(text, "\r")
}

// An Error is a fault in a template, found while it is loaded or run.
type Error struct {
	Pos     Pos
	Message string
	// Hint suggests a remedy, such as the nearest right name.
	Hint string
	// Chain holds the renders, imports and macro calls that led to Pos,
	// innermost first.
	Chain []Pos
	// Missing is the name of the template that was not found, if that is the fault.
	Missing string
	Cause   error
}

func (e *Error) Error() string { return e.Message }
func (e *Error) Unwrap() error { return e.Cause }

// Errorf returns an Error at pos.
func Errorf(pos Pos, format string, args ...any) *Error {
	return &Error{Pos: pos, Message: fmt.Sprintf(format, args...)}
}

// WithHint sets e's hint and returns e.
func (e *Error) WithHint(format string, args ...any) *Error {
	e.Hint = fmt.Sprintf(format, args...)
	return e
}
