package eval

import (
	"go/constant"
	"reflect"

	"github.com/platen-ingress/platen/templating/internal/ir"
	"github.com/platen-ingress/platen/templating/internal/memo"
)

func constantValue(n *ir.Node) reflect.Value {
	switch {
	case n.Value.IsValid():
		return n.Value
	case n.Const == nil:
		return reflect.Zero(n.Type)
	}
	v := reflect.New(n.Type).Elem()
	switch k := classOf(n.Type); {
	case k == boolClass:
		v.SetBool(constant.BoolVal(n.Const))
	case k == stringClass:
		v.SetString(constant.StringVal(n.Const))
	case k == floatClass:
		f, _ := constant.Float64Val(n.Const)
		v.SetFloat(f)
	case v.CanInt():
		i, _ := constant.Int64Val(n.Const)
		v.SetInt(i)
	default:
		u, _ := constant.Uint64Val(n.Const)
		v.SetUint(u)
	}
	return v
}

func constantCode(n *ir.Node) code {
	k := classOf(n.Type)
	s := k.pack(constantValue(n))
	switch k {
	case boolClass:
		return code{b: func(*frame) bool { return s.N != 0 }}
	case intClass:
		return code{i: func(*frame) int64 { return s.N }}
	case stringClass:
		return code{s: func(*frame) string { return s.S }}
	default:
		return fromSlot(n.Type, func(*frame) *memo.Slot { return &s })
	}
}
