package render

import (
	"slices"

	"github.com/platen-ingress/platen/bundle"
)

// The last output changes with every render. Templates see it through tables, so
// that one which asks about a single backend or file depends on that alone.

type currentConfig struct {
	ServerIndex map[string]map[string]bundle.Server
}

type serverTable struct{ servers bundle.Servers }

func (t serverTable) IsNil() bool { return t.servers == nil }

func (t serverTable) Lookup(backend string) (any, bool) {
	if t.servers == nil {
		return nil, false
	}
	servers := t.servers.Backend(backend)
	return copyServers(servers), servers != nil
}

func (t serverTable) Whole() any {
	if t.servers == nil {
		return (*currentConfig)(nil)
	}
	index := make(map[string]map[string]bundle.Server)
	for _, name := range t.servers.Backends() {
		index[name] = copyServers(t.servers.Backend(name))
	}
	return &currentConfig{index}
}

// copyServers keeps a template's writes from reaching the data plane's own maps.
func copyServers(servers map[string]bundle.Server) map[string]bundle.Server {
	copied := make(map[string]bundle.Server, len(servers))
	for name, s := range servers {
		if s.Port != nil {
			s.Port = new(*s.Port)
		}
		copied[name] = s
	}
	return copied
}

// A fileTable holds the files of some kinds, by base name.
type fileTable struct {
	files []bundle.File
	kinds []bundle.Kind
}

func (t fileTable) IsNil() bool { return false }

func (t fileTable) Lookup(name string) (any, bool) {
	for _, f := range slices.Backward(t.files) {
		if f.Name() == name && slices.Contains(t.kinds, f.Kind) {
			return f.Content.String(), true
		}
	}
	return nil, false
}

func (t fileTable) Whole() any {
	all := make(map[string]string)
	for _, f := range t.files {
		if slices.Contains(t.kinds, f.Kind) {
			all[f.Name()] = f.Content.String()
		}
	}
	return all
}
