package suite

import (
	"slices"
	"strings"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/internal/cfgline"
)

// A section of haproxy.cfg, its header line included.
type section struct {
	kind, name string
	from       string // the defaults section that it names
	text       string
}

func sectionsOf(config string) []section {
	var sections []section
	start, end := 0, 0
	for line := range strings.Lines(config) {
		if words := cfgline.Split(line); len(words) > 0 && cfgline.IsSection(words[0].Text()) {
			s := section{kind: words[0].Text()}
			if n := len(words); n > 2 && words[n-2] == "from" {
				s.from, words = words[n-1].Text(), words[:n-2]
			}
			if len(words) > 1 {
				s.name = words[1].Text()
			}
			sections, start = append(sections, s), end
		}
		if end += len(line); len(sections) > 0 {
			sections[len(sections)-1].text = config[start:end]
		}
	}
	return sections
}

// backendText returns a backend's section, preceded by the defaults that it inherits by name.
func backendText(config, name string) (string, bool) {
	sections := sectionsOf(config)
	at := slices.IndexFunc(sections, func(s section) bool { return s.kind == "backend" && s.name == name })
	if at < 0 {
		return "", false
	}
	chain, from := []string{sections[at].text}, sections[at].from
	for _, s := range slices.Backward(sections[:at]) { // a name always refers to an earlier section
		if from != "" && s.kind == "defaults" && s.name == from {
			chain, from = append(chain, s.text), s.from
		}
	}
	slices.Reverse(chain)
	return strings.Join(chain, ""), true
}

func serversIn(config string) bundle.ServerIndex {
	index := bundle.ServerIndex{}
	for _, s := range sectionsOf(config) {
		if s.kind != "backend" && s.kind != "listen" {
			continue
		}
		index[s.name] = map[string]bundle.Server{}
		for line := range strings.Lines(s.text) {
			if words := cfgline.Split(line); len(words) >= 3 && words[0] == "server" {
				index[s.name][words[1].Text()] = serverAt(words[2].Text())
			}
		}
	}
	return index
}

func serverAt(address string) bundle.Server {
	host, port := cfgline.HostPort(address)
	if port < 0 {
		return bundle.Server{Address: host}
	}
	return bundle.Server{Address: host, Port: &port}
}
