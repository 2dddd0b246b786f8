// Package worker carries out runtime operations on one HAProxy worker, and
// compares that worker with what it should hold.
package worker

import (
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/platen-ingress/platen/dataplane/internal/alert"
	"github.com/platen-ingress/platen/dataplane/internal/converge"
	"github.com/platen-ingress/platen/dataplane/internal/plan"
	"github.com/platen-ingress/platen/dataplane/internal/socket"
)

// A Worker is one worker process, from its start to the next reload. It is not
// safe for concurrent use.
type Worker struct {
	socket.Worker
	master socket.Master
	dir    string

	// loaded holds, for each listing read so far, the names under which the
	// worker knows each file of the bundle.
	loaded   map[listing]map[string][]string
	retiring map[retiree]*retirement
	// retiringIn counts the retiring servers of each backend.
	retiringIn map[string]int
	retired    func(kind, outcome string)
	// nextCert is where the drift check goes on among the certificates.
	nextCert int
}

// New returns the worker behind master, whose base folder is dir. It tells
// retired of each server or backend that ceases to wait for its delete.
func New(master socket.Master, dir string, identity socket.Worker, retired func(kind, outcome string)) *Worker {
	return &Worker{
		Worker: identity, master: master, dir: dir, retired: retired,
		loaded: map[listing]map[string][]string{}, retiring: map[retiree]*retirement{}, retiringIn: map[string]int{},
	}
}

// A refusal is a reply that is not one of a command's known successes.
type refusal struct{ verb, reply string }

func (r *refusal) Error() string {
	return fmt.Sprintf("HAProxy answered `%s` with %.300q", r.verb, r.reply)
}

// errPartly marks a failure that came after part of an operation took effect.
var errPartly = errors.New("partly applied")

// Run carries out the operations of a plan in order, and stops at a failure.
func (w *Worker) Run(ctx context.Context, from *plan.State, p plan.Plan) *converge.OpError {
	harmless := true
	replaced := map[string]bool{}
	for _, op := range p.Ops {
		if err := w.run(ctx, from, op, replaced); err != nil {
			_, refused := errors.AsType[*refusal](err)
			unsent := errors.Is(err, socket.ErrUnsafe) || errors.Is(err, errUnsupported)
			harmless = harmless && (refused || unsent) && !errors.Is(err, errPartly)
			return &converge.OpError{Op: &op, Harmless: harmless, Err: errors.New(alert.Redact(err.Error(), p.Next.Bundle))}
		}
		harmless = harmless && (op.Kind == plan.LoadCert || op.Kind == plan.LoadCA || op.IfLoaded)
	}
	return nil
}

// errUnsupported marks what only turns out to need a reload once the worker
// has been asked how it uses a file.
var errUnsupported = errors.New("cannot be changed at runtime")

func (w *Worker) run(ctx context.Context, from *plan.State, op plan.Op, replaced map[string]bool) error {
	switch op.Kind {
	case plan.SetCert, plan.LoadCert, plan.DelCert:
		return w.pemOp(ctx, from, certStore, op)
	case plan.SetCA, plan.LoadCA, plan.DelCA:
		return w.pemOp(ctx, from, caStore, op)
	case plan.AddCrtListEntry, plan.DelCrtListEntry:
		return w.crtListOp(ctx, from, op)
	case plan.AddMapEntry, plan.SetMapEntry, plan.DelMapEntry, plan.ReplaceMap:
		return w.mapOp(ctx, from, op, replaced)
	case plan.AddBackend, plan.PublishBackend, plan.DelBackend:
		return w.backendOp(ctx, op)
	default:
		return w.serverOp(ctx, op)
	}
}

// do sends a command whose success is an empty reply.
func (w *Worker) do(ctx context.Context, verb string, arguments ...string) error {
	return w.expect(ctx, isEmpty, nil, verb, arguments...)
}

func (w *Worker) expect(ctx context.Context, succeeded func(string) bool, payload []string, verb string, arguments ...string) error {
	reply, err := w.master.AskWithPayload(ctx, payload, verb, arguments...)
	if err == nil && !succeeded(reply) {
		return &refusal{verb, reply}
	}
	return err
}

func isEmpty(reply string) bool { return reply == "" }

// endsWith allows for the notices that HAProxy may print first.
func endsWith(suffix string) func(string) bool {
	return func(reply string) bool { return strings.HasSuffix(reply, suffix) }
}

// A listing is a command that lists the worker's files of one kind.
type listing string

const (
	mapListing     listing = "show map"
	aclListing     listing = "show acl"
	certListing    listing = "show ssl cert"
	caListing      listing = "show ssl ca-file"
	crtListListing listing = "show ssl crt-list"
)

// names returns what the worker calls a file: exactly what the configuration
// does, which may be relative, absolute or both.
func (w *Worker) names(ctx context.Context, list listing, file string) ([]string, error) {
	if w.loaded[list] == nil {
		reply, err := w.master.List(ctx, string(list))
		if err != nil {
			return nil, err
		}
		found := map[string][]string{}
		for line := range strings.Lines(reply) {
			name := strings.TrimSpace(line)
			switch list {
			case mapListing, aclListing:
				_, name, _ = strings.Cut(name, " (")
				name, _, _ = strings.Cut(name, ") ")
			case caListing:
				name, _, _ = strings.Cut(name, " - ")
			case certListing, crtListListing:
			}
			if name != "" && name[0] != '#' && name[0] != '*' {
				found[w.pathOf(name)] = append(found[w.pathOf(name)], name)
			}
		}
		w.loaded[list] = found
	}
	return slices.Clone(w.loaded[list][file]), nil
}

func (w *Worker) pathOf(name string) string {
	if relative, err := filepath.Rel(w.dir, name); err == nil {
		return relative
	}
	return path.Clean(name)
}

// unused is the outcome for a changed file that the worker does not list. If
// the configuration names it all the same, it is read in some other way.
func unused(from *plan.State, op plan.Op) error {
	if !op.IfLoaded && from.Mentions(path.Base(op.File.Path)) {
		return fmt.Errorf("the way in which the configuration uses it %w", errUnsupported)
	}
	return nil
}

// forEach runs an operation under each of a file's names.
func forEach(names []string, run func(name string) error) error {
	for i, name := range names {
		if err := run(name); err != nil && i > 0 {
			return fmt.Errorf("%w: %w", errPartly, err)
		} else if err != nil {
			return err
		}
	}
	return nil
}
