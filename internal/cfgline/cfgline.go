// Package cfgline cuts a line of haproxy.cfg into words, by HAProxy's rules of quoting.
package cfgline

import "strings"

// A Word is written as in the configuration, with its quotes and backslashes.
type Word string

// Split returns the words of line, up to any comment.
func Split(line string) []Word {
	var words []Word
	for word, rest := Cut(line); word != ""; word, rest = Cut(rest) {
		words = append(words, word)
	}
	return words
}

// Cut returns the first word of line, which is empty if there is none, and what
// follows it. A carriage return ends the line, unless it is among the blanks before a word.
func Cut(line string) (first Word, rest string) {
	for line != "" && (isBlank(line[0]) || line[0] == '\r') {
		line = line[1:]
	}
	quote := byte(0)
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case c > '\'' && c != '\\': // most bytes are not special
		case c == '\n' || c == '\r' || c == '#' && quote == 0:
			return Word(line[:i]), ""
		case c == '\\' && quote != '\'' && escapes(line[i+1:]):
			i++
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '"' || c == '\'':
			quote = c
		case isBlank(c):
			return Word(line[:i]), line[i:]
		}
	}
	return Word(line), ""
}

func isBlank(c byte) bool { return c == ' ' || c == '\t' || c == '\v' || c == '\f' }

// escapes reports whether a backslash before rest takes away the meaning of its first byte.
func escapes(rest string) bool { return rest != "" && strings.IndexByte(` #\'"`, rest[0]) >= 0 }

// Text returns w without its quoting. Variables and escapes such as \x41 stay as they are.
func (w Word) Text() string {
	s := string(w)
	if !strings.ContainsAny(s, `\'"`) {
		return s
	}
	var text strings.Builder
	quote := byte(0)
	for i := 0; i < len(s); i++ {
		switch c := s[i]; {
		case c == '\\' && quote != '\'' && escapes(s[i+1:]):
			i++
			text.WriteByte(s[i])
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		default:
			text.WriteByte(c)
		}
	}
	return text.String()
}

// IsSection reports whether keyword opens a section, in any HAProxy from 2.6 to 3.4.
func IsSection(keyword string) bool {
	switch keyword {
	case "global", "defaults", "frontend", "backend", "listen", "acme", "cache", "crt-store", "fcgi-app", "healthcheck",
		"http-errors", "log-forward", "log-profile", "mailers", "peers", "program", "resolvers", "ring", "traces", "userlist":
		return true
	}
	return false
}
