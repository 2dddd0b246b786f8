package check

import (
	"fmt"
	"go/constant"
	"maps"
	"reflect"
	"slices"

	"github.com/platen-ingress/platen/internal/spelling"
	"github.com/platen-ingress/platen/templating/internal/ir"
	"github.com/platen-ingress/platen/templating/internal/syntax"
)

// A symbol is what a name stands for. At most one of its first group of fields
// is set; with none, its declaration failed.
type symbol struct {
	variable *ir.Var
	global   *ir.Global
	constant *ir.Node
	typ      reflect.Type
	native   *ir.Native
	builtin  builtinFunc
	members  map[string]*symbol // of a named import
	stores   map[string]*ir.Store
	// lacksSchema says that typ is any in place of a resource's type.
	lacksSchema bool

	// resolve completes a symbol that is in scope ahead of its declaration.
	resolve func()
}

type scope struct {
	parent *scope
	names  map[string]*symbol
	// module is set for the top level of an imported template.
	module *module
}

func (c *Checker) push() { c.scope = &scope{parent: c.scope} }
func (c *Checker) pop()  { c.scope = c.scope.parent }

func (s *scope) set(name string, sym *symbol) {
	if s.names == nil {
		s.names = make(map[string]*symbol)
	}
	s.names[name] = sym
}

func (s *scope) find(name string) *symbol {
	for ; s != nil; s = s.parent {
		if sym := s.names[name]; sym != nil {
			return sym
		}
	}
	return nil
}

// visible returns every name in sight.
func (s *scope) visible() map[string]*symbol {
	if s == nil {
		return make(map[string]*symbol)
	}
	names := s.parent.visible()
	maps.Copy(names, s.names)
	return names
}

func (c *Checker) lookup(id *syntax.Ident) *symbol {
	sym := c.scope.find(id.Name)
	switch {
	case id.Name == "_":
		c.fail(id, "cannot use _ as a value")
	case sym == nil:
		panic(c.undefined(id))
	}
	return sym.resolved()
}

// expectedNames are those that people look for and that go by another here.
var expectedNames = map[string]string{
	"haproxyVersion": "write extraContext.haproxyVersion, or test capabilities",
	"warn":           "write a comment line, or call recordEvent",
	"loop":           "for a loop's index, write for i, x := range xs",
	"length":         "write len(x)",
	"lower":          "write toLower",
	"upper":          "write toUpper",
	"printf":         "write sprintf",
	"null":           "write nil",
	"None":           "write nil",
}

func (c *Checker) undefined(id *syntax.Ident) *syntax.Error {
	e := syntax.Errorf(id.Pos, "undefined: %s", id.Name)
	if sym := c.caller.find(id.Name); sym != nil && sym.variable != nil {
		return e.WithHint("the template that renders this one has that name; add inherit_context to its render")
	}
	if hint, ok := expectedNames[id.Name]; ok {
		return e.WithHint("%s", hint)
	}
	return suggest(e, id.Name, slices.Sorted(maps.Keys(c.scope.visible())))
}

func (s *symbol) resolved() *symbol {
	if resolve := s.resolve; resolve != nil {
		s.resolve = nil
		resolve()
	}
	return s
}

// suggest gives e the nearest right name as its hint, if one is near.
func suggest(e *syntax.Error, wrong string, names []string) *syntax.Error {
	if name := spelling.Nearest(wrong, slices.Values(names)); name != "" {
		e.Hint = fmt.Sprintf("did you mean %q?", name)
	}
	return e
}

func (c *Checker) declare(id *syntax.Ident, sym *symbol) {
	if id.Name == "_" {
		return
	}
	if old := c.scope.names[id.Name]; old != nil && old != sym {
		c.fail(id, "%s is already declared in this block", id.Name)
	}
	c.scope.set(id.Name, sym)
}

// newVar makes a variable that is yet to be declared in the current scope.
func (c *Checker) newVar(name string, t reflect.Type) *ir.Var {
	v := &ir.Var{Name: name, Type: t, Owner: c.fn.Func}
	if m := c.scope.module; m != nil {
		v.Module = m.Module
	}
	return v
}

func (c *Checker) declareVar(id *syntax.Ident, t reflect.Type) *ir.Var {
	v := c.newVar(id.Name, t)
	c.declare(id, &symbol{variable: v})
	return v
}

// temp returns a statement that declares a temporary holding x, and a load of it.
func (c *Checker) temp(x *ir.Node) (declare, load *ir.Node) {
	v := &ir.Var{Type: x.Type, Owner: c.fn.Func}
	c.schemaVars[v] = c.typedBySchema(x)
	return declareNode(v, x), c.load(x.Pos, v)
}

func declareNode(v *ir.Var, x *ir.Node) *ir.Node {
	return &ir.Node{Op: ir.Declare, Pos: x.Pos, Var: v, Args: []*ir.Node{x}}
}

// load reads v, which the functions between here and its owner must capture.
func (c *Checker) load(pos syntax.Pos, v *ir.Var) *ir.Node {
	for fn := c.fn.Func; v.Module == nil && fn != v.Owner && !slices.Contains(fn.Free, v); fn = fn.Parent {
		fn.Free = append(fn.Free, v)
		if !v.Settled {
			v.Captured = true
		}
	}
	return &ir.Node{Op: ir.Load, Pos: pos, Type: v.Type, Var: v}
}

func newUniverse() *scope {
	s := &scope{}
	for _, v := range []any{
		false, "", 0, int8(0), int16(0), int32(0), int64(0),
		uint(0), uint8(0), uint16(0), uint32(0), uint64(0), float32(0), 0.0,
	} {
		s.set(reflect.TypeOf(v).Name(), &symbol{typ: reflect.TypeOf(v)})
	}
	for name, t := range map[string]reflect.Type{
		"any": ir.Any, "error": ir.Error, "byte": reflect.TypeFor[byte](), "rune": reflect.TypeFor[rune](),
	} {
		s.set(name, &symbol{typ: t})
	}
	for name, n := range map[string]*ir.Node{
		"true":   untyped(syntax.Pos{}, constant.MakeBool(true)),
		"false":  untyped(syntax.Pos{}, constant.MakeBool(false)),
		"nil":    {Op: ir.Const},
		"shared": {Op: ir.Const, Type: reflect.TypeFor[ir.Shared]()},
	} {
		s.set(name, &symbol{constant: n})
	}
	for name, f := range builtins() {
		s.set(name, &symbol{builtin: f})
	}
	return s
}
