package libraries_test

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/internal/haproxytest"
)

// A request is sent on a connection of its own. Its methods give changed copies.
type request struct {
	t            testing.TB
	proxy        *proxy
	verb, target string
	authority    string
	source       string
	preamble     string
	tlsConfig    *tls.Config
	http2        bool
	headers      http.Header
	payload      string
	chunked      bool
}

// get sends target exactly as it is written.
func (p *proxy) get(t testing.TB, host, target string) request {
	return request{t: t, proxy: p, verb: http.MethodGet, authority: host, target: target, source: "127.0.0.1", headers: http.Header{}}
}

func (r request) host(host string) request   { r.authority = host; return r }
func (r request) method(verb string) request { r.verb = verb; return r }
func (r request) from(ip string) request     { r.source = ip; return r }
func (r request) h2() request                { r.http2 = true; return r }
func (r request) post(size int) request {
	r.verb, r.payload = http.MethodPost, strings.Repeat("x", size)
	return r
}
func (r request) withoutLength() request { r.chunked = true; return r }

// proxied starts the connection with the PROXY protocol.
func (r request) proxied(client string) request {
	r.preamble = "PROXY TCP4 " + client + " 127.0.0.1 1000 80\r\n"
	return r
}

func (r request) header(name, value string) request {
	r.headers = r.headers.Clone()
	r.headers[name] = append(r.headers[name], value)
	return r
}

// tls uses HTTPS, and presents the certificate if there is one.
func (r request) tls(certificates ...tls.Certificate) request {
	r.tlsConfig = &tls.Config{ServerName: strings.Split(r.authority, ":")[0], InsecureSkipVerify: true}
	for _, certificate := range certificates {
		r.tlsConfig.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &certificate, nil }
	}
	return r
}

func (r request) dial(ctx context.Context, _, address string) (net.Conn, error) {
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(r.source)}}
	conn, err := dialer.DialContext(ctx, "tcp", address)
	if err == nil && r.preamble != "" {
		_, err = io.WriteString(conn, r.preamble)
	}
	return conn, err
}

// A response is what the client got. Seen is empty unless an echo app answered.
type response struct {
	*http.Response
	t    testing.TB
	what string
	Text string
	Seen seen
}

func (r request) try(ctx context.Context) (*response, error) {
	transport := &http.Transport{DialContext: r.dial, TLSClientConfig: r.tlsConfig, Protocols: new(http.Protocols), DisableCompression: true}
	defer transport.CloseIdleConnections()
	transport.Protocols.SetHTTP1(!r.http2)
	transport.Protocols.SetHTTP2(r.http2)
	transport.Protocols.SetUnencryptedHTTP2(r.http2)
	u := &url.URL{Scheme: "http", Host: r.proxy.http, Opaque: r.target}
	if r.tlsConfig != nil {
		u.Scheme, u.Host = "https", r.proxy.https
	}
	if strings.HasPrefix(r.target, "//") { // an Opaque like that would be taken for a host
		u.Opaque, u.Path = "", r.target
	}
	req := (&http.Request{Method: r.verb, URL: u, Host: r.authority, Header: r.headers}).WithContext(ctx)
	if r.payload != "" {
		req.Body, req.ContentLength = io.NopCloser(strings.NewReader(r.payload)), int64(len(r.payload))
		if r.chunked {
			req.ContentLength = -1
		}
	}
	got, err := transport.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	defer got.Body.Close()
	text, err := io.ReadAll(got.Body)
	res := &response{Response: got, t: r.t, Text: string(text), what: fmt.Sprintf("%s %s://%s%s %v", r.verb, u.Scheme, r.authority, r.target, r.headers)}
	_ = json.Unmarshal(text, &res.Seen)
	return res, err
}

func (r request) send() *response {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), haproxytest.Patience)
	defer cancel()
	res, err := r.try(ctx)
	require.NoError(r.t, err, "%s %s", r.authority, r.target)
	return res
}

// raw sends text as it is, and gives all that comes back.
func (r request) raw(text string) string {
	conn, err := r.dial(r.t.Context(), "tcp", r.proxy.http)
	require.NoError(r.t, err)
	defer conn.Close()
	_, err = io.WriteString(conn, text)
	require.NoError(r.t, err)
	answer, _ := io.ReadAll(conn)
	return string(answer)
}

