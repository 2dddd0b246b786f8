// Package debug serves the health probes, and the pages under /debug/ that show
// the inside of the process to those who are on its machine.
package debug

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/http/pprof"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/platen-ingress/platen/controller/internal/commentator"
	"github.com/platen-ingress/platen/internal/explain"
	"github.com/platen-ingress/platen/internal/shown"
)

const defaultEvents = 100

// Options say what the pages show.
type Options struct {
	// Vars returns the variables of the moment, by name. Each value is computed
	// only when it is asked for, and shown as JSON with credentials masked.
	Vars func() map[string]func() any
	// Events supplies /debug/events.
	Events *commentator.Commentator
	// Subject returns the render in force, for /debug/explain, or nil if there is none.
	Subject func() *explain.Subject
	// Secrets knows the values to mask.
	Secrets *shown.Secrets
}

type pages struct {
	Options
	started    time.Time
	explaining chan struct{}
}

// Handler serves /debug/vars, /debug/events, /debug/explain and /debug/pprof/ to
// loopback clients.
func Handler(opts Options) http.Handler {
	p := pages{opts, time.Now(), make(chan struct{}, 1)}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /debug/vars", p.list)
	mux.HandleFunc("GET /debug/vars/{$}", p.list)
	mux.HandleFunc("GET /debug/vars/{name}", p.variable)
	mux.HandleFunc("GET /debug/events", p.events)
	mux.HandleFunc("GET /debug/explain", p.explain)
	mux.HandleFunc("/debug/pprof/", pprof.Index)
	mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("/debug/pprof/symbol", pprof.Symbol)
	mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !fromThisMachine(r) {
			writeError(w, http.StatusForbidden, "the debug pages answer only on loopback, at localhost or an IP address, and not through a proxy; try kubectl port-forward")
			return
		}
		mux.ServeHTTP(w, r)
	})
}

// fromThisMachine also looks at the host, or a web page could have a local
// browser read the pages by pointing its own name at 127.0.0.1. A proxy on this
// machine brings requests from anywhere: it shows by its headers or, as a service
// mesh's sidecar, by another address of the loopback network.
func fromThisMachine(r *http.Request) bool {
	peer, err := netip.ParseAddrPort(r.RemoteAddr)
	if err != nil || peer.Addr().Unmap() != netip.AddrFrom4([4]byte{127, 0, 0, 1}) && peer.Addr() != netip.IPv6Loopback() {
		return false
	}
	for name := range r.Header {
		if name == "Forwarded" || name == "Via" || strings.HasPrefix(name, "X-Forwarded-") {
			return false
		}
	}
	host, _, err := net.SplitHostPort(r.Host)
	if err != nil {
		host = strings.Trim(r.Host, "[]")
	}
	return host == "localhost" || net.ParseIP(host) != nil
}

func (p pages) vars() map[string]func() any {
	vars := map[string]func() any{
		"uptime": func() any {
			up := time.Since(p.started)
			return map[string]any{"started": p.started, "uptime_seconds": up.Seconds(), "uptime": up.Round(time.Second).String()}
		},
		"events": func() any { return p.Events.Recent(defaultEvents, 0) },
	}
	maps.Copy(vars, p.Vars())
	gather := func(skip ...string) func() any {
		parts := maps.Clone(vars)
		return func() any {
			values := map[string]any{}
			for name, value := range parts {
				if !slices.Contains(skip, name) {
					values[name] = value()
				}
			}
			return values
		}
	}
	vars["all"], vars["state"] = gather(), gather("config", "rendered", "validated", "auxfiles", "events")
	return vars
}

func (p pages) list(w http.ResponseWriter, _ *http.Request) {
	names := slices.Sorted(maps.Keys(p.vars()))
	writeJSON(w, http.StatusOK, map[string]any{"paths": names, "count": len(names)})
}

func (p pages) variable(w http.ResponseWriter, r *http.Request) {
	compute, ok := p.vars()[r.PathValue("name")]
	if !ok {
		writeError(w, http.StatusNotFound, fmt.Sprintf("no variable %q; /debug/vars lists them", r.PathValue("name")))
		return
	}
	value, err := p.masked(compute())
	if err != nil {
		writeError(w, http.StatusInternalServerError, err.Error())
		return
	}
	if field := r.URL.Query().Get("field"); field != "" {
		if value, err = pick(value, field); err != nil {
			writeError(w, http.StatusBadRequest, err.Error())
			return
		}
	}
	writeJSON(w, http.StatusOK, value)
}

func (p pages) events(w http.ResponseWriter, r *http.Request) {
	limit, limitErr := strconv.ParseUint(cmp.Or(r.URL.Query().Get("limit"), strconv.Itoa(defaultEvents)), 10, 31)
	id, idErr := strconv.ParseUint(cmp.Or(r.URL.Query().Get("correlation_id"), "0"), 10, 64)
	if limitErr != nil || idErr != nil {
		writeError(w, http.StatusBadRequest, "limit and correlation_id are whole numbers")
		return
	}
	entries := append([]commentator.Entry{}, p.Events.Recent(int(limit), id)...)
	writeJSON(w, http.StatusOK, map[string]any{"events": entries, "count": len(entries)})
}

func writeError(w http.ResponseWriter, code int, message string) {
	writeJSON(w, code, map[string]string{"error": message})
}

func writeJSON(w http.ResponseWriter, code int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(code)
	out := json.NewEncoder(w)
	out.SetIndent("", "  ")
	out.SetEscapeHTML(false)
	_ = out.Encode(value) // the client may have gone
}
