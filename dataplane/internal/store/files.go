package store

import (
	"bufio"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
	"unicode"

	"github.com/platen-ingress/platen/bundle"
)

// Limits of one bundle, far above what HAProxy can load in reasonable time.
const (
	MaxFiles = 200_000
	MaxBytes = 512 << 20
	maxName  = 255
)

// Validate reports why b cannot be written below a folder, with its
// configuration under the name config.
func Validate(b bundle.Bundle, config string) error {
	if len(b.Files) > MaxFiles {
		return fmt.Errorf("%d files are more than the limit of %d", len(b.Files), MaxFiles)
	}
	size := b.Config.Len()
	checkedDir := "."
	for i, f := range b.Files {
		size += f.Content.Len()
		dir, name := path.Split(f.Path)
		top, _, _ := strings.Cut(f.Path, "/")
		switch {
		case !fs.ValidPath(f.Path) || f.Path == "." || strings.ContainsFunc(f.Path, unicode.IsControl):
			return fmt.Errorf("file %q: a path must be plain and stay inside the base folder", f.Path)
		case len(name) > maxName:
			return fmt.Errorf("file %q: the name is longer than %d bytes", f.Path, maxName)
		case top == config || top == privateDir:
			return fmt.Errorf("file %q: that name is reserved", f.Path)
		case i > 0 && b.Files[i-1].Path >= f.Path:
			return fmt.Errorf("file %q: paths must be sorted and unique", f.Path)
		}
		if dir == checkedDir {
			continue
		}
		checkedDir = dir
		for parent := path.Dir(f.Path); parent != "."; parent = path.Dir(parent) {
			if _, isFile := b.File(parent); isFile {
				return fmt.Errorf("file %q: %q is a file too", f.Path, parent)
			}
		}
	}
	if size > MaxBytes {
		return fmt.Errorf("%d MiB of files are more than the limit of %d MiB", size>>20, MaxBytes>>20)
	}
	return nil
}

// WriteAll writes a valid bundle into an empty folder.
func WriteAll(dir, config string, b bundle.Bundle) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, f := range withConfig(b, config) {
		if err := writeFile(root, f.Path, f); err != nil {
			return err
		}
	}
	return nil
}

// withConfig lists the bundle's files and, last, its configuration.
func withConfig(b bundle.Bundle, config string) []bundle.File {
	return append(b.Files[:len(b.Files):len(b.Files)], bundle.File{Path: config, Content: b.Config})
}

func writeFile(root *os.Root, name string, f bundle.File) error {
	// The configuration, which has no kind, can hold password hashes.
	mode := fs.FileMode(0o644)
	if f.Kind.Sensitive() || f.Kind == "" {
		mode = 0o640
	}
	const flags = os.O_WRONLY | os.O_CREATE | os.O_TRUNC
	file, err := root.OpenFile(name, flags, mode)
	if errors.Is(err, fs.ErrNotExist) {
		if err = root.MkdirAll(path.Dir(name), 0o755); err == nil {
			file, err = root.OpenFile(name, flags, mode)
		}
	}
	if err != nil {
		return err
	}
	buffered := bufio.NewWriterSize(file, min(f.Content.Len(), 64<<10))
	_, err = f.Content.WriteTo(buffered)
	return errors.Join(err, buffered.Flush(), file.Close())
}

// Digest returns the SHA-256 of text in hexadecimal.
func Digest(text bundle.Text) string {
	hash := sha256.New()
	buffered := bufio.NewWriter(hash)
	_, _ = text.WriteTo(buffered) // a hash never fails
	_ = buffered.Flush()
	return hex.EncodeToString(hash.Sum(nil))
}
