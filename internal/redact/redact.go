// Package redact hides the credentials that have to stand in haproxy.cfg.
package redact

import (
	"regexp"
	"strings"
)

// Mask stands in for what was hidden.
const Mask = "<redacted>"

// word is one argument as HAProxy reads it: quotes and backslashes protect blanks.
// A quote that is not closed takes the rest of the line, which HAProxy's alert will show.
const word = `(?:"(?:[^"\\\n]|\\.?)*"?|'[^'\n]*'?|\\[ \\"'#]?|[^\s\\])+`

// blanks are whatever HAProxy lets stand between two words.
const blanks = `[ \t\v\f\r]+`

// A keyword may stand in quotes.
const (
	afterKeyword = `["']?` + blanks
	option       = `(` + blanks + `["']?(groups|password|insecure-password)` + afterKeyword + `)` + word
)

var (
	// Not anchored: diffs and messages put text before the directive.
	userLine   = regexp.MustCompile(`(\buser` + afterKeyword + word + `)((?:` + option + `)+)`)
	userOption = regexp.MustCompile(option)
	statsAuth  = regexp.MustCompile(`\bstats` + afterKeyword + `["']?auth` + afterKeyword + word)
	cryptHash  = regexp.MustCompile(`\$(?:1|2[abxy]|5|6|7|y|gy|apr1)\$[./0-9A-Za-z=$]{16,}`)
	privateKey = regexp.MustCompile(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|$)`)
)

// Config masks the passwords of userlists and of "stats auth", and anything else
// that looks like a crypt(3) hash or a private key. It keeps every line in its
// place, so it serves for whole files, for diffs and for messages that quote them.
func Config(text string) string {
	if strings.Contains(text, "PRIVATE KEY-----") {
		text = privateKey.ReplaceAllStringFunc(text, func(key string) string {
			return Mask + strings.Repeat("\n", strings.Count(key, "\n"))
		})
	}
	if !strings.Contains(text, "password") && !strings.Contains(text, "auth") && !strings.Contains(text, "$") {
		return text
	}
	var masked strings.Builder
	masked.Grow(len(text))
	for line := range strings.Lines(text) {
		if strings.Contains(line, "password") {
			line = userLine.ReplaceAllStringFunc(line, maskUser)
		}
		if strings.Contains(line, "stats") {
			line = statsAuth.ReplaceAllStringFunc(line, func(directive string) string {
				// The whole argument is matched, as its quotes may hold blanks on either side of the colon.
				if upToUser, password, _ := strings.Cut(directive, ":"); password != "" {
					return upToUser + ":" + Mask
				}
				return directive
			})
		}
		if strings.Contains(line, "$") {
			line = cryptHash.ReplaceAllString(line, Mask)
		}
		masked.WriteString(line)
	}
	return masked.String()
}

// maskUser masks every password of a `user` directive, though HAProxy keeps only the last.
func maskUser(directive string) string {
	parts := userLine.FindStringSubmatch(directive)
	return parts[1] + userOption.ReplaceAllStringFunc(parts[2], func(option string) string {
		if m := userOption.FindStringSubmatch(option); m[2] != "groups" {
			return m[1] + Mask
		}
		return option
	})
}
