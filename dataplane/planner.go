package dataplane

import (
	"sync"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/capabilities"
	"github.com/platen-ingress/platen/dataplane/internal/plan"
)

// A Plan says what it takes to go from one bundle to another.
type Plan struct {
	// Mode is ModeNone, ModeFiles, ModeRuntime or ModeReload.
	Mode Mode
	// Reasons explain the mode to a person, and hold no secret. There are at
	// most eight; if there were more, the last counts the rest.
	Reasons []string
	// NeedsCheck is false if only comments and servers change, and no server
	// has a setting that is new to its backend. `haproxy -c` can then be spared.
	NeedsCheck bool
}

// A Planner makes plans. The zero value is ready, and a Planner is safe for
// concurrent use.
//
// The result depends on the arguments alone, but a Planner remembers the two
// bundles of its last plan. If the next plan starts from either, it costs only
// as much as the change.
type Planner struct {
	mu       sync.Mutex
	from, to *plan.State
}

// Plan returns the cheapest safe way for an HAProxy of the given version to go
// from one bundle to another. An empty from stands for no configuration yet.
func (p *Planner) Plan(from, to bundle.Bundle, version capabilities.Version) Plan {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.to != nil && p.to.Bundle.Equal(from):
		p.from = p.to
	case p.from == nil || !p.from.Bundle.Equal(from):
		p.from = plan.NewState(from)
	}
	found := p.from.Plan(to, plan.Target{Version: version})
	result := Plan{Mode: ModeNone, Reasons: found.Reasons(), NeedsCheck: found.NeedsCheck}
	p.to = found.Next
	switch {
	case len(found.Reload) > 0:
		// Indexing now spares the next change, which may be one endpoint.
		result.Mode, result.NeedsCheck, p.to = ModeReload, true, plan.NewState(to)
	case found.TouchesWorker():
		result.Mode = ModeRuntime
	case found.Changes():
		result.Mode = ModeFiles
	}
	return result
}

// A ServerIndex lists the servers of a configuration, as templates see them in
// currentConfig. It is immutable and safe for concurrent use, and reads nothing
// until it is first asked.
type ServerIndex struct {
	config bundle.Text

	mu    sync.Mutex
	table *plan.ServerTable
}

var _ bundle.Servers = (*ServerIndex)(nil)

// NewServerIndex returns the index of a configuration.
func NewServerIndex(config bundle.Text) *ServerIndex { return &ServerIndex{config: config} }

// Next returns the index of a later configuration, at the cost of what
// changed. A backend whose servers are the same keeps the same map. The
// receiver may be nil.
func (x *ServerIndex) Next(config bundle.Text) *ServerIndex {
	if x == nil {
		return NewServerIndex(config)
	}
	if x.config == config {
		return x
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	next := NewServerIndex(config)
	if x.table != nil {
		next.table = new(x.table.After(x.config, config))
	}
	return next
}

func (x *ServerIndex) read() *plan.ServerTable {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.table == nil {
		x.table = new(plan.NewServerTable(x.config))
	}
	return x.table
}

// Backend implements [bundle.Servers]. Listen sections count as backends.
func (x *ServerIndex) Backend(name string) map[string]bundle.Server { return x.read().Backend(name) }

// Backends implements [bundle.Servers]. The names are sorted.
func (x *ServerIndex) Backends() []string { return x.read().Names() }

// ChangedBackends names, in no order, the backends that were added or removed
// or whose servers differ since old, at the cost of what changed. It reports
// false if old is not a ServerIndex.
func (x *ServerIndex) ChangedBackends(old bundle.Servers) (names []string, ok bool) {
	before, ok := old.(*ServerIndex)
	if !ok || before == nil {
		return nil, false
	}
	for name := range plan.ChangedServers(before.config, x.config) {
		names = append(names, name)
	}
	return names, true
}
