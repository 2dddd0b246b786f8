package redact

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/internal/cfgline"
)

// FuzzConfig puts a marker between two texts. If HAProxy would read it as part
// of a password it must not show, and no line may move.
func FuzzConfig(f *testing.F) {
	f.Add("userlist u\n  user 'a b' groups g insecure-password \"x ", "\" groups h\n")
	f.Add("\tstats auth admin:", " # note\r\n")
	f.Add("stats\vauth \"admin:two ", "\"")
	f.Add(`"user" a password x "password" `, "")
	f.Add("stats auth 'the admin:", "'")
	f.Add("user a insecure-password \"not closed ", "")
	f.Add("user a password $6$salt$", "\n-----BEGIN PRIVATE KEY-----\nAAAA\n")
	f.Fuzz(func(t *testing.T, before, after string) {
		const marker = "s3cr3t"
		text := before + marker + after
		masked := Config(text)
		require.Equal(t, strings.Count(text, "\n"), strings.Count(masked, "\n"))
		if strings.Count(text, marker) == 1 && slices.ContainsFunc(passwordsOf(text), func(p string) bool { return strings.Contains(p, marker) }) {
			require.NotContains(t, masked, marker)
		}
	})
}

func passwordsOf(config string) (passwords []string) {
	for line := range strings.Lines(config) {
		words := cfgline.Split(line)
		is := func(i int, keyword cfgline.Word) bool { // bare, or quoted as a whole
			return words[i] == keyword || words[i] == `"`+keyword+`"` || words[i] == "'"+keyword+"'"
		}
		if len(words) > 2 && is(0, "stats") && is(1, "auth") {
			_, password, _ := strings.Cut(words[2].Text(), ":")
			passwords = append(passwords, password)
		}
		for at := 2; at+1 < len(words) && is(0, "user"); at += 2 {
			if is(at, "password") || is(at, "insecure-password") {
				passwords = append(passwords, words[at+1].Text())
			} else if !is(at, "groups") {
				break
			}
		}
	}
	return passwords
}
