package dataplane_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/dataplane/agent"
	"github.com/platen-ingress/platen/internal/haproxytest"
)

func loopback(t testing.TB) string { return fmt.Sprintf("127.0.0.1:%d", haproxytest.Port(t)) }

func agentOptions(t *testing.T) agent.Options {
	options := agent.Options{Dir: haproxytest.Dir(t), Binary: haproxytest.Newest(t).Path, Listen: loopback(t)}
	options.User, options.Password = credentials()
	return options
}

func fetch(t *testing.T, method, url, body string) (int, string) {
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	require.NoError(t, err)
	request.SetBasicAuth(credentials())
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(reply)
}

func TestAgentLifeCycle(t *testing.T) {
	t.Parallel()
	options := agentOptions(t)
	options.MetricsListen, options.BootstrapStatus = loopback(t), loopback(t)
	options.MinReloadInterval = time.Hour
	options.Drain = agent.DrainOptions{QuietPeriod: 50 * time.Millisecond, MaxWait: haproxytest.Patience}
	runAgent(t, options)
	awaitListener(t, options.MetricsListen)
	status := func(address, path string) int {
		code, _ := fetch(t, http.MethodGet, "http://"+address+path, "")
		return code
	}
	assert.Equal(t, http.StatusOK, status(options.MetricsListen, "/healthz"))
	assert.Equal(t, http.StatusServiceUnavailable, status(options.MetricsListen, "/readyz"))

	binary := haproxytest.Newest(t)
	p := &pod{site: newSite(t), HAProxy: haproxytest.StartIn(t, binary, options.Dir), t: t, binary: binary}
	assert.Equal(t, http.StatusOK, status(options.MetricsListen, "/readyz"))
	assert.Equal(t, http.StatusOK, status(options.BootstrapStatus, "/healthz"))
	assert.Equal(t, http.StatusServiceUnavailable, status(options.BootstrapStatus, "/ready"))

	password := "old"
	client := agent.NewClient(agent.ClientOptions{Address: options.Listen, Credentials: func() (string, string) { return options.User, password }})
	defer client.Close()
	p.transport = client
	_, err := p.try(dataplane.Request{})
	require.ErrorIs(t, err, dataplane.ErrUnauthorized)
	password = options.Password
	p.route("web", echo(t))
	p.apply(dataplane.ModeReload)
	p.frontend = "option forwardfor"
	p.apply(dataplane.ModeScheduled)

	state, err := client.State(t.Context())
	require.NoError(t, err)
	assert.True(t, state.HAProxyRunning)
	assert.Len(t, state.ConfigSHA256, 64)
	_, metrics := fetch(t, http.MethodGet, "http://"+options.MetricsListen+"/metrics", "")
	for _, want := range []string{`apply_total{mode="scheduled"} 1`, `reloads_total{result="success"} 1`, "generation 1"} {
		assert.Contains(t, metrics, "\nplaten_agent_"+want+"\n")
	}
	p.route("web")
	p.apply(dataplane.ModeScheduled)
	assert.Eventually(t, func() bool {
		_, metrics := fetch(t, http.MethodGet, "http://"+options.MetricsListen+"/metrics", "")
		return strings.Contains(metrics, `platen_agent_deferred_deletes_total{kind="server",outcome="deleted"} 1`)
	}, haproxytest.Patience, 50*time.Millisecond)
	_, drained := fetch(t, http.MethodGet, "http://"+options.MetricsListen+"/drain", "")
	assert.JSONEq(t, `{"quiet":true}`, drained)
}

