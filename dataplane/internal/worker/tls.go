package worker

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/platen-ingress/platen/dataplane/internal/plan"
)

// A pemStore is the worker's store of certificates, or that of CA files.
type pemStore struct {
	noun    string
	listing listing
	// opened, followed by the name, is the reply that opens a transaction.
	opened string
}

var (
	certStore = pemStore{"ssl cert", certListing, "Transaction created for certificate "}
	caStore   = pemStore{"ssl ca-file", caListing, "transaction created for CA "}
)

func (w *Worker) pemOp(ctx context.Context, from *plan.State, store pemStore, op plan.Op) error {
	names, err := w.names(ctx, store.listing, op.File.Path)
	if err != nil {
		return err
	}
	loaded := w.loaded[store.listing]
	switch op.Kind {
	case plan.LoadCert, plan.LoadCA:
		if slices.Contains(names, op.Name) {
			return nil
		}
		created := func(reply string) bool {
			return strings.HasPrefix(reply, "New empty certificate store") || strings.HasPrefix(reply, "New CA file created")
		}
		if err := w.expect(ctx, created, nil, "new "+store.noun, op.Name); err != nil {
			return err
		}
		if err := w.setPEM(ctx, from, store, op.Name, op); err != nil {
			_, _ = w.master.Ask(ctx, "del "+store.noun, op.Name) // left behind, it costs the next try a reload
			return err
		}
		loaded[op.File.Path] = append(names, op.Name)
		return nil
	case plan.DelCert, plan.DelCA:
		// One that a retiring server still uses stays until the next reload.
		loaded[op.File.Path] = slices.DeleteFunc(names, func(name string) bool {
			return w.expect(ctx, endsWith("deleted!"), nil, "del "+store.noun, name) == nil
		})
		if len(loaded[op.File.Path]) == 0 {
			delete(loaded, op.File.Path)
		}
		return nil
	default:
		if len(names) == 0 {
			return unused(from, op)
		}
		if op.Kind == plan.SetCA && !plan.RenewsCAs(w.Version) {
			return fmt.Errorf("a CA file that a removed server still uses %w", errUnsupported)
		}
		return forEach(names, func(name string) error { return w.setPEM(ctx, from, store, name, op) })
	}
}

// setPEM replaces a file's content in one transaction. Only one can be open,
// and 2.6 writes into it whichever file it is for, so the reply has to name
// ours and none may be left behind.
func (w *Worker) setPEM(ctx context.Context, from *plan.State, store pemStore, name string, op plan.Op) error {
	payload, ok := plan.PEMLines(op.File.Content, from.MaxPayload())
	if !ok {
		return fmt.Errorf("a file that is empty or over %d bytes %w", from.MaxPayload(), errUnsupported)
	}
	err := w.expect(ctx, endsWith(store.opened+name+"!"), payload, "set "+store.noun, name)
	if err == nil {
		err = w.expect(ctx, endsWith("Success!"), nil, "commit "+store.noun, name)
	}
	if err != nil {
		reply, _ := w.master.List(ctx, string(store.listing))
		if _, open, found := strings.Cut(reply, "\n*"); found {
			open, _, _ = strings.Cut(open, "\n")
			open, _, _ = strings.Cut(open, " - ")
			_, _ = w.master.Ask(ctx, "abort "+store.noun, open) // err says what matters
		}
	}
	return err
}

func (w *Worker) crtListOp(ctx context.Context, from *plan.State, op plan.Op) error {
	names, err := w.names(ctx, crtListListing, op.File.Path)
	if err != nil {
		return err
	}
	if len(names) == 0 {
		return unused(from, op)
	}
	return forEach(names, func(list string) error {
		if op.Kind == plan.AddCrtListEntry {
			return w.expect(ctx, endsWith("Success!"), []string{op.Entry.String()}, "add ssl crt-list", list)
		}
		// A certificate can be listed many times, so an entry is named by its line.
		entries, err := w.crtList(ctx, list)
		if err != nil {
			return err
		}
		i := slices.IndexFunc(entries, func(e plan.CrtListEntry) bool {
			return withoutLine(e.Cert) == op.Name && slices.Equal(e.Filters, op.Entry.Filters)
		})
		if i < 0 {
			return fmt.Errorf("an entry that the worker does not list %w", errUnsupported)
		}
		deleted := func(reply string) bool { return strings.Contains(reply, "' deleted in crtlist '") }
		return w.expect(ctx, deleted, nil, "del ssl crt-list", list, entries[i].Cert)
	})
}

// crtList returns the worker's entries, oldest first, each named FILE:LINE.
// Their options are unreliable: HAProxy reorders them and prints NUL bytes.
func (w *Worker) crtList(ctx context.Context, list string) ([]plan.CrtListEntry, error) {
	reply, err := w.master.List(ctx, "show ssl crt-list -n", list)
	var entries []plan.CrtListEntry
	for line := range strings.Lines(reply) {
		if e, ok := plan.ParseCrtListEntry(line); ok {
			entries = append(entries, e)
		}
	}
	return entries, err
}

func withoutLine(cert string) string { return cert[:max(strings.LastIndexByte(cert, ':'), 0)] }
