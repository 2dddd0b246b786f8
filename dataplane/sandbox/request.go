package sandbox

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/textproto"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/platen-ingress/platen/merge"
	"github.com/platen-ingress/platen/templating/suite"
)

const requestTimeout = time.Minute

// Do sends one HTTP/1.1 request from 127.0.0.1. It follows no redirect and trusts any certificate.
func (p *proxy) Do(ctx context.Context, request merge.HTTPRequest) (*suite.Exchange, error) {
	req, err := newRequest(ctx, request)
	if err != nil {
		return nil, err
	}
	port, _ := strconv.Atoi(req.URL.Port())
	door, port, err := p.layout.entrance(req.URL.Scheme == "https", port)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()

	// HAProxy's counters tell the way that the request took, in HTTP and TCP mode alike.
	before, err := p.sessions(ctx)
	if err != nil {
		return nil, noVerdict(err)
	}
	p.echo.takeRequestURI()
	exchange, err := roundTrip(ctx, p.doors[door].Addr().String(), port, req)
	if err != nil {
		return nil, fmt.Errorf("no response from frontend %s: %w", p.layout.binds[door].frontend, cmp.Or(ctx.Err(), err))
	}
	after, err := p.sessions(ctx)
	if err != nil {
		return nil, noVerdict(err)
	}
	exchange.Frontend, exchange.RequestURI = p.layout.binds[door].frontend, p.echo.takeRequestURI()
	p.layout.trace(exchange, before, after)
	return exchange, nil
}

func newRequest(ctx context.Context, request merge.HTTPRequest) (*http.Request, error) {
	u, err := url.Parse(request.URL)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, fmt.Errorf("%q is no http:// or https:// URL", request.URL)
	}
	req, err := http.NewRequestWithContext(ctx, strings.ToUpper(request.Method), request.URL, nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("User-Agent", "platen")
	if password, ok := u.User.Password(); ok {
		req.SetBasicAuth(u.User.Username(), password)
	}
	for name, content := range request.Headers {
		req.Header.Set(name, content)
	}
	req.Host = cmp.Or(req.Header.Get("Host"), req.Host)
	return req, nil
}

// dial connects, and closes the connection when ctx ends.
func dial(ctx context.Context, network, address string) (_ net.Conn, release func(), _ error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	return conn, func() {
		stop()
		_ = conn.Close()
	}, nil
}

func roundTrip(ctx context.Context, door string, port int, req *http.Request) (*suite.Exchange, error) {
	conn, release, err := dial(ctx, "tcp", door)
	if err != nil {
		return nil, err
	}
	defer release()
	const clientPort = 49152
	if _, err := fmt.Fprintf(conn, "PROXY TCP4 127.0.0.1 127.0.0.1 %d %d\r\n", clientPort, port); err != nil {
		return nil, err
	}
	if req.URL.Scheme == "https" {
		conn = tls.Client(conn, &tls.Config{
			ServerName:         req.URL.Hostname(),
			NextProtos:         []string{"http/1.1"},
			InsecureSkipVerify: true, // the peer is our own child, with a test's certificates
		})
	}
	if err := req.Write(conn); err != nil {
		return nil, err
	}
	for responses := bufio.NewReader(conn); ; {
		resp, err := http.ReadResponse(responses, req) // closing would read it all; the connection is closed instead
		if err != nil {
			return nil, err
		}
		if resp.StatusCode >= http.StatusOK || resp.StatusCode == http.StatusSwitchingProtocols {
			return &suite.Exchange{Status: resp.StatusCode, Header: textproto.MIMEHeader(resp.Header)}, nil
		}
	}
}

// A counter is the number of sessions of one server, or of a whole backend.
type counter struct {
	serverID
	sessions string
}

// wholeBackend stands for the server in the counter of a backend.
const wholeBackend = "BACKEND"

// sessions reads the counters, in the order of the configuration.
func (p *proxy) sessions(ctx context.Context) ([]counter, error) {
	conn, release, err := dial(ctx, "unix", filepath.Join(p.dir, statsSocket))
	if err != nil {
		return nil, err
	}
	defer release()
	const backendsAndServers, sessionsColumn = "6", 7
	if _, err := io.WriteString(conn, "show stat -1 "+backendsAndServers+" -1\n"); err != nil {
		return nil, err
	}
	table, err := io.ReadAll(conn)
	if err != nil {
		return nil, err
	}
	header, rows, _ := strings.Cut(string(table), "\n")
	if !strings.HasPrefix(header, "# pxname") {
		return nil, errors.New("HAProxy gave no statistics")
	}
	var counters []counter
	for row := range strings.Lines(rows) {
		if fields := strings.SplitN(row, ",", sessionsColumn+2); len(fields) > sessionsColumn {
			counters = append(counters, counter{serverID{fields[0], fields[1]}, fields[sessionsColumn]})
		}
	}
	return counters, nil
}

// trace names the backend and the server whose counters moved. A backend that only handed the
// request to another frontend, or to an SPOE agent, does not count.
func (l *layout) trace(exchange *suite.Exchange, before, after []counter) {
	var chosen serverID // a backend's servers are listed before it
	for i, c := range after {
		switch {
		case i >= len(before) || c == before[i]:
		case c.name != wholeBackend:
			chosen = c.serverID
		case l.agents[c.backend]:
		case chosen.backend != c.backend:
			exchange.Backend, exchange.Server, exchange.Endpoint = c.backend, "", ""
		case !l.servers[chosen].loops:
			exchange.Backend, exchange.Server, exchange.Endpoint = c.backend, chosen.name, l.servers[chosen].endpoint
			return
		}
	}
}
