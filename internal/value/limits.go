package value

import (
	"fmt"
	"reflect"
)

// Limits on a single value that a template builds.
const (
	// MaxString is the length of a string, in bytes.
	MaxString = 256 << 20
	// MaxElements is the length of a slice or map, and the number of values
	// in a tree that is copied or encoded.
	MaxElements = 4 << 20
	// MaxDepth is the nesting of such a tree. A cycle exceeds it.
	MaxDepth = 200
)

// A LimitError says that a template asked for more than it may have. Like
// every fault of a function it is raised by a panic, which the engine turns
// into an error with a position.
type LimitError struct {
	What  string
	Limit int
}

func (e *LimitError) Error() string {
	return fmt.Sprintf("%s exceeds the limit of %d", e.What, e.Limit)
}

// CheckString panics if a string of n bytes is too long. A negative n is taken
// for a length that overflowed.
func CheckString(n int) {
	if n < 0 || n > MaxString {
		panic(&LimitError{"the length of a string in bytes", MaxString})
	}
}

// CheckElements panics if n elements are too many.
func CheckElements(n int) {
	if n > MaxElements {
		panic(&LimitError{"the number of elements", MaxElements})
	}
}

// CheckDepth panics if a value is nested too deeply.
func CheckDepth(depth int) {
	if depth > MaxDepth {
		panic(&LimitError{"the nesting of a value (does it contain itself?)", MaxDepth})
	}
}

// Comparable is [reflect.Value.Comparable], but panics if comparing or hashing v
// would take too long. Arrays and structs that hold one interface value many
// times are small, and yet a huge tree to Go's ==.
func Comparable(v reflect.Value) bool {
	visited := 0
	return comparableWithin(v, 0, &visited)
}

func comparableWithin(v reflect.Value, depth int, visited *int) bool {
	*visited++
	CheckElements(*visited)
	CheckDepth(depth)
	switch v.Kind() {
	case reflect.Interface:
		return comparableWithin(v.Elem(), depth, visited)
	case reflect.Array:
		for i := range v.Len() {
			if !comparableWithin(v.Index(i), depth+1, visited) {
				return false
			}
		}
	case reflect.Struct:
		for i := range v.NumField() {
			if !comparableWithin(v.Field(i), depth+1, visited) {
				return false
			}
		}
	default:
	}
	return !v.IsValid() || v.Type().Comparable()
}
