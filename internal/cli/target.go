package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os/exec"

	"github.com/spf13/cobra"

	"github.com/platen-ingress/platen/capabilities"
	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/httpfetch"
	"github.com/platen-ingress/platen/internal/command"
	"github.com/platen-ingress/platen/internal/input"
	"github.com/platen-ingress/platen/internal/redact"
	"github.com/platen-ingress/platen/internal/shown"
	"github.com/platen-ingress/platen/templating"
	"github.com/platen-ingress/platen/templating/render"
)

// assumedHAProxy is the version to render for when there is no HAProxy to ask.
var assumedHAProxy = capabilities.Version{Major: 3, Minor: 4}

// A target is the HAProxy that a command renders for.
type target struct{ binary, series string }

func (t *target) addFlags(cmd *cobra.Command) {
	f := cmd.Flags()
	f.StringVar(&t.binary, "haproxy", "", "the HAProxy `binary` (default: haproxy on PATH)")
	f.StringVar(&t.series, "haproxy-version", "", "the `version` to render for (default: the binary's, or "+assumedHAProxy.Series()+" if there is none)")
	completeWith(cmd, "haproxy-version", "2.6", "2.8", "3.0", "3.2", "3.4")
}

func (t *target) version(ctx context.Context) (capabilities.Version, error) {
	if t.series != "" {
		version, err := capabilities.Parse(t.series)
		if err != nil {
			return version, command.Usagef("--haproxy-version: %w", err)
		}
		return version, nil
	}
	version, err := dataplane.BinaryVersion(ctx, t.binary)
	if t.binary == "" && errors.Is(err, exec.ErrNotFound) {
		return assumedHAProxy, nil
	}
	return version, err
}

// A job is a set of inputs, compiled and ready to render.
type job struct {
	*input.Inputs
	renderer *render.Renderer
	input    render.Input
	fetcher  *httpfetch.Store
	secrets  *shown.Secrets
}

// newJob reads and compiles the inputs, and writes their warnings to log. Its
// errors are ready to print. secrets learns what it reads. The job must be closed.
func newJob(ctx context.Context, opts input.Options, version capabilities.Version, secrets *shown.Secrets, log io.Writer) (*job, error) {
	in, err := input.Load(ctx, opts)
	if err != nil {
		return nil, err
	}
	for _, o := range in.Overrides {
		fmt.Fprintf(log, "note: the config replaces %s of library %s\n", o.Field, o.Library)
	}
	for _, warning := range in.Warnings {
		fmt.Fprintln(log, "warning:", warning)
	}
	j := &job{Inputs: in, secrets: secrets}
	if j.renderer, err = render.New(in.Spec, render.Options{Schemas: in.Schemas}); err != nil {
		return nil, described(err)
	}
	for _, warning := range in.WarnOfUnused(j.renderer.UnusedSnippets()) {
		fmt.Fprintln(log, "warning:", warning)
	}
	j.fetcher = httpfetch.New(httpfetch.Options{Logger: slog.New(slog.NewTextHandler(log, nil))})
	j.input = render.Input{Stores: secrets.Observe(in.Spec, in.Readers()), Capabilities: capabilities.For(version), HTTP: j.fetcher.Preview()}
	return j, nil
}

func (j *job) close() { j.fetcher.Close() }

// render renders and, if checker is not nil, has HAProxy judge the result.
func (j *job) render(ctx context.Context, checker *dataplane.Checker) (*render.Output, error) {
	out, err := j.renderer.Render(ctx, j.input)
	if err == nil {
		err = out.CheckResources()
	}
	if err == nil && checker != nil {
		err = j.renderer.Locate(ctx, j.input, checker.Check(ctx, out.Bundle))
	}
	if err != nil {
		return nil, errors.New(j.secrets.Mask(templating.Describe(err)))
	}
	return out, nil
}

// described adds to a template's fault its source line and the way there.
func described(err error) error { return errors.New(redact.Config(templating.Describe(err))) }
