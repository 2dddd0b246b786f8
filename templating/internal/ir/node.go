// Package ir is the form of a checked template: a tree in which every name is
// resolved, every value has a Go type and every conversion is spelled out.
// Pipelines, switches and multiple assignments are already lowered to loops,
// ifs and temporaries, which keeps the evaluator small.
package ir

import (
	"go/constant"
	"go/token"
	"reflect"

	"github.com/platen-ingress/platen/templating/internal/syntax"
)

// An Op says what a [Node] does, and which of its fields count.
type Op uint8

// Expressions. Those marked "or tuple" have Results if they stand in an Unpack.
const (
	Const       Op = iota // Const; or Value, or else the zero value of Type
	Load                  // Var
	LoadGlobal            // Global
	TableKey              // Global[Args[0]], or tuple
	TableNil              // whether Global is nil
	Field                 // Args[0].Index, through a pointer too
	Index                 // Args[0][Args[1]] of a map (or tuple), slice, array or string
	DynIndex              // the same on an interface value, or tuple
	Dig                   // value.Dig(Args[0], Names...)
	Slice                 // Args[0][Args[1]:Args[2]]; either bound may be nil
	Deref                 // *Args[0]
	Address               // &Args[0]
	Unary                 // Token Args[0]
	Binary                // Args[0] Token Args[1], both of one type, except in a shift
	DynBinary             // the same on two interface values
	Contains              // Args[0] contains Args[1]
	IsNil                 // Args[0] == nil
	Truth                 // Args[0] as a condition; with Flag, it may be no text or number
	Convert               // Args[0] to Type, by Go's rules
	Coerce                // the interface value Args[0] to Type, by the language's rules
	Assert                // Args[0].(Type), or tuple
	TypeIs                // Args[0] has the type Value.Type(), loosely if Flag
	Composite             // Args are elements, alternating keys and values, or fields (nil = zero)
	Closure               // Func
	Call                  // Args[0](Args[1:]...), with variadic arguments in a slice; or tuple
	CallNative            // Native(Args...), likewise; if Flag, Args[0] is the Go func itself
	Builtin               // the function Name, which the engine itself supplies; or tuple
	StoreCall             // the method Name of the store Args[0], with keys Args[1]
	Render                // the text of the closures Args, joined
	RenderNamed           // the template or glob (Flag) named Args[0], else Args[1]; see Site
	Let                   // run Body, then Args[0]
)

// Statements.
const (
	Text      Op = iota + 64 // print Name
	Show                     // print Args[0]
	Eval                     // run Args[0] for its effects
	Declare                  // a new Var, holding Args[0]
	Assign                   // Args[0] = Args[1]; if Flag, this first sets a hoisted macro
	Unpack                   // declare Vars, holding the results of Args[0]
	Warn                     // report the dropped error Args[0] of the function Name
	If                       // if Args[0] Body else Else
	For                      // for Args[0] (or ever) Body, with Else after each turn; Target
	Range                    // for Vars[0], Vars[1] (or nil) := range Args[0] Body else Else; Target
	Breakable                // Body; Target
	Break                    // leave Target
	Continue                 // the next turn of Target
	Return                   // leave the function, whose Results are already set
	Import                   // initialise Module
)

// A Node is an expression or a statement.
type Node struct {
	Op  Op
	Pos syntax.Pos
	// Type is nil for a statement, a call with no result, and untyped nil.
	Type reflect.Type
	// Results is set in place of Type for an expression with several values.
	Results    []reflect.Type
	Args       []*Node
	Body, Else []*Node

	Token   token.Token
	Const   constant.Value
	Untyped bool // Const has only a default Type
	Value   reflect.Value
	Name    string
	Names   []string
	Index   []int
	// Flag means what the Op's comment says. On a Range it means "for x in",
	// which over an interface value gives a map's keys and a slice's elements.
	Flag bool
	// Lowered marks a Range that the checker made from a pipeline.
	Lowered bool
	// Target numbers a loop or a switch within its function, from 1.
	Target int

	Var    *Var
	Vars   []*Var
	Func   *Func
	Global *Global
	Native *Native
	Module *Module
	Site   *Site
}

// Walk calls visit for n and, if it returns true, for all below n. It does not
// enter the functions that n makes closures of.
func (n *Node) Walk(visit func(*Node) bool) {
	if n == nil || !visit(n) {
		return
	}
	for _, list := range [...][]*Node{n.Args, n.Body, n.Else} {
		for _, child := range list {
			child.Walk(visit)
		}
	}
}

// A Var is a variable, a parameter, a result or a temporary.
type Var struct {
	Name  string
	Type  reflect.Type
	Owner *Func
	// Module is set for a variable at the top level of an imported template.
	Module *Module
	// Func is the macro or func literal that the variable is declared as.
	Func *Func
	// Captured says that another function uses it, Assigned that it changes after
	// its declaration, and Boxed that it needs an address.
	Captured, Assigned, Boxed bool
	// Settled says that code has been compiled for it, so the above are final.
	Settled bool
}

// A Func is a template, a macro or a func literal.
type Func struct {
	Name            string
	Pos             syntax.Pos
	Parent          *Func
	Params, Results []*Var
	// Free lists the variables of enclosing functions that it, or a function
	// within it, uses.
	Free []*Var
	Body []*Node
	// Prints says that its result is the text that it prints.
	Prints bool
	// Region says that a call is worth remembering between renders.
	Region bool
}

// A Module is an imported template.
type Module struct {
	Name string
	Init *Func
}

// A Site is a render whose target is known only at run time.
type Site struct {
	// Scope is set if the target inherits the context. It has no body, and
	// captures every variable in sight.
	Scope *Func
	// Resolve checks the named template for this site. The caller serialises calls.
	Resolve func(name string) (*Func, *syntax.Error)
}

// IsMapEntry reports whether n is an element of a map, which has no address.
func IsMapEntry(n *Node) bool {
	return n.Op == Index && n.Args[0].Type != nil && n.Args[0].Type.Kind() == reflect.Map
}
