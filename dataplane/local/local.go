// Package local is the transport to an HAProxy on the same machine, through
// its base folder and its master socket. `platen serve` uses it, and so does
// the agent.
//
// A runtime change goes to the worker at once and to the files a little later,
// so that its cost does not grow with the configuration. The files only ever
// hold a bundle that HAProxy can start from.
package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/capabilities"
	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/dataplane/internal/converge"
	"github.com/platen-ingress/platen/dataplane/internal/socket"
	"github.com/platen-ingress/platen/dataplane/internal/store"
	"github.com/platen-ingress/platen/dataplane/internal/worker"
)

// maxSocketPath leaves room for the suffix that HAProxy adds while it binds.
const maxSocketPath = 90

var errClosed = errors.New("the transport is closed")

// Options configure a [Pod]. Only Dir is required.
type Options struct {
	// Dir is HAProxy's base folder. It is made if it is missing.
	Dir string
	// Config is the configuration's path within Dir; the default is haproxy.cfg.
	Config string
	// MasterSocket is absolute or relative to Dir; the default is haproxy-master.sock.
	MasterSocket string
	// Binary checks bundles; the default is "haproxy" on PATH.
	Binary string
	// Supervise has the Pod run Binary too: it starts HAProxy with the first
	// bundle, starts it again if it dies, and stops it on Close. Otherwise
	// somebody else runs HAProxy in Dir, with -W and -S.
	Supervise bool
	// Output receives what a supervised HAProxy prints.
	Output io.Writer
	// ReloadTimeout bounds one reload; the default is a minute.
	ReloadTimeout time.Duration
	// Logger hears of background work that fails.
	Logger *slog.Logger
	// Retired hears of each removed "server" or "backend" once it is "deleted",
	// or "cancelled" because it came back first. It must not block.
	Retired func(kind, outcome string)
}

// A Pod is one HAProxy and its folder. It implements [dataplane.Transport].
type Pod struct {
	options Options
	checker dataplane.Checker
	master  socket.Master
	// socketDir, if set, is a temporary folder for a socket that Dir is too long for.
	socketDir string

	stop       context.CancelFunc
	background sync.WaitGroup
	dirty      chan struct{}
	flushing   chan struct{} // a lock, so that flushes cannot overtake each other
	close      func() error

	// turn is a lock that a context can give up on. It guards the next group.
	turn    chan struct{}
	machine converge.Machine
	worker  *worker.Worker // nil until one has answered
	process *process       // nil unless a supervised HAProxy was started
	// restarted says that the worker is not ours, until a reload makes it so.
	restarted bool
	// ahead says that the worker has changes that the files lack.
	ahead bool
	// changes counts the runtime changes that call for `haproxy -c`, and
	// checkedUpTo says how many of them one has covered.
	changes, checkedUpTo int
	closed               bool

	// disk guards store, and is taken after turn. Whoever changes reloads holds both.
	disk    sync.Mutex
	store   *store.Store
	reloads int

	generation, retiring atomic.Int64
}

var _ dataplane.Transport = (*Pod)(nil)

// Open takes charge of a folder, and first undoes any change to it that a crash
// interrupted. It does not wait for HAProxy. The caller must close the Pod.
func Open(options Options) (*Pod, error) {
	if options.Dir == "" {
		return nil, errors.New("no base folder given for HAProxy")
	}
	var err error
	if options.Dir, err = filepath.Abs(options.Dir); err != nil {
		return nil, err
	}
	options.Config = cmp.Or(options.Config, "haproxy.cfg")
	options.ReloadTimeout = cmp.Or(options.ReloadTimeout, time.Minute)
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	if options.Retired == nil {
		options.Retired = func(string, string) {}
	}
	p := &Pod{
		options:  options,
		checker:  dataplane.Checker{Binary: options.Binary, BaseDir: options.Dir},
		dirty:    make(chan struct{}, 1),
		flushing: make(chan struct{}, 1),
		turn:     make(chan struct{}, 1),
	}
	if p.store, err = store.Open(options.Dir, options.Config); err != nil {
		return nil, err
	}
	path := cmp.Or(options.MasterSocket, "haproxy-master.sock")
	if !filepath.IsAbs(path) {
		path = filepath.Join(options.Dir, path)
	}
	// HAProxy would read a comma as the start of the socket's options.
	if options.Supervise && (len(path) > maxSocketPath || strings.ContainsAny(path, ",$")) {
		if p.socketDir, err = os.MkdirTemp("", "platen-"); err != nil {
			return nil, errors.Join(err, p.store.Close())
		}
		path = filepath.Join(p.socketDir, "master.sock")
	}
	p.master = socket.Master(path)
	p.machine = converge.Machine{Driver: (*driver)(p), ConfigName: options.Config}
	_, _ = p.machine.Fence(p.store.Epoch()) // the first epoch is never refused
	p.generation.Store(p.store.Generation())

	ctx, stop := context.WithCancel(context.Background())
	p.stop, p.close = stop, sync.OnceValue(p.shutDown)
	p.background.Go(func() { p.watch(ctx) })
	p.background.Go(func() { p.flushPaced(ctx) })
	return p, nil
}

