package httpfetch_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/httpfetch"
	"github.com/platen-ingress/platen/internal/fetchdecl"
)

type object = map[string]any

const (
	urlA = "http://lists.test/a"
	urlB = "http://lists.test/b"
)

var everyMinute = object{"interval": "1m"}

// A world is a Store on a fake clock, with an in-memory server and the calls that templates make.
type world struct {
	*httpfetch.Store
	t     *testing.T
	calls map[string]object // options by URL

	mu       sync.Mutex
	bodies   map[string]string // a URL without one answers 503
	statuses []int
}

func inWorld(t *testing.T, test func(*testing.T, *world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := &world{t: t, bodies: map[string]string{}}
		w.Store = httpfetch.New(httpfetch.Options{Transport: w})
		defer w.Close()
		test(t, w)
	})
}

func (w *world) RoundTrip(r *http.Request) (*http.Response, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	reply := httptest.NewRecorder()
	if body := w.bodies[r.URL.String()]; body == "" {
		reply.WriteHeader(http.StatusServiceUnavailable)
	} else {
		reply.Header().Set("ETag", `"`+body+`"`)
		http.ServeContent(reply, r, "", time.Time{}, strings.NewReader(body))
	}
	w.statuses = append(w.statuses, reply.Code)
	return reply.Result(), nil
}

func (w *world) serve(url, body string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.bodies[url] = body
}

// pass lets time go by, and returns the statuses served since it last did.
func (w *world) pass(d time.Duration) []int {
	time.Sleep(d)
	synctest.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	statuses := w.statuses
	w.statuses = nil
	return statuses
}

func (w *world) signalled() bool {
	select {
	case <-w.Changed():
		return true
	default:
		return false
	}
}

func (w *world) render(view *httpfetch.View) (string, error) {
	var out string
	for _, url := range []string{urlA, urlB} {
		if options, ok := w.calls[url]; ok {
			body, err := view.Fetch(w.t.Context(), url, options, nil)
			if err != nil {
				return "", err
			}
			out += body
		}
	}
	return out, nil
}

func (w *world) deploy() string {
	view := w.Deploy()
	out, err := w.render(view)
	require.NoError(w.t, err)
	view.Confirm()
	return out
}

var errInvalid = errors.New("invalid")

func (w *world) check(_ context.Context, view *httpfetch.View) error {
	out, err := w.render(view)
	if strings.Contains(out, "bad") {
		return errInvalid
	}
	return err
}

func (w *world) settle() httpfetch.Verdict {
	verdict, err := w.Settle(w.t.Context(), w.check)
	require.NoError(w.t, err)
	return verdict
}

// start brings the calls to their first accepted content.
func (w *world) start(calls map[string]object) {
	w.calls = calls
	w.serve(urlA, "a1")
	w.serve(urlB, "b1")
	w.deploy()
	w.pass(0)
	w.signalled()
	w.settle()
	w.deploy()
}

func TestContentIsPendingUntilValidated(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.calls = map[string]object{urlA: nil}
		w.serve(urlA, "a1")
		assert.Empty(t, w.deploy())
		assert.Equal(t, []int{200}, w.pass(0))
		assert.True(t, w.signalled())
		assert.Empty(t, w.deploy())
		assert.True(t, w.Deploy().Pending(urlA))

		assert.Equal(t, httpfetch.Verdict{Accepted: []string{urlA}}, w.settle())
		assert.Equal(t, "a1", w.deploy())
		assert.False(t, w.Deploy().Pending(urlA))
		assert.Empty(t, w.pass(time.Hour), "without an interval it is fetched once")
	})
}

func TestRefresh(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.start(map[string]object{urlA: everyMinute})
		assert.Equal(t, []int{304}, w.pass(time.Minute))
		assert.False(t, w.signalled())

		w.serve(urlA, "")
		assert.Equal(t, []int{503}, w.pass(time.Minute))
		assert.Equal(t, []int{503}, w.pass(time.Second))
		assert.Empty(t, w.pass(time.Second))
		assert.Equal(t, []int{503}, w.pass(time.Second))
		assert.Equal(t, "a1", w.deploy(), "a failed refresh keeps the accepted body")

		w.serve(urlA, "a2")
		assert.Equal(t, []int{200}, w.pass(time.Minute))
		early := w.Deploy()
		out, _ := w.render(early)
		w.settle()
		again, _ := w.render(early)
		assert.Equal(t, []string{"a1", "a1", "a2"}, []string{out, again, w.deploy()})
	})
}

