package eval

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"weak"

	"github.com/platen-ingress/platen/internal/slot"
	"github.com/platen-ingress/platen/internal/value"
	"github.com/platen-ingress/platen/k8sstore"
	"github.com/platen-ingress/platen/templating/internal/ir"
	"github.com/platen-ingress/platen/templating/internal/syntax"
	"github.com/platen-ingress/platen/templating/jsonpath"
)

// objects is the part of a run that hands out the stores' objects.
type objects struct {
	// lent holds the objects that the write barrier is yet to hear of.
	lent []loan
	// copies holds this render's own copies of the objects of the stores in copied.
	// jsonpathSet has changed those of the stores in written.
	copies          map[copyKey]*value.Origin
	copied, written storeSet
}

// A storeSet is never changed in place, so that renders can share one.
type storeSet []*ir.Store

func (set storeSet) has(s *ir.Store) bool { return slices.Contains(set, s) }

func (set storeSet) with(s *ir.Store) storeSet {
	if set.has(s) {
		return set
	}
	return append(slices.Clip(set), s)
}

// after returns the stores to copy in the render that follows an aborted one.
func (set storeSet) after(aborted any) storeSet {
	if again, ok := aborted.(restart); ok && again.store != nil {
		return set.with(again.store)
	}
	return set
}

type loan struct {
	store  *ir.Store
	origin *value.Origin
}

type copyKey struct {
	store *ir.Store
	json  string
}

// decoded is what an object's memo slot holds: its form for each type in use.
type decoded struct {
	typ    reflect.Type
	serial uint64
	// Decoded objects are about twice the size of their JSON. A session needs few
	// of them again, and holds on to those itself, so for it they are kept weakly.
	strong *value.Origin
	weak   weak.Pointer[value.Origin]
	next   *decoded
}

// serials numbers objects, so that their identity can be hashed.
var serials atomic.Uint64

func decode(s *ir.Store, o *k8sstore.Object, serial uint64) *value.Origin {
	origin, err := value.Decode(o.JSON(), s.Type, serial)
	if err != nil {
		panic(&storeError{fmt.Errorf("%s %s does not fit its schema: %w", s.Name, o.ID(), err)})
	}
	return origin
}

// object returns o as templates see it.
func (r *Run) object(s *ir.Store, o *k8sstore.Object) any {
	var origin *value.Origin
	if !r.copied.has(s) {
		origin = r.program.sharedObject(s, o)
	} else if origin = r.copies[copyKey{s, o.JSON()}]; origin == nil {
		if origin = decode(s, o, 0); r.copies == nil {
			r.copies = make(map[copyKey]*value.Origin)
		}
		r.copies[copyKey{s, o.JSON()}] = origin
	}
	if len(r.lent) >= maxLent {
		r.IndexBorrowed()
	}
	r.lent = append(r.lent, loan{s, origin})
	return origin.Value
}

// maxLent bounds the memory that a loop of lookups holds on to.
const maxLent = 1 << 20

// sharedObject returns the one decoded form of o that all renders share.
func (p *Program) sharedObject(s *ir.Store, o *k8sstore.Object) *value.Origin {
	for {
		held, fresh := slot.Of(o).Load(), decoded{typ: s.Type}
		for d, _ := held.(*decoded); d != nil; d = d.next {
			if d.typ != s.Type {
				other := *d
				other.next, fresh.next = fresh.next, &other
			} else if d.strong != nil {
				return d.strong
			} else if origin := d.weak.Value(); origin != nil {
				return origin
			} else {
				fresh.serial = d.serial
			}
		}
		if fresh.serial == 0 {
			fresh.serial = serials.Add(1)
		}
		origin := decode(s, o, fresh.serial)
		if p.inSession.Load() {
			fresh.weak = weak.Make(origin)
		} else {
			fresh.strong = origin
		}
		if slot.Of(o).CompareAndSwap(held, new(fresh)) {
			return origin
		}
	}
}

// ErrStore matches a fault in a store or its objects, as opposed to one in a
// template, such as a lookup outside the namespaces that are watched.
var ErrStore = errors.New("a store could not be read")

type storeError struct{ error }

func (e *storeError) Unwrap() error { return e.error }

func (e *storeError) Is(target error) bool {
	_, outOfScope := errors.AsType[*k8sstore.ScopeError](e.error)
	return target == ErrStore && !outOfScope
}

// Lend implements [memo.Evaluator].
func (r *Run) Lend() {
	for _, l := range r.lent {
		r.Borrow(reflect.ValueOf(l.origin.Value), l.store)
	}
	r.lent = r.lent[:0]
}

// find is the one place at which templates read a store. With no keys it lists.
func (r *Run) find(n *ir.Node, s *ir.Store, keys []string) (found []*k8sstore.Object) {
	r.at = n
	r.step(n)
	if r.ReadStore(s.Index, keys); r.copied.has(s) {
		r.Taint(0, "it reads a store that jsonpathSet changes")
	}
	var err error
	switch reader := r.in.Stores[s.Index]; {
	case reader == nil:
	case keys == nil:
		found, err = reader.List(r.ctx)
	default:
		found, err = reader.Fetch(r.ctx, keys...)
	}
	if err != nil {
		panic(&storeError{fmt.Errorf("reading %s: %w", s.Name, err)})
	}
	if r.trace != nil {
		r.trace.found(r, s, found, keys == nil)
	}
	return found
}

