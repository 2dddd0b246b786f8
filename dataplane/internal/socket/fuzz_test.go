package socket

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/internal/haproxytest"
)

// FuzzReload gives arbitrary replies to the three commands of a reload, which
// may succeed only with a new worker and without a refusal.
func FuzzReload(f *testing.F) {
	const (
		processes = "#<PID> <type> <reloads>\n1   master  0 [failed: 0]  0d00h\n\n"
		info      = "Name: HAProxy\nVersion: 3.2.1\nPid: 8\nStart_time_sec: 2.5\n\n"
	)
	f.Add("Success=1\n--\n[NOTICE] Loading success.\n\n", strings.Replace(processes, " 0 ", " 1 ", 1), info)
	f.Add("Success=0\n--\n[ALERT] no\n\n", processes, info)
	f.Add("", "1 master 1 [failed: 1]\n", "Can't find the target PID\n")
	master := Master(filepath.Join(haproxytest.Dir(f), "master"))
	listener, err := net.Listen("unix", string(master))
	require.NoError(f, err)
	f.Cleanup(func() { listener.Close() })
	type script struct {
		now, afterReload map[string]string
		// left counts down to giving up, as the real wait is long.
		left   int
		giveUp func()
	}
	var current atomic.Pointer[script]
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			command, _ := bufio.NewReader(conn).ReadString('\n')
			s := current.Load()
			if command == "reload\n" {
				s.now = s.afterReload
			}
			if s.left--; s.left == 0 {
				s.giveUp()
			}
			io.WriteString(conn, s.now[command])
			conn.Close()
		}
	}()
	f.Fuzz(func(t *testing.T, toReload, toShowProc, toShowInfo string) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		current.Store(&script{
			now:         map[string]string{"show proc\n": processes, "@1 show info float\n": strings.Replace(info, "8", "7", 1)},
			afterReload: map[string]string{"reload\n": toReload, "show proc\n": toShowProc, "@1 show info float\n": toShowInfo},
			left:        7, giveUp: cancel,
		})
		worker, err := master.Reload(ctx)
		require.NotErrorIs(t, err, context.DeadlineExceeded)
		if _, refused := errors.AsType[*ReloadError](err); refused {
			require.True(t, strings.HasPrefix(toReload, "Success=0") || strings.Contains(toShowProc, "failed: "))
		} else if err == nil {
			require.False(t, strings.HasPrefix(toReload, "Success=0"))
			require.NotEqual(t, "7@2.5", worker.ID)
		}
	})
}
