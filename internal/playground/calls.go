package playground

import (
	"context"
	"errors"
	"slices"

	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/internal/explain"
	"github.com/platen-ingress/platen/internal/testreport"
	"github.com/platen-ingress/platen/merge"
	"github.com/platen-ingress/platen/templating/suite"
)

var errNoHAProxy = errors.New("this needs HAProxy: install it, or name it with --haproxy")

type output struct {
	Name   string `json:"name"`
	Text   string `json:"text"`
	Secret bool   `json:"secret"`
	// Own has the numbers of the lines that the user's templates printed, among a library's.
	Own []int `json:"own"`
}

type rendered struct {
	// Outputs is nil if the files do not render.
	Outputs  []output  `json:"outputs"`
	Problems []problem `json:"problems"`
}

func (s *server) render(ctx context.Context, c call) (any, error) {
	b := s.build(ctx, c.Files)
	r := rendered{Problems: append([]problem{}, b.problems("error", b.err)...)}
	if b.err != nil {
		return r, nil
	}
	for _, warning := range slices.Concat(b.inputs.Warnings, b.inputs.WarnOfUnused(b.renderer.UnusedSnippets())) {
		r.Problems = append(r.Problems, b.problems("warning", warning)...)
	}
	for _, w := range b.explainer.Output.Warnings {
		r.Problems = append(r.Problems, problem{"warning", b.explainer.Mask(w.Message), b.placeOf(w.Position)})
	}
	for _, e := range b.explainer.Output.Events {
		at := b.placeOfObject(explain.Object{Kind: e.Kind, Namespace: e.Namespace, Name: e.Name})
		r.Problems = append(r.Problems, problem{"warning", b.explainer.Mask(e.Reason + ": " + e.Message), at})
	}
	isOwn := map[string]bool{}
	for _, f := range b.explainer.Files {
		o := output{Name: f.Name, Text: f.Text(), Secret: f.Secret, Own: []int{}}
		for i, origin := range b.explainer.Origins(f) {
			name := origin.Position.Template
			if _, known := isOwn[name]; !known {
				_, file, _ := b.inputs.Definition(name)
				isOwn[name] = file != "" && len(b.inputs.Bundled) > 0
			}
			if isOwn[name] {
				o.Own = append(o.Own, i+1)
			}
		}
		r.Outputs = append(r.Outputs, o)
	}
	return r, nil
}

// runnable returns the build of c's files, if HAProxy can be asked about it.
func (s *server) runnable(ctx context.Context, c call) (*build, error) {
	if s.HAProxy == nil {
		return nil, errNoHAProxy
	}
	b := s.build(ctx, c.Files)
	if b.err != nil {
		return nil, errNotRendered
	}
	return b, nil
}

type verdict struct {
	Version string `json:"version"`
	// Refusal is nil if HAProxy accepts the output. Output and Line say what it objects to.
	Refusal *problem `json:"refusal"`
	Output  string   `json:"output,omitempty"`
	Line    int      `json:"line,omitempty"`
}

func (s *server) check(ctx context.Context, c call) (any, error) {
	b, err := s.runnable(ctx, c)
	if err != nil {
		return nil, err
	}
	v := verdict{Version: s.HAProxy.Version().Series()}
	err = s.HAProxy.Check(ctx, b.explainer.Output.Bundle)
	refused, ok := errors.AsType[*dataplane.ValidationError](err)
	if !ok {
		return v, err
	}
	v.Refusal = &problem{Severity: "error", Message: "haproxy -c: " + b.explainer.Mask(refused.Message)}
	if l, err := b.explainer.Line(refused.File, refused.Line); err == nil {
		v.Output, v.Line, v.Refusal.At = l.File, l.Number, b.placeOf(l.Source.Position)
	}
	return v, nil
}

type tested struct {
	*testreport.Report
	// Places says where each test is written.
	Places map[string]place `json:"places"`
}

// test runs the user's own tests. Those of the bundled libraries would slow every edit.
func (s *server) test(ctx context.Context, c call) (any, error) {
	b, err := s.runnable(ctx, c)
	if err != nil {
		return nil, err
	}
	names := slices.DeleteFunc(b.inputs.Tests(false), func(name string) bool { return b.inputs.StrippedTests[name] != "" })
	report := new(suite.Report)
	if len(names) > 0 {
		if report, err = suite.Run(ctx, b.renderer, b.inputs.Spec, suite.Options{HAProxy: s.HAProxy, Tests: names, Resources: b.inputs.Resources}); err != nil {
			return nil, err
		}
	}
	t := tested{testreport.New(report, nil, false), map[string]place{}}
	origins := []merge.Origin{b.inputs.Config.Origin}
	for _, library := range b.inputs.Libraries {
		origins = append(origins, library.Origin)
	}
	for _, name := range names {
		for _, origin := range origins {
			if line := origin.Lines["spec.validationTests."+name]; line > 0 {
				t.Places[name] = place{Label: name, File: origin.File, Line: line}
			}
		}
	}
	return t, nil
}

type explained struct {
	Text string `json:"text"`
	// Sources has what printed the line, and then its callers.
	Sources []place `json:"sources"`
	Objects []place `json:"objects"`
	// Templates has the text of the bundled templates among Sources.
	Templates map[string]string `json:"templates"`
}

func (s *server) line(ctx context.Context, c call) (any, error) {
	b := s.build(ctx, c.Files)
	if b.err != nil {
		return nil, errNotRendered
	}
	l, err := b.explainer.Line(c.Output, c.Line)
	if err != nil {
		return nil, err
	}
	e := explained{Text: l.Text, Objects: []place{}, Templates: map[string]string{}}
	for _, source := range append([]explain.Source{l.Source}, l.Chain...) {
		at := b.placeOf(source.Position)
		if e.Sources = append(e.Sources, at); at.Template != "" {
			e.Templates[at.Template] = b.explainer.Template(at.Template)
		}
	}
	for _, o := range l.Objects {
		e.Objects = append(e.Objects, b.placeOfObject(o))
	}
	return e, nil
}

func (s *server) request(ctx context.Context, c call) (any, error) {
	b, err := s.runnable(ctx, c)
	if err != nil {
		return nil, err
	}
	journey, err := b.explainer.Request(ctx, s.HAProxy, merge.HTTPRequest{URL: c.URL})
	if err != nil {
		return nil, errors.New(b.explainer.Mask(err.Error()))
	}
	return journey, nil
}
