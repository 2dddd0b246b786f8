package dataplane_test

import (
	"bufio"
	"context"
	"crypto/tls"
	"flag"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/internal/haproxytest"
)

var full = flag.Bool("full", false, "run the long forms, on every transport and HAProxy version")

// sized picks the short form's figure or the full form's.
func sized(short, long int) int {
	if *full {
		return long
	}
	return short
}

// A site stands for a hand-written template and its objects.
type site struct {
	// http and https are bind addresses.
	http, https string
	// global, profile and frontend are extra lines for those sections.
	global, profile, frontend string
	// backends holds each backend's lines.
	backends map[string][]string
	hosts    map[string]string
	// patterns is an ordered map from a path's regular expression to a backend.
	patterns []string
	denied   []string
	// certs holds PEM files by name, and served the crt-list after its default.
	certs  map[string]string
	served []string
	extra  []bundle.File
}

func newSite(t testing.TB) *site {
	return &site{
		http:     loopback(t),
		https:    loopback(t),
		backends: map[string][]string{},
		hosts:    map[string]string{},
		certs:    map[string]string{"default": keyPair(t, "default")},
	}
}

func keyPair(t testing.TB, commonName string, dnsNames ...string) string {
	cert, key := haproxytest.Certificate(t, commonName, dnsNames...)
	return cert + "\n" + key // people leave blank lines, which would end a payload
}

// route gives a host its own backend, with one server for each address.
func (s *site) route(name string, addresses ...string) {
	s.hosts[name+".test"], s.backends[name] = name, nil
	for i, address := range addresses {
		s.backends[name] = append(s.backends[name], fmt.Sprintf("server s%d %s", i, address))
	}
}

func linesOf(lines []string) bundle.Text {
	var text strings.Builder
	for _, line := range lines {
		text.WriteString(line + "\n")
	}
	return bundle.NewText(text.String())
}

func (s *site) bundle() bundle.Bundle {
	var config strings.Builder
	fmt.Fprintf(&config, `global
    maxconn 500
    nbthread 2
    hard-stop-after 2m
    %s
defaults base
    mode http
    option idle-close-on-response
    timeout connect 30s
    timeout client 5m
    timeout server 5m
defaults profile from base
    balance roundrobin
    %s
frontend public from base
    bind %s
    bind %s ssl crt-list general/list.txt
    http-request deny if { path -f maps/denied.map }
    http-response set-header X-Server %%b/%%s
    %s
    use_backend %%[path,map_reg(maps/patterns.map)] if { path,map_reg(maps/patterns.map) -m found }
    use_backend %%[req.hdr(host),map(maps/hosts.map)]
`, s.global, s.profile, s.http, s.https, s.frontend)
	for _, name := range slices.Sorted(maps.Keys(s.backends)) {
		fmt.Fprintf(&config, "backend %s from profile\n", name)
		for _, line := range s.backends[name] {
			config.WriteString("    " + line + "\n")
		}
	}
	var hosts []string
	for _, host := range slices.Sorted(maps.Keys(s.hosts)) {
		hosts = append(hosts, host+" "+s.hosts[host])
	}
	files := append([]bundle.File{
		{Path: "maps/hosts.map", Kind: bundle.Map, Content: linesOf(hosts)},
		{Path: "maps/patterns.map", Kind: bundle.Map, Content: linesOf(s.patterns), Ordered: true},
		{Path: "maps/denied.map", Kind: bundle.Map, Content: linesOf(s.denied)},
		{Path: "general/list.txt", Kind: bundle.CrtList, Content: linesOf(append([]string{"certs/default.pem default.invalid"}, s.served...))},
	}, s.extra...)
	for name, pem := range s.certs {
		files = append(files, bundle.File{Path: "certs/" + name + ".pem", Kind: bundle.Cert, Content: bundle.NewText(pem)})
	}
	slices.SortFunc(files, func(a, b bundle.File) int { return strings.Compare(a.Path, b.Path) })
	return bundle.Bundle{Config: bundle.NewText(config.String()), Files: files}
}

