package controller

import (
	"context"
	"errors"
	"time"

	"github.com/platen-ingress/platen/controller/internal/events"
	"github.com/platen-ingress/platen/controller/internal/publish"
	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/internal/kube"
	"github.com/platen-ingress/platen/internal/task"
	"github.com/platen-ingress/platen/merge"
)

// finishTimeout bounds the last deployment of a leader that is stopping, so
// that the Lease is released within a pod's usual 30 s of grace.
const finishTimeout = 15 * time.Second

// An election is this replica's campaign for one Lease.
type election struct {
	lease   string        // empty if the election is turned off
	elector *kube.Elector // nil likewise
	stop    func()
}

// elect joins the election, or adjusts to its new settings. The term goes on
// unless the Lease is another one.
func (c *controller) elect(ctx context.Context, settings merge.LeaderElection) {
	e := new(election)
	if settings.IsEnabled() {
		e.lease = settings.LeaseName
	}
	timing := kube.Timing{
		LeaseDuration: settings.LeaseDuration.Value(), RenewDeadline: settings.RenewDeadline.Value(), RetryPeriod: settings.RetryPeriod.Value(),
	}
	if old := c.election; old != nil {
		if old.lease == e.lease {
			if old.elector != nil {
				old.elector.SetTiming(timing)
			}
			return
		}
		old.stop()
	}
	c.election = e
	if e.lease == "" {
		// The edit that turned the election off came after the last term began.
		e.stop = task.Start(ctx, func(ctx context.Context) { c.lead(ctx, c.source.Revision, true) })
		return
	}
	e.elector = kube.NewElector(c.client, c.opts.Namespace, e.lease, c.opts.Identity, timing, c.log.Logger)
	e.stop = task.Start(ctx, func(ctx context.Context) {
		last := int64(-1)
		e.elector.Run(ctx, func(term context.Context) {
			handovers := e.elector.Handovers()
			c.lead(term, e.elector.Epoch, handovers != last)
			last = handovers
		})
	})
}

// lead deploys and publishes for one term, which may span several iterations.
// If somebody else may have led before, it starts from what they published.
func (c *controller) lead(term context.Context, epoch func() int64, succeeding bool) {
	leader := publish.NewLeader(c.client, c.bus, c.opts.Identity, func() *publish.Setting { return &c.running.Load().Setting }, c.log)
	c.health.leading.Store(true)
	c.bus.Publish(events.Leadership{Leading: true})
	defer c.bus.Publish(events.Leadership{Leading: false})
	defer c.health.leading.Store(false)
	defer task.Start(term, leader.Run, c.source.Report)()

	it := c.running.Load()
	if succeeding {
		if err := c.adoptPublished(term, it); err != nil && term.Err() == nil {
			c.log.Warn("Leading with this replica's own files", "error", err)
		}
	}
	for term.Err() == nil {
		it = c.running.Load()
		c.deployUntilFenced(term, it, epoch)
	}
	defer it.fleet.Hold()
	if !errors.Is(context.Cause(term), kube.ErrLeaseLost) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(term), finishTimeout)
		defer cancel()
		if err := it.fleet.Wait(ctx); err != nil {
			c.log.Warn("The last deployment is left to the next leader", "error", err)
		}
	}
}

// deployUntilFenced returns early if a pod has heard of a later epoch, and there
// is a later one to be had. That happens when the Lease is renamed, and another
// replica leads under the old name for a moment. A former leader has none.
func (c *controller) deployUntilFenced(term context.Context, it *iteration, epoch func() int64) {
	ctx, cancel := context.WithCancel(term)
	defer cancel()
	used := epoch()
	attempts := events.Subscribe[events.PodApplied](c.bus, "fence", events.Lossy)
	defer task.Start(ctx, func(ctx context.Context) {
		attempts.Each(ctx, func(e events.PodApplied) {
			if errors.Is(e.Err, dataplane.ErrFenced) && epoch() > used {
				cancel()
			}
		})
	})()
	it.pipeline.Lead(ctx, it.fleet.Fleet, used)
}
