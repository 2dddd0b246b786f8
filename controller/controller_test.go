package controller

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/platen-ingress/platen/controller/internal/validator/validatortest"
	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/dataplane/dataplaneapi"
	"github.com/platen-ingress/platen/internal/api"
	"github.com/platen-ingress/platen/internal/dataplaneapitest"
	"github.com/platen-ingress/platen/internal/haproxytest"
	"github.com/platen-ingress/platen/internal/inspect"
	"github.com/platen-ingress/platen/internal/kube"
	"github.com/platen-ingress/platen/internal/task"
)

// It is not parallel, so that the goroutines which it finds are its own.
func TestTwentyReloadsLeakNothing(t *testing.T) {
	s := newScene(t)
	beforeStart := goleak.IgnoreCurrent()
	p := s.install()
	s.apply(page, "name", "a", "text", "one")
	s.serves("/a", "one")

	var settled int
	for i := range 20 {
		greeting := fmt.Sprint("hello-", i)
		s.apply(library, "greeting", greeting, "revision", greeting)
		// Every other reload needs new stores, and a new fleet.
		varied := strings.Replace(config, "10ms", fmt.Sprint(10+i/2, "ms"), 1)
		s.apply(varied, "store", []string{"full", "on-demand"}[i/2%2])
		s.serves("/", greeting)
		if i == 0 || i == 2 { // once with each kind of store
			s.until(p.page("/debug/explain?format=text&object=configmap/"+s.namespace+"/a"), `(?s)^200 ConfigMap/\S+/a led to \d.*one`)
		}
		if i == 1 {
			settled = runtime.NumGoroutine()
		}
	}
	s.verdict("^Valid ")
	assert.Equal(t, "200 one", s.fetch("/a"))
	assert.Equal(t, "[\"first\",0]", s.field(kube.Leases, "platen-leader", "spec.[holderIdentity,leaseTransitions]"))
	assert.Eventually(t, func() bool { return runtime.NumGoroutine() < settled+10 }, patience, poll, "goroutines pile up while it runs")

	p.stop()
	s.stopAgent()
	assert.EventuallyWithT(t, func(c *assert.CollectT) {
		s.client.Close() // client-go pools connections for the whole process
		assert.NoError(c, goleak.Find(beforeStart))
	}, patience, poll)
}

func TestStartWaitsForAGoodConfig(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	p := s.run("first", "TRACE")
	s.until(p.page("/healthz"), `(?s)^503 .*HAProxyTemplateConfig scene-\d+/pages does not exist`)
	assert.Regexp(t, "^200 ", p.page("/livez")())

	s.apply(config)
	s.verdict("^Invalid LoadGateFailed .*base")
	s.apply(library, "greeting", "{{ nonsense }}")
	s.verdict("^Invalid LoadGateFailed greeting:1:4: .*nonsense")
	assert.Regexp(t, "^503 ", p.page("/readyz")())
	assert.Equal(t, "absent", s.field(kube.Leases, "platen-leader", "spec"), "it would keep a working replica from leading")

	s.apply(library, "greeting", "hello")
	s.serves("/", "hello")
	s.verdict("^Valid ValidationSucceeded")
	s.until(p.page("/readyz"), "^200 ")
	s.await(api.Libraries, "base", "metadata.ownerReferences.#.name", `^\["pages"\]$`)
	assert.Contains(t, p.page("/debug/vars/effectiveConfigResolution")(), "rule-notices")

	assert.Contains(t, p.page("/debug/vars/credentials")(), `"secretName": "credentials"`)
	shown := p.logged() + p.page("/debug/vars/all")()
	assert.NotContains(t, shown, "first-password")
	assert.NotContains(t, shown, base64.StdEncoding.EncodeToString([]byte("first-password\n")))
}

