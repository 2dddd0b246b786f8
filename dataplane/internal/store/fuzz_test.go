package store

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/bundle"
)

// FuzzOpen requires that a damaged state or journal costs no more than the
// bundle that it described: the store opens, and takes and keeps the next one.
func FuzzOpen(f *testing.F) {
	const config = "haproxy.cfg"
	good := bundle.Bundle{Config: bundle.NewText("global\n"), Files: []bundle.File{{Path: "maps/a", Kind: bundle.Map, Content: bundle.NewText("k v\n")}}}
	configEntry := `{"path":"haproxy.cfg","sha256":"` + Digest(good.Config) + `"}`
	mapEntry := `{"path":"maps/a","kind":"map","sha256":"` + Digest(good.Files[0].Content) + `"}`
	listing := func(entries string) string {
		return `{"format":1,"generation":1,"worker":"w","files":[` + entries + `]}`
	}
	f.Add(listing(mapEntry+","+configEntry), `{"generation":2,"paths":["maps/b"]}`)
	f.Add(listing(mapEntry+","+mapEntry+","+configEntry), "")
	f.Add(listing(`{"path":"maps"},{"path":""}`), "")
	f.Add("", `{"generation":2,"paths":["",".platen","haproxy.cfg/a"]}`)
	f.Fuzz(func(t *testing.T, state, journal string) {
		dir := t.TempDir()
		require.NoError(t, WriteAll(dir, config, good))
		require.NoError(t, os.MkdirAll(filepath.Join(dir, workDir), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, stateFile), []byte(state), 0o600))
		require.NoError(t, os.WriteFile(filepath.Join(dir, journalFile), []byte(journal), 0o600))

		s, err := Open(dir, config)
		require.NoError(t, err)
		require.NoError(t, Validate(s.Bundle(), config))
		change, err := s.Begin(good)
		require.NoError(t, err)
		require.NoError(t, change.Commit("next"))
		require.NoError(t, s.Close())

		s, err = Open(dir, config)
		require.NoError(t, err)
		defer s.Close()
		require.True(t, s.Bundle().Equal(good))
	})
}
