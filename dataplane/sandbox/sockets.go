package sandbox

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/platen-ingress/platen/internal/cfgline"
)

const (
	maxBinds = 1000
	firstFD  = 3 // of the sockets that HAProxy inherits
)

// A layout holds the addresses that the rewriting took away.
type layout struct {
	binds   []bind
	servers map[serverID]server
	routers map[string]bool // frontends that choose a backend
	agents  map[string]bool // backends of SPOE agents
}

type bind struct {
	frontend  string
	addresses []address
	tls       bool
}

type serverID struct{ backend, name string }

type server struct {
	endpoint string
	loops    bool // back into one of the configuration's own binds
}

// An address is a range of TCP ports, or else the name of a Unix socket.
type address struct {
	host      string
	low, high int
}

func parseAddress(text string) (_ address, stream bool) {
	family, rest, ok := strings.Cut(text, "@")
	if !ok {
		family, rest = "", text
	}
	switch {
	case strings.HasPrefix(family, "quic"), strings.HasPrefix(family, "udp"), strings.HasPrefix(family, "dgram"), family == "rhttp":
		return address{}, false
	case strings.HasPrefix(rest, "/"), family == "unix", strings.HasPrefix(family, "abns"):
		return address{host: rest}, true
	}
	colon := strings.LastIndexByte(rest, ':')
	first, last, _ := strings.Cut(rest[colon+1:], "-")
	a := address{host: strings.Trim(rest[:max(colon, 0)], "[]")}
	if a.low, _ = strconv.Atoi(first); a.low == 0 {
		return address{host: rest}, true
	}
	a.high, _ = strconv.Atoi(last)
	a.high = max(a.high, a.low)
	return a, true
}

func (a address) hasPort(port int) bool { return port > 0 && a.low <= port && port <= a.high }

// reaches reports whether a server at a connects to a bind at b.
func (a address) reaches(b address) bool {
	if a.low == 0 {
		return a == b
	}
	loopback := a.host == "127.0.0.1" || a.host == "::1" || a.host == "localhost"
	wildcard := b.host == "" || b.host == "*" || b.host == "0.0.0.0" || b.host == "::"
	return b.hasPort(a.low) && loopback && (wildcard || a.host == b.host)
}

// Options by their number of arguments.
var (
	// routingOptions of a server decide who gets a request. Its other options are dropped.
	routingOptions = map[string]int{"weight": 1, "cookie": 1, "id": 1, "redir": 1, "backup": 0, "no-backup": 0, "disabled": 0, "enabled": 0, "non-stick": 0}
	// loopOptions are kept as well if the server is one of the configuration's own binds.
	loopOptions = map[string]int{"ssl": 0, "sni": 1, "alpn": 1, "proto": 1}
	// hostOptions of a bind tie it to the real host, and are dropped.
	hostOptions = map[string]int{
		"interface": 1, "namespace": 1, "thread": 1, "process": 1, "shards": 1, "user": 1, "group": 1, "uid": 1, "gid": 1, "mode": 1,
		"id": 1, "mss": 1, "tcp-ut": 1, "cc": 1, "tcp-md5sig": 1, "accept-netscaler-cip": 1,
		"transparent": 0, "v4v6": 0, "v6only": 0, "tfo": 0, "defer-accept": 0, "accept-proxy": 0,
	}
)

// partition parts words into the options named in arity, and all others.
func partition(words []cfgline.Word, arity map[string]int) (named, others []cfgline.Word) {
	for i := 0; i < len(words); i++ {
		if n, ok := arity[words[i].Text()]; ok && i+n < len(words) {
			named = append(named, words[i:i+n+1]...)
			i += n
		} else {
			others = append(others, words[i])
		}
	}
	return named, others
}

// addressAt gives the keywords that listen or connect, and the word that holds the address.
var addressAt = map[string]int{"bind": 1, "dispatch": 1, "peer": 2, "server": 2, "server-template": 3, "default-server": 0}

