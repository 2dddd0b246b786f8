package httpfetch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/platen-ingress/platen/internal/fetchdecl"
)

type mode int

const (
	modeDeploy mode = iota
	modePreview
	modeTrial
)

// A View is the render.Fetcher of one render. It gives the same answer for a URL each time.
type View struct {
	store *Store
	mode  mode
	trial map[string]*version // the pending content on trial

	mu       sync.Mutex // taken before store.mu
	declared fetchdecl.Set
	answers  map[string]answer
}

type answer struct {
	version *version // nil: no content
	err     error
}

// Deploy returns the View for a render that will be deployed. It serves accepted content only
// and never waits: a URL that it sees for the first time is fetched in the background.
func (s *Store) Deploy() *View { return s.view(modeDeploy, nil) }

// Preview returns the View for a render that will not be deployed, such as an admission check
// or a one-off command. Where nothing is accepted it waits for the fetch and serves what came.
// It accepts nothing, and changes no declaration.
func (s *Store) Preview() *View { return s.view(modePreview, nil) }

func (s *Store) view(m mode, trial map[string]*version) *View {
	return &View{store: s, mode: m, trial: trial, declared: fetchdecl.Set{}, answers: map[string]answer{}}
}

// Fetch implements http.Fetch. A source without content gives "", unless it is critical. Every
// error ends the render.
func (v *View) Fetch(ctx context.Context, url string, options, auth map[string]any) (string, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	d, err := v.declared.Add(url, options, auth)
	if err != nil {
		return "", err
	}
	a, ok := v.answers[url]
	if !ok {
		if v.mode == modePreview {
			a = v.store.preview(ctx, d)
		} else {
			a = v.store.current(d, v.trial[url])
		}
		v.answers[url] = a
	}
	if a.version == nil {
		return "", a.err
	}
	return a.version.body, nil
}

// Pending implements http.Pending: it reports whether this render has no content for url.
func (v *View) Pending(url string) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	if a, ok := v.answers[url]; ok {
		return a.version == nil
	}
	v.store.mu.Lock()
	defer v.store.mu.Unlock()
	src := v.store.sources[url]
	return v.trial[url] == nil && (src == nil || src.accepted == nil)
}

// current answers with onTrial, or else with what is accepted.
func (s *Store) current(d *fetchdecl.Declaration, onTrial *version) answer {
	s.mu.Lock()
	defer s.mu.Unlock()
	src, err := s.register(d)
	if err != nil {
		return answer{err: err}
	}
	src.lastUse = time.Now()
	if onTrial != nil {
		return answer{version: onTrial}
	}
	src.due = src.pending != nil
	if src.accepted != nil {
		return answer{version: src.accepted}
	}
	return missing(d, src.whyEmpty())
}

func (s *Store) preview(ctx context.Context, d *fetchdecl.Declaration) answer {
	s.mu.Lock()
	src := s.sources[d.URL]
	if src == nil && len(s.sources) < maxSources/2 { // the rest is kept for deployed renders
		src, _ = s.register(d) // failing that, fetch once, below
	}
	shared := src != nil && (src.accepted != nil || src.decl.Equal(d))
	if !shared {
		s.mu.Unlock()
		r, err := s.fetch(ctx, d, validators{})
		if err != nil {
			s.warn(d, err)
			return missing(d, err)
		}
		return answer{version: r.version}
	}
	src.lastUse = time.Now()
	accepted, tried := src.accepted, src.tried
	s.mu.Unlock()
	if accepted != nil {
		return answer{version: accepted}
	}
	select {
	case <-tried:
	case <-ctx.Done():
		return answer{err: fmt.Errorf("%w: %s: %w", fetchdecl.ErrFatal, fetchdecl.Redact(d.URL), ctx.Err())}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case src.accepted != nil:
		return answer{version: src.accepted}
	case src.pending != nil:
		return answer{version: src.pending}
	}
	return missing(d, src.whyEmpty())
}

func (src *source) whyEmpty() error {
	switch {
	case src.pending != nil:
		return errors.New("it has not passed validation yet")
	case src.err != nil:
		return src.err
	case src.rejected != nil:
		return errors.New("it was rejected")
	}
	return errors.New("it is still being fetched")
}

func missing(d *fetchdecl.Declaration, cause error) answer {
	if !d.Critical {
		return answer{}
	}
	return answer{err: fmt.Errorf("%w: %s is critical and %w: %w", fetchdecl.ErrFatal, fetchdecl.Redact(d.URL), ErrUnavailable, cause)}
}

// Confirm says that HAProxy took the render made through v, a View from [Store.Deploy]. Its
// content becomes what Revoke falls back to, and URLs that it did not use begin to expire.
func (v *View) Confirm() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.store.mu.Lock()
	defer v.store.mu.Unlock()
	for url, src := range v.store.sources {
		a, used := v.answers[url]
		if src.deployed && !used {
			src.lastUse = time.Now()
		}
		if src.deployed = used; a.version != nil && a.version != src.rejected {
			src.confirmed = a.version
		}
	}
}

// Revoke says that HAProxy refused the render made through v. Each source whose content in it
// was never confirmed falls back to its last confirmed content, or to none. Revoke returns
// their URLs, fit to be shown; if there are any, render again.
func (v *View) Revoke() []string {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.store.mu.Lock()
	defer v.store.mu.Unlock()
	var urls []string
	for url, a := range v.answers {
		src := v.store.sources[url]
		if src != nil && a.version != nil && a.version == src.accepted && a.version != src.confirmed {
			src.accepted, src.rejected = src.confirmed, a.version
			urls = append(urls, fetchdecl.Redact(url))
		}
	}
	slices.Sort(urls)
	return urls
}
