package plan

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/platen-ingress/platen/capabilities"
	"github.com/platen-ingress/platen/internal/cfgline"
)

// A Server is a server line, together with what default-server gives it.
type Server struct {
	Name string
	// Address is as the line spells it.
	Address string
	// Keywords are those in force, each once, in the order first given.
	Keywords []Keyword
	// Unread starts at the first word that is not a known keyword. Where the
	// next keyword begins after that cannot be told.
	Unread []string
}

// A Keyword is a server setting. Value is empty if it takes none.
type Keyword struct{ Name, Value string }

// keywordRule says how to read a keyword, and from which series `add server`
// takes it.
type keywordRule struct {
	takesValue   bool
	major, minor int
}

var keywordRules = func() map[string]keywordRule {
	rules := map[string]keywordRule{}
	add := func(major, minor int, flags, valued string) {
		for name := range strings.FieldsSeq(flags) {
			rules[name] = keywordRule{false, major, minor}
		}
		for name := range strings.FieldsSeq(valued) {
			rules[name] = keywordRule{true, major, minor}
		}
	}
	add(2, 6, `agent-check allow-0rtt backup check check-send-proxy check-ssl disabled force-tlsv12 force-tlsv13
		no-ssl-reuse no-sslv3 no-tls-tickets no-tlsv10 no-tlsv11 no-tlsv12 no-tlsv13 send-proxy send-proxy-v2
		send-proxy-v2-ssl send-proxy-v2-ssl-cn ssl tfo`,
		`addr agent-addr agent-inter agent-port agent-send alpn ca-file check-alpn check-proto check-sni ciphers
		ciphersuites crt downinter error-limit fall fastinter id inter maxconn maxqueue minconn observe on-error
		on-marked-down on-marked-up pool-low-conn pool-max-conn pool-purge-delay port proto proxy-v2-options rise
		slowstart sni source ssl-max-ver ssl-min-ver verify verifyhost weight ws`)
	add(3, 0, "", "cookie guid hash-key pool-conn-name set-proxy-v2-tlv-fmt")
	add(3, 2, "strict-maxconn", "init-state")
	add(3, 4, "no-sni-auto no-check-sni-auto", "")
	return rules
}()

// opposites maps each keyword that only undoes another to that other.
var opposites = map[string]string{
	"enabled": "disabled", "no-check": "check", "no-agent-check": "agent-check", "no-backup": "backup",
	"no-ssl": "ssl", "no-send-proxy": "send-proxy", "no-send-proxy-v2": "send-proxy-v2", "no-tfo": "tfo",
}

// resolving lists the keywords that mean nothing beside a literal address.
var resolving = []string{"init-addr", "resolvers", "resolve-prefer", "resolve-net", "resolve-opts"}

func ruleOf(keyword string) (keywordRule, bool) {
	name, _, _ := strings.Cut(keyword, "(")
	rule, ok := keywordRules[name]
	return rule, ok
}

// parseServer reads the words of a server line that has a name and an address.
func parseServer(line, defaultServer []string) Server {
	s := Server{Name: line[1], Address: line[2]}
	_, literal := s.AddrPort()
	for w := slices.Concat(defaultServer, line[3:]); len(w) > 0; {
		rule, known := ruleOf(w[0])
		switch {
		case opposites[w[0]] != "":
			undone := opposites[w[0]]
			s.Keywords, w = slices.DeleteFunc(s.Keywords, func(k Keyword) bool { return k.Name == undone }), w[1:]
		case literal && len(w) > 1 && slices.Contains(resolving, w[0]):
			w = w[2:]
		case known && !rule.takesValue:
			s.set(Keyword{Name: w[0]})
			w = w[1:]
		case known && len(w) > 1:
			s.set(Keyword{Name: w[0], Value: w[1]})
			w = w[2:]
		default:
			s.Unread, w = w, nil
		}
	}
	return s
}

