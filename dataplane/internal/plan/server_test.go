package plan

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/internal/haproxytest"
)

// A keyword that the table wrongly allows would cost a failed command on the
// way to each reload.
func TestHAProxyTakesEveryKeywordOfTheTable(t *testing.T) {
	values := map[string]string{
		"addr": "127.0.0.1", "agent-addr": "127.0.0.1", "source": "127.0.0.1", "alpn": "h2", "check-alpn": "h2", "proto": "h2",
		"check-proto": "h2", "ca-file": "ca.pem", "crt": "cert.pem", "ciphers": "HIGH", "ciphersuites": "TLS_AES_128_GCM_SHA256",
		"observe": "layer4", "on-error": "fastinter", "on-marked-down": "shutdown-sessions", "on-marked-up": "shutdown-backup-sessions",
		"proxy-v2-options": "ssl", "sni": "str(a)", "pool-conn-name": "str(a)", "ssl-max-ver": "TLSv1.3", "ssl-min-ver": "TLSv1.2",
		"verify": "none", "ws": "h1", "hash-key": "addr", "init-state": "down",
	}
	cert, key := haproxytest.Certificate(t, "test")
	haproxytest.Each(t, func(t *testing.T, binary haproxytest.Binary) {
		h := haproxytest.Start(t, binary, bundle.Bundle{
			Config: bundle.NewText("global\n maxconn 10\nlisten b\n mode http\n bind unix@b.sock\n" +
				" server s 127.0.0.1:1 ssl ca-file ca.pem crt cert.pem\n"),
			Files: []bundle.File{{Path: "ca.pem", Content: bundle.NewText(cert)}, {Path: "cert.pem", Content: bundle.NewText(cert + key)}},
		})
		for name, rule := range keywordRules {
			if !binary.Version.AtLeast(rule.major, rule.minor) {
				continue
			}
			words := strings.Replace(name, "tlv-fmt", "tlv-fmt(0xE1)", 1)
			if value, special := values[name]; special {
				words += " " + value
			} else if rule.takesValue {
				words += " 200"
			}
			// The servers stay in maintenance, so none is ever contacted.
			reply := h.Command(fmt.Sprintf("add server b/%s 127.0.0.1:1 verify none agent-port 1 %s", name, words))
			assert.Contains(t, reply, "New server registered.", words)
		}
	})
}

func TestProxyOptionsOfTheDefaultServerAddUp(t *testing.T) {
	s := parseServer(strings.Fields("server s 10.0.0.1:80 proxy-v2-options crc32c"), strings.Fields("proxy-v2-options ssl"))
	assert.Equal(t, "ssl,crc32c", s.Value("proxy-v2-options"))
}
