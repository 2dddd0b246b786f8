package worker

import (
	"context"
	"crypto/sha1"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/dataplane/internal/plan"
)

// certsPerCheck keeps one drift check short, as each certificate takes a
// command. Successive checks go round them all.
const certsPerCheck = 100

// Verify compares the worker with what it should run. It replaces maps that
// differ, and reports whether anything else does, which takes a reload.
func (w *Worker) Verify(ctx context.Context, want *plan.State) (drift []dataplane.Drift, reload bool, err error) {
	if drift, err = w.verifyServers(ctx, want); err != nil {
		return nil, false, err
	}
	reload = len(drift) > 0
	var pems []bundle.File
	for _, f := range want.Bundle.Files {
		var same bool
		switch f.Kind {
		case bundle.Map, bundle.SensitiveMap:
			if !want.SelfChanging(f.Path) && !f.NoReload {
				if same, err = w.sameMap(ctx, f); err == nil && !same {
					drift = append(drift, dataplane.Drift{Kind: "map", Name: f.Path})
					reload = reload || w.mapOp(ctx, want, plan.Op{Kind: plan.ReplaceMap, File: f}, map[string]bool{}) != nil
				}
			}
		case bundle.CrtList:
			if same, err = w.sameCrtList(ctx, f); err == nil && !same {
				drift, reload = append(drift, dataplane.Drift{Kind: "certificate", Name: f.Path}), true
			}
		case bundle.Cert, bundle.CAFile:
			pems = append(pems, f)
		case bundle.General, bundle.Secret:
		}
		if err != nil {
			return drift, reload, err
		}
	}
	for range min(len(pems), certsPerCheck) {
		w.nextCert = (w.nextCert + 1) % len(pems)
		same, err := w.samePEM(ctx, pems[w.nextCert])
		if err != nil {
			return drift, reload, err
		}
		if !same {
			drift, reload = append(drift, dataplane.Drift{Kind: "certificate", Name: pems[w.nextCert].Path}), true
		}
	}
	return drift, reload, nil
}

// A liveServer is a row of `show servers state`.
type liveServer struct {
	name, address, port, weight string
	// stopped and draining are states that an operator set.
	stopped, draining bool
}

func (w *Worker) liveServers(ctx context.Context) (map[string][]liveServer, error) {
	const forcedMaintenance, forcedDrain = 0x01, 0x08
	reply, err := w.master.List(ctx, "show servers state")
	if err != nil {
		return nil, err
	}
	if !strings.HasPrefix(reply, "1\n") {
		return nil, &refusal{"show servers state", reply}
	}
	live := map[string][]liveServer{}
	for line := range strings.Lines(reply) {
		if f := strings.Fields(line); len(f) > 18 && f[0] != "#" {
			admin, _ := strconv.Atoi(f[6])
			live[f[1]] = append(live[f[1]], liveServer{
				name: f[3], address: f[4], port: f[18], weight: f[7],
				stopped: admin&forcedMaintenance != 0, draining: admin&forcedDrain != 0,
			})
		}
	}
	return live, nil
}

func (w *Worker) verifyServers(ctx context.Context, want *plan.State) (drift []dataplane.Drift, err error) {
	live, err := w.liveServers(ctx)
	if err != nil {
		return nil, err
	}
	for backend := range want.Backends() {
		rest := make(map[string]liveServer, len(live[backend.Name]))
		for _, s := range live[backend.Name] {
			rest[s.name] = s
		}
		for _, s := range backend.Servers {
			if found, ok := rest[s.Name]; !ok || !found.matches(s) {
				drift = append(drift, dataplane.Drift{Kind: "server", Name: backend.Name + "/" + s.Name})
			}
			delete(rest, s.Name)
		}
		for name, s := range rest {
			switch who := (retiree{backend.Name, name}); {
			case backend.Open:
			case !s.stopped:
				drift = append(drift, dataplane.Drift{Kind: "server", Name: backend.Name + "/" + name})
			case w.retiring[who] == nil:
				w.retire(who, nil) // a predecessor of ours did not get to delete it
			}
		}
	}
	return drift, nil
}

func (l liveServer) matches(s plan.Server) bool {
	if address, literal := s.AddrPort(); literal {
		if found, err := netip.ParseAddr(l.address); err != nil || found != address.Addr() || l.port != strconv.Itoa(int(address.Port())) {
			return false
		}
	}
	// An agent sets weight and state, and so may a word that we cannot read.
	if s.Has("agent-check") || len(s.Unread) > 0 {
		return true
	}
	weight, err := strconv.Atoi(s.Weight())
	return (err != nil || strconv.Itoa(weight) == l.weight) && l.stopped == s.Has("disabled") && !l.draining
}

func (w *Worker) sameMap(ctx context.Context, f bundle.File) (bool, error) {
	names, isACL, err := w.mapNames(ctx, f.Path)
	if err != nil || len(names) == 0 {
		return true, err
	}
	verb := "show map"
	var want []string
	for e := range plan.MapEntries(f.Content) {
		if isACL {
			want = append(want, strings.TrimSpace(e.Line))
		} else {
			want = append(want, strings.TrimSpace(e.Key+" "+e.Value))
		}
	}
	if isACL {
		verb = "show acl"
	}
	for _, name := range names {
		reply, err := w.master.List(ctx, verb, name)
		if err != nil {
			return false, err
		}
		got := make([]string, 0, len(want))
		for line := range strings.Lines(reply) {
			_, entry, _ := strings.Cut(line, " ") // after the entry's address
			got = append(got, strings.TrimSpace(entry))
		}
		if !f.Ordered {
			slices.Sort(want)
			slices.Sort(got)
		}
		if !slices.Equal(got, want) {
			return false, nil
		}
	}
	return true, nil
}

func (w *Worker) sameCrtList(ctx context.Context, f bundle.File) (bool, error) {
	names, err := w.names(ctx, crtListListing, f.Path)
	if err != nil {
		return false, err
	}
	// crt-base may stand before the worker's names, so folders are left out.
	summary := func(cert string, filters []string) string {
		return cert[strings.LastIndexByte(cert, '/')+1:] + " " + strings.Join(filters, " ")
	}
	for _, name := range names {
		entries, err := w.crtList(ctx, name)
		if err != nil {
			return false, err
		}
		var got, want []string
		for _, e := range entries {
			got = append(got, summary(withoutLine(e.Cert), e.Filters))
		}
		for e := range plan.CrtListEntries(f.Content) {
			want = append(want, summary(e.Cert, e.Filters))
		}
		slices.Sort(got)
		slices.Sort(want)
		if !slices.Equal(got, want) {
			return false, nil
		}
	}
	return true, nil
}

// samePEM compares one certificate of a file. The whole of a CA file would be a
// long reply with blank lines, and the worker keeps it in an order of its own.
func (w *Worker) samePEM(ctx context.Context, f bundle.File) (bool, error) {
	list, index, wanted := certListing, "", slices.Collect(plan.Certificates(f.Content))
	if len(wanted) == 0 {
		return true, nil
	}
	if f.Kind == bundle.CAFile {
		list, index = caListing, ":1"
	} else {
		wanted = wanted[:1]
	}
	names, err := w.names(ctx, list, f.Path)
	if err != nil {
		return false, err
	}
	for _, name := range names {
		reply, err := w.master.Ask(ctx, string(list), name+index)
		shown := func(der []byte) bool { return strings.Contains(reply, fmt.Sprintf("%X", sha1.Sum(der))) }
		if err != nil || !slices.ContainsFunc(wanted, shown) {
			return false, err
		}
	}
	return true, nil
}
