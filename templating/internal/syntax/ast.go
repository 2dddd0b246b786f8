package syntax

import "go/token"

// A Node is an expression, a type or a statement.
type Node interface{ Position() Pos }

// An Expr is an expression or a type; only the checker can tell which.
type Expr interface{ Node }

// A Stmt is a statement.
type Stmt interface{ Node }

// Operators that Go lacks. Unlike && and ||, the first two take any operand.
const (
	And token.Token = token.TILDE + 100 + iota
	Or
	Not
	Contains
	NotContains
)

// Expressions.
type (
	Ident struct {
		Pos
		Name string
	}
	Literal struct {
		Pos
		Kind token.Token
		Text string
	}
	Unary struct {
		Pos
		Op token.Token
		X  Expr
	}
	Binary struct {
		Pos
		Op   token.Token
		X, Y Expr
	}
	Selector struct {
		Pos
		X    Expr
		Name string
	}
	Index struct {
		Pos
		X, Index Expr
	}
	Slice struct {
		Pos
		X, Low, High, Max Expr
	}
	// Assert is x.(T), or x.(type) if Type is nil.
	Assert struct {
		Pos
		X, Type Expr
	}
	// Call is f(args), or args[0] | f(args[1:]) if Piped.
	Call struct {
		Pos
		Func          Expr
		Args          []Expr
		Spread, Piped bool
	}
	// Composite has no Type where an enclosing literal implies it.
	Composite struct {
		Pos
		Type     Expr
		Elements []Element
	}
	FuncLit struct {
		Pos
		Type *FuncType
		Body []Stmt
	}
	Lambda struct {
		Pos
		Param *Ident
		Body  Expr
	}
	Render struct {
		Pos
		Name, Default Expr
		Glob, Inherit bool
	}
	// Default is "X default Else", where X is a name or a call of one.
	Default struct {
		Pos
		X, Else Expr
	}
)

// An Element is one entry of a [Composite]. Key may be nil.
type Element struct{ Key, Value Expr }

// Types.
type (
	// ArrayType is a slice type if Len is nil and Counted is false.
	ArrayType struct {
		Pos
		Len, Elem Expr
		Counted   bool // [...]T
	}
	MapType struct {
		Pos
		Key, Elem Expr
	}
	StructType struct {
		Pos
		Fields []Field
	}
	InterfaceType struct{ Pos }
	FuncType      struct {
		Pos
		Params, Results []Field
		Variadic, Macro bool
	}
)

// A Field is a struct field, a parameter or a result. Name may be nil.
type Field struct {
	Name *Ident
	Type Expr
	Tag  string
}

// Statements.
type (
	Text struct {
		Pos
		Text string
	}
	Show struct {
		Pos
		Values []Expr
	}
	ExprStmt struct {
		Pos
		X Expr
	}
	// Assign has Op ASSIGN, DEFINE, or the binary operator of "x op= y".
	// The parser turns x++ into x += 1.
	Assign struct {
		Pos
		Op          token.Token
		Left, Right []Expr
	}
	// Var declares variables or constants. Iota is its place in its group.
	Var struct {
		Pos
		Names  []*Ident
		Type   Expr
		Values []Expr
		Const  bool
		Iota   int
	}
	TypeDecl struct {
		Pos
		Name *Ident
		Type Expr
	}
	Macro struct {
		Pos
		Name *Ident
		Func *FuncLit
	}
	Import struct {
		Pos
		As   *Ident
		Path string
		For  []*Ident
	}
	Extends struct {
		Pos
		Path string
	}
	Block struct {
		Pos
		Body []Stmt
	}
	If struct {
		Pos
		Init       Stmt
		Cond       Expr
		Then, Else []Stmt
	}
	For struct {
		Pos
		Label      string
		Init, Post Stmt
		Cond       Expr
		Body       []Stmt
	}
	// Range is "for Key, Value := range X", or "for Key in X" if In.
	Range struct {
		Pos
		Label         string
		Key, Value, X Expr
		Define, In    bool
		Body, Else    []Stmt
	}
	// Switch is a type switch if OnType; then Bind names the variable, if any.
	Switch struct {
		Pos
		Label  string
		Init   Stmt
		Tag    Expr
		OnType bool
		Bind   *Ident
		Cases  []*Case
	}
	// Case has no Values if it is the default.
	Case struct {
		Pos
		Values []Expr
		Body   []Stmt
	}
	// Branch is break, continue or fallthrough.
	Branch struct {
		Pos
		Op    token.Token
		Label string
	}
	Return struct {
		Pos
		Values []Expr
	}
	// Using runs Stmt with itea standing for Body's text or, if AsMacro, for
	// Body itself.
	Using struct {
		Pos
		Stmt    Stmt
		Body    *FuncLit
		AsMacro bool
	}
)
