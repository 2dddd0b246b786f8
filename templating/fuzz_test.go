package templating_test

import (
	"errors"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/open2b/scriggo/native"

	"github.com/platen-ingress/platen/k8sstore"
	"github.com/platen-ingress/platen/templating"
	"github.com/platen-ingress/platen/templating/internal/syntax"
)

// tripwires have each upset the checker or the evaluator.
var tripwires = map[string]string{
	"a blank declared after a fault": "{%% _ = nope; _ := 0 %%}",
}

func TestTripwires(t *testing.T) {
	for name, source := range tripwires {
		t.Run(name, func(t *testing.T) { judge(t, source, newWidgets(t)) })
	}
}

// FuzzTemplate judges any text that parses. The parser has a faster target of its own.
func FuzzTemplate(f *testing.F) {
	for _, tt := range languageCases {
		f.Add(tt.source)
	}
	for _, source := range tripwires {
		f.Add(source)
	}
	for _, source := range awkward {
		f.Add(strings.NewReplacer("routes", "typed", "services", "plain", "emit(", "toLower(").Replace(source))
	}
	widgets := newWidgets(f)
	f.Fuzz(func(t *testing.T, source string) {
		if _, fault := syntax.Parse(&syntax.Source{Text: source}); fault == nil {
			judge(t, source, widgets)
		}
	})
}

// FuzzGrammar reaches the checker and the evaluator far more often than edits
// of text do: its bytes choose the rules from which a template is derived.
func FuzzGrammar(f *testing.F) {
	for i := range byte(64) {
		f.Add([]byte{i, i * 3, i * 5, i * 7, i * 11, i * 13})
	}
	widgets := newWidgets(f)
	p, err := compileForFuzzing("")
	if err != nil {
		f.Fatal(err)
	}
	functions := p.Functions()
	f.Fuzz(func(t *testing.T, choices []byte) { judge(t, derive(choices, functions), widgets) })
}

func compileForFuzzing(source string) (*templating.Program, error) {
	options := templating.Options{
		Declarations: native.Declarations{"settings": &map[string]any{"n": 1}},
		Limits:       templating.Limits{Time: 20 * time.Millisecond, Depth: 50, Output: 1 << 20, Memory: 64 << 20},
	}
	// Snippets and types are much of what a load costs.
	if strings.Contains(source, "render") || strings.Contains(source, "import") || strings.Contains(source, "extends") {
		options.Snippets = engineSnippets
	}
	if strings.Contains(source, "resource") {
		options.Stores = map[string]templating.Store{"typed": {Schema: widgetSchema}, "plain": {}}
	}
	return templating.Compile([]templating.Template{{Name: "main", Source: source}}, options)
}

// judge requires that source either fails to load, with a position, or renders
// without upsetting the evaluator, and the same in a session as in full.
func judge(t *testing.T, source string, widgets k8sstore.Reader) {
	defer func() {
		if t.Failed() {
			t.Log(source)
		}
	}()
	p, err := compileForFuzzing(source)
	if err != nil {
		if fault, ok := errors.AsType[*templating.CompileError](err); !ok || fault.Position.Line == 0 || templating.Describe(err) == "" {
			t.Fatalf("a load error without a position: %v", err)
		}
		return
	}
	in := templating.Input{Stores: map[string]k8sstore.Reader{"typed": widgets, "plain": widgets}, Now: time.Unix(1, 0)}
	want, _, wantErr := p.Trace(t.Context(), in)
	if ranOut(wantErr) {
		return
	}
	if fault, ok := errors.AsType[*templating.RenderError](wantErr); ok {
		_, crashed := errors.AsType[runtime.Error](wantErr)
		_, misused := errors.AsType[*reflect.ValueError](wantErr)
		if crashed || misused || strings.HasPrefix(fault.Message, "reflect") || fault.Position.Line == 0 {
			t.Fatalf("the evaluator tripped: %v", wantErr)
		}
	}
	session := p.NewThoroughSession(len(source)%2 == 0)
	for range 2 {
		switch got, _, err := session.Render(t.Context(), in); {
		case ranOut(err):
			return
		case (err == nil) != (wantErr == nil):
			t.Fatalf("a session gave the error %v, a full render %v", err, wantErr)
		case err == nil && !got.Texts[0].Equal(want.Texts[0]):
			t.Fatalf("a session gave %q, a full render %q", got.Texts[0], want.Texts[0])
		}
	}
}

// ranOut reports whether a render met a limit that depends on the machine.
func ranOut(err error) bool {
	_, late := errors.AsType[*templating.TimeoutError](err)
	return late || err != nil && strings.Contains(err.Error(), "bytes of memory")
}

// An address would differ from one render to the next, and so cause a reload each time.
func TestNoAddressIsPrinted(t *testing.T) {
	for _, value := range []string{"func() string { return s }", `regexp("a")`, "[]any{func() {}}"} {
		got, err := runTemplate(t, `{% var s = "" %}{{ sprint(`+value+`) }}`)
		if err != nil || strings.Contains(got, "0x") {
			t.Errorf("%s: %q, %v", value, got, err)
		}
	}
}