// echo starts a server that answers with its own address, and returns that.
// After an Upgrade it sends back whatever it gets.
func echo(t testing.TB) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Upgrade") == "" {
			fmt.Fprint(w, r.Context().Value(http.LocalAddrContextKey))
			return
		}
		conn, buffered, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer conn.Close()
		io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"+
			"Sec-WebSocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\n\r\n")
		io.Copy(conn, buffered)
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func dial(ctx context.Context, address string) (net.Conn, error) {
	if path, ok := strings.CutPrefix(address, "unix@"); ok {
		return new(net.Dialer).DialContext(ctx, "unix", path)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

// An answer is an echo server's address or, failing that, the status code.
type answer struct{ from, server, cookie string }

// A visitor is one client connection. It never sends a request twice, which
// net/http's client would, hiding a failure.
type visitor struct {
	address string
	conn    net.Conn
	reader  *bufio.Reader
}

func (v *visitor) close() {
	if v.conn != nil {
		v.conn.Close()
		v.conn = nil
	}
}

func (v *visitor) send(host, path, headers string) (*http.Response, error) {
	if v.conn == nil {
		conn, err := dial(context.Background(), v.address)
		if err != nil {
			return nil, err
		}
		v.conn, v.reader = conn, bufio.NewReader(conn)
	}
	v.conn.SetDeadline(time.Now().Add(haproxytest.Patience))
	fmt.Fprintf(v.conn, "GET %s HTTP/1.1\r\nHost: %s\r\n%s\r\n", path, host, headers)
	response, err := http.ReadResponse(v.reader, nil)
	if err != nil {
		v.close()
	}
	return response, err
}

func (v *visitor) get(host, path string) (answer, error) {
	response, err := v.send(host, path, "")
	if err != nil {
		return answer{}, err
	}
	body, err := io.ReadAll(response.Body)
	if err != nil || response.Close || response.StatusCode != http.StatusOK {
		v.close()
	}
	if response.StatusCode != http.StatusOK {
		return answer{from: strconv.Itoa(response.StatusCode)}, err
	}
	return answer{string(body), response.Header.Get("X-Server"), response.Header.Get("Set-Cookie")}, err
}

func (s *site) get(t testing.TB, host, path string) answer {
	t.Helper()
	v := visitor{address: s.http}
	defer v.close()
	got, err := v.get(host, path)
	require.NoError(t, err)
	return got
}

// await waits until a host is answered from an address. For a moment after a
// reload, the old worker still takes some connections.
func (s *site) await(t testing.TB, host, from string) {
	t.Helper()
	var got answer
	var err error
	eventually(t, func() bool {
		v := visitor{address: s.http}
		defer v.close()
		got, err = v.get(host, "/")
		return got.from == from
	}, func() string { return fmt.Sprintf("%s is answered by %v (%v), not by %s", host, got, err, from) })
}

func eventually(t testing.TB, done func() bool, why func() string) {
	t.Helper()
	for deadline := time.Now().Add(haproxytest.Patience); !done(); <-time.After(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal(why())
		}
	}
}

func saying(message string) func() string { return func() string { return message } }

// webSocket opens one, and returns a check that it is still open.
func (s *site) webSocket(t testing.TB, host string) (ping func(), hangUp func()) {
	v := &visitor{address: s.http}
	t.Cleanup(v.close)
	response, err := v.send(host, "/", "Connection: Upgrade\r\nUpgrade: websocket\r\n"+
		"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n")
	require.NoError(t, err)
	require.Equal(t, http.StatusSwitchingProtocols, response.StatusCode)
	return func() {
		t.Helper()
		const frame = "\x81\x04ping"
		v.conn.SetDeadline(time.Now().Add(haproxytest.Patience))
		io.WriteString(v.conn, frame)
		back := make([]byte, len(frame))
		_, err := io.ReadFull(v.reader, back)
		require.NoError(t, err, "the WebSocket was cut")
		require.Equal(t, frame, string(back))
	}, v.close
}

// handshake returns the common name of the certificate that is served for a name.
func handshake(address, name string, identity ...tls.Certificate) (string, error) {
	raw, err := dial(context.Background(), address)
	if err != nil {
		return "", err
	}
	defer raw.Close()
	raw.SetDeadline(time.Now().Add(haproxytest.Patience))
	config := &tls.Config{ServerName: name, InsecureSkipVerify: true}
	if len(identity) > 0 {
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &identity[0], nil }
	}
	conn := tls.Client(raw, config)
	// With TLS 1.3, only a request shows whether our own certificate was accepted.
	io.WriteString(conn, "GET / HTTP/1.0\r\n\r\n")
	if _, err := conn.Read(make([]byte, 1)); err != nil {
		return "", err
	}
	return conn.ConnectionState().PeerCertificates[0].Subject.CommonName, nil
}

func (s *site) certificateFor(t testing.TB, name string) string {
	t.Helper()
	commonName, err := handshake(s.https, name)
	require.NoError(t, err)
	return commonName
}
