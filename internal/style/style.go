// Package style colours text for a terminal.
package style

import (
	"io"
	"os"

	"golang.org/x/term"
)

// A Style colours text, or leaves it as it is. The zero Style leaves it.
type Style struct{ Color bool }

// For returns the Style for w: in colour on a terminal, unless NO_COLOR is set.
func For(w io.Writer) Style { return Style{IsTerminal(w) && os.Getenv("NO_COLOR") == ""} }

// IsTerminal reports whether w is a terminal that knows escape sequences.
func IsTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// Bold is for headings.
func (s Style) Bold(text string) string { return s.paint("1", text) }

// Dim is for labels.
func (s Style) Dim(text string) string { return s.paint("2", text) }

// Red is for failures and removals.
func (s Style) Red(text string) string { return s.paint("31", text) }

// Green is for successes and additions.
func (s Style) Green(text string) string { return s.paint("32", text) }

// Yellow is for what needs attention.
func (s Style) Yellow(text string) string { return s.paint("33", text) }

// Cyan is for positions.
func (s Style) Cyan(text string) string { return s.paint("36", text) }

func (s Style) paint(code, text string) string {
	if !s.Color || text == "" {
		return text
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}
