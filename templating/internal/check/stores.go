package check

import (
	"go/token"
	"iter"
	"maps"
	"reflect"
	"slices"

	"github.com/platen-ingress/platen/internal/value"
	"github.com/platen-ingress/platen/templating/internal/ir"
	"github.com/platen-ingress/platen/templating/internal/syntax"
)

// storeName reads x as resources.name or resources["name"].
func (c *Checker) storeName(x syntax.Expr) (group map[string]*ir.Store, name string, ok bool) {
	var base syntax.Expr
	switch x := x.(type) {
	case *syntax.Selector:
		base, name = x.X, x.Name
	case *syntax.Index:
		if name, ok = stringLiteral(x.Index); !ok {
			return nil, "", false
		}
		base = x.X
	}
	if id, ok := base.(*syntax.Ident); ok {
		if sym := c.scope.find(id.Name); sym != nil && sym.stores != nil {
			return sym.stores, name, true
		}
	}
	return nil, "", false
}

// guard notes that x, if it names a store, is being tested or set aside. That
// shows that its author knows it may be absent, as an optional watch may.
func (c *Checker) guard(x syntax.Expr) {
	if _, name, ok := c.storeName(x); ok {
		c.guarded[name] = true
	}
}

// store returns the store that x names, or nil if that may be absent and is.
func (c *Checker) store(x syntax.Expr, group map[string]*ir.Store, name string) *ir.Store {
	_, byKey := x.(*syntax.Index)
	if group[name] == nil && !byKey && !c.guarded[name] {
		e := syntax.Errorf(x.Position(), "no resource is watched under the name %s", name)
		panic(suggest(e.WithHint("add it to watchedResources"), name, slices.Sorted(maps.Keys(group))))
	}
	return group[name]
}

// storeValue returns s as a value that gives objects of the type elem.
func storeValue(s *ir.Store, elem reflect.Type) reflect.Value {
	v := reflect.New(ir.StoreType(elem)).Elem()
	if s != nil {
		v.Field(1).SetInt(int64(s.Index + 1))
	}
	return reflect.ValueOf(v.Interface())
}

func storeNode(pos syntax.Pos, s *ir.Store) *ir.Node {
	elem := ir.Any
	if s != nil && s.Type != nil {
		elem = reflect.PointerTo(s.Type)
	}
	v := storeValue(s, elem)
	return &ir.Node{Op: ir.Const, Pos: pos, Type: v.Type(), Value: v}
}

// storeMap returns a group of stores as a map, for a name worked out at run time.
func storeMap(pos syntax.Pos, group map[string]*ir.Store) *ir.Node {
	n := &ir.Node{Op: ir.Composite, Pos: pos, Type: reflect.MapOf(ir.String, ir.StoreType(ir.Any))}
	for _, name := range slices.Sorted(maps.Keys(group)) {
		v := storeValue(group[name], ir.Any)
		n.Args = append(n.Args, stringNode(pos, name), &ir.Node{Op: ir.Const, Pos: pos, Type: v.Type(), Value: v})
	}
	return n
}

var storeMethods = []string{"APIVersion", "Fetch", "GetSingle", "List"}

const storeHint = "a store is read with List(), Fetch(keys...) or GetSingle(keys...)"

func (c *Checker) storeCall(call *syntax.Call, store *ir.Node, method *syntax.Selector) *ir.Node {
	elem := ir.StoreElem(store.Type)
	if elem == nil {
		elem = ir.Any
	}
	n := &ir.Node{Op: ir.StoreCall, Pos: method.Pos, Name: method.Name, Type: reflect.SliceOf(elem)}
	signature := reflect.TypeFor[func(...any)]()
	switch method.Name {
	case "Fetch":
	case "GetSingle":
		n.Type = elem
	case "List":
		signature = reflect.TypeFor[func()]()
	case "APIVersion":
		n.Type, signature = ir.String, reflect.TypeFor[func()]()
	default:
		panic(suggest(syntax.Errorf(method.Pos, "a store has no method %s", method.Name).WithHint(storeHint), method.Name, storeMethods))
	}
	if call.Spread && len(call.Args) == 1 && signature.IsVariadic() { // a []string is as good as a []any
		n.Args = []*ir.Node{store, c.assignable(c.as(call.Args[0], ir.Any), ir.Anys)}
		return n
	}
	n.Args = append([]*ir.Node{store}, c.arguments(call, method.Name, signature, 0)...)
	return n
}

// lacksSchema reports whether x names a type of a resource that has no schema, or
// a pointer to one. Such a type is any, as the store's objects are.
func (c *Checker) lacksSchema(x syntax.Expr) bool {
	var sym *symbol
	switch x := x.(type) {
	case *syntax.Unary:
		return x.Op == token.MUL && c.lacksSchema(x.X)
	case *syntax.Ident:
		sym = c.scope.find(x.Name)
	case *syntax.Selector:
		if group, name, ok := c.storeName(x.X); ok {
			s := c.store(x.X, group, name)
			return (s == nil || s.Type == nil) && !slices.Contains(storeMethods, x.Name)
		}
		sym = c.member(x)
	}
	return sym != nil && sym.resolved().lacksSchema
}

// resourceType returns the type that resources.name.member stands for.
func (c *Checker) resourceType(s *ir.Store, member *syntax.Selector) reflect.Type {
	if s == nil || s.Type == nil {
		panic(syntax.Errorf(member.Pos, "this resource has no schema, and so no type %s", member.Name).
			WithHint("pass its CRD or --schema-dir, or use any"))
	}
	if member.Name == "T" {
		return s.Type
	}
	names := slices.Clone(storeMethods)
	for name, t := range nestedTypes(s.Type) {
		if name == member.Name {
			return t
		}
		names = append(names, name)
	}
	e := syntax.Errorf(member.Pos, "%s has no method or nested type %s", s.Name, member.Name).WithHint(storeHint)
	panic(suggest(e, member.Name, names))
}

// nestedTypes yields the struct types within t, each named by its field path.
func nestedTypes(t reflect.Type) iter.Seq2[string, reflect.Type] {
	return func(yield func(string, reflect.Type) bool) {
		for _, f := range value.StructOf(t).Fields {
			elem := f.Type
			for elem.Kind() == reflect.Slice || elem.Kind() == reflect.Map {
				elem = elem.Elem()
			}
			if elem.Kind() != reflect.Struct {
				continue
			}
			if !yield(f.GoName, elem) {
				return
			}
			for name, nested := range nestedTypes(elem) {
				if !yield(f.GoName+name, nested) {
					return
				}
			}
		}
	}
}

// isResource reports whether t is a struct made from a schema, or points to one.
func isResource(t reflect.Type) bool {
	if is(t, reflect.Pointer) {
		t = t.Elem()
	}
	return is(t, reflect.Struct) && value.StructOf(t).Resource
}
