package funcs

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/platen-ingress/platen/internal/value"
)

// maxEncoded bounds the input of a formatter or encoder, whose escapes multiply it.
const maxEncoded = value.MaxString / 4

// An extent measures a value before it goes to fmt or an encoder, which would follow a cycle
// until the stack overflows, and expand a small graph into a huge tree.
type extent struct {
	values, bytes int
	levels        int  // the sum of all depths, for indented output
	pointers      bool // fmt would print an address
	resources     bool // fmt and the encoders would show absent and hidden fields
}

func measure(v any) extent {
	var e extent
	e.add(reflect.ValueOf(v), 0)
	return e
}

func (e *extent) add(v reflect.Value, depth int) {
	e.values++
	e.levels += depth
	value.CheckElements(e.values)
	value.CheckDepth(depth)
	if v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	switch v.Kind() {
	case reflect.String:
		if e.bytes += v.Len(); e.bytes > maxEncoded {
			panic(&value.LimitError{What: "the text to format, in bytes,", Limit: maxEncoded})
		}
	case reflect.Pointer:
		if v.Type().NumMethod() == 0 {
			e.pointers = true
			e.add(v.Elem(), depth+1)
		} else if !v.IsNil() && !formatsItself(v) { // what it leads to is the engine's or the host's
			e.pointers = true
		}
	case reflect.Slice, reflect.Array:
		for i := range v.Len() {
			e.add(v.Index(i), depth+1)
		}
	case reflect.Map:
		for key, element := range v.Seq2() {
			e.add(key, depth+1)
			e.add(element, depth+1)
		}
	case reflect.Struct:
		resource := value.StructOf(v.Type()).Resource
		e.resources = e.resources || resource
		for i := range v.NumField() {
			if field := v.Field(i); !resource || field.CanInterface() && !field.IsZero() {
				e.add(field, depth+1)
			}
		}
	default:
	}
}

func formatsItself(v reflect.Value) bool {
	return v.CanInterface() && (v.Type().Implements(reflect.TypeFor[fmt.Stringer]()) || v.Type().Implements(reflect.TypeFor[error]()))
}

// printable returns args with all that fmt would print badly made plain. It also returns the
// largest extent among them, and their total size.
func printable(args []any) (_ []any, largest extent, total int) {
	const perValue = 24 // the digits of a number, or brackets
	largest.values = 1
	shared := true
	for i, arg := range args {
		size := perValue
		switch arg := arg.(type) {
		case string:
			size = len(arg)
		case nil, int, bool, float64:
		default:
			e := measure(arg)
			size, largest.values = e.bytes+e.values*perValue, max(largest.values, e.values)
			if e.pointers || e.resources {
				if shared {
					args, shared = slices.Clone(args), false
				}
				args[i] = value.Plain(arg)
			}
		}
		largest.bytes = max(largest.bytes, size)
		total += size
		value.CheckString(total)
	}
	return args, largest, total
}

func sprint(args ...any) string {
	args, _, _ = printable(args)
	return fmt.Sprint(args...)
}

func sprintf(format string, args ...any) string {
	plain, largest, size := printable(args)
	verbs, padding, escapes := scanFormat(format)
	if strings.Contains(format, "[") { // an argument index can repeat an argument
		size = max(size, verbs*largest.bytes)
	}
	value.CheckString(size)
	value.CheckString(padding)
	if escapes {
		size *= 5 // "0x41 " for "A"
	}
	value.CheckString(len(format) + size + padding*largest.values)
	if format == "%T" {
		plain = args
	}
	return fmt.Sprintf(format, plain...)
}

// scanFormat counts the verbs, sums their widths and precisions, and notes whether any of them
// prints several bytes for one.
func scanFormat(format string) (verbs, padding int, escapes bool) {
	const maxWidth = 10_000_000 // fmt refuses more
	for i := 0; i < len(format); i++ {
		if format[i] != '%' {
			continue
		}
		verbs++
		width := 0
		for i++; i < len(format) && strings.IndexByte("0123456789+-# .*[]", format[i]) >= 0; i++ {
			switch c := format[i]; {
			case '0' <= c && c <= '9':
				width = min(width*10+int(c-'0'), maxWidth)
			case c == '*':
				padding += maxWidth / 10
			default:
				padding, width = padding+width, 0
				escapes = escapes || c == '#'
			}
		}
		padding += width
		escapes = escapes || i < len(format) && strings.IndexByte("qxX", format[i]) >= 0
	}
	return verbs, padding, escapes
}
