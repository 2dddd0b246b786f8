package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	maxFileBytes = 128 << 20
	maxFiles     = 500_000
	stdinPath    = "<stdin>"
)

// A listing is what the given paths hold at one moment. Its ints are indexes of those paths.
type listing struct {
	files, folders map[string]int
	unreadable     map[string]error

	entered map[string]bool // folders, by their real path
	watch   func(folder string)
}

// list walks roots, following symbolic links. It calls watch before it reads a
// folder, so that no change falls between the two.
func list(roots []string, watch func(folder string)) *listing {
	l := &listing{map[string]int{}, map[string]int{}, map[string]error{}, map[string]bool{}, watch}
	for i, root := range roots {
		if root == stdinPath {
			l.files[root] = i
			continue
		}
		watch(filepath.Dir(root))
		if info, err := os.Stat(root); err != nil {
			l.unreadable[root] = pathError(root, err)
		} else if info.IsDir() {
			l.walk(root, i)
		} else {
			l.files[root] = i
		}
	}
	return l
}

func (l *listing) walk(folder string, root int) {
	resolved, err := filepath.EvalSymlinks(folder)
	if err != nil {
		l.unreadable[folder] = pathError(folder, err)
		return
	}
	if l.entered[resolved] {
		return
	}
	l.entered[resolved], l.folders[folder] = true, root
	l.watch(folder)
	entries, err := os.ReadDir(folder)
	if err == nil && len(l.files)+len(entries) > maxFiles {
		err = fmt.Errorf("the inputs hold more than %d files", maxFiles)
	}
	if err != nil {
		l.unreadable[folder] = pathError(folder, err)
		return
	}
	for _, entry := range entries {
		if isHidden(entry.Name()) {
			continue
		}
		path, mode := filepath.Join(folder, entry.Name()), entry.Type()
		if mode&fs.ModeSymlink != 0 {
			mode = 0 // a dangling link counts as a file, and reading it says what is wrong
			if info, err := os.Stat(path); err == nil {
				mode = info.Mode()
			}
		}
		if mode.IsDir() {
			l.walk(path, root)
		} else if mode.IsRegular() && isManifest(entry.Name()) {
			l.files[path] = root
		}
	}
}

// obscures reports whether path lies in a part that could not be listed.
func (l *listing) obscures(path string) bool {
	for l.unreadable[path] == nil {
		if parent := filepath.Dir(path); parent != path {
			path = parent
		} else {
			return false
		}
	}
	return true
}

func isHidden(name string) bool { return strings.HasPrefix(name, ".") }

func isManifest(name string) bool {
	return !isHidden(name) && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name)))
}

// pathError words err as "path: cause", like every other fault in a file.
func pathError(path string, err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	}
	return fmt.Errorf("%s: %w", path, err)
}

var errTooLarge = fmt.Errorf("larger than %d MiB; split it into several files", maxFileBytes>>20)

func readLimited(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxFileBytes+1))
	if len(data) > maxFileBytes {
		return nil, errTooLarge
	}
	return data, err
}

// Walk calls visit with the bytes of each file that [Read] would parse for path,
// in order. It is for documents that are not Kubernetes objects, such as schemas.
func Walk(ctx context.Context, path string, visit func(path string, data []byte)) error {
	if visit == nil {
		return errors.New("walking files needs a function to visit them")
	}
	l := list([]string{path}, func(string) {})
	errs := slices.Collect(maps.Values(l.unreadable))
	for _, path := range slices.Sorted(maps.Keys(l.files)) {
		if err := ctx.Err(); err != nil {
			return err
		}
		if data, err := readFile(path); err != nil {
			errs = append(errs, pathError(path, err))
		} else {
			visit(path, data)
		}
	}
	return errors.Join(errs...)
}

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return readLimited(file)
}
