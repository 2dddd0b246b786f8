// Package savedtest gives tests a text in the forms in which editors and shells save it.
package savedtest

import (
	"encoding/binary"
	"strings"
	"unicode/utf16"
)

// Forms returns, by name, the bytes of files that all mean text.
func Forms(text string) map[string]string {
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	return map[string]string{
		"CRLF":            crlf,
		"byte-order mark": "\ufeff" + text,
		"UTF-16LE, CRLF":  inUTF16(binary.LittleEndian, crlf),
		"UTF-16BE":        inUTF16(binary.BigEndian, text),
	}
}

func inUTF16(order binary.AppendByteOrder, text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}
