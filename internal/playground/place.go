package playground

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/platen-ingress/platen/internal/document"
	"github.com/platen-ingress/platen/internal/explain"
	"github.com/platen-ingress/platen/internal/redact"
	"github.com/platen-ingress/platen/templating"
)

// A place is where the page can jump to: a line of one of its files or, if File is
// empty, of a bundled template. With neither there is only the label.
type place struct {
	Label    string `json:"label"`
	File     string `json:"file,omitempty"`
	Template string `json:"template,omitempty"`
	Line     int    `json:"line,omitempty"`
	Column   int    `json:"column,omitempty"`
}

// literalBlock matches the line before a YAML text whose lines stand as they are.
var literalBlock = regexp.MustCompile(`:\s+(&\S+\s+)?\|[-+]?\s*(#.*)?$`)

func (b *build) placeOf(p templating.Position) place {
	at := place{Label: p.String()}
	library, file, keyLine := b.inputs.Definition(p.Template)
	if b.inputs.Bundled[library] {
		at.Template, at.Line, at.Column = p.Template, p.Line, p.Column
		return at
	}
	i := slices.IndexFunc(b.files, func(f File) bool { return f.Name == file })
	if i < 0 || keyLine == 0 {
		return at
	}
	at.File, at.Line = file, keyLine
	lines := strings.Split(b.files[i].Text, "\n")
	if keyLine <= len(lines) && literalBlock.MatchString(lines[keyLine-1]) {
		body := lines[keyLine:]
		if first := slices.IndexFunc(body, func(l string) bool { return strings.TrimSpace(l) != "" }); first >= 0 {
			at.Line, at.Column = keyLine+p.Line, p.Column+len(body[first])-len(strings.TrimLeft(body[first], " "))
		}
	}
	at.Label = fmt.Sprintf("%s:%d", file, at.Line)
	return at
}

// placeOfObject finds the last definition of o, which is the one that counts.
func (b *build) placeOfObject(o explain.Object) place {
	at := place{Label: o.String()}
	for _, f := range b.parsed {
		for _, m := range f.Manifests {
			if m.Kind == o.Kind && m.Object.Name() == o.Name && (o.Namespace == "" || cmp.Or(m.Object.Namespace(), "default") == o.Namespace) {
				if f.Path >= at.File {
					at.File, at.Line = f.Path, m.Line()
				}
			}
		}
	}
	return at
}

// A problem is an error or a warning, at the best place known.
type problem struct {
	Severity string `json:"severity"`
	Message  string `json:"message"`
	At       place  `json:"at"`
}

// problems takes err apart into the faults that it joins.
func (b *build) problems(severity string, err error) (list []problem) {
	if err == nil {
		return nil
	}
	if joined, ok := err.(interface{ Unwrap() []error }); ok && strings.Contains(err.Error(), "\n") {
		for _, part := range joined.Unwrap() {
			list = append(list, b.problems(severity, part)...)
		}
		return list
	}
	p := problem{Severity: severity, Message: err.Error()}
	if fault := faultIn(err); fault != nil {
		p.Message, p.At = strings.TrimSpace(fault.Message+"\n"+fault.Hint), b.ownPlace(fault.Position, fault.Chain)
	} else if e, ok := errors.AsType[*document.Error](err); ok && e.Line > 0 {
		p.At = place{Label: fmt.Sprintf("%s:%d", e.File, e.Line), File: e.File, Line: e.Line}
		p.Message = strings.TrimPrefix(p.Message, p.At.Label+": ")
	}
	p.Message = redact.Config(p.Message)
	return []problem{p}
}

// ownPlace prefers the innermost position that the user can edit.
func (b *build) ownPlace(p templating.Position, chain []templating.Position) place {
	for _, position := range append([]templating.Position{p}, chain...) {
		if at := b.placeOf(position); at.File != "" {
			return at
		}
	}
	return b.placeOf(p)
}

func faultIn(err error) *templating.Fault {
	if e, ok := errors.AsType[*templating.CompileError](err); ok {
		return &e.Fault
	}
	if e, ok := errors.AsType[*templating.RenderError](err); ok {
		return &e.Fault
	}
	if e, ok := errors.AsType[*templating.TimeoutError](err); ok {
		return &e.Fault
	}
	return nil
}
