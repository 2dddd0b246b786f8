// Package store keeps a bundle in HAProxy's base folder, and replaces it so
// that a crash at any moment leaves the last good one recoverable.
//
// It guards against the death of a process, not of the machine: nothing is
// synced, because the folder does not outlive its pod.
package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/platen-ingress/platen/bundle"
)

const (
	privateDir  = ".platen"
	stateFile   = privateDir + "/state.json"
	aheadFile   = privateDir + "/ahead"
	epochFile   = privateDir + "/epoch"
	lockFile    = privateDir + "/lock"
	workDir     = privateDir + "/work"
	journalFile = workDir + "/journal.json"

	// format changes only when older code would misread the state file. Adding
	// a field does not change it.
	format = 1
)

// state is the content of the state file. Writing it commits a change.
type state struct {
	Format     int   `json:"format"`
	Generation int64 `json:"generation"`
	// Worker identifies the HAProxy worker that these files describe.
	Worker string  `json:"worker"`
	Files  []entry `json:"files"`
}

type entry struct {
	Path     string      `json:"path"`
	Kind     bundle.Kind `json:"kind,omitempty"`
	Ordered  bool        `json:"ordered,omitempty"`
	NoReload bool        `json:"noReload,omitempty"`
	SHA256   string      `json:"sha256"`
}

// A Store owns the bundle's files in one folder, and touches nothing outside
// it, not even through a symbolic link. Only SetAhead and SetEpoch
// may be called concurrently with other methods.
type Store struct {
	root   *os.Root
	lock   *os.File
	config string
	state  state
	// bundle is what state describes. It is empty if the files did not match.
	bundle bundle.Bundle
}

// Open takes charge of dir and undoes any change that a crash interrupted.
func Open(dir, config string) (*Store, error) {
	if !fs.ValidPath(config) || config == "." {
		return nil, fmt.Errorf("the configuration %q must be a path inside the base folder", config)
	}
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	s := &Store{root: root, config: config}
	if err := s.open(); err != nil {
		return nil, errors.Join(fmt.Errorf("opening %s: %w", dir, err), s.Close())
	}
	return s, nil
}

func (s *Store) open() (err error) {
	if err := s.root.MkdirAll(privateDir, 0o700); err != nil {
		return err
	}
	if s.lock, err = s.root.OpenFile(lockFile, os.O_CREATE|os.O_RDWR, 0o600); err != nil {
		return err
	}
	if err := syscall.Flock(int(s.lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		return fmt.Errorf("another process manages this folder: %w", err)
	}
	// A state that is missing, damaged or of another format only costs a reload.
	if s.readJSON(stateFile, &s.state) != nil || s.state.Format != format {
		s.state = state{}
	}
	if err := s.Rollback(); err != nil {
		return err
	}
	if b := s.load(); Validate(b, s.config) == nil {
		s.bundle = b
	}
	// The next change removes what the state lists and its bundle lacks.
	s.state.Files = slices.DeleteFunc(s.state.Files, func(e entry) bool { return !s.mayRemove(e.Path) })
	return nil
}

// mayRemove reports whether a path that was read from disk, where it may have
// been damaged, names a file that a bundle could have put there.
func (s *Store) mayRemove(name string) bool {
	info, err := s.root.Lstat(name)
	return err == nil && info.Mode().IsRegular() && fs.ValidPath(name) && !strings.HasPrefix(name, privateDir+"/")
}

// load reads the files that the state lists, or nothing if any has changed.
func (s *Store) load() (b bundle.Bundle) {
	for _, e := range s.state.Files {
		data, err := s.root.ReadFile(e.Path)
		text := bundle.NewText(string(data))
		if err != nil || Digest(text) != e.SHA256 {
			return bundle.Bundle{}
		}
		if e.Path == s.config {
			b.Config = text
		} else {
			b.Files = append(b.Files, bundle.File{Path: e.Path, Kind: e.Kind, Content: text, Ordered: e.Ordered, NoReload: e.NoReload})
		}
	}
	return b
}

// Close releases the folder.
func (s *Store) Close() error {
	if s.lock != nil {
		// A child between fork and exec shares the lock, so closing is not enough.
		_ = syscall.Flock(int(s.lock.Fd()), syscall.LOCK_UN)
		_ = s.lock.Close()
	}
	return s.root.Close()
}

// Bundle returns the last committed bundle, which is empty if there is none.
func (s *Store) Bundle() bundle.Bundle { return s.bundle }

// Generation counts the commits in the folder's life.
func (s *Store) Generation() int64 { return s.state.Generation }

// Config returns the configuration on disk, whoever wrote it.
func (s *Store) Config() bundle.Text {
	data, _ := s.root.ReadFile(s.config)
	return bundle.NewText(string(data))
}

// Describes reports whether the files hold exactly what the worker runs.
func (s *Store) Describes(worker string) bool {
	_, err := s.root.Lstat(aheadFile)
	return s.state.Worker == worker && s.bundle.Config.Len() > 0 && errors.Is(err, fs.ErrNotExist)
}

// SetAhead records whether the worker may hold changes that the files lack.
func (s *Store) SetAhead(ahead bool) error {
	if ahead {
		return s.note(aheadFile, nil)
	}
	return s.root.RemoveAll(aheadFile)
}

// Epoch returns the epoch last saved, or 0.
func (s *Store) Epoch() (epoch int64) {
	_ = s.readJSON(epochFile, &epoch) // the leader says it again with its next apply
	return epoch
}

// SetEpoch saves the leader's epoch.
func (s *Store) SetEpoch(epoch int64) error {
	return s.note(epochFile, strconv.AppendInt(nil, epoch, 10))
}

// note writes a small file into the private folder, which somebody may have deleted.
func (s *Store) note(name string, data []byte) error {
	if err := s.root.MkdirAll(privateDir, 0o700); err != nil {
		return err
	}
	return s.root.WriteFile(name, data, 0o600)
}

// Repair rewrites the files that differ from the committed bundle, and returns
// their paths.
func (s *Store) Repair() (repaired []string, err error) {
	if s.bundle.Config.Len() == 0 {
		return nil, nil
	}
	for _, f := range withConfig(s.bundle, s.config) {
		if info, err := s.root.Lstat(f.Path); err == nil && !info.Mode().IsRegular() {
			_ = s.root.RemoveAll(f.Path) // if it stays, so that it cannot be replaced, that is the error
		} else if data, err := s.root.ReadFile(f.Path); err == nil && string(data) == f.Content.String() {
			continue
		}
		if err := s.replace(f); err != nil {
			return repaired, err
		}
		repaired = append(repaired, f.Path)
	}
	return repaired, nil
}

func (s *Store) rename(from, to string) error {
	if err := s.root.MkdirAll(path.Dir(to), 0o755); err != nil {
		return err
	}
	return s.root.Rename(from, to)
}

// replace writes one file atomically.
func (s *Store) replace(f bundle.File) error {
	const temporary = privateDir + "/writing"
	_ = s.root.Remove(temporary) // a leftover would keep its permissions
	if err := writeFile(s.root, temporary, f); err != nil {
		return err
	}
	return s.rename(temporary, f.Path)
}

func (s *Store) writeJSON(name string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return s.replace(bundle.File{Path: name, Content: bundle.NewText(string(data))})
}

func (s *Store) readJSON(name string, value any) error {
	data, err := s.root.ReadFile(name)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, value)
}
