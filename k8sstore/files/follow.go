package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/fsnotify/fsnotify"
)

const (
	// settle lets the events of one save arrive together.
	settle = 10 * time.Millisecond
	// retry is how often a file whose change is held back is looked at.
	retry = 50 * time.Millisecond
	// writeGrace is how long a file that is empty, or still open for writing, must
	// stay as it is before it counts.
	writeGrace = 5 * time.Second
	// removeGrace outlasts the gap in which an editor has moved the old file away
	// and not yet written the new one.
	removeGrace = 200 * time.Millisecond
	// A full scan finds what brings no event: network file systems, the far end
	// of a link. Scans are spaced so as to take a hundredth of the time at most.
	leastScanInterval = time.Second
	scanSpacing       = 100
)

// Follow calls apply with all the files that paths lead to, and again whenever
// their content or their faults change. A changed file costs the reading of that
// file alone. A given path that vanishes is a fault, and its content stays.
// Follow returns nil when ctx ends, and an error only if it cannot start.
func Follow(ctx context.Context, paths []string, stdin io.Reader, apply func(Update)) error {
	if apply == nil {
		return errors.New("following files needs a function to apply them")
	}
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return fmt.Errorf("watching files: %w", err)
	}
	defer watcher.Close()

	f := follower{tracker: newTracker(paths, stdin), watcher: watcher, dirty: visits{}, scanDue: true}
	for first, faults := true, ""; ; first = false {
		update, err := f.step(ctx)
		if err != nil {
			return nil // ctx has ended
		}
		f.writeGrace, f.removeGrace = writeGrace, removeGrace
		if now := fmt.Sprint(update.Broken); first || now != faults || len(update.Changed)+len(update.Removed) > 0 {
			faults = now
			apply(update)
		}
		f.wait(ctx)
	}
}

type follower struct {
	*tracker
	watcher  *fsnotify.Watcher
	dirty    visits
	scanDue  bool
	nextScan time.Time
}

func (f *follower) step(ctx context.Context) (Update, error) {
	paths := visits{}
	for path := range f.dirty {
		f.relist(path)
	}
	for path := range f.held {
		f.relist(path)
		paths[path] = false
	}
	if start := time.Now(); f.scanDue || start.After(f.nextScan) {
		// A folder that cannot be watched is still scanned.
		paths = f.rescan(func(folder string) { _ = f.watcher.Add(folder) })
		f.nextScan = time.Now().Add(max(leastScanInterval, scanSpacing*time.Since(start), time.Duration(len(paths))*scanSpacing*statCost))
	}
	for path := range f.dirty {
		if !f.listing.obscures(path) {
			paths[path] = true
		}
	}
	f.dirty, f.scanDue = visits{}, false
	return f.refresh(ctx, paths)
}

// statCost is about what it takes to find a file unchanged.
const statCost = 3 * time.Microsecond

// relist brings the listing up to date for one path that should be a file.
func (f *follower) relist(path string) {
	root, inFolder := f.listing.folders[filepath.Dir(path)]
	info, err := os.Lstat(path)
	switch given := slices.Contains(f.roots, path); {
	case err == nil && info.Mode().IsRegular() && inFolder && !given:
		f.listing.files[path] = root
	case err != nil && !given:
		delete(f.listing.files, path)
	default:
		_, listed := f.listing.files[path]
		target, err := os.Stat(path)
		f.scanDue = f.scanDue || !listed || err != nil || !target.Mode().IsRegular()
	}
}

// wait returns when there is something to look at, or ctx has ended.
func (f *follower) wait(ctx context.Context) {
	pause := time.Until(f.nextScan)
	if len(f.held) > 0 {
		pause = retry
	}
	timer := time.NewTimer(pause)
	defer timer.Stop()
	for settling := false; ; {
		select {
		case event := <-f.watcher.Events:
			f.notice(filepath.Clean(event.Name))
		case lost := <-f.watcher.Errors: // a scan makes up for the events
			f.scanDue = f.scanDue || lost != nil
		case <-timer.C:
			return
		case <-ctx.Done():
			return
		}
		if !settling && (f.scanDue || len(f.dirty) > 0) {
			settling = true
			timer.Reset(settle)
		}
	}
}

// notice sorts an event into a change of one file, of the tree, or of nothing that counts.
func (f *follower) notice(path string) {
	_, isFolder := f.listing.folders[path]
	_, inFolder := f.listing.folders[filepath.Dir(path)]
	switch name := filepath.Base(path); {
	case isFolder:
		f.scanDue = true
	case f.files[path] != nil || inFolder && isManifest(name):
		f.dirty[path] = true
	case slices.Contains(f.roots, path):
		f.scanDue = true
	default:
		// A hidden link counts: swapping ..data is how a mounted ConfigMap changes.
		if info, err := os.Lstat(path); err == nil && (info.Mode()&fs.ModeSymlink != 0 || info.IsDir() && inFolder && !isHidden(name)) {
			f.scanDue = true
		}
	}
}
