package httpserve

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"path/filepath"
	"sync"

	"github.com/platen-ingress/platen/internal/plaintext"
)

// TLSConfig serves the tls.crt and tls.key in dir, and follows their renewal.
// While the two are unreadable or do not match, the last good pair stays.
func TLSConfig(dir string) (*tls.Config, error) {
	pair := &keyPair{dir: dir}
	if _, err := pair.get(nil); err != nil {
		return nil, err
	}
	return &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: pair.get}, nil
}

type keyPair struct {
	dir string

	mu       sync.Mutex
	crt, key []byte
	parsed   *tls.Certificate
}

// get reads the files for each handshake, which is rare: the API server keeps
// its connections.
func (p *keyPair) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.reload(); p.parsed == nil {
		return nil, fmt.Errorf("certificate in %s: %w", p.dir, err)
	}
	return p.parsed, nil
}

func (p *keyPair) reload() error {
	crt, crtErr := plaintext.ReadFile(filepath.Join(p.dir, "tls.crt"))
	key, keyErr := plaintext.ReadFile(filepath.Join(p.dir, "tls.key"))
	if err := errors.Join(crtErr, keyErr); err != nil {
		return err
	}
	if p.parsed != nil && bytes.Equal(crt, p.crt) && bytes.Equal(key, p.key) {
		return nil
	}
	parsed, err := tls.X509KeyPair(crt, key)
	if err != nil {
		return err
	}
	p.crt, p.key, p.parsed = crt, key, &parsed
	return nil
}
