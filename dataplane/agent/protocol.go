// Package agent holds the sidecar that runs beside each HAProxy, and the
// transport that talks to it.
//
// The client sends only what changed since the last bundle. The agent rebuilds
// the whole in memory, then plans and applies it with the local transport. So
// the protocol speaks of files and never of HAProxy commands, and a controller
// needs to know nothing of what its agents have learnt to do.
//
// Within /v1, fields are only ever added, and each side ignores those that it
// does not know. Any other change takes a new prefix, served beside the old.
package agent

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/dataplane/internal/plan"
	"github.com/platen-ingress/platen/dataplane/internal/store"
)

const (
	statePath = "/v1/state"
	applyPath = "/v1/apply"
	// protocolHeader marks a reply as an agent's, and gives its protocol.
	protocolHeader = "Platen-Protocol"

	// maxBody holds the largest bundle, in base64.
	maxBody = store.MaxBytes / 2 * 3
)

// State is what an agent says of itself.
type State struct {
	AgentVersion string `json:"agentVersion"`
	// HAProxyVersion is the worker's or, if none answers, the agent's own binary's.
	HAProxyVersion string `json:"haproxyVersion"`
	HAProxyRunning bool   `json:"haproxyRunning"`
	// ConfigSHA256 is the digest, in hexadecimal, of the haproxy.cfg last
	// accepted. It is empty if there has been none.
	ConfigSHA256 string `json:"configSHA256,omitempty"`
	// LastMode and LastError are the outcome of the latest apply.
	LastMode  dataplane.Mode `json:"lastMode,omitempty"`
	LastError string         `json:"lastError,omitempty"`
}

type stateReply struct {
	State
	// Held is given for ?held=true.
	Held *manifest `json:"held,omitempty"`
}

// A manifest describes the bundle that the agent last received, which is what
// the next one is sent as a difference from.
type manifest struct {
	Revision     string       `json:"revision"`
	ConfigSHA256 string       `json:"configSHA256"`
	Files        []fileDigest `json:"files"`
}

type fileDigest struct {
	fileHeader
	SHA256 string `json:"sha256"`
}

type fileHeader struct {
	Path     string      `json:"path"`
	Kind     bundle.Kind `json:"kind"`
	Ordered  bool        `json:"ordered,omitempty"`
	NoReload bool        `json:"noReload,omitempty"`
}

func headerOf(f bundle.File) fileHeader { return fileHeader{f.Path, f.Kind, f.Ordered, f.NoReload} }

type applyRequest struct {
	// Base is the revision that the patch applies to.
	Base string `json:"base"`
	patch
	// Digest, if given, is the manifest digest that the patch must lead to.
	Digest string `json:"digest,omitempty"`

	Epoch            int64  `json:"epoch"`
	CheckedBy        string `json:"checkedBy,omitempty"`
	ReloadIntervalMS int64  `json:"reloadIntervalMs,omitempty"`
	ReloadTimeoutMS  int64  `json:"reloadTimeoutMs,omitempty"`
	Verify           bool   `json:"verify,omitempty"`
}

type patch struct {
	Config  *textPatch  `json:"config,omitempty"`
	Files   []filePatch `json:"files,omitempty"`
	Removed []string    `json:"removed,omitempty"`
}

type filePatch struct {
	fileHeader
	textPatch
}

// A textPatch is bytes rather than strings, since a file need not be UTF-8.
type textPatch struct {
	// Whole says that Content replaces the text. Otherwise Edits change it.
	Whole   bool   `json:"whole,omitempty"`
	Content []byte `json:"content,omitempty"`
	Edits   []edit `json:"edits,omitempty"`
}

type edit struct {
	From int    `json:"from"`
	To   int    `json:"to"`
	New  []byte `json:"new,omitempty"`
}

// An applyReply comes with every status.
type applyReply struct {
	// Revision names the bundle that the agent now holds, even if it refused it.
	Revision     string          `json:"revision,omitempty"`
	Mode         dataplane.Mode  `json:"mode,omitempty"`
	Reasons      []string        `json:"reasons,omitempty"`
	RetryAfterMS int64           `json:"retryAfterMs,omitempty"`
	Reloads      int             `json:"reloads,omitempty"`
	Ops          map[string]int  `json:"ops,omitempty"`
	Fallback     string          `json:"fallback,omitempty"`
	RolledBack   bool            `json:"rolledBack,omitempty"`
	Drift        []driftReport   `json:"drift,omitempty"`
	Error        *problemDetails `json:"error,omitempty"`
}

type driftReport struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
}

// The codes of problemDetails. A client takes one that it does not know as codeFailed.
const (
	codeBadRequest   = "bad_request"
	codeUnauthorized = "unauthorized"
	codeBase         = "base"
	codeFenced       = "fenced"
	codeRefused      = "refused"
	codeFailed       = "failed"
)

type problemDetails struct {
	Code    string          `json:"code"`
	Message string          `json:"message"`
	Phase   dataplane.Phase `json:"phase,omitempty"`
	File    string          `json:"file,omitempty"`
	Line    int             `json:"line,omitempty"`
}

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
