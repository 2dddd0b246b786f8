package validator

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/platen-ingress/platen/merge"
)

const (
	protocolVersion = 1
	maxFrame        = 8 << 20
)

type request struct {
	Version    int    `json:"protocol_version"`
	StagedRoot string `json:"staged_root,omitempty"`
	Files      []file `json:"files"`
}

type file struct {
	Path    string `json:"path"`
	Content string `json:"content"`
	Kind    string `json:"kind,omitempty"`
}

type response struct {
	Version  int       `json:"protocol_version"`
	Result   string    `json:"result"`
	Warnings []Finding `json:"warnings"`
	Errors   []Finding `json:"errors"`
}

// errHungUp marks a connection that ended before any of the answer came.
var errHungUp = errors.New("connection closed")

// A client pools the connections to one validator.
type client struct {
	spec  merge.Validator
	slots chan struct{} // holds a token for each connection in use

	mu     sync.Mutex
	idle   []net.Conn
	closed bool
}

func newClient(spec merge.Validator) *client {
	return &client{spec: spec, slots: make(chan struct{}, spec.MaxConnections)}
}

func (c *client) ask(ctx context.Context, req request) (response, error) {
	body, err := json.Marshal(req)
	if err != nil {
		return response{}, err
	}
	if len(body) > maxFrame {
		// The files are at fault, not the validator, so this is a verdict.
		message := fmt.Sprintf("%s and its data files make a request of %d bytes, over the limit of %d", req.Files[0].Path, len(body), maxFrame)
		return response{Errors: []Finding{{Message: message}}}, nil
	}

	ctx, cancel := context.WithTimeout(ctx, time.Duration(c.spec.TimeoutMs)*time.Millisecond)
	defer cancel()
	select {
	case c.slots <- struct{}{}:
		defer func() { <-c.slots }()
	case <-ctx.Done():
		return response{}, fmt.Errorf("waiting for a connection: %w", ctx.Err())
	}

	if conn := c.takeIdle(); conn != nil {
		// Validators close idle connections, so a hang-up here is worth one redial.
		if resp, err := c.exchange(ctx, conn, body); !errors.Is(err, errHungUp) {
			return resp, err
		}
	}
	conn, err := c.dial(ctx)
	if err != nil {
		return response{}, err
	}
	return c.exchange(ctx, conn, body)
}

func (c *client) dial(ctx context.Context) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "unix", c.spec.SocketPath)
}

// exchange pools conn again after a proper answer, and closes it otherwise.
func (c *client) exchange(ctx context.Context, conn net.Conn, body []byte) (response, error) {
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	resp, err := roundTrip(conn, body)
	switch {
	case !stop():
		return response{}, ctx.Err()
	case err != nil:
		_ = conn.Close()
		return response{}, err
	}
	c.putIdle(conn)
	return resp, nil
}

func roundTrip(conn io.ReadWriter, body []byte) (response, error) {
	frame := net.Buffers{binary.BigEndian.AppendUint32(nil, uint32(len(body))), body}
	if _, err := frame.WriteTo(conn); err != nil {
		return response{}, fmt.Errorf("%w: %w", errHungUp, err)
	}
	return readResponse(conn)
}

func readResponse(r io.Reader) (response, error) {
	var head [4]byte
	if n, err := io.ReadFull(r, head[:]); n == 0 {
		return response{}, fmt.Errorf("%w: %w", errHungUp, err)
	} else if err != nil {
		return response{}, fmt.Errorf("reading the answer: %w", err)
	}
	size := binary.BigEndian.Uint32(head[:])
	if size > maxFrame {
		return response{}, fmt.Errorf("answer of %d bytes is over the limit of %d", size, maxFrame)
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(r, body); err != nil {
		return response{}, fmt.Errorf("reading the answer: %w", err)
	}
	var resp response
	if err := json.Unmarshal(body, &resp); err != nil {
		return response{}, fmt.Errorf("decoding the answer: %w", err)
	}
	return resp, resp.check()
}

func (r response) check() error {
	want := "valid"
	if len(r.Errors) > 0 {
		want = "error"
	} else if len(r.Warnings) > 0 {
		want = "warning"
	}
	switch {
	case r.Version != protocolVersion:
		return fmt.Errorf("answer has protocol_version %d, want %d", r.Version, protocolVersion)
	case r.Errors == nil || r.Warnings == nil:
		return errors.New(`answer lacks the list "errors" or "warnings"`)
	case r.Result != want:
		return fmt.Errorf("answer has result %q, but its findings make it %q", r.Result, want)
	}
	return nil
}

func (c *client) takeIdle() net.Conn {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.idle) == 0 {
		return nil
	}
	conn := c.idle[len(c.idle)-1]
	c.idle = c.idle[:len(c.idle)-1]
	return conn
}

func (c *client) putIdle(conn net.Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		_ = conn.Close()
		return
	}
	c.idle = append(c.idle, conn)
}

func (c *client) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, conn := range c.idle {
		_ = conn.Close()
	}
	c.idle, c.closed = nil, true
}
