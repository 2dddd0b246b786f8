package eval

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"runtime/metrics"
	"strings"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/open2b/scriggo/native"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/internal/value"
	"github.com/platen-ingress/platen/k8sstore"
	"github.com/platen-ingress/platen/templating/internal/ir"
	"github.com/platen-ingress/platen/templating/internal/memo"
	"github.com/platen-ingress/platen/templating/internal/syntax"
)

// Input is what one render reads.
type Input struct {
	// Stores and Globals go by index. A nil store is empty, and a nil global has
	// its default.
	Stores  []k8sstore.Reader
	Globals []any
	Now     time.Time
	// Trace, if set, is told where each piece of text comes from.
	Trace *Trace
}

// A Result is what one render made.
type Result struct {
	// Texts has one text for each entry.
	Texts []bundle.Text
	// Emitted holds each [Warning], and what functions gave to [Run.Emit].
	Emitted []any
}

// A Warning is an error that a template dropped.
type Warning struct {
	Pos     syntax.Pos
	Message string
}

// A Run is one render in progress. Go functions get it as their [native.Env].
type Run struct {
	*memo.Pass
	program *Program
	ctx     context.Context //nolint:containedctx // native.Env hands it to functions
	in      *Input
	trace   *Trace

	// env is the run itself, as a native.Env.
	env     reflect.Value
	globals []*memo.Entry
	modules map[*module]*moduleUse
	objects
	// frames is a stack; those from depth on are spare.
	frames []*frame
	depth  int
	// at is the last operation that may fail without knowing its own position.
	at *ir.Node
	// everyLoop makes regions of the turns of short loops too.
	everyLoop bool
	// tails gives the length in use of arrays that append may extend in place.
	tails map[unsafe.Pointer]int

	// due is set at intervals, to make the run look at the clock and the heap.
	due      atomic.Bool
	timer    *time.Timer
	baseline uint64
}

const pollInterval = 10 * time.Millisecond

// restart is the panic that begins a render again, with inputs of its own.
type restart struct {
	// store, if set, is the one whose objects the render must copy.
	store *ir.Store
}

// buffers are what a full render leaves for the next, to spare it growing them.
type buffers struct {
	out  []byte
	lent []loan
}

// Run renders all entries, in order.
func (p *Program) Run(ctx context.Context, in *Input) (*Result, *syntax.Error) {
	ctx, cancel := context.WithTimeout(ctx, p.limits.Time)
	defer cancel()
	var copied storeSet
	for {
		r := p.newRun(ctx, in, memo.NewPass(), copied)
		if spare, ok := p.spare.Get().(*buffers); ok {
			r.Out, r.lent = spare.out, spare.lent
		}
		var result *Result
		fault, aborted := r.guarded(func() { result = r.renderAll() })
		clear(r.lent[:cap(r.lent)])
		p.spare.Put(&buffers{r.Out, r.lent[:0]})
		if aborted == nil {
			return result, fault
		}
		copied = copied.after(aborted)
	}
}

func (p *Program) newRun(ctx context.Context, in *Input, pass *memo.Pass, copied storeSet) *Run {
	r := &Run{Pass: pass, program: p, ctx: ctx, in: in, trace: in.Trace, objects: objects{copied: copied}}
	pass.Owner, r.env = r, reflect.ValueOf(new(native.Env(r))).Elem()
	r.due.Store(ctx.Err() != nil)
	return r
}

func (r *Run) renderAll() *Result {
	result := new(Result)
	r.trace.reset()
	for _, entry := range r.program.entries {
		result.Texts = append(result.Texts, r.Output(entry.fn.site, func() {
			r.at = &ir.Node{Pos: entry.fn.source.Pos}
			r.poll(r.at)
			g := r.push(entry, r.at)
			r.trace.enter(r, g)
			entry.fn.body(g)
			r.trace.leave(r, g, false)
			r.depth--
			r.poll(r.at)
		}))
		r.trace.endOutput()
	}
	result.Emitted = r.Emitted()
	return result
}

