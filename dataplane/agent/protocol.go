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
	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/dataplane"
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