func TestTheLastGoodConfigServes(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	p := s.install()
	stillWorks := func(text string) {
		t.Helper()
		s.apply(page, "name", "a", "text", text)
		s.serves("/a", text)
		assert.Equal(t, "200 edited", s.fetch("/"))
		assert.Regexp(t, "^200 ", p.page("/readyz")())
	}
	s.apply(library, "greeting", "edited")
	s.serves("/", "edited")

	s.apply(library, "greeting", "torn", "revision", "r2")
	s.verdict("^Invalid ConfigInvalid .*r2")
	stillWorks("torn")
	require.NoError(t, s.client.Delete(t.Context(), api.Libraries.Ref(s.namespace, "base"), ""))
	s.until(func() string {
		return fmt.Sprint(strings.Contains(s.field(api.Configs, "pages", "status.validationMessage"), "r2"))
	}, "false")
	s.apply(config)
	s.verdict("^Invalid ConfigInvalid .*base")
	stillWorks("deleted")
	s.apply(library, "greeting", "too many words")
	s.verdict("^Invalid HAProxyValidationFailed")
	stillWorks("refused")
	s.apply(strings.Replace(config, "1ms", "soon", 1))
	s.verdict("^Invalid ConfigInvalid .*minDeploymentInterval")
	s.apply(library, "greeting", "mended")
	stillWorks("misspelt")

	s.apply(config + "  logging: {level: debug}\n")
	s.serves("/", "mended")
	s.verdict("^Valid ")
	s.apply(page, "name", "b", "text", "bad")
	s.until(s.events, "ConfigMap b InputRejected .*bad text")
	s.until(p.logged, "level=DEBUG")

	require.NoError(t, s.client.Delete(t.Context(), api.Configs.Ref(s.namespace, "pages"), ""))
	s.until(p.page("/healthz"), "(?s)^200 .*does not exist")
	s.apply(page, "name", "a", "text", "orphaned")
	s.serves("/a", "orphaned")
}

func TestAnOptionalCRDComesAndGoes(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.install()
	notices := s.addNotice()
	s.serves("/notice", "noticed")
	s.await(notices, "note", "status.state", "^deployed$")
	s.until(s.events, "Notice note Noticed noticed")

	s.apply(notice + "status: {state: overwritten}")
	s.await(notices, "note", "status.state", "^deployed$")

	require.NoError(t, s.client.Delete(t.Context(), kube.CRDs.Ref("", "notices."+s.namespace+".example.com"), ""))
	s.serves("/notice", "none")
}

func TestAnotherReplicaTakesOverWhereTheLeaderLeftOff(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	first := s.install()
	s.apply(library, "greeting", "later")
	s.serves("/", "later")
	s.apply(page, "name", "a", "text", "one")
	s.serves("/born", "hello-")
	s.await(configMaps, "count", "data.pages", "^1$")

	// The agent has not been restarted, so it knows only the old password.
	s.apply(secret, "password", "second-password")
	s.apply(page, "name", "a", "text", "two")
	s.serves("/a", "two")
	s.stopAgent()
	s.startAgent()
	s.apply(page, "name", "a", "text", "three")
	s.serves("/a", "three")

	second := s.run("second", "")
	s.until(second.page("/readyz"), "^200 ")
	assert.Equal(t, "first", s.field(kube.Leases, "platen-leader", "spec.holderIdentity"))

	// Each replica takes its own stamp from the clock, and then the follower gives way.
	s.apply(library + `    stamp.txt:
      template: '{% if currentFiles contains "stamp.txt" %}{{ currentFiles["stamp.txt"] }}{% else %}stamp-{{ now().UnixNano() }}{% end %}'
`)
	s.until(first.page("/debug/vars/auxfiles"), `stamp-\d+`)
	s.until(second.page("/debug/vars/auxfiles"), regexp.MustCompile(`stamp-\d+`).FindString(first.page("/debug/vars/auxfiles")()))

	first.stop()
	s.apply(page, "name", "b", "text", "four")
	s.serves("/b", "four")
	assert.Equal(t, "200 hello-", s.fetch("/born"), "currentFiles come from the first leader")
	s.await(configMaps, "count", "data.pages", "^2$")
}

