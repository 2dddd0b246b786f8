package document

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/platen-ingress/platen/internal/savedtest"
)

// asJSON returns the documents of a text, one a line.
func asJSON(text string) (string, error) {
	var docs []string
	for n, err := range Parse("f", []byte(text)) {
		if err != nil {
			return "", err
		}
		docs = append(docs, string(n.AppendJSON(nil)))
	}
	return strings.Join(docs, "\n"), nil
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const (
		yamlText = "b: |\n  é😀\n  two\na: [1, true]\n---\nc: x/y\n"
		jsonText = "\t{\n\t\"b\":\t\"é\\ud83d\\ude00\\ntwo\\n\",\n\t\"a\": [1.0, true]\n}\n{\"c\": \"x\\/y\"}"
		want     = `{"a":[1,true],"b":"é😀\ntwo\n"}` + "\n" + `{"c":"x/y"}`
	)
	utf16 := func(order unicode.Endianness) func(string) string {
		return func(s string) string {
			encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(s)
			require.NoError(t, err)
			return encoded
		}
	}
	for name, save := range map[string]func(string) string{
		"clean":            func(s string) string { return s },
		"CRLF":             func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
		"BOM":              func(s string) string { return "\uFEFF" + s },
		"UTF-16LE":         utf16(unicode.LittleEndian),
		"UTF-16BE":         utf16(unicode.BigEndian),
		"no final newline": strings.TrimSpace,
	} {
		for _, text := range []string{yamlText, jsonText, "---\n# nothing\n---\n" + yamlText + "...\n---\n"} {
			got, err := asJSON(save(text))
			require.NoError(t, err, name)
			assert.Equal(t, want, got, name)
		}
	}
}

func TestValuesAreReadAsKubectlReadsThem(t *testing.T) {
	for text, want := range map[string]string{
		"[yes, Off, 'on', y, ~, null]":                                           `[true,false,"on","y",null,null]`,
		"[0x10, 0644, 1_000, 1e3, 1.50, 9007199254740993]":                       `[16,420,1000,1000,1.5,9007199254740993]`,
		"[2024-01-02, 2024-01-02T03:04:05Z, !!str 1, 1.2.3.4]":                   `["2024-01-02","2024-01-02T03:04:05Z","1","1.2.3.4"]`,
		"{80: a, on: b, x: !!binary aGk=}":                                       `{"80":"a","on":"b","x":"hi"}`,
		"a: &a {x: 1, z: 1}\nb: &b {x: 2, w: 2}\nc: {z: 3, <<: [*a, *b]}\nd: *a": `{"a":{"x":1,"z":1},"b":{"w":2,"x":2},"c":{"w":2,"x":1,"z":3},"d":{"x":1,"z":1}}`,
		"": "",
	} {
		got, err := asJSON(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
}

func TestFaultsNameTheirLineAndCause(t *testing.T) {
	bomb := "a0: &a0 [x, x]\n"
	chain := "a0: &a0 [x]\n"
	for i := 1; i <= MaxDepth; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i, i-1)
		chain += fmt.Sprintf("a%d: &a%[1]d [*a%d]\n", i, i-1)
	}
	deep := strings.Repeat("[", MaxDepth+2) + strings.Repeat("]", MaxDepth+2)
	for text, want := range map[string]string{
		"a:\n\tb: 1\n":         "^f:2: invalid YAML: indent with spaces, not tabs$",
		"a: 1\nb: {% if %}\n":  `^f:2: .* a template goes in a block after \|`,
		"a: 1\nb: \"c\\.d\"\n": `^f:2: .* a backslash is doubled`,
		"a:\n  b:\n    t: |\n        x\n        y\n      z\n  c: 1\n": `^f:6: .* check this line's indentation`,
		"a:\n  - b: 1\n  - b: 2\n  - b: 3\n   c: 1\n  - b: 4\n":       `^f:5: .* check this line's indentation`,
		"a: 1\nb: c: d\n":                 "^f:2: invalid YAML: mapping values",
		"a: 1\n---\nb: 1\nc: \"open\n":    "^f:[45]: invalid YAML",
		"a: 1\nhost: *.example.org\n":     `^f:2: .* starts with \* needs quotes$`,
		"a: 1\npassword: *hunter2\n":      `^f:2: invalid YAML: an alias names no anchor; a value that starts with \* needs quotes$`,
		"a: 1\nb: {{ x }}\n":              `^f:2: a key must be text`,
		"kind: A\nkind: B\n":              `^f:2: the key "kind" was already given on line 1; is a --- missing`,
		"{\"a\": 1,\n\"a\": 2}":           `^f:2: the key "a" was already given on line 1$`,
		"a: 1\nb: caf\xe9\n":              "^f:2: not UTF-8",
		"a\x00:\x00":                      "^f:1: not UTF-8",
		"a:\u00a01\nb: 2\n":               "^f:1: invalid YAML: this line has a no-break space",
		"a:\n\u00a0\u00a0b: 2\n":          "^f:2: this line has a no-break space",
		"```yaml\na: 1\n```\n":            "^f:1: invalid YAML: remove the Markdown fence",
		"{\"a\": 1,\n\"b\": 2\n\"c\": 3}": "^f:3: invalid JSON: invalid character",
		"{\"a\": 1,\n\"b\": [":            "^f:2: invalid JSON: it ends too soon$",
		"# a\n%YAML 1.2\n---\na: 1\n":     "^f:2: invalid YAML: .* remove the %YAML line$",
		"a: .inf\n":                       "^f:1: JSON has no such number",
		"a: !!int secret\n":               "^f:1: the value is not a valid !!int$",
		"a: &a [*a]\n":                    "^f:1: an alias stands inside its own anchor",
		"<<: 1\n":                         "^f:1: << takes a map",
		bomb:                              `^f:\d+: aliases expand to more than 64 MiB$`,
		chain:                             `^f:\d+: nested more than 200`,
		deep:                              "^f:1: nested more than 200",
		"a: " + deep:                      "^f:1: nested more than 200",
	} {
		_, err := asJSON(text)
		require.Error(t, err, want)
		assert.Regexp(t, want, err.Error())
	}
}

