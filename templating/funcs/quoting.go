package funcs

import (
	"fmt"
	"strings"

	"github.com/open2b/scriggo/native"

	"github.com/platen-ingress/platen/internal/value"
)

func quotingFuncs() native.Declarations {
	onAny := func(f func(string) string, factor int) func(any) string {
		f = growing(f, factor)
		return func(v any) string { return f(value.String(v)) }
	}
	return native.Declarations{
		"escape_map":   onAny(escapeMap, 3),
		"quote_config": onAny(quoteConfig, 5),
		"quote_format": onAny(quoteFormat, 5),
	}
}

func isUnreserved(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || strings.IndexByte("-._~", c) >= 0
}

// quoteConfig makes s one word of haproxy.cfg, which HAProxy reads back as s: no comment starts in
// it, no environment variable expands, and no line ends. A plain word stays as it is. HAProxy cannot
// hold a NUL byte, so that becomes U+FFFD.
func quoteConfig(s string) string {
	s = strings.ReplaceAll(s, "\x00", "\uFFFD")
	plain, printable := s != "", true
	for _, c := range []byte(s) {
		plain = plain && (isUnreserved(c) || strings.IndexByte("/:@=+,", c) >= 0)
		printable = printable && c >= ' ' && c < 0x7f && c != '\''
	}
	switch {
	case plain:
		return s
	case printable:
		return "'" + s + "'"
	}
	var quoted strings.Builder
	quoted.WriteByte('"')
	for _, c := range []byte(s) {
		if c < ' ' || c >= 0x7f || c == '"' || c == '\\' || c == '$' {
			fmt.Fprintf(&quoted, `\x%02x`, c)
		} else {
			quoted.WriteByte(c)
		}
	}
	quoted.WriteByte('"')
	return quoted.String()
}

// quoteFormat is quoteConfig for an argument that HAProxy takes as a log-format string, such as the
// value of set-header: "%[src]" in s stays those six characters.
func quoteFormat(s string) string { return quoteConfig(strings.ReplaceAll(s, "%", "%%")) }

// escapeMap percent-encodes s so that it can be a key or a value in a map file, or a field within
// one. Only letters, digits and "-._~/=@*" stay. HAProxy's url_dec converter gives s back.
func escapeMap(s string) string {
	return percentEncode(s, func(c byte) bool { return isUnreserved(c) || strings.IndexByte("/=@*", c) >= 0 })
}

func percentEncode(s string, keep func(byte) bool) string {
	i := 0
	for i < len(s) && keep(s[i]) {
		i++
	}
	if i == len(s) {
		return s
	}
	encoded := []byte(s[:i])
	for _, c := range []byte(s[i:]) {
		if keep(c) {
			encoded = append(encoded, c)
		} else {
			encoded = fmt.Appendf(encoded, "%%%02X", c)
		}
	}
	return string(encoded)
}
