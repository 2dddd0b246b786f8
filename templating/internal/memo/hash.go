package memo

import (
	"encoding/binary"
	"fmt"
	"hash/maphash"
	"math"
	"reflect"
	"unsafe"

	"github.com/platen-ingress/platen/internal/value"
)

var stampType = reflect.TypeFor[value.Stamp]()

// A Key is a 128-bit hash. Its seeds are random, so nobody can choose values
// that collide.
type Key [2]uint64

var seeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

// A Slot holds one variable, in the field that suits its type.
type Slot struct {
	N int64 // bool, integer, or the bits of a float
	S string
	A any           // any interface type
	V reflect.Value // all else, and whatever needs an address
}

// A Closure is a function with the variables that it has captured.
type Closure interface {
	// Code identifies the function.
	Code() unsafe.Pointer
	Cells() []*Slot
}

// Budgets for hashing, in values visited. An input is hashed each time its
// region is entered, so a large one would make a loop quadratic.
const (
	inputBudget = 2048
	valueBudget = value.MaxElements
	maxDepth    = 64
)

// A Hasher hashes values by content, but for a store's typed objects, which
// never change and so go by identity.
type Hasher struct {
	buf []byte
	// budget turns negative if the values are too large or cannot be hashed.
	budget int
	depth  int
	// containers lists the mutable memory that was visited.
	containers []span
	// resource is the pointer type that was last found to point to a resource.
	resource reflect.Type
}

// A span is the memory of a map (its first byte), a slice or a pointer's target.
type span struct {
	start unsafe.Pointer
	size  uintptr
}

func (h *Hasher) reset(budget int) *Hasher {
	h.buf, h.containers, h.budget, h.depth = h.buf[:0], h.containers[:0], budget, 0
	return h
}

// Key returns the hash of all that was added.
func (h *Hasher) Key() Key { return keyOf(h.buf) }

// Complete reports whether the hash covers all that was added.
func (h *Hasher) Complete() bool { return h.budget >= 0 }

func keyOf(b []byte) Key { return Key{maphash.Bytes(seeds[0], b), maphash.Bytes(seeds[1], b)} }

// Int adds n.
func (h *Hasher) Int(n int64) { h.buf = binary.LittleEndian.AppendUint64(h.buf, uint64(n)) }

func (h *Hasher) key(k Key) {
	h.Int(int64(k[0]))
	h.Int(int64(k[1]))
}

func (h *Hasher) address(p unsafe.Pointer) { h.Int(int64(uintptr(p))) }

// String adds s.
func (h *Hasher) String(s string) {
	h.buf = binary.AppendUvarint(h.buf, uint64(len(s)))
	if len(s) <= 256 {
		h.buf = append(h.buf, s...)
	} else if h.budget -= len(s) >> 8; h.budget >= 0 {
		h.key(Key{maphash.String(seeds[0], s), maphash.String(seeds[1], s)})
	}
}

// Any adds v and its type.
func (h *Hasher) Any(v any) {
	switch x := v.(type) {
	case nil:
		h.buf = append(h.buf, 0)
	case string:
		h.buf = append(h.buf, 1)
		h.String(x)
	case Closure:
		h.buf = append(h.buf, 2)
		h.Closure(x)
	default:
		h.buf = append(h.buf, 3)
		h.address(reflect.ValueOf(reflect.TypeOf(v)).UnsafePointer())
		h.Value(reflect.ValueOf(v))
	}
}

// Closure adds c.
func (h *Hasher) Closure(c Closure) {
	h.address(c.Code())
	for _, cell := range c.Cells() {
		h.Cell(cell)
	}
}

// Cell adds a variable that lives apart from its function's frame.
func (h *Hasher) Cell(cell *Slot) {
	if cell == nil {
		h.buf = append(h.buf, 0)
		return
	}
	if !h.enter(unsafe.Pointer(cell), 1) {
		return
	}
	if cell.V.CanAddr() {
		h.containers = append(h.containers, span{cell.V.Addr().UnsafePointer(), cell.V.Type().Size()})
	}
	h.Slot(cell)
	h.depth--
}

// Slot adds a slot whose unused fields are zero.
func (h *Hasher) Slot(s *Slot) {
	h.Int(s.N)
	h.String(s.S)
	h.Any(s.A)
	h.Value(s.V)
}

