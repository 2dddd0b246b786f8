package agent

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"slices"

	"github.com/platen-ingress/platen/dataplane/internal/podhttp"
	"github.com/platen-ingress/platen/internal/plaintext"
)

// loadTLS reads one side's identity and the authority that it trusts. Both
// sides call it for each handshake, so that renewal needs no restart.
func loadTLS(dir string) (*tls.Config, error) {
	caFile := filepath.Join(dir, "ca.crt")
	crt, crtErr := plaintext.ReadFile(filepath.Join(dir, "tls.crt"))
	key, keyErr := plaintext.ReadFile(filepath.Join(dir, "tls.key"))
	authorities, caErr := plaintext.ReadFile(caFile)
	if err := cmp.Or(crtErr, keyErr, caErr); err != nil {
		return nil, err
	}
	identity, err := tls.X509KeyPair(crt, key)
	if err != nil {
		return nil, fmt.Errorf("loading tls.crt and tls.key of %s: %w", dir, err)
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(authorities) {
		return nil, fmt.Errorf("%s holds no certificate", caFile)
	}
	return &tls.Config{MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{identity}, RootCAs: pool, ClientCAs: pool}, nil
}

// serverTLS admits only a client whose certificate holds clientName. The
// authority alone would not do, since it also signs every other agent's.
func serverTLS(dir, clientName string) (*tls.Config, error) {
	if clientName == "" {
		return nil, errors.New("mutual TLS needs the DNS name of the controller's certificate")
	}
	if _, err := loadTLS(dir); err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion: tls.VersionTLS13,
		GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
			config, err := loadTLS(dir)
			if err != nil {
				return nil, err
			}
			config.ClientAuth, config.SessionTicketsDisabled = tls.RequireAndVerifyClientCert, true
			config.VerifyConnection = func(state tls.ConnectionState) error {
				if !slices.Contains(state.PeerCertificates[0].DNSNames, clientName) {
					return fmt.Errorf("the client's certificate is not for %q", clientName)
				}
				return nil
			}
			return config, nil
		},
	}, nil
}

func tlsDialer(dir, serverName string) func(ctx context.Context, network, address string) (net.Conn, error) {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		config, err := loadTLS(dir)
		if err != nil {
			return nil, err
		}
		config.ServerName = serverName
		dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: podhttp.DialTimeout}, Config: config}
		return dialer.DialContext(ctx, network, address)
	}
}
