package bundle_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/bundle"
)

func backends(n int) string {
	var b strings.Builder
	for i := range n {
		fmt.Fprintf(&b, "backend b%d\n  server s 10.0.%d.%d:80\n", i, i/256, i%256)
	}
	return b.String()
}

func TestTextBehavesLikeAString(t *testing.T) {
	for seed := range uint64(40) {
		r := rand.New(rand.NewPCG(seed, 0))
		want := backends([]int{0, 3, 300, 4000}[seed%4])
		text := bundle.NewText(want)
		history := []bundle.Text{text}
		for range 25 {
			from := r.IntN(len(want) + 1)
			to := min(len(want), from+r.IntN([]int{1, 50, 9000}[r.IntN(3)]))
			with := []string{"", "x", "\n", "a\nb\n", backends(200)}[r.IntN(5)]
			want = want[:from] + with + want[to:]
			if r.IntN(2) == 0 {
				text = text.Replace(bundle.Edit{From: from, To: to, New: with})
			} else {
				text = text.Update(want)
			}
			require.Equal(t, want, text.String())
			require.True(t, text.Equal(bundle.NewText(want)))
			at := r.IntN(len(want) + 1)
			require.Equal(t, strings.LastIndexByte(want[:at], '\n')+1, text.LineStart(at))
			require.Equal(t, strings.Count(want[:at], "\n"), text.LinesBefore(at))
			require.Equal(t, text.LineStart(at), text.LineOffset(text.LinesBefore(at)))

			old := history[r.IntN(len(history))]
			was, edits := old.String(), text.EditsFrom(old)
			require.Equal(t, want, old.Replace(edits...).String())
			require.Equal(t, was == want, len(edits) == 0)
			for _, e := range edits {
				require.Equal(t, e.From, old.LineStart(e.From), "an edit starts a line")
				require.True(t, e.To == len(was) || e.To == old.LineStart(e.To), "an edit ends a line")
			}
			history = append(history, text)
		}
	}
}

func TestEditsNameOnlyTheChangedLines(t *testing.T) {
	was := backends(5000)
	is := strings.NewReplacer("10.0.0.7:", "10.9.9.7:", "10.0.18.1:", "10.9.9.1:").Replace(was)
	old := bundle.NewText(was)
	for name, text := range map[string]bundle.Text{"related": old.Update(is), "unrelated": bundle.NewText(is)} {
		edits := text.EditsFrom(old)
		require.Len(t, edits, 2, name)
		require.Equal(t, "  server s 10.9.9.7:80\n", edits[0].New, name)
		require.Equal(t, "  server s 10.0.18.1:80\n", old.Slice(edits[1].From, edits[1].To), name)
	}
	require.True(t, old == old.Update(was), "an update that changes nothing keeps the identity")
}

func BenchmarkEditAndDiff(b *testing.B) {
	for _, n := range []int{100, 5000, 50000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			old := bundle.NewText(backends(n))
			for b.Loop() {
				old.Replace(bundle.Edit{From: old.Len() / 2, To: old.Len() / 2, New: "x"}).EditsFrom(old)
			}
		})
	}
}

func ExampleText_EditsFrom() {
	old := bundle.NewText("backend web\n  server a 10.0.0.1:80\n  server b 10.0.0.2:80\n")
	now := old.Update("backend web\n  server a 10.0.0.9:80\n  server b 10.0.0.2:80\n")
	for _, e := range now.EditsFrom(old) {
		fmt.Printf("%q -> %q\n", old.Slice(e.From, e.To), e.New)
	}
	// Output: "  server a 10.0.0.1:80\n" -> "  server a 10.0.0.9:80\n"
}