func TestEntriesAreCountedByDocument(t *testing.T) {
	half := strings.Repeat(",", MaxEntries/2+1)
	assert.Nil(t, checkEntries([]byte(half+"\n---\n"+half)))
	_, err := asJSON("a: 1\n---\n" + half + "\n" + half)
	assert.EqualError(t, err, "f:2: the document has more than 4000000 entries; split it into several")
}

func TestLineTable(t *testing.T) {
	for _, text := range []string{
		"\nz: 1\nlist:\n- b: 1\n  a: 2\n- c: 3\na: 4\n",
		"\n{\"z\": 1,\n\"list\": [\n{\"b\": 1,\n\"a\": 2},\n{\"c\": 3}],\n\"a\": 4}",
	} {
		n, err := ParseOne("f", []byte(text))
		require.NoError(t, err)
		for path, want := range map[string]int{"": 2, "z": 2, "a": 7, "list": 3, "list 0 a": 5, "list 1 c": 6, "list 1 absent": 6, "z below": 2} {
			assert.Equal(t, want, n.LineTable().Line(string(n.AppendJSON(nil)), strings.Fields(path)...), path)
		}
	}
}

func TestUnmarshal(t *testing.T) {
	type target struct {
		Name  string         `json:"name"`
		Count *int           `json:"count,omitempty"`
		On    bool           `json:"enabled"`
		Tags  []string       `json:"tags"`
		Free  map[string]any `json:"free"`
	}
	var got target
	require.NoError(t, Unmarshal("f", []byte("{name: 1.10, count: 0, enabled: yes, tags: [off], free: {i: 2, f: 2.5, n: null}}"), &got))
	assert.Equal(t, target{"1.10", new(0), true, []string{"off"}, map[string]any{"i": 2, "f": 2.5, "n": nil}}, got)

	assert.EqualError(t, Unmarshal("f", []byte("nmae: a\ncount: 1.5\nenabled: 'true'\ntags: [[]]\nfree: []\nbanana: 1"), &got),
		`f:1: unknown field "nmae"; did you mean "name"?
f:2: count: must be a whole number of at most 64 bits
f:3: enabled: must be a boolean, not a string
f:4: tags[0]: must be a string, not a list
f:5: free: must be a map, not a list
f:6: unknown field "banana"; the fields here are count, enabled, free, name, tags`)
	assert.EqualError(t, Unmarshal("f", []byte("name: a\n---\nname: b"), &got), "f:3: expected one document, and here starts a second")
}

func TestACommentBeforeJSONIsNamed(t *testing.T) {
	_, err := ParseOne("f", []byte("// exported\n{\n  \"a\": 1\n}\n"))
	assert.Regexp(t, `^f:1: .*JSON has no comments`, err)
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		"a: &a {b: [1, x]}\n<<: *a\n---\nc: |\n  t\n", `{"a": [1.5, null, "\u00e9"]} []`, "\xff\xfea\x00",
		"%YAML 1.1\n---\n# c\n---\n- >-\n  a\n\n  b\n- \"c\\\n  d\"\n- !!binary YQ==\n- 0o17\n- 'e\n  f'\n...\n", "{\n\t\"a\":\t1e2\n}",
	} {
		f.Add(seed)
	}
	// read returns each document with its line, and whether the text is good.
	read := func(t *testing.T, text string) (documents []string, ok bool) {
		for n, err := range Parse("f", []byte(text)) {
			if err != nil {
				return nil, false
			}
			encoded := n.AppendJSON(nil)
			require.True(t, json.Valid(encoded), "%s", encoded)
			require.Equal(t, n.Line, n.LineTable().Line(string(encoded)))
			documents = append(documents, fmt.Sprint(n.Line, " ", string(encoded)))
		}
		return documents, true
	}
	f.Fuzz(func(t *testing.T, text string) {
		want, ok := read(t, text)
		if !utf8.ValidString(text) || strings.ContainsAny(text, "\r\ufeff\x00") {
			return
		}
		// However the text is saved, it means the same.
		for name, saved := range savedtest.Forms(text) {
			got, okToo := read(t, saved)
			require.Equal(t, ok, okToo, name)
			require.Equal(t, want, got, name)
		}
		var plain any
		if n, err := ParseOne("f", []byte(text)); err == nil && json.Unmarshal([]byte(text), &plain) == nil && !strings.Contains(text, `\u`) {
			var ours any
			require.NoError(t, json.Unmarshal(n.AppendJSON(nil), &ours))
			require.Equal(t, plain, ours)
		}
	})
}
