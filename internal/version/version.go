// Package version says which Platen this is.
package version

import "runtime/debug"

// release is set with -ldflags -X by builds that have no version control data.
var release string

// String returns the module's version, or "devel" if the build recorded none.
func String() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
