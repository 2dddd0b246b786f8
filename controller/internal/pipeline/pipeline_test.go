package pipeline

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/capabilities"
	"github.com/platen-ingress/platen/controller/internal/events"
	"github.com/platen-ingress/platen/controller/internal/validator/validatortest"
	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/k8sstore"
	"github.com/platen-ingress/platen/merge"
)

func TestServersOvertakeAReloadThatWaitsForItsCheck(t *testing.T) {
	h := newHarness(t).routes(2).start()
	resume := h.pauseChecks()
	h.put("routes", "new", spec{"line": denyLine}).put("endpoints", "r00000", spec{"port": 2000}).send()
	h.awaitServing("s2000")
	h.put("endpoints", "r00001", spec{"port": 3000}).put("endpoints", "new", spec{"port": 4000}).send()
	h.awaitServing("s3000")
	assert.False(t, h.everServed("backend new"), "a reload went out unchecked")

	resume()
	h.awaitServing("s4000")
	assert.Regexp(t, `(?s)s4000.*s2000.*s3000`, h.serving())
	await(h, func(d events.Deployed) bool { return strings.Contains(d.Output.Config.String(), "s4000") })
	assert.Equal(t, 2, h.checks(events.BeforeDispatch), "the start and the new route")
	assert.Zero(t, h.checks(events.RenderGate))
}

func TestGateChecksRuntimeChangesAfterwardsAndRevertsBadOnes(t *testing.T) {
	h := newHarness(t).routes(1).start()
	resume := h.pauseChecks()
	h.put("patterns", "good", spec{"regexp": "^/good"}).send()
	h.awaitServing("^/good")
	h.put("patterns", "bad", spec{"regexp": "^/(bad"}).send()
	h.awaitServing("^/(bad")
	h.put("endpoints", "r00000", spec{"port": 2000}).send()
	h.awaitServing("s2000")
	h.mu.Lock()
	h.applied = h.applied[len(h.applied)-1:]
	h.mu.Unlock()

	resume()
	h.awaitHeld("patterns/bad")
	h.awaitGone("^/(bad")
	h.awaitServing("^/good")
	assert.False(t, h.everServed("s1000"), "the rollback brought back an old server")
	h.eventually("the gate to open", func() bool { return len(seen[events.GateVerdict](h)) == 3 })
	verdicts := seen[events.GateVerdict](h)
	assert.Equal(t, events.HAProxyRefused, verdicts[1].Result)
	assert.Equal(t, events.GateVerdict{Result: events.HAProxyAccepted}, verdicts[2])

	// An object that has failed once gets no second chance to reach a pod.
	h.put("patterns", "bad", spec{"regexp": "^/(worse"}).send()
	await(h, func(e events.InputsRejected) bool {
		return len(e.All) == 1 && strings.Contains(e.All[0].Reason, "worse")
	})
	assert.False(t, h.everServed("worse"))
}

func TestOutputIsPinnedWhileHAProxyRefusesWhatIsInForce(t *testing.T) {
	page := t.TempDir() + "/503.http"
	const response = "HTTP/1.1 503 Away\r\n\r\n"
	require.NoError(t, writeFile(page, response))
	h := newHarness(t).routes(1).put("routes", "page", spec{"line": "errorfile 503 " + page}).start()
	h.p.checker.forget()

	require.NoError(t, writeFile(page, "not HTTP"))
	h.put("routes", "new", spec{"line": denyLine}).send()
	await(h, func(v events.GateVerdict) bool { return v.Pinned })
	failed := await(h, anyOne[events.RenderFailed])
	assert.Contains(t, failed.Invalid.Config.String(), "backend new")
	assert.NotContains(t, failed.LastGood.Output.Config.String(), "backend new")
	assert.Empty(t, h.held(), "an innocent object was blamed")
	h.put("endpoints", "r00000", spec{"port": 2000}).send()
	h.awaitServing("s2000")

	require.NoError(t, writeFile(page, response))
	h.eventually("recovery", func() bool {
		// A search that straddles the repair blames the route, until the next change.
		h.p.checker.forget()
		h.put("secrets", "unused", spec{"checks": h.checks(events.Isolation)}).send()
		return strings.Contains(h.serving(), "backend new") && h.p.Failure() == nil
	})
}

