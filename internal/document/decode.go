package document

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/platen-ingress/platen/internal/spelling"
)

// maxErrors keeps a file that is wrong throughout from burying its first faults.
const maxErrors = 100

// Decoder fills Go values from nodes, by their json tags. It refuses keys that
// a struct does not have, and goes on after a fault so as to report them all.
type Decoder struct {
	// File is named in errors.
	File string
	// Lines, if not nil, receives the line of each field by its path. It does not
	// reach into values of type any.
	Lines map[string]int

	errs   []error
	fields map[reflect.Type]map[string][]int
}

// Unmarshal decodes the one document of a text into the value that into points to.
func Unmarshal(file string, data []byte, into any) error {
	n, err := ParseOne(file, data)
	if err != nil {
		return err
	}
	return (&Decoder{File: file}).Decode(n, "", into)
}

// Decode fills the value that into points to from n, whose path is field. The
// error joins an *Error for each fault.
func (d *Decoder) Decode(n Node, field string, into any) error {
	d.errs = nil
	d.decode(n, field, reflect.ValueOf(into).Elem())
	return errors.Join(d.errs...)
}

func (d *Decoder) fail(n Node, field, format string, args ...any) {
	if len(d.errs) < maxErrors {
		d.errs = append(d.errs, &Error{d.File, n.Line, field, fmt.Sprintf(format, args...)})
	} else if len(d.errs) == maxErrors {
		d.errs = append(d.errs, &Error{File: d.File, Message: "too many errors"})
	}
}

func (d *Decoder) decode(n Node, field string, v reflect.Value) {
	if d.Lines != nil && v.Kind() != reflect.Interface {
		d.Lines[field] = n.Line
	}
	if n.Kind == Null {
		return
	}
	is := func(want Kind) bool {
		if n.Kind != want {
			d.fail(n, field, "must be %s, not %s", want, n.Kind)
		}
		return n.Kind == want
	}
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		d.decode(n, field, v.Elem())
	case reflect.Interface:
		v.Set(reflect.ValueOf(n.Value()))
	case reflect.String:
		// Any scalar will do: `revision: 1.10` can only mean "1.10".
		if n.Kind < List || is(String) {
			v.SetString(strings.Clone(n.Text))
		}
	case reflect.Bool:
		if is(Bool) {
			v.SetBool(n.literal == "true")
		}
	case reflect.Int, reflect.Int32, reflect.Int64:
		if i, err := strconv.ParseInt(n.literal, 10, v.Type().Bits()); err == nil {
			v.SetInt(i)
		} else if is(Number) {
			d.fail(n, field, "must be a whole number of at most %d bits", v.Type().Bits())
		}
	case reflect.Slice:
		if is(List) {
			v.Set(reflect.MakeSlice(v.Type(), len(n.Items), len(n.Items)))
			for i, item := range n.Items {
				d.decode(item, field+"["+strconv.Itoa(i)+"]", v.Index(i))
			}
		}
	case reflect.Map:
		if is(Map) {
			d.decodeMap(n, field, v)
		}
	case reflect.Struct:
		if is(Map) {
			d.decodeStruct(n, field, v)
		}
	default:
		d.fail(n, field, "cannot be decoded into %s", v.Type())
	}
}

func (d *Decoder) decodeMap(n Node, field string, v reflect.Value) {
	if v.IsNil() {
		v.Set(reflect.MakeMapWithSize(v.Type(), len(n.Items)))
	}
	for _, member := range n.Items {
		element := reflect.New(v.Type().Elem()).Elem()
		d.decode(member, child(field, member.Key), element)
		v.SetMapIndex(reflect.ValueOf(member.Key).Convert(v.Type().Key()), element)
	}
}

func (d *Decoder) decodeStruct(n Node, field string, v reflect.Value) {
	fields := d.fieldsOf(v.Type())
	for _, member := range n.Items {
		if index, known := fields[member.Key]; known {
			d.decode(member, child(field, member.Key), v.FieldByIndex(index))
		} else if len(d.errs) <= maxErrors {
			hint := spelling.Hint(member.Key, maps.Keys(fields))
			if hint == "" {
				hint = "; the fields here are " + strings.Join(slices.Sorted(maps.Keys(fields)), ", ")
			}
			d.fail(member, field, "unknown field %q%s", member.Key, hint)
		}
	}
}

func (d *Decoder) fieldsOf(t reflect.Type) map[string][]int {
	if d.fields[t] == nil {
		fields := map[string][]int{}
		for _, f := range reflect.VisibleFields(t) {
			if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); name != "" && name != "-" {
				fields[name] = f.Index
			}
		}
		if d.fields == nil {
			d.fields = map[reflect.Type]map[string][]int{}
		}
		d.fields[t] = fields
	}
	return d.fields[t]
}

func child(field, key string) string {
	if field == "" {
		return key
	}
	return field + "." + key
}
