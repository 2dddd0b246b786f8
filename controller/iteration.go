package controller

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/platen-ingress/platen/capabilities"
	"github.com/platen-ingress/platen/controller/internal/loadgate"
	"github.com/platen-ingress/platen/controller/internal/pipeline"
	"github.com/platen-ingress/platen/controller/internal/publish"
	"github.com/platen-ingress/platen/controller/internal/source"
	"github.com/platen-ingress/platen/controller/internal/watches"
	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/internal/api"
	"github.com/platen-ingress/platen/internal/task"
	"github.com/platen-ingress/platen/templating/render"
)

const (
	// gateTimeout bounds the load gate, and syncTimeout the first lists.
	gateTimeout = 4 * time.Minute
	syncTimeout = 4 * time.Minute
	// warmTimeout is how long a successor may warm up before it takes over regardless.
	warmTimeout = 30 * time.Second
)

// An iteration runs one effective configuration. Once it runs, its fields do not change.
type iteration struct {
	publish.Setting
	effective *watches.Effective
	renderer  *render.Renderer
	version   capabilities.Version // that it renders for
	stores    *watches.Set
	fleet     *fleet
	pipeline  *pipeline.Pipeline
	stops     []func()
}

// close stops whatever the iteration does not share with kept, which may be nil.
func (it *iteration) close(kept *iteration) {
	for i := len(it.stops) - 1; i >= 0; i-- {
		it.stops[i]()
	}
	if it.fleet != nil && (kept == nil || kept.fleet != it.fleet) {
		it.fleet.close()
	}
	it.stores.Close()
}

// fleetVersion is the version to render for: that of the oldest pod, if one has answered.
func (it *iteration) fleetVersion() capabilities.Version {
	if lowest, ok := it.fleet.Version(); ok {
		return lowest
	}
	return it.version
}

// outdated reports whether the fleet can do more, or less, than the templates are told.
func (it *iteration) outdated() bool {
	lowest := it.fleetVersion()
	return lowest != it.version &&
		(lowest.Series() != it.version.Series() || !maps.Equal(capabilities.For(lowest), capabilities.For(it.version)))
}

// A judgement is the result of an attempt.
type judgement struct {
	source.Verdict
	effective *watches.Effective // that was refused, if it came so far
	final     bool               // the same input would be refused again
}

// attempt tries to make a set the running configuration. Unless it succeeds,
// it leaves the running one as it was.
func (c *controller) attempt(ctx context.Context, set *source.Set, last judgement) judgement {
	j := judgement{Verdict: source.Verdict{Set: set, Reason: api.ReasonConfigInvalid}, final: true}
	config, overrides, err := set.Assemble()
	if err != nil {
		j.Err = err
		return j
	}
	if j.effective, err = watches.Resolve(ctx, c.cluster, &config.Spec); err != nil {
		j.final = false // an aggregated API can come without any CRD changing
		return j.failed(err)
	}
	if last.final && last.Err != nil && last.effective.Equal(j.effective) {
		j.Reason, j.Err = last.Reason, last.Err
		return j
	}

	old := c.running.Load()
	owner := publish.Owner{Namespace: set.Metadata.Namespace, Name: set.Metadata.Name, UID: set.Metadata.UID}
	if old == nil || old.Owner != owner || old.outdated() || !old.effective.Equal(j.effective) {
		next, err := c.prepare(ctx, owner, j.effective, old)
		if err != nil {
			return j.failed(err)
		}
		c.activate(ctx, next, old)
		for _, o := range overrides {
			c.log.Info("The config overrides a library", "field", o.Field, "library", o.Library)
		}
		for _, fault := range j.effective.CheckPaths(config.Origin) {
			c.log.Warn("A watch stays empty", "cause", fault)
		}
		c.log.Info("Configuration loaded", "generation", set.Metadata.Generation, "watches", len(j.effective.Resources),
			"dropped_watches", j.effective.DroppedWatches, "haproxy", next.version)
	}
	return judgement{Verdict: source.Verdict{Set: set, Reason: api.ReasonValidationSucceeded}}
}

// errLiveObjects marks a configuration that passed its tests but fails on the cluster's objects.
var errLiveObjects = errors.New("with the cluster's objects")

