package funcs

import (
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/open2b/scriggo/native"

	"github.com/platen-ingress/platen/internal/value"
)

func collectionFuncs() native.Declarations {
	return native.Declarations{
		"glob_match":    globMatch,
		"keys":          keys,
		"map_extract":   mapExtract,
		"merge":         mergeMaps,
		"namespace":     namespace,
		"selectattr":    selectAttr,
		"seq":           seq,
		"sort_ints":     sortInts,
		"sort_strings":  sortStrings,
		"toSlice":       toSlice,
		"toStringSlice": toStringSlice,
		"to_str_map":    toStrMap,
	}
}

// isEmpty reports whether v stands for an absent collection. Templates write both
// dig(…) and dig(…) | fallback("").
func isEmpty(v any) bool { return v == "" || value.IsNil(v) }

func toSlice(v any) []any {
	if list, _ := value.Slice(v); list != nil {
		return list
	}
	return []any{}
}

// elements is toSlice for functions in which anything but a list is a mistake.
func elements(v any) []any {
	list, ok := value.Slice(v)
	if !ok && !isEmpty(v) {
		abort("want a list, not %s", describe(v))
	}
	return list
}

// describe names the type of v briefly; that of a typed resource spells out its whole schema.
func describe(v any) string {
	t := reflect.TypeOf(v)
	if name := t.String(); !strings.Contains(name, "struct {") {
		return name
	}
	if t.Kind() == reflect.Slice {
		return "a list of objects"
	}
	return "an object"
}

// texts returns the formatted elements of a list, or the keys of a map. The result is read-only.
func texts(v any) []string {
	if list, ok := v.([]string); ok {
		return list
	}
	if reflect.ValueOf(v).Kind() == reflect.Map {
		return keys(v)
	}
	list := elements(v)
	out := make([]string, len(list))
	built := 0
	for i, e := range list {
		out[i] = formatWithin(e, &built)
	}
	return out
}

// formatWithin formats v, and counts any text that it had to build towards one limit.
func formatWithin(v any, built *int) string {
	s, ok := v.(string)
	if !ok {
		s = value.String(v)
		*built += len(s)
		value.CheckString(*built)
	}
	return s
}

func toStringSlice(v any) []string { return append([]string{}, texts(v)...) }

func sortStrings(v any) []string {
	list := toStringSlice(v)
	slices.Sort(list)
	return list
}

func sortInts(v any) []int {
	list := elements(v)
	out := make([]int, len(list))
	for i, e := range list {
		out[i] = value.Int(e)
	}
	slices.Sort(out)
	return out
}

func keys(m any) []string {
	list, ok := value.Keys(m)
	if !ok && !isEmpty(m) {
		abort("want a map, not %s", describe(m))
	}
	if list == nil {
		return []string{}
	}
	return list
}

func toStrMap(v any) map[string]string {
	if m, ok := v.(map[string]string); ok && m != nil {
		return maps.Clone(m)
	}
	entries := namespace(v)
	out := make(map[string]string, len(entries))
	built := 0
	for k, e := range entries {
		out[k] = formatWithin(e, &built)
	}
	return out
}

// namespace returns a shallow copy of any string-keyed map or object.
func namespace(v any) map[string]any {
	if m, ok := v.(map[string]any); ok && m != nil {
		return maps.Clone(m)
	}
	names := keys(v)
	out := make(map[string]any, len(names))
	for _, k := range names {
		out[k] = value.Dig(v, k)
	}
	return out
}

func mergeMaps(a, b any) map[string]any {
	out := namespace(a)
	upper, ok := b.(map[string]any)
	if !ok {
		upper = namespace(b)
	}
	maps.Copy(out, upper)
	value.CheckElements(len(out))
	return out
}

func globMatch(items any, pattern string) []string {
	checkOperand("pattern", pattern)
	if _, err := path.Match(pattern, ""); err != nil {
		abort("invalid glob pattern %q", pattern)
	}
	out := []string{}
	for _, item := range texts(items) {
		checkSearch(item, pattern)
		if ok, _ := path.Match(pattern, item); ok {
			out = append(out, item)
		}
	}
	return out
}

func mapExtract(items any, keyPath string) []any {
	checkOperand("key path", keyPath)
	list, steps := elements(items), strings.Split(keyPath, ".")
	out := make([]any, len(list))
	for i, item := range list {
		out[i] = value.Dig(item, steps...)
	}
	return out
}

func selectAttr(items any, attr string, test ...any) []any {
	keep := attrTest(test)
	out := []any{}
	for _, item := range elements(items) {
		if keep(value.Dig(item, attr)) {
			out = append(out, item)
		}
	}
	return out
}

func attrTest(test []any) func(any) bool {
	if len(test) == 0 {
		return value.Truth
	}
	if len(test) != 2 {
		abort("selectattr takes an operator and a value together")
	}
	switch operator, operand := value.String(test[0]), test[1]; operator {
	case "eq":
		return func(v any) bool { return sameAttr(v, operand) }
	case "ne":
		return func(v any) bool { return !sameAttr(v, operand) }
	case "in":
		return memberOf(elements(operand))
	default:
		abort("selectattr: unknown operator %q: want eq, ne or in", operator)
		return nil
	}
}

// sameAttr lets an absent attribute equal "", since a typed resource cannot tell them apart.
func sameAttr(v, operand any) bool { return v == nil && operand == "" || value.Equal(v, operand) }

// memberOf indexes the operands by their text, which equal values share.
func memberOf(operands []any) func(any) bool {
	byText := make(map[string][]any, len(operands))
	built := 0
	for _, operand := range operands {
		text := formatWithin(operand, &built)
		if !slices.ContainsFunc(byText[text], func(e any) bool { return value.Equal(e, operand) }) {
			byText[text] = append(byText[text], operand)
		}
	}
	return func(v any) bool {
		return slices.ContainsFunc(byText[formatWithin(v, &built)], func(e any) bool { return sameAttr(v, e) })
	}
}

func seq(count any) []int {
	n := max(value.Int(count), 0)
	value.CheckElements(n)
	out := make([]int, n)
	for i := range out {
		out[i] = i
	}
	return out
}
