package eval

import (
	"reflect"
	"slices"
	"unsafe"

	"github.com/platen-ingress/platen/internal/value"
	"github.com/platen-ingress/platen/templating/internal/ir"
	"github.com/platen-ingress/platen/templating/internal/syntax"
)

func nilField(n *ir.Node) {
	panic(syntax.Errorf(n.Pos, "cannot use the field %s of nil", n.Name).
		WithHint("test for nil first: GetSingle gives nil when nothing matches"))
}

// fieldPath joins a chain of field selections that follows no pointer but base.
func fieldPath(n *ir.Node) (base, first *ir.Node, path []int) {
	for base = n; base.Op == ir.Field && (base == n || base.Type.Kind() == reflect.Struct); base = base.Args[0] {
		first, path = base, append(slices.Clone(base.Index), path...)
	}
	return base, first, path
}

func (c *compiler) field(n *ir.Node) code {
	base, first, path := fieldPath(n)
	get, pointer := c.expr(base).v, base.Type.Kind() == reflect.Pointer
	field := func(v reflect.Value) reflect.Value {
		if pointer {
			if v = v.Elem(); !v.IsValid() {
				nilField(first)
			}
		}
		return v.FieldByIndex(path)
	}
	offset, direct := offsetOf(base.Type, path)
	if direct && base.Op == ir.Load && !isCell(base.Var) {
		// Most of what templates do is to read a scalar field of a local variable.
		in := &localField{c.local(base.Var), offset, pointer}
		switch n.Type.Kind() {
		case reflect.String:
			return code{s: func(f *frame) string {
				if p := in.address(f); p != nil {
					return *(*string)(p)
				}
				return field(get(f)).String()
			}}
		case reflect.Int:
			return code{i: func(f *frame) int64 {
				if p := in.address(f); p != nil {
					return int64(*(*int)(p))
				}
				return field(get(f)).Int()
			}}
		default:
		}
	}
	return fromValue(n.Type, func(f *frame) reflect.Value { return field(get(f)) })
}

// A localField is a field of the struct that a slot holds, or points to.
type localField struct {
	slot    int
	offset  uintptr
	pointer bool
}

// address returns nil if the pointer is nil or the struct has no address.
func (l *localField) address(f *frame) unsafe.Pointer {
	v := &f.vars[l.slot].V
	if l.pointer {
		if p := v.UnsafePointer(); p != nil {
			return unsafe.Add(p, l.offset)
		}
	} else if v.CanAddr() {
		return unsafe.Add(unsafe.Pointer((*v).UnsafeAddr()), l.offset)
	}
	return nil
}

// offsetOf returns where a nested field lies, unless a pointer leads to it.
func offsetOf(t reflect.Type, path []int) (offset uintptr, direct bool) {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	for _, i := range path {
		if t.Kind() != reflect.Struct {
			return 0, false
		}
		offset, t = offset+t.Field(i).Offset, t.Field(i).Type
	}
	return offset, true
}

func inRange(n *ir.Node, i int64, length int) int {
	if i < 0 || i >= int64(length) {
		fail(n, "index %d is out of range: the length is %d", i, length)
	}
	return int(i)
}

var stringMap = reflect.TypeFor[map[string]string]()

func (c *compiler) index(n *ir.Node) code {
	t := n.Args[0].Type
	if t.Kind() == reflect.Map && t != ir.Object && t != stringMap {
		lookup := c.mapLookup(n)
		return fromValue(n.Type, func(f *frame) reflect.Value { v, _ := lookup(f); return v })
	}
	switch base, key := c.expr(n.Args[0]), c.expr(n.Args[1]); {
	case t == ir.Object:
		return code{a: func(f *frame) any { return base.v(f).Interface().(map[string]any)[key.s(f)] }}
	case t == stringMap:
		return code{s: func(f *frame) string { return base.v(f).Interface().(map[string]string)[key.s(f)] }}
	case base.s != nil:
		return code{i: func(f *frame) int64 {
			s := base.s(f)
			return int64(s[inRange(n, key.i(f), len(s))])
		}}
	default:
		return fromValue(n.Type, func(f *frame) reflect.Value {
			v := base.v(f)
			i := key.i(f)
			return v.Index(inRange(n, i, v.Len()))
		})
	}
}

