package local

import (
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/dataplane/internal/plan"
)

// testPorts makes sure that the listeners which next adds can be bound. A port
// in use passes `haproxy -c`, and the reload that then fails stops every
// listener for two seconds.
//
// HAProxy binds with SO_REUSEPORT, so a running one may hold ports that current
// does not show; share allows for that. Before a start there is no such one,
// and sharing would split the traffic with a stranger.
func testPorts(current, next bundle.Text, share bool) error {
	held := map[uint16]bool{}
	for spelling := range plan.Listeners(current) {
		if address, ok := parseListener(spelling); ok {
			held[address.Port()] = true
		}
	}
	for spelling := range plan.Listeners(next) {
		address, ok := parseListener(spelling)
		if !ok || held[address.Port()] {
			continue
		}
		// Other errors, such as a missing privilege, may be ours and not HAProxy's.
		if err := tryBind(address, share); errors.Is(err, unix.EADDRINUSE) || errors.Is(err, unix.EADDRNOTAVAIL) {
			return &dataplane.ValidationError{Phase: dataplane.PhasePorts, Message: fmt.Sprintf("cannot listen on %s: %v", spelling, err)}
		}
	}
	return nil
}

// parseListener understands a literal TCP address with one port.
func parseListener(spelling string) (netip.AddrPort, bool) {
	wildcard := netip.IPv4Unspecified()
	if family, rest, found := strings.Cut(spelling, "@"); found {
		switch spelling = rest; family {
		case "ipv6", "tcp6":
			wildcard = netip.IPv6Unspecified()
		case "ipv4", "tcp4", "tcp":
		default:
			return netip.AddrPort{}, false
		}
	}
	colon := strings.LastIndexByte(spelling, ':')
	port, err := strconv.ParseUint(spelling[colon+1:], 10, 16)
	if colon < 0 || err != nil {
		return netip.AddrPort{}, false
	}
	host := strings.Trim(spelling[:colon], "[]")
	if host == "" || host == "*" {
		return netip.AddrPortFrom(wildcard, uint16(port)), true
	}
	addr, err := netip.ParseAddr(host)
	return netip.AddrPortFrom(addr, uint16(port)), err == nil
}

// tryBind never listens, so it takes no connection from anybody.
func tryBind(address netip.AddrPort, share bool) error {
	family, target := unix.AF_INET6, unix.Sockaddr(&unix.SockaddrInet6{Port: int(address.Port()), Addr: address.Addr().As16()})
	if address.Addr().Is4() {
		family, target = unix.AF_INET, &unix.SockaddrInet4{Port: int(address.Port()), Addr: address.Addr().As4()}
	}
	syscall.ForkLock.RLock() // no child may inherit the socket
	defer syscall.ForkLock.RUnlock()
	fd, err := unix.Socket(family, unix.SOCK_STREAM, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	err = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1)
	if err == nil && share {
		err = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEPORT, 1)
	}
	if err != nil {
		return err
	}
	return unix.Bind(fd, target)
}
