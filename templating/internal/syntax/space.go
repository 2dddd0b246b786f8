package syntax

import "strings"

const (
	blanks     = " \t\r"
	whitespace = blanks + "\n"
)

// cutSpace fills in each piece of text, less what the tags beside it remove.
// There are two rules, both worked out on the original text: a - marker cuts
// all whitespace on its side, and a vanishing tag that stands alone on its line
// cuts the blanks around it and the line break.
func cutSpace(text string, pieces []*piece) {
	for i, p := range pieces {
		if p.node == nil {
			continue
		}
		from, to := p.start, p.end
		if i > 0 {
			if tag := pieces[i-1]; tag.trimAfter {
				from = p.end - len(strings.TrimLeft(text[p.start:p.end], whitespace))
			} else if _, end, alone := lineAround(text, tag); alone {
				from = end
			}
		}
		if i+1 < len(pieces) {
			if tag := pieces[i+1]; tag.trimBefore {
				to = p.start + len(strings.TrimRight(text[p.start:p.end], whitespace))
			} else if start, _, alone := lineAround(text, tag); alone {
				to = start
			}
		}
		if from < to {
			p.node.Offset, p.node.Text = from, text[from:to]
		}
	}
}

// lineAround returns the extent of the line that a vanishing tag has to itself.
func lineAround(text string, tag *piece) (start, end int, alone bool) {
	before, after := strings.TrimRight(text[:tag.start], blanks), strings.TrimLeft(text[tag.end:], blanks)
	alone = tag.vanishes && (before == "" || strings.HasSuffix(before, "\n")) && (after == "" || after[0] == '\n')
	return len(before), min(len(text)-len(after)+1, len(text)), alone
}

// onlySpace reports whether t, not yet cut, holds nothing but whitespace.
func onlySpace(t *Text) bool {
	text := t.Source.Text
	return strings.Trim(text[t.Offset:nextTag(text, t.Offset)], whitespace) == ""
}
