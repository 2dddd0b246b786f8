// Package haproxytest finds real HAProxy binaries and runs them for tests.
package haproxytest

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/capabilities"
)

// Patience is how long a test should wait for something that must happen.
const Patience = 60 * time.Second

// A Binary is an HAProxy executable.
type Binary struct {
	Path    string
	Version capabilities.Version
}

var installed = sync.OnceValue(func() []Binary {
	cache := os.Getenv("PLATEN_CACHE")
	if dir, err := os.UserCacheDir(); cache == "" && err == nil {
		cache = filepath.Join(dir, "platen")
	}
	paths, _ := filepath.Glob(filepath.Join(cache, "haproxy-*", "bin", "haproxy"))
	if path, err := exec.LookPath("haproxy"); err == nil {
		paths = append(paths, path)
	}
	var found []Binary
	for _, path := range paths {
		out, _ := exec.CommandContext(context.Background(), path, "-v").Output()
		if version, err := capabilities.Parse(string(out)); err == nil {
			found = append(found, Binary{Path: path, Version: version})
		}
	}
	slices.SortStableFunc(found, func(a, b Binary) int { return a.Version.Compare(b.Version) })
	return slices.CompactFunc(found, func(a, b Binary) bool { return a.Version.Series() == b.Version.Series() })
})

// Binaries returns one binary of each series on PATH or in Platen's cache
// folder, oldest first. With none it skips the test, or fails it if CI is set.
func Binaries(t testing.TB) []Binary {
	t.Helper()
	found := installed()
	if len(found) == 0 {
		const reason = "no HAProxy on PATH or in the cache folder: `make test` fetches it"
		if os.Getenv("CI") != "" {
			t.Fatal(reason)
		}
		t.Skip(reason)
	}
	return slices.Clone(found)
}

// Oldest returns the first of [Binaries].
func Oldest(t testing.TB) Binary {
	t.Helper()
	return Binaries(t)[0]
}

// Newest returns the last of [Binaries].
func Newest(t testing.TB) Binary {
	t.Helper()
	found := Binaries(t)
	return found[len(found)-1]
}

// Each runs test once for each of [Binaries], as a subtest named by its series.
func Each(t *testing.T, test func(*testing.T, Binary)) {
	t.Helper()
	for _, binary := range Binaries(t) {
		t.Run(binary.Version.Series(), func(t *testing.T) { test(t, binary) })
	}
}

// Dir returns a temporary folder whose path is short enough to hold Unix
// sockets, which that of [testing.T.TempDir] often is not.
func Dir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "hap")
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}
