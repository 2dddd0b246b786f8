package loadgate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/platen-ingress/platen/dataplane/sandbox"
	"github.com/platen-ingress/platen/k8sstore"
	"github.com/platen-ingress/platen/merge"
	"github.com/platen-ingress/platen/templating/jsonpath"
	"github.com/platen-ingress/platen/templating/suite"
)

// validators are in the order in which their faults are told.
var validators = []struct {
	name  string
	check func(context.Context, question) error
}{
	{"basic", checkStructure},
	{"jsonpath", checkPaths},
	{"template", checkTemplates},
	{"validationtests", runTests},
}

// checkStructure checks what the pipeline takes for granted in a spec.
func checkStructure(_ context.Context, q question) error {
	var errs []error
	if q.Spec.HAProxyConfig.Template == "" {
		errs = append(errs, errors.New("spec.haproxyConfig: there is no main template"))
	}
	for _, alias := range slices.Sorted(maps.Keys(q.Spec.WatchedResources)) {
		if w := q.Spec.WatchedResources[alias]; w.APIVersion == "" || w.Resources == "" {
			errs = append(errs, fmt.Errorf("spec.watchedResources.%s: names no served resource", alias))
		}
	}
	if q.Spec.Dataplane.DriftPreventionInterval.Value() <= 0 {
		errs = append(errs, errors.New("spec.dataplane.driftPreventionInterval: must be positive"))
	}
	return errors.Join(errs...)
}

func checkPaths(_ context.Context, q question) error {
	var errs []error
	for _, alias := range slices.Sorted(maps.Keys(q.Spec.WatchedResources)) {
		if _, err := k8sstore.New(q.Spec.StoreOptions(alias)); err != nil {
			errs = append(errs, fmt.Errorf("spec.watchedResources.%s: %w", alias, err))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(q.Spec.ValidationTests)) {
		for i, a := range q.Spec.ValidationTests[name].Assertions {
			if a.JSONPath == "" {
				continue
			}
			if _, err := jsonpath.ParseQuery(a.JSONPath); err != nil {
				errs = append(errs, fmt.Errorf("spec.validationTests.%s.assertions[%d].jsonpath: %w", name, i, err))
			}
		}
	}
	return errors.Join(errs...)
}

func checkTemplates(_ context.Context, q question) error {
	_, err := q.compile()
	return err
}

func runTests(ctx context.Context, q question) error {
	names := slices.DeleteFunc(slices.Collect(maps.Keys(q.Spec.ValidationTests)), func(name string) bool {
		return name == merge.GlobalTest || q.SkipTest != nil && q.SkipTest(name)
	})
	renderer, _ := q.compile() // a fault here is the template validator's to tell
	if renderer == nil || len(names) == 0 {
		return nil
	}
	if deadline, ok := ctx.Deadline(); ok {
		// Stop in time to tell of the tests that have failed so far.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)*19/20)
		defer cancel()
	}
	haproxy, err := sandbox.New(ctx, sandbox.Options{Binary: q.Binary})
	if err != nil {
		return fmt.Errorf("%w: %w", ErrInconclusive, err)
	}
	report, err := suite.Run(ctx, renderer, q.Spec, suite.Options{HAProxy: haproxy, Tests: names})
	if report != nil && report.Err() != nil {
		return report.Err()
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrInconclusive, err)
	}
	return nil
}