func TestBadContentHoldsBackNoOtherAndIsReportedOnce(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.start(map[string]object{urlA: everyMinute, urlB: everyMinute})
		w.serve(urlA, "bad")
		w.serve(urlB, "b2")
		w.pass(time.Minute)
		assert.Equal(t, httpfetch.Verdict{Accepted: []string{urlB}, Rejected: []httpfetch.Rejection{{URL: urlA, Err: errInvalid}}}, w.settle())
		assert.Equal(t, "a1b2", w.deploy())

		w.pass(time.Minute)
		assert.Zero(t, w.settle())
	})
}

func TestContentIsNotBlamedForOtherFaults(t *testing.T) {
	for _, fault := range []error{errInvalid, httpfetch.ErrInconclusive} {
		inWorld(t, func(t *testing.T, w *world) {
			w.start(map[string]object{urlA: everyMinute})
			w.serve(urlA, "a2")
			w.pass(time.Minute)
			verdict, err := w.Settle(t.Context(), func(context.Context, *httpfetch.View) error { return fault })
			require.ErrorIs(t, err, fault)
			assert.Zero(t, verdict)
			assert.Equal(t, "a1", w.deploy())
			assert.Equal(t, []string{urlA}, w.settle().Accepted)
		})
	}
}

func TestRevoke(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.start(map[string]object{urlA: everyMinute, urlB: nil})
		w.serve(urlA, "a2")
		w.pass(time.Minute)
		w.settle()
		refused := w.Deploy()
		out, _ := w.render(refused)
		assert.Equal(t, "a2b1", out)
		assert.Equal(t, []string{urlA}, refused.Revoke())
		assert.Empty(t, refused.Revoke())
		w.pass(time.Minute)
		assert.Zero(t, w.settle())
		assert.Equal(t, "a1b1", w.deploy())
	})
}

func TestCriticalSource(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.calls = map[string]object{urlA: {"critical": true, "retries": 0}}
		for range 20 { // longer than an unused source lives
			_, err := w.render(w.Deploy())
			require.ErrorIs(t, err, httpfetch.ErrUnavailable)
			require.ErrorIs(t, err, fetchdecl.ErrFatal)
			assert.Contains(t, w.pass(30*time.Second), 503)
			assert.True(t, w.signalled())
		}
		w.serve(urlA, "bad")
		w.pass(30 * time.Second)
		verdict, err := w.Settle(t.Context(), w.check)
		require.ErrorIs(t, err, errInvalid)
		assert.Len(t, verdict.Rejected, 1)

		w.serve(urlA, "a1")
		w.pass(30 * time.Second)
		w.settle()
		assert.Equal(t, "a1", w.deploy())
	})
}

func TestAChangedDeclarationRefetchesAndKeepsTheBody(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.start(map[string]object{urlA: nil})
		w.serve(urlA, "a2")
		w.calls[urlA] = object{"timeout": "5s"}
		assert.Equal(t, "a1", w.deploy())
		assert.Equal(t, []int{200}, w.pass(0))
		w.settle()
		assert.Equal(t, "a2", w.deploy())
	})
}

func TestAnUnusedSourceExpires(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.start(map[string]object{urlA: everyMinute})
		assert.Len(t, w.pass(time.Hour), 60)
		w.calls = nil
		w.deploy()
		w.pass(10 * time.Minute)
		assert.Empty(t, w.pass(time.Hour))
	})
}

func TestPreviewWaitsAndAcceptsNothing(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.calls = map[string]object{urlA: {"critical": true}, urlB: nil}
		w.serve(urlA, "a1")
		view := w.Preview()
		out, err := w.render(view)
		require.NoError(t, err)
		assert.Equal(t, "a1", out)
		assert.False(t, view.Pending(urlA))
		assert.True(t, view.Pending(urlB))
		_, err = w.render(w.Deploy())
		require.ErrorIs(t, err, httpfetch.ErrUnavailable)
	})
}

// Limit: URLs in use
func TestTheNumberOfSourcesIsLimited(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		view := w.Deploy()
		for i := range 1024 {
			_, err := view.Fetch(t.Context(), fmt.Sprint(urlA, i), object{"retries": 0}, nil)
			require.NoError(t, err)
		}
		_, err := view.Fetch(t.Context(), urlB, nil, nil)
		require.ErrorContains(t, err, "more than 1024 URLs")
	})
}
