package plan

import (
	"cmp"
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

// MaxPayload returns the most that the worker takes in one command, which must
// fit in a buffer with its first line. Past that, 2.6 never answers, and 3.4
// may drop the end of a payload and report success.
func (s *State) MaxPayload() int {
	const usualBuffer, usualPayload = 16384, 15_000
	return usualPayload - max(usualBuffer-cmp.Or(s.outline.bufferSize, usualBuffer), 0)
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

// Listeners yields the addresses on bind lines, as they are spelt. It leaves
// out those that are conditional or need not belong to this network.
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
