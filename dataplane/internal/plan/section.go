package plan

import (
	"iter"
	"slices"
	"strings"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/internal/cfgline"
)

// A section runs from a header line up to the next. Text before the first
// header is a section with no keyword.
type section struct {
	keyword, name, from string
	offset              int
	text                string
}

func (s section) String() string {
	if s.keyword == "" {
		return "the text before the first section"
	}
	return strings.TrimSpace(s.keyword + " " + s.name)
}

func (s section) hasServers() bool { return s.keyword == "backend" || s.keyword == "listen" }

// lines yields the words of each line that has any, the header included.
func (s section) lines() iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		for line := range strings.Lines(s.text) {
			if w := words(line); len(w) > 0 && !yield(w) {
				return
			}
		}
	}
}

// words splits a line as HAProxy does and drops its comment. Quotes and
// backslashes stay in the words.
func words(line string) []string {
	var all []string
	for {
		var word string
		if word, line = nextWord(line); word == "" {
			return all
		}
		if all == nil {
			all = make([]string, 0, 4)
		}
		all = append(all, word)
	}
}

func nextWord(line string) (word, rest string) {
	first, rest := cfgline.Cut(line)
	return string(first), rest
}

// isHeader reports whether a line opens a section. Indentation and quotes mean
// nothing to HAProxy.
func isHeader(line string) bool {
	first, _ := cfgline.Cut(line)
	return cfgline.IsSection(first.Text())
}

func newSection(header string, offset int) section {
	s := section{offset: offset}
	if !isHeader(header) {
		return s
	}
	w := words(header)
	for i := range w {
		w[i] = cfgline.Word(w[i]).Text()
	}
	s.keyword, w = w[0], w[1:]
	if len(w)%2 == 1 { // `defaults from X` has no name
		s.name, w = w[0], w[1:]
	}
	if len(w) >= 2 && w[0] == "from" {
		s.from = w[1]
	}
	return s
}

// sections yields the sections between two offsets, of which the first is the
// start of a section and the second the end of one.
func sections(text bundle.Text, from, to int) iter.Seq[section] {
	return func(yield func(section) bool) {
		var current section
		offset := from
		for line := range lines(text, from, to) {
			if offset == from {
				current = newSection(line, offset)
			} else if isHeader(line) {
				current.text = text.Slice(current.offset, offset)
				if !yield(current) {
					return
				}
				current = newSection(line, offset)
			}
			offset += len(line)
		}
		if offset > from {
			current.text = text.Slice(current.offset, offset)
			yield(current)
		}
	}
}

// lines yields the lines between two line starts, without copying them.
func lines(text bundle.Text, from, to int) iter.Seq[string] {
	return func(yield func(string) bool) {
		for chunk := range text.Chunks(from, to) {
			for line := range strings.Lines(chunk) {
				if !yield(line) {
					return
				}
			}
		}
	}
}

// A window is a run of whole sections, before and after some edits.
type window struct {
	old, now []section
	// end is where the window ends in the old text, and shift how far the text
	// after it has moved.
	end, shift int
}

// changedWindows returns the sections that differ between two configurations,
// along with a few neighbours.
func changedWindows(old, now bundle.Text) []window {
	var windows []window
	edits, shift, floor := now.EditsFrom(old), 0, 0
	for len(edits) > 0 {
		// Lines inserted before a header belong to the section before it.
		start, end, growth := sectionStart(old, edits[0].From, floor), 0, 0
		for first := true; len(edits) > 0 && (first || edits[0].From <= end); first = false {
			e := edits[0]
			if first || e.To > end {
				end = sectionEnd(old, e.To)
			}
			growth, edits = growth+len(e.New)-(e.To-e.From), edits[1:]
		}
		windows = append(windows, window{
			old: slices.Collect(sections(old, start, end)),
			now: slices.Collect(sections(now, start+shift, end+shift+growth)),
			end: end, shift: shift + growth,
		})
		shift, floor = shift+growth, end
	}
	return windows
}

// sectionStart returns the last header that starts before offset, or floor.
func sectionStart(text bundle.Text, offset, floor int) int {
	for offset > floor {
		start := text.LineStart(offset - 1)
		if isHeader(text.Slice(start, offset)) {
			return start
		}
		offset = start
	}
	return floor
}

// sectionEnd returns the first header at or after offset, or the end.
func sectionEnd(text bundle.Text, offset int) int {
	for line := range lines(text, offset, text.Len()) {
		if isHeader(line) {
			break
		}
		offset += len(line)
	}
	return offset
}
