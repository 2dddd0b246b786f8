// Package helm fetches charts and has them rendered.
//
// A chart is a program, and Helm's engine sets it no limits. So each render is
// made by a child process that has no environment, ends itself when it has
// taken too much memory, and is killed when it has taken too long.
package helm

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/platen-ingress/platen/internal/operator/plan"
)

// What an Engine and its child agree on.
const (
	MaxRenderTime = 30 * time.Second
	MaxMemory     = 512 << 20
	// ExitMemory is the exit status of a child that has outgrown MaxMemory.
	ExitMemory = 3
)

const maxChildren = 2

// Options configure an Engine.
type Options struct {
	// Command starts a process that runs package worker.
	Command []string
	// Repositories, unless it is empty, are the only URLs at or below which charts may be.
	Repositories []string
	// PlainHTTP reaches OCI registries without TLS.
	PlainHTTP bool
}

// An Engine is a [plan.Charts]. It is safe for concurrent use.
type Engine struct {
	opts     Options
	http     *http.Client
	children chan struct{}

	pulls  singleflight.Group
	mu     sync.Mutex
	recent map[string]pulled
}

// New returns an engine.
func New(opts Options) *Engine {
	return &Engine{opts: opts, http: newHTTPClient(), children: make(chan struct{}, maxChildren), recent: map[string]pulled{}}
}

// A Result is the child's answer.
type Result struct {
	Manifests, Error string
}

// Render implements [plan.Charts].
func (e *Engine) Render(ctx context.Context, release plan.Release) (string, error) {
	select {
	case e.children <- struct{}{}:
		defer func() { <-e.children }()
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, MaxRenderTime, fmt.Errorf("the chart took more than %v to render", MaxRenderTime))
	defer cancel()
	request, err := json.Marshal(release)
	if err != nil {
		return "", fmt.Errorf("encode the chart's values: %w", err)
	}
	child := exec.CommandContext(ctx, e.opts.Command[0], e.opts.Command[1:]...)
	child.Env = []string{"GORACE=atexit_sleep_ms=0"} // all that it gets; this spares a -race build a second
	child.Stdin = bytes.NewReader(request)
	var answer bytes.Buffer
	child.Stdout = &answer // its standard error is dropped: Helm's warnings quote values
	err = child.Run()

	var r Result
	exit, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case ctx.Err() != nil:
		return "", context.Cause(ctx)
	case exited && exit.ExitCode() == ExitMemory:
		return "", fmt.Errorf("the chart needs more than %d MiB to render", MaxMemory>>20)
	case exited:
		return "", fmt.Errorf("the chart crashed its renderer (%w); it may recurse without end, or ask for too much memory", err)
	case err != nil:
		return "", fmt.Errorf("start the chart's renderer: %w", err)
	}
	if err := json.Unmarshal(answer.Bytes(), &r); err != nil {
		return "", fmt.Errorf("read the renderer's answer: %w", err)
	}
	if r.Error != "" {
		return "", errors.New(r.Error)
	}
	return r.Manifests, nil
}
