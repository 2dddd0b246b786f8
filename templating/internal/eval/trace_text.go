package eval

import (
	"sort"
	"strings"
)

// maxTaken is how many texts that became values are remembered.
const maxTaken = 256

// A Kept is a text that a function has put aside, with where its lines came from.
type Kept struct {
	Text  string
	Spans []Span
}

// Keep tells the run's trace, if it has one, that the function being called makes
// a file of text. Lines that no recent render printed are put down to the call.
func (r *Run) Keep(name, text string) {
	if t := r.trace; t != nil {
		spans, _ := t.takenSpans(0, text)
		t.Kept[name] = Kept{text, append([]Span{{Pos: r.Position(), scope: t.scope, seen: len(t.scope.objects)}}, spans...)}
	}
}

// takenSpans gives text, which starts at offset, the spans of the renders and
// macros that made it, as far as it ends in their recent output with nothing
// changed but the space around lines, as after indent.
func (t *Trace) takenSpans(offset int, text string) (spans []Span, all bool) {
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
match:
	for i := len(t.taken) - 1; i >= 0 && next > 0; i-- {
		taken := t.taken[i]
		for rest := strings.TrimRight(taken.text, " \t\r\n"); rest != "" && next > 0; {
			start := strings.LastIndexByte(rest, '\n') + 1
			content := strings.TrimLeft(rest[start:], " \t")
			if content != printed[next-1].text {
				break match
			}
			next--
			at := len(rest) - len(content)
			span := taken.spans[sort.Search(len(taken.spans), func(i int) bool { return taken.spans[i].Offset > at })-1]
			if span.Literal {
				span.Pos.Offset += at - span.Offset
			}
			span.Offset, span.Literal = printed[next].span.Offset, false
			printed[next].span, rest = span, strings.TrimRight(rest[:start], " \t\r\n")
		}
	}
	for _, l := range printed[next:] {
		spans = append(spans, l.span)
	}
	return spans, next == 0 && len(spans) > 0
}
