package dataplaneapi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/dataplane/internal/alert"
	"github.com/platen-ingress/platen/dataplane/internal/plan"
)

// The server's three folders. crt-lists go among the general files, because
// every write to their own storage reloads.
const (
	mapStorage     = "maps"
	certStorage    = "ssl_certificates"
	generalStorage = "general"
)

type storedName struct{ storage, name string }

func storedNameOf(f bundle.File) storedName {
	switch f.Kind {
	case bundle.Map:
		return storedName{mapStorage, f.Name()}
	case bundle.Cert:
		return storedName{certStorage, f.Name()}
	default:
		return storedName{generalStorage, f.Name()}
	}
}

func (n storedName) collection() string { return service + "/storage/" + n.storage }
func (n storedName) url() string        { return n.collection() + "/" + url.PathEscape(n.name) }

// quietly is the query that keeps a POST or DELETE from reloading, where one would.
func (n storedName) quietly() string {
	if n.storage == certStorage {
		return "?skip_reload=true"
	}
	return ""
}

type storedFile struct {
	File        string `json:"file"`
	StorageName string `json:"storage_name"`
}

func (c *Client) list(ctx context.Context) error {
	listed := map[storedName]string{}
	for _, storage := range []string{mapStorage, certStorage, generalStorage} {
		var files []storedFile
		// A folder without files may be answered with 404.
		if err := c.get(ctx, storedName{storage: storage}.collection(), &files); err != nil && !hasStatus(err, http.StatusNotFound) {
			return err
		}
		for _, f := range files {
			listed[storedName{storage, f.StorageName}] = f.File
		}
	}
	c.listed = listed
	if c.stored == nil {
		c.stored = map[storedName]*bundle.Text{}
	}
	return nil
}

// upload sends the files of b that the server does not have as they are.
func (c *Client) upload(ctx context.Context, b bundle.Bundle) error {
	if c.listed == nil {
		if err := c.list(ctx); err != nil {
			return err
		}
	}
	for _, f := range b.Files {
		name := storedNameOf(f)
		if have := c.stored[name]; have != nil && have.Equal(f.Content) && plan.Names(c.listed[name], f.Path) {
			continue
		}
		c.stored[name] = nil // a failure can leave anything there
		err := c.uploadFile(ctx, name, f)
		if failure, ok := errors.AsType[*statusError](err); ok {
			failure.message = alert.Redact(failure.message, b)
			if failure.status == http.StatusBadRequest {
				err = &dataplane.ValidationError{Phase: dataplane.PhaseFiles, Message: f.Path + ": " + failure.message, File: f.Path}
			}
		}
		if err != nil {
			c.listed = nil
			return err
		}
		c.stored[name] = &f.Content
	}
	return nil
}

func (c *Client) uploadFile(ctx context.Context, name storedName, f bundle.File) error {
	// The server picks the folder and may rewrite the name.
	misplaced := func(at string) error {
		return &dataplane.ValidationError{Phase: dataplane.PhaseFiles, File: f.Path, Message: fmt.Sprintf(
			"the Data Plane API keeps %s at %s: its three folders must be those of the templates, with secrets among the general files, "+
				"and it allows only letters, digits, - and _ before the extension", f.Path, at)}
	}
	if at, exists := c.listed[name]; exists {
		if !plan.Names(at, f.Path) {
			delete(c.stored, name) // it is not ours to delete
			return misplaced(at)
		}
		if name.storage == generalStorage {
			return c.send(ctx, uploadCall(http.MethodPut, name.url()+"?skip_reload=true", f))
		}
		return c.send(ctx, textCall(http.MethodPut, name.url()+"?skip_reload=true", f.Content))
	}
	body, _, err := c.do(ctx, uploadCall(http.MethodPost, name.collection()+name.quietly(), f))
	if err != nil {
		return err
	}
	var created storedFile
	if err := json.Unmarshal(body, &created); err != nil {
		return fmt.Errorf("reading the reply to the upload of %s: %w", f.Path, err)
	}
	if !plan.Names(created.File, f.Path) {
		c.stored[storedName{name.storage, created.StorageName}] = nil // for prune to delete
		return misplaced(created.File)
	}
	c.listed[name] = created.File
	return nil
}

// prune deletes the files that we stored and b lacks. It comes last, because
// the server does not see relative references. What fails is tried next time.
func (c *Client) prune(ctx context.Context, b bundle.Bundle) {
	wanted := make(map[storedName]bool, len(b.Files))
	for _, f := range b.Files {
		wanted[storedNameOf(f)] = true
	}
	for name := range c.stored {
		if wanted[name] {
			continue
		}
		if err := c.send(ctx, call{method: http.MethodDelete, path: name.url() + name.quietly()}); err == nil || hasStatus(err, http.StatusNotFound) {
			delete(c.stored, name)
			delete(c.listed, name)
		}
	}
}

// postConfig sends haproxy.cfg with one of the flags only_validate, skip_reload
// and force_reload. The server checks it before it writes it.
func (c *Client) postConfig(ctx context.Context, b bundle.Bundle, flag string, actions []string) error {
	call := textCall(http.MethodPost, service+"/configuration/raw?skip_version=true&"+flag+"=true", b.Config)
	call.actions = actions
	_, header, err := c.do(ctx, call)
	if failure, ok := errors.AsType[*statusError](err); ok {
		failure.message = alert.Redact(failure.message, b)
	}
	if err == nil && flag != "only_validate" {
		c.checksum = header.Get("Configuration-Checksum")
	}
	return err
}

// restore puts back the files of what the worker runs. After a failed reload
// the server restores only haproxy.cfg, and to an older state than that.
func (c *Client) restore(ctx context.Context, configToo bool) error {
	if c.machine.Running == nil {
		return nil
	}
	good := c.machine.Running.Bundle
	if err := c.upload(ctx, good); err != nil {
		return err
	}
	if configToo {
		if err := c.postConfig(ctx, good, "skip_reload", nil); err != nil {
			return err
		}
	}
	c.prune(ctx, good)
	return nil
}
