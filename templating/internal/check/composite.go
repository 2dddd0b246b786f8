package check

import (
	"reflect"

	"github.com/platen-ingress/platen/templating/internal/ir"
	"github.com/platen-ingress/platen/templating/internal/syntax"
)

// composite checks a composite literal. t is the type that its place implies.
func (c *Checker) composite(x *syntax.Composite, t reflect.Type) *ir.Node {
	if array, ok := x.Type.(*syntax.ArrayType); ok {
		t = c.arrayType(array, len(x.Elements))
	} else if x.Type != nil {
		t = c.typ(x.Type)
	} else if is(t, reflect.Pointer) {
		return node(ir.Address, t, c.composite(x, t.Elem()))
	}
	n := &ir.Node{Op: ir.Composite, Pos: x.Pos, Type: t}
	switch {
	case is(t, reflect.Map):
		n.Args = c.mapElements(x, t)
	case is(t, reflect.Slice, reflect.Array):
		n.Args = c.listElements(x, t)
	case is(t, reflect.Struct) && structOf(t) != nil:
		n.Args = c.structElements(x, t)
	default:
		c.fail(x, "%s has no composite literals", c.typeName(t))
	}
	return n
}

func (c *Checker) mapElements(x *syntax.Composite, t reflect.Type) (args []*ir.Node) {
	seen := make(map[string]bool)
	for _, e := range x.Elements {
		if e.Key == nil {
			c.fail(e.Value, "missing key in a map literal")
		}
		key := c.as(e.Key, t.Key())
		if key.Const != nil {
			if seen[key.Const.ExactString()] {
				c.fail(e.Key, "duplicate key %s in a map literal", key.Const)
			}
			seen[key.Const.ExactString()] = true
		}
		args = append(args, key, c.as(e.Value, t.Elem()))
	}
	return args
}

func (c *Checker) listElements(x *syntax.Composite, t reflect.Type) (args []*ir.Node) {
	at := 0
	for _, e := range x.Elements {
		if e.Key != nil {
			at = c.constantIndex(e.Key)
		}
		if t.Kind() == reflect.Array && at >= t.Len() {
			c.fail(e.Value, "too many elements for %s", c.typeName(t))
		}
		for len(args) <= at {
			c.count(e.Value)
			args = append(args, nil)
		}
		if args[at] != nil {
			c.fail(e.Value, "duplicate index %d", at)
		}
		args[at] = c.as(e.Value, t.Elem())
		at++
	}
	return args
}

func (c *Checker) structElements(x *syntax.Composite, t reflect.Type) []*ir.Node {
	shape, args := structOf(t), make([]*ir.Node, t.NumField())
	for at, e := range x.Elements {
		if (e.Key == nil) != (x.Elements[0].Key == nil) {
			c.fail(e.Value, "a struct literal names all its fields or none")
		}
		if e.Key != nil {
			id, ok := e.Key.(*syntax.Ident)
			if !ok {
				c.fail(e.Key, "expected a field name")
			}
			f := shape.Field(id.Name)
			if f == nil || len(f.Index) > 1 {
				var names []string
				for _, f := range shape.Fields {
					names = append(names, f.GoName, f.JSONName)
				}
				panic(suggest(syntax.Errorf(id.Pos, "%s has no field %s", c.typeName(t), id.Name), id.Name, names))
			}
			at = f.Index[0]
		} else if len(x.Elements) != t.NumField() || !t.Field(at).IsExported() {
			c.fail(x, "%s has %d fields, not %d", c.typeName(t), len(shape.Fields), len(x.Elements))
		}
		if args[at] != nil {
			c.fail(e.Key, "duplicate field in a struct literal")
		}
		args[at] = c.as(e.Value, t.Field(at).Type)
	}
	return args
}
