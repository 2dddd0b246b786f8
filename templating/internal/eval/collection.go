package eval

import (
	"encoding/json"
	"reflect"
	"slices"

	"github.com/platen-ingress/platen/internal/value"
	"github.com/platen-ingress/platen/templating/internal/ir"
	"github.com/platen-ingress/platen/templating/internal/memo"
	"github.com/platen-ingress/platen/templating/jsonpath"
)

// pick returns a new slice of list's elements at the given indexes.
func (r *Run) pick(list reflect.Value, indexes []int) reflect.Value {
	picked := r.newSlice(list.Type(), len(indexes), len(indexes))
	for to, from := range indexes {
		picked.Index(to).Set(list.Index(from))
	}
	return picked
}

// content is the identity of a container, for unique.
type content string

// identity returns a comparable value that is equal for equal keys.
func identity(key any) any {
	if number, ok := value.AsNumber(key); ok {
		return number
	}
	switch key.(type) {
	case nil, string, bool:
		return key
	}
	text, err := json.Marshal(value.Plain(key))
	if err != nil {
		return content(value.String(key))
	}
	return content(text)
}

func (c *compiler) uniqueBy(n *ir.Node) func(*frame) reflect.Value {
	list, keys := c.owned(n.Args[0]), c.expr(n.Args[1]).v
	return func(f *frame) reflect.Value {
		var firsts []int
		seen := make(map[any]bool)
		for i, key := range keys(f).Interface().([]any) {
			f.r.calling(n)
			if key = identity(key); !seen[key] {
				seen[key], firsts = true, append(firsts, i)
			}
		}
		return f.r.pick(list(f), firsts)
	}
}

func (c *compiler) groupBy(n *ir.Node) func(*frame) reflect.Value {
	list, keys := c.owned(n.Args[0]), c.expr(n.Args[1]).v
	return func(f *frame) reflect.Value {
		groups := make(map[string][]int)
		for i, key := range keys(f).Interface().([]any) {
			f.r.calling(n)
			name := value.String(key)
			groups[name] = append(groups[name], i)
		}
		m, list := reflect.MakeMapWithSize(n.Type, len(groups)), list(f)
		for name, indexes := range groups {
			m.SetMapIndex(reflect.ValueOf(name), f.r.pick(list, indexes))
		}
		f.r.Born(m.UnsafePointer())
		return m
	}
}

func (c *compiler) shardSlice(n *ir.Node) func(*frame) reflect.Value {
	list, index, count := c.owned(n.Args[0]), c.expr(n.Args[1]).i, c.expr(n.Args[2]).i
	return func(f *frame) reflect.Value {
		list, i, count := list(f), int(index(f)), int(count(f))
		if i < 0 || i >= count {
			fail(n, "there is no shard %d of %d", i, count)
		}
		size, larger := list.Len()/count, list.Len()%count
		end := (i+1)*size + min(i+1, larger)
		return list.Slice3(i*size+min(i, larger), end, end)
	}
}

func (c *compiler) sortBy(n *ir.Node) func(*frame, []memo.Slot) {
	get := c.owned(n.Args[0])
	var order func(*frame, reflect.Value) ([]int, error)
	if n.Args[1].Type == ir.Strings {
		criteria := argument[[]string](c, n.Args[1])
		order = func(f *frame, list reflect.Value) ([]int, error) {
			parsed, err := jsonpath.ParseCriteria(criteria(f))
			if f.r.calling(n); err != nil {
				return nil, err
			}
			return parsed.Order(list.Len(), func(i int) any { return list.Index(i).Interface() }), nil
		}
	} else {
		compare := c.closure(n.Args[1])
		order = func(f *frame, list reflect.Value) ([]int, error) { return f.r.orderBy(n, list, compare(f)), nil }
	}
	return func(f *frame, out []memo.Slot) {
		list := get(f)
		if indexes, err := order(f, list); err != nil {
			out[0].V, out[1].A = list, err
		} else {
			out[0].V, out[1].A = f.r.pick(list, indexes), nil
		}
	}
}

func (r *Run) orderBy(n *ir.Node, list reflect.Value, compare *closure) []int {
	if compare == nil {
		fail(n, "the func is nil")
	}
	indexes, elements := make([]int, list.Len()), make([]memo.Slot, list.Len())
	for i := range indexes {
		indexes[i], elements[i] = i, compare.fn.params[0].pack(list.Index(i))
	}
	slices.SortStableFunc(indexes, func(i, j int) int {
		g := r.push(compare, n)
		g.vars[0], g.vars[1] = elements[i], elements[j]
		return int(g.run(n, true).results()[0].N)
	})
	return indexes
}
