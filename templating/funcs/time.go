package funcs

import (
	"reflect"
	"time"

	"github.com/open2b/scriggo/builtin"
	"github.com/open2b/scriggo/native"
)

// timeFuncs lacks now, which the engine supplies because it is one instant for a whole render.
func timeFuncs() native.Declarations {
	return native.Declarations{
		"Duration":      reflect.TypeFor[builtin.Duration](),
		"Time":          reflect.TypeFor[builtin.Time](),
		"Hour":          time.Hour,
		"Minute":        time.Minute,
		"Second":        time.Second,
		"Millisecond":   time.Millisecond,
		"Microsecond":   time.Microsecond,
		"Nanosecond":    time.Nanosecond,
		"date":          builtin.Date,
		"parseDuration": builtin.ParseDuration,
		"parseTime":     builtin.ParseTime,
		// In UTC, or replicas in different zones would render differently.
		"unixTime": func(sec, nsec int64) builtin.Time { return builtin.UnixTime(sec, nsec).UTC() },
	}
}
