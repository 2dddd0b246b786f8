// Package httpfetch serves http.Fetch in templates, and keeps what it has fetched fresh.
//
// Remote content is input that nobody has reviewed, so it takes two steps to reach HAProxy.
// A new body is pending until [Store.Settle] has seen a render with it pass validation; then it
// is accepted, and renders through [Store.Deploy] use it. A failed refresh or an invalid body
// leaves the accepted one in force.
//
// A caller's loop is:
//
//	on <-store.Changed(), and before any other render:
//		verdict, err := store.Settle(ctx, renderAndValidate)
//	view := store.Deploy()
//	render with view, and deploy
//	view.Confirm() if HAProxy took the result, view.Revoke() if it refused
package httpfetch

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/platen-ingress/platen/internal/fetchdecl"
	"github.com/platen-ingress/platen/internal/task"
)

const (
	maxBody     = 10 << 20
	maxHeld     = 256 << 20 // bytes of all bodies
	maxSources  = 1024
	maxInFlight = 16

	// retryInterval paces a source that has no interval and no usable content.
	retryInterval = 30 * time.Second
	// idleLife is how long a source outlives its last use. An object that waits for its
	// content is in no deployed render yet, so disuse alone must not drop a source.
	idleLife = 5 * time.Minute
)

// ErrUnavailable is wrapped by the error of a render that needs a critical source with no
// accepted content. That is no fault of the inputs: wait for [Store.Changed], and try again.
var ErrUnavailable = errors.New("no content is available")

// Options configure a Store. The zero value is ready to use.
type Options struct {
	// Transport makes the requests; nil is [http.DefaultTransport]. Wrap it to limit where
	// templates may connect.
	Transport http.RoundTripper
	// Logger gets a warning for each failed fetch; nil discards them.
	Logger *slog.Logger
}

// A Store holds the content of every URL that templates use. It comes from [New], and is
// safe for concurrent use.
type Store struct {
	transport http.RoundTripper
	log       *slog.Logger
	changed   chan struct{}
	inFlight  chan struct{}
	ctx       context.Context // ends with Close
	stop      context.CancelFunc
	workers   sync.WaitGroup

	mu      sync.Mutex // guards the map and every source in it
	sources map[string]*source
}

// A version is one body. Versions are compared by pointer.
type version struct {
	body     string
	sum      [sha256.Size]byte
	reported bool // its rejection has been in a Verdict
}

type source struct {
	decl   *fetchdecl.Declaration
	cancel context.CancelFunc // ends the worker for decl
	tried  chan struct{}      // closed when the first fetch for decl has ended
	err    error              // of the last fetch

	pending   *version
	accepted  *version
	confirmed *version // the last accepted version that HAProxy took
	rejected  *version

	due      bool // pending is worth a trial
	deployed bool // the last confirmed render used this source
	lastUse  time.Time
}

// New returns an empty Store. Close it to end its background work.
func New(opts Options) *Store {
	s := &Store{
		transport: opts.Transport,
		log:       opts.Logger,
		changed:   make(chan struct{}, 1),
		inFlight:  make(chan struct{}, maxInFlight),
		sources:   map[string]*source{},
	}
	if s.log == nil {
		s.log = slog.New(slog.DiscardHandler)
	}
	s.ctx, s.stop = context.WithCancel(context.Background())
	return s
}

// Close stops all fetching and waits for it to end.
func (s *Store) Close() {
	s.mu.Lock()
	s.stop()
	s.mu.Unlock()
	s.workers.Wait()
}

// Changed receives when there is content to settle, and after each failure of a critical source
// that has none, since the templates may no longer need it. Either way: Settle, then render.
// Signals that nobody has received yet are merged.
func (s *Store) Changed() <-chan struct{} { return s.changed }

func (s *Store) signal() {
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

// register returns the source for d, and starts fetching if d is new or has changed. Accepted
// content outlives a change of declaration: a rotated token must not empty a block list.
func (s *Store) register(d *fetchdecl.Declaration) (*source, error) {
	src := s.sources[d.URL]
	switch {
	case src != nil && src.decl.Equal(d):
		return src, nil
	case s.ctx.Err() != nil:
		return nil, fmt.Errorf("%w: the fetcher is closed", fetchdecl.ErrFatal)
	case src != nil:
		src.cancel()
		src.pending, src.err = nil, nil
	default:
		if s.dropIdle(); len(s.sources) >= maxSources {
			return nil, fmt.Errorf("%w: more than %d URLs are in use", fetchdecl.ErrFatal, maxSources)
		}
		src = &source{lastUse: time.Now()}
		s.sources[d.URL] = src
	}
	ctx, cancel := context.WithCancel(s.ctx)
	tried := make(chan struct{})
	src.decl, src.cancel, src.tried = d, cancel, tried
	s.workers.Go(func() { s.follow(ctx, src, d, sync.OnceFunc(func() { close(tried) })) })
	return src, nil
}

func (s *Store) dropIdle() {
	for url, src := range s.sources {
		// A paused render asks again only after each failure, that is, once an interval.
		if !src.deployed && time.Since(src.lastUse) > idleLife+2*src.decl.Interval {
			src.cancel()
			delete(s.sources, url)
		}
	}
}

// follow fetches one declaration until ctx ends.
func (s *Store) follow(ctx context.Context, src *source, d *fetchdecl.Declaration, markTried func()) {
	defer markTried()
	var known validators
	for needed := true; ; {
		if needed {
			reply, err := s.fetch(ctx, d, known)
			if s.record(ctx, src, reply, err) {
				known = reply.validators
			}
			markTried()
		}
		wait := d.Interval
		if wait == 0 {
			wait = retryInterval
		}
		if !task.Sleep(ctx, wait) {
			return
		}
		s.mu.Lock()
		s.dropIdle()
		needed = d.Interval > 0 || src.err != nil || src.accepted == nil
		s.mu.Unlock()
	}
}

// record notes the outcome of a fetch, and reports whether it counts as a success.
func (s *Store) record(ctx context.Context, src *source, r reply, err error) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if ctx.Err() != nil {
		return false
	}
	if err == nil && r.version != nil {
		err = s.offer(src, r.version)
	}
	if src.err = err; err != nil {
		s.warn(src.decl, err)
		if src.decl.Critical && src.accepted == nil {
			s.signal()
		}
	}
	return err == nil
}

func (s *Store) warn(d *fetchdecl.Declaration, err error) {
	s.log.Warn("http.Fetch failed", "url", fetchdecl.Redact(d.URL), "critical", d.Critical, "error", err)
}

// offer makes v pending, unless it has been seen before.
func (s *Store) offer(src *source, v *version) error {
	is := func(other *version) bool { return other != nil && other.sum == v.sum }
	switch {
	case is(src.pending):
	case is(src.accepted), is(src.rejected):
		src.pending = nil
	case s.held()+len(v.body) > maxHeld:
		return fmt.Errorf("all fetched content together would exceed %d MiB", maxHeld>>20)
	default:
		src.pending, src.due = v, true
		s.signal()
	}
	return nil
}

func (s *Store) held() int {
	total := 0
	for _, src := range s.sources {
		for i, v := range [...]*version{src.accepted, src.pending, src.confirmed, src.rejected} {
			if v != nil && (i == 0 || v != src.accepted) {
				total += len(v.body)
			}
		}
	}
	return total
}
