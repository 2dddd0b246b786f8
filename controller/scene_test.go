package controller

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/controller/internal/roster"
	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/dataplane/agent"
	"github.com/platen-ingress/platen/internal/api"
	"github.com/platen-ingress/platen/internal/document"
	"github.com/platen-ingress/platen/internal/haproxytest"
	"github.com/platen-ingress/platen/internal/kube"
	"github.com/platen-ingress/platen/internal/kubetest"
	"github.com/platen-ingress/platen/internal/task"
)

const (
	patience = time.Minute
	poll     = 20 * time.Millisecond
)

var (
	server = kubetest.Shared{Manifests: string(api.CRDs())}
	scenes atomic.Int32

	configMaps = kube.Resource{APIVersion: "v1", Plural: "configmaps", Kind: "ConfigMap", Namespaced: true}
)

func TestMain(m *testing.M) { server.Main(m) }

// The config serves the ConfigMaps labelled "page": GET /NAME gives data.text.
// GET / gives the library's greeting.
const (
	library = `
apiVersion: haproxy-haptic.org/v1alpha1
kind: HAProxyTemplateLibrary
metadata: {name: base}
spec:
  revision: $revision
  templateSnippets:
    greeting: {template: '$greeting'}
  haproxyConfig:
    template: |
      defaults
        mode http
        timeout connect 5s
        timeout client 30s
        timeout server 30s
      frontend pages
        bind 127.0.0.1:$httpPort
      {{ render_glob "rule-*" }}
        http-request return status 200 content-type text/plain string {{ render "greeting" }} if { path / }
        http-request return status 200 content-type text/plain lf-string %[path,map({{ pathResolver.GetPath("pages.map", "map") }},none)]
  maps:
    pages.map:
      ordered: false
      template: |
        {% for _, page := range resources.pages.List() %}
        {% if page.data["text"] == "bad" %}{{ fail("bad text") }}{% end %}
        /{{ page.metadata.name }} {{ page.data["text"] }}
        {% end %}
        /born {{ currentFiles["born.txt"] }}-
  files:
    born.txt:
      reloadOnPush: false
      template: '{% if len(currentFiles) == 0 %}{{ render "greeting" }}{% else %}{{ strip(currentFiles["born.txt"]) }}{% end %}'
`
	config = `
apiVersion: haproxy-haptic.org/v1alpha1
kind: HAProxyTemplateConfig
metadata: {name: pages}
spec:
  libraryRefs: [{name: base, revision: $revision}]
  podSelector: {matchLabels: {app: haproxy}}
  controller: {leaderElection: {leaseDuration: 1h, renewDeadline: 30m, retryPeriod: 100ms}}
  dataplane: {port: $agentPort, minDeploymentInterval: 1ms, configPublishInterval: 10ms}
  watchedResources:
    pages:
      apiVersion: v1
      resources: configmaps
      namespaces: [$namespace]
      labelSelector: page
      store: $store
      indexBy: [metadata.namespace, metadata.name]
    notices:
      apiVersions: [$namespace.example.com/v2, $namespace.example.com/v1]
      resources: notices
      optional: true
      indexBy: [metadata.name]
  templateSnippets:
    rule-notices:
      requires: [notices]
      template: |
        {% for _, n := range resources.notices.List() %}
          http-request return status 200 content-type text/plain string {{ n.spec.text }} if { path /notice }
          {% statusPatch(n.metadata.namespace, n.metadata.name, resources.notices.APIVersion(), "Notice", map[string]any{
               "rendered": map[string]any{"state": "rendered"},
               "deployed": map[string]any{"state": "deployed"},
               "renderFailed": map[string]any{"state": "stale"},
               "deployFailed": map[string]any{"state": "failed"}}) %}
          {% recordEvent(n, "Noticed", n.spec.text) %}
        {% end %}
  k8sResources:
    count:
      template: |
        apiVersion: v1
        kind: ConfigMap
        metadata: {namespace: $namespace, name: count}
        data: {pages: "{{ len(resources.pages.List()) }}"}
`
	noticeCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: notices.$namespace.example.com}
spec:
  group: $namespace.example.com
  scope: Namespaced
  names: {plural: notices, kind: Notice}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec: {type: object, properties: {text: {type: string}}}
          status: {type: object, properties: {state: {type: string}}}
