package bundle

import (
	"io"
	"iter"
	"slices"
	"strings"
)

const (
	// leafSize is the size at which text is cut into a new leaf, at the next
	// line break. It bounds what a small edit copies and compares.
	leafSize = 2 << 10
	fanout   = 32
)

// Text is an immutable string, held as a tree of chunks so that an edited copy
// shares all but the edited chunks. The zero value is empty. Two values that
// are == have the same content; use [Text.Equal] for the converse.
type Text struct{ root *node }

// A node is a leaf, with height 0 and text, or holds children that are all one
// lower. No node is empty, and every leaf but the last ends in a line break.
type node struct {
	size     int
	breaks   int // line breaks
	height   int
	text     string
	children []*node
}

// NewText returns s as a Text, without copying it.
func NewText(s string) Text { return Text{joinNodes(leaves(s))} }

func leaves(s string) []*node {
	var nodes []*node
	for s != "" {
		n := len(s)
		if n > leafSize+leafSize/2 {
			if i := strings.IndexByte(s[leafSize:], '\n'); i >= 0 {
				n = leafSize + i + 1
			}
		}
		nodes = append(nodes, &node{size: n, breaks: strings.Count(s[:n], "\n"), text: s[:n]})
		s = s[n:]
	}
	return nodes
}

// parents puts nodes of one height under as few parents as will hold them.
func parents(nodes []*node) []*node {
	var up []*node
	for count := (len(nodes) + fanout - 1) / fanout; count > 0; count-- {
		n := len(nodes) / count
		p := &node{height: nodes[0].height + 1, children: nodes[:n:n]}
		for _, c := range p.children {
			p.size, p.breaks = p.size+c.size, p.breaks+c.breaks
		}
		up, nodes = append(up, p), nodes[n:]
	}
	return up
}

func joinNodes(nodes []*node) *node {
	for len(nodes) > 1 {
		nodes = parents(nodes)
	}
	if len(nodes) == 0 {
		return nil
	}
	root := nodes[0]
	for len(root.children) == 1 {
		root = root.children[0]
	}
	return root
}

// Len returns the length in bytes.
func (t Text) Len() int {
	if t.root == nil {
		return 0
	}
	return t.root.size
}

// String returns the whole text.
func (t Text) String() string { return t.Slice(0, t.Len()) }

// Slice returns the bytes from offset from up to offset to. It panics if they
// are out of range.
func (t Text) Slice(from, to int) string {
	if from < 0 || from > to || to > t.Len() {
		panic("bundle: slice out of range")
	}
	var b strings.Builder
	for chunk := range t.Chunks(from, to) {
		if len(chunk) == to-from {
			return chunk
		}
		b.Grow(to - from - b.Len())
		b.WriteString(chunk)
	}
	return b.String()
}

// Chunks yields the bytes from offset from up to offset to, in order and
// without copying. One chunk follows another only at the start of a line.
func (t Text) Chunks(from, to int) iter.Seq[string] {
	return func(yield func(string) bool) {
		if t.root != nil && from < to {
			t.root.walk(from, to, yield)
		}
	}
}

func (n *node) walk(from, to int, yield func(string) bool) bool {
	if from >= n.size || to <= 0 {
		return true
	}
	if n.height == 0 {
		return yield(n.text[max(from, 0):min(to, n.size)])
	}
	for _, c := range n.children {
		if !c.walk(from, to, yield) {
			return false
		}
		from, to = from-c.size, to-c.size
	}
	return true
}

// WriteTo implements [io.WriterTo]. It makes many small writes.
func (t Text) WriteTo(w io.Writer) (int64, error) {
	var total int64
	for chunk := range t.Chunks(0, t.Len()) {
		n, err := io.WriteString(w, chunk)
		total += int64(n)
		if err != nil {
			return total, err
		}
	}
	return total, nil
}

// LineStart returns the offset at which the line that holds offset begins.
func (t Text) LineStart(offset int) int {
	if t.root == nil {
		return 0
	}
	start, leaf := t.leafAt(offset)
	return start + strings.LastIndexByte(leaf.text[:offset-start], '\n') + 1
}