func TestDoctorAndViewSeeWhatIsPublished(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	_, err := inspect.Find(t.Context(), s.client, s.namespace, "")
	require.ErrorContains(t, err, "has no HAProxyTemplateConfig")
	s.apply(library)
	s.apply(config)
	in, err := inspect.Find(t.Context(), s.client, s.namespace, "")
	require.NoError(t, err)
	diagnosis := func() string {
		var text strings.Builder
		for _, f := range in.Diagnose(t.Context()) {
			if f.Subject != "events" && !strings.Contains(f.Subject, "/") { // Events are those of all scenes
				fmt.Fprintf(&text, "%s %s: %s\n", f.Severity, f.Subject, f.Message)
			}
		}
		return text.String()
	}
	assert.Regexp(t, "^ok CRDs.*\nproblem config pages: no controller.*\nproblem leader.*\nproblem output.*\nproblem pod haproxy-0", diagnosis())

	s.apply(page, "name", "a", "text", "one")
	s.run("first", "")
	s.until(diagnosis, `^(ok .*\n){5}$`)
	text, err := in.Published(t.Context(), "", false)
	require.NoError(t, err)
	assert.Contains(t, text, "string hello if")
	s.until(func() string { text, _ := in.Published(t.Context(), "pages.map", false); return text }, "/a one")
	_, err = in.Published(t.Context(), "typo.map", false)
	require.ErrorContains(t, err, "general/born.txt, maps/pages.map")
	merged, err := in.Merged(t.Context())
	require.NoError(t, err)
	assert.Len(t, merged.Spec.TemplateSnippets, 2)

	s.stopAgent()
	s.apply(page, "name", "a", "text", "two")
	s.until(diagnosis, "problem pod haproxy-0: .*failed")
}

func TestTheAPIServerDemandsACompleteConfig(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	for cut, message := range map[string]string{
		"  libraryRefs: [{name: base, revision: $revision}]\n": "haproxyConfig or libraryRefs is required",
		"  podSelector: {matchLabels: {app: haproxy}}\n":       "podSelector is required",
		config[strings.Index(config, "  watchedResources:"):]:  "watchedResources needs at least one entry",
	} {
		require.ErrorContains(t, s.tryApply(strings.Replace(config, cut, "", 1)), message)
	}
	require.ErrorContains(t, s.tryApply(library+"  podSelector: {matchLabels: {a: b}}\n"), "podSelector")
}

func TestTheFleetDecidesTheStatusAndTheVersion(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.checker = haproxytest.Oldest(t)
	require.NoError(t, s.client.Delete(t.Context(), kube.Pods.Ref(s.namespace, "haproxy-0"), ""))
	notices := s.addNotice()
	s.apply(library)
	s.apply(config)
	p := s.run("first", "")
	s.await(notices, "note", "status.state", "^rendered$")

	s.apply(pod)
	s.await(notices, "note", "status.state", "^deployed$")
	s.until(p.logged, `"Configuration loaded".* haproxy=`+s.binary.Version.Series())

	s.stopAgent()
	s.apply(page, "name", "a", "text", "one")
	s.await(notices, "note", "status.state", "^failed$")
	s.startAgent()
	s.serves("/a", "one")
	s.await(notices, "note", "status.state", "^deployed$")
}

// A laggard ends each apply only after the next output has been dispatched, as a
// pod does whose reloads take longer than the gaps between changes.
type laggard struct {
	dataplane.Transport
	overtake func(context.Context)
}

func (l laggard) Apply(ctx context.Context, request dataplane.Request) (dataplane.Result, error) {
	defer l.overtake(ctx)
	return l.Transport.Apply(ctx, request)
}

func TestStatusIsDeployedThoughThePodsNeverCatchUp(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	var changes atomic.Int32
	var lagging atomic.Bool
	overtake := func(ctx context.Context) {
		if !lagging.Load() {
			return
		}
		count := fmt.Sprint(changes.Add(1))
		_, _ = s.client.Create(ctx, configMaps, s.namespace, []byte(`{"metadata": {"name": "p`+count+`", "labels": {"page": ""}}, "data": {"text": "x"}}`))
		for s.field(configMaps, "count", "data.pages") != count && task.Sleep(ctx, poll) {
			continue
		}
	}
	connect := s.connect
	s.connect = func(address string, credentials func() (string, string)) (dataplane.Transport, error) {
		transport, err := connect(address, credentials)
		return laggard{transport, overtake}, err
	}
	notices := s.addNotice()
	s.install()
	s.await(notices, "note", "status.state", "^deployed$")

	lagging.Store(true)
	s.apply(strings.Replace(notice, "name: note", "name: late", 1))
	s.await(notices, "late", "status.state", "^deployed$")
	assert.Positive(t, changes.Load())
}

