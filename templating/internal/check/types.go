package check

import (
	"fmt"
	"go/token"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/platen-ingress/platen/internal/value"
	"github.com/platen-ingress/platen/templating/internal/ir"
	"github.com/platen-ingress/platen/templating/internal/syntax"
)

const (
	// maxTypeSize bounds one value, and maxTypeText the spelling of a type, which
	// reflection builds and keeps. Both can double with each declaration.
	maxTypeSize = 1 << 20
	maxTypeText = 8 << 20
	// maxParameters is what reflect.FuncOf takes.
	maxParameters = 128
)

func (c *Checker) typ(x syntax.Expr) reflect.Type {
	if c.lacksSchema(x) {
		return ir.Any
	}
	t := c.asType(x)
	if t == nil {
		c.expr(x) // reports an undefined name as such
		c.fail(x, "expected a type")
	}
	return t
}

// testedType returns the type that an assertion or a type switch looks for.
func (c *Checker) testedType(x syntax.Expr) reflect.Type {
	if c.lacksSchema(x) {
		panic(syntax.Errorf(x.Position(), "this resource has no schema, so its objects cannot be told by their type").
			WithHint("pass its CRD or --schema-dir, or look at the object's kind"))
	}
	return c.typ(x)
}

// asType returns the type that x denotes, or nil if x is no type.
func (c *Checker) asType(x syntax.Expr) reflect.Type {
	switch x := x.(type) {
	case *syntax.Ident:
		if sym := c.scope.find(x.Name); sym != nil {
			return sym.resolved().typ
		}
	case *syntax.Selector:
		if group, name, ok := c.storeName(x.X); ok && !slices.Contains(storeMethods, x.Name) {
			s := c.store(x.X, group, name)
			if x.Name == "T" || s != nil && s.Type != nil {
				return c.resourceType(s, x)
			}
		} else if sym := c.member(x); sym != nil {
			return sym.typ
		}
	case *syntax.Unary:
		if x.Op == token.MUL {
			if t := c.asType(x.X); t != nil {
				return reflect.PointerTo(t)
			}
		}
	case *syntax.InterfaceType:
		return ir.Any
	case *syntax.ArrayType:
		return c.arrayType(x, -1)
	case *syntax.MapType:
		key, elem := c.typ(x.Key), c.typ(x.Elem)
		if !key.Comparable() {
			c.fail(x.Key, "%s cannot be a map's key", c.typeName(key))
		}
		c.limitType(x, key, elem)
		return reflect.MapOf(key, elem)
	case *syntax.StructType:
		return c.structType(x)
	case *syntax.FuncType:
		return ir.FuncType(c.signature(x))
	}
	return nil
}

// member returns what x names if it is p.Name for a named import p.
func (c *Checker) member(x *syntax.Selector) *symbol {
	id, ok := x.X.(*syntax.Ident)
	if !ok {
		return nil
	}
	pkg := c.scope.find(id.Name)
	if pkg == nil || pkg.members == nil {
		return nil
	}
	if pkg.members[x.Name] == nil {
		panic(suggest(syntax.Errorf(x.Pos, "undefined: %s.%s", id.Name, x.Name), x.Name, slices.Sorted(maps.Keys(pkg.members))))
	}
	return pkg.members[x.Name]
}

func (c *Checker) limitType(at syntax.Node, parts ...reflect.Type) {
	size, text := 0, 0
	for _, t := range parts {
		size, text = size+int(t.Size()), text+len(t.String())
	}
	if c.nodes += text / 64; size > maxTypeSize || text > maxTypeText {
		c.fail(at, "type is too large")
	}
	c.count(at)
}

// arrayType makes a slice or array type. count is the length for [...]T.
func (c *Checker) arrayType(x *syntax.ArrayType, count int) reflect.Type {
	elem := c.typ(x.Elem)
	c.limitType(x, elem)
	switch {
	case x.Len != nil:
		count = c.constantIndex(x.Len)
	case !x.Counted:
		return reflect.SliceOf(elem)
	case count < 0:
		c.fail(x, "[...] needs a composite literal")
	}
	if count > maxTypeSize/max(int(elem.Size()), 1) {
		c.fail(x, "type is too large")
	}
	return reflect.ArrayOf(count, elem)
}

