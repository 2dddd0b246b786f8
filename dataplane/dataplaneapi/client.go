// Package dataplaneapi is the transport to an HAProxy that the HAProxy Data
// Plane API v3 manages.
//
// It has been tested against that API's OpenAPI description and a stand-in,
// and has not met the real server. The API offers less than the agent does: whole
// files travel, more changes need a reload, and a former leader is fenced only
// within one Client.
package dataplaneapi

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"net/textproto"
	"strings"
	"sync"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/capabilities"
	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/dataplane/internal/converge"
	"github.com/platen-ingress/platen/dataplane/internal/podhttp"
	"github.com/platen-ingress/platen/dataplane/internal/store"
)

const service = "/services/haproxy"

// Options configure a [Client].
type Options struct {
	// Address is the API's host and port.
	Address string
	// Credentials gives the user name and password. It is called for each request.
	Credentials func() (user, password string)
}

// A Client is the [dataplane.Transport] to one Data Plane API.
type Client struct {
	options Options
	http    *http.Client

	mu      sync.Mutex
	machine converge.Machine
	// haproxy and api are the two versions. They are zero until the first apply.
	haproxy, api capabilities.Version
	// stored holds the server's files that belong to a bundle, as far as we
	// know them. It is nil until they have been listed.
	stored map[storedName]*bundle.Text
	// listed holds every file that the server has.
	listed map[storedName]string
	// checksum is the one that the server gave to our last configuration.
	checksum string
	// retiring holds the URLs of servers that could not be deleted yet.
	retiring map[string]bool
	// nextBackend is where the drift check goes on.
	nextBackend int
}

var _ dataplane.Transport = (*Client)(nil)

// NewClient returns a client. It connects when it is first used.
func NewClient(options Options) *Client {
	c := &Client{options: options, retiring: map[string]bool{}}
	c.http, _ = podhttp.NewClient()
	c.machine = converge.Machine{Driver: (*driver)(c), ConfigName: "haproxy.cfg"}
	return c
}

// Close closes the connection to the API.
func (c *Client) Close() error {
	c.http.CloseIdleConnections()
	return nil
}

// Version implements [dataplane.Transport].
func (c *Client) Version(ctx context.Context) (capabilities.Version, error) {
	var reply struct{ Info struct{ Version string } }
	if err := c.get(ctx, service+"/runtime/info", &reply); err != nil {
		return capabilities.Version{}, err
	}
	return capabilities.Parse(reply.Info.Version)
}

// Apply implements [dataplane.Transport].
func (c *Client) Apply(ctx context.Context, request dataplane.Request) (result dataplane.Result, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, err := c.machine.Fence(request.Epoch); err != nil {
		return result, err
	}
	if c.haproxy.IsZero() || request.Verify {
		if err := c.readVersions(ctx); err != nil {
			return result, err
		}
	}
	if request.Verify && c.machine.Running != nil {
		if result.Drift, err = c.verify(ctx); err != nil {
			return result, fmt.Errorf("checking for drift: %w", err)
		}
	}
	if err = c.machine.Apply(ctx, request, &result); err == nil {
		c.reap(ctx)
	}
	return result, err
}

func (c *Client) readVersions(ctx context.Context) error {
	var info struct{ API struct{ Version string } }
	if err := c.get(ctx, "/info", &info); err != nil {
		return err
	}
	c.api, _ = capabilities.Parse(info.API.Version) // one that we cannot read is taken for the oldest
	version, err := c.Version(ctx)
	if err == nil {
		c.haproxy = version
	}
	return err
}

// A call is one request to the API.
type call struct {
	method, path      string
	contentType, body string
	actions           []string
}

func jsonCall(method, path string, body any) call {
	encoded, _ := json.Marshal(body) // only maps of strings and numbers come here
	return call{method: method, path: path, contentType: "application/json", body: string(encoded)}
}

func textCall(method, path string, text bundle.Text) call {
	return call{method: method, path: path, contentType: "text/plain", body: asBody(text.String())}
}

// asBody gives an empty file a blank line, since the API requires a body.
func asBody(text string) string { return cmp.Or(text, "\n") }

func uploadCall(method, path string, f bundle.File) call {
	var body strings.Builder
	form := multipart.NewWriter(&body)
	partType := "text/plain"
	if strings.HasPrefix(path, service+"/storage/"+generalStorage) {
		partType = "application/octet-stream"
	}
	part, _ := form.CreatePart(textproto.MIMEHeader{ // a Builder never fails
		"Content-Disposition": {multipart.FileContentDisposition("file_upload", f.Name())},
		"Content-Type":        {partType},
	})
	_, _ = f.Content.WriteTo(part)
	_ = form.Close()
	return call{method: method, path: path, contentType: form.FormDataContentType(), body: body.String()}
}

// A statusError is a reply that is not a success.
type statusError struct {
	status  int
	message string
}

func (e *statusError) Error() string {
	return fmt.Sprintf("the Data Plane API answered %d: %s", e.status, e.message)
}

func hasStatus(err error, status int) bool {
	failure, ok := errors.AsType[*statusError](err)
	return ok && failure.status == status
}

func (c *Client) do(ctx context.Context, call call) ([]byte, http.Header, error) {
	request, err := http.NewRequestWithContext(ctx, call.method, "http://"+c.options.Address+"/v3"+call.path, strings.NewReader(call.body))
	if err != nil {
		return nil, nil, err
	}
	if call.contentType != "" {
		request.Header.Set("Content-Type", call.contentType)
	}
	if len(call.actions) > 0 {
		// The server silently skips an action that has a space before it.
		request.Header.Set("X-Runtime-Actions", strings.Join(call.actions, ";"))
	}
	if c.options.Credentials != nil {
		request.SetBasicAuth(c.options.Credentials())
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, store.MaxBytes))
	switch {
	case err != nil:
		return nil, nil, fmt.Errorf("reading the Data Plane API's reply: %w", err)
	case response.StatusCode == http.StatusUnauthorized:
		return nil, nil, dataplane.ErrUnauthorized
	case response.StatusCode >= http.StatusMultipleChoices:
		// Errors are JSON whatever their content type, and their own code can mislead.
		var failure struct{ Message string }
		_ = json.Unmarshal(body, &failure)
		return nil, nil, &statusError{response.StatusCode, cmp.Or(failure.Message, http.StatusText(response.StatusCode))}
	}
	return body, response.Header, nil
}

func (c *Client) send(ctx context.Context, call call) error {
	_, _, err := c.do(ctx, call)
	return err
}

func (c *Client) get(ctx context.Context, path string, reply any) error {
	body, _, err := c.do(ctx, call{method: http.MethodGet, path: path})
	if err != nil {
		return err
	}
	if err := json.Unmarshal(body, reply); err != nil {
		return fmt.Errorf("reading the reply to %s: %w", path, err)
	}
	return nil
}
