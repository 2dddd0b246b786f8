// Package serve runs the whole of Platen without a cluster: it starts HAProxy,
// follows manifests on disk, and applies every change by the same pipeline as
// the controller.
package serve

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/platen-ingress/platen/capabilities"
	"github.com/platen-ingress/platen/controller/internal/commentator"
	"github.com/platen-ingress/platen/controller/internal/events"
	"github.com/platen-ingress/platen/controller/internal/loadgate"
	"github.com/platen-ingress/platen/controller/internal/logging"
	"github.com/platen-ingress/platen/controller/internal/metrics"
	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/dataplane/local"
	"github.com/platen-ingress/platen/internal/input"
	"github.com/platen-ingress/platen/internal/task"
)

// The addresses that [Options] default to.
const (
	DefaultHTTP  = "127.0.0.1:8080"
	DefaultHTTPS = "127.0.0.1:8443"
	DefaultAdmin = "127.0.0.1:8404"
)

// Addresses are where a server listens, each as host:port. Port 0 picks a free one.
type Addresses struct {
	// HTTP and HTTPS go to the templates as extraContext.binds.
	HTTP, HTTPS string
	// Admin answers /healthz, /readyz, /metrics and /debug/.
	Admin string
}

// Options configure [Run]. Only Paths is required.
type Options struct {
	// Paths are files and folders to follow, or "-" for Stdin.
	Paths []string
	Stdin io.Reader
	// SchemaDir adds schemas to the embedded ones.
	SchemaDir string
	// Class narrows the default configuration to one Ingress and Gateway class.
	Class string

	Addresses
	// HAProxy is the binary; the default is "haproxy" on PATH.
	HAProxy string
	// StateDir is HAProxy's base folder; the default is a temporary one.
	StateDir string

	// Log receives logfmt lines and reports of faults, at LogLevel unless the
	// configuration sets a level.
	Log      io.Writer
	LogLevel string
	// Output receives what HAProxy prints, which includes its access log.
	Output io.Writer
	// Ready is called once the inputs are served, with the ports filled in.
	Ready func(Addresses)
}

// A server holds what lasts for the whole of Run.
type server struct {
	opts    Options
	log     *logging.Logger
	bus     *events.Bus
	metrics *metrics.Metrics
	gate    *loadgate.Gate
	version capabilities.Version
	haproxy *local.Pod
	// statusSocket is where the templates are told to put their status frontend.
	statusSocket string
	// seed is the secret from which the templates derive a self-signed key.
	seed string
	// changed tells the supervisor to look at the inputs again.
	changed chan struct{}

	mu        sync.Mutex
	inputs    *input.Inputs
	inputErr  error // what is wrong with the files now
	configErr error // why the newest configuration is not in force
	// running serves. loading is on its way to replace it, and abort gives that up.
	running, loading *iteration
	abort            func(*input.Inputs)
}

// Run serves until ctx ends, and then stops HAProxy and returns nil. It fails if
// the inputs cannot be served at the start. Later faults are reported to
// [Options.Log], and whatever is at fault keeps its last good content.
func Run(ctx context.Context, opts Options) (err error) {
	s, err := newServer(ctx, opts)
	if err != nil {
		return err
	}
	admin, err := s.listen(ctx)
	if err != nil {
		return err
	}
	defer admin.Close()
	scratch, err := s.makeFolders()
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	s.haproxy, err = local.Open(local.Options{
		Dir: s.opts.StateDir, Binary: s.opts.HAProxy, Supervise: true, Output: s.opts.Output, Logger: s.log.Logger,
	})
	if err != nil {
		return fmt.Errorf("state folder %s: %w", s.opts.StateDir, err)
	}
	defer func() { err = errors.Join(err, s.haproxy.Close()) }()
	if s.seed, err = lastingSeed(filepath.Join(s.opts.StateDir, ".seed")); err != nil {
		return err
	}

	commentary := commentator.New(s.bus, s.log)
	defer task.Start(context.WithoutCancel(ctx), s.metrics.Run, commentary.Run, s.gate.Run, s.newReporter(), s.newAdmin(admin, commentary))()
	s.bus.Start()
	s.bus.Publish(events.Leadership{Leading: true})

	life, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	defer task.Start(life, func(ctx context.Context) {
		fail(input.Follow(ctx, input.Options{Paths: opts.Paths, Stdin: opts.Stdin, SchemaDir: opts.SchemaDir, Class: opts.Class}, s.takeInputs))
	})()
	if err := s.supervise(life); ctx.Err() == nil {
		return err
	}
	return nil
}