// LinesBefore returns the number of line breaks before offset.
func (t Text) LinesBefore(offset int) (lines int) {
	n := t.root
	if offset >= t.Len() {
		if n == nil {
			return 0
		}
		return n.breaks
	}
	for n.height > 0 {
		i := 0
		for ; offset >= n.children[i].size; i++ {
			offset, lines = offset-n.children[i].size, lines+n.children[i].breaks
		}
		n = n.children[i]
	}
	return lines + strings.Count(n.text[:offset], "\n")
}

// LineOffset returns the offset that follows the given number of line breaks, or
// the length if there are fewer.
func (t Text) LineOffset(lines int) (offset int) {
	n := t.root
	if n == nil || lines > n.breaks {
		return t.Len()
	}
	for n.height > 0 {
		i := 0
		for ; lines > n.children[i].breaks; i++ {
			offset, lines = offset+n.children[i].size, lines-n.children[i].breaks
		}
		n = n.children[i]
	}
	rest := n.text
	for range lines {
		_, rest, _ = strings.Cut(rest, "\n")
	}
	return offset + n.size - len(rest)
}

// leafAt returns the leaf that holds offset, or the last one, and its offset.
func (t Text) leafAt(offset int) (int, *node) {
	start, n := 0, t.root
	for n.height > 0 {
		i := 0
		for ; i < len(n.children)-1 && offset >= start+n.children[i].size; i++ {
			start += n.children[i].size
		}
		n = n.children[i]
	}
	return start, n
}

// An Edit replaces the bytes from offset From up to offset To with New.
type Edit struct {
	From, To int
	New      string
}

// Replace returns t with the edits made. They must be in order and must not
// overlap, and all their offsets refer to t. It panics if one is out of range.
func (t Text) Replace(edits ...Edit) Text {
	for _, e := range slices.Backward(edits) {
		if t.Slice(e.From, e.To) == e.New {
			continue
		}
		if t.root == nil {
			t = NewText(strings.Clone(e.New))
			continue
		}
		// Whole leaves are rewritten, so that each still ends in a line break.
		from, _ := t.leafAt(e.From)
		to, last := t.leafAt(e.To)
		to += last.size
		// Join always copies here, so the leaves pin no larger string.
		text := strings.Join([]string{t.Slice(from, e.From), e.New, t.Slice(e.To, to)}, "")
		t = Text{joinNodes(t.root.splice(from, to, leaves(text)))}
	}
	return t
}

// splice returns nodes of n's height in which the leaves between two offsets
// have given way to others.
func (n *node) splice(from, to int, with []*node) []*node {
	if from >= n.size || to <= 0 {
		return []*node{n}
	}
	if n.height == 0 {
		if from == 0 {
			return with
		}
		return nil
	}
	children := make([]*node, 0, len(n.children)+1)
	for _, c := range n.children {
		children = append(children, c.splice(from, to, with)...)
		from, to = from-c.size, to-c.size
	}
	return parents(children)
}

// Update returns s as a Text that shares with t all the chunks it can. If s is
// t's content, that is t itself. The result holds on to no part of s.
func (t Text) Update(s string) Text {
	from, to, rest := 0, t.Len(), s
	for chunk := range t.Chunks(0, to) {
		if !strings.HasPrefix(rest, chunk) || !strings.HasSuffix(chunk, "\n") {
			break
		}
		from, rest = from+len(chunk), rest[len(chunk):]
	}
	for to > from {
		start, leaf := t.leafAt(to - 1)
		if !strings.HasSuffix(rest, leaf.text) || !startsLine(rest, len(rest)-leaf.size) {
			break
		}
		to, rest = start, rest[:len(rest)-leaf.size]
	}
	edits := diffLines(nil, from, t.Slice(from, to), rest)
	if len(edits) > t.Len()/leafSize/4+4 {
		return NewText(strings.Clone(s))
	}
	return t.Replace(edits...)
}

// Equal reports whether t and other have the same content.
func (t Text) Equal(other Text) bool {
	return t == other || t.Len() == other.Len() && len(t.EditsFrom(other)) == 0
}
