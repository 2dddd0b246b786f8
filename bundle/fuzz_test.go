package bundle_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/bundle"
)

// FuzzText holds an edited Text, and the edits found in it, against plain strings.
func FuzzText(f *testing.F) {
	f.Add("backend a\n  server s\n", uint16(400), uint16(2100), uint16(30), "x\ny")
	f.Fuzz(func(t *testing.T, piece string, times, at, length uint16, with string) {
		was := strings.Repeat(piece, min(int(times), 20_000/(len(piece)+1)))
		from := int(at) % (len(was) + 1)
		to := min(from+int(length), len(was))
		want := was[:from] + with + was[to:]
		old := bundle.NewText(was)
		for _, now := range []bundle.Text{old.Replace(bundle.Edit{From: from, To: to, New: with}), old.Update(want), bundle.NewText(want)} {
			edits := now.EditsFrom(old)
			require.True(t, now.String() == want && old.Replace(edits...).String() == want)
			require.Equal(t, was == want, len(edits) == 0)
			require.Equal(t, strings.Count(want[:from], "\n"), now.LinesBefore(from))
			require.Equal(t, strings.LastIndexByte(want[:from], '\n')+1, now.LineStart(from))
			for _, e := range edits {
				require.True(t, e.From == old.LineStart(e.From) && (e.To == len(was) || e.To == old.LineStart(e.To)), "%+v is not of whole lines", e)
			}
		}
	})
}
