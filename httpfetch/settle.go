package httpfetch

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/platen-ingress/platen/internal/fetchdecl"
)

// ErrInconclusive is for a [Check] to wrap when it could not judge, as when a validator is down.
var ErrInconclusive = errors.New("the check was inconclusive")

// A Check renders in full through view and validates the result. Nil means valid.
type Check func(ctx context.Context, view *View) error

// A Verdict is what [Store.Settle] decided. Its URLs are fit to be shown.
type Verdict struct {
	Accepted []string    // if there are any, render again
	Rejected []Rejection // each version of a URL's content is reported once
}

// A Rejection is content that made the render or its validation fail.
type Rejection struct {
	URL string
	Err error
}

// Settle judges pending content. With none it returns at once, so it can precede every render.
//
// It tries all pending content together and, if that fails, each URL by itself, so that one bad
// source holds back no other. Content stays pending if the render does not use it, if the check
// is inconclusive, or if it fails without the content too; the last two give an error.
func (s *Store) Settle(ctx context.Context, check Check) (Verdict, error) {
	t := tribunal{store: s, check: check}
	all, essential := s.candidates()
	if len(all) == 0 {
		return t.verdict, nil
	}
	failure := t.try(ctx, all)
	if failure == nil || undecided(ctx, failure) {
		return t.verdict, failure
	}

	// Nothing renders without the first content of critical sources, so that goes first. With
	// none, this trial shows whether the failure has to do with fetched content at all.
	baseline := failure
	if len(essential) < len(all) {
		baseline = t.try(ctx, essential)
	}
	if baseline != nil {
		if !undecided(ctx, baseline) {
			t.blame(essential, baseline)
		}
		return t.verdict, baseline
	}
	for _, url := range slices.Sorted(maps.Keys(all)) {
		if essential[url] != nil {
			continue
		}
		one, err := map[string]*version{url: all[url]}, failure
		if len(all) > 1 {
			err = t.try(ctx, one)
		}
		if undecided(ctx, err) {
			return t.verdict, err
		}
		if err != nil {
			t.reject(url, all[url], err)
		}
	}
	return t.verdict, nil
}

func undecided(ctx context.Context, err error) bool {
	return err != nil && (ctx.Err() != nil || errors.Is(err, ErrInconclusive) || errors.Is(err, ErrUnavailable))
}

// candidates takes the content that is due for a trial. It falls due again when a render asks
// for its URL, so content that nothing uses is tried only once.
func (s *Store) candidates() (all, essential map[string]*version) {
	s.mu.Lock()
	defer s.mu.Unlock()
	all, essential = map[string]*version{}, map[string]*version{}
	due := false
	for url, src := range s.sources {
		if src.pending == nil {
			continue
		}
		due, src.due = due || src.due, false
		all[url] = src.pending
		if src.decl.Critical && src.accepted == nil {
			essential[url] = src.pending
		}
	}
	if !due {
		return nil, nil
	}
	return all, essential
}

type tribunal struct {
	store   *Store
	check   Check
	verdict Verdict
}

// try runs the check with trial's content, and on success accepts what the render used.
func (t *tribunal) try(ctx context.Context, trial map[string]*version) error {
	view := t.store.view(modeTrial, trial)
	if err := t.check(ctx, view); err != nil {
		return err
	}
	view.mu.Lock()
	defer view.mu.Unlock()
	t.store.mu.Lock()
	defer t.store.mu.Unlock()
	for _, url := range slices.Sorted(maps.Keys(trial)) {
		src, v := t.store.sources[url], trial[url]
		if src == nil || view.answers[url].version != v {
			continue
		}
		// A newer body may have come meanwhile. This one is valid all the same, and a source
		// that changes faster than the check runs would otherwise never be accepted.
		src.accepted, src.rejected = v, nil
		if src.pending == v {
			src.pending = nil
		}
		t.verdict.Accepted = append(t.verdict.Accepted, fetchdecl.Redact(url))
	}
	return nil
}

func (t *tribunal) reject(url string, v *version, cause error) {
	t.store.mu.Lock()
	defer t.store.mu.Unlock()
	if src := t.store.sources[url]; src != nil && src.pending == v {
		src.pending, src.rejected = nil, v
	}
	t.report(url, v, cause)
}

// blame reports the first content of critical sources, but leaves it pending: no render is
// possible without it, so the fault may lie elsewhere and be mended at any time.
func (t *tribunal) blame(essential map[string]*version, cause error) {
	t.store.mu.Lock()
	defer t.store.mu.Unlock()
	for _, url := range slices.Sorted(maps.Keys(essential)) {
		t.report(url, essential[url], cause)
	}
}

func (t *tribunal) report(url string, v *version, cause error) {
	if !v.reported {
		v.reported = true
		t.verdict.Rejected = append(t.verdict.Rejected, Rejection{fetchdecl.Redact(url), cause})
	}
}
