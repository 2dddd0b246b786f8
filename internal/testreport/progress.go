package testreport

import (
	"fmt"
	"io"
	"os"

	"golang.org/x/term"

	"github.com/platen-ingress/platen/templating/suite"
)

const eraseLine = "\r\x1b[K"

// Progress keeps one line of a terminal up to date.
type Progress struct {
	w      io.Writer
	failed int
}

// NewProgress returns a Progress that prints nothing unless w is a terminal.
func NewProgress(w io.Writer) *Progress {
	if !isTerminal(w) {
		w = io.Discard
	}
	return &Progress{w: w}
}

// Update is for [suite.Options.Progress].
func (p *Progress) Update(done, total int, result *suite.Result) {
	if result.Status == suite.Failed {
		p.failed++
	}
	fmt.Fprintf(p.w, "%s%d/%d tests, %d failed: %.40s", eraseLine, done, total, p.failed, result.Name)
}

// Clear removes the line.
func (p *Progress) Clear() { fmt.Fprint(p.w, eraseLine) }

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

func hasColor(w io.Writer) bool { return isTerminal(w) && os.Getenv("NO_COLOR") == "" }