func (j judgement) failed(err error) judgement {
	j.Err = err
	_, unavailable := errors.AsType[*watches.UnavailableError](err)
	switch {
	case unavailable || errors.Is(err, loadgate.ErrInconclusive):
		j.Reason, j.final = api.ReasonValidationInconclusive, false
	case errors.Is(err, errLiveObjects):
		j.final = false // they change
		if _, refused := errors.AsType[*dataplane.ValidationError](err); refused {
			j.Reason = api.ReasonHAProxyValidationFailed
		}
	}
	return j
}

// prepare returns an iteration that has passed the load gate and is warm.
func (c *controller) prepare(ctx context.Context, owner publish.Owner, effective *watches.Effective, old *iteration) (_ *iteration, err error) {
	it := &iteration{effective: effective, version: c.binaryVersion}
	// The stores fill while the gate runs.
	if it.stores, err = c.stores.Open(ctx, effective, owner.Namespace); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			it.close(old)
		}
	}()
	if old != nil && old.effective.Equal(effective) {
		it.renderer = old.renderer
	} else if it.renderer, err = c.check(ctx, effective); err != nil {
		return nil, err
	}
	syncing, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	if err := it.stores.Wait(syncing); err != nil {
		return nil, err
	}

	it.fleet = c.fleetFor(ctx, it, old)
	if old != nil {
		it.version = old.version
	}
	it.version = it.fleetVersion()
	it.Setting = publish.Setting{Owner: owner, Spec: effective.Spec, Kinds: map[string]publish.Kind{}, Pods: it.fleet.pods}
	for alias, r := range effective.Resources {
		it.Kinds[alias] = publish.Kind{APIVersion: r.APIVersion, Kind: r.Kind}
	}
	return it, c.warm(ctx, it, old)
}

func (c *controller) check(ctx context.Context, effective *watches.Effective) (*render.Renderer, error) {
	ctx, cancel := context.WithTimeout(ctx, gateTimeout)
	defer cancel()
	return c.gate.Check(ctx, loadgate.Candidate{
		Spec: effective.Spec, Schemas: effective.Schemas, Binary: c.opts.HAProxy,
	})
}

// warm starts the iteration's pipeline, and waits for its first output.
func (c *controller) warm(ctx context.Context, it, old *iteration) (err error) {
	cfg := pipeline.Config{
		Spec: it.Spec, Renderer: it.renderer, Version: it.version,
		Binary: c.opts.HAProxy, BinaryVersion: c.binaryVersion, Bus: c.bus, Logger: c.log.Logger, Secrets: c.log.Secrets,
	}
	if old != nil {
		cfg.Previous = old.pipeline
	}
	if it.pipeline, err = pipeline.New(cfg); err != nil {
		return err
	}
	it.stops = append(it.stops, task.Start(context.WithoutCancel(ctx), it.pipeline.Run))
	if old == nil {
		if err := c.adoptPublished(ctx, it); err != nil {
			return &watches.UnavailableError{Err: err}
		}
	}
	it.stops = append(it.stops, it.stores.Feed(it.pipeline))

	warming, cancel := context.WithTimeout(ctx, warmTimeout)
	defer cancel()
	switch err := it.pipeline.Warm(warming); {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err == nil:
	case warming.Err() == nil && old != nil && old.pipeline.Failure() == nil:
		return fmt.Errorf("%w: %w", errLiveObjects, err)
	default: // nothing better is running, or there is no verdict yet
		c.log.Warn("The configuration has no output yet; HAProxy keeps what it has", "error", err)
	}
	return nil
}

// activate hands over from old, which may be nil, to next.
func (c *controller) activate(ctx context.Context, next, old *iteration) {
	_ = c.log.SetLevel(next.Spec.Logging.Level) // the level was checked with the rest of the config
	next.stops = append(next.stops, c.webhook.Install(next.pipeline),
		task.Start(context.WithoutCancel(ctx), func(ctx context.Context) { c.followPublished(ctx, next) }))
	c.running.Store(next)
	if old != nil {
		old.close(next) // a term goes on with the running iteration when its pipeline stops
	}
	c.elect(context.WithoutCancel(ctx), next.Spec.Controller.LeaderElection)
}