// socketLine rewrites the lines that listen or connect, and passes the rest on.
func (r *rewriter) socketLine(words []cfgline.Word) (string, error) {
	keyword := words[0].Text()
	at, isSocket := addressAt[keyword]
	if keyword == "use_backend" || keyword == "default_backend" || keyword == "server" && r.kind == "listen" {
		r.routers[r.section] = true
	}
	switch {
	case !isSocket:
		return join(words), nil
	case r.kind == "peers" && !r.hasPeer: // its stick tables need a local peer
		r.hasPeer = true
		return fmt.Sprintf("peer sandbox 'unix@%s/.peer%d'", r.dir, r.number), nil
	case !isProxy(r.kind):
		return "", nil
	case at >= len(words):
		return "", fmt.Errorf("%s lacks an address", keyword)
	}
	routing, others := partition(words[at+1:], routingOptions)
	echo := "'unix@" + filepath.Join(r.dir, echoSocket) + "'"
	switch keyword {
	case "bind":
		return r.bind(words[1].Text(), words[2:])
	case "default-server":
		return keyword + join(routing), nil
	case "dispatch":
		return "server dispatch " + echo, nil
	}
	s := server{endpoint: words[at].Text()}
	target, _ := parseAddress(s.endpoint)
	own := slices.IndexFunc(r.binds, func(b bind) bool { return slices.ContainsFunc(b.addresses, target.reaches) })
	s.loops = own >= 0
	r.servers[serverID{r.section, words[1].Text()}] = s
	if !s.loops {
		return join(words[:at]) + " " + echo + join(routing), nil
	}
	loop, _ := partition(others, loopOptions)
	return fmt.Sprintf("%s 'unix@%s'%s%s verify none send-proxy-v2", join(words[:at]), r.loopSocket(own), join(routing), join(loop)), nil
}

func (r *rewriter) loopSocket(bind int) string { return filepath.Join(r.dir, "."+strconv.Itoa(bind)) }

// bind listens on an inherited socket, and on a Unix socket for servers that loop back. The PROXY
// protocol then tells HAProxy the port that the original would have been reached on.
func (r *rewriter) bind(addresses string, options []cfgline.Word) (string, error) {
	b := bind{frontend: r.section, tls: slices.Contains(options, "ssl")}
	for text := range strings.SplitSeq(addresses, ",") {
		if a, stream := parseAddress(text); stream {
			b.addresses = append(b.addresses, a)
		}
	}
	if len(b.addresses) == 0 {
		return "", nil
	}
	i := r.nextBind
	if r.nextBind++; i == maxBinds {
		return "", errors.New("more than " + strconv.Itoa(maxBinds) + " binds")
	}
	if i == len(r.binds) {
		r.binds = append(r.binds, b)
	}
	_, kept := partition(options, hostOptions)
	return fmt.Sprintf("bind 'fd@%d,unix@%s' accept-proxy%s", firstFD+i, r.loopSocket(i), join(kept)), nil
}

// entrance picks the bind for a URL, and the port that it is reached on. A URL without a port
// takes the usual one, its unprivileged twin, or else the first frontend that routes.
func (l *layout) entrance(tls bool, port int) (index, onPort int, err error) {
	ports := []int{port}
	if port == 0 {
		ports = []int{80, 8080}
		if tls {
			ports = []int{443, 8443}
		}
	}
	for _, p := range ports {
		listens := func(a address) bool { return a.hasPort(p) }
		if i := slices.IndexFunc(l.binds, func(b bind) bool { return slices.ContainsFunc(b.addresses, listens) }); i >= 0 {
			return i, p, nil
		}
	}
	if port != 0 {
		return 0, 0, fmt.Errorf("nothing binds port %d", port)
	}
	for _, mustRoute := range []bool{true, false} {
		for i, b := range l.binds {
			if b.tls == tls && (!mustRoute || l.routers[b.frontend]) {
				if low := b.addresses[0].low; low != 0 {
					return i, low, nil
				}
				return i, ports[0], nil
			}
		}
	}
	return 0, 0, fmt.Errorf("nothing binds port %d or %d, and no other bind suits the URL's scheme", ports[0], ports[1])
}
