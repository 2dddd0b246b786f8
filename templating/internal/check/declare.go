package check

import (
	"errors"
	"fmt"
	"go/constant"
	"go/token"
	"maps"
	"reflect"
	"slices"

	"github.com/open2b/scriggo/native"

	"github.com/platen-ingress/platen/templating/internal/ir"
	"github.com/platen-ingress/platen/templating/internal/syntax"
)

// A Method says of a Go type's method what an [ir.Native] says of a function.
type Method struct {
	Receiver reflect.Type
	ir.Native
}

type methodKey struct {
	receiver reflect.Type
	name     string
}

// Declare gives templates a global name. Besides all that Scriggo takes as a
// declaration, d may be an *ir.Native, an *ir.Global or a Method.
func (c *Checker) Declare(name string, d native.Declaration) error {
	if m, ok := d.(Method); ok {
		c.methods[methodKey{m.Receiver, m.Name}] = m.Native
		return nil
	}
	sym, err := c.declaration(name, d)
	if err != nil {
		return fmt.Errorf("declaration %q: %w", name, err)
	}
	c.universe.set(name, sym)
	return nil
}

// Declared lists the global functions.
func (c *Checker) Declared() (functions []string) {
	for _, name := range slices.Sorted(maps.Keys(c.universe.names)) {
		if sym := c.universe.names[name]; sym.native != nil || sym.builtin != nil {
			functions = append(functions, name)
		}
	}
	return functions
}

func (c *Checker) declaration(name string, d native.Declaration) (*symbol, error) {
	switch d := d.(type) {
	case nil:
		return nil, errors.New("is nil")
	case *ir.Native:
		named := *d
		named.Name = name
		return &symbol{native: &named}, nil
	case *ir.Global:
		g := *d
		g.Name, g.Index = name, len(c.Globals)
		c.Globals = append(c.Globals, &g)
		return &symbol{global: &g}, nil
	case reflect.Type:
		return &symbol{typ: d}, nil
	case native.ImportablePackage:
		sym := &symbol{members: make(map[string]*symbol)}
		return sym, d.LookupFunc(func(member string, d native.Declaration) (err error) {
			sym.members[member], err = c.declaration(name+"."+member, d)
			return err
		})
	case native.UntypedStringConst:
		return &symbol{constant: untyped(syntax.Pos{}, constant.MakeString(string(d)))}, nil
	case native.UntypedBooleanConst:
		return &symbol{constant: untyped(syntax.Pos{}, constant.MakeBool(bool(d)))}, nil
	case native.UntypedNumericConst:
		for _, kind := range []token.Token{token.INT, token.FLOAT} {
			if v := constant.MakeFromLiteral(string(d), kind, 0); v.Kind() != constant.Unknown {
				return &symbol{constant: untyped(syntax.Pos{}, v)}, nil
			}
		}
		return nil, fmt.Errorf("%q is no number", string(d))
	}
	v := reflect.ValueOf(d)
	n := &ir.Node{Op: ir.Const, Type: v.Type()}
	switch {
	case v.Kind() == reflect.Func && !v.IsNil():
		return c.declaration(name, &ir.Native{Func: v})
	case v.Kind() == reflect.Pointer:
		return c.declaration(name, &ir.Global{Type: v.Type().Elem(), Default: v.Elem()})
	case v.Kind() == reflect.String:
		n.Const = constant.MakeString(v.String())
	case v.Kind() == reflect.Bool:
		n.Const = constant.MakeBool(v.Bool())
	case v.CanInt():
		n.Const = constant.MakeInt64(v.Int())
	case v.CanUint():
		n.Const = constant.MakeUint64(v.Uint())
	case v.CanFloat():
		n.Const = constant.MakeFloat64(v.Float())
	default:
		return nil, fmt.Errorf("a %s is no function, constant or type; declare a variable by a pointer to it", v.Type())
	}
	return &symbol{constant: n}, nil
}

// DeclareStores gives templates a global name for a group of stores, and sets
// each store's Index.
func (c *Checker) DeclareStores(group string, stores []*ir.Store) {
	sym := &symbol{stores: make(map[string]*ir.Store)}
	for _, s := range stores {
		s.Index = len(c.Stores)
		c.Stores = append(c.Stores, s)
		sym.stores[s.Name] = s
		if s.Type != nil {
			c.typeNames[s.Type] = group + "." + s.Name + ".T"
			for name, t := range nestedTypes(s.Type) {
				if c.typeNames[t] == "" {
					c.typeNames[t] = group + "." + s.Name + "." + name
				}
			}
		}
	}
	c.universe.set(group, sym)
}
