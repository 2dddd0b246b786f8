package libraries_test

import (
	"bufio"
	"crypto/sha1"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/dns/dnsmessage"
)

// seen is what an app says about the request that it got.
type seen struct {
	App, Method, URI, Host, Proto string
	SNI, ClientName, Cipher       string
	Header                        http.Header
	BodyLength                    int64
}

// echo is an app that describes each request. The request can ask for more by a header:
// X-Status, X-Respond-With ("Name: value"), X-Hang (no answer) or Upgrade (bytes are sent back).
func echo(app string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Upgrade") != "" {
			echoBytes(w, r)
			return
		}
		length, _ := io.Copy(io.Discard, r.Body)
		if r.Header.Get("X-Hang") != "" {
			<-r.Context().Done()
			return
		}
		s := seen{App: app, Method: r.Method, URI: r.RequestURI, Host: r.Host, Proto: r.Proto, Header: r.Header, BodyLength: length}
		if r.TLS != nil {
			s.SNI, s.Cipher = r.TLS.ServerName, tls.CipherSuiteName(r.TLS.CipherSuite)
			for _, certificate := range r.TLS.PeerCertificates {
				s.ClientName = certificate.Subject.CommonName
			}
		}
		for _, line := range r.Header.Values("X-Respond-With") {
			name, value, _ := strings.Cut(line, ": ")
			w.Header().Add(name, value)
		}
		if r.ProtoMajor == 2 {
			w.Header().Set(http.TrailerPrefix+"Grpc-Status", "0")
		}
		if status, err := strconv.Atoi(r.Header.Get("X-Status")); err == nil {
			w.WriteHeader(status)
		}
		_ = json.NewEncoder(w).Encode(s)
	}
}

func echoBytes(w http.ResponseWriter, r *http.Request) {
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer conn.Close()
	accept := sha1.Sum([]byte(r.Header.Get("Sec-WebSocket-Key") + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"))
	_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"+
		"Sec-WebSocket-Accept: "+base64.StdEncoding.EncodeToString(accept[:])+"\r\n\r\n")
	_, _ = io.Copy(conn, buffered)
}

func listen(t testing.TB, address string) net.Listener {
	l, err := net.Listen("tcp", address)
	require.NoError(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return l
}

// serveOn serves HTTP/1.1 and HTTP/2 until the test ends, over TLS if there is a config.
func serveOn(t testing.TB, l net.Listener, config *tls.Config, handler http.Handler) netip.AddrPort {
	server := &httptest.Server{Listener: l, TLS: config, Config: &http.Server{
		Handler: handler, Protocols: new(http.Protocols), ErrorLog: log.New(io.Discard, "", 0),
	}}
	server.Config.Protocols.SetHTTP1(true)
	server.Config.Protocols.SetHTTP2(true)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	if config != nil {
		config.NextProtos = []string{"h2", "http/1.1"}
		server.StartTLS()
	} else {
		server.Start()
	}
	t.Cleanup(func() { _ = server.Config.Close() })
	return addressOf(l.Addr())
}

func serve(t testing.TB, handler http.Handler) netip.AddrPort {
	return serveOn(t, listen(t, "127.0.0.1:0"), nil, handler)
}

// serveTLS asks for a client certificate, and takes any.
func serveTLS(t testing.TB, cert, key string, handler http.Handler) netip.AddrPort {
	config := &tls.Config{Certificates: []tls.Certificate{keyPair(t, cert, key)}, ClientAuth: tls.RequestClientCert}
	return serveOn(t, listen(t, "127.0.0.1:0"), config, handler)
}

func keyPair(t testing.TB, cert, key string) tls.Certificate {
	pair, err := tls.X509KeyPair([]byte(cert), []byte(key))
	require.NoError(t, err)
	return pair
}

// serveTCP gives each connection to handle, and then closes it.
func serveTCP(t testing.TB, handle func(net.Conn, *bufio.Reader)) netip.AddrPort {
	l := listen(t, "127.0.0.1:0")
	go func() {
		for {
			conn, err := l.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				handle(conn, bufio.NewReader(conn))
			}()
		}
	}()
	return addressOf(l.Addr())
}

// serveDNS resolves the names below loopback.test to 127.0.0.1, and no others.
func serveDNS(t testing.TB) string {
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	go func() {
		for buffer := make([]byte, 1500); ; {
			n, from, err := conn.ReadFrom(buffer)
			if err != nil {
				return
			}
			var m dnsmessage.Message
			if m.Unpack(buffer[:n]) != nil || len(m.Questions) != 1 {
				continue
			}
			m.Response, m.Additionals = true, nil
			if q := m.Questions[0]; !strings.HasSuffix(q.Name.String(), ".loopback.test.") {
				m.RCode = dnsmessage.RCodeNameError
			} else if q.Type == dnsmessage.TypeA {
				m.Answers = []dnsmessage.Resource{{
					Header: dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class, TTL: 60},
					Body:   &dnsmessage.AResource{A: [4]byte{127, 0, 0, 1}},
				}}
			}
			if answer, err := m.Pack(); err == nil {
				_, _ = conn.WriteTo(answer, from)
			}
		}
	}()
	return conn.LocalAddr().String()
}