// mapKey compiles the key of a map's entry.
func (c *compiler) mapKey(n *ir.Node) func(*frame) reflect.Value {
	get := c.reflected(n)
	if k := n.Type.Kind(); k != reflect.Pointer && k != reflect.Interface && k != reflect.Struct && k != reflect.Array {
		return get
	}
	return func(f *frame) reflect.Value {
		key := get(f)
		if f.r.at = n; !value.Comparable(key) {
			fail(n, "%s cannot be a map's key", typeName(key.Type()))
		}
		if f.r.Recording() {
			f.r.observeIdentity(key)
		}
		return key
	}
}

// dynamicKey is mapKey for a map whose type is known only at run time.
func dynamicKey(n *ir.Node, key any, m reflect.Value) reflect.Value {
	k := mustCoerce(n, key, m.Type().Key())
	if !value.Comparable(k) {
		fail(n, "%s cannot be a map's key", describe(key))
	}
	return k
}

func (c *compiler) mapLookup(n *ir.Node) func(*frame) (reflect.Value, bool) {
	m, key, zero := c.expr(n.Args[0]).v, c.mapKey(n.Args[1]), reflect.Zero(n.Args[0].Type.Elem())
	return func(f *frame) (reflect.Value, bool) {
		if v := m(f).MapIndex(key(f)); v.IsValid() {
			return v, true
		}
		return zero, false
	}
}

func (c *compiler) dynamicLookup(n *ir.Node) func(*frame) (any, bool) {
	base, key := c.expr(n.Args[0]).a, c.expr(n.Args[1]).a
	return func(f *frame) (any, bool) {
		base, key := base(f), key(f)
		f.r.at = n
		return lookupIn(base, key)
	}
}

// lookupIn is container[key] on interface values. Whatever is missing is nil.
func lookupIn(container, key any) (v any, found bool) {
	if m, ok := container.(map[string]any); ok {
		v, found = m[value.String(key)]
		return v, found
	}
	switch rv := reflect.ValueOf(container); rv.Kind() {
	case reflect.Map:
		if k, ok := coerced(key, rv.Type().Key()); ok && value.Comparable(k) {
			e := rv.MapIndex(k)
			return value.Box(e), e.IsValid()
		}
	case reflect.Slice, reflect.Array, reflect.String:
		if i, ok := value.AsNumber(key); ok && i.Whole && i.Int >= 0 && i.Int < int64(rv.Len()) {
			return value.Box(rv.Index(int(i.Int))), true
		}
	default:
		v = value.Dig(container, value.String(key))
	}
	return v, v != nil
}

func (c *compiler) slice(n *ir.Node) code {
	bound := func(arg *ir.Node) func(*frame, int) int64 {
		if arg == nil {
			return func(_ *frame, otherwise int) int64 { return int64(otherwise) }
		}
		get := c.expr(arg).i
		return func(f *frame, _ int) int64 { return get(f) }
	}
	low, high := bound(n.Args[1]), bound(n.Args[2])
	bounds := func(f *frame, length int) (int, int) {
		i, j := low(f, 0), high(f, length)
		if i < 0 || i > j || j > int64(length) {
			fail(n, "[%d:%d] is out of range: the length is %d", i, j, length)
		}
		return int(i), int(j)
	}
	cut := func(f *frame, v reflect.Value) reflect.Value {
		i, j := bounds(f, v.Len())
		return v.Slice3(i, j, j) // so that append cannot overwrite what follows
	}
	if n.Args[0].Type.Kind() == reflect.Array {
		array := c.place(n.Args[0])
		return code{v: func(f *frame) reflect.Value { return cut(f, array(f)) }}
	}
	switch base := c.expr(n.Args[0]); {
	case base.s != nil:
		return code{s: func(f *frame) string {
			s := base.s(f)
			i, j := bounds(f, len(s))
			return s[i:j]
		}}
	case base.v != nil:
		return code{v: func(f *frame) reflect.Value { return cut(f, detach(base.v(f))) }}
	default:
		return code{a: func(f *frame) any {
			x := base.a(f)
			switch v := reflect.ValueOf(x); v.Kind() {
			case reflect.String:
				return v.Slice(bounds(f, v.Len())).Interface()
			case reflect.Slice:
				return cut(f, v).Interface()
			case reflect.Invalid:
				bounds(f, 0)
			default:
				fail(n, "cannot slice a value of type %s", describe(x))
			}
			return nil
		}}
	}
}