func TestFollowerKnowsWhatIsInForceAndDeploysOnlyAsLeader(t *testing.T) {
	h := newHarness(t).put("routes", "a", spec{"line": denyLine}).follow()
	require.NoError(t, h.p.Warm(h.ctx))
	h.put("routes", "a", spec{"line": badLine}).send()
	h.awaitHeld("routes/a")
	assert.Empty(t, seen[events.Dispatched](h))

	resign := h.lead(h)
	h.awaitServing(denyLine)
	deployed := await(h, anyOne[events.Deployed])
	require.NoError(t, deployed.Err)
	assert.Equal(t, seen[events.Dispatched](h)[0].Seq, deployed.Seq)

	resign()
	h.put("endpoints", "a", spec{"port": 2000}).send()
	await(h, func(r events.Reconciled) bool { return r.Trigger == "endpoints ns/a" })
	assert.Len(t, seen[events.Dispatched](h), 1)
	assert.False(t, h.everServed("s2000"))
}

func TestFirstChangeIsImmediateAndBurstsAreSpaced(t *testing.T) {
	h := newHarness(t, func(s *merge.Spec) {
		w := s.WatchedResources["endpoints"]
		w.DebounceInterval = "1h"
		s.WatchedResources["endpoints"] = w
	}).routes(1).start()
	h.put("endpoints", "r00000", spec{"port": 2000}).send()
	h.awaitServing("s2000")

	h.put("endpoints", "r00000", spec{"port": 3000}).send()
	h.eventually("the update to wait", func() bool { return h.p.state.Load().busy })
	h.put("endpoints", "r00000", spec{"port": 4000}).put("secrets", "unused", spec{}).send()
	h.awaitServing("s4000")
	assert.False(t, h.everServed("s3000"))
}

func TestValidatorsRejectInputsOnlyByAVerdict(t *testing.T) {
	server := validatortest.Start(t, func(request string) string {
		if strings.Contains(request, "forbidden") {
			return `{"protocol_version":1,"result":"error","warnings":[],"errors":[{"path":"maps/deny.map","line":1,"message":"not that"}]}`
		}
		return validatortest.Valid
	})
	h := newHarness(t, func(s *merge.Spec) {
		s.Validators = []merge.Validator{{Name: "maps", SocketPath: server.Socket, Files: []string{"maps/*"}, TimeoutMs: 60000}}
	}).start()
	h.put("patterns", "bad", spec{"regexp": "forbidden"}).send()
	h.awaitHeld("patterns/bad")

	server.Stop()
	h.put("patterns", "good", spec{"regexp": "^/good"}).send()
	assert.ErrorContains(t, await(h, anyOne[events.RenderFailed]).Err, "gave no verdict")
	require.Error(t, h.p.Health(h.ctx))
	assert.Equal(t, []string{"patterns/bad"}, h.held())

	server.Resume()
	h.awaitServing("^/good")
	assert.False(t, h.everServed("forbidden"))
}

// A flaky reader stands for a store that reads its objects from the API server.
type flaky struct {
	k8sstore.Reader
	down *atomic.Bool
}

type outage struct{}

func (outage) Error() string   { return "the API server is away" }
func (outage) Temporary() bool { return true }

func (f flaky) Fetch(ctx context.Context, keys ...string) ([]*k8sstore.Object, error) {
	if f.down.Load() {
		return nil, outage{}
	}
	return f.Reader.Fetch(ctx, keys...)
}

func TestStoreOutageBlamesNobody(t *testing.T) {
	var down atomic.Bool
	h := newHarness(t)
	h.stores["secrets"] = Store{h.stores["secrets"].Snapshot, func(s *k8sstore.Snapshot) k8sstore.Reader { return flaky{s, &down} }}
	h.start()
	down.Store(true)
	h.put("routes", "a", spec{}).send()
	require.ErrorIs(t, await(h, anyOne[events.RenderFailed]).Err, outage{})
	down.Store(false)
	h.awaitServing("backend a")
	for _, e := range seen[events.InputsRejected](h) {
		assert.Empty(t, e.All)
	}
}

