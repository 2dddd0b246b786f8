package pipeline

import (
	"maps"
	"slices"
	"time"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/internal/explain"
	"github.com/platen-ingress/platen/merge"
)

// Vars returns the pipeline's debug variables. They hold no content of a
// sensitive file; package debug masks the rest.
func (p *Pipeline) Vars() map[string]func() any {
	s := p.state.Load()
	return map[string]func() any{
		"config":          func() any { return shownSpec(p.cfg.Spec) },
		"rendered":        func() any { return shownConfig(s.current) },
		"validated":       func() any { return shownConfig(s.verified) },
		"auxfiles":        func() any { return shownFiles(s.current) },
		"resources":       func() any { return s.observed.counts() },
		"inputRejections": func() any { return p.rejections(s.held) },
		"renderProfile":   func() any { return s.profile },
		"pipeline":        func() any { return s.progress() },
		"errors":          func() any { return s.errors() },
	}
}

// Subject returns what the render in force was made from, or nil if there is none.
func (p *Pipeline) Subject() *explain.Subject {
	r := p.state.Load().current
	if r == nil {
		return nil
	}
	return &explain.Subject{Renderer: p.cfg.Renderer, Spec: p.cfg.Spec, Input: r.input}
}

// shownSpec leaves out the places where keys are written out: certificates, and
// the fixtures of tests.
func shownSpec(spec *merge.Spec) any {
	shown := *spec
	shown.SSLCertificates, shown.ValidationTests = nil, nil
	return struct {
		*merge.Spec
		Certificates []string `json:"sslCertificates,omitempty"`
		Tests        []string `json:"validationTests,omitempty"`
	}{&shown, slices.Sorted(maps.Keys(spec.SSLCertificates)), slices.Sorted(maps.Keys(spec.ValidationTests))}
}

func shownConfig(r *revision) any {
	if r == nil {
		return nil
	}
	return struct {
		Config    string    `json:"config"`
		Size      int       `json:"size"`
		Timestamp time.Time `json:"timestamp"`
		Warnings  []string  `json:"warnings,omitempty"`
	}{r.output.Config.String(), r.output.Config.Len(), r.input.Now, r.warningTexts()}
}

type shownFile struct {
	Path    string      `json:"path"`
	Kind    bundle.Kind `json:"kind"`
	Size    int         `json:"size"`
	Content string      `json:"content,omitempty"`
}

func shownFiles(r *revision) []shownFile {
	files := []shownFile{}
	if r == nil {
		return files
	}
	for _, f := range r.output.Files {
		shown := shownFile{Path: f.Path, Kind: f.Kind, Size: f.Content.Len()}
		if !f.Kind.Sensitive() {
			shown.Content = f.Content.String()
		}
		files = append(files, shown)
	}
	return files
}

type progress struct {
	LastTrigger struct {
		Reason        string    `json:"reason"`
		CorrelationID uint64    `json:"correlation_id"`
		Timestamp     time.Time `json:"timestamp"`
	} `json:"last_trigger"`
	Rendering  step `json:"rendering"`
	Validation step `json:"validation"`
	Deployment struct {
		step
		Pods []podProgress `json:"pods,omitempty"`
	} `json:"deployment"`
}

type step struct {
	Status string `json:"status"`
	Error  string `json:"error,omitempty"`
}

type podProgress struct {
	Name      string         `json:"name"`
	Converged bool           `json:"converged"`
	Mode      dataplane.Mode `json:"mode,omitempty"`
	Reasons   []string       `json:"reasons,omitempty"`
	Error     string         `json:"error,omitempty"`
}

func (s *state) progress() (p progress) {
	p.Rendering.Status, p.Validation.Status, p.Deployment.Status = "pending", "pending", "not leading"
	if r := s.current; r != nil {
		p.LastTrigger.Reason, p.LastTrigger.CorrelationID, p.LastTrigger.Timestamp = r.cause.Trigger, r.cause.ID, r.cause.Since
		p.Rendering.Status = "succeeded"
	}
	if s.failure != nil {
		p.Rendering = step{"failed", s.failure.Error()}
	}
	if s.verdict.Message != "" {
		p.Validation = step{"failed", s.verdict.Message}
	} else if s.current != nil && !s.busy {
		p.Validation.Status = "succeeded"
	}
	if s.fleet == nil {
		return p
	}
	p.Deployment.Status = "succeeded"
	for _, pod := range s.fleet.Status() {
		shown := podProgress{Name: pod.Name, Converged: pod.Converged, Mode: pod.Result.Mode, Reasons: pod.Result.Reasons}
		if pod.Err != nil {
			shown.Error = pod.Err.Error()
			p.Deployment.step = step{"failed", shown.Error}
		} else if !pod.Converged && p.Deployment.Error == "" {
			p.Deployment.Status = "pending"
		}
		p.Deployment.Pods = append(p.Deployment.Pods, shown)
	}
	return p
}

func (s *state) errors() map[string]string {
	p := s.progress()
	failures := map[string]string{"rendering": p.Rendering.Error, "validation": p.Validation.Error, "deployment": p.Deployment.Error}
	maps.DeleteFunc(failures, func(_, message string) bool { return message == "" })
	return failures
}
