package httpfetch_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/httpfetch"
)

func Example() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "192.0.2.1") }))
	defer server.Close()
	store := httpfetch.New(httpfetch.Options{})
	defer store.Close()

	// A real caller passes the view to a Renderer, as Input.HTTP.
	render := func(ctx context.Context, view *httpfetch.View) error {
		body, err := view.Fetch(ctx, server.URL, map[string]any{"interval": "5m"}, nil)
		fmt.Printf("%q, pending: %t\n", body, view.Pending(server.URL))
		return err
	}
	ctx := context.Background()
	_ = render(ctx, store.Deploy())
	<-store.Changed()
	if verdict, _ := store.Settle(ctx, render); len(verdict.Accepted) > 0 {
		_ = render(ctx, store.Deploy())
	}
	// Output:
	// "", pending: true
	// "192.0.2.1", pending: false
	// "192.0.2.1", pending: false
}

func TestRequests(t *testing.T) {
	credentials := func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Header.Get("Authorization"), r.Header.Get("X-Key"), r.Referer())
	}
	other := httptest.NewServer(http.HandlerFunc(credentials))
	defer other.Close()
	mux := http.NewServeMux()
	mux.HandleFunc("/credentials", credentials)
	mux.Handle("/here", http.RedirectHandler("/credentials", http.StatusFound))
	mux.Handle("/away", http.RedirectHandler(other.URL, http.StatusFound))
	mux.Handle("/loop", http.RedirectHandler("/loop", http.StatusFound))
	mux.HandleFunc("/slow", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	mux.HandleFunc("/huge", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, 10<<20+1)) })
	mux.HandleFunc("/torn", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "10")
		_, _ = io.WriteString(w, "half")
	})
	server := httptest.NewServer(mux)
	defer server.Close()

	key := object{"type": "header", "headers": object{"X-Key": "k"}}
	for _, tc := range []struct {
		path          string
		options, auth object
		want, wantErr string
	}{
		{path: "/credentials", auth: object{"type": "bearer", "token": "t\n"}, want: "Bearer t"},
		{path: "/credentials", auth: object{"type": "basic", "username": "u", "password": "p"}, want: "Basic dTpw"},
		{path: "/here", auth: key, want: "k"},
		{path: "/away", auth: key, want: ""},
		{path: "/none", options: object{"acceptStatus": []int{404}}, want: "404 page not found\n"},
		{path: "/none", wantErr: "status 404"},
		{path: "/loop", wantErr: "more than 10 redirects"},
		{path: "/slow", options: object{"timeout": "20ms"}, wantErr: "deadline exceeded"},
		{path: "/huge", wantErr: "larger than 10 MiB"},
		{path: "/torn", wantErr: "unexpected EOF"},
	} {
		var log bytes.Buffer
		store := httpfetch.New(httpfetch.Options{Logger: slog.New(slog.NewTextHandler(&log, nil))})
		options := object{"critical": true, "retries": 0}
		for name, v := range tc.options {
			options[name] = v
		}
		body, err := store.Preview().Fetch(t.Context(), server.URL+tc.path+"?token=hunter2", options, tc.auth)
		store.Close()
		assert.Equal(t, tc.want, body, tc.path)
		if tc.wantErr == "" {
			require.NoError(t, err)
			continue
		}
		require.ErrorContains(t, err, tc.wantErr)
		assert.Contains(t, log.String(), tc.wantErr)
		assert.False(t, strings.Contains(log.String()+err.Error(), "hunter2"), "the query was shown")
	}
}
