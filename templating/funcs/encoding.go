package funcs

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/open2b/scriggo/builtin"
	"github.com/open2b/scriggo/native"

	"github.com/platen-ingress/platen/internal/plaintext"
	"github.com/platen-ingress/platen/internal/value"
)

func encodingFuncs() native.Declarations {
	encode64 := growing(builtin.Base64, 2)
	return native.Declarations{
		"b64decode":         b64decode,
		"b64encode":         func(v any) string { return encode64(value.String(v)) },
		"base64":            encode64,
		"debug":             debug,
		"decode_text":       growing(plaintext.Lines, 2),
		"hex":               growing(builtin.Hex, 2),
		"hmacSHA1":          builtin.HmacSHA1,
		"hmacSHA256":        builtin.HmacSHA256,
		"htmlEscape":        growing(func(s string) string { return string(builtin.HtmlEscape(s)) }, 5),
		"indentJSON":        indentJSON,
		"marshalJSON":       marshalJSON,
		"marshalJSONIndent": marshalJSONIndent,
		"marshalYAML":       marshalYAML,
		"md5":               builtin.Md5,
		"queryEscape":       growing(builtin.QueryEscape, 3),
		"sha1":              builtin.Sha1,
		"sha256":            builtin.Sha256,
		"toJSON":            func(v any) string { return must(marshalJSON(v)) },
	}
}

func b64decode(v any) (string, error) {
	decoded, err := base64.StdEncoding.DecodeString(value.String(v))
	if err != nil {
		return "", fmt.Errorf("b64decode: %w", err)
	}
	return string(decoded), nil
}

// encodable returns v as an encoder may be given it, if each level is indented by width.
func encodable(v any, width int) any {
	e := measure(v)
	value.CheckString(e.bytes + 2*(e.levels+e.values)*width)
	if e.resources {
		return value.Plain(v)
	}
	return v
}

func marshalJSON(v any) (string, error) {
	text, err := builtin.MarshalJSON(encodable(v, 0))
	return string(text), err
}

func marshalJSONIndent(v any, prefix, indent string) (string, error) {
	if !isJSONSpace(prefix + indent) {
		return "", errors.New("marshalJSONIndent: the prefix and the indent must be white space")
	}
	text, err := builtin.MarshalJSONIndent(encodable(v, len(prefix)+len(indent)), prefix, indent)
	return string(text), err
}

func indentJSON(data, prefix, indent string) string {
	if !isJSONSpace(prefix + indent) {
		abort("indentJSON: the prefix and the indent must be white space")
	}
	value.CheckString(len(data) * 4) // what decoding may need
	var tree any
	if err := json.Unmarshal([]byte(data), &tree); err != nil {
		abort("indentJSON: %w", err)
	}
	encodable(tree, len(prefix)+len(indent))
	return string(builtin.IndentJSON(native.JSON(data), prefix, indent))
}

func isJSONSpace(s string) bool { return strings.Trim(s, " \t\r\n") == "" }

func marshalYAML(v any) (string, error) {
	// The YAML encoder keeps some 250 bytes of events for each value until it ends.
	const maxValues = value.MaxElements / 16
	if measure(v).values > maxValues {
		panic(&value.LimitError{What: "the number of values to write as YAML", Limit: maxValues})
	}
	return builtin.MarshalYAML(encodable(v, 4))
}

// debug ends in a newline, so that nothing after it can become part of the comment.
func debug(v any, label ...string) string {
	const prefix, indent = "# ", "  "
	heading := strings.Join(strings.Fields("DEBUG "+joinTexts(label, " ")), " ")
	text, err := json.MarshalIndent(encodable(v, len(prefix+indent)), prefix, indent)
	if err != nil {
		text = []byte(strings.Join(strings.Fields(err.Error()), " "))
	}
	return prefix + heading + ":\n" + prefix + string(text) + "\n"
}
