package testreport

import (
	"fmt"
	"io"
	"time"

	"github.com/platen-ingress/platen/internal/style"
	"github.com/platen-ingress/platen/templating/suite"
)

const (
	eraseLine = "\r\x1b[K"
	// logInterval spaces the lines of progress where they cannot be erased, as in a CI job's log.
	logInterval = 10 * time.Second
)

// Progress keeps one line of a terminal up to date. Anywhere else it prints a line now and then.
type Progress struct {
	w        io.Writer
	terminal bool
	logged   time.Time
	failed   int
}

// NewProgress returns a Progress that writes to w.
func NewProgress(w io.Writer) *Progress {
	return &Progress{w: w, terminal: style.IsTerminal(w), logged: time.Now()}
}

// Update is for [suite.Options.Progress].
func (p *Progress) Update(done, total int, result *suite.Result) {
	if result.Status == suite.Failed {
		p.failed++
	}
	if p.terminal {
		fmt.Fprintf(p.w, "%s%d/%d tests, %d failed: %.40s", eraseLine, done, total, p.failed, result.Name)
	} else if time.Since(p.logged) >= logInterval {
		p.logged = time.Now()
		fmt.Fprintf(p.w, "%d/%d tests, %d failed\n", done, total, p.failed)
	}
}

// Clear removes the terminal's line.
func (p *Progress) Clear() {
	if p.terminal {
		fmt.Fprint(p.w, eraseLine)
	}
}
