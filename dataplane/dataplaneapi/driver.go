package dataplaneapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/dataplane/internal/alert"
	"github.com/platen-ingress/platen/dataplane/internal/converge"
	"github.com/platen-ingress/platen/dataplane/internal/plan"
)

// driver is a Client as a [converge.Driver]. Its methods run with mu held.
type driver Client

func (d *driver) Target() plan.Target { return plan.Target{Version: d.haproxy, Refuse: d.refuse} }

// refuse narrows the plan to what the API is known to do safely.
func (d *driver) refuse(op plan.Op) string {
	const cannot = "the Data Plane API cannot do that at runtime"
	switch op.Kind {
	case plan.SetAddress, plan.SetWeight, plan.SetState, plan.DelServer, plan.LoadCert, plan.LoadCA:
		return ""
	case plan.AddServer:
		_, whyNot := serverBody(op)
		return whyNot
	case plan.AddMapEntry, plan.SetMapEntry, plan.DelMapEntry:
		// Keys travel in URLs, which get logged, and on to the socket with no known escaping.
		if op.File.Kind.Sensitive() || op.Value == "" || strings.ContainsAny(op.Key+op.Value, ` ;\`) || strings.Trim(op.Key, ".") == "" {
			return cannot
		}
		return ""
	case plan.SetCert, plan.SetCA:
		if !op.IfLoaded && !d.api.AtLeast(3, 2) {
			return "the Data Plane API does that at runtime only from 3.2"
		}
		return ""
	default:
		return cannot
	}
}

type fieldType int

const (
	switchField fieldType = iota
	numberField
	stringField
)

// serverFields maps the keywords that can be sent to their names in the API.
var serverFields = map[string]struct {
	name string
	kind fieldType
}{
	"backup": {"backup", switchField}, "ssl": {"ssl", switchField}, "tfo": {"tfo", switchField},
	"send-proxy": {"send-proxy", switchField}, "send-proxy-v2": {"send-proxy-v2", switchField},
	"weight": {"weight", numberField}, "maxconn": {"maxconn", numberField}, "minconn": {"minconn", numberField},
	"maxqueue": {"maxqueue", numberField}, "pool-max-conn": {"pool_max_conn", numberField},
	"alpn": {"alpn", stringField}, "proto": {"proto", stringField}, "sni": {"sni", stringField}, "ws": {"ws", stringField},
	"verify": {"verify", stringField}, "verifyhost": {"verifyhost", stringField}, "ciphers": {"ciphers", stringField},
	"ca-file": {"ssl_cafile", stringField}, "crt": {"ssl_certificate", stringField},
}

func serverBody(op plan.Op) (body map[string]any, whyNot string) {
	address, _ := op.Server.AddrPort()
	body = map[string]any{"name": op.Server.Name, "address": address.Addr().String(), "port": address.Port()}
	if op.Server.Has("check") || op.Server.Has("agent-check") {
		return nil, "the Data Plane API cannot start a new server's health check"
	}
	if op.DynamicCookies {
		return nil, "the Data Plane API cannot give a new server its cookie"
	}
	if slices.ContainsFunc(op.Implied, func(k plan.Keyword) bool { return k.Name == "id" }) {
		return nil, "the Data Plane API cannot give a new server the id that this HAProxy needs to balance it"
	}
	for _, k := range op.Server.Keywords {
		field, known := serverFields[k.Name]
		number, notNumber := strconv.Atoi(k.Value)
		switch {
		case k.Name == "disabled":
		case !known || field.kind == numberField && notNumber != nil:
			return nil, fmt.Sprintf("the Data Plane API cannot add a server with %q", k.Name)
		case field.kind == switchField:
			body[field.name] = "enabled"
		case field.kind == numberField:
			body[field.name] = number
		default:
			body[field.name] = k.Value
		}
	}
	return body, ""
}

func (d *driver) Run(ctx context.Context, _ *plan.State, p plan.Plan) *converge.OpError {
	c, next := (*Client)(d), p.Next.Bundle
	var actions []string
	for _, op := range p.Ops {
		if action := actionFor(op); action != "" {
			actions = append(actions, action)
		}
	}
	err := c.upload(ctx, next)
	untouched := err != nil
	if err == nil {
		err = c.postConfig(ctx, next, "skip_reload", actions)
		untouched = hasStatus(err, http.StatusBadRequest)
	}
	if err != nil {
		return &converge.OpError{Harmless: untouched && c.restore(ctx, false) == nil, Err: err}
	}
	for _, op := range p.Ops {
		if err := c.runtimeCall(ctx, op); err != nil {
			return &converge.OpError{Op: &op, Err: errors.New(alert.Redact(err.Error(), next))}
		}
	}
	c.prune(ctx, next)
	return nil
}

// actionFor returns the X-Runtime-Actions entry for an operation, if it has one.
func actionFor(op plan.Op) string {
	server := op.Backend + " " + op.Server.Name
	switch op.Kind {
	case plan.SetAddress:
		address, _ := op.Server.AddrPort()
		return fmt.Sprintf("SetServerAddr %s %s %d", server, address.Addr(), address.Port())
	case plan.SetWeight:
		return "SetServerWeight " + server + " " + op.Server.Weight()
	case plan.SetState:
		if op.Server.Has("disabled") {
			return "SetServerState " + server + " maint"
		}
		return "SetServerState " + server + " ready"
	default:
		return ""
	}
}

func serversURL(backend string) string {
	return service + "/runtime/backends/" + url.PathEscape(backend) + "/servers"
}

func entriesURL(f bundle.File) string {
	return service + "/runtime/maps/" + url.PathEscape(f.Name()) + "/entries"
}

func (c *Client) runtimeCall(ctx context.Context, op plan.Op) error {
	server := serversURL(op.Backend) + "/" + url.PathEscape(op.Server.Name)
	entry := entriesURL(op.File) + "/" + url.PathEscape(op.Key)
	switch op.Kind {
	case plan.AddServer:
		if c.retiring[server] {
			if err := c.deleteServer(ctx, server); err != nil {
				return err
			}
		}
		body, _ := serverBody(op)
		if err := c.send(ctx, jsonCall(http.MethodPost, serversURL(op.Backend), body)); err != nil || op.Server.Has("disabled") {
			return err
		}
		return c.send(ctx, jsonCall(http.MethodPut, server, map[string]string{"admin_state": "ready"}))
	case plan.DelServer:
		c.retiring[server] = true
		return c.send(ctx, jsonCall(http.MethodPut, server, map[string]string{"admin_state": "maint"}))
	case plan.AddMapEntry:
		return c.send(ctx, jsonCall(http.MethodPost, entriesURL(op.File), map[string]string{"key": op.Key, "value": op.Value}))
	case plan.SetMapEntry:
		return c.send(ctx, jsonCall(http.MethodPut, entry, map[string]string{"value": op.Value}))
	case plan.DelMapEntry:
		return c.send(ctx, call{method: http.MethodDelete, path: entry})
	case plan.SetCert, plan.SetCA:
		if op.IfLoaded {
			return nil // removing a file reloads here, so the worker has no leftover
		}
		collection := "/runtime/ssl_certs/"
		if op.Kind == plan.SetCA {
			collection = "/runtime/ssl_ca_files/"
		}
		lines, _ := plan.PEMLines(op.File.Content, c.machine.Running.MaxPayload())
		op.File.Content = bundle.NewText(strings.Join(lines, "\n") + "\n")
		return c.send(ctx, uploadCall(http.MethodPut, service+collection+url.PathEscape(op.File.Path), op.File))
	default:
		return nil
	}
}

func (c *Client) deleteServer(ctx context.Context, server string) error {
	if err := c.send(ctx, call{method: http.MethodDelete, path: server}); err != nil && !hasStatus(err, http.StatusNotFound) {
		return err
	}
	delete(c.retiring, server)
	return nil
}

// reap tries some of the deletes that connections have held up so far.
func (c *Client) reap(ctx context.Context) {
	failures := 0
	for server := range c.retiring {
		if c.deleteServer(ctx, server) != nil {
			if failures++; failures == 8 {
				return
			}
		}
	}
}

// Check leaves the files uploaded, for Reload, since the server can check a
// configuration only against its own folders.
func (d *driver) Check(ctx context.Context, deployment dataplane.Deployment) error {
	c := (*Client)(d)
	err := c.upload(ctx, deployment.Bundle)
	if err == nil && (deployment.CheckedBy.IsZero() || deployment.CheckedBy.Series() != d.haproxy.Series()) {
		err = refusal(c.postConfig(ctx, deployment.Bundle, "only_validate", nil), dataplane.PhaseCheck, deployment.Bundle)
	}
	return c.restoreAfter(ctx, err, false)
}

func (d *driver) Reload(ctx context.Context, b bundle.Bundle, timeout time.Duration) error {
	c, reloading := (*Client)(d), ctx
	if timeout > 0 {
		var cancel context.CancelFunc
		reloading, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	// force_reload answers with the outcome. A scheduled reload's ID cannot be trusted to.
	if err := c.postConfig(reloading, b, "force_reload", nil); err != nil {
		return c.restoreAfter(ctx, refusal(err, dataplane.PhaseReload, b), true)
	}
	clear(c.retiring)
	c.prune(ctx, b)
	return nil
}

func (c *Client) restoreAfter(ctx context.Context, err error, configToo bool) error {
	if err == nil {
		return nil
	}
	if failed := c.restore(ctx, configToo); failed != nil {
		return fmt.Errorf("%v; restoring the files: %v", err, failed)
	}
	return err
}

func refusal(err error, phase dataplane.Phase, b bundle.Bundle) error {
	failure, ok := errors.AsType[*statusError](err)
	if !ok || failure.status != http.StatusBadRequest {
		return err
	}
	message, file, line := alert.Summarize(failure.message, "", b)
	return &dataplane.ValidationError{Phase: phase, Message: message, File: file, Line: line}
}
