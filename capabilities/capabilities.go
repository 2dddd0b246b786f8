// Package capabilities turns an HAProxy version into the feature flags that
// templates read as `capabilities`.
package capabilities

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
)

// Version is an HAProxy release. The zero Version means unknown and sorts
// before every release.
type Version struct {
	Major, Minor, Patch int
}

var versionPattern = regexp.MustCompile(
	`^\s*(?:HA-?Proxy version |v)?(\d{1,4})\.(\d{1,4})(?:\.(\d{1,4}))?(?:[-+~\s]|$)`)

// Parse reads "3.2", "3.2.26", a packaged version such as "2.6.12-1+deb12u3"
// or "3.4-dev2", or the output of `haproxy -v`.
func Parse(s string) (Version, error) {
	match := versionPattern.FindStringSubmatch(s)
	if match == nil {
		return Version{}, fmt.Errorf("%.40q is not an HAProxy version: want MAJOR.MINOR, such as 3.2", s)
	}
	var parts [3]int
	for i, digits := range match[1:] {
		parts[i], _ = strconv.Atoi(digits) // only an absent patch level fails, and it is 0
	}
	return Version{Major: parts[0], Minor: parts[1], Patch: parts[2]}, nil
}

// Compare returns -1, 0 or +1 as v is older than, the same as or newer than w.
func (v Version) Compare(w Version) int {
	return cmp.Or(cmp.Compare(v.Major, w.Major), cmp.Compare(v.Minor, w.Minor), cmp.Compare(v.Patch, w.Patch))
}

// AtLeast reports whether v belongs to the series major.minor or a later one.
func (v Version) AtLeast(major, minor int) bool {
	return v.Compare(Version{Major: major, Minor: minor}) >= 0
}

// IsZero reports whether the version is unknown.
func (v Version) IsZero() bool { return v == Version{} }

// Series returns the version without its patch level, such as "3.2".
func (v Version) Series() string { return fmt.Sprintf("%d.%d", v.Major, v.Minor) }

// String returns the version in full, such as "3.2.26".
func (v Version) String() string { return fmt.Sprintf("%s.%d", v.Series(), v.Patch) }

// Set holds feature flags by their name in templates. A missing key is false.
type Set map[string]bool

// For returns the flags of an HAProxy version. Every known flag is present.
//
// QUIC also depends on how HAProxy was built. Its flag is set from 3.0, the
// first series that both Debian and the official images build with it.
func For(v Version) Set {
	return Set{
		"supports_crt_list":               v.AtLeast(1, 5),
		"supports_map_storage":            v.AtLeast(1, 5),
		"supports_general_storage":        v.AtLeast(1, 5),
		"supports_runtime_maps":           v.AtLeast(1, 5),
		"supports_runtime_servers":        v.AtLeast(1, 7),
		"supports_http2":                  v.AtLeast(1, 8),
		"supports_runtime_certificates":   v.AtLeast(2, 2),
		"supports_named_defaults":         v.AtLeast(2, 4),
		"supports_runtime_ca_files":       v.AtLeast(2, 5),
		"supports_dynamic_servers":        v.AtLeast(2, 6),
		"supports_quic":                   v.AtLeast(3, 0),
		"supports_guid":                   v.AtLeast(3, 0),
		"supports_hash_key":               v.AtLeast(3, 0),
		"supports_dynamic_server_cookies": v.AtLeast(3, 0),
		"supports_server_init_state":      v.AtLeast(3, 1),
		"supports_dynamic_backends":       v.AtLeast(3, 4),
	}
}
