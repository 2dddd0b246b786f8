package store

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"

	"github.com/platen-ingress/platen/bundle"
)

// A journal lists the paths that an unfinished change touches. What path i
// held before, if anything, is hard-linked as "old-i" beside it.
type journal struct {
	// Generation is the one that the change will commit.
	Generation int64    `json:"generation"`
	Paths      []string `json:"paths"`
}

// A Change is a bundle that is in place but can still be rolled back.
type Change struct {
	store  *Store
	bundle bundle.Bundle
	files  []entry
}

// Begin puts a valid bundle in place of the committed one, writing only the
// files that differ. The caller must commit the change or call Rollback.
func (s *Store) Begin(b bundle.Bundle) (*Change, error) {
	if err := s.Rollback(); err != nil {
		return nil, err
	}
	change := &Change{store: s, bundle: b}
	stale := make(map[string]string, len(s.state.Files))
	for _, e := range s.state.Files {
		stale[e.Path] = e.SHA256
	}
	var added, changed []bundle.File
	for _, f := range withConfig(b, s.config) {
		old, known := s.bundle.File(f.Path)
		if f.Path == s.config {
			old, known = bundle.File{Content: s.bundle.Config}, s.bundle.Config.Len() > 0
		}
		digest := stale[f.Path]
		if !known || !old.Content.Equal(f.Content) || old.Kind != f.Kind {
			digest = Digest(f.Content)
			if known || f.Path == s.config {
				changed = append(changed, f)
			} else {
				added = append(added, f)
			}
		}
		delete(stale, f.Path)
		change.files = append(change.files, entry{f.Path, f.Kind, f.Ordered, f.NoReload, digest})
	}
	var removed []string
	for name := range stale {
		removed = append(removed, name)
	}
	// New files, then changed ones, the configuration, and removals: an HAProxy
	// that starts halfway through finds every file that it looks for.
	if err := s.install(append(added, changed...), removed); err != nil {
		return nil, errors.Join(err, s.Rollback())
	}
	return change, nil
}

func (s *Store) install(files []bundle.File, removed []string) error {
	if err := s.root.MkdirAll(workDir, 0o700); err != nil {
		return err
	}
	record := journal{Generation: s.state.Generation + 1}
	for i, f := range files {
		if err := writeFile(s.root, workName("new", i), f); err != nil {
			return err
		}
		record.Paths = append(record.Paths, f.Path)
	}
	record.Paths = append(record.Paths, removed...)
	for i, name := range record.Paths {
		info, err := s.root.Lstat(name)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			continue
		case err == nil && !info.Mode().IsRegular():
			err = fmt.Errorf("%s exists and is not a regular file", name)
		case err == nil:
			err = s.root.Link(name, workName("old", i))
		}
		if err != nil {
			return err
		}
	}
	if err := s.writeJSON(journalFile, record); err != nil {
		return err
	}
	for i, f := range files {
		if err := s.rename(workName("new", i), f.Path); err != nil {
			return err
		}
	}
	for _, name := range removed {
		if err := s.root.RemoveAll(name); err != nil {
			return err
		}
	}
	return nil
}

// Commit makes the change the last good one, as run by the given worker. That
// holds even after an error, which only means that a successor may not know it.
func (c *Change) Commit(worker string) error {
	s := c.store
	next := state{Format: format, Generation: s.state.Generation + 1, Worker: worker, Files: c.files}
	s.state, s.bundle = next, c.bundle
	return errors.Join(s.writeJSON(stateFile, next), s.endChange())
}

// Rollback restores the committed files. It may itself be interrupted and run
// again, and does nothing if no change is open.
func (s *Store) Rollback() error {
	var record journal
	if s.readJSON(journalFile, &record) != nil || record.Generation <= s.state.Generation {
		return s.endChange()
	}
	const restoring = workDir + "/restoring"
	for i, name := range slices.Backward(record.Paths) {
		// The saved link must survive, for a second run would take its absence
		// to mean that the file is new.
		_ = s.root.Remove(restoring)
		err := s.root.Link(workName("old", i), restoring)
		if errors.Is(err, fs.ErrNotExist) {
			if !s.mayRemove(name) {
				continue
			}
			err = s.root.Remove(name)
		} else if err == nil {
			err = s.rename(restoring, name)
		}
		if err != nil {
			return fmt.Errorf("restoring %s: %w", name, err)
		}
	}
	return s.endChange()
}

// endChange drops the journal before the links that it relies on.
func (s *Store) endChange() error {
	if err := s.root.RemoveAll(journalFile); err != nil {
		return err
	}
	return s.root.RemoveAll(workDir)
}

func workName(prefix string, i int) string { return workDir + "/" + prefix + "-" + strconv.Itoa(i) }