// A lost pod fails one apply, and never answers another.
type lost struct {
	*harness
	tried atomic.Bool
}

func (l *lost) Apply(ctx context.Context, _ dataplane.Request) (dataplane.Result, error) {
	if l.tried.Swap(true) {
		<-ctx.Done()
	}
	return dataplane.Result{}, os.ErrDeadlineExceeded
}

func TestALostPodHoldsUpNoOutcome(t *testing.T) {
	h := newHarness(t).routes(1)
	h.follow().lead(h, &lost{harness: h})
	await(h, anyOne[events.Deployed])
	h.put("endpoints", "r00000", spec{"port": 2000}).send()
	outcome := await(h, func(d events.Deployed) bool { return strings.Contains(d.Output.Config.String(), "s2000") })
	assert.NoError(t, outcome.Err)
}

func newOrigin(t *testing.T, body string) (url string, set func(string)) {
	var current atomic.Value
	current.Store(body)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if body := current.Load(); body == "" {
			w.WriteHeader(http.StatusServiceUnavailable)
		} else {
			fmt.Fprint(w, body)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL, func(body string) { current.Store(body) }
}

func TestFetchedContentIsValidatedBeforeItIsDeployed(t *testing.T) {
	url, set := newOrigin(t, "retries 1")
	h := newHarness(t).put("routes", "a", spec{"url": url}).start()
	h.awaitServing("retries 1")

	set(badLine)
	await(h, anyOne[events.HTTPContentRejected])
	set("retries 2")
	h.awaitServing("retries 2")
	assert.False(t, h.everServed(badLine))
	assert.Len(t, seen[events.HTTPContentRejected](h), 1)

	await(h, func(d events.Deployed) bool { return strings.Contains(d.Output.Config.String(), "retries 2") })
	h.mu.Lock()
	h.refuse = "retries 3"
	h.mu.Unlock()
	set("retries 3")
	await(h, anyOne[events.HTTPContentRevoked])
	h.put("endpoints", "a", spec{"port": 2000}).send()
	h.awaitServing("s2000")
	assert.Contains(t, h.serving(), "retries 2")
}

func TestCriticalSourceThatIsDownPausesOnlyWhatNeedsIt(t *testing.T) {
	url, set := newOrigin(t, "")
	h := newHarness(t).routes(1).start()
	h.put("routes", "a", spec{"url": url, "critical": true}).send()
	await(h, anyOne[events.RenderFailed])
	h.put("endpoints", "r00000", spec{"port": 2000}).send()
	h.awaitServing("s2000")
	assert.Empty(t, h.held())
	assert.False(t, h.everServed("backend a"))

	// The failure stays on show, but is no longer a reason to call every object stale.
	await(h, func(d events.Dispatched) bool { return d.Failing })
	await(h, func(f events.RenderFailed) bool { return f.LastGood.Output == nil })

	set("retries 1")
	assert.False(t, await(h, func(d events.Dispatched) bool { return strings.Contains(d.Output.Config.String(), "retries 1") }).Failing)
	h.awaitServing("retries 1")
}

func TestColdStartWithACriticalSourceAndABadObject(t *testing.T) {
	url, _ := newOrigin(t, "retries 1")
	h := newHarness(t).put("routes", "a", spec{"url": url, "critical": true}).put("routes", "b", spec{"line": badLine}).start()
	h.awaitHeld("routes/b")
	assert.Contains(t, h.serving(), "retries 1")
}

// A liar changes its answers and says that nothing has changed, which leaves the
// cache as stale as a bug in the renderer would.
type liar struct {
	now *atomic.Pointer[k8sstore.Snapshot]
}

func (l liar) List(ctx context.Context) ([]*k8sstore.Object, error) { return l.now.Load().List(ctx) }
func (l liar) ChangedKeys(k8sstore.Reader) ([][]string, bool)       { return nil, true }
func (l liar) Fetch(ctx context.Context, keys ...string) ([]*k8sstore.Object, error) {
	return l.now.Load().Fetch(ctx, keys...)
}

func TestDriftCheckHealsAStaleCache(t *testing.T) {
	h := newHarness(t, func(s *merge.Spec) { s.Dataplane.DriftPreventionInterval = "20ms" }).routes(1)
	var now atomic.Pointer[k8sstore.Snapshot]
	now.Store(h.stores["endpoints"].Snapshot)
	h.stores["endpoints"] = Store{now.Load(), func(*k8sstore.Snapshot) k8sstore.Reader { return liar{&now} }}
	h.start()
	assert.Empty(t, await(h, anyOne[events.DriftChecked]).Mismatch)

	now.Store(now.Load().With(object("endpoints", "r00000", spec{"port": 2000})))
	await(h, func(d events.DriftChecked) bool { return d.Mismatch == "haproxy.cfg" })
	h.awaitServing("s2000")
}

func TestAdoptedFilesAreWhatANewLeaderDeploys(t *testing.T) {
	h := newHarness(t, func(s *merge.Spec) {
		s.Files = map[string]merge.File{"token": {Template: `{% if t := currentFiles["token"]; t != "" %}{{ t }}{% else %}own token{% end %}`}}
	}).follow()
	require.NoError(t, h.p.Warm(h.ctx))
	h.p.Adopt(bundle.Bundle{Files: []bundle.File{{Path: "general/token", Kind: bundle.General, Content: bundle.NewText("published token")}}})
	h.lead(h)
	h.awaitServing("published token")
	assert.False(t, h.everServed("own token"))
}

func TestMaskedServersAreNotAdopted(t *testing.T) {
	h := newHarness(t, func(s *merge.Spec) {
		s.Files = map[string]merge.File{"seen": {Template: `{% if currentConfig != nil %}` +
			`seen:{% for name, s := range currentConfig.ServerIndex["web"] %}{{ name }}={{ s.Address }};{% end %}end{% end %}`}}
	}).follow()
	require.NoError(t, h.p.Warm(h.ctx))
	h.p.Adopt(bundle.Bundle{Config: bundle.NewText(`backend web
  server <redacted> 192.0.2.1:80
  server b <redacted>:80
  server c 192.0.2.3:80 cookie <redacted>
`)})
	h.lead(h)
	h.awaitServing("seen:c=192.0.2.3;end")
}

// A signal is a pod that only says when it has been given something.
type signal struct {
	version capabilities.Version
	applied chan struct{}
}

func (s signal) Version(context.Context) (capabilities.Version, error) { return s.version, nil }
func (s signal) Close() error                                          { return nil }
func (s signal) Apply(context.Context, dataplane.Request) (dataplane.Result, error) {
	s.applied <- struct{}{}
	return dataplane.Result{Mode: dataplane.ModeRuntime}, nil
}

// BenchmarkEndpointChange times one change from Update to the pod's transport.
// own-ns/op leaves out the render.
func BenchmarkEndpointChange(b *testing.B) {
	for _, n := range []int{100, 5000, 50000} {
		b.Run(fmt.Sprint(n, " routes"), func(b *testing.B) {
			h := newHarness(b).routes(n).follow()
			require.NoError(b, h.p.Warm(h.ctx))
			pod := signal{h.cfg.BinaryVersion, make(chan struct{}, 1)}
			h.lead(pod)
			<-pod.applied
			port := 1000
			for b.Loop() {
				port = 1001 + port%60000
				h.put("endpoints", "r00042", spec{"port": port})
				h.p.Update(map[string]Store{"endpoints": h.stores["endpoints"]})
				<-pod.applied
			}
			own := b.Elapsed()
			for _, r := range seen[events.Rendered](h)[1:] {
				own -= r.Duration
			}
			b.ReportMetric(float64(own)/float64(b.N), "own-ns/op")
		})
	}
}