`
	notice = "apiVersion: $namespace.example.com/v1\nkind: Notice\nmetadata: {name: note}\nspec: {text: noticed}\n"

	pod = `
apiVersion: v1
kind: Pod
metadata: {name: haproxy-0, labels: {app: haproxy}}
spec: {containers: [{name: haproxy, image: haproxy}]}
status: {phase: Running, podIP: 127.0.0.1, conditions: [{type: Ready, status: "True"}]}
`
	secret = `
apiVersion: v1
kind: Secret
metadata: {name: credentials}
stringData: {dataplane_username: admin, dataplane_password: "$password\n"}
`
	page = `
apiVersion: v1
kind: ConfigMap
metadata: {name: $name, labels: {page: ""}}
data: {text: $text}
`
)

// A scene is a namespace with one pod, behind which run a real agent and a real HAProxy.
type scene struct {
	*testing.T
	client    *kube.Client
	namespace string
	vars      map[string]string
	binary    haproxytest.Binary // the pod's
	checker   haproxytest.Binary // the controller's
	haproxy   *haproxytest.HAProxy
	stopAgent func()
	connect   roster.Connect
}

func newScene(t *testing.T) *scene {
	server.Require(t)
	s := &scene{T: t, namespace: fmt.Sprint("scene-", scenes.Add(1)), binary: haproxytest.Newest(t)}
	s.checker = s.binary
	s.connect = func(address string, credentials func() (string, string)) (dataplane.Transport, error) {
		return agent.NewClient(agent.ClientOptions{Address: address, Credentials: credentials}), nil
	}
	s.vars = map[string]string{
		"namespace": s.namespace, "revision": "r1", "greeting": "hello", "store": "full", "password": "first-password",
		"httpPort": fmt.Sprint(haproxytest.Port(t)), "agentPort": fmt.Sprint(haproxytest.Port(t)),
	}
	var err error
	s.client, err = kube.NewClient(server.Config())
	require.NoError(t, err)
	t.Cleanup(s.client.Close)
	for _, r := range []kube.Resource{api.Configs, api.Libraries, api.Cfgs, api.MapFiles, api.GeneralFiles, api.CRTListFiles} {
		require.Eventually(t, func() bool {
			_, err := s.client.ResourceFor(t.Context(), r.APIVersion, r.Kind)
			return err == nil
		}, patience, poll)
	}
	s.apply("apiVersion: v1\nkind: Namespace\nmetadata: {name: $namespace}")
	s.apply(secret)
	s.apply(pod)
	s.haproxy = haproxytest.Start(t, s.binary, bundle.Bundle{Config: bundle.NewText(s.expand(
		"defaults\n  mode http\n  timeout client 30s\nfrontend pages\n  bind 127.0.0.1:$httpPort\n  http-request return status 503\n"))})
	s.startAgent()
	t.Cleanup(func() { s.stopAgent() })
	return s
}

func (s *scene) startAgent() {
	options := agent.Options{
		Dir: s.haproxy.Dir, Binary: s.binary.Path, Listen: "127.0.0.1:" + s.vars["agentPort"], User: "admin", Password: s.vars["password"],
	}
	s.stopAgent = task.Start(context.Background(), func(ctx context.Context) { assert.NoError(s, agent.Run(ctx, options)) })
	s.until(func() string { return get(options.Listen, "/") }, `^\d+ `)
}

func (s *scene) expand(text string) string {
	return os.Expand(text, func(name string) string { return s.vars[name] })
}

// tryApply sets variables, given as name and value, and applies a manifest that may use them.
func (s *scene) tryApply(manifest string, vars ...string) error {
	for ; len(vars) > 0; vars = vars[2:] {
		s.vars[vars[0]] = vars[1]
	}
	node, err := document.ParseOne("manifest", []byte(s.expand(manifest)))
	require.NoError(s, err)
	r, err := s.client.ResourceFor(s.Context(), node.Get("apiVersion").Text, node.Get("kind").Text)
	if err != nil {
		return err
	}
	ref, object := r.Ref(s.namespace, node.Get("metadata").Get("name").Text), node.AppendJSON(nil)
	_, err = s.client.Apply(s.Context(), ref, object, kube.ApplyOptions{FieldManager: "test", Force: true})
	if err == nil && node.Get("status").Kind == document.Map {
		_, err = s.client.Apply(s.Context(), ref, object, kube.ApplyOptions{FieldManager: "kubelet", Force: true, Status: true})
	}
	return err
}

func (s *scene) apply(manifest string, vars ...string) {
	s.Helper()
	require.NoError(s, s.tryApply(manifest, vars...))
}

// addNotice installs the CRD of the optional watch, and one object.
func (s *scene) addNotice() kube.Resource {
	s.apply(noticeCRD)
	require.Eventually(s, func() bool { return s.tryApply(notice) == nil }, patience, poll)
	return kube.Resource{APIVersion: s.namespace + ".example.com/v1", Plural: "notices", Kind: "Notice", Namespaced: true}
}

// field returns a field of an object, or "absent" if there is no such object.
func (s *scene) field(r kube.Resource, name, query string) string {
	object, err := s.client.Get(s.Context(), r.Ref(s.namespace, name))
	if apierrors.IsNotFound(err) {
		return "absent"
	}
	return gjson.GetBytes(object, query).String()
}

// until waits for a text to match a pattern.
func (s *scene) until(text func() string, pattern string) {
	s.Helper()
	require.EventuallyWithT(s, func(c *assert.CollectT) { assert.Regexp(c, pattern, text()) }, patience, poll)
}

func (s *scene) await(r kube.Resource, name, query, pattern string) {
	s.Helper()
	s.until(func() string { return s.field(r, name, query) }, pattern)
}

// verdict waits for the Validated condition to read "Status Reason message".
func (s *scene) verdict(pattern string) {
	s.Helper()
	s.until(func() string {
		config := gjson.Parse(s.field(api.Configs, "pages", "@this"))
		c := config.Get("status.conditions.0")
		if c.Get("observedGeneration").Int() != config.Get("metadata.generation").Int() {
			return ""
		}
		return config.Get("status.validationStatus").Str + " " + c.Get("reason").Str + " " + c.Get("message").Str
	}, pattern)
}

func (s *scene) events() string {
	var all strings.Builder
	_ = s.client.List(s.Context(), kube.Selection{Resource: kube.Events, Namespace: s.namespace}, func(event []byte) error {
		fmt.Fprintln(&all, gjson.GetBytes(event, "[involvedObject.kind,involvedObject.name,reason,message]").Value())
		return nil
	})
	return all.String()
}

var oneShot = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: patience}

// get returns "STATUS BODY".
func get(address, path string) string {
	response, err := oneShot.Get("http://" + address + path)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return fmt.Sprint(response.StatusCode, " ", string(body))
}

func (s *scene) fetch(path string) string { return get("127.0.0.1:"+s.vars["httpPort"], path) }

func (s *scene) serves(path, body string) {
	s.Helper()
	s.until(func() string { return s.fetch(path) }, "^200 "+body+"$")
}

// A process is a running controller.
type process struct {
	address string
	stop    func()

	mu  sync.Mutex
	log bytes.Buffer
}

func (p *process) Write(line []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.Write(line)
}

func (p *process) logged() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.String()
}

func (p *process) page(path string) func() string {
	return func() string { return get(p.address, path) }
}

func (s *scene) run(identity, logLevel string) *process {
	p := &process{address: fmt.Sprint("127.0.0.1:", haproxytest.Port(s))}
	p.stop = task.Start(context.Background(), func(ctx context.Context) {
		assert.NoError(s, Run(ctx, Options{
			Cluster: server.Config(), Namespace: s.namespace, ConfigName: "pages", SecretName: "credentials", Identity: identity,
			HAProxy: s.checker.Path, DebugAddress: p.address, Log: p, LogLevel: logLevel, Connect: s.connect,
		}))
	})
	s.Cleanup(func() {
		if p.stop(); s.Failed() {
			s.Logf("log of %s:\n%s", identity, p.logged())
		}
	})
	return p
}

// install brings up one controller with a working configuration.
func (s *scene) install() *process {
	s.apply(library)
	s.apply(config)
	p := s.run("first", "")
	s.serves("/", "hello")
	return p
}
