package agent

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/bundle"
)

func FuzzPatch(f *testing.F) {
	f.Add("a\nb\n", "a\n\xff\nc", `{"config":{"edits":[{"from":1,"to":3}]},"removed":["a"]}`)
	f.Fuzz(func(t *testing.T, was, is, arbitrary string) {
		file := func(path, content string) bundle.File {
			return bundle.File{Path: path, Content: bundle.NewText(content)}
		}
		from := bundle.Bundle{Config: bundle.NewText(was), Files: []bundle.File{file("a", was), file("c", was), file("d", "same")}}
		to := bundle.Bundle{Config: bundle.NewText(is), Files: []bundle.File{file("b", is), file("c", is), file("d", "same")}}
		for _, sent := range []patch{patchBetween(from, to), patchFor(manifestOf(from), to)} {
			wire, err := json.Marshal(sent)
			require.NoError(t, err)
			var received patch
			require.NoError(t, json.Unmarshal(wire, &received))
			got, err := received.apply(from)
			require.NoError(t, err)
			require.True(t, got.Equal(to))
		}
		if p := new(patch); json.Unmarshal([]byte(arbitrary), p) == nil {
			p.apply(from) // it may fail, but must not panic
		}
	})
}
