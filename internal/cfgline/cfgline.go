// Package cfgline cuts a line of haproxy.cfg into words, by HAProxy's rules of quoting.
package cfgline

import "strings"

// A Word is written as in the configuration, with its quotes and backslashes.
type Word string

// Split returns the words of line, up to any comment.
func Split(line string) []Word {
	var words []Word
	start, quote := -1, byte(0)
	end := 0
	for ; end < len(line) && line[end] != '\n' && line[end] != '\r' && (line[end] != '#' || quote != 0); end++ {
		c := line[end]
		if quote == 0 && (c == ' ' || c == '\t' || c == '\v' || c == '\f') {
			if start >= 0 {
				words, start = append(words, Word(line[start:end])), -1
			}
			continue
		}
		if start < 0 {
			start = end
		}
		switch {
		case c == '\\' && quote != '\'' && escapes(line[end+1:]):
			end++
		case c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		}
	}
	if start >= 0 {
		words = append(words, Word(line[start:end]))
	}
	return words
}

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
		case c == quote:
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
