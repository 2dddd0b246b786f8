// Package pathresolver turns the name of an auxiliary file into the path by which
// HAProxy refers to it.
//
// Paths are relative to a base folder, which the configuration names with
// "default-path origin". The same text is therefore valid in production and in the
// scratch tree where it is checked.
package pathresolver

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"strings"
	"unicode"
)

// DefaultBaseDir is the base folder when none is given.
const DefaultBaseDir = "/etc/haproxy"

// maxNameLength is NAME_MAX on the file systems that HAProxy runs on.
const maxNameLength = 255

// Errors that [Resolver.GetPath] wraps.
var (
	ErrUnknownType = errors.New("unknown file type")
	ErrInvalidName = errors.New("invalid file name")
)

// Dirs names the folder of each kind of file. Only the last element of a folder counts,
// so "/etc/haproxy/maps" and "maps" are the same. An empty field takes its default.
type Dirs struct {
	Maps    string // default "maps"
	Certs   string // default "ssl"
	General string // default "general"; holds crt-lists and CA files too
	Secrets string // default "secrets"
}

// A Resolver is immutable and safe for concurrent use.
type Resolver struct {
	base string
	dirs Dirs
}

// New returns a Resolver for the folders dirs below base.
func New(base string, dirs Dirs) *Resolver {
	return &Resolver{
		base: cmp.Or(base, DefaultBaseDir),
		dirs: Dirs{
			Maps:    path.Base(cmp.Or(dirs.Maps, "maps")),
			Certs:   path.Base(cmp.Or(dirs.Certs, "ssl")),
			General: path.Base(cmp.Or(dirs.General, "general")),
			Secrets: path.Base(cmp.Or(dirs.Secrets, "secrets")),
		},
	}
}

// GetBaseDir returns the folder that the results of GetPath are relative to.
func (r *Resolver) GetBaseDir() string { return r.base }

// GetPath returns the relative path of the file name, whose fileType is one of "map",
// "file", "cert", "crt-list", "ca-file", "secret" and "sensitive-map". An empty name
// gives the folder.
//
// In the name of a cert or crt-list, each run of characters outside A-Za-z0-9_- before the
// extension becomes "_". A name that would leave its folder is an error.
func (r *Resolver) GetPath(name, fileType string) (string, error) {
	dir, err := r.dir(fileType)
	if err != nil || name == "" {
		return dir, err
	}
	if problem := escapes(name); problem != "" {
		return "", fmt.Errorf("%w %q: %s", ErrInvalidName, name, problem)
	}
	if fileType == "cert" || fileType == "crt-list" {
		name = sanitize(name)
	}
	if problem := unwritable(name); problem != "" {
		return "", fmt.Errorf("%w %.80q: %s", ErrInvalidName, name, problem)
	}
	return dir + "/" + path.Clean(name), nil
}

// CheckType returns an error that wraps [ErrUnknownType] unless GetPath accepts fileType.
func CheckType(fileType string) error {
	_, err := new(Resolver).dir(fileType)
	return err
}

func (r *Resolver) dir(fileType string) (string, error) {
	switch fileType {
	case "map":
		return r.dirs.Maps, nil
	case "cert":
		return r.dirs.Certs, nil
	case "file", "crt-list", "ca-file":
		return r.dirs.General, nil
	case "secret", "sensitive-map":
		return r.dirs.Secrets, nil
	}
	return "", fmt.Errorf("%w %q: want map, file, cert, crt-list, ca-file, secret or sensitive-map", ErrUnknownType, fileType)
}

func escapes(name string) string {
	if name[0] == '/' {
		return "it must be relative to its folder"
	}
	for part := range strings.SplitSeq(name, "/") {
		if part == ".." {
			return "it would leave its folder"
		}
	}
	if path.Clean(name) == "." {
		return "it names a folder"
	}
	return ""
}

func unwritable(name string) string {
	if strings.ContainsFunc(name, unicode.IsControl) {
		return "it holds a control character"
	}
	for part := range strings.SplitSeq(name, "/") {
		if len(part) > maxNameLength {
			return fmt.Sprintf("it is longer than %d bytes", maxNameLength)
		}
	}
	return ""
}

// sanitize makes a certificate's name one plain word. A suffix that is no plain word itself
// does not count as an extension, or it could carry anything into a bind line.
func sanitize(name string) string {
	ext := path.Ext(name)
	if len(ext) < 2 || strings.ContainsFunc(ext[1:], isSpecial) {
		ext = ""
	}
	stem := strings.TrimSuffix(name, ext)
	if !strings.ContainsFunc(stem, isSpecial) {
		return name
	}
	var b strings.Builder
	inRun := false
	for _, c := range stem {
		switch {
		case !isSpecial(c):
			b.WriteRune(c)
		case !inRun:
			b.WriteByte('_')
		}
		inRun = isSpecial(c)
	}
	return b.String() + ext
}

func isSpecial(c rune) bool {
	plain := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '_' || c == '-'
	return !plain
}
