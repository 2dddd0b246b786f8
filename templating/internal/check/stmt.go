package check

import (
	"fmt"
	"go/constant"
	"reflect"

	"github.com/platen-ingress/platen/templating/internal/ir"
	"github.com/platen-ingress/platen/templating/internal/syntax"
)

// stmts checks a list of statements in the current scope. A fault ends only
// the statement that it is in.
func (c *Checker) stmts(body []syntax.Stmt) []*ir.Node {
	var first, rest []*ir.Node
	hoisted := c.hoist(body)
	for _, s := range body {
		ok := c.attempt(func() {
			c.count(s)
			if h, ok := hoisted[s]; ok {
				declare, assign := c.define(h)
				first, rest = append(first, declare), append(rest, assign)
			} else {
				rest = append(rest, c.stmt(s)...)
			}
		})
		if !ok {
			c.declareFailed(s)
		}
	}
	return append(first, rest...)
}

func (c *Checker) block(body []syntax.Stmt) []*ir.Node {
	c.push()
	defer c.pop()
	return c.stmts(body)
}

// declareFailed declares the names of a faulty statement, so that their uses
// are not reported as well.
func (c *Checker) declareFailed(s syntax.Stmt) {
	var names []*syntax.Ident
	switch s := s.(type) {
	case *syntax.Var:
		names = s.Names
	case *syntax.TypeDecl:
		names = append(names, s.Name)
	case *syntax.Import:
		names = append(names, s.For...)
		names = append(names, s.As)
	case *syntax.Using:
		c.declareFailed(s.Stmt)
	case *syntax.Assign:
		for _, x := range s.Left {
			if id, ok := x.(*syntax.Ident); ok && c.scope.find(id.Name) == nil {
				names = append(names, id)
			}
		}
	}
	for _, id := range names {
		if id != nil && c.scope.names[id.Name] == nil {
			c.scope.set(id.Name, &symbol{})
		}
	}
}

func (c *Checker) stmt(s syntax.Stmt) []*ir.Node {
	switch s := s.(type) {
	case nil:
		return nil
	case *syntax.Text:
		if s.Text == "" || c.fn.yields || c.scope.module != nil {
			return nil
		}
		return []*ir.Node{{Op: ir.Text, Pos: s.Pos, Name: s.Text}}
	case *syntax.Show:
		var list []*ir.Node
		for _, x := range s.Values {
			list = append(list, c.show(x))
		}
		return list
	case *syntax.ExprStmt:
		return []*ir.Node{c.exprStmt(s.X)}
	case *syntax.Assign:
		return c.assign(s)
	case *syntax.Var:
		if s.Const {
			c.constants(s)
			return nil
		}
		return c.variables(s)
	case *syntax.TypeDecl:
		t := c.typ(s.Type)
		if c.declare(s.Name, &symbol{typ: t, lacksSchema: c.lacksSchema(s.Type)}); is(t, reflect.Struct) && c.typeNames[t] == "" && !isNilable(t) {
			c.typeNames[t] = s.Name.Name
		}
		return nil
	case *syntax.Import:
		return c.importStmt(s)
	case *syntax.Block:
		return c.block(s.Body)
	case *syntax.If:
		return c.ifStmt(s)
	case *syntax.For:
		return c.forStmt(s)
	case *syntax.Range:
		return c.rangeStmt(s)
	case *syntax.Switch:
		return c.switchStmt(s)
	case *syntax.Branch:
		return []*ir.Node{c.branch(s)}
	case *syntax.Return:
		return c.returnStmt(s)
	case *syntax.Using:
		return c.using(s)
	}
	panic(syntax.Errorf(s.Position(), "extends must be the first statement of a template"))
}

var stringerType = reflect.TypeFor[fmt.Stringer]()

func (c *Checker) show(x syntax.Expr) *ir.Node {
	if c.fn.yields {
		result := c.load(x.Position(), c.fn.Results[0])
		return node(ir.Assign, nil, result, c.as(x, result.Type))
	}
	n := c.first(c.expr(x))
	switch t := n.Type; {
	case isUntypedNil(n):
		n = stringNode(n.Pos, "")
	case t == nil:
		return node(ir.Eval, nil, n)
	case t.Implements(stringerType), t.Implements(ir.Error), is(t, reflect.Interface),
		is(t, reflect.Pointer) && isScalar(t.Elem()), t == reflect.TypeFor[[]byte]():
		n = c.assignable(n, ir.Any)
	case n.Op == ir.CallNative && n.Native.Join != nil:
		args := []*ir.Node{c.assignable(n, ir.Any), c.concrete(stringNode(n.Pos, " "))}
		n = &ir.Node{Op: ir.CallNative, Pos: n.Pos, Type: ir.String, Name: n.Name, Native: n.Native.Join, Args: args}
	case !isScalar(t):
		panic(syntax.Errorf(x.Position(), "cannot print a value of type %s", c.typeName(t)).WithHint("use join or toJSON"))
	}
	return &ir.Node{Op: ir.Show, Pos: x.Position(), Args: []*ir.Node{c.concrete(n)}}
}

func isScalar(t reflect.Type) bool { return isNumeric(t) || is(t, reflect.String, reflect.Bool) }

func (c *Checker) exprStmt(x syntax.Expr) *ir.Node {
	n := c.expr(x)
	if _, ok := x.(*syntax.Call); !ok || n.Op == ir.Builtin && n.Name == "append" {
		panic(syntax.Errorf(x.Position(), "this value is not used").WithHint("assign it, or print it with {{ … }} or show"))
	}
	if n.Type == ir.Error {
		return &ir.Node{Op: ir.Warn, Pos: n.Pos, Name: n.Name, Args: []*ir.Node{n}}
	}
	return node(ir.Eval, nil, c.first(n))
}

func (c *Checker) constants(s *syntax.Var) {
	if len(s.Names) != len(s.Values) {
		c.fail(s, "%d names but %d values", len(s.Names), len(s.Values))
	}
	for i, id := range s.Names {
		c.push()
		c.scope.set("iota", &symbol{constant: untyped(s.Pos, constant.MakeInt64(int64(s.Iota)))})
		n := c.value(s.Values[i])
		if c.pop(); n.Const == nil {
			c.fail(s.Values[i], "expected a constant")
		}
		if s.Type != nil {
			n = c.constantAs(n, c.typ(s.Type))
		}
		c.declare(id, &symbol{constant: n})
	}
}

// using checks "statement; using", whose body the statement knows as itea.
func (c *Checker) using(s *syntax.Using) []*ir.Node {
	itea := c.funcLit(s.Body)
	if signature := ir.Signature(itea.Type); !s.AsMacro {
		if signature.NumIn() > 0 {
			c.fail(s, `only "using macro" takes parameters`)
		}
		itea = node(ir.Call, signature.Out(0), itea)
	}
	declare, load := c.temp(itea)
	scope, outer := c.scope, c.scope.names["itea"]
	scope.set("itea", &symbol{variable: load.Var})
	defer func() {
		if delete(scope.names, "itea"); outer != nil {
			scope.set("itea", outer)
		}
	}()
	return append([]*ir.Node{declare}, c.stmt(s.Stmt)...)
}
