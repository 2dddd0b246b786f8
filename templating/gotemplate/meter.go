package gotemplate

import (
	"context"
	"reflect"
	"strings"
	"text/template"
)

const (
	maxSteps  = 1_000_000 // loop iterations and calls of templates
	maxMemory = 128 << 20 // bytes made by functions, in all
	maxDepth  = 200       // nesting of a value

	// About what Go spends on an element of a list and on a member of a map.
	elementSize = 16
	memberSize  = 48
)

// A meter keeps one render within its limits, and collects its output.
type meter struct {
	ctx                 context.Context
	output              strings.Builder
	steps, calls, spent int
}

func errMemory() error {
	return limitf("the render needs more than %d MiB", maxMemory>>20)
}

func (m *meter) Write(p []byte) (int, error) {
	if m.output.Len()+len(p) > maxOutput {
		return 0, errOutput()
	}
	if err := context.Cause(m.ctx); err != nil {
		return 0, err
	}
	return m.output.Write(p)
}

func errOutput() error { return limitf("the output is larger than %d MiB", maxOutput>>20) }

func (m *meter) left() int { return maxMemory - m.spent }

func (m *meter) spend(bytes int) error {
	if m.spent += bytes; m.spent > maxMemory {
		return errMemory()
	}
	return nil
}

func (m *meter) step() (string, error) {
	if m.steps++; m.steps > maxSteps {
		return "", limitf("more than %d loop iterations and template calls", maxSteps)
	}
	return "", context.Cause(m.ctx)
}

// funcs returns the guards, and a metered form of each of used.
func (m *meter) funcs(used template.FuncMap) template.FuncMap {
	funcs := template.FuncMap{
		guardStep: m.step,
		guardEnter: func() (string, error) {
			if m.calls++; m.calls > maxNesting {
				return "", limitf("templates call each other more than %d levels deep", maxNesting)
			}
			return m.step()
		},
		guardLeave: func() string { m.calls--; return "" },
		guardPrint: func(v any) (any, error) {
			if v == nil {
				return "", nil // and not "<no value>", which would pass for data
			}
			_, err := measure(v, m.left())
			return v, err
		},
		guardResult: func(v any) (any, error) { return v, m.spend(shallowSize(reflect.ValueOf(v))) },
	}
	for name, f := range used {
		funcs[name] = m.wrap(name, reflect.ValueOf(f))
	}
	return funcs
}

// wrap returns a function of f's type that refuses a call it cannot afford. It
// does so by a panic, which text/template turns into an error.
func (m *meter) wrap(name string, f reflect.Value) any {
	cost := costOf(name)
	call := f.Call
	if f.Type().IsVariadic() {
		call = f.CallSlice
	}
	return reflect.MakeFunc(f.Type(), func(in []reflect.Value) []reflect.Value {
		if err := m.admit(cost, arguments(f.Type(), in)); err != nil {
			panic(err)
		}
		out := call(in)
		if err := m.charge(cost, out[0]); err != nil {
			panic(err)
		}
		return out
	}).Interface()
}

func arguments(f reflect.Type, in []reflect.Value) []any {
	args := make([]any, 0, len(in))
	for i, arg := range in {
		if !f.IsVariadic() || i < len(in)-1 {
			args = append(args, arg.Interface())
			continue
		}
		for j := range arg.Len() {
			args = append(args, arg.Index(j).Interface())
		}
	}
	return args
}

func (m *meter) admit(c cost, args []any) error {
	if err := context.Cause(m.ctx); err != nil || c.reach == picks {
		return err
	}
	size := 0
	for i, arg := range args {
		if c.reach == copies || c.reach == pairs && i%2 == 1 {
			size += shallowSize(reflect.ValueOf(arg))
			continue
		}
		n, err := measure(arg, m.left()-size)
		if err != nil {
			return err
		}
		size += n
	}
	need := float64(size)
	if c.predict != nil {
		var err error
		if need, err = c.predict(args, need); err != nil {
			return err
		}
	}
	if need > float64(m.left()) {
		return errMemory()
	}
	return nil
}

func (m *meter) charge(c cost, result reflect.Value) error {
	switch c.reach {
	case picks:
		return m.spend(c.fixed)
	case copies, pairs:
		return m.spend(shallowSize(result))
	}
	size, err := measure(result.Interface(), m.left())
	if err != nil {
		return err
	}
	return m.spend(size)
}

// shallowSize is the memory of v, not counting what its elements refer to.
func shallowSize(v reflect.Value) int {
	switch v.Kind() {
	case reflect.Interface:
		return shallowSize(v.Elem())
	case reflect.String:
		return v.Len()
	case reflect.Slice:
		return (v.Len() + 1) * elementSize
	case reflect.Map:
		return (v.Len() + 1) * memberSize
	}
	return 0
}

// measure returns the size of v as a printer would meet it: a part that is
// shared counts each time, so a map that holds itself is too deep. It gives up
// once the size passes limit.
func measure(v any, limit int) (int, error) {
	size := 0
	var walk func(v reflect.Value, depth int) error
	walk = func(v reflect.Value, depth int) error {
		if v.Kind() == reflect.Interface {
			v = v.Elem()
		}
		// The depth stands for the indentation of toPrettyJson.
		if size += shallowSize(v) + 2*depth; size > limit {
			return errMemory()
		}
		if depth > maxDepth {
			return limitf("a value is nested more than %d levels deep, or holds itself", maxDepth)
		}
		switch v.Kind() {
		case reflect.Slice:
			for i := range v.Len() {
				if err := walk(v.Index(i), depth+1); err != nil {
					return err
				}
			}
		case reflect.Map:
			for member := v.MapRange(); member.Next(); {
				size += shallowSize(member.Key())
				if err := walk(member.Value(), depth+1); err != nil {
					return err
				}
			}
		case reflect.Struct: // a certificate, a time or a version
			for i := range v.NumField() {
				size += shallowSize(v.Field(i))
			}
		case reflect.Pointer:
			return walk(v.Elem(), depth+1)
		}
		return nil
	}
	err := walk(reflect.ValueOf(v), 0)
	return size, err
}
