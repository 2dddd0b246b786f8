package store

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/bundle"
)

func bundleOf(config string, pathsAndContents ...string) bundle.Bundle {
	b := bundle.Bundle{Config: bundle.NewText(config)}
	for i := 0; i < len(pathsAndContents); i += 2 {
		b.Files = append(b.Files, bundle.File{Path: pathsAndContents[i], Kind: bundle.Secret, Content: bundle.NewText(pathsAndContents[i+1])})
	}
	return b
}

var (
	good = bundleOf("good", "d/changed", "1", "d/removed", "1", "d/same", "1")
	next = bundleOf("next", "d/changed", "2", "d/same", "1", "e/added", "2")
)

func openWith(t *testing.T, dir string, b bundle.Bundle) *Store {
	s, err := Open(dir, "haproxy.cfg")
	require.NoError(t, err)
	t.Cleanup(func() { s.Close() })
	if b.Config.Len() > 0 {
		change, err := s.Begin(b)
		require.NoError(t, err)
		require.NoError(t, change.Commit("worker"))
	}
	return s
}

func TestACrashAtAnyStepLeavesOneWholeBundle(t *testing.T) {
	for name, crash := range map[string]func(*Store, *Change) bundle.Bundle{
		"after the renames": func(*Store, *Change) bundle.Bundle { return good },
		"between two renames": func(s *Store, _ *Change) bundle.Bundle {
			require.NoError(t, s.replace(bundle.File{Path: "haproxy.cfg", Content: good.Config}))
			return good
		},
		"at the end of a rollback": func(s *Store, _ *Change) bundle.Bundle {
			saved := t.TempDir()
			require.NoError(t, os.CopyFS(saved, os.DirFS(filepath.Join(s.root.Name(), workDir))))
			require.NoError(t, s.Rollback())
			require.NoError(t, os.CopyFS(filepath.Join(s.root.Name(), workDir), os.DirFS(saved)))
			return good
		},
		"between the commit and the clean-up": func(s *Store, c *Change) bundle.Bundle {
			require.NoError(t, s.writeJSON(stateFile, state{Format: format, Generation: 2, Files: c.files}))
			return next
		},
	} {
		dir := t.TempDir()
		s := openWith(t, dir, good)
		change, err := s.Begin(next)
		require.NoError(t, err)
		want := crash(s, change)
		require.NoError(t, s.Close())

		assert.True(t, openWith(t, dir, bundle.Bundle{}).Bundle().Equal(want), name)
		for _, path := range []string{"d/removed", "e/added"} {
			_, wanted := want.File(path)
			_, err := os.Stat(filepath.Join(dir, path))
			assert.Equal(t, wanted, err == nil, "%s: %s", name, path)
		}
	}
}

func TestOnlyChangedFilesAreWrittenAndSecretsAreNotPublic(t *testing.T) {
	dir := t.TempDir()
	s := openWith(t, dir, good)
	before, err := os.Stat(filepath.Join(dir, "d/same"))
	require.NoError(t, err)
	_, err = s.Begin(next)
	require.NoError(t, err)
	after, err := os.Stat(filepath.Join(dir, "d/same"))
	require.NoError(t, err)
	assert.True(t, os.SameFile(before, after))
	assert.Zero(t, after.Mode().Perm()&0o007)
}

func TestFilesDescribeTheWorkerOnlyIfNothingHappenedSince(t *testing.T) {
	for name, happen := range map[string]func(*Store) error{
		"":                 func(*Store) error { return nil },
		"a runtime change": func(s *Store) error { return s.SetAhead(true) },
		"an edit":          func(s *Store) error { return s.root.WriteFile("d/same", []byte("x"), 0o600) },
		"a damaged state":  func(s *Store) error { return s.root.WriteFile(stateFile, []byte("{"), 0o600) },
		"a later format":   func(s *Store) error { s.state.Format++; return s.writeJSON(stateFile, s.state) },
	} {
		dir := t.TempDir()
		s := openWith(t, dir, good)
		require.NoError(t, happen(s))
		require.NoError(t, s.Close())
		s = openWith(t, dir, bundle.Bundle{})
		assert.Equal(t, name == "", s.Describes("worker"), name)
		assert.False(t, s.Describes("another"))
	}
}

func TestALinkDoesNotLeadOutOfTheFolder(t *testing.T) {
	dir, outside := t.TempDir(), t.TempDir()
	s := openWith(t, dir, good)
	require.NoError(t, os.Symlink(outside, filepath.Join(dir, "e")))
	_, err := s.Begin(next)
	require.Error(t, err)
	assert.NoFileExists(t, filepath.Join(outside, "added"))
	assert.Equal(t, "good", s.Config().String())
}

func TestValidate(t *testing.T) {
	require.NoError(t, Validate(good, "haproxy.cfg"))
	for want, b := range map[string]bundle.Bundle{
		"inside the base folder": bundleOf("", "a/../../b", ""),
		"reserved":               bundleOf("", ".platen/lock", ""),
		"sorted and unique":      bundleOf("", "a", "", "a", ""),
		"is a file too":          bundleOf("", "a", "", "a/b", ""),
		"more than the limit":    {Files: make([]bundle.File, MaxFiles+1)},
	} {
		assert.ErrorContains(t, Validate(b, "haproxy.cfg"), want)
	}
}
