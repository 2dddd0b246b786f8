package worker

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/dataplane/internal/plan"
)

// maxPatterns bounds an ACL file that is replaced at runtime, which takes one
// command for each pattern.
const maxPatterns = 10_000

// mapOp changes a file of kind map, which the configuration may use as a map or
// as an ACL's patterns. replaced holds the files that this plan has already
// sent whole.
func (w *Worker) mapOp(ctx context.Context, from *plan.State, op plan.Op, replaced map[string]bool) error {
	if replaced[op.File.Path] {
		return nil
	}
	names, isACL, err := w.mapNames(ctx, op.File.Path)
	if err != nil {
		return err
	}
	if len(names) == 0 {
		replaced[op.File.Path] = true
		return unused(from, op)
	}
	err = forEach(names, func(name string) error {
		switch {
		case isACL && op.Kind == plan.AddMapEntry && op.Value == "":
			return w.do(ctx, "add acl", name, op.Key)
		case isACL && op.Kind == plan.DelMapEntry && op.Value == "":
			return w.do(ctx, "del acl", name, op.Key)
		case isACL || op.Kind == plan.ReplaceMap:
			replaced[op.File.Path] = true
			return w.replace(ctx, name, isACL, op.File.Content, from.MaxPayload())
		case op.Kind == plan.DelMapEntry:
			return w.do(ctx, "del map", name, op.Key)
		case op.Value == "":
			return fmt.Errorf("an entry without a value %w", errUnsupported)
		case op.Kind == plan.AddMapEntry:
			return w.do(ctx, "add map", name, op.Key, op.Value)
		default:
			return w.do(ctx, "set map", name, op.Key, op.Value)
		}
	})
	if refused, ok := errors.AsType[*refusal](err); ok && op.File.Kind.Sensitive() {
		return &refusal{refused.verb, "a refusal that may quote the entry"}
	}
	return err
}

func (w *Worker) mapNames(ctx context.Context, file string) (names []string, isACL bool, err error) {
	if names, err = w.names(ctx, mapListing, file); err != nil || len(names) > 0 {
		return names, false, err
	}
	names, err = w.names(ctx, aclListing, file)
	return names, true, err
}

// replace swaps a map's content at once: lookups see the old entries until the
// commit, and an uncommitted version is dropped by the next.
func (w *Worker) replace(ctx context.Context, name string, isACL bool, content bundle.Text, maxPayload int) error {
	kind := "map"
	if isACL {
		kind = "acl"
	}
	version, err := w.stage(ctx, kind, name, content, maxPayload)
	if err != nil {
		return err
	}
	return w.do(ctx, "commit "+kind, version, name)
}

// stage returns a version that is ready to commit.
func (w *Worker) stage(ctx context.Context, kind, name string, content bundle.Text, maxPayload int) (version string, err error) {
	// Before 3.2, a commit empties the cache of lookups only by dropping an entry.
	// An empty map has none, so an abandoned version gives it one.
	if !w.Version.AtLeast(3, 2) {
		for first := range plan.MapEntries(content) {
			if _, err := w.prepare(ctx, kind, name, bundle.NewText(" "+first.Line), maxPayload); err != nil {
				return "", err
			}
			break
		}
	}
	return w.prepare(ctx, kind, name, content, maxPayload)
}

func (w *Worker) prepare(ctx context.Context, kind, name string, content bundle.Text, maxPayload int) (version string, err error) {
	reply, err := w.master.Ask(ctx, "prepare "+kind, name)
	if err != nil {
		return "", err
	}
	number, ok := strings.CutPrefix(reply, "New version created: ")
	if !ok {
		return "", &refusal{"prepare " + kind, reply}
	}
	if version = "@" + number; kind == "acl" {
		return version, w.addPatterns(ctx, version, name, content)
	}
	return version, w.addEntries(ctx, version, name, content, maxPayload)
}

func (w *Worker) addPatterns(ctx context.Context, version, name string, content bundle.Text) error {
	count := 0
	for e := range plan.MapEntries(content) {
		if count++; count > maxPatterns {
			return fmt.Errorf("an ACL file of over %d patterns %w", maxPatterns, errUnsupported)
		}
		if err := w.do(ctx, "add acl", version, name, e.Line); err != nil {
			return err
		}
	}
	return nil
}

func (w *Worker) addEntries(ctx context.Context, version, name string, content bundle.Text, maxPayload int) error {
	var chunk []string
	size := 0
	send := func() error {
		if len(chunk) == 0 {
			return nil
		}
		payload := chunk
		chunk, size = nil, 0
		return w.expect(ctx, isEmpty, payload, "add map", version, name)
	}
	for e := range plan.MapEntries(content) {
		if e.Value == "" {
			return fmt.Errorf("an entry without a value %w", errUnsupported)
		}
		line := e.Key + " " + e.Value
		if len(line) >= maxPayload { // the drift check's repairs have not been planned
			return fmt.Errorf("an entry of over %d bytes %w", maxPayload, errUnsupported)
		}
		if size+len(line) >= maxPayload {
			if err := send(); err != nil {
				return err
			}
		}
		chunk, size = append(chunk, line), size+len(line)+1
	}
	return send()
}
