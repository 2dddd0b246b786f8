package agent

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/dataplane/internal/socket"
	"github.com/platen-ingress/platen/dataplane/local"
	"github.com/platen-ingress/platen/internal/httpserve"
)

const maxReloadTimeout = time.Minute

// Options configure an agent.
type Options struct {
	// Dir is HAProxy's base folder, which the agent shares with it and never
	// writes outside of, scratch folders for `haproxy -c` aside.
	Dir string
	// Config, MasterSocket, Binary and ReloadTimeout are as in [local.Options].
	// ReloadTimeout is at most a minute.
	Config, MasterSocket, Binary string
	ReloadTimeout                time.Duration
	// MinReloadInterval paces reloads even if the controller asks for less.
	MinReloadInterval time.Duration

	// Listen is the address for the controller.
	Listen string
	// TLSDir, if set, holds tls.crt, tls.key and ca.crt, and the controller's
	// certificate must hold the DNS name TLSClientName. Otherwise the
	// controller must give User and Password.
	TLSDir, TLSClientName string
	User, Password        string

	// MetricsListen, if set, is the address for /metrics, /healthz, /readyz and
	// /drain, none of which needs credentials or changes anything.
	MetricsListen string
	Drain         DrainOptions

	// BootstrapStatus, if set, has the agent write a configuration when there
	// is none, which answers on this address: 200 for /healthz, else 503.
	BootstrapStatus string

	// Version is what the agent reports as its own.
	Version string
	Logger  *slog.Logger
}

// Run serves until ctx ends. It then finishes the apply in progress and writes
// what the files still lack. HAProxy is left running.
func Run(ctx context.Context, options Options) (err error) {
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	options.Config = cmp.Or(options.Config, "haproxy.cfg")
	options.MasterSocket = cmp.Or(options.MasterSocket, "haproxy-master.sock")
	if !filepath.IsAbs(options.MasterSocket) {
		if options.MasterSocket, err = filepath.Abs(filepath.Join(options.Dir, options.MasterSocket)); err != nil {
			return err
		}
	}
	var tlsConfig *tls.Config
	switch {
	case options.ReloadTimeout < 0 || options.ReloadTimeout > maxReloadTimeout:
		return fmt.Errorf("the reload timeout is %s, and may be at most %s", options.ReloadTimeout, maxReloadTimeout)
	case options.TLSDir != "":
		if tlsConfig, err = serverTLS(options.TLSDir, options.TLSClientName); err != nil {
			return err
		}
	case options.User == "" || options.Password == "":
		return errors.New("the agent needs either mutual TLS or a user name and password")
	}
	checker, err := dataplane.BinaryVersion(ctx, options.Binary)
	if err != nil {
		return fmt.Errorf("the agent needs an HAProxy binary to check configurations with: %w", err)
	}

	metrics := newMetrics()
	pod, err := local.Open(local.Options{
		Dir: options.Dir, Config: options.Config, MasterSocket: options.MasterSocket,
		Binary: options.Binary, ReloadTimeout: options.ReloadTimeout, Logger: options.Logger,
		Retired: func(kind, outcome string) { metrics.deletes.WithLabelValues(kind, outcome).Inc() },
	})
	if err != nil {
		return err
	}
	metrics.watch(pod)
	defer func() { err = errors.Join(err, pod.Close()) }()
	if err := bootstrap(options); err != nil {
		return fmt.Errorf("writing the bootstrap configuration: %w", err)
	}
	s := &server{
		options: options, pod: pod, master: socket.Master(options.MasterSocket), metrics: metrics,
		turn: make(chan struct{}, 1), revision: rand.Text(),
	}
	if s.held, err = pod.Bundle(ctx); err != nil {
		return err
	}
	s.accepted = s.held.Config

	options.Logger.Info("Agent starting", "version", options.Version, "haproxy", checker.String(),
		"dir", options.Dir, "listen", options.Listen, "tls", tlsConfig != nil)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return serve(ctx, options.Listen, tlsConfig, s.api(), options.Logger) })
	if options.MetricsListen != "" {
		group.Go(func() error { return serve(ctx, options.MetricsListen, nil, s.probes(), options.Logger) })
	}
	return group.Wait()
}

func serve(ctx context.Context, address string, tlsConfig *tls.Config, handler http.Handler, logger *slog.Logger) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return err
	}
	if tlsConfig != nil {
		listener = tls.NewListener(listener, tlsConfig)
	}
	server := httpserve.New(handler, logger)
	server.ReadTimeout = 2 * time.Minute
	return httpserve.Until(ctx, server, listener, maxReloadTimeout)
}

const bootstrapConfig = `# Platen's agent wrote this so that HAProxy can start. The controller replaces it.
global
    maxconn 1000

defaults
    mode http
    timeout connect 5s
    timeout client 5s
    timeout server 5s

frontend status
    bind %s
    http-request return status 200 content-type text/plain string ok if { path /healthz }
    http-request return status 503 content-type text/plain string "waiting for a configuration"
`

// bootstrap gives a new pod something to start from, which keeps it unready.
func bootstrap(options Options) error {
	path := filepath.Join(options.Dir, options.Config)
	if _, err := os.Lstat(path); options.BootstrapStatus == "" || !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	host, port, err := net.SplitHostPort(options.BootstrapStatus)
	if _, badPort := strconv.ParseUint(port, 10, 16); err != nil || badPort != nil || host != "" && net.ParseIP(host) == nil {
		return fmt.Errorf("%q is not an IP address and port, such as :8404", options.BootstrapStatus)
	}
	address := options.BootstrapStatus
	if host == "" && hasIPv6() {
		address = "[::]:" + port + " v4v6" // probes come by the pod's first address, of either family
	}
	if err := os.WriteFile(path+".new", fmt.Appendf(nil, bootstrapConfig, address), 0o644); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

func hasIPv6() bool {
	addresses, _ := net.InterfaceAddrs()
	for _, address := range addresses {
		if network, ok := address.(*net.IPNet); ok && network.IP.To4() == nil {
			return true
		}
	}
	return false
}