// announcing sends the head of a POST of that length, and never its body.
func (r request) announcing(length int) (status int) {
	conn, err := r.dial(r.t.Context(), "tcp", r.proxy.http)
	require.NoError(r.t, err)
	defer conn.Close()
	_, err = fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: %s\r\nContent-Length: %d\r\n\r\n", r.target, r.authority, length)
	require.NoError(r.t, err)
	res, err := http.ReadResponse(bufio.NewReader(conn), nil)
	require.NoError(r.t, err)
	return res.StatusCode
}

// isRefused checks that the connection is closed on the client.
func (r request) isRefused() {
	r.t.Helper()
	_, err := r.try(r.t.Context())
	assert.Error(r.t, err, "%s %s", r.authority, r.target)
}

func (r request) reaches(app string) *response {
	r.t.Helper()
	res := r.send()
	assert.Equal(r.t, app, res.Seen.App, "%s got %s", res.what, res.Status)
	return res
}

// gets checks an answer of HAProxy's own.
func (r request) gets(status int) *response {
	r.t.Helper()
	res := r.send()
	assert.Equal(r.t, status, res.StatusCode, res.what)
	assert.Empty(r.t, res.Seen.App, res.what)
	return res
}

func (r request) redirects(status int, location string) *response {
	r.t.Helper()
	return r.gets(status).with("Location", location)
}

// tally sends the request n times, and counts by the app that answered, or else the status.
func (r request) tally(n int) map[string]int {
	counts := map[string]int{}
	for range n {
		if res := r.send(); res.Seen.App != "" {
			counts[res.Seen.App]++
		} else {
			counts[fmt.Sprint(res.StatusCode)]++
		}
	}
	return counts
}

// at checks the URI that the app got.
func (r *response) at(uri string) *response {
	r.t.Helper()
	assert.Equal(r.t, uri, r.Seen.URI, r.what)
	return r
}

// carrying checks a header that the app got; "" means that there is none.
func (r *response) carrying(name, value string) *response {
	r.t.Helper()
	got := strings.Join(r.Seen.Header.Values(name), " | ")
	if name == "Host" {
		got = r.Seen.Host
	}
	assert.Equal(r.t, value, got, "request header %s of %s", name, r.what)
	return r
}

// with checks a header that the client got; "" means that there is none.
func (r *response) with(name, value string) *response {
	r.t.Helper()
	assert.Equal(r.t, value, strings.Join(r.Header.Values(name), " | "), "response header %s of %s", name, r.what)
	return r
}

// under checks the common name of the server's certificate.
func (r *response) under(name string) *response {
	r.t.Helper()
	assert.Equal(r.t, name, r.TLS.PeerCertificates[0].Subject.CommonName, r.what)
	return r
}

// A webSocket is an upgraded connection to an echo app.
type webSocket struct {
	net.Conn
	reader *bufio.Reader
}

func (r request) upgrade() webSocket {
	r.t.Helper()
	conn, err := r.dial(r.t.Context(), "tcp", r.proxy.http)
	require.NoError(r.t, err)
	r.t.Cleanup(func() { _ = conn.Close() })
	require.NoError(r.t, conn.SetDeadline(time.Now().Add(2*haproxytest.Patience)))
	_, err = fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: %s\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"+
		"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n", r.target, r.authority)
	require.NoError(r.t, err)
	ws := webSocket{conn, bufio.NewReader(conn)}
	res, err := http.ReadResponse(ws.reader, nil)
	require.NoError(r.t, err)
	defer res.Body.Close()
	require.Equal(r.t, http.StatusSwitchingProtocols, res.StatusCode)
	return ws
}

func (ws webSocket) echoes(t testing.TB) {
	t.Helper()
	_, err := io.WriteString(ws, "ping\n")
	require.NoError(t, err)
	line, err := ws.reader.ReadString('\n')
	require.NoError(t, err)
	require.Equal(t, "ping\n", line)
}

// eventually is for what HAProxy does in its own time, such as logging and health checks.
func eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(haproxytest.Patience); !condition(); time.Sleep(20 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "waiting until %s", what)
	}
}