// enter steps into a container, unless the budget is spent.
func (h *Hasher) enter(start unsafe.Pointer, size uintptr) bool {
	if h.budget--; h.depth >= maxDepth {
		h.budget = -1
	}
	if h.budget < 0 {
		return false
	}
	h.depth++
	if size > 0 {
		h.containers = append(h.containers, span{start, size})
	}
	return true
}

// Value adds v, whose type the context implies.
func (h *Hasher) Value(v reflect.Value) {
	h.budget--
	switch v.Kind() {
	case reflect.Invalid:
	case reflect.String:
		h.String(v.String())
	case reflect.Bool:
		if h.buf = append(h.buf, 0); v.Bool() {
			h.buf[len(h.buf)-1] = 1
		}
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		h.Int(v.Int())
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64, reflect.Uintptr:
		h.Int(int64(v.Uint()))
	case reflect.Float32, reflect.Float64:
		h.Int(int64(math.Float64bits(v.Float())))
	case reflect.Struct:
		for i := 0; i < v.NumField() && v.Type() != stampType; i++ {
			h.Value(v.Field(i))
		}
	case reflect.Array:
		h.elements(v)
	case reflect.Interface:
		if v.CanInterface() {
			h.Any(v.Interface())
		} else if h.buf = append(h.buf, 4); !v.IsNil() {
			h.address(reflect.ValueOf(v.Elem().Type()).UnsafePointer())
			h.Value(v.Elem())
		}
	case reflect.Pointer, reflect.Slice, reflect.Map:
		if h.buf = append(h.buf, 0); !v.IsNil() {
			h.buf[len(h.buf)-1] = 1
			h.container(v)
		}
	default:
		if !v.IsZero() {
			h.budget = -1
		}
	}
}

func (h *Hasher) elements(v reflect.Value) {
	for i := 0; i < v.Len() && h.budget >= 0; i++ {
		h.Value(v.Index(i))
	}
}

func (h *Hasher) container(v reflect.Value) {
	t, p := v.Type(), v.UnsafePointer()
	switch {
	case v.Kind() != reflect.Pointer && v.Len() > h.budget:
		h.budget = -1
	case v.Kind() == reflect.Map:
		if h.enter(p, 1) {
			h.entries(v)
			h.depth--
		}
	case v.Kind() == reflect.Slice:
		if h.Int(int64(v.Len())); h.enter(p, uintptr(v.Len())*t.Elem().Size()) {
			h.elements(v)
			h.depth--
		}
	case h.identity(v):
	case !v.CanInterface() && t.Implements(reflect.TypeFor[fmt.Stringer]()):
		// The hidden state of a time zone or a regular expression.
		h.String(reflect.NewAt(t.Elem(), p).Interface().(fmt.Stringer).String())
	case h.enter(p, t.Elem().Size()):
		h.Value(v.Elem())
		h.depth--
	}
}

// identity adds the pointer v by identity, if it is a store's own object.
func (h *Hasher) identity(v reflect.Value) bool {
	if t := v.Type(); t != h.resource {
		if !value.IsStamped(t.Elem()) {
			return false
		}
		h.resource = t
	}
	serial := value.StampAt(v.UnsafePointer()).Serial
	if serial != 0 {
		h.buf[len(h.buf)-1] = 2
		h.Int(int64(serial))
	}
	return serial != 0
}

// entries adds a map, as the sum of its entries' hashes, which no order affects.
func (h *Hasher) entries(m reflect.Value) {
	var total Key
	start := len(h.buf)
	add := func() bool {
		k := keyOf(h.buf[start:])
		total[0], total[1], h.buf = total[0]+k[0], total[1]+k[1], h.buf[:start]
		h.budget--
		return h.budget >= 0
	}
	if m.CanInterface() && m.Type() == reflect.TypeFor[map[string]any]() {
		for k, e := range m.Interface().(map[string]any) {
			h.String(k)
			if h.Any(e); !add() {
				break
			}
		}
	} else {
		for it := m.MapRange(); it.Next(); {
			h.Value(it.Key())
			if h.Value(it.Value()); !add() {
				break
			}
		}
	}
	h.key(total)
}
