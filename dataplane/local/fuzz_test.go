package local

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzParseListener requires agreement with netip on what both can read, and that a result reads back.
func FuzzParseListener(f *testing.F) {
	for _, spelling := range []string{":80", "*:80", "ipv6@:443", "[::1]:80", ":::80", "tcp4@127.0.0.1:8080", "unix@a:1", ":1-9"} {
		f.Add(spelling)
	}
	f.Fuzz(func(t *testing.T, spelling string) {
		got, ok := parseListener(spelling)
		if !ok {
			return
		}
		if want, err := netip.ParseAddrPort(spelling); err == nil {
			require.Equal(t, want, got)
		}
		again, _ := parseListener(got.String())
		require.Equal(t, got, again)
	})
}