func (c *Checker) structType(x *syntax.StructType) reflect.Type {
	fields := make([]reflect.StructField, len(x.Fields))
	types := make([]reflect.Type, len(x.Fields))
	seen := make(map[string]bool)
	for i, f := range x.Fields {
		name := f.Name.Name
		types[i] = c.typ(f.Type)
		fields[i] = reflect.StructField{Name: name, Type: types[i]}
		if jsonTag, ok := reflect.StructTag(f.Tag).Lookup("json"); ok {
			fields[i].Tag = reflect.StructTag(fmt.Sprintf("json:%[1]q yaml:%[1]q", jsonTag))
		}
		if !token.IsExported(name) {
			// Reflection cannot set an unexported field, so this goes by its JSON name.
			fields[i].Name, fields[i].Tag = "X_"+name, reflect.StructTag(fmt.Sprintf("json:%q", name))
		}
		if seen[fields[i].Name] {
			c.fail(f.Name, "duplicate field %s", name)
		}
		seen[fields[i].Name] = true
	}
	c.limitType(x, types...)
	return reflect.StructOf(fields)
}

// signature returns the Go func type that x spells.
func (c *Checker) signature(x *syntax.FuncType) reflect.Type {
	types := func(fields []syntax.Field) (list []reflect.Type) {
		for _, f := range fields {
			list = append(list, c.typ(f.Type))
		}
		return list
	}
	in, out := types(x.Params), types(x.Results)
	switch {
	case len(in)+len(out) >= maxParameters:
		c.fail(x, "too many parameters")
	case x.Macro && len(out) > 1:
		c.fail(x, "a macro has one result")
	case x.Macro && len(out) == 0:
		out = []reflect.Type{ir.String}
	}
	c.limitType(x, slices.Concat(in, out)...)
	if x.Variadic {
		in[len(in)-1] = reflect.SliceOf(in[len(in)-1])
	}
	return reflect.FuncOf(in, out, x.Variadic)
}

// typeName spells t as a template would.
func (c *Checker) typeName(t reflect.Type) string {
	switch {
	case t == nil:
		return "nil"
	case t == ir.Any:
		return "any"
	case c.typeNames[t] != "":
		return c.typeNames[t]
	case t.Name() != "":
		return t.String()
	case ir.Signature(t) != nil:
		return c.typeName(ir.Signature(t))
	case ir.StoreElem(t) != nil:
		return "store"
	}
	switch t.Kind() {
	case reflect.Pointer:
		return "*" + c.typeName(t.Elem())
	case reflect.Slice:
		return "[]" + c.typeName(t.Elem())
	case reflect.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), c.typeName(t.Elem()))
	case reflect.Map:
		return "map[" + c.typeName(t.Key()) + "]" + c.typeName(t.Elem())
	case reflect.Func:
		list := func(types []reflect.Type) string {
			var names []string
			for _, t := range types {
				names = append(names, c.typeName(t))
			}
			return strings.Join(names, ", ")
		}
		return strings.TrimSpace("func(" + list(slices.Collect(t.Ins())) + ") " + list(slices.Collect(t.Outs())))
	default:
		return "struct{…}"
	}
}

func isInteger(t reflect.Type) bool {
	return t != nil && t.Kind() >= reflect.Int && t.Kind() <= reflect.Uintptr
}
func isUnsigned(t reflect.Type) bool { return isInteger(t) && t.Kind() >= reflect.Uint }
func isFloat(t reflect.Type) bool    { return is(t, reflect.Float32, reflect.Float64) }
func isNumeric(t reflect.Type) bool  { return isInteger(t) || isFloat(t) }

func is(t reflect.Type, kinds ...reflect.Kind) bool {
	return t != nil && slices.Contains(kinds, t.Kind())
}

func isNilable(t reflect.Type) bool {
	return is(t, reflect.Pointer, reflect.Map, reflect.Slice, reflect.Func, reflect.Interface) ||
		ir.Signature(t) != nil || ir.StoreElem(t) != nil
}

// structOf describes t, or what t points to, if that is a struct with fields
// that a template may name.
func structOf(t reflect.Type) *value.Struct {
	if is(t, reflect.Pointer) {
		t = t.Elem()
	}
	if !is(t, reflect.Struct) || isNilable(t) {
		return nil
	}
	return value.StructOf(t)
}
