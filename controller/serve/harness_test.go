package serve

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/internal/haproxytest"
	"github.com/platen-ingress/platen/internal/logtest"
)

const patience = time.Minute

// A site is a folder of manifests, served by a real HAProxy.
type site struct {
	t    *testing.T
	dir  string
	opts Options
	log  logtest.Buffer
	stop func()
}

func newSite(t *testing.T, haproxy haproxytest.Binary) *site {
	s := &site{t: t, dir: t.TempDir()}
	address := func() string { return fmt.Sprint("127.0.0.1:", haproxytest.Port(t)) }
	s.opts = Options{
		Paths: []string{s.dir}, HAProxy: haproxy.Path, StateDir: haproxytest.Dir(t), Log: &s.log,
		Addresses: Addresses{HTTP: address(), HTTPS: address(), Admin: address()},
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("\n" + s.log.String())
		}
	})
	return s
}

// serve returns once /readyz is 200.
func (s *site) serve() *site {
	s.t.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- Run(ctx, s.opts) }()
	s.stop = sync.OnceFunc(func() {
		cancel()
		assert.NoError(s.t, <-ended)
	})
	s.t.Cleanup(s.stop)
	s.eventually("readiness", func() bool { return len(ended) > 0 || s.ready() })
	require.Empty(s.t, ended, "it ended by itself")
	return s
}

func (s *site) ready() bool { return strings.HasPrefix(s.admin("/readyz"), "200") }

// write saves a file as editors do, by renaming.
func (s *site) write(name string, documents ...string) *site {
	temporary := filepath.Join(s.dir, "."+name)
	require.NoError(s.t, os.WriteFile(temporary, []byte(strings.Join(documents, "\n---\n")), 0o600))
	require.NoError(s.t, os.Rename(temporary, filepath.Join(s.dir, name)))
	return s
}

func (s *site) remove(name string) { require.NoError(s.t, os.Remove(filepath.Join(s.dir, name))) }

func (s *site) eventually(what string, condition func() bool) {
	s.t.Helper()
	require.Eventually(s.t, condition, patience, 10*time.Millisecond, what)
}

// get returns the status and the body, or the error. The URL's host is only a name.
func (s *site) get(url string) string {
	return s.request(url, map[bool]string{false: s.opts.HTTP, true: s.opts.HTTPS}[strings.HasPrefix(url, "https:")], nil)
}

func (s *site) admin(path string) string {
	return s.request("http://localhost"+path, s.opts.Admin, nil)
}

func (s *site) request(url, address string, config *tls.Config) string {
	client := http.Client{Timeout: patience, Transport: &http.Transport{
		DisableKeepAlives: true,
		TLSClientConfig:   cmp.Or(config, &tls.Config{InsecureSkipVerify: true}),
		DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, address)
		},
	}}
	resp, err := client.Get(url)
	if err != nil {
		return err.Error()
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	return fmt.Sprint(resp.StatusCode, " ", string(body))
}

func (s *site) await(url, want string) {
	s.t.Helper()
	require.EventuallyWithT(s.t, func(t *assert.CollectT) { assert.Regexp(t, "^"+want, s.get(url)) }, patience, 10*time.Millisecond, url)
}

func (s *site) awaitLog(pattern string) {
	s.t.Helper()
	logged := regexp.MustCompile(pattern)
	s.eventually("a log of "+pattern, func() bool { return logged.MatchString(s.log.String()) })
}

func (s *site) awaitAdmin(path, want string) {
	s.t.Helper()
	require.EventuallyWithT(s.t, func(t *assert.CollectT) { assert.Contains(t, s.admin(path), want) }, patience, 10*time.Millisecond)
}

// pids asks HAProxy for its master and its current worker; they are 0 if it does not answer.
func (s *site) pids() (master, worker int) {
	conn, err := net.Dial("unix", filepath.Join(s.opts.StateDir, "haproxy-master.sock"))
	if err != nil {
		return 0, 0
	}
	defer conn.Close()
	conn.SetDeadline(time.Now().Add(patience))
	fmt.Fprintln(conn, "show proc")
	// From 3.0 the master leaks a session that is half closed before it has answered.
	answer := bufio.NewReader(conn)
	answer.Peek(1)
	conn.(*net.UnixConn).CloseWrite()
	reply, _ := io.ReadAll(answer)
	if m := regexp.MustCompile(`(?s)\n(\d+) +master.*?\n(\d+) +worker`).FindSubmatch(reply); m != nil {
		master, _ = strconv.Atoi(string(m[1]))
		worker, _ = strconv.Atoi(string(m[2]))
	}
	return master, worker
}

func (s *site) listening() bool {
	conn, err := net.Dial("tcp", s.opts.HTTP)
	if err == nil {
		conn.Close()
	}
	return err == nil
}

// backend starts a server that answers with its name, and returns its port.
func backend(t *testing.T, name string) int {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, name) }))
	t.Cleanup(server.Close)
	return server.Listener.Addr().(*net.TCPAddr).Port
}

func service(name string, port int) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Service, metadata: {name: %[1]s}, spec: {ports: [{name: http, port: 80}]}}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: %[1]s-1, labels: {kubernetes.io/service-name: %[1]s}}
addressType: IPv4
ports: [{name: http, port: %[2]d}]
endpoints: [{addresses: [127.0.0.1]}]`, name, port)
}

// ingress routes the host NAME.test to a Service.
func ingress(name, service, annotations string) string {
	return fmt.Sprintf(`apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: %[1]s, annotations: {%[3]s}}
spec:
  rules:
    - host: %[1]s.test
      http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: %[2]s, port: {number: 80}}}}]}`, name, service, annotations)
}

// handWritten is a configuration without libraries. It answers for each Ingress
// with the given greeting, and copies the annotation "line" into haproxy.cfg.
func handWritten(greeting string) string {
	return `apiVersion: haproxy-haptic.org/v1alpha1
kind: HAProxyTemplateConfig
metadata: {name: mine}
spec:
  dataplane: {minDeploymentInterval: 1ms}
  watchedResources:
    ingresses: {apiVersion: networking.k8s.io/v1, resources: ingresses, indexBy: [metadata.namespace, metadata.name]}
  haproxyConfig:
    template: |
      defaults
        mode http
        timeout connect 5s
        timeout client 30s
        timeout server 30s
      frontend web
        bind {{ extraContext.binds.http }}
      {% for _, i := range resources.ingresses.List() %}
        {{ i.metadata.annotations["line"] }}
        http-request return status 200 content-type text/plain string ` + greeting + ` if { hdr(host) {{ i.metadata.name }}.test }
      {% end %}
`
}
