package agent

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/internal/haproxytest"
	"github.com/platen-ingress/platen/internal/task"
)

var methods = []string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE", "PROPFIND"}

// A caller is a way to present oneself to an agent.
type caller struct {
	tls           *tls.Config
	authorization string
}

func basic(credentials string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(credentials))
}

// status is 0 if there is no answer in HTTP.
func (c caller) status(t *testing.T, method, address, path string) int {
	scheme := "http://"
	if c.tls != nil {
		scheme = "https://"
	}
	request, err := http.NewRequestWithContext(t.Context(), method, scheme+address+path, strings.NewReader("{}"))
	require.NoError(t, err)
	if c.authorization != "" {
		request.Header.Set("Authorization", c.authorization)
	}
	response, err := (&http.Transport{DisableKeepAlives: true, TLSClientConfig: c.tls}).RoundTrip(request)
	if err != nil {
		return 0
	}
	response.Body.Close()
	return response.StatusCode
}

func startAgent(t *testing.T, options Options) Options {
	options.Dir, options.Binary = haproxytest.Dir(t), haproxytest.Newest(t).Path
	options.Listen, options.MetricsListen = fmt.Sprint("127.0.0.1:", haproxytest.Port(t)), fmt.Sprint("127.0.0.1:", haproxytest.Port(t))
	t.Cleanup(task.Start(context.Background(), func(ctx context.Context) { assert.NoError(t, Run(ctx, options)) }))
	for _, address := range []string{options.Listen, options.MetricsListen} {
		require.Eventually(t, func() bool {
			conn, err := net.Dial("tcp", address)
			return err == nil && conn.Close() == nil
		}, haproxytest.Patience, 10*time.Millisecond)
	}
	return options
}

func TestNoCallWithoutCredentials(t *testing.T) {
	dir, authorities := t.TempDir(), ""
	identity := func(name string, trusted bool) caller {
		cert, key := haproxytest.Certificate(t, name, name)
		if trusted {
			authorities += cert
		}
		if name == "agent.test" {
			require.NoError(t, os.WriteFile(filepath.Join(dir, "tls.crt"), []byte(cert), 0o600))
			require.NoError(t, os.WriteFile(filepath.Join(dir, "tls.key"), []byte(key), 0o600))
		}
		pair, err := tls.X509KeyPair([]byte(cert), []byte(key))
		require.NoError(t, err)
		// Unlike Certificates, this offers one that the agent has not asked for.
		offer := func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
		return caller{tls: &tls.Config{InsecureSkipVerify: true, GetClientCertificate: offer}}
	}
	controller, sibling, stranger := identity("controller.test", true), identity("agent.test", true), identity("controller.test", false)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "ca.crt"), []byte(authorities), 0o600))
	password, anonymous := basic("admin:right"), &tls.Config{InsecureSkipVerify: true}

	for name, c := range map[string]struct {
		options  Options
		admitted caller
		refused  []caller
		refusals []int
	}{
		"password": {
			Options{User: "admin", Password: "right"}, caller{nil, password},
			[]caller{
				{}, {nil, "Basic"}, {nil, basic("")}, {nil, basic(":")}, {nil, basic("admin:")}, {nil, basic(":right")},
				{nil, basic("admin:wrong")}, {nil, basic("admin:righ")}, {nil, basic("other:right")}, {nil, "Bearer right"},
			},
			[]int{http.StatusUnauthorized},
		},
		"mutual TLS": {
			Options{TLSDir: dir, TLSClientName: "controller.test", User: "admin", Password: "right"}, controller,
			[]caller{{}, {nil, password}, {anonymous, ""}, {anonymous, password}, sibling, stranger},
			[]int{0, http.StatusBadRequest}, // net/http's answer to plain text
		},
	} {
		t.Run(name, func(t *testing.T) {
			agent, routes := startAgent(t, c.options), new(server).routes()
			require.NotEmpty(t, routes)
			for pattern := range routes {
				method, path, _ := strings.Cut(pattern, " ")
				assert.Contains(t, []int{http.StatusOK, http.StatusConflict}, c.admitted.status(t, method, agent.Listen, path), pattern)
				for _, method := range methods {
					for i, caller := range c.refused {
						assert.Contains(t, c.refusals, caller.status(t, method, agent.Listen, path), "%s %s by caller %d", method, path, i)
					}
					assert.Equal(t, http.StatusNotFound, caller{}.status(t, method, agent.MetricsListen, path), "%s %s on the open port", method, path)
				}
			}
			assert.Equal(t, http.StatusNotFound, caller{}.status(t, "GET", agent.MetricsListen, "/debug/pprof/"))
		})
	}
}

func TestTheLogQuotesNoConfiguration(t *testing.T) {
	var log bytes.Buffer
	s := &server{options: Options{Logger: slog.New(slog.NewTextHandler(&log, nil))}}
	r, result := httptest.NewRequestWithContext(t.Context(), http.MethodPost, applyPath, nil), dataplane.Result{Reloads: 1, Reasons: []string{`entry "hunter2" added`}}
	s.log(r, result, nil)
	s.log(r, result, &dataplane.ValidationError{Message: "unknown keyword 'hunter2'", File: "haproxy.cfg", Line: 7})
	assert.Contains(t, log.String(), "file=haproxy.cfg line=7")
	assert.NotContains(t, log.String(), "hunter2")
}