func (r *Run) objectList(t reflect.Type, s *ir.Store, found []*k8sstore.Object) reflect.Value {
	list := r.newSlice(t, len(found), len(found))
	r.lent = slices.Grow(r.lent, len(found))
	for i, o := range found {
		list.Index(i).Set(reflect.ValueOf(r.object(s, o)))
	}
	return list
}

func (c *compiler) storeCall(n *ir.Node) code {
	get, stores := c.reflected(n.Args[0]), c.program.stores
	store := func(f *frame) *ir.Store {
		v := get(f)
		if n.Args[0].Type == ir.Any && (v.Kind() == reflect.Interface || ir.StoreElem(v.Type()) == nil) {
			fail(n, "cannot call %s on %s", n.Name, describe(v.Interface()))
		}
		if v.Field(1).Int() == 0 {
			panic(syntax.Errorf(n.Pos, "cannot call %s: this resource is not watched", n.Name).WithHint("compare the store to nil first"))
		}
		return stores[v.Field(1).Int()-1]
	}
	if n.Name == "APIVersion" {
		return code{s: func(f *frame) string { return store(f).APIVersion }}
	}
	keys := func(*frame) []string { return nil }
	if n.Name != "List" {
		keys = c.texts(n.Args[1])
	}
	if n.Name != "GetSingle" {
		return code{v: func(f *frame) reflect.Value {
			s := store(f)
			return f.r.objectList(n.Type, s, f.r.find(n, s, keys(f)))
		}}
	}
	absent := reflect.Zero(n.Type)
	return fromValue(n.Type, func(f *frame) reflect.Value {
		s, keys := store(f), keys(f)
		switch found := f.r.find(n, s, keys); len(found) {
		case 0:
			return absent
		case 1:
			return reflect.ValueOf(f.r.object(s, found[0]))
		default:
			panic(&storeError{fmt.Errorf("GetSingle: %d objects of %s have the key %s", len(found), s.Name, strings.Join(keys, "/"))})
		}
	})
}

// texts compiles a variadic list of any values to their formatted forms.
func (c *compiler) texts(list *ir.Node) func(*frame) []string {
	if list.Op != ir.Composite {
		get := c.expr(list).v
		return func(f *frame) []string {
			texts := []string{}
			for _, v := range get(f).Interface().([]any) {
				texts = append(texts, value.String(v))
			}
			return texts
		}
	}
	parts := c.formatted(list)
	return func(f *frame) []string {
		texts := make([]string, len(parts))
		for i, part := range parts {
			texts[i] = part(f)
		}
		return texts
	}
}

// formatted compiles each element of a literal []any to its formatted form.
func (c *compiler) formatted(list *ir.Node) (parts []func(*frame) string) {
	for _, arg := range list.Args {
		if arg == nil {
			parts = append(parts, func(*frame) string { return "" })
		} else if arg.Op == ir.Convert && arg.Args[0].Type == ir.String {
			parts = append(parts, c.expr(arg.Args[0]).s)
		} else {
			get := c.expr(arg).a
			parts = append(parts, func(f *frame) string { return value.String(get(f)) })
		}
	}
	return parts
}

// resource is resource(name), which lists a store named at run time.
func (r *Run) resource(n *ir.Node, name string) reflect.Value {
	for _, s := range r.program.stores {
		if s.Name == name {
			return r.objectList(ir.Anys, s, r.find(n, s, nil))
		}
	}
	return reflect.ValueOf([]any(nil))
}

// jsonpathSet writes into a map or an object, in place. A store's objects are
// shared, so the first write to one starts the render again with copies.
func (r *Run) jsonpathSet(n *ir.Node, item any, expression string, v any) bool {
	r.at = n
	path, err := jsonpath.Parse(expression)
	target := reflect.ValueOf(item)
	m, isMap := item.(map[string]any)
	if err != nil || m == nil && value.StampOf(target).Origin == nil {
		return false
	}
	store, lent := r.Write(target.UnsafePointer(), target.UnsafePointer()).(*ir.Store)
	switch {
	case !lent:
		r.writeAll(n, target)
	case !r.copied.has(store):
		panic(restart{store})
	default:
		r.written = r.written.with(store)
		r.WriteAnyway("it calls jsonpathSet")
	}
	if !isMap {
		item = value.Plain(item)
	}
	updated, err := path.With(item, value.Plain(v))
	if err != nil {
		return false
	}
	if isMap {
		maps.Copy(m, updated.(map[string]any))
		target = reflect.ValueOf(updated)
	} else if text, err := json.Marshal(updated); err != nil || value.StampOf(target).Origin.Overwrite(string(text)) != nil {
		return false
	}
	if lent {
		r.Borrow(reflect.Indirect(target), store)
	}
	return true
}
