package shown

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"
	"weak"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/internal/redact"
	"github.com/platen-ingress/platen/k8sstore"
	"github.com/platen-ingress/platen/merge"
	"github.com/platen-ingress/platen/templating"
)

// Secrets learns the values of the Secrets that renders read, in order to mask them
// wherever a template prints them. The zero value is ready, and safe for concurrent
// use. A nil one knows no values.
type Secrets struct {
	mu     sync.RWMutex
	known  map[reading]bool
	values index
	public map[uint64]bool // hashes of the templates' own words
	// afterlife is how long values stay masked once their Secret has left memory, for
	// the text that is still on its way to a log or an object. Zero means a minute.
	afterlife time.Duration
}

// A reading is the content of a Secret, with the object whose life it shares.
type reading struct {
	content uint64
	anchor  weak.Pointer[k8sstore.Object]
}

// Exempt keeps the words of spec's templates from being learnt. They are no secret, and
// a Secret that held "backend" or "not a certificate" would blank them for everybody.
func (s *Secrets) Exempt(spec *merge.Spec) {
	if s == nil {
		return
	}
	public := map[uint64]bool{}
	for word := range wordsOf(fmt.Sprint(spec.HAProxyConfig, spec.TemplateSnippets, spec.Maps, spec.Files)) {
		public[maphash.String(seed, word)] = true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.public = public
}

// Observe returns stores for a render, through which s learns what it reads, for good.
func (s *Secrets) Observe(spec *merge.Spec, stores map[string]k8sstore.Reader) map[string]k8sstore.Reader {
	s.Exempt(spec)
	observed := maps.Clone(stores)
	for alias, store := range stores {
		observed[alias] = s.Follow(spec.WatchedResources[alias], store, nil)
	}
	return observed
}

// Follow is Observe for one store of a process that goes on. A Secret's values are
// forgotten once no snapshot holds the revision of it that source has.
func (s *Secrets) Follow(watch merge.Watch, store k8sstore.Reader, source *k8sstore.Snapshot) k8sstore.Reader {
	if s == nil || store == nil || watch.Resources != "secrets" {
		return store
	}
	return observer{store, source, s}
}

// Mask hides the values learnt so far, and all that [redact.Config] does. It keeps every line in its place.
func (s *Secrets) Mask(text string) string { return s.hide(redact.Config(text)) }

// MaskError masks err's text and, in place, the message of a template's fault within it.
func (s *Secrets) MaskError(err error) error {
	if fault, ok := errors.AsType[*templating.RenderError](err); ok {
		fault.Message = s.Mask(fault.Message)
	}
	return maskedError{s.Mask(err.Error()), err}
}

type maskedError struct {
	text  string
	cause error
}

func (e maskedError) Error() string { return e.text }
func (e maskedError) Unwrap() error { return e.cause }

func (s *Secrets) hide(text string) string {
	if s == nil {
		return text
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.values.mask(text)
}

func (s *Secrets) learn(secret, anchor *k8sstore.Object) {
	r := reading{maphash.String(seed, secret.JSON()), weak.Make(anchor)}
	s.mu.RLock()
	known := s.known[r]
	s.mu.RUnlock()
	if known {
		return
	}
	pieces := piecesOf(secret)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.known[r] {
		return
	}
	if s.known == nil {
		s.known = map[reading]bool{}
	}
	s.known[r] = true
	prints := s.values.add(slices.DeleteFunc(pieces, func(piece string) bool { return s.public[maphash.String(seed, piece)] }))
	if anchor != nil {
		runtime.AddCleanup(anchor, func(r reading) { time.AfterFunc(cmp.Or(s.afterlife, time.Minute), func() { s.forget(r, prints) }) }, r)
	}
}

func (s *Secrets) forget(r reading, prints []uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.known, r)
	s.values.remove(prints)
}

type observer struct {
	store   k8sstore.Reader
	source  *k8sstore.Snapshot
	secrets *Secrets
}

func (o observer) List(ctx context.Context) ([]*k8sstore.Object, error) {
	return o.note(o.store.List(ctx))
}

func (o observer) Fetch(ctx context.Context, keys ...string) ([]*k8sstore.Object, error) {
	return o.note(o.store.Fetch(ctx, keys...))
}

func (o observer) note(secrets []*k8sstore.Object, err error) ([]*k8sstore.Object, error) {
	for _, secret := range secrets {
		var anchor *k8sstore.Object
		if o.source != nil {
			anchor = o.source.Get(secret.ID()) // a body that is read on demand goes sooner than its stub
		}
		o.secrets.learn(secret, anchor)
	}
	return secrets, err
}

// ChangedKeys keeps renders incremental.
func (o observer) ChangedKeys(old k8sstore.Reader) ([][]string, bool) {
	differ, differs := o.store.(k8sstore.Differ)
	before, observed := old.(observer)
	if !differs || !observed {
		return nil, false
	}
	return differ.ChangedKeys(before.store)
}

// A Masker masks one text after another, and looks for values only in the chunks
// that the last text lacked. That misses nothing, as a value is learnt before it is
// printed. The zero value is ready.
type Masker struct {
	redacted bundle.Text
	last     map[string]string
}

// Mask is [Secrets.Mask].
func (m *Masker) Mask(secrets *Secrets, text bundle.Text) string {
	m.redacted = m.redacted.Update(redact.Config(text.String())) // whole, since a key may span chunks
	chunks := make(map[string]string, len(m.last))
	var masked strings.Builder
	masked.Grow(text.Len())
	for chunk := range m.redacted.Chunks(0, m.redacted.Len()) {
		hidden, ok := m.last[chunk]
		if !ok {
			hidden = secrets.hide(chunk)
		}
		chunks[chunk] = hidden
		masked.WriteString(hidden)
	}
	m.last = chunks
	return masked.String()
}
