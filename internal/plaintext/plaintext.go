// Package plaintext turns the bytes that an editor or a shell saved into the text that was meant.
package plaintext

import (
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode drops a byte-order mark, and turns what it marks as UTF-16 into UTF-8. Anything else stays as it is.
func Decode(data []byte) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // a bad sequence becomes U+FFFD
	return text
}

// ReadFile is [os.ReadFile] with [Decode].
func ReadFile(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	return Decode(data), err
}

// Lines is [Decode] with LF for each CRLF.
func Lines(saved string) string {
	return strings.ReplaceAll(string(Decode([]byte(saved))), "\r\n", "\n")
}

// Value reads a password or a token, which ends in a line break if it was made from a file.
func Value(saved string) string { return strings.TrimRight(Lines(saved), "\r\n") }
