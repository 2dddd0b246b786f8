package debug

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/platen-ingress/platen/controller/internal/commentator"
	"github.com/platen-ingress/platen/controller/internal/events"
	"github.com/platen-ingress/platen/controller/internal/logging"
)

func get(t *testing.T, h http.Handler, peer, url string) (int, string) {
	r := httptest.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	r.RemoteAddr = peer
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	return w.Code, w.Body.String()
}

func newPages() http.Handler {
	bus := events.NewBus()
	history := commentator.New(bus, &logging.Logger{Logger: slog.New(slog.DiscardHandler)})
	bus.Start()
	for id := range uint64(3) {
		bus.Publish(events.Rendered{Cause: events.Cause{ID: id + 1}})
	}
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	history.Run(ended)
	return Handler(Options{Events: history, Vars: func() map[string]func() any {
		return map[string]func() any{"config": func() any {
			return map[string]any{
				"text": "user ann password hunter2", "extra": map[string]any{"apiToken": "hunter2", "tier": "gold"},
				"extraContext": map[string]any{"passwords": map[string]any{"ann": "hunter2"}},
				"secrets":      map[string]any{"apiVersion": "v1"},
			}
		}}
	}})
}

func TestPages(t *testing.T) {
	h := newPages()
	for _, tt := range []struct {
		path string
		code int
		want string
	}{
		{"/debug/vars", 200, `"uptime"`},
		{"/debug/vars/config", 200, `user ann password <redacted>`},
		{"/debug/vars/all", 200, `"apiToken": "<redacted>"`},
		{"/debug/vars/config?field={.extraContext.passwords.ann}", 200, `^"<redacted>"\n$`},
		{"/debug/vars/config?field={.secrets.apiVersion}", 200, `^"v1"\n$`},
		{"/debug/vars/state", 200, `uptime_seconds`},
		{"/debug/vars/config?field={.extra.tier}", 200, `^"gold"\n$`},
		{"/debug/vars/config?field={.extra.apiToken}", 200, `^"<redacted>"\n$`},
		{"/debug/vars/config?field={.a[}", 400, `field: `},
		{"/debug/vars/nope", 404, `no variable`},
		{"/debug/events", 200, `"count": 3`},
		{"/debug/events?limit=1", 200, `(?s)"count": 1.*"correlation_id": 3`},
		{"/debug/events?correlation_id=2", 200, `(?s)"count": 1.*"correlation_id": 2`},
		{"/debug/events?limit=-1", 400, `whole numbers`},
		{"/debug/pprof/", 200, `goroutine`},
	} {
		code, body := get(t, h, "127.0.0.1:1", "http://localhost:8404"+tt.path)
		assert.Equal(t, tt.code, code, tt.path)
		assert.Regexp(t, tt.want, body, tt.path)
		assert.NotContains(t, body, "hunter2", tt.path)
	}
}

func TestOnlyThisMachineIsAnswered(t *testing.T) {
	h := newPages()
	for _, tt := range []struct {
		peer, host string
		code       int
	}{
		{"[::1]:1", "[::1]:8404", 200},
		{"127.0.0.1:1", "127.0.0.1", 200},
		{"192.0.2.1:1", "localhost", 403},
		{"127.0.0.6:1", "192.0.2.2:8080", 403},
		{"127.0.0.1:1", "rebound.test:8404", 403},
	} {
		code, _ := get(t, h, tt.peer, "http://"+tt.host+"/debug/vars")
		assert.Equal(t, tt.code, code, tt)
	}
}

func TestWhatAProxyBringsIsRefused(t *testing.T) {
	for _, header := range []string{"Forwarded", "Via", "X-Forwarded-For", "X-Forwarded-Proto"} {
		r, w := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "http://127.0.0.1/debug/vars", nil), httptest.NewRecorder()
		r.RemoteAddr = "127.0.0.1:1"
		r.Header.Set(header, "x")
		newPages().ServeHTTP(w, r)
		assert.Equal(t, http.StatusForbidden, w.Code, header)
	}
}

func TestProbe(t *testing.T) {
	components := map[string]Component{"render": Noted(errors.New("typo")), "validators": Critical(nil)}
	h := Probe(func(context.Context) map[string]Component { return components })
	code, body := get(t, h, "", "/healthz")
	assert.Equal(t, 200, code)
	assert.JSONEq(t, `{"status":"ok","components":{"render":{"healthy":true,"error":"typo"},"validators":{"healthy":true}}}`, body)

	components["validators"] = Critical(errors.New("down"))
	code, body = get(t, h, "", "/healthz")
	assert.Equal(t, 503, code)
	assert.Contains(t, body, `"degraded"`)
}
