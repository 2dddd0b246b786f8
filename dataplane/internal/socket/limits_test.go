package socket

import (
	"context"
	"io"
	"net"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/internal/haproxytest"
	"github.com/platen-ingress/platen/internal/limittest"
	"github.com/platen-ingress/platen/internal/task"
)

// The master here is a stand-in, since HAProxy has no command that is merely slow.
//
// Limit: One runtime command
func TestCommandTimeout(t *testing.T) {
	limittest.Heavy(t)
	limittest.Between(t, 28, 32, "deadline|timeout", func(seconds int) error {
		path := filepath.Join(haproxytest.Dir(t), "master.sock")
		listener, err := net.Listen("unix", path)
		require.NoError(t, err)
		defer listener.Close()
		defer task.Start(t.Context(), func(ctx context.Context) {
			if conn, err := listener.Accept(); assert.NoError(t, err) {
				defer conn.Close()
				if _, err := conn.Read(make([]byte, 1024)); err == nil && task.Sleep(ctx, time.Duration(seconds)*time.Second) {
					io.WriteString(conn, "3.4.0\n\n")
				}
			}
		})()
		_, err = Master(path).Ask(t.Context(), "show version")
		return err
	})
}
