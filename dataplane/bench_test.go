package dataplane_test

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/dataplane/agent"
	"github.com/platen-ingress/platen/dataplane/local"
	"github.com/platen-ingress/platen/internal/haproxytest"
)

// eachChange runs a benchmark for one moved endpoint and for one new route, at
// each size. The benchmark goes back and forth between the two bundles.
func eachChange(b *testing.B, sizes []int, run func(b *testing.B, pair [2]bundle.Bundle)) {
	for _, change := range []string{"endpoint", "route"} {
		for _, n := range sizes {
			b.Run(fmt.Sprint(change, "/", n), func(b *testing.B) {
				from := manyRoutes(n)
				to := from
				if change == "endpoint" {
					at := strings.Index(from.Config.String(), "127.2.0.50:80") + len("127.2.0.50:8")
					to.Config = from.Config.Replace(bundle.Edit{From: at, To: at + 1, New: "1"})
				} else {
					to.Files = slices.Clone(from.Files)
					to.Files[0].Content = insertAfter(from.Files[0].Content, "h00050", "new.test b00001\n")
				}
				b.ReportAllocs()
				run(b, [2]bundle.Bundle{from, to})
			})
		}
	}
}

func BenchmarkPlan(b *testing.B) {
	eachChange(b, []int{100, 5000, 50000}, func(b *testing.B, pair [2]bundle.Bundle) {
		var planner dataplane.Planner
		planner.Plan(pair[1], pair[0], v34)
		for i := 0; b.Loop(); i++ {
			if planner.Plan(pair[i%2], pair[1-i%2], v34).Mode != dataplane.ModeRuntime {
				b.Fatal("not a runtime change")
			}
		}
	})
}

func BenchmarkServerIndex(b *testing.B) {
	eachChange(b, []int{100, 5000, 50000}, func(b *testing.B, pair [2]bundle.Bundle) {
		index := dataplane.NewServerIndex(pair[0].Config)
		index.Backend("b00050")
		for i := 0; b.Loop(); i++ {
			index = index.Next(pair[1-i%2].Config)
			index.Backend("b00050")
		}
	})
}

// BenchmarkColdPlan is the indexing that follows a reload. It also reports the
// memory that the index keeps beside the bundle.
func BenchmarkColdPlan(b *testing.B) {
	eachChange(b, []int{100, 5000, 50000}, func(b *testing.B, pair [2]bundle.Bundle) {
		heap := func() float64 {
			var stats runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&stats)
			return float64(stats.HeapAlloc)
		}
		var planner *dataplane.Planner
		for b.Loop() {
			planner = new(dataplane.Planner)
			planner.Plan(pair[0], pair[1], v34)
		}
		with := heap()
		runtime.KeepAlive(planner)
		b.ReportMetric(with-heap(), "kept-B")
		runtime.KeepAlive(pair)
	})
}

// BenchmarkApply times a change until real HAProxy has it, through an agent in
// this process. Its allocations include those of the paced flush.
func BenchmarkApply(b *testing.B) {
	binary := haproxytest.Newest(b)
	eachChange(b, []int{100, 5000}, func(b *testing.B, pair [2]bundle.Bundle) {
		h := haproxytest.Start(b, binary, bundle.Bundle{Config: bundle.NewText(idleConfig)})
		options := agent.Options{Dir: h.Dir, Binary: binary.Path, Listen: loopback(b)}
		options.User, options.Password = credentials()
		runAgent(b, options)
		client := agent.NewClient(agent.ClientOptions{Address: options.Listen, Credentials: credentials})
		defer client.Close()
		require.Equal(b, dataplane.ModeReload, applyTo(b, client, pair[0]))
		for i := 0; b.Loop(); i++ {
			require.Equal(b, dataplane.ModeRuntime, applyTo(b, client, pair[1-i%2]))
		}
	})
}

// BenchmarkBackground times the paced work: writing the files after a change,
// with `haproxy -c` unless only servers changed, and the drift check.
func BenchmarkBackground(b *testing.B) {
	binary := haproxytest.Newest(b)
	eachChange(b, []int{100, 5000}, func(b *testing.B, pair [2]bundle.Bundle) {
		pod, err := local.Open(local.Options{Dir: haproxytest.Dir(b), Binary: binary.Path, Supervise: true})
		require.NoError(b, err)
		defer pod.Close()
		applyTo(b, pod, pair[0])
		b.Run("verify", func(b *testing.B) {
			for b.Loop() {
				_, err := pod.Apply(b.Context(), dataplane.Request{Deployment: dataplane.Deployment{Bundle: pair[0]}, Verify: true})
				require.NoError(b, err)
			}
		})
		b.Run("flush", func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				applyTo(b, pod, pair[1-i%2])
				require.NoError(b, pod.Flush(b.Context()))
			}
		})
	})
}

func applyTo(b *testing.B, transport dataplane.Transport, next bundle.Bundle) dataplane.Mode {
	result, err := transport.Apply(context.Background(), dataplane.Request{Deployment: dataplane.Deployment{Bundle: next}})
	require.NoError(b, err)
	return result.Mode
}
