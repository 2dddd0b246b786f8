package suite

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/platen-ingress/platen/capabilities"
	"github.com/platen-ingress/platen/merge"
	"github.com/platen-ingress/platen/templating"
	"github.com/platen-ingress/platen/templating/render"
)

type runner struct {
	Options
	renderer *render.Renderer
	spec     *merge.Spec
}

// A trial is one test in progress.
type trial struct {
	*runner
	test   merge.ValidationTest
	result *Result
	input  render.Input
	output *render.Output // empty if the render failed
	proxy  Proxy          // started by the first http assertion, and shared by the rest
}

// run returns an error only if the test could not be finished.
func (r *runner) run(ctx context.Context, name string) (*Result, error) {
	test := r.spec.ValidationTests[name]
	result := &Result{Name: name, Description: test.Description}
	t := &trial{runner: r, test: test, result: result}
	if result.SkipReason = t.skipReason(); result.SkipReason != "" {
		result.Status = Skipped
		return result, nil
	}
	start := time.Now()
	err := t.execute(ctx)
	if t.proxy != nil {
		err = errors.Join(err, t.proxy.Close())
	}
	result.Duration = time.Since(start)
	switch {
	case result.Err != nil || slices.ContainsFunc(result.Assertions, func(o Outcome) bool { return o.Failure != "" }):
		result.Status = Failed
	case err == nil:
		result.Status = Passed
	}
	return result, err
}

func (t *trial) skipReason() string {
	if t.test.MinHAProxyVersion == "" {
		return ""
	}
	least, err := capabilities.Parse(t.test.MinHAProxyVersion)
	if err != nil {
		t.result.Warnings = append(t.result.Warnings, fmt.Sprintf("minHAProxyVersion %q is not major.minor, and is ignored", t.test.MinHAProxyVersion))
		return ""
	}
	switch have := t.HAProxy.Version(); {
	case have.IsZero():
		return fmt.Sprintf("needs HAProxy %s, and the version here is unknown", least.Series())
	case !have.AtLeast(least.Major, least.Minor):
		return fmt.Sprintf("needs HAProxy %s, and this is %s", least.Series(), have.Series())
	}
	return ""
}

func (t *trial) execute(ctx context.Context) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if t.input, t.result.Err = t.buildInput(); t.result.Err != nil {
		return nil
	}
	output, err := t.firstRender(ctx)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if t.result.RenderErr = err; err != nil {
		if !slices.ContainsFunc(t.test.Assertions, isAboutRenderError) || !assertable(err) {
			t.result.Err = err
			return nil
		}
		output = &render.Output{}
	} else if t.KeepOutput {
		t.result.Output = output
	}
	t.output = output
	for _, warning := range output.Warnings {
		t.result.Warnings = append(t.result.Warnings, warning.String())
	}

	expectedError := err != nil
	for _, a := range t.test.Assertions {
		outcome := Outcome{Type: a.Type, Description: a.Description, Target: a.Target}
		failure := t.assert(ctx, a, &outcome)
		expectedError = expectedError || failure != nil && isAboutRenderError(a)
		if err := t.record(ctx, outcome, failure); err != nil {
			return err
		}
	}
	if expectedError {
		return nil
	}
	return t.implicitChecks(ctx)
}

// record notes an assertion's outcome, or returns the error that kept it from having one.
func (t *trial) record(ctx context.Context, outcome Outcome, failure error) error {
	switch {
	case failure == nil:
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(failure, ErrNoVerdict):
		return fmt.Errorf("test %s: %w", t.result.Name, failure)
	default:
		outcome.Failure = failure.Error()
	}
	t.result.Assertions = append(t.result.Assertions, outcome)
	return nil
}

func (t *trial) firstRender(ctx context.Context) (*render.Output, error) {
	if !t.Profile {
		return t.render(ctx, t.input)
	}
	in := t.input
	in.HTTP = t.newFetcher()
	output, trace, err := t.renderer.Trace(ctx, in)
	if err == nil {
		t.result.Timings = trace.Timings
	}
	return output, err
}

func (t *trial) render(ctx context.Context, in render.Input) (*render.Output, error) {
	in.HTTP = t.newFetcher()
	return t.renderer.Render(ctx, in)
}

func (t *trial) asserts(assertionType string) bool {
	return slices.ContainsFunc(t.test.Assertions, func(a merge.Assertion) bool { return a.Type == assertionType })
}

func isAboutRenderError(a merge.Assertion) bool { return a.Target == targetRenderError }

// assertable reports whether a test may expect err. A fault of a store means that the fixtures
// are wrong, and the test would pass for the wrong reason.
func assertable(err error) bool {
	return !errors.Is(err, templating.ErrStore)
}

// shortMessage is a render error without its position.
func shortMessage(err error) string {
	if e, ok := errors.AsType[*templating.RenderError](err); ok {
		return e.Message
	}
	return err.Error()
}