func TestAFailingRenderShowsUntilItPasses(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	sidecar := validatortest.Start(t, func(string) string { return validatortest.Valid })
	notices := s.addNotice()
	s.apply(library)
	s.apply(config + "  validators: [{name: sidecar, socketPath: " + sidecar.Socket + ", files: [haproxy.cfg]}]\n")
	s.run("first", "")
	s.await(notices, "note", "status.state", "^deployed$")

	sidecar.Stop()
	s.apply(page, "name", "a", "text", "one")
	s.await(notices, "note", "status.state", "^stale$")
	s.until(s.events, "HAProxyTemplateConfig pages RenderFailed .*sidecar")
	s.await(api.Cfgs, "pages-haproxycfg-invalid", "status.validationError", "sidecar")

	sidecar.Resume()
	s.serves("/a", "one")
	s.await(notices, "note", "status.state", "^deployed$")
	s.await(api.Cfgs, "pages-haproxycfg-invalid", "status", "^absent$")
}

func TestBadFetchedContentGivesEvents(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	var body atomic.Value
	body.Store("http-request return status 200 content-type text/plain string good if { path /fetched }")
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body.Load()) }))
	t.Cleanup(origin.Close)
	s.apply(library)
	s.apply(strings.Replace(config, "  templateSnippets:\n", `  templateSnippets:
    rule-fetched:
      template: |
        {% line, _ := http.Fetch("`+origin.URL+`/rule?token=hunter2", map[string]any{"interval": "100ms"}) %}
          {{ line }}
`, 1))
	p := s.run("first", "")
	s.serves("/fetched", "good")

	body.Store("no-such-keyword")
	s.until(s.events, "HAProxyTemplateConfig pages HTTPContentRejected "+origin.URL+"/rule.*no-such-keyword")
	body.Store("bind unix@missing/x.sock") // only a reload can tell
	s.until(s.events, "HAProxyTemplateConfig pages HTTPContentRevoked "+origin.URL+"/rule")
	s.apply(page, "name", "a", "text", "one")
	s.serves("/a", "one")
	assert.Equal(t, "200 good", s.fetch("/fetched"))
	assert.NotContains(t, s.events()+p.logged(), "hunter2")
}

func TestTheDataPlaneAPIInPlaceOfTheAgent(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.stopAgent()
	address := dataplaneapitest.Start(t, s.binary, s.haproxy, dataplaneapitest.Options{
		Credentials: func() (string, string) { return "admin", "first-password" },
	})
	_, s.vars["agentPort"], _ = strings.Cut(address, ":")
	s.connect = func(address string, credentials func() (string, string)) (dataplane.Transport, error) {
		return dataplaneapi.NewClient(dataplaneapi.Options{Address: address, Credentials: credentials}), nil
	}
	s.install()

	// The server knows only the old password, and the config is not what it was.
	s.apply(secret, "password", "second-password")
	s.apply(library, "greeting", "again")
	s.serves("/", "again")
	s.apply(page, "name", "a", "text", "one")
	s.serves("/a", "one")
	s.await(api.Cfgs, "pages-haproxycfg", "status.deployedToPods.0.mode", "^runtime$")
}

func TestTheElectionFollowsTheConfig(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.apply("apiVersion: coordination.k8s.io/v1\nkind: Lease\nmetadata: {name: platen-leader}\nspec: {leaseTransitions: 7}")
	s.install()
	s.apply(strings.Replace(config, "leaseDuration:", "leaseName: other, leaseDuration:", 1))
	s.await(kube.Leases, "other", "spec.holderIdentity", "^first$")
	assert.Empty(t, s.field(kube.Leases, "platen-leader", "spec.holderIdentity"))
	s.apply(page, "name", "a", "text", "renamed")
	s.serves("/a", "renamed")

	// A replica that was slow to change over has led under the old name since.
	straggler, err := s.connect("127.0.0.1:"+s.vars["agentPort"], func() (string, string) { return "admin", s.vars["password"] })
	require.NoError(t, err)
	defer straggler.Close()
	epoch := kube.Revision(s.field(kube.Leases, "other", "metadata.resourceVersion")) + 1
	_, err = straggler.Apply(t.Context(), dataplane.Request{Deployment: dataplane.Deployment{Epoch: epoch}})
	require.ErrorContains(t, err, "refused", "it has no configuration, but its epoch is heard")
	s.apply(page, "name", "a", "text", "overtaken")
	s.serves("/a", "overtaken")

	s.apply(strings.Replace(config, "leaseDuration:", "enabled: false, leaseDuration:", 1))
	s.await(kube.Leases, "other", "spec.holderIdentity", "^$")
	s.apply(page, "name", "a", "text", "one")
	s.serves("/a", "one")
	s.verdict("^Valid ")
}
