package eval

import (
	"reflect"
	"strings"

	"github.com/open2b/scriggo/builtin"

	"github.com/platen-ingress/platen/internal/value"
	"github.com/platen-ingress/platen/templating/internal/ir"
	"github.com/platen-ingress/platen/templating/internal/memo"
	"github.com/platen-ingress/platen/templating/internal/syntax"
)

// A Failure is the cause of an error that a template raised with fail.
type Failure struct{ Message string }

func (f *Failure) Error() string { return f.Message }

// builtin compiles the engine's own functions that have one result.
func (c *compiler) builtin(n *ir.Node) code {
	switch n.Name {
	case "len", "cap":
		return code{i: c.length(n)}
	case "append":
		return code{v: c.appendCall(n)}
	case "make":
		return code{v: c.makeCall(n)}
	case "copy":
		return code{i: c.copyCall(n)}
	case "unique_by":
		return code{v: c.uniqueBy(n)}
	case "group_by":
		return code{v: c.groupBy(n)}
	case "shard_slice":
		return code{v: c.shardSlice(n)}
	case "digPath":
		item, path := c.expr(n.Args[0]).a, c.expr(n.Args[1]).s
		return code{a: func(f *frame) any { return value.Dig(item(f), strings.Split(path(f), ".")...) }}
	case "first_seen":
		return code{b: c.firstSeen(n)}
	case "now":
		return code{v: func(f *frame) reflect.Value {
			f.r.Probe("the clock", nil, nil)
			return reflect.ValueOf(builtin.NewTime(f.r.Now()))
		}}
	case "resource":
		name := c.expr(n.Args[0]).s
		return code{v: func(f *frame) reflect.Value { return f.r.resource(n, name(f)) }}
	case "jsonpathSet":
		item, path, v := c.expr(n.Args[0]).a, c.expr(n.Args[1]).s, c.expr(n.Args[2]).a
		return code{b: func(f *frame) bool { return f.r.jsonpathSet(n, item(f), path(f), v(f)) }}
	case "shared.Get":
		name := c.expr(n.Args[0]).s
		return code{a: func(f *frame) any { return f.r.sharedValue(f.r.sharedKey(name(f))) }}
	case "unmarshalJSON":
		return code{a: c.unmarshal(n, builtin.UnmarshalJSON, maxJSON)}
	case "unmarshalYAML":
		return code{a: c.unmarshal(n, builtin.UnmarshalYAML, maxYAML)}
	default:
		raise := c.builtinTuple(n)
		return code{s: func(f *frame) string { raise(f, nil); return "" }}
	}
}

// builtinTuple compiles those that have two results, or none.
func (c *compiler) builtinTuple(n *ir.Node) func(*frame, []memo.Slot) {
	switch n.Name {
	case "sort_by":
		return c.sortBy(n)
	case "shared.ComputeIfAbsent":
		return c.computeIfAbsent(n)
	case "delete":
		return c.deleteCall(n)
	case "sort", "reverse":
		return c.reorder(n)
	default: // fail and panic
		get := c.expr(n.Args[0]).a
		return func(f *frame, _ []memo.Slot) {
			message := value.String(get(f))
			panic(&syntax.Error{Pos: n.Pos, Message: message, Cause: &Failure{message}})
		}
	}
}

func (c *compiler) length(n *ir.Node) func(*frame) int64 {
	switch x := c.expr(n.Args[0]); {
	case x.s != nil:
		return func(f *frame) int64 { return int64(len(x.s(f))) }
	case x.v != nil:
		// Spare capacity is the evaluator's own affair, so cap is len.
		return func(f *frame) int64 { return int64(x.v(f).Len()) }
	default:
		return func(f *frame) int64 {
			v := x.a(f)
			length, ok := value.Len(v)
			if !ok {
				fail(n, "a value of type %s has no len", describe(v))
			}
			return int64(length)
		}
	}
}

func (c *compiler) copyCall(n *ir.Node) func(*frame) int64 {
	to, from := c.owned(n.Args[0]), c.owned(n.Args[1])
	c.program.writesElements.Store(true)
	return func(f *frame) int64 {
		to, from := to(f), from(f)
		f.r.step(n)
		f.r.writeAll(n, to)
		return int64(reflect.Copy(to, from))
	}
}

func (c *compiler) deleteCall(n *ir.Node) func(*frame, []memo.Slot) {
	get, key := c.expr(n.Args[0]).a, c.expr(n.Args[1]).a
	return func(f *frame, _ []memo.Slot) {
		v, key := get(f), key(f)
		if value.IsNil(v) {
			return
		}
		m := reflect.ValueOf(v)
		if f.r.at = n; m.Kind() != reflect.Map {
			fail(n, "delete needs a map, not %s", describe(v))
		}
		f.r.writeAll(n, m)
		m.SetMapIndex(dynamicKey(n, key, m), reflect.Value{})
	}
}

