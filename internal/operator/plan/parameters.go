package plan

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/platen-ingress/platen/internal/operator/api"
	"github.com/platen-ingress/platen/internal/spelling"
)

const (
	maxMatchedNamespaces = 100
	maxExposed           = 4 << 10 // bytes of one value in the status
)

// Parameters are those of one instance.
type Parameters struct {
	// Values has a key for each parameter that the Template declares.
	Values            map[string]any
	Status            []api.ResolvedParameter
	MatchedNamespaces []string
	Secrets           Secrets
}

// Resolve gives each parameter its value: the instance's, else the Template's,
// else an empty one.
func (j Job) Resolve(ctx context.Context) (*Parameters, *Fault) {
	declared := j.Template.Spec.Parameters
	if err := checkParameters(declared); err != nil {
		return nil, Faultf(api.ParametersValid, api.InvalidParameter, "the Template is invalid: %v", err)
	}
	overrides, fault := j.overrides()
	if fault != nil {
		return nil, fault
	}
	p := &Parameters{Values: make(map[string]any, len(declared))}
	r := reader{Job: j, parameters: p}
	for _, d := range declared {
		status := api.ResolvedParameter{Name: d.Name}
		value, given, secret := defaultOf(d), true, false
		switch o, overridden := overrides[d.Name]; {
		case !overridden && d.Required:
			return nil, Faultf(api.ParametersValid, api.ParameterResolutionFailed, "parameter %q is required, and the instance does not give it", d.Name)
		case !overridden && value == nil:
			value, given = emptyOf(d.Type), false
		case !overridden:
		case o.Value != nil:
			value = *o.Value
		default:
			status.ValueFrom = o.ValueFrom
			var missed *miss
			if value, secret, missed = r.read(ctx, o.ValueFrom); missed != nil {
				if missed.fallback == "" || o.DefaultValue == "" {
					return nil, Faultf(api.ParametersValid, missed.reason, "parameter %q: %s", d.Name, missed.message)
				}
				value, secret, status.UsedDefault, status.FallbackReason = o.DefaultValue, false, true, missed.fallback
			}
		}
		if given {
			var err error
			if value, err = convert(value, d.Type); err != nil {
				return nil, Faultf(api.ParametersValid, api.InvalidParameter, "parameter %q: %v", d.Name, err)
			}
		}
		if text := asText(value); d.ExposeInStatus && !secret && len(text) <= maxExposed {
			status.Value = &text
		}
		p.Values[d.Name], p.Status = value, append(p.Status, status)
	}
	slices.Sort(p.MatchedNamespaces)
	p.MatchedNamespaces = slices.Compact(p.MatchedNamespaces)
	p.MatchedNamespaces = p.MatchedNamespaces[:min(len(p.MatchedNamespaces), maxMatchedNamespaces)]
	return p, nil
}

// overrides returns the instance's parameters by name, once they are found to be in order.
func (j Job) overrides() (map[string]api.Override, *Fault) {
	declared := map[string]api.Parameter{}
	var names []string
	for _, d := range j.Template.Spec.Parameters {
		declared[d.Name], names = d, append(names, d.Name)
	}
	overrides := map[string]api.Override{}
	for _, o := range j.Instance.Spec.Parameters {
		d, known := declared[o.Name]
		_, repeated := overrides[o.Name]
		problem := ""
		switch {
		case !known:
			problem = "the Template does not declare it" + spelling.Hint(o.Name, slices.Values(names))
		case d.DisableOverride:
			return nil, Faultf(api.ParametersValid, api.OverrideNotAllowed, "parameter %q: the Template sets disableOverride", o.Name)
		case repeated:
			problem = "it is given twice"
		case (o.Value == nil) == (o.ValueFrom == nil):
			problem = "give exactly one of value and valueFrom"
		case o.Value != nil && o.DefaultValue != "":
			problem = "defaultValue goes only with valueFrom"
		}
		if problem != "" {
			return nil, Faultf(api.ParametersValid, api.InvalidParameter, "parameter %q: %s", o.Name, problem)
		}
		overrides[o.Name] = o
	}
	return overrides, nil
}

// Exposed returns the parameters of a frozen instance, as far as its status shows them.
func (j Job) Exposed() *Parameters {
	p := &Parameters{Values: map[string]any{}}
	for _, resolved := range j.Instance.Status.ResolvedParameters {
		if from := resolved.ValueFrom; from != nil && !resolved.UsedDefault &&
			(from.SecretKeyRef != nil || from.ObjectFieldRef != nil && from.ObjectFieldRef.Kind == "Secret") {
			p.Secrets = Secrets{used: true, unknown: true}
		}
		if resolved.Value == nil {
			continue
		}
		p.Values[resolved.Name] = *resolved.Value
		i := slices.IndexFunc(j.Template.Spec.Parameters, func(d api.Parameter) bool { return d.Name == resolved.Name })
		if i < 0 || j.Template.Spec.Parameters[i].Type == "string" {
			continue
		}
		switch value := decode([]byte(*resolved.Value)); value.(type) {
		case []any, map[string]any:
			p.Values[resolved.Name] = value
		default:
			if value, err := convert(*resolved.Value, j.Template.Spec.Parameters[i].Type); err == nil {
				p.Values[resolved.Name] = value
			}
		}
	}
	return p
}

// decode returns the value of JSON, with whole numbers as ints, or nil if there is none.
func decode(data []byte) any {
	var value any
	if utiljson.Unmarshal(data, &value) != nil {
		return nil
	}
	return narrow(value)
}

// narrow turns int64s into ints, which is what Sprig's until and repeat take.
func narrow(value any) any {
	switch v := value.(type) {
	case int64:
		return int(v)
	case []any:
		for i := range v {
			v[i] = narrow(v[i])
		}
	case map[string]any:
		for key := range v {
			v[key] = narrow(v[key])
		}
	}
	return value
}

// defaultOf returns a parameter's literal default, or nil.
func defaultOf(d api.Parameter) any {
	if d.Required {
		return nil
	}
	return decode(d.Value)
}

func emptyOf(typ string) any {
	switch typ {
	case "array":
		return []any{}
	case "object":
		return map[string]any{}
	}
	return ""
}

// asText gives a string as it is, and anything else as JSON.
func asText(value any) string {
	if s, ok := value.(string); ok {
		return s
	}
	text, _ := json.Marshal(value) // it came from JSON
	return string(text)
}

// convert returns value as typ. An error never quotes the value.
func convert(value any, typ string) (any, error) {
	is := "a scalar"
	switch value.(type) {
	case []any:
		is = "an array"
	case map[string]any:
		is = "an object"
	}
	switch {
	case typ == "" || is == "an "+typ:
		return value, nil
	case is != "a scalar":
		return nil, fmt.Errorf("its type is %s, and the value is %s", typ, is)
	case typ == "string":
		return asText(value), nil
	case typ == "bool":
		if b, err := strconv.ParseBool(asText(value)); err == nil {
			return b, nil
		}
		return nil, errors.New("the value is not true or false")
	case typ == "number":
		if i, err := strconv.Atoi(asText(value)); err == nil {
			return i, nil
		}
		f, err := strconv.ParseFloat(asText(value), 64)
		if err != nil || math.IsNaN(f) || math.IsInf(f, 0) {
			return nil, errors.New("the value is not a number")
		}
		if f == math.Trunc(f) && math.Abs(f) < 1<<53 {
			return int(f), nil // or a million would print as 1e+06
		}
		return f, nil
	}
	return nil, fmt.Errorf("its type is %s, and the value is a scalar; a string does not count, even if it holds JSON", typ)
}
