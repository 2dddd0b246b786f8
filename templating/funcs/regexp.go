package funcs

import (
	"reflect"
	"regexp"

	"github.com/open2b/scriggo/native"

	"github.com/platen-ingress/platen/internal/value"
	"github.com/platen-ingress/platen/templating/internal/regex"
)

func regexpFuncs() native.Declarations {
	var cache regex.Cache
	compile := func(pattern string) Regexp { return Regexp{must(cache.Compile(pattern))} }
	quote := growing(regexp.QuoteMeta, 2)
	return native.Declarations{
		"Regexp":         reflect.TypeFor[Regexp](),
		"regexp":         compile,
		"regex_search":   func(s, pattern any) bool { return compile(value.String(pattern)).Match(value.String(s)) },
		"sanitize_regex": func(s any) string { return quote(value.String(s)) },
	}
}

// Regexp is the result of the template function regexp. It has the methods of Scriggo's type of
// that name, which mean what those of [regexp.Regexp] do, with limits on time and size.
type Regexp struct{ re *regex.Regexp }

func (r Regexp) compiled() *regex.Regexp {
	if r.re == nil {
		abort("the Regexp is empty: make one with regexp(pattern)")
	}
	return r.re
}

// Match reports whether s holds a match.
func (r Regexp) Match(s string) bool { return must(r.compiled().For(s)).MatchString(s) }

// Find returns the leftmost match, or "".
func (r Regexp) Find(s string) string { return must(r.compiled().For(s)).FindString(s) }

// FindSubmatch returns the leftmost match followed by its groups, or nil.
func (r Regexp) FindSubmatch(s string) []string {
	return must(r.compiled().For(s)).FindStringSubmatch(s)
}

// FindAll returns the first n matches; all of them if n is negative.
func (r Regexp) FindAll(s string, n int) []string {
	var all []string
	for _, match := range must(r.compiled().FindAll(s, n)) {
		all = append(all, s[match[0]:match[1]])
	}
	return all
}

// FindAllSubmatch is FindAll with each match followed by its groups.
func (r Regexp) FindAllSubmatch(s string, n int) [][]string {
	var all [][]string
	for _, match := range must(r.compiled().FindAll(s, n)) {
		groups := make([]string, len(match)/2)
		for i := range groups {
			if match[2*i] >= 0 {
				groups[i] = s[match[2*i]:match[2*i+1]]
			}
		}
		all = append(all, groups)
	}
	return all
}

// ReplaceAll replaces every match. In replacement, $1 and ${name} stand for groups.
func (r Regexp) ReplaceAll(s, replacement string) string {
	return must(r.compiled().Replace(s, replacement))
}

// ReplaceAllFunc replaces every match by what replace returns for it.
func (r Regexp) ReplaceAllFunc(s string, replace func(string) string) string {
	return must(r.compiled().ReplaceFunc(s, func(match []int) (string, error) {
		return replace(s[match[0]:match[1]]), nil
	}))
}

// Split returns at most n pieces of s between the matches; all of them if n is negative.
func (r Regexp) Split(s string, n int) []string {
	must(r.compiled().FindAll(s, n)) // shows that Split is affordable
	return must(r.re.For(s)).Split(s, n)
}
