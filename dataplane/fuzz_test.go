package dataplane

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/bundle"
)

// FuzzRelocate requires that no line moves, as HAProxy's alerts name lines, and that a line with no folder stays as it is.
func FuzzRelocate(f *testing.F) {
	f.Add("global\r\n  default-path origin '/etc/haproxy' # c\n  crt-base /etc/haproxy/\nfrontend f\n  use_backend %[path,map(/etc/haproxy/maps/m)]")
	f.Fuzz(func(t *testing.T, config string) {
		moved := relocate(bundle.Bundle{Config: bundle.NewText(config), Files: []bundle.File{{Path: "maps/m"}}}, "", "/scratch")
		was, is := strings.Split(config, "\n"), strings.Split(moved.Config.String(), "\n")
		require.Len(t, is, len(was))
		for i := range was {
			if was[i] != is[i] {
				require.Contains(t, is[i], "/scratch")
				require.Regexp(t, `default-path|-base|/maps`, was[i])
			}
		}
	})
}
