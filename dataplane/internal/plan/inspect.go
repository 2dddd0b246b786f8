package plan

import (
	"iter"
	"slices"
	"strings"

	"github.com/platen-ingress/platen/bundle"
)

// A Backend is what a worker should show for one backend or listen section.
type Backend struct {
	Name    string
	Servers []Server
	// Open marks one that has servers beyond those of its server lines.
	Open bool
}

// Backends yields the backends whose servers the configuration alone decides.
func (s *State) Backends() iter.Seq[Backend] {
	return func(yield func(Backend) bool) {
		if s.outline.straddled || s.outline.savedState {
			return
		}
		for section := range sections(s.Bundle.Config, 0, s.Bundle.Config.Len()) {
			if !section.hasServers() || !isName(section.name) {
				continue
			}
			p := s.outline.proxy(section)
			if p.settings.conditional || p.has("disabled") || slices.ContainsFunc(p.servers, func(s Server) bool { return !isName(s.Name) }) {
				continue
			}
			if !yield(Backend{Name: p.name, Servers: p.servers, Open: p.has("server-template")}) {
				return
			}
		}
	}
}

// SelfChanging reports whether a rule lets HAProxy itself edit a map.
func (s *State) SelfChanging(path string) bool {
	return slices.ContainsFunc(s.outline.selfChanging, func(action string) bool { return strings.Contains(action, path) })
}

// Mentions reports whether the configuration or a crt-list holds a file name,
// outside comments. It reads them all.
func (s *State) Mentions(name string) bool {
	texts := []bundle.Text{s.Bundle.Config}
	for _, f := range s.Bundle.Files {
		if f.Kind == bundle.CrtList {
			texts = append(texts, f.Content)
		}
	}
	for _, text := range texts {
		for chunk := range text.Chunks(0, text.Len()) {
			if !strings.Contains(chunk, name) {
				continue
			}
			for line := range strings.Lines(chunk) {
				if slices.ContainsFunc(words(line), func(word string) bool { return holdsName(word, name) }) {
					return true
				}
			}
		}
	}
	return false
}

func holdsName(word, name string) bool {
	before, after, found := strings.Cut(word, name)
	return found && (before == "" || !isNameRune(rune(before[len(before)-1]))) && (after == "" || !isNameRune(rune(after[0])))
}

// Listeners yields the addresses on the bind lines of frontend and listen
// sections, as they are spelt. Those within conditional blocks are left out.
func Listeners(config bundle.Text) iter.Seq[string] {
	return func(yield func(string) bool) {
		depth := 0
		for line := range lines(config, 0, config.Len()) {
			switch first, rest := nextWord(line); {
			case first == ".if":
				depth++
			case first == ".endif":
				depth--
			case first == "bind" && depth == 0 && !strings.Contains(rest, " transparent") && !strings.Contains(rest, " namespace "):
				addresses, _ := nextWord(rest)
				for address := range strings.SplitSeq(addresses, ",") {
					if !yield(address) {
						return
					}
				}
			}
		}
	}
}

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
		case pair.old == nil || pair.old.text != pair.now.text && !slices.Equal(addressesOf(*pair.old), addressesOf(*pair.now)):
			changed[strings.Clone(pair.now.name)] = serversOf(*pair.now)
		}
	}
	return changed
}

func addressesOf(s section) (addresses [][2]string) {
	for w := range s.lines() {
		if w[0] == "server" && len(w) >= 3 {
			addresses = append(addresses, [2]string{w[1], w[2]})
		}
	}
	return addresses
}

// serversOf copies what it keeps, so that a table pins no old configuration.
func serversOf(s section) map[string]bundle.Server {
	servers := map[string]bundle.Server{}
	for _, line := range addressesOf(s) {
		host, port := Server{Address: line[1]}.HostPort()
		server := bundle.Server{Address: strings.Clone(host)}
		if port >= 0 {
			server.Port = &port
		}
		servers[strings.Clone(line[0])] = server
	}
	return servers
}
