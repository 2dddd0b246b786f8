package ir

import (
	"reflect"

	"github.com/open2b/scriggo/native"
)

// A Native is a Go function that templates can call. If its first parameter is
// a [native.Env], the engine supplies that.
type Native struct {
	Name string
	Func reflect.Value
	// Pure promises that it changes nothing and that its result depends only on
	// its arguments and on what it asks of its Env.
	Pure bool
	// Fresh promises that the map or slice it returns is new, or is an argument.
	Fresh bool
	// Join, if set, lets a call be printed though it gives a list. It takes that
	// list and a separator.
	Join *Native
	// Check judges the arguments at load. Those that are not literals are nil.
	Check func(args []any) error
}

// CheckString returns a [Native.Check] for one argument, if it is a literal string.
func CheckString(argument int, check func(string) error) func([]any) error {
	return func(args []any) error {
		if s, ok := args[argument].(string); ok {
			return check(s)
		}
		return nil
	}
}

// A Global is a variable whose value comes with each render.
type Global struct {
	Name  string
	Index int
	Type  reflect.Type
	// Default serves a render that gives no value. It may be invalid.
	Default reflect.Value
	// Table says that the value comes as a [Table], whose entries are those of
	// the variable itself or, if TableField is set, of that field of it.
	Table      bool
	TableField string
}

// A Table stands for a large variable, so that a template that looks up one key
// depends on that key alone.
type Table interface {
	// Whole returns the variable's value.
	Whole() any
	IsNil() bool
	Lookup(key string) (any, bool)
}

// A Store is a collection of objects that templates can read.
type Store struct {
	Name, APIVersion string
	// Index is its place among all stores.
	Index int
	// Type is the resource type of its objects, or nil if they are plain maps.
	Type reflect.Type
}

// Shared is the type of the variable shared.
type Shared struct{}

// Common types.
var (
	Any     = reflect.TypeFor[any]()
	Bool    = reflect.TypeFor[bool]()
	Int     = reflect.TypeFor[int]()
	Float   = reflect.TypeFor[float64]()
	String  = reflect.TypeFor[string]()
	Error   = reflect.TypeFor[error]()
	Anys    = reflect.TypeFor[[]any]()
	Strings = reflect.TypeFor[[]string]()
	Object  = reflect.TypeFor[map[string]any]()
	Env     = reflect.TypeFor[native.Env]()
)

// Reflection cannot make a generic type, or look inside a Go func. So a func
// value and a store are each a struct of two fields: an empty array that
// carries a type, and the value.
type (
	// Callable is the evaluator's closure.
	Callable interface{ Source() *Func }
	// StoreRef is one more than a store's index, so that the zero value is nil.
	StoreRef int
)

var (
	callableType = reflect.TypeFor[Callable]()
	storeRefType = reflect.TypeFor[StoreRef]()
)

func tagged(tag, value reflect.Type) reflect.Type {
	return reflect.StructOf([]reflect.StructField{
		{Name: "Of", Type: reflect.ArrayOf(0, tag), Tag: `json:"-"`},
		{Name: "Ref", Type: value, Tag: `json:"-"`},
	})
}

func tagOf(t, value reflect.Type) reflect.Type {
	if t == nil || t.Kind() != reflect.Struct || t.NumField() != 2 || t.Field(1).Type != value {
		return nil
	}
	return t.Field(0).Type.Elem()
}

// FuncType returns the type of a template's func values with a given signature.
func FuncType(signature reflect.Type) reflect.Type { return tagged(signature, callableType) }

// Signature undoes [FuncType]. It returns nil for any other type.
func Signature(t reflect.Type) reflect.Type { return tagOf(t, callableType) }

// StoreType returns the type of a store that gives objects of type elem.
func StoreType(elem reflect.Type) reflect.Type { return tagged(elem, storeRefType) }

// StoreElem undoes [StoreType]. It returns nil for any other type.
func StoreElem(t reflect.Type) reflect.Type { return tagOf(t, storeRefType) }
