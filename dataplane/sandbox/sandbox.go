// Package sandbox runs a rendered configuration on real HAProxy, cut off from the world, to see
// what becomes of a request. It serves the http assertion and "platen explain --request".
//
// The configuration is rewritten first. Each bind becomes a private loopback socket that still
// reports the original port, and each server becomes an echo server that is always up. Health
// checks, logs, DNS, peers, mailers, OCSP updates and programs are removed, and Lua loses its sockets
// and its HTTP client. A configuration whose effect cannot be told from the bundle is refused. Where
// Linux permits it, HAProxy also runs in a network namespace of its own, with no route to anywhere.
//
// The echo server answers 200 and repeats each request header Name as X-Echo-Name.
package sandbox

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/capabilities"
	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/dataplane/internal/alert"
	"github.com/platen-ingress/platen/dataplane/internal/store"
	"github.com/platen-ingress/platen/internal/child"
	"github.com/platen-ingress/platen/templating/suite"
)

const (
	configName   = "haproxy.cfg"
	startTimeout = 2 * time.Minute
	pollInterval = 5 * time.Millisecond
)

// Options configure [New].
type Options struct {
	// Binary is the HAProxy to run. The default is "haproxy" on PATH.
	Binary string
	// BaseDir is the folder that bundles are rendered for. The default is the one that their
	// "default-path origin" names.
	BaseDir string
}

// HAProxy implements [suite.HAProxy] with a real binary. It is safe for concurrent use.
type HAProxy struct {
	opts       Options
	version    capabilities.Version
	isolations []*syscall.SysProcAttr
}

// New finds the binary and asks for its version.
func New(ctx context.Context, opts Options) (*HAProxy, error) {
	binary, err := exec.LookPath(cmp.Or(opts.Binary, "haproxy"))
	if err == nil {
		opts.Binary, err = filepath.Abs(binary)
	}
	if err != nil {
		return nil, fmt.Errorf("finding HAProxy: %w", err)
	}
	version, err := dataplane.BinaryVersion(ctx, opts.Binary)
	if err != nil {
		return nil, err
	}
	return &HAProxy{opts, version, isolations()}, nil
}

// Version returns the binary's version.
func (h *HAProxy) Version() capabilities.Version { return h.version }

// Check runs "haproxy -c" on b as it is. A refusal is a [*dataplane.ValidationError], and any
// other error wraps [suite.ErrNoVerdict].
func (h *HAProxy) Check(ctx context.Context, b bundle.Bundle) error {
	err := dataplane.Checker{Binary: h.opts.Binary, BaseDir: h.opts.BaseDir}.Check(ctx, b)
	if _, refused := errors.AsType[*dataplane.ValidationError](err); err == nil || refused {
		return err
	}
	return noVerdict(err)
}

func noVerdict(err error) error { return fmt.Errorf("%w: %w", suite.ErrNoVerdict, err) }

// A proxy is one running HAProxy with its echo server.
type proxy struct {
	dir    string
	layout *layout
	doors  []*net.TCPListener // one for each of layout.binds; HAProxy accepts on them
	echo   *echoServer

	process *os.Process
	exited  <-chan struct{}
	output  bytes.Buffer // read only once exited is closed
}

// Start runs b until the result is closed, and returns once it takes requests.
func (h *HAProxy) Start(ctx context.Context, b bundle.Bundle) (_ suite.Proxy, err error) {
	if err := store.Validate(b, configName); err != nil {
		return nil, err
	}
	p := &proxy{}
	defer func() {
		if err != nil {
			_ = p.Close() // the first error says more
		}
	}()
	if p.dir, err = os.MkdirTemp("", "platen-"); err != nil {
		return nil, noVerdict(err)
	}
	confined, layout, err := confine(b, h.opts.BaseDir, p.dir)
	if err != nil {
		return nil, fmt.Errorf("this configuration cannot run in a sandbox: %w", err)
	}
	p.layout = layout
	if err := p.launch(h, confined); err != nil {
		return nil, noVerdict(err)
	}
	if err := p.awaitReady(ctx, b); err != nil {
		return nil, err
	}
	return p, nil
}

func (p *proxy) launch(h *HAProxy, b bundle.Bundle) (err error) {
	if err := store.WriteAll(p.dir, configName, b); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(p.dir, preambleFile), []byte(preamble(p.dir)), 0o600); err != nil {
		return err
	}
	if p.echo, err = startEcho(filepath.Join(p.dir, echoSocket)); err != nil {
		return err
	}
	var inherited []*os.File
	defer func() {
		for _, file := range inherited {
			_ = file.Close() // HAProxy has its own copy
		}
	}()
	for range p.layout.binds {
		door, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		if err != nil {
			return err
		}
		p.doors = append(p.doors, door)
		file, err := door.File()
		if err != nil {
			return err
		}
		inherited = append(inherited, file)
	}

	for _, attributes := range h.isolations {
		cmd := exec.Command(h.opts.Binary, "-db", "-f", preambleFile, "-f", configName) // it runs until Close
		cmd.Dir, cmd.ExtraFiles, cmd.SysProcAttr = p.dir, inherited, attributes
		cmd.Stdout, cmd.Stderr = &p.output, &p.output
		var life context.Context
		if life, err = child.Start(cmd); err == nil {
			p.process, p.exited = cmd.Process, life.Done()
			return nil
		}
	}
	return fmt.Errorf("starting HAProxy: %w", err)
}

func (p *proxy) awaitReady(ctx context.Context, original bundle.Bundle) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	poll := time.NewTicker(pollInterval)
	defer poll.Stop()
	for {
		if _, err := p.sessions(ctx); err == nil {
			return nil
		}
		select {
		case <-poll.C:
		case <-p.exited:
			// The rewriting keeps every line in its place.
			message, file, line := alert.Summarize(p.output.String(), p.dir, original)
			return &dataplane.ValidationError{Phase: dataplane.PhaseCheck, Message: message, File: file, Line: line}
		case <-ctx.Done():
			return noVerdict(fmt.Errorf("waiting for HAProxy: %w", context.Cause(ctx)))
		}
	}
}

// Close ends HAProxy and removes its files.
func (p *proxy) Close() error {
	if p.process != nil {
		_ = p.process.Kill() // it may have ended already
		<-p.exited
	}
	var errs []error
	for _, door := range p.doors {
		errs = append(errs, door.Close())
	}
	if p.echo != nil {
		errs = append(errs, p.echo.close())
	}
	return errors.Join(append(errs, os.RemoveAll(p.dir))...)
}
