package render_test

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
)

// BenchmarkRoutes renders the bundled libraries, in full and after each kind of
// change. A route is one Ingress, one Service and two EndpointSlices.
func BenchmarkRoutes(b *testing.B) {
	for _, routes := range []int{100, 1000, 5000, 50000} {
		b.Run(fmt.Sprint(routes), func(b *testing.B) {
			c := newCluster(b, true)
			empty := liveHeap()
			for i := range routes {
				c.putRoute(i)
			}
			stored := liveHeap()
			session := c.renderer.NewSession()
			after := func(change func(i int)) func(*testing.B) {
				return func(b *testing.B) {
					b.ReportAllocs()
					for i := 0; b.Loop(); i++ {
						change(i)
						_, err := session.Render(b.Context(), c.input())
						require.NoError(b, err)
					}
				}
			}
			_, err := session.Render(b.Context(), c.input())
			require.NoError(b, err)
			cached := liveHeap()
			b.Run("full", func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					_, err := c.renderer.Render(b.Context(), c.input())
					require.NoError(b, err)
				}
				b.ReportMetric(stored-empty, "store-MiB")
				b.ReportMetric(cached-stored, "session-MiB")
			})
			b.Run("cold", after(func(int) { session = c.renderer.NewSession() }))
			b.Run("endpoint", after(func(i int) {
				name := fmt.Sprint("app", i*7919%routes)
				c.putSlice(name+"-a", name, true, 1<<20+i%(1<<20))
			}))
			b.Run("route", after(func(i int) {
				c.putIngress(fmt.Sprint("new", i%8), fmt.Sprint("new", i, ".example.com"), "/", "Prefix", "app1", "2026-02-01T00:00:00Z", "")
			}))
		})
	}
}

func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / (1 << 20)
}
