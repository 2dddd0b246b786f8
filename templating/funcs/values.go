package funcs

import (
	"github.com/open2b/scriggo/native"

	"github.com/platen-ingress/platen/internal/value"
	"github.com/platen-ingress/platen/statuspatch"
	"github.com/platen-ingress/platen/templating/jsonpath"
)

func valueFuncs() native.Declarations {
	return native.Declarations{
		"coalesce":    fallback,
		"condition":   condition,
		"dig":         value.Dig,
		"dig_string":  digString,
		"fallback":    fallback,
		"isNil":       value.IsNil,
		"jsonpathGet": jsonpathGet,
		"tofloat":     value.Float,
		"toint":       value.Int,
		"tostring":    value.String,
	}
}

func fallback(v, otherwise any) any {
	if value.IsNil(v) {
		return otherwise
	}
	return v
}

func digString(object any, otherwise string, keys ...string) string {
	v := value.Dig(object, keys...)
	if value.IsNil(v) {
		return otherwise
	}
	return value.String(v)
}

func jsonpathGet(item any, path string) any { return must(jsonpath.Parse(path)).Get(item) }

func condition(typ, status, reason, message string, observedGeneration any, lastTransitionTime string) map[string]any {
	return statuspatch.Condition(typ, status, reason, message, value.Int(observedGeneration), lastTransitionTime)
}
