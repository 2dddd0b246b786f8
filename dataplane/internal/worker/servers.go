package worker

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/platen-ingress/platen/dataplane/internal/plan"
)

const (
	// maxRetiring bounds what waits for its last connection. Past it, a reload
	// hands them all to an old worker.
	maxRetiring = 20_000

	firstDeleteDelay = 100 * time.Millisecond
	lastDeleteDelay  = 10 * time.Second
)

// A retiree is a server or, with no server, a backend that takes no more
// traffic but cannot be deleted while it has connections. Until the worker
// confirms the delete, its name cannot be added again.
type retiree struct{ backend, server string }

type retirement struct {
	// op retired it. It is nil for a server that was found retired.
	op    *plan.Op
	due   time.Time
	delay time.Duration
}

func (w *Worker) retire(who retiree, op *plan.Op) {
	if who.server != "" && w.retiring[who] == nil {
		w.retiringIn[who.backend]++
	}
	w.retiring[who] = &retirement{op: op, due: time.Now().Add(firstDeleteDelay), delay: firstDeleteDelay}
}

// forget ends a retirement, whose outcome is "deleted" or "cancelled".
func (w *Worker) forget(who retiree, outcome string) {
	delete(w.retiring, who)
	if who.server == "" {
		w.retired("backend", outcome)
	} else {
		w.retired("server", outcome)
		if w.retiringIn[who.backend]--; w.retiringIn[who.backend] == 0 {
			delete(w.retiringIn, who.backend)
		}
	}
}

// Retiring counts the servers and backends that wait to be deleted.
func (w *Worker) Retiring() int { return len(w.retiring) }

// Reap tries a few of the deletes that are due, and reports whether more are.
func (w *Worker) Reap(ctx context.Context) (more bool) {
	budget, now := 4, time.Now()
	for who, r := range w.retiring {
		if r.due.After(now) {
			continue
		}
		if budget--; budget < 0 {
			return true
		}
		if !w.tryDelete(ctx, who) {
			r.delay = min(2*r.delay, lastDeleteDelay)
			r.due = now.Add(r.delay)
		}
	}
	return false
}

// tryDelete does not use `wait`, which 2.6 lacks and which would hold up the
// next change for as long as a WebSocket stays open.
func (w *Worker) tryDelete(ctx context.Context, who retiree) bool {
	verb, name := "del server", who.backend+"/"+who.server
	if who.server == "" {
		// It stays published until the last moment. A rule that still picks an
		// unpublished backend is skipped, and a later rule would get the request.
		if w.retiringIn[who.backend] > 0 {
			return false
		}
		_, _ = w.master.Ask(ctx, "unpublish backend", who.backend) // a failure shows in the delete
		verb, name = "del backend", who.backend
	}
	gone := func(reply string) bool {
		return strings.HasSuffix(reply, "Server deleted.") || strings.HasSuffix(reply, "Backend deleted.") ||
			strings.HasPrefix(reply, "No such ")
	}
	if w.expect(ctx, gone, nil, verb, name) != nil {
		return false
	}
	w.forget(who, "deleted")
	return true
}

func (w *Worker) backendOp(ctx context.Context, op plan.Op) error {
	who := retiree{backend: op.Backend}
	switch op.Kind {
	case plan.PublishBackend:
		return w.expect(ctx, endsWith("Backend published."), nil, "publish backend", op.Backend)
	case plan.DelBackend:
		w.retire(who, &op)
		return nil
	}
	if r := w.retiring[who]; r != nil {
		if slices.Equal(r.op.Arguments, op.Arguments) {
			w.forget(who, "cancelled")
			return nil
		}
		for other := range w.retiring {
			if other.backend == op.Backend && other.server != "" {
				w.tryDelete(ctx, other)
			}
		}
		if !w.tryDelete(ctx, who) {
			return fmt.Errorf("a backend of that name still has connections, and its settings %w", errUnsupported)
		}
	}
	return w.expect(ctx, endsWith("New backend registered."), nil, "add backend", append([]string{op.Backend}, op.Arguments...)...)
}

