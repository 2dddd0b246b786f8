package gotemplate

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/template"
)

// functions turns Sprig's set into the one that templates have.
func functions(funcs template.FuncMap) template.FuncMap {
	delete(funcs, "env")
	delete(funcs, "expandenv")
	delete(funcs, "getHostByName")

	// Sprig gives these in map order, so no two renders would agree.
	funcs["keys"] = func(dicts ...map[string]any) []string {
		keys := []string{}
		for _, dict := range dicts {
			keys = append(keys, slices.Sorted(maps.Keys(dict))...)
		}
		return keys
	}
	funcs["values"] = func(dict map[string]any) []any {
		values := make([]any, 0, len(dict))
		for _, key := range slices.Sorted(maps.Keys(dict)) {
			values = append(values, dict[key])
		}
		return values
	}
	for _, name := range []string{"merge", "mergeOverwrite", "mustMerge", "mustMergeOverwrite"} {
		funcs[name] = mergeCopies(funcs[name])
	}

	// The built-in functions that print their arguments are named here so that they are metered too.
	funcs["print"], funcs["printf"], funcs["println"] = fmt.Sprint, fmt.Sprintf, fmt.Sprintln
	funcs["html"], funcs["js"], funcs["urlquery"] = template.HTMLEscaper, template.JSEscaper, template.URLQueryEscaper
	equal := builtinEq()
	funcs["eq"] = func(a any, others ...any) (bool, error) {
		if len(others) == 0 {
			return false, errors.New("missing argument for comparison")
		}
		for _, b := range others {
			if same, err := equal(a, b); same || err != nil {
				return same, err
			}
		}
		return false, nil
	}
	funcs["ne"] = func(a, b any) (bool, error) {
		same, err := equal(a, b)
		return !same, err
	}
	return funcs
}

// builtinEq returns text/template's eq, which is not exported. It prints what it cannot compare.
func builtinEq() func(a, b any) (bool, error) {
	eq := template.Must(template.New("eq").Parse("{{eq .A .B}}"))
	return func(a, b any) (bool, error) {
		var out strings.Builder
		if err := eq.Execute(&out, struct{ A, B any }{a, b}); err != nil {
			return false, errors.Unwrap(errors.Unwrap(err))
		}
		return out.String() == "true", nil
	}
}

// mergeCopies makes a merge work on copies of its sources. Otherwise it could
// put a map inside itself half-way, and then follow it until the stack is gone.
func mergeCopies(merge any) func(map[string]any, ...map[string]any) (any, error) {
	return func(dst map[string]any, sources ...map[string]any) (any, error) {
		copies := make([]map[string]any, len(sources))
		for i, source := range sources {
			copies[i] = clone(source).(map[string]any)
		}
		if must, ok := merge.(func(map[string]any, ...map[string]any) (any, error)); ok {
			return must(dst, copies...)
		}
		return merge.(func(map[string]any, ...map[string]any) any)(dst, copies...), nil
	}
}
