package operator

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/platen-ingress/platen/internal/kube"
	"github.com/platen-ingress/platen/internal/kubetest"
	"github.com/platen-ingress/platen/internal/operator/api"
)

// The operator's tests are in cmd/platen-templates, where they run the program.

var (
	instanceCount = flag.Int("instances", 1000, "how many instances the benchmark makes")
	idleTime      = flag.Duration("idle", 65*time.Second, "how long it then watches; the default outlasts every timer of the operator")
)

const benchmarkTemplate = `
apiVersion: templates.v2.stakater.com/v2alpha1
kind: Template
metadata: {name: app}
spec:
  sync: {mode: revert}
  parameters: [{name: password}]
  outputs: [{name: o, fromAll: {apiVersion: v1, kind: ConfigMap}, fields: [{name: host, jsonPath: "{.data.host}"}]}]
  gotemplate: |
    {apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .instance.name }}}, data: {host: {{ .instance.name }}.test}}
    ---
    {apiVersion: v1, kind: Secret, metadata: {name: {{ .instance.name }}}, stringData: {password: {{ quote .parameters.password }}}}
---
{apiVersion: v1, kind: Secret, metadata: {name: source}, stringData: {password: example}}
`

// A tally counts requests, watches aside. A dry run is not a write.
type tally struct{ requests, writes, objectWrites atomic.Int64 }

type counted struct {
	*tally
	next http.RoundTripper
}

func (c counted) RoundTrip(r *http.Request) (*http.Response, error) {
	if !r.URL.Query().Has("watch") {
		c.requests.Add(1)
	}
	if r.Method != http.MethodGet && !r.URL.Query().Has("dryRun") {
		if c.writes.Add(1); !strings.Contains(r.URL.Path, api.Group) {
			c.objectWrites.Add(1)
		}
	}
	return c.next.RoundTrip(r)
}

// awaitQuiet returns when there has been no request for a while.
func (t *tally) awaitQuiet(b *testing.B) {
	last := int64(-1)
	require.Eventually(b, func() bool {
		before := last
		last = t.requests.Load()
		return last > 0 && last == before
	}, 10*time.Minute, 3*time.Second)
}

func startCounted(b *testing.B, cluster *kubetest.Cluster) (_ *tally, stop func()) {
	t, config := new(tally), cluster.Config()
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return counted{t, next} })
	o, err := New(Options{Config: config, Log: slog.New(slog.DiscardHandler), Workers: 4})
	require.NoError(b, err)
	ctx, cancel := context.WithCancel(b.Context())
	var wg sync.WaitGroup
	wg.Go(func() { o.Run(ctx) })
	return t, func() {
		cancel()
		wg.Wait()
		o.Close()
	}
}

// BenchmarkInstances starts the operator on instances that are all new. It fails
// if the operator writes while it is idle, or rewrites an object after a restart.
func BenchmarkInstances(b *testing.B) {
	if b.N > 1 {
		b.Fatal("run it with -benchtime 1x")
	}
	ctx, cluster, n := b.Context(), kubetest.Start(b, kubetest.Options{}), *instanceCount
	kubectl := func(stdin string, args ...string) {
		_, err := cluster.Kubectl(ctx, stdin, args...)
		require.NoError(b, err)
	}
	kubectl(string(api.CRDs()), "create", "-f", "-")
	kubectl("", "wait", "crd", "--all", "--for=condition=Established")
	kubectl(benchmarkTemplate, "create", "-f", "-")
	admin, err := kube.NewClient(cluster.Config())
	require.NoError(b, err)
	defer admin.Close()
	for i := range n {
		_, err := admin.Create(ctx, api.Instances, "default", fmt.Appendf(nil, `{"apiVersion":%q,"kind":"TemplateInstance","metadata":{"name":"app-%d"},"spec":
			{"templateRef":{"name":"app"},"parameters":[{"name":"password","valueFrom":{"secretKeyRef":{"name":"source","key":"password"}}}]}}`, api.APIVersion, i))
		require.NoError(b, err)
	}

	b.ResetTimer()
	tally, stop := startCounted(b, cluster)
	defer stop()
	require.Eventually(b, func() bool {
		if tally.objectWrites.Load() < int64(2*n) { // a list of them all would slow the server
			return false
		}
		ready := 0
		err := admin.List(ctx, kube.Selection{Resource: api.Instances}, func(object []byte) error {
			if gjson.GetBytes(object, "status.phase").Str == api.PhaseReady {
				ready++
			}
			return nil
		})
		return err == nil && ready == n
	}, 10*time.Minute, 200*time.Millisecond)
	b.StopTimer()
	tally.awaitQuiet(b)
	requests, writes := tally.requests.Load(), tally.writes.Load()
	require.EqualValues(b, 2*n, tally.objectWrites.Load(), "each object is written once")

	time.Sleep(*idleTime)
	var memory runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&memory)
	b.ReportMetric(b.Elapsed().Seconds(), "s-to-converge")
	b.ReportMetric(float64(requests)/float64(n), "requests/instance")
	b.ReportMetric(float64(writes)/float64(n), "writes/instance")
	b.ReportMetric(float64(memory.HeapAlloc)/(1<<20), "MiB-live-heap")
	b.ReportMetric(float64(tally.requests.Load()-requests), "idle-requests")
	b.ReportMetric(float64(tally.writes.Load()-writes), "idle-writes")
	require.Equal(b, writes, tally.writes.Load(), "writes while idle")

	stop()
	again, stopAgain := startCounted(b, cluster)
	defer stopAgain()
	again.awaitQuiet(b)
	b.ReportMetric(float64(again.writes.Load()), "restart-writes")
	require.Zero(b, again.objectWrites.Load(), "objects written after a restart")
}