func (w *Worker) serverOp(ctx context.Context, op plan.Op) error {
	s := op.Server
	name := op.Backend + "/" + s.Name
	switch op.Kind {
	case plan.SetAddress:
		address, _ := s.AddrPort()
		return w.expect(ctx, isMoved, nil, "set server", name, "addr", address.Addr().String(), "port", strconv.Itoa(int(address.Port())))
	case plan.SetWeight:
		return w.do(ctx, "set server", name, "weight", s.Weight())
	case plan.SetMaxconn:
		return w.do(ctx, "set maxconn server", name, s.Maxconn())
	case plan.SetState:
		if s.Has("disabled") {
			return w.do(ctx, "disable server", name)
		}
		return w.do(ctx, "enable server", name)
	case plan.DelServer:
		if len(w.retiring) >= maxRetiring {
			return fmt.Errorf("with %d servers waiting for their connections to end, more %w", maxRetiring, errUnsupported)
		}
		// An agent could otherwise bring the server back.
		if s.Has("agent-check") {
			if err := w.do(ctx, "disable agent", name); err != nil {
				return err
			}
		}
		if err := w.do(ctx, "disable server", name); err != nil {
			return err
		}
		w.retire(retiree{op.Backend, s.Name}, &op)
		return nil
	}
	if err := w.createServer(ctx, op); err != nil {
		return err
	}
	if err := w.startServer(ctx, op); err != nil {
		return fmt.Errorf("%w: %w", errPartly, err)
	}
	return nil
}

func isMoved(reply string) bool {
	return slices.ContainsFunc([]string{"IP changed from", "port changed from", "nothing changed", "no need to change"},
		func(prefix string) bool { return strings.HasPrefix(reply, prefix) })
}

// createServer leaves the server in maintenance, with its address and settings.
func (w *Worker) createServer(ctx context.Context, op plan.Op) error {
	s := op.Server
	who := retiree{op.Backend, s.Name}
	if r := w.retiring[who]; r != nil && !w.tryDelete(ctx, who) {
		// It is back before its last connection ended, as a flapping pod's is.
		if r.op == nil || !r.op.Server.Alike(s) || s.Has("backup") {
			return fmt.Errorf("a server of that name still has connections, and its settings %w", errUnsupported)
		}
		for _, kind := range []plan.Kind{plan.SetAddress, plan.SetWeight, plan.SetMaxconn} {
			op.Kind = kind
			if err := w.serverOp(ctx, op); err != nil {
				return fmt.Errorf("%w: %w", errPartly, err)
			}
		}
		w.forget(who, "cancelled")
		return nil
	}
	// The worker applies no default-server, so the keywords include those.
	address, _ := s.AddrPort()
	arguments := []string{op.Backend + "/" + s.Name, address.String()}
	for _, k := range slices.Concat(op.Implied, s.Keywords) {
		if k.Name != "disabled" {
			arguments = append(arguments, k.Name)
		}
		if k.Value != "" {
			arguments = append(arguments, k.Value)
		}
	}
	return w.expect(ctx, endsWith("New server registered."), nil, "add server", arguments...)
}

// startServer does what loading a server from the file would have done.
func (w *Worker) startServer(ctx context.Context, op plan.Op) error {
	name := op.Backend + "/" + op.Server.Name
	for _, step := range []struct {
		needed    bool
		verb      string
		arguments []string
	}{
		{op.DynamicCookies, "enable dynamic-cookie backend", []string{op.Backend}},
		{op.Server.Has("check"), "enable health", []string{name}},
		{op.Server.Has("agent-check"), "enable agent", []string{name}},
		// Before 3.4.2 it would stay down until its agent said "up", which one that reports only weights never does.
		{op.Server.Has("agent-check"), "set server", []string{name, "agent", "up"}},
		{!op.Server.Has("disabled"), "enable server", []string{name}},
	} {
		if step.needed {
			if err := w.do(ctx, step.verb, step.arguments...); err != nil {
				return err
			}
		}
	}
	return nil
}
