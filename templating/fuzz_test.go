package templating_test

import (
	"errors"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/open2b/scriggo/native"

	"github.com/platen-ingress/platen/k8sstore"
	"github.com/platen-ingress/platen/templating"
)

// FuzzTemplate requires that any text either fails to load, with a position, or
// renders without upsetting the evaluator, and the same in a session as in full.
func FuzzTemplate(f *testing.F) {
	for _, tt := range languageCases {
		f.Add(tt.source)
	}
	for _, source := range awkward {
		f.Add(strings.NewReplacer("routes", "typed", "services", "plain", "emit(", "toLower(").Replace(source))
	}
	widgets := newWidgets(f)
	f.Fuzz(func(t *testing.T, source string) {
		p, err := templating.Compile([]templating.Template{{Name: "main", Source: source}}, templating.Options{
			Snippets:     engineSnippets,
			Stores:       map[string]templating.Store{"typed": {Schema: widgetSchema}, "plain": {}},
			Declarations: native.Declarations{"settings": &map[string]any{"n": 1}},
			Limits:       templating.Limits{Time: 100 * time.Millisecond, Depth: 50, Output: 1 << 20, Memory: 64 << 20},
		})
		if err != nil {
			if fault, ok := errors.AsType[*templating.CompileError](err); !ok || fault.Position.Line == 0 || templating.Describe(err) == "" {
				t.Fatalf("a load error without a position: %v", err)
			}
			return
		}
		in := templating.Input{Stores: map[string]k8sstore.Reader{"typed": widgets, "plain": widgets}, Now: time.Unix(1, 0)}
		want, _, err := p.Trace(t.Context(), in)
		if fault, ok := errors.AsType[*templating.RenderError](err); ok {
			if _, crashed := errors.AsType[runtime.Error](err); crashed || strings.HasPrefix(fault.Message, "reflect") || fault.Position.Line == 0 {
				t.Fatalf("the evaluator tripped: %v", err)
			}
		}
		session := p.NewThoroughSession(len(source)%2 == 0)
		for i := 0; i < 2 && err == nil; i++ {
			var got *templating.Result
			if got, _, err = session.Render(t.Context(), in); err == nil && !got.Texts[0].Equal(want.Texts[0]) {
				t.Fatalf("a session gave %q, a full render %q", got.Texts[0], want.Texts[0])
			}
		}
	})
}
