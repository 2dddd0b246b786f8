package gotemplate

import (
	"context"
	"fmt"
)

// The types of the conditions that [Validate] returns.
const (
	ConditionValid          = "Valid"
	ConditionDryRunRendered = "DryRunRendered"
)

// The reasons of those conditions.
const (
	ReasonValidationSucceeded = "ValidationSucceeded"
	ReasonValidationFailed    = "ValidationFailed"
	ReasonRenderSucceeded     = "RenderSucceeded"
	ReasonRenderFailed        = "RenderFailed"
	ReasonDryRunSkipped       = "DryRunSkipped"
)

// A Condition is one verdict on a template.
type Condition struct {
	Type            string
	Status          bool
	Reason, Message string
}

// A Parameter is one that a template declares.
type Parameter struct {
	Name string
	// Default is its literal default, or nil if it has none.
	Default any
}

// Validate judges a template before anybody uses it. It is valid if it parses.
// If every parameter has a default it is also rendered with those for instance,
// and the output must be manifests. Otherwise that dry run is skipped: a guess
// at a parameter's type could fail a template that works.
func Validate(ctx context.Context, source string, parameters []Parameter, instance Instance) (valid, dryRun Condition) {
	t, err := Parse(rootName, source)
	if err != nil {
		return Condition{ConditionValid, false, ReasonValidationFailed, err.Error()},
			Condition{ConditionDryRunRendered, false, ReasonValidationFailed, "the template does not parse"}
	}
	valid = Condition{ConditionValid, true, ReasonValidationSucceeded, ""}
	defaults := make(map[string]any, len(parameters))
	for _, p := range parameters {
		if p.Default == nil {
			return valid, Condition{ConditionDryRunRendered, false, ReasonDryRunSkipped, fmt.Sprintf("parameter %q has no default", p.Name)}
		}
		defaults[p.Name] = p.Default
	}
	text, err := t.Execute(ctx, Data{Parameters: defaults, Instance: instance})
	if err == nil {
		_, err = Split(t.name, text)
	}
	if err != nil {
		return valid, Condition{ConditionDryRunRendered, false, ReasonRenderFailed, err.Error()}
	}
	return valid, Condition{ConditionDryRunRendered, true, ReasonRenderSucceeded, ""}
}
