package agent

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/dataplane/internal/plan"
	"github.com/platen-ingress/platen/dataplane/internal/store"
)

func manifestOf(b bundle.Bundle) manifest {
	m := manifest{ConfigSHA256: store.Digest(b.Config)}
	for _, f := range b.Files {
		m.Files = append(m.Files, fileDigest{headerOf(f), store.Digest(f.Content)})
	}
	return m
}

func (m manifest) digest() string {
	hash := sha256.New()
	_, _ = fmt.Fprintln(hash, m.ConfigSHA256) // a hash never fails
	for _, f := range m.Files {
		_, _ = fmt.Fprintf(hash, "%q %s\n", f.Path, f.SHA256)
	}
	return hex.EncodeToString(hash.Sum(nil))
}

func whole(text bundle.Text) textPatch { return textPatch{Whole: true, Content: []byte(text.String())} }

func editsBetween(old, now bundle.Text) (p textPatch) {
	for _, e := range now.EditsFrom(old) {
		p.Edits = append(p.Edits, edit{e.From, e.To, []byte(e.New)})
	}
	return p
}

// patchBetween costs only as much as the change.
func patchBetween(from, to bundle.Bundle) (p patch) {
	if config := editsBetween(from.Config, to.Config); len(config.Edits) > 0 {
		p.Config = &config
	}
	for old, now := range plan.ChangedFiles(from, to) {
		switch {
		case now == nil:
			p.Removed = append(p.Removed, old.Path)
		case old == nil:
			p.Files = append(p.Files, filePatch{headerOf(*now), whole(now.Content)})
		default:
			p.Files = append(p.Files, filePatch{headerOf(*now), editsBetween(old.Content, now.Content)})
		}
	}
	return p
}

// patchFor sends whole the files that differ from a bundle known only by its digests.
func patchFor(held manifest, to bundle.Bundle) (p patch) {
	if held.ConfigSHA256 != store.Digest(to.Config) {
		p.Config = new(whole(to.Config))
	}
	has := make(map[fileDigest]bool, len(held.Files))
	for _, f := range held.Files {
		has[f] = true
		if _, wanted := to.File(f.Path); !wanted {
			p.Removed = append(p.Removed, f.Path)
		}
	}
	for _, f := range to.Files {
		if !has[fileDigest{headerOf(f), store.Digest(f.Content)}] {
			p.Files = append(p.Files, filePatch{headerOf(f), whole(f.Content)})
		}
	}
	return p
}

// apply returns the patched bundle, which shares with b all that is unchanged.
func (p patch) apply(b bundle.Bundle) (_ bundle.Bundle, err error) {
	if p.Config != nil {
		if b.Config, err = p.Config.apply(b.Config); err != nil {
			return b, fmt.Errorf("haproxy.cfg: %w", err)
		}
	}
	if len(p.Files)+len(p.Removed) == 0 {
		return b, nil
	}
	dropped := make(map[string]bool, len(p.Files)+len(p.Removed))
	for _, path := range p.Removed {
		dropped[path] = true
	}
	var patched []bundle.File
	for _, f := range p.Files {
		if dropped[f.Path] {
			return b, fmt.Errorf("file %q is named twice", f.Path)
		}
		old, _ := b.File(f.Path)
		content, err := f.apply(old.Content)
		if err != nil {
			return b, fmt.Errorf("file %q: %w", f.Path, err)
		}
		dropped[f.Path] = true
		patched = append(patched, bundle.File{Path: f.Path, Kind: f.Kind, Content: content, Ordered: f.Ordered, NoReload: f.NoReload})
	}
	slices.SortFunc(patched, func(a, b bundle.File) int { return strings.Compare(a.Path, b.Path) })
	files := make([]bundle.File, 0, len(b.Files)+len(patched))
	for _, f := range b.Files {
		for len(patched) > 0 && patched[0].Path <= f.Path {
			files, patched = append(files, patched[0]), patched[1:]
		}
		if !dropped[f.Path] {
			files = append(files, f)
		}
	}
	b.Files = append(files, patched...)
	return b, nil
}

func (p textPatch) apply(text bundle.Text) (bundle.Text, error) {
	if p.Whole {
		return bundle.NewText(string(p.Content)), nil
	}
	edits, end := make([]bundle.Edit, len(p.Edits)), 0
	for i, e := range p.Edits {
		if e.From < end || e.To < e.From || e.To > text.Len() {
			return text, fmt.Errorf("edit %d is out of order or out of range", i)
		}
		edits[i], end = bundle.Edit{From: e.From, To: e.To, New: string(e.New)}, e.To
	}
	return text.Replace(edits...), nil
}