func (s *Server) set(k Keyword) {
	if i := s.index(k.Name); i >= 0 {
		if k.Name == "proxy-v2-options" { // these add up
			k.Value = s.Keywords[i].Value + "," + k.Value
		}
		s.Keywords[i] = k
	} else {
		s.Keywords = append(s.Keywords, k)
	}
}

func (s Server) index(name string) int {
	return slices.IndexFunc(s.Keywords, func(k Keyword) bool { return k.Name == name })
}

// Has reports whether a keyword is in force.
func (s Server) Has(keyword string) bool { return s.index(keyword) >= 0 }

// Value returns a keyword's value, or "".
func (s Server) Value(keyword string) string {
	if i := s.index(keyword); i >= 0 {
		return s.Keywords[i].Value
	}
	return ""
}

// Weight returns the weight in force.
func (s Server) Weight() string { return cmp.Or(s.Value("weight"), "1") }

// Maxconn returns the connection limit in force, where 0 is none.
func (s Server) Maxconn() string { return cmp.Or(s.Value("maxconn"), "0") }

// AddrPort returns the address if it is a literal IP address and port. The
// worker resolves no name that it is given at runtime, and gives the zero
// address and port meanings of their own.
func (s Server) AddrPort() (netip.AddrPort, bool) {
	host, port := cfgline.HostPort(s.Address)
	addr, err := netip.ParseAddr(host)
	if err != nil || port <= 0 || addr.IsUnspecified() || addr.Zone() != "" {
		return netip.AddrPort{}, false
	}
	return netip.AddrPortFrom(addr, uint16(port)), true
}

// Alike reports whether runtime commands can turn s into other: they differ at
// most in address, weight, connection limit and being disabled.
func (s Server) Alike(other Server) bool { return s.difference(other) == "" }

// difference names a keyword that keeps s and other from being alike.
func (s Server) difference(other Server) string {
	for _, k := range slices.Concat(s.Keywords, other.Keywords) {
		// With minconn, or after words that we cannot read, the value in force is not ours to tell.
		adjustable := len(s.Unread) == 0 &&
			(k.Name == "weight" || k.Name == "disabled" || k.Name == "maxconn" && !s.Has("minconn"))
		if !adjustable && (s.Has(k.Name) != other.Has(k.Name) || s.Value(k.Name) != other.Value(k.Name)) {
			return k.Name
		}
	}
	if !slices.Equal(s.Unread, other.Unread) {
		return slices.Concat(other.Unread, s.Unread)[0]
	}
	return ""
}

// maxKeywordWords is what a command's 64 words leave after `@1 add server NAME
// ADDRESS`. Before 3.2, HAProxy drops the rest and reports success.
const maxKeywordWords = 64 - 5

// whyNotAddable says why `add server` cannot make s, or returns "".
func (s Server) whyNotAddable(v capabilities.Version, implied []Keyword) string {
	if _, literal := s.AddrPort(); !literal {
		return "its address is not a literal IP address and port"
	}
	if len(s.Unread) > 0 {
		return "`add server` does not take " + strconv.Quote(s.Unread[0])
	}
	if !v.AtLeast(2, 6) {
		return "HAProxy " + v.Series() + " cannot add servers"
	}
	words := 2*len(implied) + len(s.Keywords)
	for _, k := range s.Keywords {
		if k.Value != "" {
			words++
		}
		if rule, _ := ruleOf(k.Name); !v.AtLeast(rule.major, rule.minor) {
			return "`add server` does not take " + strconv.Quote(k.Name) + " on HAProxy " + v.Series()
		}
		if !isPlain(k.Name) || !isPlain(k.Value) {
			return "the value of " + strconv.Quote(k.Name) + " holds quotes or special characters"
		}
	}
	if words > maxKeywordWords {
		return "it has more settings than one command can hold"
	}
	return ""
}

// isPlain reports whether a word of the configuration means the same on the
// runtime socket.
func isPlain(word string) bool {
	return !strings.ContainsFunc(word, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`"'\;<`, r) })
}

func isNumber(s string) bool {
	_, err := strconv.ParseUint(s, 10, 31)
	return err == nil
}
