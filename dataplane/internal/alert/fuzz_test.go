package alert

import (
	"fmt"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/bundle"
)

// FuzzSummarize requires a message that fits a status and holds no secret, wherever HAProxy quotes one.
func FuzzSummarize(f *testing.F) {
	f.Add("[NOTICE]   (1) : version\n[ALERT]    (1) : config : parsing [/tmp/x/haproxy.cfg:3] : unknown '", "'\n  more\n[ALERT] Fatal errors found\n")
	const secret = "s3cr3t-word"
	b := bundle.Bundle{Files: []bundle.File{{Path: "s", Kind: bundle.Secret, Content: bundle.NewText("key " + secret + "\r\n")}}}
	f.Fuzz(func(t *testing.T, before, after string) {
		message, file, line := Summarize(before+secret+after, "/tmp/x", b)
		require.True(t, message != "" && utf8.ValidString(message) && len(message) < maxMessage+8, "%q", message)
		require.NotContains(t, fmt.Sprint(message, " ", file), secret)
		require.GreaterOrEqual(t, line, 0)
	})
}
