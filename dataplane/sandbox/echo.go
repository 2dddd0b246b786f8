package sandbox

import (
	"bufio"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"time"
)

// An echoServer stands in for every endpoint. It speaks TLS too, for backends that pass it through.
type echoServer struct {
	server *http.Server
	served sync.WaitGroup

	mu         sync.Mutex
	requestURI string
}

func startEcho(socket string) (*echoServer, error) {
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: socket, Net: "unix"})
	if err != nil {
		return nil, err
	}
	e := &echoServer{}
	e.server = &http.Server{Handler: e, ReadHeaderTimeout: requestTimeout, ErrorLog: log.New(io.Discard, "", 0)}
	certificate := sync.OnceValues(selfSigned)
	config := &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return certificate() }}
	e.served.Go(func() { _ = e.server.Serve(eitherListener{listener, config}) }) // until close
	return e, nil
}

func (e *echoServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	e.mu.Lock()
	e.requestURI = r.RequestURI
	e.mu.Unlock()
	for name, values := range r.Header {
		w.Header()["X-Echo-"+name] = values
	}
	w.Header().Set("X-Echo-Host", r.Host)
	w.Header().Set("Content-Type", "text/plain")
	_, _ = io.WriteString(w, "echo\n") // the client may be gone
}

// takeRequestURI returns and forgets the target of the last request.
func (e *echoServer) takeRequestURI() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	uri := e.requestURI
	e.requestURI = ""
	return uri
}

func (e *echoServer) close() error {
	defer e.served.Wait()
	return e.server.Close()
}

func selfSigned() (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
}

// An eitherListener accepts connections that are TLS or plain, as their first byte shows.
type eitherListener struct {
	net.Listener
	config *tls.Config
}

func (l eitherListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &eitherConn{Conn: conn, stream: sync.OnceValue(func() io.ReadWriter {
		const tlsHandshake = 0x16
		peeked := peekedConn{conn, bufio.NewReader(conn)}
		if first, err := peeked.reader.Peek(1); err == nil && first[0] == tlsHandshake {
			return tls.Server(peeked, l.config)
		}
		return peeked
	})}, nil
}

// An eitherConn decides on its first use, so that a silent connection holds up no other.
type eitherConn struct {
	net.Conn
	stream func() io.ReadWriter
}

func (c *eitherConn) Read(p []byte) (int, error)  { return c.stream().Read(p) }
func (c *eitherConn) Write(p []byte) (int, error) { return c.stream().Write(p) }

type peekedConn struct {
	net.Conn
	reader *bufio.Reader
}

func (c peekedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }
