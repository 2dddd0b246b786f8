package languagetest

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/templating"
	"github.com/platen-ingress/platen/templating/internal/syntax"
)

// FuzzManual varies the manual's examples, which call every function, those of
// package render too. Each fault must have a position, and a session must agree with a full render.
func FuzzManual(f *testing.F) {
	for _, r := range slices.Concat(examplesOf(f, "functions.md"), examplesOf(f, "templates.md")) {
		f.Add(pruned(r.template))
	}
	in := newInput(f)
	f.Fuzz(func(t *testing.T, source string) {
		if _, fault := syntax.Parse(&syntax.Source{Text: source}); fault != nil || strings.TrimSpace(source) == "" {
			return
		}
		renderer, err := untyped.compile(newSpec(source))
		if err != nil {
			require.Regexp(t, `^\S+:\d+:\d+: `, err.Error())
			return
		}
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		want, err := renderer.Render(ctx, in)
		if fault, ok := errors.AsType[*templating.RenderError](err); ok {
			_, crashed := errors.AsType[runtime.Error](err)
			require.False(t, crashed || strings.HasPrefix(fault.Message, "reflect") || fault.Position.Line == 0, "the evaluator tripped: %v", err)
		}
		if err != nil {
			return
		}
		if got, err := renderer.NewSession().Render(ctx, in); ctx.Err() == nil {
			require.NoError(t, err)
			require.True(t, got.Equal(want.Bundle), "a session gave %q, a full render %q", got.Config, want.Config)
		}
	})
}
