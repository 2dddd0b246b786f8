// Package funcs is the library of pure template functions: those of the template reference,
// and Scriggo's built-ins.
//
// Each is a plain Go function that never changes its arguments and always gives the same answer
// for the same ones. A function that cannot go on panics with an error, which the engine turns
// into a render error with a position. None builds a value past the limits on size and nesting.
//
// Functions that need the render itself or the types of their arguments, such as first_seen,
// filter and statusPatch, are supplied by packages templating and render.
package funcs

import (
	"fmt"
	"maps"

	"github.com/open2b/scriggo/native"
)

// Declarations returns the functions, types and constants by their names in templates. The map is
// the caller's own, and its functions are safe for concurrent use.
func Declarations() native.Declarations {
	all := native.Declarations{}
	for _, group := range []native.Declarations{
		archiveFuncs(),
		certificateFuncs(),
		collectionFuncs(),
		encodingFuncs(),
		networkFuncs(),
		numberFuncs(),
		quotingFuncs(),
		regexpFuncs(),
		stringFuncs(),
		timeFuncs(),
		valueFuncs(),
	} {
		maps.Copy(all, group)
	}
	return all
}

// abort ends the render.
func abort(format string, args ...any) { panic(fmt.Errorf(format, args...)) }

// must ends the render if err is not nil.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
