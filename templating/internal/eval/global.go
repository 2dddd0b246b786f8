package eval

import (
	"reflect"

	"github.com/platen-ingress/platen/internal/value"
	"github.com/platen-ingress/platen/templating/internal/ir"
	"github.com/platen-ingress/platen/templating/internal/memo"
)

func (r *Run) defineGlobals() {
	r.globals = make([]*memo.Entry, len(r.program.globals))
	for i, g := range r.program.globals {
		if g.Table {
			continue
		}
		v := r.in.Globals[i]
		if v == nil && g.Default.IsValid() {
			v = g.Default.Interface()
		} else if v == nil {
			v = reflect.Zero(g.Type).Interface()
		}
		// Other renders share the value, so it is copied if templates change it.
		if k := g.Type.Kind(); k == reflect.Map || k == reflect.Slice {
			if r.program.copyGlobal[i].Load() {
				v = clone(reflect.ValueOf(v), 0).Interface()
			} else {
				r.Borrow(reflect.ValueOf(v), g)
			}
		}
		r.globals[i] = r.Define(v)
	}
}

// clone copies v's maps and slices, at every level.
func clone(v reflect.Value, depth int) reflect.Value {
	value.CheckDepth(depth)
	switch {
	case v.Kind() == reflect.Interface && !v.IsNil():
		return clone(v.Elem(), depth+1)
	case v.Kind() == reflect.Map:
		m := reflect.MakeMapWithSize(v.Type(), v.Len())
		for it := v.MapRange(); it.Next(); {
			m.SetMapIndex(it.Key(), clone(it.Value(), depth+1))
		}
		return m
	case v.Kind() == reflect.Slice && !v.IsNil():
		list := reflect.MakeSlice(v.Type(), v.Len(), v.Len())
		for i := range v.Len() {
			list.Index(i).Set(clone(v.Index(i), depth+1))
		}
		return list
	}
	return v
}

func (c *compiler) loadGlobal(n *ir.Node) code {
	g := n.Global
	get := func(f *frame) any {
		e := f.r.globals[g.Index]
		f.r.Read(e)
		return e.Value
	}
	if g.Table {
		get = func(f *frame) any { return f.r.askTable(g, "", ir.Table.Whole) }
	}
	if classOf(g.Type) == anyClass {
		return code{a: get}
	}
	return fromValue(g.Type, func(f *frame) reflect.Value { return reflect.ValueOf(get(f)) })
}

// askTable asks one question of a table, on whose answer the region then depends.
func (r *Run) askTable(g *ir.Global, question string, ask func(ir.Table) any) any {
	answer := ask(r.in.Globals[g.Index].(ir.Table))
	if r.Recording() {
		r.Probe(g.Name+"\x00"+question, answer, func(p *memo.Pass) any { return ask(p.Owner.(*Run).in.Globals[g.Index].(ir.Table)) })
	}
	return answer
}

func tableNil(g *ir.Global) func(*frame) bool {
	ask := func(t ir.Table) any { return t.IsNil() }
	return func(f *frame) bool { return f.r.askTable(g, "nil", ask).(bool) }
}

func (c *compiler) tableKey(n *ir.Node) func(*frame, []memo.Slot) {
	g, get, t := n.Global, c.expr(n.Args[0]).s, n.Results[0]
	isNil := tableNil(g)
	return func(f *frame, out []memo.Slot) {
		key := get(f)
		if g.TableField != "" && isNil(f) {
			fail(n, "cannot use the field %s of nil", g.TableField)
		}
		answer := f.r.askTable(g, "key "+key, func(t ir.Table) any {
			if v, ok := t.Lookup(key); ok {
				return v
			}
			return nil
		})
		out[0], out[1].N = classOf(t).pack(mustCoerce(n, answer, t)), bit(answer != nil)
	}
}
