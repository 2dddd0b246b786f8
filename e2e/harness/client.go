package harness

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/platen-ingress/platen/e2e/rig"
)

// A Client sends requests to rig.Echo through a proxy.
type Client struct {
	http http.Client
	port atomic.Int32 // the local one of the newest connection
}

// NewClient returns a client that accepts any certificate. With keepAlive it
// keeps its connections, and speaks HTTP/2 over TLS.
func NewClient(keepAlive bool) *Client {
	c := new(Client)
	c.http = http.Client{
		Timeout:       30 * time.Second,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			DisableKeepAlives: !keepAlive,
			ForceAttemptHTTP2: keepAlive,
			TLSClientConfig:   &tls.Config{InsecureSkipVerify: true},
			DialContext:       (&net.Dialer{Control: c.bind}).DialContext,
		},
	}
	return c
}

// bind picks a connection's port beforehand, since one that is reset at once never shows it.
func (c *Client) bind(network, _ string, conn syscall.RawConn) (err error) {
	if network != "tcp4" { // the rig's Services have no other kind of address
		return nil
	}
	errControl := conn.Control(func(fd uintptr) {
		var local syscall.Sockaddr
		if err = syscall.Bind(int(fd), &syscall.SockaddrInet4{}); err == nil {
			local, err = syscall.Getsockname(int(fd))
		}
		if bound, ok := local.(*syscall.SockaddrInet4); ok {
			c.port.Store(int32(bound.Port))
		}
	})
	return errors.Join(errControl, err)
}

// Close ends the client's idle connections, on which a stopping HAProxy would wait.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// Ask requests a URL under the given Host header. Any status but 200 is an error.
// It uses POST, which neither Go nor HAProxy repeats after a failure.
func (c *Client) Ask(ctx context.Context, url, host string) (reply rig.Reply, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, nil)
	if err != nil {
		return reply, err
	}
	req.Host = host
	resp, err := c.http.Do(req)
	if err != nil {
		return reply, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		return reply, err
	}
	if resp.StatusCode != http.StatusOK {
		return reply, fmt.Errorf("%s for %s: %s", url, host, resp.Status)
	}
	return reply, json.Unmarshal(body, &reply)
}
