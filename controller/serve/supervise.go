package serve

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/platen-ingress/platen/controller/internal/events"
	"github.com/platen-ingress/platen/controller/internal/loadgate"
	"github.com/platen-ingress/platen/controller/internal/pipeline"
	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/internal/input"
	"github.com/platen-ingress/platen/merge"
	"github.com/platen-ingress/platen/templating/render"
)

const (
	gateTimeout = 4 * time.Minute
	gateRetry   = 5 * time.Second
)

var errSuperseded = errors.New("the configuration has changed again")

// takeInputs hands each change of the files to the pipelines at once.
func (s *server) takeInputs(in *input.Inputs, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if in != nil {
		s.inputs = in
		s.running.feed(in)
		s.loading.feed(in)
		if s.abort != nil {
			s.abort(in)
		}
		for _, warning := range in.Warnings {
			s.log.Warn("Input warning", "warning", warning)
		}
	}
	if s.running != nil {
		s.reportChange(s.inputErr, err, "A file cannot be used; its last good content stays", "All files are usable again")
	}
	s.inputErr = err
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

// A candidate is a configuration, with what the load gate has said of it.
type candidate struct {
	*merge.Resolution
	renderer *render.Renderer
	refused  bool
}

// supervise keeps the newest configuration that works in force.
func (s *server) supervise(ctx context.Context) error {
	defer func() { s.running.stop() }()
	var next candidate
	var retry <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-s.changed:
		case <-retry:
		}
		s.mu.Lock()
		in, inputErr, first := s.inputs, s.inputErr, s.running == nil
		s.mu.Unlock()
		if first && inputErr != nil {
			return inputErr
		}
		if next.Resolution != in.Resolution {
			next = candidate{Resolution: in.Resolution}
		}
		if next.refused || !first && s.running.resolution == in.Resolution {
			continue
		}

		err := s.load(ctx, &next, in)
		switch {
		case ctx.Err() != nil || errors.Is(err, errSuperseded):
			continue
		case err != nil && first:
			return err
		case err == nil:
			s.loaded(in, first)
		case errors.Is(err, loadgate.ErrInconclusive):
			retry = time.After(gateRetry)
		}
		s.metrics.SetConfigReason(reason(err))
		s.mu.Lock()
		s.reportChange(s.configErr, err, "The new configuration is not used; the last good one stays", "")
		s.configErr = err
		s.mu.Unlock()
	}
}

// load brings a configuration into force, or leaves the running one there.
func (s *server) load(life context.Context, c *candidate, in *input.Inputs) (err error) {
	ctx, cancel := context.WithCancelCause(life)
	defer cancel(nil)
	s.mu.Lock()
	s.abort = func(newer *input.Inputs) {
		if newer.Resolution != in.Resolution {
			cancel(errSuperseded)
		}
	}
	s.abort(s.inputs)
	s.mu.Unlock()

	if c.renderer == nil {
		c.renderer, err = s.check(ctx, in)
		c.refused = err != nil && !errors.Is(err, loadgate.ErrInconclusive)
	}
	var it *iteration
	if err == nil {
		it, err = s.begin(life, c)
	}
	if err == nil {
		err = it.pipeline.Warm(ctx)
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if err == nil {
		err = s.handOver(life, it)
	}

	s.mu.Lock()
	if s.loading, s.abort = nil, nil; err == nil {
		it, s.running = s.running, it
	}
	s.mu.Unlock()
	it.stop()
	return err
}

// check runs the load gate. The tests of the embedded libraries are left to
// `platen validate`: they passed when Platen was built, and would slow every edit.
func (s *server) check(ctx context.Context, in *input.Inputs) (*render.Renderer, error) {
	ctx, cancel := context.WithTimeout(ctx, gateTimeout)
	defer cancel()
	return s.gate.Check(ctx, loadgate.Candidate{
		Spec: in.Spec, Schemas: in.Schemas, Binary: s.opts.HAProxy,
		SkipTest: in.IsBundledTest,
	})
}

// handOver gives HAProxy to it, and takes it back if HAProxy will not have it.
func (s *server) handOver(ctx context.Context, it *iteration) error {
	s.running.resign()
	outcomes := events.Subscribe[events.Deployed](s.bus, "serve", events.Latest)
	defer outcomes.Close()
	s.lead(ctx, it)
	outcome, err := outcomes.Next(ctx)
	if err = errors.Join(err, outcome.Err); err != nil && s.running != nil {
		it.resign()
		s.lead(ctx, s.running)
	}
	return err
}

func (s *server) loaded(in *input.Inputs, first bool) {
	if err := s.log.SetLevel(in.Spec.Logging.Level); err != nil {
		s.log.Warn("The log level stays", "error", err)
	}
	for _, o := range in.Overrides {
		s.log.Info("The config overrides a library", "field", o.Field, "library", o.Library)
	}
	if !first {
		s.log.Info("The new configuration is in force")
		return
	}
	a := s.opts.Addresses
	s.log.Info("Serving", "http", a.HTTP, "https", a.HTTPS, "admin", a.Admin, "state_dir", s.opts.StateDir, "haproxy", s.version.String())
	s.mu.Lock()
	s.reportChange(nil, s.inputErr, "A file cannot be used; its last good content stays", "")
	s.mu.Unlock()
	if s.opts.Ready != nil {
		s.opts.Ready(a)
	}
}

// reason is what the Validated condition would say in a cluster.
func reason(err error) string {
	_, byHAProxy := errors.AsType[*dataplane.ValidationError](err)
	_, byPipeline := errors.AsType[*pipeline.Error](err)
	switch {
	case err == nil:
		return "ValidationSucceeded"
	case errors.Is(err, loadgate.ErrInconclusive):
		return "ValidationInconclusive"
	case byHAProxy && byPipeline:
		return "HAProxyValidationFailed"
	}
	return "ConfigInvalid"
}

// reportChange tells of a fault once, in full and as plain text, and of its end.
func (s *server) reportChange(before, now error, broken, mended string) {
	switch {
	case now != nil && (before == nil || before.Error() != now.Error()):
		s.log.Error(broken)
		_, _ = fmt.Fprintln(s.opts.Log, Describe(now)) // a log that is gone must not stop the traffic
	case now == nil && before != nil && mended != "":
		s.log.Info(mended)
	}
}
