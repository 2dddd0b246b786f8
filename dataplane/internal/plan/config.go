package plan

import (
	"cmp"
	"slices"
	"strings"
)

// A proxy is a backend or listen section, read as far as planning needs.
type proxy struct {
	section
	defaults int // index into the outline's
	settings settings
	servers  []Server
	// rules are all the lines but the header and the servers.
	rules [][]string
}

func (o *outline) proxy(s section) proxy {
	p := proxy{section: s, defaults: o.defaultsOf(s)}
	p.settings = o.settings(p.defaults)
	header := true
	for w := range s.lines() {
		switch {
		case header:
			header = false
		case w[0] == "server" && len(w) >= 3:
			p.servers = append(p.servers, parseServer(w, p.settings.defaultServer))
		default:
			p.settings.read(w)
			p.rules = append(p.rules, w)
		}
	}
	return p
}

// config plans the changes to haproxy.cfg, and returns its new outline.
func (p *planner) config() *outline {
	before := p.from.outline
	windows := changedWindows(p.from.Bundle.Config, p.to.Config)
	if len(windows) == 0 {
		return before
	}
	if before.straddled {
		p.reloadf("haproxy.cfg changed, and a conditional block in it spans sections")
	}
	if !strings.HasSuffix(p.to.Config.Slice(max(p.to.Config.Len()-1, 0), p.to.Config.Len()), "\n") {
		p.NeedsCheck = true // HAProxy takes such a file to be truncated
	}
	for _, w := range windows {
		p.fixedSections(w)
	}
	if len(p.Reload) > 0 {
		return nil
	}
	after := before.after(windows)
	for _, pair := range pairProxies(windows) {
		switch {
		case pair.duplicate:
			p.reloadf("%s is defined twice", pair.now)
		case pair.old == nil:
			p.addBackend(after.proxy(*pair.now))
		case pair.now == nil:
			p.delBackend(before.proxy(*pair.old))
		case pair.old.text != pair.now.text || before.defaultsOf(*pair.old) != after.defaultsOf(*pair.now):
			p.changeProxy(before.proxy(*pair.old), after.proxy(*pair.now))
		}
	}
	if len(p.Ops) == 0 {
		p.Quiet = append(p.Quiet, "haproxy.cfg changed only in comments, spacing or order")
	}
	return after
}

// fixedSections compares the sections that cannot come, go or move at runtime.
func (p *planner) fixedSections(w window) {
	fixed := func(all []section) []section {
		return slices.DeleteFunc(slices.Clone(all), func(s section) bool {
			return s.keyword == "backend" || s.keyword == "" && len(slices.Collect(s.lines())) == 0
		})
	}
	was, is := fixed(w.old), fixed(w.now)
	same := func(a, b section) bool { return a.keyword == b.keyword && a.name == b.name }
	if !slices.EqualFunc(was, is, same) {
		reasons := len(p.Reload)
		balance := map[string]int{}
		for _, s := range was {
			balance[s.String()]--
		}
		for _, s := range is {
			balance[s.String()]++
		}
		for _, s := range slices.Concat(is, was) {
			if n := balance[s.String()]; n > 0 {
				p.reloadf("%s added", s)
			} else if n < 0 {
				p.reloadf("%s removed", s)
			}
		}
		if len(p.Reload) == reasons {
			p.reloadf("the order of sections changed")
		}
		return
	}
	for i, old := range was {
		if old.hasServers() || old.text == is[i].text {
			continue
		}
		if directive := firstDifference(slices.Collect(old.lines()), slices.Collect(is[i].lines())); directive != "" {
			p.reloadf("%s: `%s` changed", old, directive)
		}
	}
}

// firstDifference names the directive of the first line that differs. The rest
// of that line could hold a secret.
func firstDifference(was, is [][]string) string {
	for len(was) > 0 && len(is) > 0 && slices.Equal(was[0], is[0]) {
		was, is = was[1:], is[1:]
	}
	switch {
	case len(was) > len(is):
		return was[0][0]
	case len(is) > 0:
		return is[0][0]
	}
	return ""
}

// A pair is one proxy before and after. A side that lacks it is nil.
type pair struct {
	old, now  *section
	duplicate bool
}

