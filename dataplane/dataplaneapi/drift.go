package dataplaneapi

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/dataplane/internal/plan"
)

// backendsPerCheck keeps one drift check short, as each backend takes a
// request. Successive checks go round them all.
const backendsPerCheck = 100

// verify looks for drift, and leaves a doubt so that a reload repairs it. The
// API cannot read a certificate back.
func (c *Client) verify(ctx context.Context) (drift []dataplane.Drift, err error) {
	want := c.machine.Running
	_, header, err := c.do(ctx, call{method: http.MethodGet, path: service + "/configuration/raw"})
	if err != nil {
		return nil, err
	}
	// The server rewrites what it stores, so only its own checksum compares.
	if c.checksum != "" && header.Get("Configuration-Checksum") != c.checksum {
		drift = append(drift, dataplane.Drift{Kind: "file", Name: "haproxy.cfg"})
	}
	if err := c.list(ctx); err != nil {
		return nil, err
	}
	for _, f := range want.Bundle.Files {
		found, err := c.verifyFile(ctx, f)
		if err != nil {
			return nil, err
		}
		drift = append(drift, found...)
	}
	backends := slices.Collect(want.Backends())
	for range min(len(backends), backendsPerCheck) {
		c.nextBackend = (c.nextBackend + 1) % len(backends)
		found, err := c.verifyBackend(ctx, backends[c.nextBackend])
		if err != nil {
			return nil, err
		}
		drift = append(drift, found...)
	}
	if len(drift) > 0 {
		c.machine.Doubt = fmt.Sprintf("drift: %s %s differs", drift[0].Kind, drift[0].Name)
	}
	return drift, nil
}

func (c *Client) verifyFile(ctx context.Context, f bundle.File) (drift []dataplane.Drift, err error) {
	name := storedNameOf(f)
	_, same := c.listed[name]
	if same && name.storage != certStorage {
		content, _, err := c.do(ctx, call{method: http.MethodGet, path: name.url()})
		if err != nil {
			return nil, err
		}
		same = asBody(string(content)) == asBody(f.Content.String())
	}
	if !same {
		c.stored[name], drift = nil, append(drift, dataplane.Drift{Kind: "file", Name: f.Path})
	}
	if f.Kind != bundle.Map || c.machine.Running.SelfChanging(f.Path) {
		return drift, nil
	}
	var entries []struct{ Key, Value string }
	if err := c.get(ctx, entriesURL(f), &entries); hasStatus(err, http.StatusNotFound) {
		return drift, nil // no rule uses it as a map
	} else if err != nil {
		return nil, err
	}
	// Only keys and first words compare, since the API may cut a value at a space.
	firstWord := func(s string) string { word, _, _ := strings.Cut(s, " "); return word }
	var got, wanted []string
	for _, e := range entries {
		got = append(got, e.Key+" "+firstWord(e.Value))
	}
	for e := range plan.MapEntries(f.Content) {
		wanted = append(wanted, e.Key+" "+firstWord(e.Value))
	}
	slices.Sort(got)
	slices.Sort(wanted)
	if !slices.Equal(got, wanted) {
		drift = append(drift, dataplane.Drift{Kind: "map", Name: f.Path})
	}
	return drift, nil
}

func (c *Client) verifyBackend(ctx context.Context, backend plan.Backend) (drift []dataplane.Drift, err error) {
	type liveServer struct {
		Name, Address string
		Port          uint16
		AdminState    string `json:"admin_state"`
	}
	var live []liveServer
	if err := c.get(ctx, serversURL(backend.Name), &live); err != nil && !hasStatus(err, http.StatusNotFound) {
		return nil, err
	}
	rest := map[string]liveServer{}
	for _, s := range live {
		rest[s.Name] = s
	}
	for _, s := range backend.Servers {
		found, ok := rest[s.Name]
		if address, literal := s.AddrPort(); literal {
			ok = ok && found.Address == address.Addr().String() && found.Port == address.Port()
			ok = ok && (s.Has("agent-check") || len(s.Unread) > 0 || (found.AdminState == "ready") != s.Has("disabled"))
		}
		if delete(rest, s.Name); !ok {
			drift = append(drift, dataplane.Drift{Kind: "server", Name: backend.Name + "/" + s.Name})
		}
	}
	for name, s := range rest {
		if !backend.Open && s.AdminState != "maint" {
			drift = append(drift, dataplane.Drift{Kind: "server", Name: backend.Name + "/" + name})
		}
	}
	return drift, nil
}
