// Package suite runs the validationTests of a configuration.
//
// Each test renders the templates from its fixtures and checks the output. Nothing here starts a
// process or touches the network: what needs HAProxy goes through the [HAProxy] interface, which
// package dataplane/sandbox implements.
package suite

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/textproto"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/capabilities"
	"github.com/platen-ingress/platen/internal/spelling"
	"github.com/platen-ingress/platen/k8sstore/schema"
	"github.com/platen-ingress/platen/merge"
	"github.com/platen-ingress/platen/templating"
	"github.com/platen-ingress/platen/templating/render"
)

// ErrNoVerdict is wrapped by an error of [HAProxy] that says nothing about the configuration, as
// when the binary cannot be run.
var ErrNoVerdict = errors.New("no verdict")

// HAProxy judges and runs rendered configurations. It must be safe for concurrent use.
type HAProxy interface {
	// Version returns the zero Version if it is unknown.
	Version() capabilities.Version
	// Check returns nil if "haproxy -c" accepts b.
	Check(ctx context.Context, b bundle.Bundle) error
	// Start runs b with every endpoint replaced by an echo server.
	Start(ctx context.Context, b bundle.Bundle) (Proxy, error)
}

// A Proxy is a running HAProxy. It is given one request at a time.
type Proxy interface {
	Do(ctx context.Context, request merge.HTTPRequest) (*Exchange, error)
	Close() error
}

// An Exchange is what became of one request.
type Exchange struct {
	Status int
	Header textproto.MIMEHeader // of the response
	// Frontend is where the request entered. Backend is empty if a frontend answered, and Server
	// is empty if no server was chosen.
	Frontend, Backend, Server string
	// Endpoint is the address that the configuration gives Server.
	Endpoint string
	// RequestURI is the path and query that the endpoint received; empty if it received nothing.
	RequestURI string
}

// Options configure [Run].
type Options struct {
	// HAProxy also gives the templates their capabilities. Without it, assertions that need it fail.
	HAProxy HAProxy
	// Tests names the tests to run; empty means all.
	Tests []string
	// Resources tells the kind of a fixture that names none; the default is [schema.Embedded]. For
	// a resource that it lacks, the kind is guessed from the plural.
	Resources *schema.Set
	// Workers is the number of tests that run at once; 0 sizes it by CPU and memory.
	Workers int
	// KeepOutput keeps each test's output in its Result.
	KeepOutput bool
	// Profile fills each Result's Timings.
	Profile bool
	// Progress, if set, is called after each test, never concurrently.
	Progress func(done, total int, result *Result)
}

// A Report is the outcome of a run. Results are in name order.
type Report struct {
	Results  []*Result
	Duration time.Duration
}

// Count returns the number of tests with this status.
func (r *Report) Count(status Status) int {
	n := 0
	for _, result := range r.Results {
		if result.Status == status {
			n++
		}
	}
	return n
}

// Err describes each failed test, and is nil if there is none.
func (r *Report) Err() error {
	var errs []error
	for _, result := range r.Results {
		if result.Status != Failed {
			continue
		}
		if result.Err != nil {
			errs = append(errs, fmt.Errorf("test %s: %w", result.Name, result.Err))
		}
		for _, a := range result.Assertions {
			if a.Failure != "" {
				errs = append(errs, fmt.Errorf("test %s: %s: %s", result.Name, a.Label(), a.Failure))
			}
		}
	}
	return errors.Join(errs...)
}

// A Status is how a test ended.
type Status int

// The statuses.
const (
	// Inconclusive tests were cut short with nothing having failed.
	Inconclusive Status = iota
	Passed
	Failed
	// Skipped tests need a newer HAProxy.
	Skipped
)

// A Result is the outcome of one test.
type Result struct {
	Name, Description string
	Status            Status
	Duration          time.Duration
	SkipReason        string
	// Err failed the test outside its assertions: a bad fixture, or an unexpected render error.
	Err error
	// RenderErr is the error of the render, expected or not.
	RenderErr  error
	Assertions []Outcome
	Warnings   []string
	// Output is set if [Options.KeepOutput] is and the render succeeded.
	Output *render.Output
	// Timings is set likewise, by [Options.Profile].
	Timings []templating.Timing
}

// An Outcome is the result of one assertion.
type Outcome struct {
	Type, Description, Target string
	// Implicit marks a check that every test gets.
	Implicit bool
	// Failure is empty if the assertion passed.
	Failure string
	// Preview is the start of the target of a failed assertion, unless that is secret.
	Preview string
}

// Label returns the description, or else the type and the target.
func (o Outcome) Label() string {
	switch {
	case o.Description != "":
		return o.Description
	case o.Target != "":
		return o.Type + " " + o.Target
	}
	return o.Type
}

// Run runs the tests of spec with renderer, which must have been made from it.
//
// Failed tests are no error: see [Report.Err]. If ctx ends or HAProxy gives no verdict, Run returns
// that error together with a Report in which the unfinished tests are [Inconclusive].
func Run(ctx context.Context, renderer *render.Renderer, spec *merge.Spec, opts Options) (*Report, error) {
	if renderer == nil || spec == nil {
		return nil, errors.New("tests need a renderer and its spec")
	}
	names, err := selectTests(spec, opts.Tests)
	if err != nil {
		return nil, err
	}
	start := time.Now()
	r := &runner{Options: opts, renderer: renderer, spec: spec.WithDefaults()}
	if r.Resources == nil {
		r.Resources = schema.Embedded()
	}
	if r.HAProxy == nil {
		r.HAProxy = noHAProxy{}
	}
	report := &Report{Results: make([]*Result, len(names))}
	var (
		group errgroup.Group
		mu    sync.Mutex
		done  int
	)
	group.SetLimit(workers(opts.Workers))
	for i, name := range names {
		group.Go(func() (err error) {
			report.Results[i], err = r.run(ctx, name)
			mu.Lock()
			defer mu.Unlock()
			if done++; opts.Progress != nil {
				opts.Progress(done, len(names), report.Results[i])
			}
			return err
		})
	}
	err = group.Wait()
	report.Duration = time.Since(start)
	return report, err
}

func selectTests(spec *merge.Spec, wanted []string) ([]string, error) {
	all := slices.DeleteFunc(slices.Sorted(maps.Keys(spec.ValidationTests)), func(name string) bool {
		return name == merge.GlobalTest
	})
	if len(wanted) == 0 {
		return all, nil
	}
	for _, name := range wanted {
		if !slices.Contains(all, name) {
			return nil, fmt.Errorf("there is no test %q%s", name, spelling.Hint(name, slices.Values(all)))
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(wanted))), nil
}

func workers(asked int) int {
	if asked > 0 {
		return asked
	}
	const memoryPerWorker = 128 << 20 // a render, and an HAProxy beside it
	return int(max(1, min(int64(runtime.GOMAXPROCS(0)), debug.SetMemoryLimit(-1)/memoryPerWorker)))
}

type noHAProxy struct{}

var errNoHAProxy = errors.New("this assertion needs HAProxy, and none was given")

func (noHAProxy) Version() capabilities.Version                       { return capabilities.Version{} }
func (noHAProxy) Check(context.Context, bundle.Bundle) error          { return errNoHAProxy }
func (noHAProxy) Start(context.Context, bundle.Bundle) (Proxy, error) { return nil, errNoHAProxy }
