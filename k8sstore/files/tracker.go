package files

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// Read parses every file that paths lead to, in the order of [File.Compare].
// The error joins the faults of all of them. stdin is read only for "-".
func Read(ctx context.Context, paths []string, stdin io.Reader) ([]*File, error) {
	t := newTracker(paths, stdin)
	update, err := t.refresh(ctx, t.rescan(func(string) {}))
	if err != nil {
		return nil, err
	}
	if update.Broken != nil {
		return nil, update.Broken
	}
	return update.Changed, nil
}

// Update is what became of the files since the last one.
type Update struct {
	// Changed are the new and the changed files, in the order of [File.Compare].
	Changed []*File
	// Removed are the paths of the files that are gone.
	Removed []string
	// Broken joins the faults of all the files that are unreadable or invalid
	// now. These are in neither list, so their last good content stays.
	Broken error
}

// A tracker remembers enough of each file to tell whether it has changed.
type tracker struct {
	roots   []string
	stdin   io.Reader
	listing *listing
	files   map[string]*tracked
	broken  map[string]error
	held    map[string]bool // files to look at again soon

	// Set once the first read is done; see Follow.
	writeGrace, removeGrace time.Duration
}

type tracked struct {
	root      int
	info      fs.FileInfo // when it was last read
	sum       [sha256.Size]byte
	delivered bool      // an Update has given the content with this sum
	readOnce  bool      // a pipe, which has been read
	heldUntil time.Time // when a doubtful change is accepted as it is
}

func newTracker(paths []string, stdin io.Reader) *tracker {
	t := &tracker{stdin: stdin, files: map[string]*tracked{}, broken: map[string]error{}, held: map[string]bool{}}
	for _, path := range paths {
		if path == "-" {
			path = stdinPath
		} else if path != "" {
			path = filepath.Clean(path)
		}
		t.roots = append(t.roots, path)
	}
	return t
}

// A visits set maps paths to whether they must be read even if they look unchanged.
type visits map[string]bool

// rescan lists the roots again, and returns every path that may have changed.
func (t *tracker) rescan(watch func(folder string)) visits {
	t.listing = list(t.roots, watch)
	all := make(visits, len(t.listing.files))
	for path := range t.files {
		if !t.listing.obscures(path) {
			all[path] = false
		}
	}
	for path := range t.listing.files {
		all[path] = false
	}
	return all
}

// An outcome is what one look at a file found.
type outcome struct {
	file             *File // its new content
	err              error
	gone, held, same bool
}

// refresh looks at paths, in parallel. Its only error is ctx's.
func (t *tracker) refresh(ctx context.Context, paths visits) (Update, error) {
	names := slices.Collect(maps.Keys(paths))
	outcomes := make([]outcome, len(names))
	for _, path := range names {
		if t.files[path] == nil {
			t.files[path] = &tracked{root: t.listing.files[path]}
		}
	}
	// Reading a pipe or a terminal cannot be interrupted, so it is left behind.
	done := make(chan struct{})
	go func() {
		defer close(done)
		var group errgroup.Group
		group.SetLimit(runtime.GOMAXPROCS(0))
		for batch := 0; batch < len(names) && ctx.Err() == nil; batch += 1 + len(names)/64 {
			group.Go(func() error {
				for i := batch; i < min(batch+1+len(names)/64, len(names)); i++ {
					outcomes[i] = t.look(names[i], paths[names[i]])
				}
				return nil
			})
		}
		_ = group.Wait() // no task fails
	}()
	select {
	case <-done:
	case <-ctx.Done():
	}
	if err := ctx.Err(); err != nil {
		return Update{}, err
	}

	var update Update
	for i, path := range names {
		t.record(path, outcomes[i], &update)
	}
	slices.SortFunc(update.Changed, (*File).Compare)
	slices.Sort(update.Removed)
	faults := maps.Clone(t.broken)
	maps.Copy(faults, t.listing.unreadable)
	var errs []error
	for _, path := range slices.Sorted(maps.Keys(faults)) {
		errs = append(errs, faults[path])
	}
	update.Broken = errors.Join(errs...)
	return update, nil
}

func (t *tracker) record(path string, o outcome, update *Update) {
	delete(t.held, path)
	if o.held {
		t.held[path] = true
		return
	}
	t.files[path].heldUntil = time.Time{}
	if !o.same {
		delete(t.broken, path)
	}
	switch {
	case o.err != nil:
		t.broken[path] = o.err
	case o.file != nil:
		update.Changed = append(update.Changed, o.file)
	case o.gone:
		if t.files[path].delivered {
			update.Removed = append(update.Removed, path)
		}
		delete(t.files, path)
	}
}

// look reads a file if it may have changed. It touches no other file's state.
func (t *tracker) look(path string, force bool) outcome {
	f := t.files[path]
	if f.readOnce {
		return outcome{same: true}
	}
	if path == stdinPath {
		f.readOnce = true
		if t.stdin == nil {
			return outcome{err: errors.New(stdinPath + ": there is no standard input")}
		}
		return f.read(path, t.stdin, nil)
	}
	if _, listed := t.listing.files[path]; !listed {
		if f.info != nil {
			f.info, f.heldUntil = nil, time.Time{}
		}
		return outcome{gone: true, held: f.hold(t.removeGrace)}
	}
	info, err := os.Stat(path)
	if err != nil {
		f.info = nil
		return outcome{err: pathError(path, err)}
	}
	changed := force || !sameVersion(f.info, info)
	if !changed && !t.held[path] {
		return outcome{same: true}
	}
	if info.Size() > maxFileBytes {
		return outcome{err: pathError(path, errTooLarge)}
	}
	file, err := os.Open(path)
	if err != nil {
		f.info = nil
		return outcome{err: pathError(path, err)}
	}
	defer file.Close()
	f.info, f.readOnce = info, !info.Mode().IsRegular()
	if changed {
		f.heldUntil = time.Time{}
	}
	// Half of a YAML file is often valid YAML, so parsing cannot be the only test.
	unfinished := func() bool {
		now, err := file.Stat()
		return !f.readOnce && (err != nil || !sameVersion(info, now) || info.Size() == 0 && f.delivered || isOpenForWriting(file)) &&
			f.hold(t.writeGrace)
	}
	if !changed && unfinished() {
		return outcome{held: true}
	}
	return f.read(path, file, unfinished)
}

func (f *tracked) read(path string, r io.Reader, unfinished func() bool) outcome {
	data, err := readLimited(r)
	if err != nil {
		return outcome{err: pathError(path, err)}
	}
	if unfinished != nil && unfinished() {
		return outcome{held: true}
	}
	sum := sha256.Sum256(data)
	if f.delivered && sum == f.sum {
		return outcome{}
	}
	file, err := Parse(path, data)
	if err != nil {
		return outcome{err: err}
	}
	file.root, f.sum, f.delivered = f.root, sum, true
	return outcome{file: file}
}

// hold reports whether less than grace has passed since it was first called.
func (f *tracked) hold(grace time.Duration) bool {
	if f.heldUntil.IsZero() {
		f.heldUntil = time.Now().Add(grace)
	}
	return time.Now().Before(f.heldUntil)
}

func sameVersion(a, b fs.FileInfo) bool {
	return a != nil && os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}
