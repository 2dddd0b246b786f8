package controller

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/controller/internal/canary"
	"github.com/platen-ingress/platen/controller/internal/publish"
	"github.com/platen-ingress/platen/internal/api"
	"github.com/platen-ingress/platen/internal/haproxytest"
	"github.com/platen-ingress/platen/internal/task"
)

// A wiretap records all that is sent to the API server, but for the content of Secrets.
type wiretap struct {
	http.RoundTripper
	sent io.Writer
}

func (w wiretap) RoundTrip(r *http.Request) (*http.Response, error) {
	var body []byte
	if r.Body != nil && !strings.Contains(r.URL.Path, "/secrets") {
		body, _ = io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
	}
	fmt.Fprintf(w.sent, "%s %s %s\n", r.Method, r.URL, body)
	return w.RoundTripper.RoundTrip(r)
}

func (w wiretap) WrappedRoundTripper() http.RoundTripper { return w.RoundTripper }

func TestNoSecretLeaks(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	address := func() string { return fmt.Sprint("127.0.0.1:", haproxytest.Port(t)) }
	p, sent, vault := &process{address: address()}, new(process), new(canary.Vault)
	opts := Options{
		Cluster: server.Config(), Namespace: s.namespace, ConfigName: "pages", SecretName: "credentials", HAProxy: s.checker.Path, Connect: s.connect,
		DebugAddress: p.address, MetricsAddress: address(), WebhookAddress: address(), WebhookCertDir: t.TempDir(), Log: p, LogLevel: "TRACE",
	}
	opts.Cluster.Wrap(func(next http.RoundTripper) http.RoundTripper { return wiretap{next, sent} })
	cert, key := haproxytest.Certificate(t, "webhook")
	require.NoError(t, os.WriteFile(filepath.Join(opts.WebhookCertDir, "tls.crt"), []byte(cert), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(opts.WebhookCertDir, "tls.key"), []byte(key), 0o600))
	search := func() {
		t.Helper()
		vault.SearchPages(t, s.namespace, func(path string) string { return get(p.address, path) })
	}
	admit := func(resource, object string) string {
		client := http.Client{Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
		response, err := client.Post("https://"+opts.WebhookAddress+"/validate", "application/json", strings.NewReader(fmt.Sprintf(
			`{"apiVersion":"admission.k8s.io/v1","request":{"operation":"CREATE","resource":{"version":"v1","resource":%q},"object":%s}}`, resource, object)))
		require.NoError(t, err)
		defer response.Body.Close()
		answer, _ := io.ReadAll(response.Body)
		vault.Search(t, "the webhook", string(answer))
		return string(answer)
	}

	// At first HAProxy refuses all output, which is then published as invalid.
	s.apply(vault.Next(t, s.namespace))
	s.apply(canary.Config, "validator", canary.Validator(t), "bind", "127.0.0.1:"+s.vars["httpPort"], "extra", "{{ All() }}")
	stop := task.Start(context.Background(), func(ctx context.Context) { assert.NoError(t, Run(ctx, opts)) })
	t.Cleanup(func() {
		if stop(); t.Failed() {
			t.Log(p.logged())
		}
	})
	s.await(api.Cfgs, "pages-haproxycfg-invalid", "status.validationError", "(?s)unmatched quote.*<redacted>")
	search()

	s.apply(canary.Config, "extra", "", "store", "on-demand")
	s.apply(canary.Service(s.namespace, "fine", ""))
	s.serves("/", vault.Answer)
	s.until(s.events, "Service fine Seen with <redacted>")
	s.until(s.events, "ApplyFailed .*<redacted>")
	s.until(sent.logged, `/services/fine/status.*"message":"with .u003credacted`)
	for _, fault := range canary.Faults {
		object := canary.Service(s.namespace, fault[0], fault[0])
		assert.Contains(t, admit("services", object), "redacted")
		s.apply(object)
		s.until(s.events, "Service "+fault[0]+" InputRejected (?s:.*)"+fault[1])
		search()
		s.apply(canary.Service(s.namespace, fault[0], ""))
		s.until(p.page("/debug/vars/inputRejections"), `^200 \[\]`)
	}

	rotated := vault.Next(t, s.namespace)
	assert.Contains(t, admit("secrets", rotated), "redacted", "a Secret that is only proposed")
	s.apply(rotated)
	s.serves("/", vault.Answer)
	s.apply(canary.Config, "extra", "{{ fail(All()) }}", "store", "full")
	s.verdict("^Invalid ConfigInvalid .*<redacted>")
	s.apply(canary.Config + "  validationTests: {fails: {assertions: [{type: contains, pattern: absent}]}}\n")
	s.verdict("^Invalid ConfigInvalid .*fails")
	search()

	// The next leader gets the files whole, and of their own kind.
	s.until(func() string {
		published, err := publish.Load(t.Context(), s.client, s.namespace, "pages")
		if err != nil || published == nil {
			return fmt.Sprint(err)
		}
		f, _ := published.File("maps/tokens.map")
		return fmt.Sprint(f.Kind == bundle.Map, " ", f.Content)
	}, "(?s)^true .*"+vault.Answer[5:])
	assert.Regexp(t, `^\["haproxy-map-plain-map-\w+"\]$`, s.field(api.Cfgs, "pages-haproxycfg", "status.auxiliaryFiles.mapFiles.#.name"))
	assert.Contains(t, s.field(api.Cfgs, "pages-haproxycfg", "spec.content"), "lf-string <redacted>-%[path")

	vault.Search(t, "the metrics", get(opts.MetricsAddress, "/metrics"))
	stop()
	vault.Search(t, "the log", p.logged())
	vault.Search(t, "a request to the API server", sent.logged())
	assert.NotContains(t, p.logged()+sent.logged(), s.vars["password"])
}
