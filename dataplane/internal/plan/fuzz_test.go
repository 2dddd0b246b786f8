package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/capabilities"
	"github.com/platen-ingress/platen/internal/cfgline"
)

const fuzzedConfig = `global
  maxconn 100
defaults base
  mode http
frontend public
  bind :443 ssl crt-list l
  use_backend %[path,map(m)]
backend web from base
  default-server check
  server a 10.0.0.1:80 weight 2
  server b 10.0.0.2:80 disabled
defaults hashed from base
  balance source
backend old
  server c [::1]:80 maxconn 5
listen tcp
  server d example.test:25
`

var newest = Target{Version: capabilities.Version{Major: 3, Minor: 4}}

// splice replaces a part of text. A small edit is what the planner's shortcuts
// are for, and two texts that vary by themselves would seldom be one apart.
func splice(text string, at, length uint16, with string) string {
	from := int(at) % (len(text) + 1)
	return text[:from] + with + text[min(from+int(length), len(text)):]
}

// FuzzSections requires that the sections cover the text, and that reading only
// around an edit gives the same servers as reading everything.
func FuzzSections(f *testing.F) {
	f.Add(fuzzedConfig, uint16(150), uint16(3), "\nbackend x\n server s 1:2\n")
	f.Add("backend", uint16(7), uint16(0), " a from\n server s \"x\\")
	f.Fuzz(func(t *testing.T, was string, at, length uint16, with string) {
		old := bundle.NewText(was)
		now := old.Update(splice(was, at, length, with))
		for _, text := range []bundle.Text{old, now} {
			var joined strings.Builder
			names := map[string]bool{}
			for s := range sections(text, 0, text.Len()) {
				require.Equal(t, joined.Len(), s.offset)
				joined.WriteString(s.text)
				if s.hasServers() && names[s.name] {
					return // HAProxy refuses that
				}
				names[s.name] = names[s.name] || s.hasServers()
			}
			require.Equal(t, text.String(), joined.String())
		}
		want, got := NewServerTable(now), NewServerTable(old).After(old, now)
		require.Equal(t, want.Names(), got.Names())
		for _, name := range want.Names() {
			require.Equal(t, want.Backend(name), got.Backend(name), name)
		}
	})
}

// FuzzConfigPlan requires that a plan without a reload leaves out nothing: its
// operations lead to the new servers, and no other line of a lasting section differs.
func FuzzConfigPlan(f *testing.F) {
	for at := 0; at < len(fuzzedConfig); at += 20 {
		f.Add(fuzzedConfig, uint16(at), uint16(1), "7")
	}
	for _, with := range []string{"  server n 10.0.0.9:80\n", "backend new from base\n", "# note\n", ".if 0\n"} {
		f.Add(fuzzedConfig, uint16(strings.Index(fuzzedConfig, "defaults hashed")), uint16(0), with)
	}
	f.Fuzz(func(t *testing.T, was string, at, length uint16, with string) {
		from := bundle.Bundle{Config: bundle.NewText(was)}
		to := bundle.Bundle{Config: from.Config.Update(splice(was, at, length, with))}
		old, fresh := NewState(from), NewState(to)
		got := old.Plan(to, newest)
		old.PlanServers(to, newest)
		oldRules, loads := rulesOf(from.Config)
		newRules, loadsToo := rulesOf(to.Config)
		if len(got.Reload) > 0 || !loads || !loadsToo {
			return
		}
		require.Equal(t, !from.Equal(to), got.Changes())
		require.Equal(t, fresh.outline.offsets, slices.Concat(got.Next.outline.offsets))

		servers := serversByName(old)
		for _, op := range got.Ops {
			name := op.Backend + "/" + op.Server.Name
			s := servers[name]
			switch op.Kind {
			case AddServer:
				s = stateOf(op.Server)
			case SetAddress:
				s.address = op.Server.Address
			case SetWeight:
				s.weight = op.Server.Weight()
			case SetMaxconn:
				s.maxconn = op.Server.Maxconn()
			case SetState:
				s.disabled = op.Server.Has("disabled")
			case DelServer:
				s = serverState{}
			case AddBackend:
				delete(newRules, "backend "+op.Backend)
			case DelBackend:
				delete(oldRules, "backend "+op.Backend)
			default:
			}
			servers[name] = s
		}
		maps.DeleteFunc(servers, func(_ string, s serverState) bool { return s == serverState{} })
		require.Equal(t, serversByName(fresh), servers)
		require.Equal(t, newRules, oldRules)
	})
}

type serverState struct {
	address, weight, maxconn, rest string
	disabled                       bool
}

func stateOf(s Server) serverState {
	var rest []string
	for _, k := range s.Keywords {
		if k.Name != "weight" && k.Name != "maxconn" && k.Name != "disabled" {
			rest = append(rest, k.Name+"="+k.Value)
		}
	}
	slices.Sort(rest)
	return serverState{s.Address, s.Weight(), s.Maxconn(), fmt.Sprint(rest, s.Unread), s.Has("disabled")}
}

