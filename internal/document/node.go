// Package document reads YAML and JSON the way kubectl does, into trees that
// remember their lines, and decodes those trees strictly into Go values.
package document

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// Kind is the JSON type of a Node.
type Kind uint8

// The kinds of Node.
const (
	Null Kind = iota
	Bool
	Number
	String
	List
	Map
)

// String names the kind for a message: "a list".
func (k Kind) String() string {
	return [...]string{"null", "a boolean", "a number", "a string", "a list", "a map"}[k]
}

// Node is a value in a document. Anchors and merge keys are resolved.
type Node struct {
	Kind Kind
	// Line counts from 1. For a member of a map it is the line of the key.
	Line int
	// Key is the name of a member of a map.
	Key string
	// Text is a scalar as it was written, without quotes and escapes.
	Text string
	// Items are the elements of a list, or the members of a map in source order.
	Items []Node

	literal string // a Bool or a Number, in JSON
}

// Get returns the member with this key, or a Null node.
func (n Node) Get(key string) Node {
	if n.Kind == Map {
		for _, member := range n.Items {
			if member.Key == key {
				return member
			}
		}
	}
	return Node{Line: n.Line}
}

// AppendJSON appends n as compact JSON with sorted keys, so that the order in
// which a file lists them makes no difference.
func (n Node) AppendJSON(out []byte) []byte {
	switch n.Kind {
	case Null:
		return append(out, "null"...)
	case Bool, Number:
		return append(out, n.literal...)
	case String:
		return gjson.AppendJSONString(out, n.Text)
	}
	brackets := "[]"
	if n.Kind == Map {
		brackets = "{}"
	}
	out = append(out, brackets[0])
	for i, item := range n.sortedItems() {
		if i > 0 {
			out = append(out, ',')
		}
		if n.Kind == Map {
			out = append(gjson.AppendJSONString(out, item.Key), ':')
		}
		out = item.AppendJSON(out)
	}
	return append(out, brackets[1])
}

func (n Node) sortedItems() []Node {
	byKey := func(a, b Node) int { return strings.Compare(a.Key, b.Key) }
	if n.Kind != Map || slices.IsSortedFunc(n.Items, byKey) {
		return n.Items
	}
	sorted := slices.Clone(n.Items)
	slices.SortFunc(sorted, byKey)
	return sorted
}

// Value returns n as nil, bool, int, float64, string, []any or map[string]any.
func (n Node) Value() any {
	switch n.Kind {
	case Bool:
		return n.literal == "true"
	case Number:
		if i, err := strconv.Atoi(n.literal); err == nil {
			return i
		}
		f, _ := strconv.ParseFloat(n.literal, 64) // number made the literal
		return f
	case String:
		return n.Text
	case List:
		list := make([]any, len(n.Items))
		for i, item := range n.Items {
			list[i] = item.Value()
		}
		return list
	case Map:
		members := make(map[string]any, len(n.Items))
		for _, member := range n.Items {
			members[member.Key] = member.Value()
		}
		return members
	}
	return nil
}

// Error is a fault at a place in a file.
type Error struct {
	File    string
	Line    int    // 0 if unknown
	Field   string // such as "spec.maps.hosts"; may be empty
	Message string
}

func (e *Error) Error() string {
	place := e.File
	if e.Line > 0 && e.File == "" {
		place = fmt.Sprintf("line %d", e.Line)
	} else if e.Line > 0 {
		place = fmt.Sprintf("%s:%d", e.File, e.Line)
	}
	return strings.Join(slices.DeleteFunc([]string{place, e.Field, e.Message}, func(s string) bool { return s == "" }), ": ")
}

func errorAt(line int, format string, args ...any) *Error {
	return &Error{Line: line, Message: fmt.Sprintf(format, args...)}
}

// members collects the members of a map, and refuses a key that repeats.
type members struct {
	items []Node
	lines map[string]int
}

func (m *members) add(member Node) *Error {
	if first, repeated := m.lines[member.Key]; repeated {
		hint := ""
		if member.Key == "apiVersion" || member.Key == "kind" {
			hint = "; is a --- missing between two objects?"
		}
		return errorAt(member.Line, "the key %q was already given on line %d%s", member.Key, first, hint)
	}
	if m.lines == nil {
		m.lines = map[string]int{}
	}
	m.lines[member.Key] = member.Line
	m.items = append(m.items, member)
	return nil
}
