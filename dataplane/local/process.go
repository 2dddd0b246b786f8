package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/platen-ingress/platen/dataplane/internal/socket"
	"github.com/platen-ingress/platen/internal/child"
)

const (
	// stopGrace is how long requests in flight get when HAProxy is stopped.
	stopGrace = 2 * time.Second
	// maxStartLog bounds what is kept of HAProxy's output to explain a failed start.
	maxStartLog = 64 << 10
)

var errEnded = errors.New("HAProxy ended")

// A process is a supervised HAProxy master. Its methods accept nil.
type process struct {
	pid int
	// life ends when the master and its workers have.
	life context.Context
}

// start runs HAProxy and waits for its worker. If HAProxy ends instead, the
// error is a [*socket.ReloadError].
func start(ctx context.Context, options Options, master socket.Master) (*process, socket.Worker, error) {
	// The master reloads by executing its own name again, from another folder.
	binary, err := exec.LookPath(cmp.Or(options.Binary, "haproxy"))
	if err == nil {
		binary, err = filepath.Abs(binary)
	}
	if err != nil {
		return nil, socket.Worker{}, fmt.Errorf("finding HAProxy: %w", err)
	}
	log := &startLog{next: cmp.Or(options.Output, io.Discard)}
	cmd := exec.CommandContext(context.WithoutCancel(ctx), binary,
		"-W", "-db", "-S", string(master)+",mode,600", "-f", filepath.Join(options.Dir, options.Config))
	cmd.Dir, cmd.Stdout, cmd.Stderr = options.Dir, log, log
	cmd.WaitDelay = 100 * time.Millisecond
	life, err := child.Start(cmd)
	if err != nil {
		return nil, socket.Worker{}, fmt.Errorf("starting HAProxy: %w", err)
	}

	p := &process{pid: cmd.Process.Pid, life: life}
	worker, err := p.awaitWorker(ctx, master)
	switch {
	case err == nil:
		return p, worker, nil
	case errors.Is(err, errEnded):
		return nil, socket.Worker{}, &socket.ReloadError{Log: log.String()}
	}
	p.stop()
	return nil, socket.Worker{}, fmt.Errorf("waiting for HAProxy to start: %w", err)
}

func (p *process) awaitWorker(ctx context.Context, master socket.Master) (socket.Worker, error) {
	for {
		if worker, err := master.Worker(ctx); err == nil {
			return worker, nil
		}
		select {
		case <-p.life.Done():
			return socket.Worker{}, errEnded
		case <-ctx.Done():
			return socket.Worker{}, context.Cause(ctx)
		case <-time.After(5 * time.Millisecond):
		}
	}
}

// mendSocket has a running master reload if its socket was deleted, since it
// then binds a new one. The files must be fit to load.
func (p *process) mendSocket(ctx context.Context, master socket.Master, timeout time.Duration) error {
	if p == nil || p.exited() {
		return nil
	}
	if _, err := os.Lstat(string(master)); !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(string(master)), 0o700); err != nil {
		return err
	}
	if err := syscall.Kill(p.pid, syscall.SIGUSR2); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	_, err := p.awaitWorker(ctx, master)
	return err
}

func (p *process) exited() bool { return p != nil && p.life.Err() != nil }

// stop asks ever more firmly, and returns when HAProxy has ended.
func (p *process) stop() {
	if p == nil {
		return
	}
	for _, signal := range []syscall.Signal{syscall.SIGUSR1, syscall.SIGTERM, syscall.SIGKILL} {
		if p.exited() {
			return
		}
		_ = syscall.Kill(p.pid, signal) // it may have just ended
		select {
		case <-p.life.Done():
		case <-time.After(stopGrace):
		}
	}
	<-p.life.Done()
}

// startLog passes HAProxy's output on, and keeps the beginning of it.
type startLog struct {
	next io.Writer
	mu   sync.Mutex
	kept []byte
}

func (l *startLog) Write(data []byte) (int, error) {
	l.mu.Lock()
	l.kept = append(l.kept, data[:min(len(data), maxStartLog-len(l.kept))]...)
	l.mu.Unlock()
	_, _ = l.next.Write(data) // a broken log must not close HAProxy's output
	return len(data), nil
}

func (l *startLog) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return string(l.kept)
}
