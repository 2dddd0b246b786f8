package agent

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/sync/singleflight"
)

// DrainOptions configure /drain, which a preStop hook calls so that HAProxy is
// told to stop only once load balancers have stopped sending it connections.
type DrainOptions struct {
	// QuietPeriod is how long no new connection must arrive for.
	QuietPeriod time.Duration
	// MaxWait is when /drain answers regardless.
	MaxWait time.Duration
	// IgnoreFrontends are those whose connections do not count, such as probes.
	IgnoreFrontends []string
}

func (s *server) probes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(s.metrics.registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	// The master takes ten connections at a time, so callers share one.
	var calls singleflight.Group
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		_, err, _ := calls.Do("ready", func() (any, error) { return s.master.Worker(context.WithoutCancel(r.Context())) })
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok\n")
	})
	mux.HandleFunc("GET /drain", func(w http.ResponseWriter, r *http.Request) {
		outcome, _, _ := calls.Do("drain", func() (any, error) { return s.drain(context.WithoutCancel(r.Context())), nil })
		_ = json.NewEncoder(w).Encode(outcome)
	})
	return mux
}

type drainOutcome struct {
	// Quiet is false if connections were still arriving at the end.
	Quiet bool `json:"quiet"`
}

// drain waits until no new connection has come for a while. It only watches.
func (s *server) drain(ctx context.Context) drainOutcome {
	options := s.options.Drain
	ctx, cancel := context.WithTimeout(ctx, options.MaxWait)
	defer cancel()
	ticker := time.NewTicker(max(options.QuietPeriod/10, 10*time.Millisecond))
	defer ticker.Stop()
	last, since := -1, time.Now()
	for {
		// An HAProxy that does not answer takes no connections either.
		if total := s.connections(ctx); total != last {
			last, since = total, time.Now()
		}
		if ctx.Err() == nil && time.Since(since) >= options.QuietPeriod {
			return drainOutcome{Quiet: true}
		}
		select {
		case <-ctx.Done():
			return drainOutcome{}
		case <-ticker.C:
		}
	}
}

// connections counts those that the worker's frontends have accepted so far.
func (s *server) connections(ctx context.Context) int {
	reply, _ := s.master.Ask(ctx, "show stat -1 1 -1")
	return sumSessions(reply, s.options.Drain.IgnoreFrontends)
}

func sumSessions(stats string, ignored []string) (total int) {
	const nameColumn, totalColumn = 0, 7
	for line := range strings.Lines(stats) {
		columns := strings.Split(line, ",")
		if len(columns) > totalColumn && !slices.Contains(ignored, columns[nameColumn]) {
			n, _ := strconv.Atoi(columns[totalColumn]) // the heading counts as 0
			total += n
		}
	}
	return total
}
