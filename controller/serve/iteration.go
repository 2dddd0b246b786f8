package serve

import (
	"context"
	"reflect"
	"slices"

	"github.com/platen-ingress/platen/controller/internal/pipeline"
	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/internal/input"
	"github.com/platen-ingress/platen/internal/task"
	"github.com/platen-ingress/platen/merge"
)

// An iteration is the life of one configuration. The methods of nil do nothing.
type iteration struct {
	resolution *merge.Resolution
	pipeline   *pipeline.Pipeline
	end        func()
	endTerm    func() // nil unless it has HAProxy
}

// begin starts a pipeline for c, which renders but does not deploy yet.
func (s *server) begin(ctx context.Context, c *candidate) (*iteration, error) {
	cfg := pipeline.Config{
		Spec: c.Spec, Renderer: c.renderer, BaseDir: s.opts.StateDir,
		ExtraContext: s.extraContext(c.Spec),
		Binary:       s.opts.HAProxy, BinaryVersion: s.version, Bus: s.bus, Logger: s.log.Logger, Secrets: s.log.Secrets,
	}
	if s.running != nil {
		// A bad object that was saved with the configuration must be held by now, or
		// the configuration would get the blame.
		s.running.pipeline.Settle(ctx)
		cfg.Previous = s.running.pipeline
	}
	p, err := pipeline.New(cfg)
	if err != nil {
		return nil, err
	}
	if s.running == nil {
		// What an earlier run left in the state folder is what templates see as current.
		if left, err := s.haproxy.Bundle(ctx); err == nil && left.Config.Len() > 0 {
			p.Adopt(left)
		}
	}
	it := &iteration{resolution: c.Resolution, pipeline: p, end: task.Start(ctx, p.Run)}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.loading = it
	it.feed(s.inputs)
	return it, nil
}

func (s *server) extraContext(spec *merge.Spec) map[string]any {
	ours := map[string]any{
		"binds":             map[string]any{"http": s.opts.HTTP, "https": s.opts.HTTPS, "status": "unix@" + s.statusSocket},
		"allowLocalTargets": true, // without a cluster, that is where the backends are
	}
	theirs := spec.TemplatingSettings.ExtraContext
	if certificate, _ := theirs["defaultCertificate"].(map[string]any); certificate["seed"] == nil || certificate["seed"] == "" {
		ours["defaultCertificate"] = map[string]any{"seed": s.seed}
	}
	return merge.LayerContext(theirs, ours)
}

// feed passes on the stores. While a newer configuration is on its way, or has
// been refused, it passes those that the two watch alike.
func (it *iteration) feed(in *input.Inputs) {
	if it == nil {
		return
	}
	stores := make(map[string]pipeline.Store, len(in.Stores))
	for alias, snapshot := range in.Stores {
		if in.Resolution == it.resolution || suits(alias, in.Spec, it.resolution.Spec) {
			stores[alias] = pipeline.Store{Snapshot: snapshot}
		}
	}
	it.pipeline.Update(stores)
}

// suits reports whether a store made for one spec holds what another's would.
// Fields that only the other ignores do no harm.
func suits(alias string, madeFor, other *merge.Spec) bool {
	a, b := madeFor.WatchedResources[alias], other.WatchedResources[alias]
	have, want := madeFor.StoreOptions(alias), other.StoreOptions(alias)
	lacks := slices.ContainsFunc(have.IgnoreFields, func(path string) bool { return !slices.Contains(want.IgnoreFields, path) })
	have.IgnoreFields = want.IgnoreFields
	return !lacks && a.APIVersion == b.APIVersion && a.Resources == b.Resources && reflect.DeepEqual(have, want)
}

// lead gives HAProxy to it, as a fleet of one that is paced by its settings.
func (s *server) lead(ctx context.Context, it *iteration) {
	it.endTerm = task.Start(ctx, func(ctx context.Context) {
		fleet := dataplane.NewFleet(pipeline.FleetOptions(it.resolution.Spec, s.bus))
		defer fleet.Close()
		fleet.Add("local", borrowed{s.haproxy})
		it.pipeline.Lead(ctx, fleet, 1)
	})
}

// A borrowed transport outlives the fleet that uses it.
type borrowed struct{ dataplane.Transport }

func (borrowed) Close() error { return nil }

func (it *iteration) resign() {
	if it != nil && it.endTerm != nil {
		it.endTerm()
		it.endTerm = nil
	}
}

func (it *iteration) stop() {
	if it != nil {
		it.resign()
		it.end()
	}
}