func (p *Pod) lock(ctx context.Context) error {
	select {
	case p.turn <- struct{}{}:
		if p.closed {
			<-p.turn
			return errClosed
		}
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (p *Pod) unlock() {
	if p.worker != nil {
		p.retiring.Store(int64(p.worker.Retiring()))
	}
	<-p.turn
}

// Version returns the version of the running HAProxy or, while none answers,
// that of the binary. An HAProxy that cannot start may need new files to.
func (p *Pod) Version(ctx context.Context) (capabilities.Version, error) {
	if running, err := p.master.Worker(ctx); err == nil {
		return running.Version, nil
	}
	return dataplane.BinaryVersion(ctx, p.options.Binary)
}

// Apply implements [dataplane.Transport]. Once HAProxy has begun to change,
// cancelling ctx does not stop it.
func (p *Pod) Apply(ctx context.Context, request dataplane.Request) (dataplane.Result, error) {
	var result dataplane.Result
	if err := p.lock(ctx); err != nil {
		return result, err
	}
	defer p.unlock()
	if changed, err := p.machine.Fence(request.Epoch); err != nil {
		return result, err
	} else if changed {
		if err := p.store.SetEpoch(request.Epoch); err != nil {
			p.options.Logger.Warn("Cannot save the leader's epoch", "error", err)
		}
	}
	if p.worker == nil || request.Verify || p.process.exited() {
		p.identify(ctx)
	}
	// Files that cannot be repaired are no reason to keep a change from the worker.
	var unrepaired error
	if request.Verify {
		unrepaired = p.verifyFiles(&result)
		if err := p.verifyWorker(ctx, &result); err != nil {
			return result, fmt.Errorf("checking for drift: %w", err)
		}
	}
	err := p.machine.Apply(ctx, request, &result)
	if err == nil && result.Mode != dataplane.ModeScheduled && p.checked(request.Deployment) {
		p.checkedUpTo = p.changes
	}
	return result, cmp.Or(err, unrepaired)
}

// checked reports whether a binary like the worker's has accepted d.
func (p *Pod) checked(d dataplane.Deployment) bool {
	return !d.CheckedBy.IsZero() && (p.worker == nil && p.options.Supervise ||
		p.worker != nil && d.CheckedBy.Series() == p.worker.Version.Series())
}

// Bundle returns what the Pod last applied or, before that, what its files
// hold. It is empty if there is neither.
func (p *Pod) Bundle(ctx context.Context) (bundle.Bundle, error) {
	if err := p.lock(ctx); err != nil {
		return bundle.Bundle{}, err
	}
	defer p.unlock()
	if p.machine.Running != nil {
		return p.machine.Running.Bundle, nil
	}
	p.disk.Lock()
	defer p.disk.Unlock()
	return p.store.Bundle(), nil
}

// Stats are a Pod's gauges.
type Stats struct {
	// Generation counts the bundles ever written to the folder.
	Generation int64
	// Retiring counts the removed servers and backends that still wait for
	// their last connection to end.
	Retiring int64
}

// Stats never blocks.
func (p *Pod) Stats() Stats {
	return Stats{Generation: p.generation.Load(), Retiring: p.retiring.Load()}
}

// Close writes what the files still lack, and stops a supervised HAProxy,
// giving requests in flight a moment to finish.
func (p *Pod) Close() error { return p.close() }

func (p *Pod) shutDown() error {
	p.stop()
	p.background.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), p.options.ReloadTimeout)
	defer cancel()
	err := p.Flush(ctx)

	p.turn <- struct{}{}
	defer p.unlock()
	p.closed = true
	p.process.stop()
	if p.socketDir != "" {
		err = errors.Join(err, os.RemoveAll(p.socketDir))
	}
	p.disk.Lock()
	defer p.disk.Unlock()
	return errors.Join(err, p.store.Close())
}
