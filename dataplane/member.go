package dataplane

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/platen-ingress/platen/capabilities"
)

const (
	// slowAfter is when an attempt gives up its place to other pods.
	slowAfter = time.Second

	firstRetry = 100 * time.Millisecond
	// A pod that cannot be reached may be about to start; one that refused a
	// bundle will most likely refuse it again.
	lastRetry        = 5 * time.Second
	lastRefusalRetry = 30 * time.Second
)

// A member is one pod of a fleet, with the goroutine that serves it.
type member struct {
	fleet     *Fleet
	transport Transport
	cancel    context.CancelFunc
	wake      chan struct{}

	// The rest is guarded by fleet.mu. Deployments are compared by identity.
	target   *Deployment // what the pod should serve
	running  *Deployment // what it is known to serve
	loaded   *Deployment // what it was last reloaded with
	reported *Deployment // the subject of the last call of OnStatus
	status   PodStatus
}

func (m *member) snapshot() PodStatus {
	status := m.status
	status.Converged = m.running != nil && m.running == m.fleet.newest
	return status
}

func (m *member) run(ctx context.Context) {
	defer m.transport.Close()
	f := m.fleet
	var (
		tried    *Deployment
		status   PodStatus
		retry    <-chan time.Time // nil unless an attempt is owed
		due      = true
		verify   bool
		interval = f.options.DriftInterval
		drift    <-chan time.Time
	)
	if interval > 0 {
		// Pods that joined together should not all be checked together.
		drift = time.After(interval - rand.N(interval/4+1))
	}
	for ctx.Err() == nil {
		f.mu.Lock()
		target := m.target
		f.mu.Unlock()
		// An unreachable pod waits out its backoff; any other gets news at once.
		news := target != nil && target != tried && (status.Err == nil || tried == nil || isRefusal(status.Err))
		if news || due && (target != nil || status.Version.IsZero()) {
			tried, status = m.attempt(ctx, status, verify)
			due, retry = false, nil
			verify = verify && status.Err != nil && !isRefusal(status.Err)
			if delay, ok := retryDelay(status); ok {
				retry = time.After(delay)
			}
			continue
		}
		select {
		case <-ctx.Done():
		case <-m.wake:
		case <-retry:
			due = true
		case <-drift:
			due, verify, drift = true, true, time.After(interval)
		}
	}
}

func isRefusal(err error) bool {
	_, refused := errors.AsType[*ValidationError](err)
	return refused
}

func retryDelay(status PodStatus) (time.Duration, bool) {
	doublings := min(max(status.ConsecutiveErrors-1, 0), 10)
	switch {
	case isRefusal(status.Err):
		return min(10*firstRetry<<doublings, lastRefusalRetry), true
	case status.Err != nil:
		return min(firstRetry<<doublings, lastRetry), true
	default:
		return status.Result.RetryAfter, status.Result.Mode == ModeScheduled
	}
}

// attempt applies the pod's target once and reports the outcome.
func (m *member) attempt(ctx context.Context, status PodStatus, verify bool) (*Deployment, PodStatus) {
	f := m.fleet
	lane := f.healthy
	if status.Err != nil {
		lane = f.failing
	}
	select {
	case lane <- struct{}{}:
	case <-ctx.Done():
		return nil, status
	}
	leave := sync.OnceFunc(func() { <-lane })
	slow := time.AfterFunc(slowAfter, leave)

	f.mu.Lock()
	target := m.target // it may have moved on while we queued
	f.mu.Unlock()
	started := time.Now()
	status.Version, status.Result, status.Err = m.apply(ctx, status, target, verify)
	status.Duration = time.Since(started)
	slow.Stop()
	leave()
	if ctx.Err() != nil {
		return target, status
	}

	f.mu.Lock()
	m.record(status, target)
	status = m.snapshot()
	f.mu.Unlock()
	if f.options.OnStatus != nil {
		f.options.OnStatus(status)
	}
	f.mu.Lock()
	m.reported = target
	f.broadcast()
	f.mu.Unlock()
	return target, status
}

func (m *member) apply(ctx context.Context, last PodStatus, target *Deployment, verify bool) (capabilities.Version, Result, error) {
	options := m.fleet.options
	away, timeout := last.Err != nil && !isRefusal(last.Err), options.Timeout
	if !away && options.FirstTimeout > 0 {
		timeout = min(timeout, options.FirstTimeout)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	version := last.Version
	// A pod that was away may have come back with another HAProxy.
	if version.IsZero() || verify || away {
		var err error
		if version, err = m.transport.Version(ctx); err != nil {
			return last.Version, Result{}, fmt.Errorf("asking for the HAProxy version: %w", err)
		}
	}
	if target == nil {
		return version, Result{}, nil
	}
	result, err := m.transport.Apply(ctx, Request{
		Deployment: *target, ReloadInterval: options.ReloadInterval, ReloadTimeout: options.ReloadTimeout, Verify: verify,
	})
	return version, result, err
}

func (m *member) record(status PodStatus, target *Deployment) {
	status.Name, status.Attempted = m.status.Name, ""
	if target != nil {
		status.Attempted = target.ID
	}
	if status.Err != nil {
		status.ConsecutiveErrors++
		if !isRefusal(status.Err) {
			m.running = nil
		}
		m.status = status
		return
	}
	status.ConsecutiveErrors = 0
	if target != nil {
		status.Applied, m.running = *target, nil
		if status.Result.Mode != ModeScheduled {
			status.Running, m.running = *target, target
		}
		if status.Result.Mode == ModeReload {
			m.loaded = target
		} else if m.loaded != target {
			m.loaded = nil // so that an old bundle can be freed
		}
	}
	m.status = status
}
