package templating

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/platen-ingress/platen/templating/internal/eval"
	"github.com/platen-ingress/platen/templating/internal/syntax"
)

// A Position is a place in a template. Lines and columns count from 1.
type Position struct {
	Template string `json:"template"`
	Line     int    `json:"line"`
	Column   int    `json:"column"`
}

// String returns "NAME:LINE:COLUMN".
func (p Position) String() string { return fmt.Sprintf("%s:%d:%d", p.Template, p.Line, p.Column) }

func position(p syntax.Pos) Position {
	if p.Source == nil {
		return Position{}
	}
	line, column, _ := p.Locate()
	return Position{p.Source.Name, line, column}
}

func positions(list []syntax.Pos) (all []Position) {
	for _, p := range list {
		all = append(all, position(p))
	}
	return all
}

// A Warning is an error that a template dropped, by using only the first result
// of a function.
type Warning struct {
	Position Position `json:"position"`
	Message  string   `json:"message"`
}

// String returns "NAME:LINE:COLUMN: message".
func (w Warning) String() string { return w.Position.String() + ": " + w.Message }

// A Fault is what the errors of this package have in common.
type Fault struct {
	Position Position
	// Message is the cause alone. After fail(m) it is m.
	Message string
	// Hint suggests a remedy, such as the nearest right name. It may be empty.
	Hint string
	// Source is the line of the template at Position.
	Source string
	// Chain holds the renders, imports and calls that led there, innermost first.
	Chain []Position
	cause error
}

// Error returns "NAME:LINE:COLUMN: message". [Describe] gives the rest.
func (f *Fault) Error() string { return f.Position.String() + ": " + f.Message }

// Unwrap returns the error that caused the fault, if there is one.
func (f *Fault) Unwrap() error { return f.cause }

func (f *Fault) fault() *Fault { return f }

// A CompileError is a fault found at load.
type CompileError struct{ Fault }

// A RenderError is a fault found by running a template, such as a call of fail
// or a limit other than that on time.
type RenderError struct{ Fault }

// A TimeoutError says where a render stood when its time ran out or its context
// ended. It wraps the context's error.
type TimeoutError struct{ Fault }

// A NotFoundError says that a template names a snippet that does not exist. It is
// the cause of a [CompileError] or, if the name is computed, of a [RenderError].
type NotFoundError struct {
	Position Position
	Name     string
}

func (e *NotFoundError) Error() string {
	return fmt.Sprintf("%s: there is no template %q", e.Position, e.Name)
}

// ErrStore matches a [RenderError] for which a store or its objects are to blame:
// a failed read, an object that does not fit its schema, or an ambiguous GetSingle.
var ErrStore = eval.ErrStore

func newFault(e *syntax.Error) Fault {
	f := Fault{Position: position(e.Pos), Message: e.Message, Hint: e.Hint, Chain: positions(e.Chain), cause: e.Cause}
	if e.Pos.Source != nil {
		_, _, f.Source = e.Pos.Locate()
	}
	if e.Missing != "" {
		f.cause = &NotFoundError{f.Position, e.Missing}
	}
	return f
}

func runError(e *syntax.Error) error {
	if errors.Is(e.Cause, context.DeadlineExceeded) || errors.Is(e.Cause, context.Canceled) {
		return &TimeoutError{newFault(e)}
	}
	return &RenderError{newFault(e)}
}

const (
	maxChainShown = 10
	maxLineShown  = 160 // runes
)

// Describe returns err's message with, below each fault of a template in it, the
// source line and a caret, the hint, and the chain that led there.
func Describe(err error) string {
	if err == nil {
		return ""
	}
	var text strings.Builder
	rest := err.Error()
	var walk func(error)
	walk = func(err error) {
		switch e := err.(type) { //nolint:errorlint // this walks the tree itself
		case interface{ fault() *Fault }:
			if before, after, ok := strings.Cut(rest, err.Error()); ok {
				text.WriteString(before + err.Error() + e.fault().details())
				rest = after
			}
		case interface{ Unwrap() error }:
			walk(e.Unwrap())
		case interface{ Unwrap() []error }:
			for _, part := range e.Unwrap() {
				walk(part)
			}
		}
	}
	walk(err)
	return text.String() + rest
}

func (f *Fault) details() string {
	var b strings.Builder
	if line, caret := []rune(f.Source), f.Position.Column-1; len(line) > 0 {
		from := max(0, min(caret, len(line))-maxLineShown*2/3)
		line, caret = line[from:min(len(line), from+maxLineShown)], caret-from
		pad := strings.Map(func(r rune) rune {
			if r == '\t' {
				return r
			}
			return ' '
		}, string(line[:min(caret, len(line))]))
		fmt.Fprintf(&b, "\n    %s\n    %s^", string(line), pad)
	}
	if f.Hint != "" {
		b.WriteString("\n  hint: " + f.Hint)
	}
	for _, p := range f.Chain[:min(len(f.Chain), maxChainShown)] {
		fmt.Fprintf(&b, "\n  from %s", p)
	}
	if more := len(f.Chain) - maxChainShown; more > 0 {
		fmt.Fprintf(&b, "\n  from %d more", more)
	}
	return b.String()
}
