package haproxytest

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/internal/child"
)

// MasterSocket is the name of the master socket within [HAProxy.Dir].
const MasterSocket = "haproxy-master.sock"

// HAProxy is a master and its workers. It ends with the test that started it.
type HAProxy struct {
	// Dir is the base folder and working directory.
	Dir string

	t      testing.TB
	pid    int
	log    string
	exited <-chan struct{}
}

// Start writes b to a new folder and runs it. A bundle that names its base
// folder needs [Dir], [Write] and [StartIn] instead.
func Start(t testing.TB, binary Binary, b bundle.Bundle) *HAProxy {
	t.Helper()
	dir := Dir(t)
	Write(t, dir, b)
	return StartIn(t, binary, dir)
}

// Write writes haproxy.cfg and the bundle's files below dir.
func Write(t testing.TB, dir string, b bundle.Bundle) {
	t.Helper()
	for _, f := range append([]bundle.File{{Path: "haproxy.cfg", Content: b.Config}}, b.Files...) {
		path := filepath.Join(dir, f.Path)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte(f.Content.String()), 0o600))
	}
}

// StartIn runs the haproxy.cfg in dir, and returns once a worker answers.
func StartIn(t testing.TB, binary Binary, dir string) *HAProxy {
	t.Helper()
	log, err := os.CreateTemp(Dir(t), "log")
	require.NoError(t, err)
	defer log.Close()
	cmd := exec.CommandContext(context.Background(), binary.Path,
		"-W", "-db", "-S", filepath.Join(dir, MasterSocket), "-f", filepath.Join(dir, "haproxy.cfg"))
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, log, log
	ended, err := child.Start(cmd)
	require.NoError(t, err)
	h := &HAProxy{Dir: dir, t: t, pid: cmd.Process.Pid, log: log.Name(), exited: ended.Done()}
	t.Cleanup(h.Kill)

	deadline := time.After(Patience)
	for {
		if reply, _ := h.send("@1 show info"); strings.Contains(reply, "Pid:") {
			return h
		}
		select {
		case <-h.exited:
			t.Fatalf("HAProxy %s did not start:\n%s", binary.Version, h.Log())
		case <-deadline:
			t.Fatalf("HAProxy %s does not answer:\n%s", binary.Version, h.Log())
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// Command sends a runtime command to the worker and returns its reply.
func (h *HAProxy) Command(command string) string {
	h.t.Helper()
	return h.Master("@1 " + command)
}

// Master sends a command to the master and returns its reply.
func (h *HAProxy) Master(command string) string {
	h.t.Helper()
	reply, err := h.send(command)
	require.NoError(h.t, err)
	return reply
}

// Ask is Master for a command that may well fail, or come from another
// goroutine than the test's. A failure gives an empty reply.
func (h *HAProxy) Ask(command string) string {
	reply, _ := h.send(command)
	return reply
}

func (h *HAProxy) send(command string) (string, error) {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: filepath.Join(h.Dir, MasterSocket)})
	if err != nil {
		return "", err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(Patience))
	if _, err := io.WriteString(conn, command+"\n"); err != nil {
		return "", err
	}
	reader := bufio.NewReader(conn)
	first, _ := reader.ReadString('\n')
	// From 3.0, shutting our side before this reply can cost the master one of
	// its ten sessions for ever.
	if strings.HasPrefix(first, "Can't find the target PID") {
		return strings.TrimSpace(first), nil
	}
	_ = conn.CloseWrite()
	rest, err := io.ReadAll(reader)
	return strings.TrimSpace(first + string(rest)), err
}

var masterLine = regexp.MustCompile(`(?m)^\d+\s+master\s+(\d+) \[failed: (\d+)\]`)

// Reload has the master load the files again, and waits for the outcome. Like
// Ask, it may be called from any goroutine.
func (h *HAProxy) Reload() error {
	before := masterLine.FindStringSubmatch(h.Ask("show proc"))
	if before == nil {
		return errors.New("the HAProxy master does not answer")
	}
	log := h.Ask("reload") // 2.6 says nothing, so only the counters can tell how it went
	for deadline := time.Now().Add(Patience); time.Now().Before(deadline); <-time.After(10 * time.Millisecond) {
		switch now := masterLine.FindStringSubmatch(h.Ask("show proc")); {
		case now == nil || now[1] == before[1]:
		case now[2] != "0":
			return errors.New("HAProxy could not reload: " + log)
		case strings.Contains(h.Ask("@1 show info"), "Stopping: 0"):
			return nil
		}
	}
	return errors.New("HAProxy does not finish its reload")
}

// Log returns what HAProxy has printed so far.
func (h *HAProxy) Log() string {
	out, _ := os.ReadFile(h.log)
	return string(out)
}

// Kill ends the master and its workers at once, as a crash would.
func (h *HAProxy) Kill() {
	select {
	case <-h.exited:
	default:
		_ = syscall.Kill(-h.pid, syscall.SIGKILL)
		<-h.exited
	}
}
