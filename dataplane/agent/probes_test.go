package agent

import (
	"fmt"
	"io"
	"net"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/dataplane/internal/socket"
	"github.com/platen-ingress/platen/internal/haproxytest"
)

func TestDrainCountsOnlyRealTrafficAndGivesUpInTime(t *testing.T) {
	haproxytest.Each(t, func(t *testing.T, binary haproxytest.Binary) {
		h := haproxytest.Start(t, binary, bundle.Bundle{Config: bundle.NewText(
			"global\n maxconn 10\ndefaults\n mode http\nfrontend status\n bind unix@status\nfrontend public\n bind unix@public\n")})
		s := &server{master: socket.Master(filepath.Join(h.Dir, haproxytest.MasterSocket))}
		s.options.Drain = DrainOptions{QuietPeriod: time.Hour, MaxWait: 10 * time.Millisecond, IgnoreFrontends: []string{"status"}}
		for _, frontend := range []string{"public", "status", "public"} {
			conn, err := net.Dial("unix", filepath.Join(h.Dir, frontend))
			require.NoError(t, err)
			io.WriteString(conn, "GET / HTTP/1.0\r\n\r\n")
			io.ReadAll(conn)
			conn.Close()
		}
		assert.Equal(t, 2, s.connections(t.Context()))
		assert.False(t, s.drain(t.Context()).Quiet)
	})
}

// Whatever else HAProxy says, a frontend's row adds its sessions, unless it is ignored.
func FuzzSumSessions(f *testing.F) {
	f.Add("# pxname,svname,qcur,qmax,scur,smax,slim,stot,bin\nhttp,FRONTEND,,,0,1,100,7,0\n", uint16(3))
	f.Add("Unknown command", uint16(1))
	f.Fuzz(func(t *testing.T, stats string, n uint16) {
		ignored := []string{"status"}
		rows := fmt.Sprintf("web,FRONTEND,,,0,1,100,%d,0\nstatus,FRONTEND,,,0,1,100,9,0\n", n)
		require.Equal(t, sumSessions(stats, ignored)+int(n), sumSessions(rows+stats, ignored))
	})
}
