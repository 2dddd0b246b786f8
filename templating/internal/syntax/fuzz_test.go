package syntax

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
)

// FuzzParse requires that every position lies in the source, that text is
// passed on as it stands, and that CRLF line ends change neither verdict nor place.
func FuzzParse(f *testing.F) {
	for _, text := range readAll(f, "../../../libraries/bundled/*/snippets/*") {
		if len(text) < 3000 {
			f.Add(text)
		}
	}
	example := regexp.MustCompile("(?ms)^```(?:template|snippet).*?\n(.*?)^```$")
	for _, page := range readAll(f, "../../../docs/*.md") {
		for _, match := range example.FindAllStringSubmatch(page, -1) {
			f.Add(match[1])
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		lines, fault := parseLines(t, text)
		if strings.Contains(text, "\r") {
			return
		}
		again, faultAgain := parseLines(t, strings.ReplaceAll(text, "\n", "\r\n"))
		if (fault == nil) != (faultAgain == nil) || !reflect.DeepEqual(lines, again) {
			t.Fatalf("with LF: lines %v, %v; with CRLF: lines %v, %v", lines, fault, again, faultAgain)
		}
	})
}

func readAll(f *testing.F, pattern string) (texts []string) {
	paths, _ := filepath.Glob(pattern)
	if len(paths) == 0 {
		f.Fatalf("nothing matches %s", pattern)
	}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		texts = append(texts, string(data))
	}
	return texts
}

// parseLines returns the line of each node, or of the fault.
func parseLines(t *testing.T, text string) (lines []int, _ *Error) {
	source := &Source{Text: text}
	body, fault := Parse(source)
	locate := func(p Pos) {
		if p.Source != source || p.Offset < 0 || p.Offset > len(source.Text) {
			t.Fatalf("offset %d is not in the source", p.Offset)
		}
		line, _, _ := p.Locate()
		lines = append(lines, line)
	}
	if fault != nil {
		locate(fault.Pos)
		return lines, fault
	}
	var walk func(v reflect.Value)
	walk = func(v reflect.Value) {
		switch v.Kind() {
		case reflect.Pointer, reflect.Interface:
			walk(v.Elem())
		case reflect.Slice:
			for i := range v.Len() {
				walk(v.Index(i))
			}
		case reflect.Struct:
			switch node := v.Interface().(type) {
			case Pos:
				locate(node)
			case Text:
				if !strings.HasPrefix(source.Text[node.Offset:], node.Text) {
					t.Fatalf("the text %q does not stand at offset %d", node.Text, node.Offset)
				}
			default:
				for _, field := range v.Fields() {
					walk(field)
				}
			}
		default:
		}
	}
	walk(reflect.ValueOf(body))
	return lines, nil
}
