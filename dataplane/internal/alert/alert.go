// Package alert turns what HAProxy prints into a message that is safe to show.
package alert

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/internal/clip"
)

const (
	// maxMessage keeps a message within what a status condition may hold.
	maxMessage = 16 << 10
	// minSecret is the length below which a word of a sensitive file is more
	// likely to be part of HAProxy's own sentence than to be a secret.
	minSecret = 6
)

var (
	levelPattern    = regexp.MustCompile(`^\[([A-Z]+)\]\s+(?:\(\d+\) : )?(?:config : )?`)
	positionPattern = regexp.MustCompile(`\[([^\[\]\s:]+):(\d+)\]`)
	passwordPattern = regexp.MustCompile(`(?m)(?:password[ \t]+|stats[ \t]+auth[ \t]+[^:\s]*:)["']?([^\s"']+)`)
)

// Summarize keeps the alerts of HAProxy's output, makes paths below dir
// relative and hides b's secrets. It also returns the first position named.
func Summarize(output, dir string, b bundle.Bundle) (message, file string, line int) {
	var alerts, rest []string
	into := &rest
	if dir != "" {
		output = strings.ReplaceAll(output, dir+"/", "")
	}
	for text := range strings.Lines(output) {
		if level := levelPattern.FindStringSubmatch(text); level != nil {
			text, into = text[len(level[0]):], &rest
			if level[1] == "ALERT" {
				into = &alerts
			}
		}
		if !strings.HasPrefix(text, "Error(s) found in configuration file") && !strings.HasPrefix(text, "Fatal errors found") {
			*into = append(*into, text)
		}
	}
	if len(alerts) == 0 {
		alerts = rest
	}
	message = strings.TrimSpace(strings.Join(alerts, ""))
	if position := positionPattern.FindStringSubmatch(message); position != nil {
		file = position[1]
		line, _ = strconv.Atoi(position[2])
	}
	return cmp.Or(Redact(message, b), "HAProxy gave no reason"), file, line
}

// Redact hides every word of b's sensitive files and every password of its
// configuration, which HAProxy quotes when it objects to them, and bounds the
// length of the message.
func Redact(message string, b bundle.Bundle) string {
	message = message[:min(len(message), 2*maxMessage)]
	var secrets []string
	for _, f := range b.Files {
		if !f.Kind.Sensitive() {
			continue
		}
		for line := range strings.Lines(f.Content.String()) {
			if strings.HasPrefix(line, "-----") {
				continue // PEM armour, whose words occur in OpenSSL's messages
			}
			for word := range strings.FieldsSeq(line) {
				if len(word) >= minSecret && strings.Contains(message, word) {
					secrets = append(secrets, word)
				}
			}
		}
	}
	for _, match := range passwordPattern.FindAllStringSubmatch(b.Config.String(), -1) {
		if len(match[1]) >= minSecret {
			secrets = append(secrets, match[1])
		}
	}
	// Longest first, or a secret that begins with another would show its end.
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	for _, secret := range secrets {
		message = strings.ReplaceAll(message, secret, "<hidden>")
	}
	return clip.To(message, maxMessage)
}
