package httpserve

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"math/big"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCertificateFollowsItsFiles(t *testing.T) {
	dir := t.TempDir()
	write := func(name, kind string, der []byte) {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
	}
	newCert := func(serial int64) (writeKey func()) {
		public, private, err := ed25519.GenerateKey(nil)
		require.NoError(t, err)
		template := &x509.Certificate{SerialNumber: big.NewInt(serial)}
		crt, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
		require.NoError(t, err)
		key, err := x509.MarshalPKCS8PrivateKey(private)
		require.NoError(t, err)
		write("tls.crt", "CERTIFICATE", crt)
		return func() { write("tls.key", "PRIVATE KEY", key) }
	}

	_, err := TLSConfig(dir)
	require.ErrorContains(t, err, "tls.crt")
	newCert(1)()
	config, err := TLSConfig(dir)
	require.NoError(t, err)
	serial := func() int64 {
		cert, err := config.GetCertificate(nil)
		require.NoError(t, err)
		return cert.Leaf.SerialNumber.Int64()
	}
	writeKey := newCert(2)
	assert.EqualValues(t, 1, serial(), "half a renewal")
	writeKey()
	assert.EqualValues(t, 2, serial())
}
