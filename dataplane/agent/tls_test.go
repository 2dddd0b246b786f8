package agent

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/internal/haproxytest"
	"github.com/platen-ingress/platen/internal/httpserve"
	"github.com/platen-ingress/platen/internal/savedtest"
)

// The webhooks read their folder through httpserve.
func TestTLSFilesAsPeopleSaveThem(t *testing.T) {
	cert, key := haproxytest.Certificate(t, "agent", "agent.test")
	for form := range savedtest.Forms("") {
		dir := t.TempDir()
		for name, text := range map[string]string{"tls.crt": cert, "tls.key": key, "ca.crt": cert} {
			require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(savedtest.Forms(text)[form]), 0o600))
		}
		config, err := loadTLS(dir)
		require.NoError(t, err, form)
		assert.Equal(t, []string{"agent.test"}, config.Certificates[0].Leaf.DNSNames, form)
		_, err = httpserve.TLSConfig(dir)
		assert.NoError(t, err, form)
	}
}
