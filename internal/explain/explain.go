// Package explain answers why: where a rendered line came from, which lines an
// object led to, and what becomes of a request. No answer holds a secret.
package explain

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/platen-ingress/platen/internal/redact"
	"github.com/platen-ingress/platen/internal/shown"
	"github.com/platen-ingress/platen/internal/spelling"
	"github.com/platen-ingress/platen/merge"
	"github.com/platen-ingress/platen/templating"
	"github.com/platen-ingress/platen/templating/render"
)

// A Subject is a render to explain.
type Subject struct {
	// Renderer was made from Spec.
	Renderer *render.Renderer
	Spec     *merge.Spec
	Input    render.Input
	// Definition, if set, says where a template is written.
	Definition func(template string) (library, file string, line int)
}

// An Explainer holds one traced render. It is safe for concurrent use.
type Explainer struct {
	Subject
	Output *render.Output
	Files  []shown.File

	trace   *render.Trace
	secrets *shown.Secrets

	mu sync.Mutex
	// The masked lines of outputs and of templates, by name, as far as they were needed.
	printed, written map[string][]string
}

// New renders s in full, with a trace.
func New(ctx context.Context, s Subject) (*Explainer, error) {
	secrets, observed := new(shown.Secrets), s.Input
	observed.Stores = secrets.Observe(s.Spec, s.Input.Stores)
	out, trace, err := s.Renderer.Trace(ctx, observed)
	if err != nil {
		return nil, secrets.MaskError(err)
	}
	return &Explainer{
		Subject: s, Output: out, Files: shown.Files(out, secrets), trace: trace, secrets: secrets,
		printed: map[string][]string{}, written: map[string][]string{},
	}, nil
}

// Mask hides, in a message about the render, the Secrets that it read.
func (e *Explainer) Mask(text string) string { return e.secrets.Mask(text) }

// A Line is a line of output, and why it is there.
type Line struct {
	File   string `json:"file"`
	Number int    `json:"line"`
	Text   string `json:"text"`
	// Source printed it, and Chain holds the renders and calls that led there, innermost first.
	Source Source   `json:"source"`
	Chain  []Source `json:"chain"`
	// Objects are those that the loops and calls around it had looked at.
	Objects []Object `json:"objects"`
}

// A Source is a place in a template.
type Source struct {
	templating.Position
	Text string `json:"text"`
	// Library, File and FileLine say where the template is written, as far as that is known.
	Library  string `json:"library,omitempty"`
	File     string `json:"file,omitempty"`
	FileLine int    `json:"fileLine,omitempty"`
}

// An Object names a watched object.
type Object struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// String returns KIND/NAMESPACE/NAME, or KIND/NAME if there is no namespace.
func (o Object) String() string { return path.Join(o.Kind, o.Namespace, o.Name) }

func objectOf(o templating.Object) Object {
	kind := gjson.Get(o.JSON(), "kind").Str
	if kind == "" {
		kind = o.Store
	}
	return Object{kind, o.Namespace(), o.Name()}
}

// Line explains a line of the named output. The last element of a path will do
// as its name, and "" means haproxy.cfg.
func (e *Explainer) Line(name string, number int) (*Line, error) {
	f, err := e.file(name)
	if err != nil {
		return nil, err
	}
	if count := len(e.Origins(f)); count == 0 {
		return nil, fmt.Errorf("%s is empty", f.Name)
	} else if number < 1 || number > count {
		return nil, fmt.Errorf("%s has no line %d; its last is %d", f.Name, number, count)
	}
	return e.line(f, number), nil
}

// Origins has the origin of each line of f.
func (e *Explainer) Origins(f shown.File) []templating.Origin { return e.trace.Lines[f.TraceKey] }

func (e *Explainer) file(name string) (shown.File, error) {
	if name == "" {
		return e.Files[0], nil
	}
	var names, short []string
	var match shown.File
	for _, f := range e.Files {
		if f.Name == name {
			return f, nil
		}
		if names = append(names, f.Name, path.Base(f.Name)); path.Base(f.Name) == name {
			match, short = f, append(short, f.Name)
		}
	}
	switch len(short) {
	case 0:
		return match, fmt.Errorf("there is no output %q%s", name, spelling.Hint(name, slices.Values(names)))
	case 1:
		return match, nil
	}
	return match, fmt.Errorf("%q may mean %s", name, strings.Join(short, " or "))
}

func (e *Explainer) line(f shown.File, number int) *Line {
	origin := e.Origins(f)[number-1]
	l := &Line{File: f.Name, Number: number, Text: redact.Mask, Chain: []Source{}, Objects: []Object{}}
	l.Source = e.source(origin.Position, f.Secret)
	if !f.Secret {
		l.Text = e.lineOf(e.printed, f.Name, f.Text, number)
	}
	for _, p := range origin.Chain {
		l.Chain = append(l.Chain, e.source(p, f.Secret))
	}
	for _, o := range origin.Objects {
		if object := objectOf(o); !slices.Contains(l.Objects, object) {
			l.Objects = append(l.Objects, object)
		}
	}
	return l
}

// source leaves the text out for a secret output, whose template may spell the secret out.
func (e *Explainer) source(p templating.Position, secret bool) Source {
	s := Source{Position: p}
	if !secret {
		s.Text = e.lineOf(e.written, p.Template, func() string { return e.Template(p.Template) }, p.Line)
	}
	if e.Definition != nil {
		s.Library, s.File, s.FileLine = e.Definition(p.Template)
	}
	return s
}

// Template returns the masked text of a template, or "" for that of a certificate.
func (e *Explainer) Template(name string) string {
	if name == render.ConfigName {
		return redact.Config(e.Spec.HAProxyConfig.Template)
	}
	return redact.Config(cmp.Or(e.Spec.TemplateSnippets[name].Template, e.Spec.Maps[name].Template,
		e.Spec.Files[name].Template, e.Spec.K8sResources[name].Template))
}

func (e *Explainer) lineOf(cache map[string][]string, name string, text func() string, number int) string {
	e.mu.Lock()
	defer e.mu.Unlock()
	if cache[name] == nil {
		cache[name] = strings.Split(text(), "\n")
	}
	if number < 1 || number > len(cache[name]) {
		return ""
	}
	return strings.TrimSuffix(cache[name][number-1], "\r")
}
