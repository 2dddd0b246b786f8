package value

import "fmt"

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
