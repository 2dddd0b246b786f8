package local

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/dataplane/internal/store"
)

const (
	watchInterval   = 500 * time.Millisecond
	maxRestoreDelay = 30 * time.Second

	// A flush waits flushRest times as long as the last one took, so that
	// flushing takes a small share of the time however large the files are.
	flushRest     = 20
	minFlushDelay = 200 * time.Millisecond
	maxFlushDelay = 10 * time.Second
)

// watch deletes retired servers, and brings an HAProxy that was restarted up
// to date without waiting for the next Apply.
func (p *Pod) watch(ctx context.Context) {
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	var retryAt, repairAt time.Time
	backoff := watchInterval
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if p.lock(ctx) != nil {
			return
		}
		if !p.identify(ctx) && !p.process.exited() && time.Now().After(repairAt) {
			repairAt = time.Now().Add(flushRest * p.revive(ctx))
		}
		switch {
		case !p.restarted || p.machine.Running == nil:
			backoff = watchInterval
		case time.Now().After(retryAt):
			if err := p.restore(ctx); err != nil && ctx.Err() == nil {
				p.options.Logger.Error("Cannot bring HAProxy back to its configuration", "error", err)
				backoff = min(2*backoff, maxRestoreDelay)
				retryAt = time.Now().Add(backoff)
			}
		}
		// The turn is given up between deletes, so that no change waits for many.
		for p.worker != nil && p.worker.Reap(ctx) {
			if p.unlock(); p.lock(ctx) != nil {
				return
			}
		}
		p.unlock()
	}
}

// revive mends what may keep HAProxy from starting or from answering. It
// returns how long the files took.
func (p *Pod) revive(ctx context.Context) time.Duration {
	started := time.Now()
	p.disk.Lock()
	defer p.disk.Unlock()
	err := p.repair() // the next apply reports it
	took := time.Since(started)
	if err != nil {
		return took
	}
	if err := p.process.mendSocket(ctx, p.master, p.options.ReloadTimeout); err != nil && ctx.Err() == nil {
		p.options.Logger.Error("Cannot make HAProxy bind its deleted socket again", "error", err)
	}
	return took
}

// restore loads the last bundle that was applied or, if that one only ever
// passed at runtime and fails the check, the last good files.
func (p *Pod) restore(ctx context.Context) error {
	p.options.Logger.Warn("Loading the configuration again", "reason", p.machine.Doubt)
	var result dataplane.Result
	err := p.machine.Reload(ctx, dataplane.Deployment{Bundle: p.machine.Running.Bundle}, &result)
	if refusal, ok := errors.AsType[*dataplane.ValidationError](err); ok && refusal.Phase == dataplane.PhaseCheck {
		p.disk.Lock()
		good := p.store.Bundle()
		p.disk.Unlock()
		err = p.machine.Reload(ctx, dataplane.Deployment{Bundle: good}, &result)
	}
	return err
}

func (p *Pod) flushPaced(ctx context.Context) {
	delay := minFlushDelay
	var retry <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-p.dirty:
		case <-retry:
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(delay):
		}
		started := time.Now()
		err := p.Flush(ctx)
		delay, retry = min(max(flushRest*time.Since(started), minFlushDelay), maxFlushDelay), nil
		if err != nil && ctx.Err() == nil {
			p.options.Logger.Warn("The files keep the last good configuration", "error", err)
			if _, refused := errors.AsType[*dataplane.ValidationError](err); !refused {
				retry = time.After(maxFlushDelay)
			}
		}
	}
}

// Flush brings the files up to date with the worker now, rather than in a
// moment. Changes that `haproxy -c` has not seen are checked first, and if it
// refuses them the files stay as they are. Applies go on meanwhile.
func (p *Pod) Flush(ctx context.Context) error {
	select {
	case p.flushing <- struct{}{}:
		defer func() { <-p.flushing }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if err := p.lock(ctx); err != nil {
		return err
	}
	running, ahead, reloads, worker := p.machine.Running, p.ahead, p.reloads, p.worker
	changes, unchecked := p.changes, p.changes > p.checkedUpTo
	p.unlock()
	if !ahead {
		return nil
	}
	if unchecked {
		if err := p.checker.Check(ctx, running.Bundle); err != nil {
			return err
		}
	}
	if err := p.write(running.Bundle, worker.ID, reloads); err != nil {
		return fmt.Errorf("writing the files: %w", err)
	}

	if err := p.lock(ctx); err != nil {
		return err
	}
	defer p.unlock()
	p.checkedUpTo = max(p.checkedUpTo, changes)
	if p.machine.Running != running {
		p.markDirty()
		return nil
	}
	if p.machine.Doubt != "" {
		return nil
	}
	p.ahead = false
	return p.store.SetAhead(false)
}

// write commits a bundle, unless a reload has since written a later one.
func (p *Pod) write(b bundle.Bundle, worker string, reloads int) error {
	p.disk.Lock()
	defer p.disk.Unlock()
	if p.reloads != reloads || p.store.Bundle().Equal(b) {
		return nil
	}
	change, err := p.store.Begin(b)
	if err != nil {
		return err
	}
	p.commit(change, worker)
	return nil
}

// commit cannot fail, since the worker has the change already. The caller holds disk.
func (p *Pod) commit(change *store.Change, worker string) {
	if err := change.Commit(worker); err != nil {
		p.options.Logger.Warn("Cannot record the files; a restart would cost a reload", "error", err)
	}
	p.generation.Store(p.store.Generation())
}

func (p *Pod) markDirty() {
	select {
	case p.dirty <- struct{}{}:
	default:
	}
}