func newServer(ctx context.Context, opts Options) (_ *server, err error) {
	if len(opts.Paths) == 0 {
		return nil, errors.New("no manifests to serve")
	}
	opts.Log = &lockedWriter{w: cmp.Or(opts.Log, io.Discard)}
	s := &server{opts: opts, bus: events.NewBus(), changed: make(chan struct{}, 1)}
	if s.log, err = logging.New(opts.Log, opts.LogLevel); err != nil {
		return nil, err
	}
	if s.version, err = dataplane.BinaryVersion(ctx, opts.HAProxy); err != nil {
		return nil, fmt.Errorf("serving needs HAProxy 2.6 or later; install it, or name it with --haproxy: %w", err)
	}
	s.metrics, s.gate = metrics.New(s.bus), loadgate.New(s.bus)
	s.metrics.SetHAProxyVersion(s.version.String())
	return s, nil
}

// listen opens the admin address, and settles those that HAProxy is to open.
func (s *server) listen(ctx context.Context) (net.Listener, error) {
	a := &s.opts.Addresses
	a.HTTP, a.HTTPS, a.Admin = cmp.Or(a.HTTP, DefaultHTTP), cmp.Or(a.HTTPS, DefaultHTTPS), cmp.Or(a.Admin, DefaultAdmin)
	admin, err := new(net.ListenConfig).Listen(ctx, "tcp", a.Admin)
	if err != nil {
		return nil, fmt.Errorf("admin address: %w", err)
	}
	a.Admin = admin.Addr().String()
	for _, address := range []*string{&a.HTTP, &a.HTTPS} {
		host, port, err := net.SplitHostPort(*address)
		if err == nil && port == "0" {
			var probe net.Listener
			if probe, err = new(net.ListenConfig).Listen(ctx, "tcp", *address); err == nil {
				defer probe.Close() // only at the end, so that the two ports differ
				_, port, _ = net.SplitHostPort(probe.Addr().String())
			}
		}
		if err != nil {
			return nil, errors.Join(err, admin.Close())
		}
		*address = net.JoinHostPort(host, port)
	}
	return admin, nil
}

// makeFolders returns a temporary folder, which holds the state unless that has
// a place of its own.
func (s *server) makeFolders() (scratch string, err error) {
	const maxSocketPath = 90 // HAProxy adds a suffix while it binds
	if scratch, err = os.MkdirTemp("", "platen-"); err != nil {
		return "", err
	}
	if s.opts.StateDir, err = filepath.Abs(cmp.Or(s.opts.StateDir, scratch)); err != nil {
		return "", errors.Join(err, os.Remove(scratch))
	}
	s.statusSocket = filepath.Join(s.opts.StateDir, "status.sock")
	if len(s.statusSocket) > maxSocketPath || strings.ContainsAny(s.statusSocket, " \t,#$'\"\\") {
		s.statusSocket = filepath.Join(scratch, "status.sock")
	}
	return scratch, nil
}

// lastingSeed returns the random text in a file, which it makes if need be.
func lastingSeed(path string) (string, error) {
	if kept, err := os.ReadFile(path); err == nil && len(kept) > 0 {
		return string(kept), nil
	}
	seed := rand.Text()
	return seed, os.WriteFile(path, []byte(seed), 0o600)
}

// A lockedWriter lets the logger and the reports of faults share a stream.
type lockedWriter struct {
	mu sync.Mutex
	w  io.Writer
}

func (l *lockedWriter) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.w.Write(p)
}