func serversByName(s *State) map[string]serverState {
	all := map[string]serverState{}
	for section := range sections(s.Bundle.Config, 0, s.Bundle.Config.Len()) {
		if section.hasServers() {
			for _, server := range s.outline.proxy(section).servers {
				all[section.name+"/"+server.Name] = stateOf(server)
			}
		}
	}
	return all
}

// rulesOf returns all the lines of each section but its servers, without the
// planner's help. It reports false if HAProxy would refuse a header.
func rulesOf(config bundle.Text) (rules map[string][][]cfgline.Word, loads bool) {
	rules = map[string][][]cfgline.Word{}
	section, hasServers := "", false
	for line := range strings.Lines(config.String()) {
		switch w := cfgline.Split(line); {
		case len(w) == 0, hasServers && (w[0] == "default-server" || w[0] == "server" && len(w) > 2):
		case cfgline.IsSection(w[0].Text()):
			for i := range w {
				w[i] = cfgline.Word(w[i].Text())
			}
			section, hasServers = string(w[0]), w[0] == "backend" || w[0] == "listen"
			if len(w) > 1 {
				section += " " + string(w[1])
			}
			if hasServers && (rules[section] != nil || len(w) != 2 && (len(w) != 4 || w[2] != "from")) {
				return nil, false
			}
			rules[section] = append(rules[section], w[1:])
		default:
			rules[section] = append(rules[section], w)
		}
	}
	return rules, true
}

// FuzzMapPlan requires that the operations turn the old entries into the new
// ones, in order if that matters, and again from the state that the plan leaves.
func FuzzMapPlan(f *testing.F) {
	f.Add("a 1\nb 2\n# c\nd\t4 5\r\n", uint16(4), uint16(4), "e 3\n", true)
	f.Add("a 1\na 2\nb", uint16(9), uint16(0), " 2\nc 3", false)
	f.Fuzz(func(t *testing.T, first string, at, length uint16, with string, ordered bool) {
		holding := func(text string) bundle.Bundle {
			return bundle.Bundle{Config: bundle.NewText("global\n"), Files: []bundle.File{{Path: "m", Kind: bundle.Map, Content: bundle.NewText(text), Ordered: ordered}}}
		}
		entriesOf := func(b bundle.Bundle) (entries []string) {
			for e := range MapEntries(b.Files[0].Content) {
				entries = append(entries, e.Key+" "+e.Value)
			}
			return entries
		}
		state := NewState(holding(first))
		for _, text := range []string{splice(first, at, length, with), first} {
			to := holding(text)
			got := state.Plan(to, newest)
			if len(got.Reload) > 0 {
				return
			}
			live, want := entriesOf(state.Bundle), entriesOf(to)
			for _, op := range got.Ops {
				at := slices.IndexFunc(live, func(entry string) bool { return strings.HasPrefix(entry, op.Key+" ") })
				switch op.Kind {
				case AddMapEntry:
					live = append(live, op.Key+" "+op.Value)
				case SetMapEntry:
					live[at] = op.Key + " " + op.Value
				case DelMapEntry:
					live = slices.Delete(live, at, at+1)
				default:
					live = entriesOf(to)
				}
			}
			if !ordered {
				slices.Sort(live)
				slices.Sort(want)
			}
			require.Equal(t, strings.Join(want, "\n"), strings.Join(live, "\n"))
			state = got.Next
		}
	})
}

// FuzzCrtListPlan requires that an entry reads back as it is sent, and that the
// operations turn the old entries into the new ones.
func FuzzCrtListPlan(f *testing.F) {
	f.Add("a.pem [alpn h2] a.test !b.test\n# c\nb.pem *.b.test\r\n", uint16(31), uint16(0), "c.pem[ca-file x]c\n")
	f.Fuzz(func(t *testing.T, was string, at, length uint16, with string) {
		holding := func(text string) (bundle.Bundle, map[string]int) {
			list, counts := bundle.NewText(text), map[string]int{}
			for e := range CrtListEntries(list) {
				if again, _ := ParseCrtListEntry(e.String()); e.Cert[0] != '#' && !strings.Contains(e.Cert+strings.Join(e.Filters, ""), "[") { // HAProxy refuses those
					require.Equal(t, e.String(), again.String())
				}
				counts[e.String()]++
			}
			return bundle.Bundle{Config: bundle.NewText("global\n"), Files: []bundle.File{{Path: "l", Kind: bundle.CrtList, Content: list}}}, counts
		}
		from, live := holding(was)
		to, want := holding(splice(was, at, length, with))
		got := NewState(from).Plan(to, newest)
		for _, op := range got.Ops {
			live[op.Entry.String()] += map[Kind]int{AddCrtListEntry: 1, DelCrtListEntry: -1}[op.Kind]
		}
		if maps.DeleteFunc(live, func(_ string, n int) bool { return n == 0 }); len(got.Reload) == 0 {
			require.Equal(t, want, live)
		}
	})
}
