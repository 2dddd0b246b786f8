package main

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/platen-ingress/platen/e2e/harness"
)

// timeChange returns the time from just before a write until seen returns, which may be before the write has.
func timeChange(ctx context.Context, c change, seen func(context.Context) error) (took time.Duration, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	both, ctx := errgroup.WithContext(ctx)
	began := time.Now()
	both.Go(func() error { return c.write(ctx) })
	both.Go(func() error {
		err := seen(ctx)
		took = time.Since(began)
		return err
	})
	err = both.Wait()
	return took, err
}

// awaitAnswer asks until a request for host succeeds and, if address is set, reaches it. Between requests
// it pauses for 0.2 ms, or a fiftieth of the wait so far, so that asking neither blurs nor slows what is measured.
func awaitAnswer(ctx context.Context, client *harness.Client, in *instance, host, address string) error {
	var last error
	for began := time.Now(); ctx.Err() == nil; nap(max(200*time.Microsecond, time.Since(began)/50)) {
		reply, err := client.Ask(ctx, "http://"+in.address+"/", host)
		switch {
		case err == nil && (address == "" || reply.Address == address):
			return nil
		case err == nil:
			last = fmt.Errorf("%s answered, not %s", reply.Address, address)
		case ctx.Err() == nil:
			last = err
		}
	}
	return fmt.Errorf("%w; last: %w", ctx.Err(), last)
}

// measureChanges times one kind of change, each after a quiet spell.
func (b *bench) measureChanges(ctx context.Context, in *instance, next func() change) (*series, error) {
	client := harness.NewClient(true)
	defer client.Close()
	renderedBefore, err := in.renderTime(ctx)
	if err != nil {
		return nil, err
	}
	s := &series{}
	first := in.processes()
	cpuBefore, childBefore := first.cpu(), first.childCPU()
	var foreground time.Duration
	for range b.Samples {
		c, before := next(), in.processes()
		cpu := before.cpu()
		took, err := timeChange(ctx, c, func(ctx context.Context) error { return awaitAnswer(ctx, client, in, c.host, c.address) })
		if err != nil {
			return nil, err
		}
		foreground += before.cpu() - cpu
		s.add(took)
		sleep(ctx, b.Gap)
		if in.processes().reloadedSince(before) {
			s.Reloads++
			sleep(ctx, b.ReloadGap-b.Gap)
		}
	}
	each := time.Duration(b.Samples)
	s.CPUMs = ms(foreground / each)
	s.LaterCPUMs = ms((first.cpu() - cpuBefore - foreground) / each)
	s.CheckCPUMs = ms((first.childCPU() - childBefore) / each)
	rendered, err := in.renderTime(ctx)
	s.RenderMs = ms((rendered - renderedBefore) / each)
	return s, err
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

// nap is finer than Go's timers, which round up to a millisecond.
func nap(d time.Duration) { _ = unix.Nanosleep(new(unix.NsecToTimespec(int64(d))), nil) }