// reorder compiles sort and reverse, which work in place.
func (c *compiler) reorder(n *ir.Node) func(*frame, []memo.Slot) {
	get, reorder := c.expr(n.Args[0]).a, func(_ *frame, list any) { builtin.Reverse(list) }
	if n.Name == "sort" {
		less := c.expr(n.Args[1]).v
		reorder = func(f *frame, list any) {
			before := less(f).Interface().(func(i, j int) bool)
			if before == nil && list != nil {
				before = f.r.naturalOrder(n, reflect.ValueOf(list))
			}
			builtin.Sort(list, before)
		}
	}
	c.program.writesElements.Store(true)
	return func(f *frame, _ []memo.Slot) {
		list := get(f)
		if v := reflect.ValueOf(list); v.Kind() == reflect.Slice {
			f.r.writeAll(n, v)
		} else if list != nil {
			fail(n, "%s needs a slice, not %s", n.Name, describe(list))
		}
		f.r.calling(n)
		reorder(f, list)
	}
}

// naturalOrder orders a list for sort without a func. Scriggo's own order can
// neither be interrupted nor survive a value that contains itself.
func (r *Run) naturalOrder(n *ir.Node, list reflect.Value) func(i, j int) bool {
	return func(i, j int) bool {
		r.step(n)
		return value.Compare(list.Index(i).Interface(), list.Index(j).Interface()) < 0
	}
}

// largestPart returns the size of the largest value that decoding into t can
// make for a single element of the text.
func largestPart(t reflect.Type, seen map[reflect.Type]bool) (size int) {
	if seen[t] {
		return 0
	}
	switch seen[t] = true; t.Kind() {
	case reflect.Slice, reflect.Map, reflect.Pointer:
		return max(int(t.Elem().Size()), largestPart(t.Elem(), seen))
	case reflect.Array:
		return largestPart(t.Elem(), seen)
	case reflect.Struct:
		for field := range t.Fields() {
			size = max(size, largestPart(field.Type, seen))
		}
	default:
	}
	return size
}

// unmarshal decodes into a new value, so that it writes to nothing but the target.
func (c *compiler) unmarshal(n *ir.Node, decode func(string, any) error, limit int) func(*frame) any {
	text, target := c.expr(n.Args[0]).s, c.expr(n.Args[1]).a
	return func(f *frame) any {
		text, target := text(f), reflect.ValueOf(target(f))
		if f.r.calling(n); target.Kind() != reflect.Pointer || target.IsNil() {
			fail(n, "%s needs a pointer, as in &v", n.Name)
		}
		if len(text) > limit {
			fail(n, "%s takes at most %d bytes", n.Name, limit)
		}
		elements := 1 // at most, in JSON and in YAML
		for _, separator := range [...]string{",", "[", "{", "\n", "- "} {
			elements += strings.Count(text, separator)
		}
		if elements*largestPart(target.Type().Elem(), map[reflect.Type]bool{}) > value.MaxString {
			fail(n, "%s could need more than %d bytes for this text and this type", n.Name, value.MaxString)
		}
		fresh := reflect.New(target.Type().Elem())
		if err := decode(text, fresh.Interface()); err != nil {
			return err
		}
		f.r.writeAll(n, target)
		target.Elem().Set(fresh.Elem())
		return nil
	}
}

// These keep what one call decodes well within a render's memory. Dense YAML takes
// a hundred times its size.
const maxJSON, maxYAML = 16 << 20, 4 << 20

func (c *compiler) firstSeen(n *ir.Node) func(*frame) bool {
	texts := c.texts(n.Args[0])
	return func(f *frame) bool {
		f.r.at = n
		texts := texts(f)
		h := f.r.Hasher()
		for _, text := range texts {
			h.String(text)
		}
		return f.r.Claim(h.Key(), 0) == memo.First
	}
}

func (r *Run) sharedKey(name string) memo.Key {
	h := r.Hasher()
	h.String(name)
	return h.Key()
}

func (r *Run) sharedValue(key memo.Key) any {
	e := r.Get(key)
	if e == nil {
		return nil
	}
	if r.trace != nil {
		r.trace.got(key)
	}
	return e.Value
}

func (c *compiler) computeIfAbsent(n *ir.Node) func(*frame, []memo.Slot) {
	name, factory := c.expr(n.Args[0]).s, c.closure(n.Args[1])
	return func(f *frame, out []memo.Slot) {
		r := f.r
		key := r.sharedKey(name(f))
		if r.Has(key) {
			out[0].A, out[1].N = r.sharedValue(key), 0
			return
		}
		began, g := r.Clock(), r.push(factory(f), n)
		if r.Recording() && g.closure.fn.site != nil {
			g.call = n
			g.region(false, true)
			r.depth--
		} else if r.Recording() {
			fail(n, "the factory must be a func of the template")
		} else {
			g.run(n, true)
			r.trace.computed(key)
		}
		out[0].A, out[1].N = r.Set(key, g.results()[0].A, began, false).Value, 1
	}
}
