package pipeline

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/controller/internal/events"
	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/internal/shown"
)

const (
	// A verdict also depends on DNS and on mounted files, so it is not kept long.
	verdictLife = 30 * time.Second
	// checkTimeout ends a check that hangs, on a name server for instance.
	checkTimeout = 2 * time.Minute
)

// A checker runs `haproxy -c`, and remembers verdicts by content.
type checker struct {
	haproxy dataplane.Checker
	bus     *events.Bus
	secrets *shown.Secrets

	mu       sync.Mutex
	verdicts map[subject]verdict
}

type subject struct {
	digest      [sha256.Size]byte
	skipResolve bool
}

type verdict struct {
	err error
	at  time.Time
}

func newChecker(cfg Config) *checker {
	return &checker{
		haproxy:  dataplane.Checker{Binary: cfg.Binary, BaseDir: cfg.BaseDir},
		bus:      cfg.Bus,
		secrets:  cfg.Secrets,
		verdicts: map[subject]verdict{},
	}
}

// check fails with an [*Error].
func (c *checker) check(ctx context.Context, b bundle.Bundle, purpose events.Purpose) error {
	start := time.Now()
	haproxy := c.haproxy
	// What the gate checks is running already, and no name has to resolve again.
	haproxy.SkipResolve = purpose == events.RenderGate
	s := subject{digest(b), haproxy.SkipResolve}

	v, reused := c.recall(s)
	if !reused {
		limited, cancel := context.WithTimeout(ctx, checkTimeout)
		defer cancel()
		if err := haproxy.Check(limited, b); err != nil {
			_, refused := errors.AsType[*dataplane.ValidationError](err)
			v.err = newError(StageCheck, refused, err, c.secrets)
		}
		if resultOf(v.err) != events.GateUnavailable {
			c.remember(s, v.err)
		}
	}
	if ctx.Err() == nil {
		c.bus.Publish(events.Checked{Purpose: purpose, Result: resultOf(v.err), Reused: reused, Duration: time.Since(start), Err: v.err})
	}
	return v.err
}

func (c *checker) recall(s subject) (verdict, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.verdicts, func(_ subject, v verdict) bool { return time.Since(v.at) > verdictLife })
	v, ok := c.verdicts[s]
	return v, ok
}

func (c *checker) remember(s subject, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.verdicts[s] = verdict{err, time.Now()}
}

func resultOf(err error) events.GateResult {
	switch {
	case err == nil:
		return events.HAProxyAccepted
	case isRefusal(err):
		return events.HAProxyRefused
	}
	return events.GateUnavailable
}

func digest(b bundle.Bundle) [sha256.Size]byte {
	h := sha256.New()
	write := func(path string, content bundle.Text) {
		_, _ = fmt.Fprintf(h, "%q %d\n", path, content.Len()) // a hash takes every write
		_, _ = content.WriteTo(h)
	}
	write("", b.Config)
	for _, f := range b.Files {
		write(f.Path, f.Content)
	}
	return [sha256.Size]byte(h.Sum(nil))
}
