package plan

import (
	"context"
	"slices"

	"github.com/platen-ingress/platen/internal/operator/api"
	"github.com/platen-ingress/platen/templating/gotemplate"
)

// A Verdict is what validation makes of a Template.
type Verdict struct {
	Phase      string
	Conditions []gotemplate.Condition
}

// Failed reports whether the Template is invalid or its dry run went wrong.
func (v Verdict) Failed() bool {
	return v.Phase != api.PhaseValid || slices.ContainsFunc(v.Conditions, func(c gotemplate.Condition) bool {
		return c.Reason == gotemplate.ReasonRenderFailed
	})
}

func condition(typ, ifNil, otherwise string, err error) gotemplate.Condition {
	if err != nil {
		return gotemplate.Condition{Type: typ, Reason: otherwise, Message: err.Error()}
	}
	return gotemplate.Condition{Type: typ, Status: true, Reason: ifNil}
}

// Validate judges a Template on its own, with a dry run where one can be made.
func (r Renderer) Validate(ctx context.Context, t *api.Template) Verdict {
	spec := &t.Spec
	err := checkParameters(spec.Parameters)
	parameters := condition(api.ParametersValid, api.AllParametersResolved, api.InvalidParameter, err)
	if err == nil {
		err = checkSpec(spec)
	}
	valid := condition(gotemplate.ConditionValid, gotemplate.ReasonValidationSucceeded, gotemplate.ReasonValidationFailed, err)
	dryRun := gotemplate.Condition{Type: gotemplate.ConditionDryRunRendered, Reason: gotemplate.ReasonValidationFailed, Message: "the Template is invalid"}
	instance := gotemplate.Instance{Name: "dry-run", Namespace: t.Namespace}

	if spec.Helm == nil {
		if valid.Status {
			valid, dryRun = gotemplate.Validate(ctx, spec.GoTemplate, defaults(spec.Parameters), instance)
		}
		if !valid.Status {
			return Verdict{api.PhaseInvalid, []gotemplate.Condition{valid, parameters, dryRun}}
		}
		return Verdict{api.PhaseValid, []gotemplate.Condition{valid, parameters, dryRun}}
	}

	if !valid.Status {
		source := dryRun
		source.Type = api.SourceAccessible
		return Verdict{api.PhaseInvalid, []gotemplate.Condition{valid, parameters, source, dryRun}}
	}
	archive, err := r.pull(ctx, t)
	source := condition(api.SourceAccessible, api.RepositoryReachable, api.RepositoryUnreachable, err)
	dryRun.Reason, dryRun.Message = gotemplate.ReasonDryRunSkipped, "the chart could not be pulled"
	if err == nil {
		_, err = r.renderChart(ctx, spec.Helm, archive, gotemplate.Data{Parameters: dummies(spec.Parameters), Instance: instance})
		dryRun = condition(dryRun.Type, gotemplate.ReasonRenderSucceeded, gotemplate.ReasonRenderFailed, err)
	}
	verdict := Verdict{api.PhaseValid, []gotemplate.Condition{valid, parameters, source, dryRun}}
	if err != nil {
		verdict.Phase = api.PhaseError
	}
	return verdict
}

func defaults(declared []api.Parameter) (parameters []gotemplate.Parameter) {
	for _, d := range declared {
		value := defaultOf(d)
		if value != nil {
			value, _ = convert(value, d.Type) // checkParameters has passed it
		}
		parameters = append(parameters, gotemplate.Parameter{Name: d.Name, Default: value})
	}
	return parameters
}

// dummies gives each parameter its default or, failing that, some value of its type.
func dummies(declared []api.Parameter) map[string]any {
	values := map[string]any{}
	for i, p := range defaults(declared) {
		switch typ := declared[i].Type; {
		case p.Default != nil:
			values[p.Name] = p.Default
		case typ == "number":
			values[p.Name] = 1
		case typ == "bool":
			values[p.Name] = false
		case typ == "array", typ == "object":
			values[p.Name] = emptyOf(typ)
		default:
			values[p.Name] = "dummy"
		}
	}
	return values
}
