package document

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"sort"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

func parseYAML(text []byte, yield func(Node) bool) *Error {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	r := yamlReader{anchors: map[*yaml.Node]anchor{}}
	for {
		var doc yaml.Node
		if err := decoder.Decode(&doc); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return syntaxError(text, err)
		}
		n, err := r.node(doc.Content[0], 0)
		if err != nil || !yield(n) {
			return err
		}
	}
}

const (
	invalidYAML = "invalid YAML: "
	// Text that is copied from a web page often has these in place of spaces.
	noBreakSpace  = "\u00a0"
	noBreakAdvice = "this line has a no-break space (U+00A0); replace it with a plain one"
)

var (
	yamlMessage = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)
	// The name is left out of the message: it may be an unquoted password.
	unknownAnchor = regexp.MustCompile(`(?s)^unknown anchor '(.*)' referenced`)
	tabIndent     = regexp.MustCompile(`^ *\t`)
)

func syntaxError(text []byte, err error) *Error {
	m := yamlMessage.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(m[1]) // the parser leaves out line 1
	line, message := max(line, 1), m[2]
	if name := unknownAnchor.FindStringSubmatch(message); name != nil {
		line = lineAt(text, max(0, bytes.Index(text, []byte("*"+name[1]))))
		message = "an alias names no anchor; a value that starts with * needs quotes"
	}
	if message == "did not find expected key" || message == "did not find expected '-' indicator" {
		line = firstFailingLine(text, line, err)
		message += "; check this line's indentation and quotes"
	}
	if message == "found incompatible YAML document" {
		line = lineAt(text, max(0, bytes.Index(text, []byte("%YAML"))))
		message = "Kubernetes reads YAML 1.1, in which an unquoted yes or no is a boolean; remove the %YAML line"
	}
	// The parser tends to notice a fault a line early or late.
	number := 0
	for source := range bytes.Lines(text) {
		if number++; number > line+1 {
			break
		}
		switch {
		case number < line-1:
		case tabIndent.Match(source) && (strings.Contains(message, "tab") || strings.Contains(message, "cannot start any token")):
			return errorAt(number, invalidYAML+"indent with spaces, not tabs")
		case bytes.Contains(source, []byte(noBreakSpace)):
			return errorAt(number, invalidYAML+noBreakAdvice)
		case bytes.HasPrefix(source, []byte("```")):
			return errorAt(number, invalidYAML+"remove the Markdown fence (```)")
		case number == line && bytes.Contains(source, []byte(" *.")):
			message += "; a value that starts with * needs quotes"
		case number == line && strings.Contains(message, "cannot start any token") && bytes.Contains(source, []byte("{%")):
			message += "; a template goes in a block after |, with all its lines indented"
		case number == line && strings.Contains(message, "unknown escape"):
			message += "; in double quotes a backslash is doubled, and in single quotes it is not"
		}
	}
	return errorAt(line, invalidYAML+"%s", message)
}

// maxSearchBytes bounds the texts that firstFailingLine parses again and again.
const maxSearchBytes = 4 << 20

// firstFailingLine returns the line with which text starts to give fault. For a
// line that fits no block the parser names only the start of the block around it.
func firstFailingLine(text []byte, start int, fault error) int {
	if len(text) > maxSearchBytes {
		return start
	}
	ends := []int{0}
	for line := range bytes.Lines(text) {
		ends = append(ends, ends[len(ends)-1]+len(line))
	}
	return sort.Search(len(ends)-1, func(lines int) bool {
		var err error
		for decoder := yaml.NewDecoder(bytes.NewReader(text[:ends[lines]])); err == nil; {
			err = decoder.Decode(new(yaml.Node))
		}
		return err.Error() == fault.Error()
	})
}

type yamlReader struct {
	anchors map[*yaml.Node]anchor // an anchor is entered once its value is complete
	size    int                   // of all that was read, with aliases expanded
	aliased int                   // the part of size that came from aliases
	deepest int                   // the greatest depth within the current anchor
}

type anchor struct {
	node         Node
	size, height int
}

// nodeOverhead is about what a decoded value costs besides its text.
const nodeOverhead = 16

