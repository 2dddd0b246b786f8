package dataplane

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/platen-ingress/platen/capabilities"
)

// FleetOptions configure a [Fleet]. Every field may be left out.
type FleetOptions struct {
	// Concurrency bounds the applies in progress; the default is 16. One that
	// takes over a second stops counting, and pods whose last attempt failed
	// have as many places of their own, so neither holds up a healthy pod.
	Concurrency int
	// ReloadInterval is the least time between two reloads of one pod.
	ReloadInterval time.Duration
	// ReloadTimeout is as in [Request].
	ReloadTimeout time.Duration
	// DriftInterval is the time between drift checks of one pod; 0 means none.
	DriftInterval time.Duration
	// Timeout bounds one attempt on one pod; the default is two minutes.
	Timeout time.Duration
	// FirstTimeout, if set, also bounds an attempt on a pod that answered its
	// last one. So a connection that hangs is soon given up, while a pod that
	// is only slow has all of Timeout for the retry.
	FirstTimeout time.Duration
	// OnStatus is called after each attempt. Calls for one pod are in order,
	// and calls for different pods are concurrent. It may call any method of
	// the fleet but Wait and Close.
	OnStatus func(PodStatus)
}

// PodStatus is what is known of one pod after its latest attempt.
type PodStatus struct {
	Name string
	// Version is zero until the pod has answered.
	Version capabilities.Version
	// Attempted is the ID of the deployment that Result and Err are about.
	Attempted string
	// Applied is the last deployment that the pod accepted. Running is the last
	// that it serves in full, which lags while a reload waits.
	Applied, Running Deployment
	// Converged reports that the pod serves the newest deployment.
	Converged bool
	// Result has no mode if the attempt only asked for the version, or failed
	// to reach the pod.
	Result   Result
	Duration time.Duration
	// Err and ConsecutiveErrors are cleared by a success.
	Err               error
	ConsecutiveErrors int
}

// A Fleet keeps a changing set of pods on the newest deployment. Each pod goes
// at its own pace, skips deployments that it was too slow for, and is retried
// until it succeeds. A Fleet comes from [NewFleet], and is safe for concurrent use.
type Fleet struct {
	options FleetOptions
	// healthy and failing are semaphores.
	healthy, failing chan struct{}
	members          sync.WaitGroup

	mu     sync.Mutex
	pods   map[string]*member
	newest *Deployment // nil while nothing is to be deployed
	closed bool
	// changed is closed and replaced whenever a pod may have settled.
	changed chan struct{}
}

// NewFleet returns a fleet without pods. The caller must close it.
func NewFleet(options FleetOptions) *Fleet {
	if options.Concurrency <= 0 {
		options.Concurrency = 16
	}
	if options.Timeout <= 0 {
		options.Timeout = 2 * time.Minute
	}
	return &Fleet{
		options: options,
		healthy: make(chan struct{}, options.Concurrency),
		failing: make(chan struct{}, options.Concurrency),
		pods:    map[string]*member{},
		changed: make(chan struct{}),
	}
}

// Add puts a pod in the fleet, in place of any with that name. The fleet asks
// for its version, gives it the newest deployment, and in the end closes the
// transport.
func (f *Fleet) Add(name string, transport Transport) {
	if transport == nil {
		panic("dataplane: Fleet.Add with a nil Transport") // here, and not later in the pod's goroutine
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		_ = transport.Close() // nobody is left to tell
		return
	}
	f.remove(name)
	ctx, cancel := context.WithCancel(context.Background())
	m := &member{
		fleet: f, transport: transport, cancel: cancel, wake: make(chan struct{}, 1),
		target: f.newest, status: PodStatus{Name: name},
	}
	f.pods[name] = m
	f.members.Go(func() { m.run(ctx) })
}

// Remove takes a pod out of the fleet, and cancels any attempt on it.
func (f *Fleet) Remove(name string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.remove(name)
}

func (f *Fleet) remove(name string) {
	if m := f.pods[name]; m != nil {
		m.cancel()
		delete(f.pods, name)
		f.broadcast()
	}
}

// Deploy makes d the deployment that every pod should serve. It does not block.
func (f *Fleet) Deploy(d Deployment) { f.aim(&d, func(*member) bool { return true }) }

// Revert withdraws the deployment with the ID refused in favour of good. Pods
// that were reloaded with it keep it until the next Deploy, since their own
// HAProxy has accepted it.
func (f *Fleet) Revert(refused string, good Deployment) {
	f.aim(&good, func(m *member) bool { return m.loaded == nil || m.loaded != m.target || m.loaded.ID != refused })
}

// Hold stops deployments, retries and drift checks until the next Deploy.
// Attempts in progress finish. A leader calls it when its term ends.
func (f *Fleet) Hold() { f.aim(nil, func(*member) bool { return true }) }

func (f *Fleet) aim(d *Deployment, include func(*member) bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.newest = d
	for _, m := range f.pods {
		if include(m) {
			m.target = d
			select {
			case m.wake <- struct{}{}:
			default:
			}
		}
	}
	f.broadcast()
}

func (f *Fleet) broadcast() {
	close(f.changed)
	f.changed = make(chan struct{})
}

// Wait blocks until every pod either serves the newest deployment, after any
// reload that was waiting, or has failed its latest attempt at it. It returns
// the errors of those that failed.
func (f *Fleet) Wait(ctx context.Context) error {
	for {
		f.mu.Lock()
		changed, settled := f.changed, true
		var failures []error
		for name, m := range f.pods {
			if m.target == nil {
				continue
			}
			settled = settled && m.reported == m.target && m.status.Result.Mode != ModeScheduled
			if m.status.Err != nil {
				failures = append(failures, fmt.Errorf("pod %s: %w", name, m.status.Err))
			}
		}
		f.mu.Unlock()
		if settled {
			return errors.Join(failures...)
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// Status returns the state of every pod, sorted by name.
func (f *Fleet) Status() []PodStatus {
	f.mu.Lock()
	defer f.mu.Unlock()
	statuses := make([]PodStatus, 0, len(f.pods))
	for _, m := range f.pods {
		statuses = append(statuses, m.snapshot())
	}
	slices.SortFunc(statuses, func(a, b PodStatus) int { return strings.Compare(a.Name, b.Name) })
	return statuses
}

// Version returns the lowest version in the fleet, which is the one to render
// for. It reports false until a pod has answered.
func (f *Fleet) Version() (lowest capabilities.Version, ok bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, m := range f.pods {
		if v := m.status.Version; !v.IsZero() && (!ok || v.Compare(lowest) < 0) {
			lowest, ok = v, true
		}
	}
	return lowest, ok
}

// Close removes every pod, and waits until their transports are closed.
func (f *Fleet) Close() {
	f.mu.Lock()
	f.closed = true
	for name := range f.pods {
		f.remove(name)
	}
	f.mu.Unlock()
	f.members.Wait()
}
