package files

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/internal/savedtest"
)

// A view is what a caller of Follow knows.
type view struct {
	t       testing.TB
	updates chan Update
	files   map[string]*File
	last    Update
}

func follow(t testing.TB, paths ...string) *view {
	v := &view{t: t, updates: make(chan Update), files: map[string]*File{}}
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error)
	go func() {
		done <- Follow(ctx, paths, nil, func(u Update) {
			select {
			case v.updates <- u:
			case <-ctx.Done():
			}
		})
	}()
	t.Cleanup(func() {
		cancel()
		assert.NoError(t, <-done)
	})
	return v
}

func (v *view) next() {
	v.t.Helper()
	select {
	case v.last = <-v.updates:
	case <-time.After(time.Minute):
		require.FailNow(v.t, "no update", "have %s; broken: %v", v.objects(), v.last.Broken)
	}
	for _, f := range v.last.Changed {
		v.files[f.Path] = f
	}
	for _, path := range v.last.Removed {
		delete(v.files, path)
	}
}

func (v *view) objects() string {
	return strings.Join(names(slices.SortedFunc(maps.Values(v.files), (*File).Compare)...), " ")
}

// await takes updates until these objects are present and the faults hold this text, or are none.
func (v *view) await(objects, fault string) {
	v.t.Helper()
	for v.next(); v.objects() != objects || (fault == "") != (v.last.Broken == nil) || !strings.Contains(fmt.Sprint(v.last.Broken), fault); {
		v.next()
	}
}

func TestFollow(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "d")
	write(t, dir+"/a.yaml", service("a"))
	write(t, dir+"/b.yaml", service("b"))
	v := follow(t, dir)
	v.await("a b", "")

	write(t, dir+"/.a.yaml.swp", "\x00")
	write(t, dir+"/a.yaml", service("c"))
	v.await("c b", "")
	assert.Len(t, v.last.Changed, 1)

	write(t, dir+"/a.yaml", "kind: [")
	v.await("c b", "a.yaml:1: invalid YAML")
	write(t, dir+"/new/deep/d.yaml", service("d"))
	v.await("c b d", "a.yaml:1: invalid YAML")
	write(t, dir+"/a.yaml", service("c"))
	v.await("c b d", "")

	require.NoError(t, os.Rename(dir+"/b.yaml", dir+"/z.yaml"))
	v.await("c d b", "")
	require.NoError(t, os.RemoveAll(dir+"/new"))
	v.await("c b", "")

	require.NoError(t, os.Rename(dir, dir+".old"))
	v.await("c b", "no such file")
	write(t, dir+"/e.yaml", service("e"))
	v.await("e", "")
}

func TestFollowAGivenFileThatIsReplaced(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.yaml")
	write(t, path, service("a"))
	v := follow(t, path)
	v.await("a", "")
	for _, name := range []string{"b", "c"} {
		write(t, path+".tmp", service(name))
		require.NoError(t, os.Rename(path+".tmp", path))
		v.await(name, "")
	}
}

// A save must reach the caller as one change: a moment without the file would drop its routes.
func TestFollowSavesAsEditorsMakeThem(t *testing.T) {
	dir := t.TempDir()
	path := dir + "/a.yaml"
	write(t, path, service("a"))
	v := follow(t, dir)
	v.await("a", "")
	saves := []func(text string){
		func(text string) { write(t, path, text) },
		func(text string) { // as vim does
			write(t, dir+"/4913", "")
			require.NoError(t, errors.Join(os.Remove(dir+"/4913"), os.Rename(path, path+"~")))
			write(t, path, text)
		},
		func(text string) { // as emacs does
			require.NoError(t, os.Symlink("ann@host.1234", dir+"/.#a.yaml"))
			write(t, dir+"/#a.yaml#", "half: [")
			write(t, path, text)
		},
		func(text string) { // as JetBrains' editors do
			write(t, path+"___jb_tmp___", text)
			require.NoError(t, errors.Join(os.Rename(path, path+"___jb_old___"), os.Rename(path+"___jb_tmp___", path)))
		},
	}
	for i, form := range slices.Sorted(maps.Keys(savedtest.Forms(""))) {
		name := fmt.Sprint("b", i)
		saves[i%len(saves)](savedtest.Forms(service(name))[form])
		v.next()
		require.NoError(t, v.last.Broken, form)
		require.Equal(t, name, v.objects(), form)
	}
}

func TestFollowAMountedConfigMap(t *testing.T) {
	dir := t.TempDir()
	publish := func(name string) {
		write(t, dir+"/.."+name+"/a.yaml", service(name))
		require.NoError(t, os.Symlink(".."+name, dir+"/..data_tmp"))
		require.NoError(t, os.Rename(dir+"/..data_tmp", dir+"/..data"))
	}
	publish("one")
	require.NoError(t, os.Symlink("..data/a.yaml", dir+"/a.yaml"))
	folder, file := follow(t, dir), follow(t, dir+"/a.yaml")
	for _, next := range [][2]string{{"one", "two"}, {"two", "six"}, {"six", "ten"}} {
		folder.await(next[0], "")
		file.await(next[0], "")
		publish(next[1])
		require.NoError(t, os.RemoveAll(dir+"/.."+next[0]))
	}
}

func TestDoubtfulChangesAreHeldBack(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.yaml")
	write(t, path, service("a", "b"))
	tracker := newTracker([]string{filepath.Dir(path)}, nil)
	tracker.writeGrace, tracker.removeGrace = time.Hour, time.Hour
	look := func() Update {
		u, err := tracker.refresh(t.Context(), tracker.rescan(func(string) {}))
		require.NoError(t, err)
		return u
	}
	require.Len(t, look().Changed, 1)

	require.NoError(t, os.Rename(path, path+"~"))
	assert.Zero(t, look(), "an editor has moved the file away")
	write(t, path, "")
	assert.Zero(t, look(), "the file has been truncated")

	if runtime.GOOS == "linux" {
		writer, err := os.OpenFile(path, os.O_WRONLY, 0)
		require.NoError(t, err)
		writer.WriteString(service("a"))
		assert.Zero(t, look(), "half of it is written, and valid")
		writer.WriteString(service("c"))
		require.NoError(t, writer.Close())
		assert.Equal(t, []string{"a", "c"}, names(look().Changed...))
	}

	write(t, path, "")
	tracker.writeGrace = 0
	u := look()
	require.Len(t, u.Changed, 1, "a file that stays empty is empty")
	assert.Empty(t, u.Changed[0].Manifests)
}

// From the write of one file to its objects being in the stores.
func BenchmarkFollowOneChangedFile(b *testing.B) {
	for _, n := range []int{500, 50_000} {
		b.Run(fmt.Sprint(n, "files"), func(b *testing.B) {
			dir := b.TempDir()
			for i := range n {
				write(b, fmt.Sprintf("%s/%d/%d.yaml", dir, i%100, i), service(fmt.Sprint("s", i)))
			}
			v, stores := follow(b, dir), newStores(b)
			apply := func() {
				v.next()
				for _, f := range v.last.Changed {
					stores.Put(f)
				}
			}
			apply()
			for i := 0; b.Loop(); i++ {
				write(b, dir+"/7/7.yaml", service(fmt.Sprint("changed", i)))
				apply()
			}
		})
	}
}