// guarded sets up the run and calls work. It turns a panic into a fault or, if
// the render must start again, returns it as aborted.
func (r *Run) guarded(work func()) (fault *syntax.Error, aborted any) {
	r.timer = time.AfterFunc(pollInterval, func() { r.due.Store(true) })
	defer func() {
		r.timer.Stop()
		switch e := recover().(type) {
		case nil:
		case restart, memo.Abort:
			aborted = e
		default:
			fault = r.fault(e)
		}
	}()
	r.defineGlobals()
	work()
	return nil, nil
}

func (r *Run) fault(panicked any) *syntax.Error {
	var fault syntax.Error
	switch e := panicked.(type) {
	case *syntax.Error:
		fault = *e
	case error:
		fault = syntax.Error{Message: strings.TrimPrefix(e.Error(), "runtime error: "), Cause: e}
	default:
		fault = syntax.Error{Message: fmt.Sprint(e)}
	}
	if fault.Pos.Source == nil && r.at != nil {
		fault.Pos = r.at.Pos
	}
	fault.Chain = append([]syntax.Pos(nil), fault.Chain...)
	for i := r.depth - 1; i > 0; i-- {
		if call := r.frames[i].call; call != nil && call.Pos != fault.Pos {
			fault.Chain = append(fault.Chain, call.Pos)
		}
	}
	return &fault
}

func fail(n *ir.Node, format string, args ...any) { panic(syntax.Errorf(n.Pos, format, args...)) }

// step counts one call or turn of a loop, and enforces the limits.
func (r *Run) step(n *ir.Node) {
	r.Work++
	if r.due.Load() || len(r.Out) > r.program.limits.Output {
		r.poll(n)
	}
}

func (r *Run) poll(n *ir.Node) {
	limits := r.program.limits
	if len(r.Out) > limits.Output {
		fail(n, "the output is larger than the limit of %d bytes", limits.Output)
	}
	if !r.due.Swap(false) {
		return
	}
	if err := r.ctx.Err(); err != nil {
		message := "the render was cancelled"
		if errors.Is(err, context.DeadlineExceeded) {
			message = "the render ran out of time"
		}
		panic(&syntax.Error{Pos: n.Pos, Message: message, Cause: err})
	}
	// Go cannot say what one goroutine holds, so this bounds how far the whole
	// heap grows during the render. Garbage does not count.
	over := func() bool { return heapSize() > r.baseline+uint64(limits.Memory) }
	if r.baseline == 0 {
		r.baseline = heapSize()
	} else if over() {
		if runtime.GC(); over() {
			fail(n, "the render needs more than the limit of %d bytes of memory", limits.Memory)
		}
	}
	r.timer.Reset(pollInterval)
}

func heapSize() uint64 {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// allocate enforces the limits before count elements of type t are made.
func (r *Run) allocate(n *ir.Node, count int, t reflect.Type) {
	r.at = n
	value.CheckElements(count)
	if count*int(t.Size()) > value.MaxString {
		fail(n, "a slice is larger than the limit of %d bytes", value.MaxString)
	}
	r.step(n)
}

// Now returns the instant of this render, without making the caller depend on it.
func (r *Run) Now() time.Time { return r.in.Now }

// Position returns the place of the current call.
func (r *Run) Position() syntax.Pos { return r.at.Pos }

// Warn reports a fault that the render survives, at the current call.
func (r *Run) Warn(message string) { r.Emit(Warning{r.at.Pos, message}) }

// CallPath implements [native.Env].
func (r *Run) CallPath() string { return r.at.Pos.Source.Name }

// Context implements [native.Env].
func (r *Run) Context() context.Context { return r.ctx }

// Fatal implements [native.Env].
func (r *Run) Fatal(v any) { panic(v) }

// Stop implements [native.Env].
func (r *Run) Stop(err error) { panic(err) }

// MarkdownConverter implements [native.Env]. There is none.
func (r *Run) MarkdownConverter() native.Converter { return nil }

// Print implements [native.Env], with a warning.
func (r *Run) Print(args ...any) { r.Warn(fmt.Sprint(args...)) }

// Println implements [native.Env], with a warning.
func (r *Run) Println(args ...any) { r.Warn(strings.TrimSuffix(fmt.Sprintln(args...), "\n")) }

// TypeOf implements [native.Env].
func (r *Run) TypeOf(v reflect.Value) reflect.Type { return v.Type() }
