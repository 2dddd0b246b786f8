package plan

import (
	"maps"
	"slices"
	"strings"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/internal/cfgline"
)

// A ServerTable holds the servers of every backend of one configuration.
type ServerTable struct {
	table *table[string, map[string]bundle.Server]
}

// NewServerTable reads a whole configuration.
func NewServerTable(config bundle.Text) ServerTable {
	editor := new(table[string, map[string]bundle.Server]).edit()
	for s := range sections(config, 0, config.Len()) {
		if s.hasServers() {
			editor.put(strings.Clone(s.name), serversOf(s))
		}
	}
	return ServerTable{editor.table}
}

// After returns the table of now, given that t is the table of old. Backends
// whose servers are the same keep their map.
func (t ServerTable) After(old, now bundle.Text) ServerTable {
	editor := t.table.edit()
	for name, servers := range ChangedServers(old, now) {
		if servers == nil {
			editor.remove(name)
		} else {
			editor.put(name, servers)
		}
	}
	return ServerTable{editor.table}
}

// Backend returns a backend's servers, or nil if there is no such backend.
func (t ServerTable) Backend(name string) map[string]bundle.Server {
	servers, _ := t.table.get(name)
	return servers
}

// Names returns the sorted names of the backends.
func (t ServerTable) Names() []string { return slices.Sorted(t.table.keys()) }

// ChangedServers returns the new servers of each backend whose servers differ
// between two configurations. Those of a removed backend are nil.
func ChangedServers(old, now bundle.Text) map[string]map[string]bundle.Server {
	changed := map[string]map[string]bundle.Server{}
	for _, pair := range pairProxies(changedWindows(old, now)) {
		switch {
		case pair.now == nil:
			// A backend may have become a listen section of the same name.
			if _, replaced := changed[pair.old.name]; !replaced {
				changed[pair.old.name] = nil
			}
		case pair.old == nil || pair.old.text != pair.now.text:
			if servers := serversOf(*pair.now); pair.old == nil || !maps.EqualFunc(serversOf(*pair.old), servers, sameServer) {
				changed[strings.Clone(pair.now.name)] = servers
			}
		}
	}
	return changed
}

func sameServer(a, b bundle.Server) bool {
	return a.Address == b.Address && (a.Port == b.Port || a.Port != nil && b.Port != nil && *a.Port == *b.Port)
}

// serversOf copies what it keeps, so that a table pins no old configuration.
func serversOf(s section) map[string]bundle.Server {
	servers := map[string]bundle.Server{}
	for w := range s.lines() {
		if w[0] != "server" || len(w) < 3 {
			continue
		}
		host, port := cfgline.HostPort(cfgline.Word(w[2]).Text())
		server := bundle.Server{Address: strings.Clone(host)}
		if port >= 0 {
			server.Port = &port
		}
		servers[strings.Clone(cfgline.Word(w[1]).Text())] = server
	}
	return servers
}
