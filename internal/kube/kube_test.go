package kube_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/platen-ingress/platen/internal/kube"
	"github.com/platen-ingress/platen/internal/kubetest"
)

const (
	patience = time.Minute
	poll     = 10 * time.Millisecond
)

var (
	cluster    kubetest.Shared
	configMaps = kube.Resource{APIVersion: "v1", Plural: "configmaps", Kind: "ConfigMap", Namespaced: true}
)

func TestMain(m *testing.M) { cluster.Main(m) }

func newClient(t *testing.T) *kube.Client {
	cluster.Require(t)
	cfg, _, err := kube.Config(cluster.Kubeconfig)
	require.NoError(t, err)
	client, err := kube.NewClient(cfg)
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return client
}

// background runs f until the returned function is called, or the test ends.
func background(t *testing.T, f func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { f(ctx) })
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	return stop
}

func putConfigMap(t *testing.T, c *kube.Client, name, group, value string) {
	object := fmt.Sprintf(`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":%q,"labels":{"group":%q}},"data":{"v":%q}}`, name, group, value)
	_, err := c.Apply(t.Context(), configMaps.Ref("default", name), []byte(object), kube.ApplyOptions{FieldManager: "test"})
	assert.NoError(t, err)
}

func TestDiscoveryTellsAbsenceFromFailure(t *testing.T) {
	c := newClient(t)
	for _, want := range []kube.Resource{kube.CRDs, kube.Events, kube.Leases, kube.Pods, kube.Secrets} {
		got, err := c.ResourceFor(t.Context(), want.APIVersion, want.Kind)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	for _, apiVersion := range []string{"v1", "v9", "example.com/v1", "", "a/b/c"} {
		_, err := c.ResourceFor(t.Context(), apiVersion, "Nothing")
		require.ErrorIs(t, err, kube.ErrNotServed, apiVersion)
	}

	cfg := cluster.Config()
	cfg.BearerToken = "wrong"
	stranger, err := kube.NewClient(cfg)
	require.NoError(t, err)
	defer stranger.Close()
	_, err = stranger.ResourceFor(t.Context(), "example.com/v1", "Nothing")
	assert.True(t, apierrors.IsUnauthorized(err), "%v", err)
}

func TestAKindThatIsDefinedAnewIsDiscoveredAgain(t *testing.T) {
	c := newClient(t)
	for _, plural := range []string{"indexes", "indices"} {
		crd := kube.CRDs.Ref("", plural+".anew.test")
		_, err := c.Create(t.Context(), kube.CRDs, "", fmt.Appendf(nil, `{"metadata":{"name":%q},"spec":{"group":"anew.test","scope":"Cluster",
			"names":{"plural":%q,"kind":"Index"},"versions":[{"name":"v1","served":true,"storage":true,"schema":{"openAPIV3Schema":{"type":"object"}}}]}}`,
			crd.Name, plural))
		require.NoError(t, err)
		require.Eventually(t, func() bool {
			r, err := c.ResourceFor(t.Context(), "anew.test/v1", "Index")
			if err == nil {
				_, err = c.ApplyObject(t.Context(), r.Ref("", "i"), r.Ref("", "i").Stub(), kube.ApplyOptions{FieldManager: "test", DryRun: true})
			}
			return err == nil && r.Plural == plural
		}, patience, poll)
		require.NoError(t, c.Delete(t.Context(), crd, ""))
	}
}

func TestListPagesAndNamesTheKind(t *testing.T) {
	c := newClient(t)
	const count = 520 // more than a page
	var writers sync.WaitGroup
	for w := range 8 {
		writers.Go(func() {
			for i := w; i < count; i += 8 {
				putConfigMap(t, c, fmt.Sprint("paged-", i), "paged", "x")
			}
		})
	}
	writers.Wait()

	sel := kube.Selection{Resource: configMaps, LabelSelector: "group=paged"}
	seen := map[string]bool{}
	require.NoError(t, c.List(t.Context(), sel, func(object []byte) error {
		require.JSONEq(t, `["v1","ConfigMap","x"]`, gjson.GetBytes(object, "[apiVersion,kind,data.v]").Raw)
		seen[gjson.GetBytes(object, "metadata.name").Str] = true
		return nil
	}))
	assert.Len(t, seen, count)

	sel.MetadataOnly = true
	enough := errors.New("enough")
	require.ErrorIs(t, c.List(t.Context(), sel, func(object []byte) error {
		assert.False(t, gjson.GetBytes(object, "data").Exists())
		return enough
	}), enough)
}

func TestApplyKeepsEveryCharacter(t *testing.T) {
	c := newClient(t)
	ref := configMaps.Ref("default", "characters")
	for _, text := range []string{"\ufeffmarked", "next\u0085line", "\x7f\u0080\u009f\ufffe\uffff", "\x00\t\u2028 é😀 \\u0085"} {
		object := map[string]any{"apiVersion": "v1", "kind": "ConfigMap", "metadata": ref.Stub().Metadata, "data": map[string]string{"v": text}}
		stored, err := c.ApplyObject(t.Context(), ref, object, kube.ApplyOptions{FieldManager: "test"})
		if assert.NoError(t, err, "%q", text) {
			assert.Equal(t, text, gjson.GetBytes(stored, "data.v").Str)
		}
	}
}

func TestNamedSelectsAnyName(t *testing.T) {
	c := newClient(t)
	roles := kube.Resource{APIVersion: "rbac.authorization.k8s.io/v1", Plural: "roles", Kind: "Role", Namespaced: true}
	_, err := c.Create(t.Context(), roles, "default", []byte(`{"metadata":{"name":"ou=a,b"}}`))
	require.NoError(t, err)
	found := 0
	require.NoError(t, c.List(t.Context(), kube.Named(roles.Ref("default", "ou=a,b")), func([]byte) error { found++; return nil }))
	assert.Equal(t, 1, found)
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// clientBehind returns a client whose requests go to the server unless intercept answers them.
func clientBehind(t *testing.T, intercept roundTripper) *kube.Client {
	cluster.Require(t)
	cfg := cluster.Config()
	cfg.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			if response, err := intercept(r); response != nil || err != nil {
				return response, err
			}
			return next.RoundTrip(r)
		})
	})
	client, err := kube.NewClient(cfg)
	require.NoError(t, err)
	return client
}

