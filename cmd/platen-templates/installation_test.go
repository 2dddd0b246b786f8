package main

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
	"k8s.io/client-go/rest"

	"github.com/platen-ingress/platen/internal/child"
	"github.com/platen-ingress/platen/internal/kube"
	"github.com/platen-ingress/platen/internal/kubetest"
	"github.com/platen-ingress/platen/internal/logtest"
	"github.com/platen-ingress/platen/templating/gotemplate"
)

// An installation is the chart in the shared cluster. There is no kubelet, so
// the test starts the operator, as the chart's ServiceAccount.
type installation struct {
	*kubetest.Cluster
	admin    *kube.Client
	rendered map[string]string // the chart's objects, by kind
}

const operatorNamespace, operatorName = "operator", "platen-templates"

func install(t *testing.T, values string) *installation {
	cluster.Require(t)
	admin, err := kube.NewClient(cluster.Config())
	require.NoError(t, err)
	t.Cleanup(admin.Close)
	in := &installation{Cluster: cluster.Cluster, admin: admin, rendered: map[string]string{}}
	text, err := in.Helm(t.Context(), values, "template", operatorName, "../../charts/platen-templates",
		"--namespace", operatorNamespace, "--include-crds", "--kube-version", "1.34.0", "--values", "-")
	kubetest.Require(t, err)
	manifests, err := gotemplate.Split("chart", text)
	require.NoError(t, err)
	s := in.namedSpace(t, operatorNamespace)
	for _, m := range manifests {
		object, err := json.Marshal(m)
		require.NoError(t, err)
		in.rendered[m.Kind()] = string(object)
		if m.Kind() != "Service" && m.Kind() != "ValidatingWebhookConfiguration" { // startPod adapts these
			s.apply(string(object))
		}
	}
	s.resource("Template")
	s.resource("TemplateInstance")
	return in
}

// A gateway passes the operator's requests to the API server, with the token of its ServiceAccount.
type gateway struct {
	kubeconfig string
	writes     logtest.Buffer // a line for each, with its method and path
	statuses   logtest.Buffer // every status and Event that was sent
}

// newGateway calls afterWrite when the server has accepted a write, before the operator hears of it.
func (in *installation) newGateway(t *testing.T, afterWrite func(path string)) *gateway {
	token, err := in.Kubectl(t.Context(), "", "create", "token", operatorName, "--namespace", operatorNamespace)
	require.NoError(t, err)
	config := in.Config()
	config.BearerToken = strings.TrimSpace(token)
	target, err := url.Parse(config.Host)
	require.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorLog = log.New(io.Discard, "", 0) // every kill breaks its watches
	proxy.Transport, err = rest.TransportFor(config)
	require.NoError(t, err)

	g := &gateway{kubeconfig: filepath.Join(t.TempDir(), "kubeconfig")}
	proxy.ModifyResponse = func(response *http.Response) error {
		if r := response.Request; r.Method != http.MethodGet && !r.URL.Query().Has("dryRun") && response.StatusCode < 300 {
			g.writes.Write([]byte(r.Method + " " + r.URL.Path + "\n"))
			afterWrite(r.URL.Path)
		}
		return nil
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.Body = io.NopCloser(bytes.NewReader(body)); strings.HasSuffix(r.URL.Path, "/status") || strings.Contains(r.URL.Path, "/events") {
			g.statuses.Write(body)
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	require.NoError(t, kubetest.WriteKubeconfig(g.kubeconfig, &rest.Config{Host: server.URL}))
	return g
}

// A process is a running `platen-templates controller`.
type process struct {
	cmd  *exec.Cmd
	life context.Context
	log  logtest.Buffer
}

func (g *gateway) start(t *testing.T, args ...string) *process {
	self, err := os.Executable()
	require.NoError(t, err)
	p := &process{cmd: exec.Command(self, append(args, "--kubeconfig", g.kubeconfig)...)}
	p.cmd.Env, p.cmd.Stderr = []string{"GORACE=atexit_sleep_ms=0"}, &p.log
	p.life, err = child.Start(p.cmd)
	require.NoError(t, err)
	t.Cleanup(func() {
		p.signal(syscall.SIGKILL)
		assert.NotContains(t, p.log.String(), "DATA RACE")
		if t.Failed() {
			t.Log(p.log.String())
		}
	})
	return p
}

// signal waits for the process to end.
func (p *process) signal(signal os.Signal) {
	p.cmd.Process.Signal(signal)
	<-p.life.Done()
}

// startPod runs the operator with the arguments and the certificate of the
// chart's Deployment, and leads the chart's Service and webhook to it on loopback.
func (in *installation) startPod(t *testing.T, g *gateway, extra ...string) *process {
	certificates := t.TempDir()
	for name, value := range gjson.Get(in.rendered["Secret"], "data").Map() {
		pem, err := base64.StdEncoding.DecodeString(value.Str)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(certificates, name), pem, 0o600))
	}
	var args []string
	for _, arg := range gjson.Get(in.rendered["Deployment"], "spec.template.spec.containers.0.args").Array() {
		args = append(args, arg.Str)
	}
	args = append(args, "--namespace", operatorNamespace, "--webhook-cert-dir", certificates,
		"--webhook-address=127.0.0.1:0", "--health-address=127.0.0.1:0")
	p := g.start(t, append(args, extra...)...)

	s := in.namedSpace(t, operatorNamespace)
	listening := regexp.MustCompile(`serving the webhook" address=127.0.0.1:(\d+)`)
	s.until("the webhook listens", func() bool { return listening.MatchString(p.log.String()) })
	port, _ := strconv.Atoi(listening.FindStringSubmatch(p.log.String())[1])
	service, _ := sjson.SetRaw(in.rendered["Service"], "spec", `{"type":"ExternalName","externalName":"127.0.0.1"}`)
	webhook, _ := sjson.Set(in.rendered["ValidatingWebhookConfiguration"], "webhooks.0.clientConfig.service.port", port)
	s.apply(service)
	s.apply(webhook)
	ref := s.ref("ValidatingWebhookConfiguration", operatorName)
	t.Cleanup(func() { assert.NoError(t, in.admin.Delete(context.Background(), ref, "")) })
	return p
}
