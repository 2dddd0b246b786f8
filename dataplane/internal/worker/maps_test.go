package worker

import (
	"io"
	"net"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/dataplane/internal/socket"
	"github.com/platen-ingress/platen/internal/haproxytest"
)

func TestLookupsSeeAReplacedMapExactlyFromItsCommit(t *testing.T) {
	haproxytest.Each(t, func(t *testing.T, binary haproxytest.Binary) {
		// Each thread has a cache of its own.
		h := haproxytest.Start(t, binary, bundle.Bundle{
			Config: bundle.NewText("global\n maxconn 10\n nbthread 1\nfrontend f\n mode http\n bind unix@f.sock\n" +
				" http-request return status 200 content-type text/plain lf-string <%[path,map_reg(m)]>\n"),
			Files: []bundle.File{{Path: "m"}},
		})
		lookUp := func() string {
			conn, err := net.Dial("unix", filepath.Join(h.Dir, "f.sock"))
			require.NoError(t, err)
			defer conn.Close()
			io.WriteString(conn, "GET /a HTTP/1.0\r\n\r\n")
			reply, _ := io.ReadAll(conn)
			return string(reply)
		}
		w := New(socket.Master(filepath.Join(h.Dir, haproxytest.MasterSocket)), h.Dir, socket.Worker{Version: binary.Version}, nil)
		version, err := w.stage(t.Context(), "map", "m", bundle.NewText("^/a found\n"), 100)
		require.NoError(t, err)
		assert.Contains(t, lookUp(), "<>")
		require.NoError(t, w.do(t.Context(), "commit map", version, "m"))
		assert.Contains(t, lookUp(), "<found>")
	})
}
