package eval

import (
	"sort"
	"strings"
)

// maxTaken is how many texts that became values are remembered.
const maxTaken = 256

// printTaken gives text, about to be printed at offset, the spans of the renders
// and macros that made it, if it is their recent output with nothing changed but
// the space around lines, as after indent.
func (t *Trace) printTaken(offset int, text string) bool {
	type line struct {
		text string
		span Span
	}
	var printed []line
	for l := range strings.Lines(text) {
		if trimmed := strings.TrimSpace(l); trimmed != "" {
			printed = append(printed, line{trimmed, Span{Offset: offset}})
		}
		offset += len(l)
	}
	// Match from the end, where the newest text is.
	next := len(printed)
	for i := len(t.taken) - 1; i >= 0 && next > 0; i-- {
		taken := t.taken[i]
		for rest := strings.TrimRight(taken.text, " \t\r\n"); rest != "" && next > 0; {
			start := strings.LastIndexByte(rest, '\n') + 1
			content := strings.TrimLeft(rest[start:], " \t")
			if next--; content != printed[next].text {
				return false
			}
			at := len(rest) - len(content)
			span := taken.spans[sort.Search(len(taken.spans), func(i int) bool { return taken.spans[i].Offset > at })-1]
			if span.Literal {
				span.Pos.Offset += at - span.Offset
			}
			span.Offset, span.Literal = printed[next].span.Offset, false
			printed[next].span, rest = span, strings.TrimRight(rest[:start], " \t\r\n")
		}
	}
	if next > 0 || len(printed) == 0 || !strings.Contains(text, "\n") {
		return false
	}
	for _, l := range printed {
		t.spans = append(t.spans, l.span)
	}
	return true
}
