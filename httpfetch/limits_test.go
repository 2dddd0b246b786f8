package httpfetch_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/httpfetch"
	"github.com/platen-ingress/platen/internal/limittest"
	"github.com/platen-ingress/platen/internal/task"
)

// An origin is a server in memory.
type origin http.HandlerFunc

func (o origin) RoundTrip(r *http.Request) (*http.Response, error) {
	reply := httptest.NewRecorder()
	o(reply, r)
	return reply.Result(), r.Context().Err()
}

func withOrigin(t *testing.T, o origin, test func(*testing.T, *httpfetch.Store)) {
	synctest.Test(t, func(t *testing.T) {
		store := httpfetch.New(httpfetch.Options{Transport: o})
		defer store.Close()
		test(t, store)
	})
}

func numberIn(r *http.Request) int {
	n, _ := strconv.Atoi(r.URL.Path[1:])
	return n
}

func fetchNow(t *testing.T, store *httpfetch.Store, path string, options object) error {
	options["critical"] = true
	_, err := store.Preview().Fetch(t.Context(), "http://lists.test/"+path, options, nil)
	return err
}

// Limit: A body for `http.Fetch`
func TestBodyLimits(t *testing.T) {
	limittest.Heavy(t)
	sized := func(w http.ResponseWriter, r *http.Request) { w.Write(make([]byte, numberIn(r))) }
	withOrigin(t, sized, func(t *testing.T, store *httpfetch.Store) {
		limittest.At(t, 10<<20, "larger than 10 MiB", func(n int) error { return fetchNow(t, store, fmt.Sprint(n), object{"retries": 0}) })
	})
	withOrigin(t, sized, func(t *testing.T, store *httpfetch.Store) {
		limittest.At(t, 32, "exceed 256 MiB", func(n int) (err error) {
			for i := 0; i < n && err == nil; i++ {
				err = fetchNow(t, store, fmt.Sprint(8<<20, "?", i), object{"retries": 0})
			}
			return err
		})
	})
}

// Limit: Requests of `http.Fetch`
func TestRequestLimits(t *testing.T) {
	var active atomic.Int32
	withOrigin(t, func(_ http.ResponseWriter, r *http.Request) {
		active.Add(1)
		task.Sleep(r.Context(), time.Second)
	}, func(t *testing.T, store *httpfetch.Store) {
		for i := range 17 {
			_, err := store.Deploy().Fetch(t.Context(), fmt.Sprint(urlA, i), nil, nil)
			require.NoError(t, err)
		}
		synctest.Wait()
		assert.EqualValues(t, 16, active.Load())
		time.Sleep(1500 * time.Millisecond)
		assert.EqualValues(t, 17, active.Load())
	})
	withOrigin(t, func(w http.ResponseWriter, r *http.Request) {
		if n := numberIn(r); n > 0 {
			http.Redirect(w, r, fmt.Sprint("/", n-1), http.StatusFound)
		}
	}, func(t *testing.T, store *httpfetch.Store) {
		limittest.At(t, 10, "more than 10 redirects", func(n int) error { return fetchNow(t, store, fmt.Sprint(n), object{"retries": 0}) })
		limittest.At(t, 10, "retries", func(n int) error { return fetchNow(t, store, "0?"+strings.Repeat("x", n), object{"retries": n}) })
	})
}

// Limit: `interval` and `timeout` of `http.Fetch`
func TestTimeLimits(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.serve(urlA, "a")
		_, err := w.Deploy().Fetch(t.Context(), urlA, object{"interval": "1ms"}, nil)
		require.NoError(t, err)
		assert.InDelta(t, 10, len(w.pass(time.Second)), 2)
	})
	withOrigin(t, func(_ http.ResponseWriter, r *http.Request) {
		task.Sleep(r.Context(), time.Duration(numberIn(r))*time.Second)
	}, func(t *testing.T, store *httpfetch.Store) {
		limittest.Between(t, 599, 601, "deadline", func(n int) error { return fetchNow(t, store, fmt.Sprint(n), object{"timeout": "1h", "retries": 0}) })
	})
}