func TestAgentSendsOnlyChangesAndSpeaksVersionOne(t *testing.T) {
	t.Parallel()
	options := agentOptions(t)
	options.BootstrapStatus = loopback(t)
	runAgent(t, options)
	h := haproxytest.StartIn(t, haproxytest.Newest(t), options.Dir)

	// Between the two sits what a later release of either would add: unknown fields.
	var sent atomic.Int64
	extend := func(body io.Reader) ([]byte, int64) {
		data, _ := io.ReadAll(body)
		data = bytes.Replace(data, []byte("{"), []byte(`{"fromTheFuture":[1],`), 1)
		return data, int64(len(data))
	}
	proxy := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(&url.URL{Scheme: "http", Host: options.Listen})
			data, size := extend(r.In.Body)
			r.Out.Body, r.Out.ContentLength = io.NopCloser(bytes.NewReader(data)), size
			sent.Add(size)
		},
		ModifyResponse: func(r *http.Response) error {
			defer r.Body.Close()
			data, size := extend(r.Body)
			r.Header.Del("Content-Length")
			r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(data)), size
			return nil
		},
	})
	defer proxy.Close()
	newClient := func() *agent.Client {
		client := agent.NewClient(agent.ClientOptions{Address: proxy.Listener.Addr().String(), Credentials: credentials})
		t.Cleanup(func() { client.Close() })
		return client
	}
	b := manyRoutes(500)
	apply := func(client *agent.Client, want dataplane.Mode) int {
		result, err := client.Apply(t.Context(), dataplane.Request{Deployment: dataplane.Deployment{Bundle: b}})
		require.NoError(t, err)
		require.Equal(t, want, result.Mode)
		return int(sent.Swap(0))
	}
	first, successor := newClient(), newClient()
	assert.Greater(t, apply(first, dataplane.ModeReload), b.Config.Len())
	b.Config = insertAfter(b.Config, "backend b00050", "  server c 127.3.0.1:80\n")
	assert.Less(t, apply(first, dataplane.ModeRuntime), 250)
	assert.Less(t, apply(successor, dataplane.ModeNone), 250, "a new leader sends nothing that the agent has")
	assert.Less(t, apply(first, dataplane.ModeNone), 500, "nor does one whose base is out of date")

	// These requests are frozen: every later agent must go on taking them.
	post := func(fields string) (int, gjson.Result) {
		_, state := fetch(t, http.MethodGet, "http://"+options.Listen+"/v1/state?held=true", "")
		status, reply := fetch(t, http.MethodPost, "http://"+options.Listen+"/v1/apply",
			fmt.Sprintf(`{"base":%s,"epoch":0,%s}`, gjson.Get(state, "held.revision").Raw, fields))
		return status, gjson.Parse(reply)
	}
	status, reply := post(`"files":[{"path":"maps/hosts.map","kind":"map","edits":[{"from":0,"to":0,"new":"eCB5Cg=="}]}]`)
	require.Equal(t, http.StatusOK, status, reply.Raw)
	assert.Equal(t, "runtime", reply.Get("mode").Str)
	assert.Contains(t, h.Command("get map maps/hosts.map x"), `value="y"`)
	for fields, code := range map[string]string{
		`"config":{"edits":[{"from":5,"to":2}]}`:           "bad_request",
		`"config":{"edits":[{"from":0,"to":99999999}]}`:    "bad_request",
		`"files":[{"path":"a","whole":true},{"path":"a"}]`: "bad_request",
		`"epoch":"one"`: "bad_request",
		`"digest":"0"`:  "base",
		`"config":{"whole":true,"content":"bm9uc2Vuc2UK"},"epoch":0`: "refused",
	} {
		_, reply := post(fields)
		assert.Equal(t, code, reply.Get("error.code").Str, fields)
	}
}

func TestAgentMutualTLS(t *testing.T) {
	t.Parallel()
	var trusted string
	identity := func(dir, name string, trust bool) string {
		cert, key := haproxytest.Certificate(t, name, name)
		if trust {
			trusted += cert
		}
		require.NoError(t, os.WriteFile(filepath.Join(dir, "tls.crt"), []byte(cert), 0o600))
		require.NoError(t, os.WriteFile(filepath.Join(dir, "tls.key"), []byte(key), 0o600))
		return dir
	}
	server, controller := identity(t.TempDir(), "agent.test", true), identity(t.TempDir(), "controller.test", true)
	sibling, unknown := identity(t.TempDir(), "agent.test", true), identity(t.TempDir(), "controller.test", false)
	distribute := func() {
		for _, dir := range []string{server, controller, sibling, unknown} {
			require.NoError(t, os.WriteFile(filepath.Join(dir, "ca.crt"), []byte(trusted), 0o600))
		}
	}
	distribute()
	options := agentOptions(t)
	options.TLSDir, options.TLSClientName = server, "controller.test"
	runAgent(t, options)
	ask := func(dir, serverName string) error {
		client := agent.NewClient(agent.ClientOptions{Address: options.Listen, TLSDir: dir, ServerName: serverName, Credentials: credentials})
		defer client.Close()
		_, err := client.Version(t.Context())
		return err
	}
	require.NoError(t, ask(controller, "agent.test"))
	assert.Error(t, ask(controller, "other.test"), "the wrong server")
	assert.Error(t, ask(sibling, "agent.test"), "another agent's certificate")
	assert.Error(t, ask(unknown, "agent.test"), "an unknown authority")
	assert.Error(t, ask("", ""), "a password")

	trusted = ""
	identity(server, "agent.test", true)
	identity(controller, "controller.test", true)
	distribute()
	assert.NoError(t, ask(controller, "agent.test"), "renewal needs no restart")
}

func TestAgentRefusesToStartUnprotected(t *testing.T) {
	for want, spoil := range map[string]func(*agent.Options){
		"mutual TLS or a user name and password": func(o *agent.Options) { o.Password = "" },
		"DNS name":                               func(o *agent.Options) { o.TLSDir = o.Dir },
		"at most 1m0s":                           func(o *agent.Options) { o.ReloadTimeout = 61 * time.Second },
		"needs an HAProxy binary":                func(o *agent.Options) { o.Binary = "no-such-haproxy" },
		"not an IP address and port":             func(o *agent.Options) { o.BootstrapStatus = "8404" },
	} {
		options := agentOptions(t)
		spoil(&options)
		assert.ErrorContains(t, agent.Run(t.Context(), options), want)
	}
}
