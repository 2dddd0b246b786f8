package bundle

import "strings"

// EditsFrom returns edits that turn old into t, in order, with offsets into
// old. Each replaces whole lines with whole lines. They are small but need not
// be the smallest, and there are none exactly when the two are equal.
//
// If the two texts descend from one by [Text.Replace] and [Text.Update], the
// cost is that of the chunks which differ. Otherwise it is about linear.
func (t Text) EditsFrom(old Text) []Edit {
	if t == old {
		return nil
	}
	before, after, shared := unshared(old.root, t.root)
	var edits []Edit
	offset, growth, moved := 0, 0, false
	for len(before)+len(after) > 0 {
		var was, is string
		was, before = takeUnshared(before, shared)
		is, after = takeUnshared(after, shared)
		edits = diffLines(edits, offset, was, is)
		offset += len(was)
		growth += len(is) - len(was)
		// Edits never reorder chunks, so both lists now start with the same one.
		if len(before) > 0 {
			offset += before[0].size
			before, after = before[1:], after[1:]
			moved = moved || growth != 0
		}
	}
	if moved && growth == 0 && t.String() == old.String() {
		return nil // edits that cancel out, on either side of a repetitive chunk
	}
	return edits
}

// unshared opens both trees, level by level, until each is a list of leaves
// and of nodes that the other has too.
func unshared(a, b *node) (before, after []*node, shared map[*node]bool) {
	height := 0
	if a != nil {
		before, height = []*node{a}, a.height
	}
	if b != nil {
		after, height = []*node{b}, max(height, b.height)
	}
	shared = make(map[*node]bool)
	for ; height >= 0; height-- {
		level := make(map[*node]bool)
		for _, n := range before {
			if n.height == height {
				level[n] = true
			}
		}
		for _, n := range after {
			if level[n] {
				shared[n] = true
			}
		}
		if height > 0 {
			before, after = open(before, height, shared), open(after, height, shared)
		}
	}
	return before, after, shared
}

func open(nodes []*node, height int, shared map[*node]bool) []*node {
	opened := make([]*node, 0, len(nodes)+fanout)
	for _, n := range nodes {
		if n.height == height && !shared[n] {
			opened = append(opened, n.children...)
		} else {
			opened = append(opened, n)
		}
	}
	return opened
}

func takeUnshared(nodes []*node, shared map[*node]bool) (text string, rest []*node) {
	var parts []string
	for len(nodes) > 0 && !shared[nodes[0]] {
		parts, nodes = append(parts, nodes[0].text), nodes[1:]
	}
	return strings.Join(parts, ""), nodes
}

// anchorSize is how much text must recur for diffLines to take it as unchanged.
const anchorSize = 256

// diffLines appends the edits that turn was, which begins a line at offset,
// into is. It trims what the two have in common at both ends, and splits the
// rest at a stretch that both contain.
func diffLines(edits []Edit, offset int, was, is string) []Edit {
	if was == is {
		return edits
	}
	head := strings.LastIndexByte(was[:commonPrefix(was, is)], '\n') + 1
	was, is, offset = was[head:], is[head:], offset+head
	tail := commonSuffix(was, is)
	if !startsLine(was, len(was)-tail) || !startsLine(is, len(is)-tail) {
		_, rest, _ := strings.Cut(was[len(was)-tail:], "\n")
		tail = len(rest)
	}
	was, is = was[:len(was)-tail], is[:len(is)-tail]
	if min(len(was), len(is)) >= 4*anchorSize {
		for _, eighths := range [...]int{4, 3, 5, 2} {
			j := strings.LastIndexByte(is[:len(is)/8*eighths], '\n')
			if j < len(is)/8 {
				continue
			}
			if i := strings.Index(was, is[j:j+anchorSize]); i >= 0 {
				edits = diffLines(edits, offset, was[:i+1], is[:j+1])
				return diffLines(edits, offset+i+1, was[i+1:], is[j+1:])
			}
		}
	}
	return append(edits, Edit{From: offset, To: offset + len(was), New: is})
}

func startsLine(s string, i int) bool { return i == 0 || s[i-1] == '\n' }

// block is how many bytes are compared at once, which is far faster than singly.
const block = 512

func commonPrefix(a, b string) int {
	n, limit := 0, min(len(a), len(b))
	for n+block <= limit && a[n:n+block] == b[n:n+block] {
		n += block
	}
	for n < limit && a[n] == b[n] {
		n++
	}
	return n
}

func commonSuffix(a, b string) int {
	i, j := len(a), len(b)
	for i >= block && j >= block && a[i-block:i] == b[j-block:j] {
		i, j = i-block, j-block
	}
	for i > 0 && j > 0 && a[i-1] == b[j-1] {
		i, j = i-1, j-1
	}
	return len(a) - i
}
