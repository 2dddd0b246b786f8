package funcs

import (
	"cmp"
	"math"
	"strconv"
	"strings"

	"github.com/open2b/scriggo/builtin"
	"github.com/open2b/scriggo/native"

	"github.com/platen-ingress/platen/internal/value"
)

func numberFuncs() native.Declarations {
	return native.Declarations{
		"abs":         builtin.Abs,
		"ceil":        func(v any) float64 { return math.Ceil(value.Float(v)) },
		"formatFloat": formatFloat,
		"formatInt":   formatInt,
		"max":         builtin.Max,
		"min":         builtin.Min,
		"parseFloat":  builtin.ParseFloat,
		"parseInt":    builtin.ParseInt,
		"pow":         builtin.Pow,
		"semver_gte":  semverGTE,
	}
}

func formatFloat(f float64, format string, precision int) string {
	if format != "e" && format != "f" && format != "g" {
		abort("formatFloat: the format must be e, f or g, not %.20q", format)
	}
	if precision < -1 || precision > 1000 {
		abort("formatFloat: the precision must be from -1 to 1000, not %d", precision)
	}
	return builtin.FormatFloat(f, format, precision)
}

func formatInt(i, base int) string {
	if base < 2 || base > 36 {
		abort("formatInt: the base must be from 2 to 36, not %d", base)
	}
	return builtin.FormatInt(i, base)
}

// semverGTE compares major and minor alone. It is false if either side is no version, so that an
// unknown version enables no feature.
func semverGTE(version, target any) bool {
	major, minor, ok := majorMinor(version)
	wantMajor, wantMinor, wantOK := majorMinor(target)
	return ok && wantOK && cmp.Or(cmp.Compare(major, wantMajor), cmp.Compare(minor, wantMinor)) >= 0
}

func majorMinor(v any) (major, minor int, ok bool) {
	s := strings.TrimPrefix(strings.TrimSpace(value.String(v)), "v")
	if end := strings.IndexAny(s, "-+"); end >= 0 {
		s = s[:end]
	}
	majorText, rest, hasMinor := strings.Cut(s, ".")
	major, err := strconv.Atoi(majorText)
	if err == nil && hasMinor {
		minorText, _, _ := strings.Cut(rest, ".")
		minor, err = strconv.Atoi(minorText)
	}
	return major, minor, err == nil
}
