package agent

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/capabilities"
	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/dataplane/internal/podhttp"
)

// maxReply holds the manifest of the largest bundle.
const maxReply = 128 << 20

// ClientOptions configure a [Client].
type ClientOptions struct {
	// Address is the agent's host and port.
	Address string
	// Credentials gives the user name and password for Basic authentication.
	// It is called for each request, and not at all with TLS.
	Credentials func() (user, password string)
	// TLSDir, if set, holds tls.crt, tls.key and ca.crt for mutual TLS. They
	// are read for each new connection.
	TLSDir string
	// ServerName is the DNS name that the agent's certificate must hold.
	ServerName string
}

// A Client is the [dataplane.Transport] to one agent.
type Client struct {
	options ClientOptions
	url     string
	http    *http.Client

	mu sync.Mutex
	// sent is what the agent holds under the name revision, unless that is empty.
	sent     bundle.Bundle
	revision string
}

var _ dataplane.Transport = (*Client)(nil)

// NewClient returns a client. It connects when it is first used.
func NewClient(options ClientOptions) *Client {
	client, transport := podhttp.NewClient()
	c := &Client{options: options, url: "http://" + options.Address, http: client}
	if options.TLSDir != "" {
		c.url, c.options.Credentials = "https://"+options.Address, nil
		transport.DialTLSContext = tlsDialer(options.TLSDir, options.ServerName)
	}
	return c
}

// Close closes the connection to the agent.
func (c *Client) Close() error {
	c.http.CloseIdleConnections()
	return nil
}

// State asks the agent how it is.
func (c *Client) State(ctx context.Context) (State, error) {
	reply, err := c.state(ctx, "")
	return reply.State, err
}

func (c *Client) state(ctx context.Context, query string) (stateReply, error) {
	var reply struct {
		stateReply
		Error *problemDetails `json:"error"`
	}
	if err := c.call(ctx, http.MethodGet, statePath+query, nil, &reply); err != nil {
		return stateReply{}, err
	}
	return reply.stateReply, reply.Error.err()
}

// Version implements [dataplane.Transport].
func (c *Client) Version(ctx context.Context) (capabilities.Version, error) {
	state, err := c.State(ctx)
	if err != nil {
		return capabilities.Version{}, err
	}
	return capabilities.Parse(state.HAProxyVersion)
}

// Apply implements [dataplane.Transport].
func (c *Client) Apply(ctx context.Context, request dataplane.Request) (dataplane.Result, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	reply, err := c.send(ctx, request)
	if err == nil && reply.Error != nil && reply.Error.Code == codeBase {
		reply, err = c.send(ctx, request) // the agent restarted, or heard from another
	}
	if err != nil {
		return dataplane.Result{}, err
	}
	result := dataplane.Result{
		Mode: reply.Mode, Reasons: reply.Reasons, RetryAfter: time.Duration(reply.RetryAfterMS) * time.Millisecond,
		Reloads: reply.Reloads, Ops: reply.Ops, Fallback: reply.Fallback, RolledBack: reply.RolledBack,
	}
	for _, d := range reply.Drift {
		result.Drift = append(result.Drift, dataplane.Drift(d))
	}
	return result, reply.Error.err()
}

func (c *Client) send(ctx context.Context, request dataplane.Request) (reply applyReply, err error) {
	body := applyRequest{
		Base: c.revision, Epoch: request.Epoch, Verify: request.Verify,
		ReloadIntervalMS: request.ReloadInterval.Milliseconds(), ReloadTimeoutMS: request.ReloadTimeout.Milliseconds(),
	}
	if !request.CheckedBy.IsZero() {
		body.CheckedBy = request.CheckedBy.String()
	}
	if request.Verify {
		body.Digest = manifestOf(request.Bundle).digest()
	}
	if c.revision != "" {
		body.patch = patchBetween(c.sent, request.Bundle)
	} else {
		state, err := c.state(ctx, "?held=true")
		if err != nil {
			return reply, err
		}
		if state.Held == nil {
			return reply, errors.New("the agent does not say what it holds")
		}
		body.Base, body.patch = state.Held.Revision, patchFor(*state.Held, request.Bundle)
	}
	encoded, err := json.Marshal(body)
	if err != nil {
		return reply, err
	}
	// If no reply comes, the agent either holds the old revision or says that it does not.
	if err := c.call(ctx, http.MethodPost, applyPath, encoded, &reply); err != nil {
		return reply, err
	}
	c.sent, c.revision = request.Bundle, reply.Revision
	return reply, nil
}

func (c *Client) call(ctx context.Context, method, path string, body []byte, reply any) error {
	request, err := http.NewRequestWithContext(ctx, method, c.url+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	// This lets net/http send again on a connection that died while idle. The
	// base revision makes that safe. A nil value keeps the header off the wire.
	request.Header["Idempotency-Key"] = nil
	if c.options.Credentials != nil {
		request.SetBasicAuth(c.options.Credentials())
	}
	response, err := c.http.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(io.LimitReader(response.Body, maxReply))
	switch {
	case err != nil:
		return fmt.Errorf("reading the agent's reply: %w", err)
	case response.StatusCode == http.StatusUnauthorized:
		return dataplane.ErrUnauthorized
	case response.Header.Get(protocolHeader) == "":
		return fmt.Errorf("%s is not a Platen agent that serves %s: %s: %.200q", c.url, path, response.Status, bytes.TrimSpace(data))
	}
	if err := json.Unmarshal(data, reply); err != nil {
		return fmt.Errorf("reading the agent's reply (%s): %w", response.Status, err)
	}
	var failure struct{ Error *problemDetails }
	if response.StatusCode != http.StatusOK && (json.Unmarshal(data, &failure) != nil || failure.Error == nil) {
		return fmt.Errorf("the agent answered %s, and gave no reason", response.Status)
	}
	return nil
}

func (p *problemDetails) err() error {
	switch {
	case p == nil:
		return nil
	case p.Code == codeRefused:
		return &dataplane.ValidationError{Phase: p.Phase, Message: p.Message, File: p.File, Line: p.Line}
	case p.Code == codeFenced:
		return dataplane.ErrFenced
	default:
		return errors.New("agent: " + p.Message)
	}
}
