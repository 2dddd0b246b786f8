package cli

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"strconv"
	"strings"
	"time"
)

// tuneMemory suits the collector to a process that holds a large, lasting heap
// and works in bursts. It gives way to GOGC and GOMEMLIMIT.
func tuneMemory(ctx context.Context) {
	text, _ := os.ReadFile("/sys/fs/cgroup/memory.max") // absent outside a container, and "max" without a limit
	if limit, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64); err == nil && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(limit / 4 * 3) // the rest is for the runs of haproxy -c
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(60)
		go releaseAfterBursts(ctx)
	}
}

// releaseAfterBursts returns a burst's garbage to the system once the process is
// quiet. The runtime would keep it until the next burst, or for minutes.
func releaseAfterBursts(ctx context.Context) {
	const (
		period = 2 * time.Second
		quiet  = 1 << 20 // bytes allocated in a period
		burst  = 16 << 20
	)
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	var atTick, atRelease uint64
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		metrics.Read(sample)
		allocated := sample[0].Value.Uint64()
		if allocated-atTick < quiet && allocated-atRelease > burst {
			debug.FreeOSMemory()
			atRelease = allocated
		}
		atTick = allocated
	}
}