// pairProxies matches by name, since a backend may move between windows.
func pairProxies(windows []window) []pair {
	var pairs []pair
	index := map[[2]string]int{}
	find := func(s *section) *pair {
		key := [2]string{s.keyword, s.name}
		if _, ok := index[key]; !ok {
			index[key], pairs = len(pairs), append(pairs, pair{})
		}
		return &pairs[index[key]]
	}
	for _, w := range windows {
		for i := range w.old {
			if s := &w.old[i]; s.hasServers() {
				find(s).old = s
			}
		}
		for i := range w.now {
			if s := &w.now[i]; s.hasServers() {
				found := find(s)
				found.now, found.duplicate = s, found.now != nil
			}
		}
	}
	return pairs
}

func (p *planner) changeProxy(old, now proxy) {
	isRule := func(w []string) bool { return w[0] != "default-server" }
	directive := firstDifference(old.rules, now.rules)
	// default-server matters only through the servers, unless a template uses it too.
	if !old.has("server-template") {
		directive = firstDifference(filter(old.rules, isRule), filter(now.rules, isRule))
	}
	switch {
	case old.defaults != now.defaults || old.from != now.from:
		p.reloadf("%s takes other defaults", now.section)
	case directive != "":
		p.reloadf("%s: `%s` changed", now.section, directive)
	case old.settings.conditional:
		p.reloadf("%s changed, and depends on a conditional block", now.section)
	default:
		p.NeedsCheck = p.NeedsCheck || firstDifference(old.rules, now.rules) != ""
		p.servers(old, now)
	}
}

func (p proxy) has(directive string) bool {
	return slices.ContainsFunc(p.rules, func(w []string) bool { return w[0] == directive })
}

func filter[T any](all []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(v T) bool { return !keep(v) })
}

// backendArguments returns what `add backend` needs to make b, or why it cannot.
func (o *outline) backendArguments(b proxy) (arguments []string, whyNot string) {
	if b.defaults < 0 || !isName(o.defaults[b.defaults].name) {
		return nil, "it does not take its settings from a named defaults section"
	}
	if b.settings.conditional || !isName(b.name) {
		return nil, "it depends on a conditional block or a variable"
	}
	arguments = []string{"from", o.defaults[b.defaults].name, "mode", cmp.Or(b.settings.mode, "tcp")}
	for _, w := range b.rules {
		switch {
		case w[0] == "default-server", len(w) == 2 && w[0] == "mode" && isName(w[1]):
		case len(w) == 2 && w[0] == "guid" && isName(w[1]):
			arguments = append(arguments, w...)
		default:
			return nil, "it has `" + w[0] + "` of its own, rather than from its defaults"
		}
	}
	return arguments, ""
}

func (p *planner) addBackend(b proxy) {
	if !p.target.Version.AtLeast(3, 4) {
		p.reloadf("%s added: HAProxy adds backends at runtime only from 3.4", b.section)
		return
	}
	arguments, whyNot := p.from.outline.backendArguments(b)
	if whyNot != "" {
		p.reloadf("%s added: %s", b.section, whyNot)
		return
	}
	p.NeedsCheck = true
	p.add(Op{Kind: AddBackend, Backend: b.name, Arguments: arguments})
	p.servers(proxy{}, b)
	p.add(Op{Kind: PublishBackend, Backend: b.name})
}

func (p *planner) delBackend(b proxy) {
	switch {
	case !p.target.Version.AtLeast(3, 4):
		p.reloadf("%s removed: HAProxy removes backends at runtime only from 3.4", b.section)
	case p.from.outline.mentions(b.name):
		p.reloadf("%s removed, but a rule names it", b.section)
	case b.settings.conditional || !isName(b.name) ||
		slices.ContainsFunc([]string{"stick-table", "server-template", "dispatch", "disabled"}, b.has):
		p.reloadf("%s removed, and it holds more than HAProxy can remove at runtime", b.section)
	default:
		p.NeedsCheck = true
		for _, s := range b.servers {
			p.delServer(b, s)
		}
		arguments, _ := p.from.outline.backendArguments(b)
		p.add(Op{Kind: DelBackend, Backend: b.name, Arguments: arguments})
	}
}
