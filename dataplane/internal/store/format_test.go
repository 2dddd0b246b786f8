package store

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/bundle"
)

var format1 = bundle.Bundle{Config: bundle.NewText("global\n"), Files: []bundle.File{
	{Path: "general/page.html", Kind: bundle.General, Content: bundle.NewText("<p>\n"), NoReload: true},
	{Path: "maps/host.map", Kind: bundle.Map, Content: bundle.NewText("a b\n"), Ordered: true},
}}

// The folder was left by an agent that died half-way through a change. It must
// never be edited: a new format gets a folder of its own, and a migration.
func TestAFolderOfFormat1OpensWhole(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/format1")))
	s := openWith(t, dir, bundle.Bundle{})
	assert.True(t, s.Bundle().Equal(format1), "%v", s.Bundle())
	assert.True(t, s.Describes("worker"))
	assert.EqualValues(t, 1, s.Generation())
	assert.EqualValues(t, 7, s.Epoch())
	assert.NoFileExists(t, filepath.Join(dir, "e/added"))
}
