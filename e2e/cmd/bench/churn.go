package main

import (
	"context"
	"math/rand/v2"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/platen-ingress/platen/e2e/harness"
)

// A churnResult is how a controller fared under constant endpoint changes.
type churnResult struct {
	Changes int
	Seconds float64
	harness.Tally
	// Reloads counts the seconds in which HAProxy reloaded.
	Reloads int
	// Cores is the CPU that the controller and its agent used.
	Cores float64
	// CatchUpMs is how long the change after the last took to show.
	CatchUpMs float64
	// MemoryMiB is the controller's resident size, each second.
	MemoryMiB []float64
}

func (b *bench) churn(ctx context.Context, in *instance, w *workload) (*churnResult, error) {
	result := &churnResult{}
	first := in.processes()
	procs, cpuBefore, began := first, first.cpu(), time.Now()
	traffic := harness.Flow{Address: in.address, Host: func() string { return hostOf(routeName(rand.IntN(w.routes))) }}.Start(ctx)

	writers, writing := errgroup.WithContext(ctx)
	writers.SetLimit(32)
	// Each change has its own due time, so a late one does not lower the rate.
	interval := time.Second / time.Duration(b.ChurnRate)
	for due := time.Duration(0); due < b.Churn && writing.Err() == nil; due += interval {
		sleep(writing, time.Until(began.Add(due)))
		c := w.newChange(endpointChange)
		writers.Go(func() error { return c.write(writing) })
		if result.Changes++; result.Changes%b.ChurnRate == 0 {
			before := procs
			if procs = in.processes(); procs.reloadedSince(before) {
				result.Reloads++
			}
			now, _ := memory(procs.controller)
			result.MemoryMiB = append(result.MemoryMiB, now)
		}
	}
	err := writers.Wait()
	result.Seconds = time.Since(began).Seconds()
	result.Cores = (first.cpu() - cpuBefore).Seconds() / result.Seconds
	if err == nil {
		// A controller that had stopped applying changes would fail no request either.
		c, client := w.newChange(endpointChange), harness.NewClient(false)
		var took time.Duration
		took, err = timeChange(ctx, c, func(ctx context.Context) error { return awaitAnswer(ctx, client, in, c.host, c.address) })
		result.CatchUpMs = ms(took)
	}
	result.Tally = traffic.Stop()
	return result, err
}

// drift returns the median memory in the second and in the last fifth of the run. The first is warm-up.
func (c *churnResult) drift() (early, late float64) {
	n := len(c.MemoryMiB)
	fifth := max(1, n/5)
	return median(c.MemoryMiB[n/5 : min(n, n/5+fifth)]), median(c.MemoryMiB[max(0, n-fifth):])
}
