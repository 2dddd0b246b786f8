package cfgline

import (
	"strconv"
	"strings"
)

// HostPort splits the address of a server. The port is -1 if there is none.
func HostPort(address string) (host string, port int) {
	host, port = strings.TrimPrefix(strings.TrimPrefix(address, "ipv4@"), "ipv6@"), -1
	if i := strings.LastIndexByte(host, ':'); i >= 0 {
		if n, err := strconv.ParseUint(host[i+1:], 10, 16); err == nil {
			host, port = host[:i], int(n)
		}
	}
	return strings.TrimSuffix(strings.TrimPrefix(host, "["), "]"), port
}
