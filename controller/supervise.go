package controller

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/platen-ingress/platen/controller/internal/events"
	"github.com/platen-ingress/platen/controller/internal/source"
	"github.com/platen-ingress/platen/internal/api"
	"github.com/platen-ingress/platen/internal/task"
	"github.com/platen-ingress/platen/merge"
)

const (
	// A reload waits for a burst of writes, such as a Helm upgrade, to end.
	reloadQuiet   = 300 * time.Millisecond
	reloadMaxWait = 3 * time.Second
	// Discovery may still list a resource for a moment after its CRD has gone.
	discoveryLag = 2 * time.Second

	firstRetry = time.Second
	lastRetry  = 30 * time.Second
)

// A cue is everything whose change calls for a new iteration.
type cue struct {
	config     string
	crdChanges int64
	haproxy    string // the version of the fleet's oldest pod
}

// A supervisor decides when to attempt a new iteration. There is one attempt at a time.
type supervisor struct {
	*controller
	cue      cue
	due      <-chan time.Time
	latestBy time.Time // how long a burst may put the attempt off
	backoff  time.Duration
	recheck  bool // a CRD has changed, so the attempt is to be made twice

	stopAttempt func()
	verdicts    chan judgement // of the attempt under way
	last        judgement
}

// supervise keeps the newest good configuration running until ctx ends.
func (c *controller) supervise(ctx context.Context) {
	s := &supervisor{controller: c, stopAttempt: func() {}}
	defer func() { s.stopAttempt() }()

	versions := make(chan struct{}, 1)
	pods := events.Subscribe[events.FleetEvent](c.bus, "supervisor", events.Latest)
	defer task.Start(ctx, func(ctx context.Context) {
		pods.Each(ctx, func(events.FleetEvent) {
			if it := c.running.Load(); it != nil && it.outdated() {
				select {
				case versions <- struct{}{}:
				default:
				}
			}
		})
	})()
	// A list that fails changes nothing, but has to be reported.
	loading := time.NewTicker(time.Second)
	defer loading.Stop()

	for {
		select {
		case <-ctx.Done():
			return
		case <-c.source.Changed():
			s.look()
		case <-versions:
			s.look()
		case <-loading.C:
			if s.look(); s.cue != (cue{}) {
				loading.Stop()
			}
		case <-s.due:
			s.begin(ctx)
		case j := <-s.verdicts:
			s.conclude(ctx, j)
		}
	}
}

// look schedules an attempt if there is something new.
func (s *supervisor) look() {
	set, err := s.source.Current()
	if err != nil {
		if s.health.noteProblem(err) && !errors.Is(err, source.ErrLoading) {
			s.log.Warn("No configuration to load", "reason", err, "serving", s.running.Load() != nil)
		}
		return
	}
	next := cue{config: set.Version, crdChanges: set.CRDChanges, haproxy: s.cue.haproxy}
	if it := s.running.Load(); it != nil && it.outdated() {
		next.haproxy = it.fleetVersion().String()
	}
	if next == s.cue {
		return
	}
	first := s.cue == cue{}
	s.recheck = s.recheck || !first && next.crdChanges != s.cue.crdChanges
	s.cue, s.backoff = next, 0
	if first {
		s.due = time.After(0)
		return
	}
	if s.latestBy.IsZero() {
		s.latestBy = time.Now().Add(reloadMaxWait)
	}
	s.due = time.After(min(reloadQuiet, time.Until(s.latestBy)))
}

// begin starts an attempt on the live state, in place of any that is under way.
func (s *supervisor) begin(ctx context.Context) {
	s.stopAttempt()
	s.due, s.latestBy, s.verdicts = nil, time.Time{}, nil
	set, err := s.source.Current()
	if err != nil {
		s.health.endAttempt(err, true)
		return
	}
	s.health.beginAttempt()
	verdicts, last := make(chan judgement, 1), s.last
	s.verdicts = verdicts
	s.stopAttempt = task.Start(ctx, func(ctx context.Context) { verdicts <- s.attempt(ctx, set, last) })
}

// conclude makes a verdict known, and plans the next attempt if one may go better.
func (s *supervisor) conclude(ctx context.Context, j judgement) {
	if ctx.Err() != nil {
		return
	}
	repeated := s.last.Err != nil && j.Err != nil && s.last.Err.Error() == j.Err.Error()
	s.last, s.verdicts = j, nil
	serving := s.running.Load() != nil
	inconclusive := j.Reason == api.ReasonValidationInconclusive
	if j.Err != nil && !inconclusive && !serving {
		j.Reason, j.final = api.ReasonLoadGateFailed, false
		s.last.final = false
	}
	s.source.Judge(j.Verdict)
	s.health.endAttempt(j.Err, !inconclusive)
	s.metrics.SetConfigReason(j.Reason)
	if j.Err != nil && !repeated {
		level := slog.LevelError
		if serving && errors.Is(j.Err, merge.ErrLibraryUnavailable) { // every upgrade passes through this
			level = slog.LevelWarn
		}
		s.log.Log(ctx, level, "Configuration not loaded", "reason", j.Reason, "generation", j.Set.Metadata.Generation,
			"serving_previous", serving, "errors", source.Faults(j.Err))
	}
	if !serving {
		s.reportUnled(ctx, j.Set)
	}

	switch {
	case s.due != nil: // something newer is waiting
	case s.recheck:
		s.due, s.recheck = time.After(discoveryLag), false
	case j.Err != nil && !j.final:
		s.backoff = min(max(2*s.backoff, firstRetry), lastRetry)
		s.due = time.After(s.backoff)
	}
}

// reportUnled writes the verdict of a replica that has nothing to run, and so
// stays out of the election, unless there is a leader to speak for all.
func (s *supervisor) reportUnled(ctx context.Context, set *source.Set) {
	var leader string
	var err error
	if settings := set.LeaderElection(); settings.IsEnabled() {
		leader, err = s.client.Leader(ctx, s.opts.Namespace, settings.LeaseName)
	}
	if err == nil && (leader == "" || leader == s.opts.Identity) {
		err = s.source.WriteStatus(ctx)
	}
	if err != nil && ctx.Err() == nil {
		s.log.Warn("Config status not written", "error", err)
	}
}
