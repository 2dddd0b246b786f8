package document

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"math"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/platen-ingress/platen/internal/plaintext"
)

const (
	// MaxDepth bounds the nesting of a document.
	MaxDepth = 200
	// MaxAliasBytes bounds what the YAML aliases of one file may add to it.
	MaxAliasBytes = 64 << 20
	// MaxEntries bounds the list elements and map members of one document. Each
	// takes some hundreds of bytes while the document is being parsed.
	MaxEntries = 4_000_000
)

// Parse yields each document of a YAML or JSON text, skipping empty ones. It
// ends after the first error, which is an *Error that names file.
func Parse(file string, data []byte) iter.Seq2[Node, error] {
	return func(yield func(Node, error) bool) {
		if err := parse(data, func(n Node) bool { return n.Kind == Null || yield(n, nil) }); err != nil {
			err.File = file
			yield(Node{}, err)
		}
	}
}

// ParseOne returns the only document of a text; a Null node if there is none.
func ParseOne(file string, data []byte) (only Node, _ error) {
	for n, err := range Parse(file, data) {
		if err != nil {
			return Node{}, err
		}
		if only.Kind != Null {
			return Node{}, &Error{File: file, Line: n.Line, Message: "expected one document, and here starts a second"}
		}
		only = n
	}
	return only, nil
}

// Text returns a file's text as Parse reads it, in UTF-8.
func Text(file string, data []byte) (string, error) {
	text, err := decodeText(data)
	if err != nil {
		err.File = file
		return "", err
	}
	return string(text), nil
}

func decodeText(data []byte) ([]byte, *Error) {
	// Files that were joined keep their byte-order marks, which YAML allows before any document.
	text := plaintext.Decode(data)
	if mark := []byte("\n\uFEFF"); bytes.Contains(text, mark) {
		text = bytes.ReplaceAll(text, mark, []byte("\n"))
	}
	if !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
		at := bytes.IndexAny(text, "\x00\uFFFD") // U+FFFD stands for any invalid sequence
		return nil, errorAt(lineAt(text, at), "not UTF-8 text; save the file as UTF-8")
	}
	return text, nil
}

func parse(data []byte, yield func(Node) bool) *Error {
	text, err := decodeText(data)
	if err != nil {
		return err
	}
	if err := checkEntries(text); err != nil {
		return err
	}
	// YAML reads nearly all JSON, but neither a stream of values nor surrogate pairs.
	ends, notJSON := splitJSON(text)
	if notJSON == nil {
		return parseJSON(string(text), ends, yield)
	}
	fault := parseYAML(text, yield)
	if fault != nil && len(ends) == 0 && startsLikeJSON.Match(text) && strings.HasPrefix(fault.Message, invalidYAML) {
		return notJSON
	}
	return fault
}

var startsLikeJSON = regexp.MustCompile(`^\s*(/[/*]|(\[\s*)?\{\s*["/])`)

// checkEntries counts the punctuation that can start an entry, since the YAML
// parser builds a whole document before anything could count its nodes.
func checkEntries(text []byte) *Error {
	start, entries := 0, 0
	for i, c := range text {
		switch c {
		case ',', ':', '[', '{', '?':
			entries++
		case '-':
			if i+1 < len(text) && text[i+1] <= ' ' {
				entries++
			}
		case '\n':
			if rest := text[i+1:]; len(rest) > 3 && string(rest[:3]) == "---" && rest[3] <= ' ' {
				start, entries = i+1, 0
			}
		}
		if entries > MaxEntries {
			return errorAt(lineAt(text, start), "the document has more than %d entries; split it into several", MaxEntries)
		}
	}
	return nil
}

func lineAt(text []byte, offset int) int { return 1 + bytes.Count(text[:offset], []byte("\n")) }

// splitJSON returns the offset at which each value ends, or why text is not JSON.
func splitJSON(text []byte) (ends []int, _ *Error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	for {
		err := decoder.Decode(&json.RawMessage{})
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			fault := errorAt(lineAt(text, min(int(syntax.Offset), len(text))), "invalid JSON: %v", err)
			if strings.Contains(fault.Message, "character '/'") {
				fault.Message += "; JSON has no comments"
			}
			return ends, fault
		} else if errors.Is(err, io.EOF) {
			return ends, nil
		} else if err != nil {
			return ends, errorAt(lineAt(text, len(text)), "invalid JSON: it ends too soon")
		}
		ends = append(ends, int(decoder.InputOffset()))
	}
}

type jsonReader struct {
	text         string
	offset, line int // line is the line of offset, which only grows
}

func parseJSON(text string, ends []int, yield func(Node) bool) *Error {
	r := jsonReader{text: text, line: 1}
	start := 0
	for _, end := range ends {
		value := gjson.Parse(text[start:end])
		value.Index += start
		n, err := r.node(value, 0)
		if err != nil || !yield(n) {
			return err
		}
		start = end
	}
	return nil
}

func (r *jsonReader) lineOf(offset int) int {
	if offset > r.offset {
		r.line += strings.Count(r.text[r.offset:offset], "\n")
		r.offset = offset
	}
	return r.line
}

func (r *jsonReader) node(v gjson.Result, depth int) (n Node, err *Error) {
	n.Line = r.lineOf(v.Index)
	switch v.Type {
	case gjson.Null:
		return n, nil
	case gjson.True, gjson.False:
		return Node{Kind: Bool, Line: n.Line, Text: v.Raw, literal: v.Raw}, nil
	case gjson.String:
		return Node{Kind: String, Line: n.Line, Text: v.Str}, nil
	case gjson.Number:
		if i, err := strconv.ParseInt(v.Raw, 10, 64); err == nil {
			return integer(n.Line, v.Raw, i), nil
		}
		return float(n.Line, v.Raw, v.Num)
	}
	if depth == MaxDepth {
		return n, tooDeep(n.Line)
	}
	n.Kind = List
	if v.IsObject() {
		n.Kind = Map
	}
	var m members
	v.ForEach(func(key, value gjson.Result) bool {
		line := r.lineOf(key.Index)
		var item Node
		if item, err = r.node(value, depth+1); err != nil {
			return false
		}
		if n.Kind == List {
			m.items = append(m.items, item)
			return true
		}
		item.Key, item.Line = key.Str, line
		err = m.add(item)
		return err == nil
	})
	n.Items = m.items
	return n, err
}

func tooDeep(line int) *Error { return errorAt(line, "nested more than %d levels deep", MaxDepth) }

func integer(line int, text string, i int64) Node {
	return Node{Kind: Number, Line: line, Text: text, literal: strconv.FormatInt(i, 10)}
}

// float writes a whole number without a fraction, as it comes back from an API server.
func float(line int, text string, f float64) (Node, *Error) {
	if math.IsInf(f, 0) || math.IsNaN(f) {
		return Node{}, errorAt(line, "JSON has no such number; put it in quotes")
	}
	literal, _ := json.Marshal(f) // f is finite
	return Node{Kind: Number, Line: line, Text: text, literal: string(literal)}, nil
}
