package plan

import (
	"hash/crc32"
	"slices"
	"strconv"
	"strings"

	"github.com/platen-ingress/platen/bundle"
)

// servers plans the changes between two proxies that differ only in servers.
func (p *planner) servers(old, now proxy) {
	was := make(map[string]int, len(old.servers))
	for i, s := range old.servers {
		was[s.Name] = i
	}
	is := make(map[string]bool, len(now.servers))
	for _, s := range now.servers {
		is[s.Name] = true
	}
	if len(was) < len(old.servers) || len(is) < len(now.servers) {
		p.reloadf("%s has two servers of one name", now.section)
		return
	}
	p.NeedsCheck = p.NeedsCheck || hasNewSetting(old.servers, now.servers)
	// `first` fills servers in order, and only the first backup is used. The
	// worker keeps its order and puts new servers last.
	position := -1
	for _, s := range now.servers {
		i, existed := was[s.Name]
		if existed {
			p.changeServer(now, old.servers[i], s)
		} else {
			i = len(old.servers)
			p.addServer(now, s)
		}
		if now.settings.balance == "first" || s.Has("backup") {
			if i < position {
				p.reloadf("%s: the order of its servers changed, and it matters there", now.section)
			}
			position = i
		}
	}
	for _, s := range old.servers {
		if !is[s.Name] {
			p.delServer(old, s)
		}
	}
}

// hasNewSetting reports whether a server has a setting that HAProxy has not yet
// seen in this backend, and so might refuse. Those that normally differ from one
// endpoint to the next do not count.
func hasNewSetting(old, now []Server) bool {
	seen := map[Keyword]bool{}
	for _, s := range old {
		for _, k := range s.Keywords {
			seen[k] = true
		}
	}
	isNew := func(k Keyword) bool {
		switch k.Name {
		case "disabled", "cookie", "guid":
			return false
		case "weight":
			weight, err := strconv.ParseUint(k.Value, 10, 16)
			return err != nil || weight > 256
		}
		return !seen[k]
	}
	return slices.ContainsFunc(now, func(s Server) bool { return slices.ContainsFunc(s.Keywords, isNew) })
}

func (p *planner) serverOp(kind Kind, b proxy, s Server) {
	op := Op{Kind: kind, Backend: b.name, Server: s, DynamicCookies: b.settings.dynamicCookies}
	if kind == AddServer {
		op.Implied = p.implied(b, s)
	}
	switch {
	case !isName(b.name) || !isName(s.Name):
		p.reloadf("%s: a server changed, and its name or the backend's is not a plain one", b.section)
	case !b.settings.dynamic() && (kind == AddServer || kind == SetWeight || kind == DelServer):
		p.reloadf("%s: `balance %s` is static (a hash needs `hash-type consistent`)", op, b.settings.balance)
	default:
		p.add(op)
	}
}

// implied makes up for what `add server` leaves at zero before 3.0. Such a
// server would pool no connections and, having no id yet when it is placed on
// a ring, would hide behind the others that were added: only two get requests.
func (p *planner) implied(b proxy, s Server) []Keyword {
	if p.target.Version.AtLeast(3, 0) {
		return nil
	}
	all := []Keyword{{"pool-max-conn", "-1"}, {"pool-purge-delay", "5s"}, {"error-limit", "10"}, {"on-error", "fail-check"}}
	if b.settings.hasRing() {
		// Ids up to 2^20 have places of their own. HAProxy refuses one that is taken, which costs a reload.
		const half = 1 << 19
		all = append(all, Keyword{"id", strconv.Itoa(half + int(crc32.ChecksumIEEE([]byte(s.Name))%half))})
	}
	return slices.DeleteFunc(all, func(k Keyword) bool { return s.Has(k.Name) })
}

func (p *planner) addServer(b proxy, s Server) {
	if whyNot := s.whyNotAddable(p.target.Version, p.implied(b, s)); whyNot != "" {
		p.reloadf("server %s/%s added: %s", b.name, s.Name, whyNot)
		return
	}
	p.load(LoadCert, s.Value("crt"))
	p.load(LoadCA, s.Value("ca-file"))
	p.serverOp(AddServer, b, s)
}

func (p *planner) delServer(b proxy, s Server) {
	if p.from.outline.mentions(s.Name) {
		p.reloadf("server %s/%s removed, but a rule or another server names it", b.name, s.Name)
		return
	}
	p.serverOp(DelServer, b, s)
}

func (p *planner) changeServer(b proxy, old, now Server) {
	if keyword := old.difference(now); keyword != "" {
		p.reloadf("server %s/%s: `%s` changed", b.name, now.Name, keyword)
		return
	}
	if old.Address != now.Address {
		_, wasLiteral := old.AddrPort()
		if _, literal := now.AddrPort(); !literal || !wasLiteral {
			p.reloadf("server %s/%s moved, and an address is not a literal IP address and port", b.name, now.Name)
			return
		}
		p.serverOp(SetAddress, b, now)
	}
	for _, setting := range []struct {
		kind     Kind
		old, now string
	}{{SetWeight, old.Weight(), now.Weight()}, {SetMaxconn, old.Maxconn(), now.Maxconn()}} {
		switch {
		case setting.old == setting.now:
		case isNumber(setting.now):
			p.serverOp(setting.kind, b, now)
		default:
			p.reloadf("server %s/%s: its weight or maxconn is not a plain number", b.name, now.Name)
		}
	}
	if old.Has("disabled") != now.Has("disabled") {
		p.serverOp(SetState, b, now)
	}
}

// PlanServers returns the plan that brings over only those server changes of
// another bundle that the worker can take as it is. It keeps endpoints flowing
// while the rest waits for a reload.
func (s *State) PlanServers(to bundle.Bundle, target Target) Plan {
	var edits []bundle.Edit
	for _, pair := range pairProxies(changedWindows(s.Bundle.Config, to.Config)) {
		if pair.old == nil || pair.now == nil || pair.old.text == pair.now.text {
			continue
		}
		merged, ok := withServersOf(*pair.old, *pair.now)
		if !ok {
			continue
		}
		trial := &planner{from: s, to: s.Bundle, target: target}
		trial.changeProxy(s.outline.proxy(*pair.old), s.outline.proxy(merged))
		if len(trial.Reload) == 0 && len(trial.Ops) > 0 {
			edits = append(edits, bundle.Edit{From: merged.offset, To: merged.offset + len(pair.old.text), New: merged.text})
		}
	}
	slices.SortFunc(edits, func(a, b bundle.Edit) int { return a.From - b.From })
	return s.Plan(bundle.Bundle{Config: s.Bundle.Config.Replace(edits...), Files: s.Bundle.Files}, target)
}

// withServersOf returns old with the server lines of now, unless those were
// written for other defaults.
func withServersOf(old, now section) (section, bool) {
	split := func(s section) (rules, servers, defaultServers string, ok bool) {
		var parts [3]strings.Builder
		for line := range strings.Lines(s.text) {
			line = strings.TrimSuffix(line, "\n") + "\n"
			switch first, _ := nextWord(line); first {
			case "server":
				parts[1].WriteString(line)
				continue
			case "default-server":
				if parts[1].Len() > 0 {
					return "", "", "", false
				}
				parts[2].WriteString(line)
			}
			parts[0].WriteString(line)
		}
		return parts[0].String(), parts[1].String(), parts[2].String(), true
	}
	rules, _, oldDefaults, oldOK := split(old)
	_, servers, nowDefaults, nowOK := split(now)
	old.text = rules + servers
	return old, oldOK && nowOK && oldDefaults == nowDefaults && old.from == now.from
}
