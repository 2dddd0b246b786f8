// Package playground serves one web page on which templates and manifests are
// edited and rendered. The server keeps no state: each call brings all the files.
package playground

import (
	"context"
	"crypto/subtle"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync"

	"github.com/platen-ingress/platen/capabilities"
	"github.com/platen-ingress/platen/templating/suite"
)

//go:embed page
var page embed.FS

const (
	// MaxInput bounds the text of all files together.
	MaxInput = 8 << 20
	maxCalls = 4 // at once; more wait

	// CodeMirror writes its styles into the page, hence unsafe-inline.
	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; " +
		"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)

// Options configure [Handler].
type Options struct {
	// Token must come with every call. HAProxy runs a configuration's Lua as this
	// process's user, which the other users of the machine must not get to do.
	Token string
	// Version is the HAProxy to render for.
	Version capabilities.Version
	// HAProxy checks, tests and takes requests. It may be nil.
	HAProxy   suite.HAProxy
	SchemaDir string
	// Files, if there are any, are offered before the examples.
	Files []File
}

// A File is an input, as the page holds it.
type File struct {
	Name string `json:"name"`
	Text string `json:"text"`
}

// A call is the body of every POST.
type call struct {
	Files []File `json:"files"`
	// Output and Line name a line to explain.
	Output string `json:"output"`
	Line   int    `json:"line"`
	URL    string `json:"url"`
}

type server struct {
	Options
	slots chan struct{}

	// The calls that follow an edit all bring the same files, and share one build.
	mu   sync.Mutex
	last *build
}

// Handler serves the page and its calls, to the page itself on this machine.
func Handler(opts Options) http.Handler {
	s := &server{Options: opts, slots: make(chan struct{}, maxCalls)}
	assets, _ := fs.Sub(page, "page") // the compiler has seen the folder
	mux := http.NewServeMux()
	mux.Handle("GET /", http.FileServerFS(assets))
	mux.Handle("POST /api/examples", s.endpoint(s.examples))
	mux.Handle("POST /api/render", s.endpoint(s.render))
	mux.Handle("POST /api/check", s.endpoint(s.check))
	mux.Handle("POST /api/test", s.endpoint(s.test))
	mux.Handle("POST /api/line", s.endpoint(s.line))
	mux.Handle("POST /api/request", s.endpoint(s.request))
	guarded := http.NewCrossOriginProtection().Handler(mux)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", contentPolicy)
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Cache-Control", "no-store")
		// Any other name could be a web site's own, pointed at this machine.
		if !isLoopback(r.Host) {
			http.Error(w, "The playground answers only at localhost or a loopback address.", http.StatusForbidden)
			return
		}
		guarded.ServeHTTP(w, r)
	})
}

func isLoopback(hostPort string) bool {
	host, _, err := net.SplitHostPort(hostPort)
	if err != nil {
		host = strings.Trim(hostPort, "[]")
	}
	address, _ := netip.ParseAddr(host) // the zero Addr is no loopback address
	return host == "localhost" || address.IsLoopback()
}

// endpoint answers with JSON, or with the error as plain text.
func (s *server) endpoint(answer func(context.Context, call) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+s.Token)) != 1 {
			http.Error(w, "Open the link that platen playground printed: its end is the key to this page.", http.StatusUnauthorized)
			return
		}
		var c call
		// JSON's escapes make text longer.
		err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 2*MaxInput)).Decode(&c)
		if _, tooLong := errors.AsType[*http.MaxBytesError](err); tooLong || Size(c.Files) > MaxInput {
			http.Error(w, fmt.Sprintf("The files are larger than the limit of %d MiB.", MaxInput>>20), http.StatusRequestEntityTooLarge)
			return
		} else if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		select {
		case s.slots <- struct{}{}:
			defer func() { <-s.slots }()
		case <-r.Context().Done():
			return
		}
		result, err := answer(r.Context(), c)
		if err != nil {
			http.Error(w, err.Error(), http.StatusUnprocessableEntity)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(result) // the page may have moved on
	}
}

// Size returns what files count towards [MaxInput].
func Size(files []File) (size int) {
	for _, f := range files {
		size += len(f.Text)
	}
	return size
}