func answer(status int, body string) *http.Response {
	return &http.Response{StatusCode: status, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(strings.NewReader(body))}
}

// One server cannot be made to lag or to compact on cue, so those two answers are played.
func TestTheFirstListIsCurrentAndOutlastsAnExpiredPage(t *testing.T) {
	c := newClient(t)
	putConfigMap(t, c, "current", "first-list", "x")
	var mirror *kube.Mirror[string]
	var paged atomic.Bool
	c = clientBehind(t, func(r *http.Request) (*http.Response, error) {
		assert.NoError(t, mirror.Err())
		switch query := r.URL.Query(); {
		case query.Get("resourceVersion") == "0":
			return answer(http.StatusOK, `{"metadata":{"resourceVersion":"1"},"items":[]}`), nil
		case query.Has("continue"):
			return answer(http.StatusGone, `{"apiVersion":"v1","kind":"Status","status":"Failure","reason":"Expired","code":410}`), nil
		case !paged.Swap(true):
			return answer(http.StatusOK, `{"metadata":{"resourceVersion":"1","continue":"c"},"items":[{"metadata":{"name":"gone"}}]}`), nil
		}
		return nil, nil
	})
	first := make(chan string, 8)
	mirror = kube.NewMirror(func([]byte) (string, error) { return "", nil }, func(_, name string) { first <- name })
	background(t, func(ctx context.Context) {
		mirror.Run(ctx, c, kube.Selection{Resource: configMaps, LabelSelector: "group=first-list"})
	})
	assert.Equal(t, "current", receive(t, first))
	assert.Len(t, mirror.List(), 1)
}

func TestDeleteSparesASuccessor(t *testing.T) {
	c := newClient(t)
	putConfigMap(t, c, "reborn", "delete", "x")
	ref := configMaps.Ref("default", "reborn")
	assert.True(t, apierrors.IsConflict(c.Delete(t.Context(), ref, "another-uid")))
	require.NoError(t, c.Delete(t.Context(), ref, ""))
	_, err := c.Get(t.Context(), ref)
	assert.True(t, apierrors.IsNotFound(err))
}

var quick = kube.Timing{LeaseDuration: 4 * time.Second, RenewDeadline: 2 * time.Second, RetryPeriod: 50 * time.Millisecond}

// patient is for tests in which a slow machine must not end a term.
var patient = kube.Timing{LeaseDuration: time.Hour, RenewDeadline: 30 * time.Minute, RetryPeriod: 50 * time.Millisecond}

func receive[T any](t *testing.T, c <-chan T) T {
	t.Helper()
	select {
	case v := <-c:
		return v
	case <-time.After(patience):
		require.FailNow(t, "nothing arrived")
		panic("unreachable")
	}
}

func TestLeaseIsHeldUntilTheLeaderHasWoundDown(t *testing.T) {
	c := newClient(t)
	log := slog.New(slog.DiscardHandler)
	steps, finish := make(chan string, 8), make(chan struct{})
	renewals := func() string {
		lease, _ := c.Get(t.Context(), kube.Leases.Ref("default", "handover"))
		return gjson.GetBytes(lease, "spec.renewTime").Str
	}

	a := kube.NewElector(c, "default", "handover", "a", patient, log)
	stopA := background(t, func(ctx context.Context) {
		a.Run(ctx, func(term context.Context) {
			steps <- fmt.Sprint("a leads ", a.Handovers())
			<-term.Done()
			steps <- "a winds down"
			<-finish
			steps <- "a is done"
		})
	})
	assert.Equal(t, "a leads 0", receive(t, steps))
	b := kube.NewElector(c, "default", "handover", "b", patient, log)
	background(t, func(ctx context.Context) {
		b.Run(ctx, func(term context.Context) { steps <- fmt.Sprint("b leads ", b.Handovers()); <-term.Done() })
	})

	go stopA()
	assert.Equal(t, "a winds down", receive(t, steps))
	before := renewals()
	assert.Eventually(t, func() bool { return renewals() != before }, patience, poll)
	leader, err := c.Leader(t.Context(), "default", "handover")
	assert.NoError(t, err)
	assert.Equal(t, "a", leader)
	close(finish)
	assert.Equal(t, "a is done", receive(t, steps))
	assert.Equal(t, "b leads 1", receive(t, steps))
	assert.Greater(t, b.Epoch(), a.Epoch())
}

