package cli

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/platen-ingress/platen/internal/haproxytest"
)

func TestServeRefusesBadStarts(t *testing.T) {
	anyPorts := []string{"serve", "-f", "-", "--http", "127.0.0.1:0", "--https", "127.0.0.1:0", "--admin", "127.0.0.1:0", "--haproxy", haproxytest.Oldest(t).Path}
	for _, tt := range []struct {
		args         []string
		stdin, cause string
		status       int
	}{
		{[]string{"--http", "8080"}, "", "want HOST:PORT", 2},
		{[]string{"--https", "a b:1"}, "", "want HOST:PORT", 2},
		{[]string{"--http", ":1", "--https", ":1"}, "", "are both", 2},
		{[]string{"--haproxy", "/nonexistent"}, "", "needs HAProxy", 1},
		{[]string{"--log-level", "loud"}, "", "unknown log level", 1},
		{[]string{"-f", "/nonexistent"}, "", "/nonexistent", 1},
		{nil, "a: [unclosed", `:1`, 1},
	} {
		_, stderr, status := runPlaten(t, tt.stdin, append(anyPorts, tt.args...)...)
		assert.Equal(t, tt.status, status, tt.args)
		assert.Contains(t, stderr, tt.cause, tt.args)
	}
}
