// Package validator asks sidecars, over Unix sockets, to check rendered files
// that HAProxy itself does not judge.
package validator

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/merge"
)

const maxInFlight = 16

// A Finding is one error or warning of a validator.
type Finding struct {
	Validator string `json:"-"`
	Path      string `json:"path"`
	Line      int    `json:"line"`   // from 1; 0 if unknown
	Column    int    `json:"column"` // likewise
	Message   string `json:"message"`
}

func (f Finding) String() string {
	where := f.Path
	if f.Line > 0 {
		where += fmt.Sprintf(":%d", f.Line)
		if f.Column > 0 {
			where += fmt.Sprintf(":%d", f.Column)
		}
	}
	if where != "" {
		where += ": "
	}
	return fmt.Sprintf("validator %s: %s%s", f.Validator, where, f.Message)
}

// A RefusedError is a verdict against the files. Any other error of
// [Set.Validate] means that there is no verdict.
type RefusedError struct{ Findings []Finding }

func (e *RefusedError) Error() string {
	lines := make([]string, len(e.Findings))
	for i, f := range e.Findings {
		lines[i] = f.String()
	}
	return strings.Join(lines, "\n")
}

// A Set is the validators of one configuration. It is safe for concurrent use.
type Set struct {
	clients    []*client
	baseDir    string
	configName string
}

// New connects to nothing yet. configFile is where HAProxy reads haproxy.cfg.
func New(specs []merge.Validator, configFile string) *Set {
	s := &Set{baseDir: path.Dir(configFile), configName: path.Base(configFile)}
	for _, spec := range specs {
		s.clients = append(s.clients, newClient(spec))
	}
	return s
}

// Validate sends each matching file of b to its validators, and returns their
// warnings. The worst answer wins.
func (s *Set) Validate(ctx context.Context, b bundle.Bundle) (warnings []Finding, err error) {
	if len(s.clients) == 0 {
		return nil, nil
	}
	files := append([]bundle.File{{Path: s.configName, Content: b.Config}}, b.Files...)

	var (
		group   errgroup.Group
		replies []*response
	)
	group.SetLimit(maxInFlight)
	for _, c := range s.clients {
		checked, data := c.choose(files)
		for _, f := range checked {
			reply := new(response)
			replies = append(replies, reply)
			group.Go(func() (err error) {
				sent := append([]file{{Path: f.Path, Content: f.Content.String()}}, data...)
				if *reply, err = c.ask(ctx, request{protocolVersion, s.baseDir, sent}); err != nil {
					return fmt.Errorf("validator %s gave no verdict on %s: %w", c.spec.Name, f.Path, err)
				}
				attribute(reply.Errors, c.spec.Name, b, f)
				attribute(reply.Warnings, c.spec.Name, b, f)
				return nil
			})
		}
	}
	err = group.Wait()

	var faults []Finding
	for _, reply := range replies {
		warnings = append(warnings, reply.Warnings...)
		faults = append(faults, reply.Errors...)
	}
	if len(faults) > 0 {
		return warnings, &RefusedError{faults}
	}
	return warnings, err
}

// attribute names the validator, and drops messages that may quote a secret.
func attribute(findings []Finding, validator string, b bundle.Bundle, checked bundle.File) {
	for i := range findings {
		findings[i].Validator = validator
		about, ok := b.File(findings[i].Path)
		if !ok {
			about = checked
		}
		if about.Kind.Sensitive() {
			findings[i].Message = "message withheld, as the file is secret"
		}
	}
}

// choose sorts files into those to check and those to attach. Data wins.
func (c *client) choose(files []bundle.File) (checked []bundle.File, data []file) {
	matches := func(globs []string, name string) bool {
		return slices.ContainsFunc(globs, func(glob string) bool {
			ok, _ := path.Match(glob, name) // a malformed glob fails the config's load
			return ok
		})
	}
	for _, f := range files {
		switch {
		case matches(c.spec.DataFiles, f.Path):
			data = append(data, file{Path: f.Path, Content: f.Content.String(), Kind: "data"})
		case matches(c.spec.Files, f.Path):
			checked = append(checked, f)
		}
	}
	return checked, data
}

// Ping reports the validators whose socket accepts no connection.
func (s *Set) Ping(ctx context.Context) error {
	var errs []error
	for _, c := range s.clients {
		conn, err := c.dial(ctx)
		if err != nil {
			errs = append(errs, fmt.Errorf("validator %s: %w", c.spec.Name, err))
			continue
		}
		_ = conn.Close()
	}
	return errors.Join(errs...)
}

// Close closes the pooled connections, and those in use as they come back.
func (s *Set) Close() {
	for _, c := range s.clients {
		c.close()
	}
}