func (r *yamlReader) node(y *yaml.Node, depth int) (Node, *Error) {
	if y.Kind == yaml.AliasNode {
		return r.alias(y, depth)
	}
	if depth > MaxDepth {
		return Node{}, tooDeep(y.Line)
	}
	start, outer := r.size, r.deepest
	r.size += nodeOverhead + len(y.Value)
	r.deepest = depth

	var n Node
	var err *Error
	switch y.Kind {
	case yaml.MappingNode:
		n, err = r.mapping(y, depth)
	case yaml.SequenceNode:
		n = Node{Kind: List, Line: y.Line, Items: make([]Node, len(y.Content))}
		for i := 0; i < len(y.Content) && err == nil; i++ {
			n.Items[i], err = r.node(y.Content[i], depth+1)
		}
	default:
		n, err = scalar(y)
	}
	if y.Anchor != "" {
		r.anchors[y] = anchor{n, r.size - start, r.deepest - depth}
	}
	r.deepest = max(r.deepest, outer)
	return n, err
}

func (r *yamlReader) alias(y *yaml.Node, depth int) (Node, *Error) {
	a, complete := r.anchors[y.Alias]
	r.size += a.size
	r.aliased += a.size
	r.deepest = max(r.deepest, depth+a.height)
	switch {
	case !complete:
		return Node{}, errorAt(y.Line, "an alias stands inside its own anchor")
	case r.aliased > MaxAliasBytes:
		return Node{}, errorAt(y.Line, "aliases expand to more than %d MiB", MaxAliasBytes>>20)
	case r.deepest > MaxDepth:
		return Node{}, tooDeep(y.Line)
	}
	a.node.Line = y.Line
	return a.node, nil
}

func (r *yamlReader) mapping(y *yaml.Node, depth int) (Node, *Error) {
	m := members{items: make([]Node, 0, len(y.Content)/2)}
	var merged []Node
	for i := 0; i < len(y.Content); i += 2 {
		key, err := r.node(y.Content[i], depth+1)
		if err != nil {
			return key, err
		}
		value, err := r.node(y.Content[i+1], depth+1)
		switch {
		case err != nil:
		case key.Kind >= List:
			err = errorAt(key.Line, "a key must be text; a value that starts with {{ needs quotes")
		case y.Content[i].Style == 0 && strings.HasPrefix(key.Text, noBreakSpace):
			err = errorAt(key.Line, noBreakAdvice)
		case y.Content[i].Tag != "!!merge":
			value.Key, value.Line = key.Text, key.Line
			err = m.add(value)
		case value.Kind == List:
			merged = append(merged, value.Items...)
		default:
			merged = append(merged, value)
		}
		if err != nil {
			return value, err
		}
	}
	for _, source := range merged {
		if source.Kind != Map {
			return source, errorAt(source.Line, "<< takes a map or a list of maps")
		}
		for _, member := range source.Items {
			if _, overridden := m.lines[member.Key]; !overridden {
				_ = m.add(member) // the key is new
			}
		}
	}
	return Node{Kind: Map, Line: y.Line, Items: m.items}, nil
}

func scalar(y *yaml.Node) (Node, *Error) {
	n := Node{Kind: String, Line: y.Line, Text: y.Value}
	tag := y.ShortTag()
	if y.Style == 0 {
		// kubectl and Helm read YAML 1.1, in which these are booleans too.
		switch y.Value {
		case "yes", "Yes", "YES", "on", "On", "ON", "no", "No", "NO", "off", "Off", "OFF":
			tag = "!!bool"
		}
	}
	var err error
	switch tag {
	case "!!null":
		n.Kind = Null
	case "!!bool":
		var b bool
		err = y.Decode(&b)
		n.Kind, n.literal = Bool, strconv.FormatBool(b)
	case "!!int", "!!float":
		var i int64
		if tag == "!!int" && y.Decode(&i) == nil {
			return integer(y.Line, y.Value, i), nil
		}
		var f float64
		if err = y.Decode(&f); err == nil {
			return float(y.Line, y.Value, f)
		}
	case "!!binary":
		err = y.Decode(&n.Text)
	}
	if err != nil {
		return n, errorAt(y.Line, "the value is not a valid %s", tag)
	}
	return n, nil
}
