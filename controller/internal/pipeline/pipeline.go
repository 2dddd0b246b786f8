// Package pipeline takes store snapshots to running HAProxies, for the
// controller and for `platen serve` alike. It knows no Kubernetes client.
//
// One goroutine owns all decisions. It renders each change incrementally, and
// what the output differs in settles the change's path:
//
//	servers alone     dispatched at once
//	runtime commands  dispatched at once, and checked by the paced gate
//	a reload          put on trial: dispatched once `haproxy -c` has passed
//	a fault           put on trial: the offending objects are found and held
//
// Trials run in the background, and changes to servers overtake them. Every
// replica does all of this, so that each knows which revision of an object is in
// force; only one that leads has a fleet to dispatch to.
package pipeline

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"path"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/platen-ingress/platen/capabilities"
	"github.com/platen-ingress/platen/controller/internal/events"
	"github.com/platen-ingress/platen/controller/internal/validator"
	"github.com/platen-ingress/platen/httpfetch"
	"github.com/platen-ingress/platen/internal/shown"
	"github.com/platen-ingress/platen/merge"
	"github.com/platen-ingress/platen/templating/render"
)

// settleTimeout is for inputs that never stop changing.
const settleTimeout = 30 * time.Second

var errStopped = errors.New("the pipeline has stopped")

// Config is what a pipeline is made from. A change to any of it needs a new one.
type Config struct {
	// Spec is assembled and resolved, and Renderer is compiled from it.
	Spec     *merge.Spec
	Renderer *render.Renderer
	// BaseDir replaces the folder of the spec's configFile, if set.
	BaseDir string
	// ExtraContext replaces the spec's, if set.
	ExtraContext map[string]any

	// Version is that of the fleet; the default is BinaryVersion.
	Version capabilities.Version
	// Binary is the HAProxy that runs the checks.
	Binary        string
	BinaryVersion capabilities.Version

	Bus    *events.Bus
	Logger *slog.Logger
	// Secrets learns what the renders read of Secrets, and masks it in errors and warnings.
	Secrets *shown.Secrets

	// Previous is the pipeline that this one is to replace. The revisions that it
	// has accepted carry over, and if they fail here the configuration is at
	// fault rather than they.
	Previous *Pipeline
}

// A Pipeline serves one configuration. Its methods are safe for concurrent use.
type Pipeline struct {
	cfg          Config
	capabilities capabilities.Set
	validators   *validator.Set
	content      *httpfetch.Store
	checker      *checker
	session      atomic.Pointer[render.Session]
	admissions   chan struct{} // semaphore
	idPrefix     string        // keeps deployment IDs apart from other pipelines'

	state atomic.Pointer[state]
	calls chan func(*loop) // run by the loop
	wake  chan struct{}
	done  chan struct{}

	mu       sync.Mutex
	latest   inputs    // as Update last gave them
	firstNew time.Time // of the oldest update that the loop has not taken
	offered  *revision // by Adopt, until the loop takes it
}

// New returns a pipeline that does nothing until it is run and updated.
func New(cfg Config) (*Pipeline, error) {
	if cfg.Spec == nil || cfg.Renderer == nil || cfg.Bus == nil {
		return nil, errors.New("a pipeline needs a spec, a renderer and a bus")
	}
	cfg.Version = cmp.Or(cfg.Version, cfg.BinaryVersion)
	cfg.BaseDir = cmp.Or(cfg.BaseDir, path.Dir(cfg.Spec.Dataplane.ConfigFile))
	cfg.Logger = cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler))
	cfg.Secrets.Exempt(cfg.Spec)
	first := &state{changed: make(chan struct{})}
	if cfg.Previous != nil {
		first.legacy = cfg.Previous.bequeath(cfg.Spec)
		cfg.Previous = nil // or every pipeline would keep all its ancestors alive
	}
	p := &Pipeline{
		cfg:          cfg,
		capabilities: capabilities.For(cfg.Version),
		validators:   validator.New(cfg.Spec.Validators, path.Join(cfg.BaseDir, path.Base(cfg.Spec.Dataplane.ConfigFile))),
		content:      httpfetch.New(httpfetch.Options{Logger: cfg.Logger}),
		checker:      newChecker(cfg),
		admissions:   make(chan struct{}, max(1, runtime.GOMAXPROCS(0)/2)),
		idPrefix:     rand.Text()[:8],
		calls:        make(chan func(*loop)),
		wake:         make(chan struct{}, 1),
		done:         make(chan struct{}),
	}
	p.session.Store(cfg.Renderer.NewSession())
	p.state.Store(first)
	return p, nil
}

// Update gives the newest content of some stores, by alias, and does not block.
// The first call starts the work, so it must hold every store, fully synced.
func (p *Pipeline) Update(stores map[string]Store) {
	p.mu.Lock()
	latest := make(inputs, max(len(p.latest), len(stores)))
	maps.Copy(latest, p.latest)
	for alias, s := range stores {
		if latest[alias].snapshot != s.Snapshot {
			latest[alias] = source{view: s.View}.at(s.Snapshot)
		}
	}
	p.latest = latest
	if p.firstNew.IsZero() {
		p.firstNew = time.Now()
	}
	p.mu.Unlock()
	p.nudge()
}

func (p *Pipeline) nudge() {
	select {
	case p.wake <- struct{}{}:
	default:
	}
}

// Run does the work until ctx ends, and returns when all of it has stopped. It
// may be called once.
func (p *Pipeline) Run(ctx context.Context) {
	defer p.validators.Close()
	defer p.content.Close()
	l := newLoop(ctx, p)
	defer l.background.Wait()
	defer close(p.done)
	l.run()
}

// Warm waits until there is a valid output. It fails if no set of the inputs
// gives one; the pipeline goes on trying with each update all the same.
func (p *Pipeline) Warm(ctx context.Context) error {
	for {
		s := p.state.Load()
		if s.current != nil {
			return nil
		}
		if isRefusal(s.failure) {
			return s.failure
		}
		if err := p.await(ctx, s); err != nil {
			return errors.Join(err, s.failure)
		}
	}
}

// Settle waits, for a while at most, until every update so far has its verdict.
func (p *Pipeline) Settle(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, settleTimeout)
	defer cancel()
	p.call((*loop).takeUpdates)
	p.call(func(*loop) {}) // by now the state tells of those updates
	for s := p.state.Load(); s.busy && p.await(ctx, s) == nil; {
		s = p.state.Load()
	}
}

// Failure says why changes are not coming into force, or is nil.
func (p *Pipeline) Failure() error { return p.state.Load().failure }

// DeploymentFailure says why a pod lacks the newest output, or is nil.
func (p *Pipeline) DeploymentFailure() error {
	message := p.state.Load().progress().Deployment.Error
	if message == "" {
		return nil
	}
	return errors.New(p.cfg.Secrets.Mask(message))
}

// Health reports the validators that cannot be reached. A failed render is not
// ill health, since a restart would not mend it: see [Pipeline.Failure].
func (p *Pipeline) Health(ctx context.Context) error { return p.validators.Ping(ctx) }

// await waits until s is no longer the newest state.
func (p *Pipeline) await(ctx context.Context, s *state) error {
	select {
	case <-s.changed:
		return nil
	case <-p.done:
		return errStopped
	case <-ctx.Done():
		return fmt.Errorf("waiting for the pipeline: %w", context.Cause(ctx))
	}
}

// call has the loop run f, unless the pipeline stops first.
func (p *Pipeline) call(f func(*loop)) {
	select {
	case p.calls <- f:
	case <-p.done:
	}
}
