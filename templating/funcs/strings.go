package funcs

import (
	"crypto/sha256"
	"encoding/hex"
	"path"
	"strings"

	"github.com/open2b/scriggo/builtin"
	"github.com/open2b/scriggo/native"
	"golang.org/x/text/cases"
	"golang.org/x/text/language"

	"github.com/platen-ingress/platen/internal/value"
)

func stringFuncs() native.Declarations {
	return native.Declarations{
		"abbreviate":    builtin.Abbreviate,
		"basename":      basename,
		"capitalize":    builtin.Capitalize,
		"capitalizeAll": builtin.CapitalizeAll,
		"hasPrefix":     strings.HasPrefix,
		"hasSuffix":     strings.HasSuffix,
		"indent":        indent,
		"index":         strings.Index,
		"indexAny":      withSet(strings.IndexAny),
		"isdigit":       isDigit,
		"join":          join,
		"join_key":      joinKey,
		"lastIndex":     strings.LastIndex,
		"make_guid":     makeGUID,
		"replace":       replace,
		"replaceAll":    replace,
		"runeCount":     builtin.RuneCount,
		"split":         split,
		"splitAfter":    func(s, sep string) []string { return splitAfterN(s, sep, -1) },
		"splitAfterN":   splitAfterN,
		"splitN":        splitN,
		"sprint":        sprint,
		"sprintf":       sprintf,
		"strip":         strings.TrimSpace,
		"title":         title,
		"toKebab":       growing(builtin.ToKebab, 8),
		"toLower":       strings.ToLower,
		"toUpper":       strings.ToUpper,
		"trim":          withSet(strings.Trim),
		"trimLeft":      withSet(strings.TrimLeft),
		"trimPrefix":    strings.TrimPrefix,
		"trimRight":     withSet(strings.TrimRight),
		"trimSpace":     strings.TrimSpace,
		"trimSuffix":    strings.TrimSuffix,

		"strings_contains": func(s, sub any) bool { return strings.Contains(value.String(s), value.String(sub)) },
		"strings_lower":    func(s any) string { return strings.ToLower(value.String(s)) },
		"strings_replace":  func(s, old, with any) string { return replace(value.String(s), value.String(old), value.String(with)) },
		"strings_split":    func(s, sep any) []string { return split(value.String(s), value.String(sep)) },
		"strings_splitn":   func(s, sep, n any) []string { return splitN(value.String(s), value.String(sep), value.Int(n)) },
		"strings_trim":     func(s any) string { return strings.TrimSpace(value.String(s)) },
	}
}

// Searching by a glob or a set of characters costs the product of two lengths.
const (
	maxOperand = 4096
	maxSearch  = 1 << 32
)

func checkOperand(what, s string) {
	if len(s) > maxOperand {
		panic(&value.LimitError{What: "the length of a " + what, Limit: maxOperand})
	}
}

func checkSearch(text, pattern string) {
	if len(text)*len(pattern) > maxSearch {
		abort("a text of %d bytes is too long for a pattern of %d", len(text), len(pattern))
	}
}

func withSet[T any](f func(s, set string) T) func(s, set string) T {
	return func(s, set string) T {
		checkSearch(s, set)
		return f(s, set)
	}
}

// growing guards a function that needs up to factor bytes for each byte of its argument.
func growing(f func(string) string, factor int) func(string) string {
	return func(s string) string {
		value.CheckString(len(s) * factor)
		return f(s)
	}
}

func basename(p string) string {
	if p == "" {
		return ""
	}
	return path.Base(p)
}

// title makes a Caser for each call, as one is not safe for concurrent use.
func title(s any) string { return cases.Title(language.English).String(value.String(s)) }

func isDigit(v any) bool {
	s := value.String(v)
	return s != "" && !strings.ContainsFunc(s, func(c rune) bool { return c < '0' || c > '9' })
}

func replace(s, old, with string) string {
	if growth := len(with) - len(old); growth > 0 && len(s)+(len(s)+1)*growth > value.MaxString {
		value.CheckString(len(s) + strings.Count(s, old)*growth)
	}
	return strings.ReplaceAll(s, old, with)
}

func split(s, sep string) []string { return splitN(s, sep, -1) }

func splitN(s, sep string, n int) []string { return strings.SplitN(s, sep, partCount(s, sep, n)) }

func splitAfterN(s, sep string, n int) []string {
	return strings.SplitAfterN(s, sep, partCount(s, sep, n))
}

// partCount returns n, lowered so that splitting reserves no more than the limit.
func partCount(s, sep string, n int) int {
	if len(s) < value.MaxElements || 0 <= n && n <= value.MaxElements {
		return n
	}
	parts := strings.Count(s, sep) + 1
	value.CheckElements(parts)
	return parts
}

func join(items any, sep string) string { return joinTexts(texts(items), sep) }

func joinTexts(parts []string, sep string) string {
	size := max(len(parts)-1, 0) * len(sep)
	for _, part := range parts {
		size += len(part)
	}
	value.CheckString(size)
	return strings.Join(parts, sep)
}

func joinKey(sep string, parts ...any) string {
	list := make([]string, 0, 8) // on the stack
	built := 0
	for _, part := range parts {
		list = append(list, formatWithin(part, &built))
	}
	return joinTexts(list, sep)
}

// makeGUID follows HAProxy's rule for a guid: at most 127 characters, each a letter, a digit or
// one of ".:-_". Whatever it has to cut or replace is made up for by a hash of the whole.
func makeGUID(parts ...any) string {
	const maxLength, hashBytes = 127, 8
	whole := joinKey(":", parts...)
	guid := strings.Map(func(c rune) rune {
		if 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || strings.ContainsRune(".:-_", c) {
			return c
		}
		return '_'
	}, whole[:min(len(whole), maxLength)])
	if guid == whole {
		return guid
	}
	sum := sha256.Sum256([]byte(whole))
	return guid[:min(len(guid), maxLength-1-2*hashBytes)] + "." + hex.EncodeToString(sum[:hashBytes])
}

// indent takes a width or a prefix, then whether to include the first line and blank lines.
func indent(text, width any, flags ...bool) string {
	if len(flags) > 2 {
		abort("indent takes at most 4 arguments")
	}
	first, blank := len(flags) > 0 && flags[0], len(flags) > 1 && flags[1]
	prefix, ok := width.(string)
	if !ok {
		n, ok := value.AsNumber(width)
		if !ok || !n.Whole || n.Int < 0 {
			abort("indent: the width must be a string or a whole number of spaces")
		}
		value.CheckString(int(n.Int))
		prefix = strings.Repeat(" ", int(n.Int))
	}
	s := value.String(text)
	size := len(s) + (strings.Count(s, "\n")+1)*len(prefix)
	value.CheckString(size)
	var out strings.Builder
	out.Grow(size)
	for line := range strings.Lines(s) {
		switch {
		case out.Len() == 0 && !first:
		case blank || strings.TrimSpace(line) != "":
			out.WriteString(prefix)
		}
		out.WriteString(line)
	}
	return out.String()
}
