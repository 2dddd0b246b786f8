package templating

import (
	"reflect"
	"regexp"

	"github.com/open2b/scriggo/native"

	"github.com/platen-ingress/platen/templating/funcs"
	"github.com/platen-ingress/platen/templating/internal/eval"
	"github.com/platen-ingress/platen/templating/internal/ir"
	"github.com/platen-ingress/platen/templating/jsonpath"
)

// Pure declares a func whose result depends on its arguments alone. A [Session]
// must call any other declared function anew in every render.
func Pure(function any) native.Declaration {
	if v := reflect.ValueOf(function); v.Kind() == reflect.Func && !v.IsNil() {
		return &ir.Native{Func: v, Pure: true}
	}
	return function
}

// Emit adds v, which must never change, to [Result.Effects]. env is the one that
// the calling function was given. A function that only emits is still [Pure]: a
// session repeats its effects without calling it.
func Emit(env native.Env, v any) { env.(*eval.Run).Emit(v) }

// builtinDeclarations returns package funcs, with what the engine knows of it.
func builtinDeclarations() native.Declarations {
	all := funcs.Declarations()
	for name, d := range all {
		all[name] = Pure(d)
	}
	for _, name := range []string{"namespace", "merge", "to_str_map"} {
		all[name].(*ir.Native).Fresh = true
	}
	for _, name := range []string{"glob_match", "map_extract"} {
		all[name].(*ir.Native).Join = all["join"].(*ir.Native)
	}
	pattern := func(s string) error { _, err := regexp.Compile(s); return err }
	all["regexp"].(*ir.Native).Check = ir.CheckString(0, pattern)
	all["regex_search"].(*ir.Native).Check = ir.CheckString(1, pattern)
	all["jsonpathGet"].(*ir.Native).Check = ir.CheckString(1, func(s string) error { _, err := jsonpath.Parse(s); return err })
	return all
}
