// Package bundle describes what an HAProxy runs from: haproxy.cfg and the
// files that it names. The renderer makes bundles and the data plane applies
// them, and this package is all that the two share.
//
// A bundle is immutable, and one made from another shares whatever did not
// change, so that finding the difference costs only as much as the difference.
package bundle

import (
	"path"
	"slices"
	"strings"
)

// Kind says how HAProxy uses a file, and so how it can be changed and shown.
type Kind string

// The kinds of file, under the names that templates give to fileRegistry.
const (
	Map          Kind = "map"
	General      Kind = "file"
	Cert         Kind = "cert"
	CrtList      Kind = "crt-list"
	CAFile       Kind = "ca-file"
	Secret       Kind = "secret"
	SensitiveMap Kind = "sensitive-map"
)

// Sensitive reports whether files of this kind hold key material or
// credentials, and so must never be shown, logged or published in the clear.
func (k Kind) Sensitive() bool {
	return k == Cert || k == Secret || k == SensitiveMap
}

// A File is one of the files beside haproxy.cfg.
type File struct {
	// Path is slash-separated and relative to HAProxy's base folder, exactly
	// as the configuration spells it: "maps/host.map".
	Path    string
	Kind    Kind
	Content Text
	// Ordered marks a map in which the position of an entry matters.
	Ordered bool
	// NoReload marks a file that HAProxy need not be reloaded for.
	NoReload bool
}

// Name returns the last element of the file's path.
func (f File) Name() string { return path.Base(f.Path) }

// A Bundle is a configuration and its files.
type Bundle struct {
	Config Text
	// Files is sorted by Path and must not be changed. Bundles whose files are
	// all the same often share the slice; see [Bundle.SharesFiles].
	Files []File
}

// File returns the file with the given path.
func (b Bundle) File(path string) (File, bool) {
	i, ok := slices.BinarySearchFunc(b.Files, path, func(f File, path string) int {
		return strings.Compare(f.Path, path)
	})
	if !ok {
		return File{}, false
	}
	return b.Files[i], true
}

// SharesFiles reports, in constant time, whether b and other hold the very
// same list of files. If it is false the files may still be equal.
func (b Bundle) SharesFiles(other Bundle) bool {
	return len(b.Files) == len(other.Files) && (len(b.Files) == 0 || &b.Files[0] == &other.Files[0])
}

// Equal reports whether b and other have the same configuration and files.
func (b Bundle) Equal(other Bundle) bool {
	return b.Config.Equal(other.Config) && (b.SharesFiles(other) || slices.EqualFunc(b.Files, other.Files, File.Equal))
}

// Equal reports whether f and other agree in every field.
func (f File) Equal(other File) bool {
	return f.Path == other.Path && f.Kind == other.Kind && f.Ordered == other.Ordered &&
		f.NoReload == other.NoReload && f.Content.Equal(other.Content)
}

// A Server is one server line of a running configuration.
type Server struct {
	Address string
	// Port is nil if the line names none.
	Port *int
}

// Servers lists the servers of a running configuration. Templates see it as
// currentConfig.ServerIndex. An implementation's answers never change.
type Servers interface {
	// Backend returns a backend's servers by name, or nil if there is no such
	// backend. The caller must not change the map.
	Backend(name string) map[string]Server
	// Backends returns the names of all backends.
	Backends() []string
}

// ServerIndex is the plainest [Servers]: backend name to server name to server.
type ServerIndex map[string]map[string]Server

// Backend implements [Servers].
func (x ServerIndex) Backend(name string) map[string]Server { return x[name] }

// Backends implements [Servers].
func (x ServerIndex) Backends() []string {
	names := make([]string, 0, len(x))
	for name := range x {
		names = append(names, name)
	}
	slices.Sort(names)
	return names
}
