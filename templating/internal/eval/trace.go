package eval

import (
	"reflect"
	"slices"
	"strings"
	"time"
	"unsafe"

	"github.com/platen-ingress/platen/k8sstore"
	"github.com/platen-ingress/platen/templating/internal/ir"
	"github.com/platen-ingress/platen/templating/internal/memo"
	"github.com/platen-ingress/platen/templating/internal/syntax"
)

// A Trace records where the text of a full render comes from, and where its time
// goes. Its methods do nothing on nil.
type Trace struct {
	// Outputs has the spans of each entry's text, in order.
	Outputs [][]Span
	Kept    map[string]Kept
	Timings map[*ir.Func]*Timing

	spans []Span
	scope *scope
	// taken holds the spans of text that became a value, and may yet be printed.
	taken []takenText
	// sources knows the decoded objects, and the maps and pointers that a shared
	// value made from a few of them.
	sources map[unsafe.Pointer][]Object
	shared  map[memo.Key][]Object
	// last is what the call that ended last had looked at.
	last []Object
}

// A Span is the text from Offset up to the next span.
type Span struct {
	Offset int
	Pos    syntax.Pos
	// Literal says that the text stands at Pos, so that its lines advance together.
	Literal bool
	scope   *scope
	// seen counts the objects that its scope had looked at by then.
	seen int
}

// An Object is one that a template read.
type Object struct {
	Store string
	*k8sstore.Object
}

// A Timing is the time spent in a template or macro, and in those that it called.
type Timing struct {
	Calls int
	Total time.Duration
}

// A scope is a call or a turn of a loop.
type scope struct {
	parent *scope
	// seen counts the objects that its parent had looked at when it began.
	seen    int
	call    *ir.Node
	objects []Object
	// fetched holds what its lookups of several objects found. They count for a
	// function's result, and otherwise only as a loop reaches them.
	fetched []Object
	began   time.Time
	// out and spans say where its text begins.
	out, spans int
}

type takenText struct {
	text  string
	spans []Span
}

// maxSources is the number of objects above which a lookup or a shared value is
// taken for a collection, whose members count only as a loop reaches them.
const maxSources = 32

// Context returns the calls that led to the span, innermost first, and the
// objects that they had looked at.
func (s Span) Context() (chain []syntax.Pos, objects []Object) {
	for in, seen := s.scope, s.seen; in != nil; in, seen = in.parent, in.seen {
		if in.call != nil {
			chain = append(chain, in.call.Pos)
		}
		objects = union(slices.Clone(in.objects[:seen]), objects)
	}
	return chain, objects
}

func union(list, more []Object) []Object {
	for _, o := range more {
		if !slices.Contains(list, o) {
			list = append(list, o)
		}
	}
	return list
}

func (t *Trace) reset() {
	if t != nil {
		*t = Trace{
			Kept: make(map[string]Kept), Timings: make(map[*ir.Func]*Timing),
			sources: make(map[unsafe.Pointer][]Object), shared: make(map[memo.Key][]Object),
		}
	}
}

func (t *Trace) endOutput() {
	if t != nil {
		t.Outputs, t.spans = append(t.Outputs, t.spans), nil
	}
}

func (t *Trace) open(r *Run, call *ir.Node) {
	s := &scope{parent: t.scope, call: call, out: len(r.Out), spans: len(t.spans)}
	if t.scope != nil {
		s.seen = len(t.scope.objects)
	}
	t.scope = s
}

func (t *Trace) note(objects []Object) {
	if len(t.scope.objects) <= maxSources {
		t.scope.objects = union(t.scope.objects, objects)
	}
}

// noteValue notes the objects that a loop's element or an argument stands for.
func (t *Trace) noteValue(k class, s *memo.Slot) {
	v := s.V
	if k == anyClass {
		v = reflect.ValueOf(s.A)
	} else if k != refClass {
		return
	}
	if v.Kind() == reflect.Pointer || v.Kind() == reflect.Map {
		t.note(t.sources[v.UnsafePointer()])
	}
}

func (t *Trace) enter(r *Run, g *frame) {
	if t == nil {
		return
	}
	t.open(r, g.call)
	t.scope.began = time.Now()
	for i, k := range g.closure.fn.params {
		t.noteValue(k, &g.vars[i])
	}
}

func (t *Trace) leave(r *Run, g *frame, hidden bool) {
	if t == nil {
		return
	}
	s, source := t.scope, g.closure.fn.source
	t.scope, t.last = s.parent, s.objects
	if source.Region {
		if t.Timings[source] == nil {
			t.Timings[source] = new(Timing)
		}
		t.Timings[source].Calls++
		t.Timings[source].Total += time.Since(s.began)
	}
	if hidden {
		taken := takenText{string(r.Out[s.out:]), slices.Clone(t.spans[s.spans:])}
		for i := range taken.spans {
			taken.spans[i].Offset -= s.out
		}
		t.spans, t.taken = t.spans[:s.spans], append(t.taken[max(0, len(t.taken)-maxTaken):], taken)
	}
	if len(source.Results) > 0 && t.scope != nil && len(s.objects) <= maxSources {
		// What a function looked at goes with its result.
		s.objects = union(s.objects, s.fetched)
		t.note(s.objects)
		result := g.results()[0]
		if classOf(source.Results[0].Type) == anyClass {
			result.V = reflect.ValueOf(result.A)
		} else if classOf(source.Results[0].Type) != refClass {
			return
		}
		if v := result.V; (v.Kind() == reflect.Pointer || v.Kind() == reflect.Map) && !v.IsNil() && t.sources[v.UnsafePointer()] == nil {
			t.sources[v.UnsafePointer()] = union(slices.Clone(t.scope.objects), s.objects)
		}
	}
}

// turns returns the body of l, run in a scope of its own.
func (t *Trace) turns(l *loop) stmt {
	return func(f *frame) control {
		t.open(f.r, nil)
		if l.elem >= 0 {
			t.noteValue(classOf(l.node.Vars[1].Type), &f.vars[l.elem])
		}
		ctl := l.body(f)
		t.scope = t.scope.parent
		return ctl
	}
}

func (t *Trace) found(r *Run, s *ir.Store, found []*k8sstore.Object, listed bool) {
	for _, o := range found {
		object := []Object{{s.Name, o}}
		t.sources[reflect.ValueOf(r.object(s, o)).UnsafePointer()] = object
		if !listed && len(found) == 1 {
			t.note(object)
		} else if !listed && len(t.scope.fetched)+len(found) <= maxSources {
			t.scope.fetched = union(t.scope.fetched, object)
		}
	}
}

func (t *Trace) computed(key memo.Key) {
	if t != nil && len(t.last) <= maxSources {
		t.shared[key] = t.last
	}
}

func (t *Trace) got(key memo.Key) { t.note(t.shared[key]) }

func (t *Trace) print(r *Run, n *ir.Node, text string) {
	if n.Op != ir.Text && strings.Contains(text, "\n") {
		if spans, all := t.takenSpans(len(r.Out), text); all {
			t.spans = append(t.spans, spans...)
			return
		}
	}
	t.spans = append(t.spans, Span{len(r.Out), n.Pos, n.Op == ir.Text, t.scope, len(t.scope.objects)})
}