func TestLeaseOfACrashedLeaderIsTakenOnlyAfterItsDuration(t *testing.T) {
	c := newClient(t)
	// The crashed leader's clock was years behind, which must not matter.
	_, err := c.Create(t.Context(), kube.Leases, "default", []byte(
		`{"metadata":{"name":"crash"},"spec":{"holderIdentity":"gone","leaseDurationSeconds":1,"renewTime":"2001-01-01T00:00:00.000000Z"}}`))
	require.NoError(t, err)

	start, led := time.Now(), make(chan time.Time, 1)
	causes := make(chan error, 1)
	background(t, func(ctx context.Context) {
		kube.NewElector(c, "default", "crash", "next", patient, slog.New(slog.DiscardHandler)).Run(ctx, func(term context.Context) {
			led <- time.Now()
			<-term.Done()
			causes <- context.Cause(term)
		})
	})
	assert.GreaterOrEqual(t, receive(t, led).Sub(start), time.Second)

	_, err = c.MergePatch(t.Context(), kube.Leases.Ref("default", "crash"), []byte(`{"spec":{"holderIdentity":"usurper"}}`))
	require.NoError(t, err)
	require.ErrorIs(t, receive(t, causes), kube.ErrLeaseLost)
}

func TestOneRequestThatHangsLeavesTimeToRenew(t *testing.T) {
	allowed := make(chan time.Duration, 1)
	c := clientBehind(t, func(r *http.Request) (*http.Response, error) {
		deadline, _ := r.Context().Deadline()
		select {
		case allowed <- time.Until(deadline):
		default:
		}
		return nil, errors.New("no answer")
	})
	background(t, func(ctx context.Context) {
		kube.NewElector(c, "default", "hang", "a", quick, slog.New(slog.DiscardHandler)).Run(ctx, nil)
	})
	assert.LessOrEqual(t, receive(t, allowed), quick.RenewDeadline/2)
}

func TestMirrorAndElectorOutlastAnOutage(t *testing.T) {
	c := newClient(t)
	putConfigMap(t, c, "one", "mirrored", "1")
	putConfigMap(t, c, "two", "mirrored", "2")
	mirror := kube.NewMirror(func(object []byte) (string, error) { return gjson.GetBytes(object, "data.v").Str, nil }, func(_, _ string) {})
	background(t, func(ctx context.Context) {
		mirror.Run(ctx, c, kube.Selection{Resource: configMaps, LabelSelector: "group=mirrored"})
	})
	holds := func(want string) {
		t.Helper()
		require.Eventually(t, func() bool { return strings.Join(mirror.List(), ",") == want }, patience, poll)
	}
	holds("1,2")
	putConfigMap(t, c, "two", "mirrored", "22")
	holds("1,22")

	var leading atomic.Bool
	background(t, func(ctx context.Context) {
		kube.NewElector(c, "default", "outage", "a", quick, slog.New(slog.DiscardHandler)).Run(ctx, func(term context.Context) {
			leading.Store(true)
			<-term.Done()
			leading.Store(false)
		})
	})
	require.Eventually(t, leading.Load, patience, poll)

	cluster.StopAPIServer()
	assert.Eventually(t, func() bool { return !leading.Load() }, patience, poll)
	assert.Equal(t, []string{"1", "22"}, mirror.List())
	require.NoError(t, cluster.StartAPIServer(t.Context()))
	putConfigMap(t, c, "one", "elsewhere", "1")
	putConfigMap(t, c, "zero", "mirrored", "0")
	holds("22,0")
	require.Eventually(t, leading.Load, patience, poll)
}

func TestLongNamesStayValidAndDistinct(t *testing.T) {
	long := strings.Repeat("a.", 125) + "a"
	for _, name := range []string{"a", long, long + "b"} {
		assert.Empty(t, validation.IsDNS1123Subdomain(kube.Name(name, "-suffix")))
		assert.Empty(t, validation.IsValidLabelValue(kube.LabelValue(name)))
	}
	assert.Equal(t, "a-suffix", kube.Name("a", "-suffix"))
	assert.NotEqual(t, kube.Name(long, "-suffix"), kube.Name(long+"b", "-suffix"))
}
