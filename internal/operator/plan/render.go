package plan

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"

	"github.com/tidwall/gjson"

	"github.com/platen-ingress/platen/internal/document"
	"github.com/platen-ingress/platen/internal/kube"
	"github.com/platen-ingress/platen/internal/operator/api"
	"github.com/platen-ingress/platen/templating/gotemplate"
)

const valuesName = "valuesTemplate"

// Charts fetches and renders Helm charts.
type Charts interface {
	// Pull returns a chart's archive. Secret is the data of the repository's Secret, or nil.
	Pull(ctx context.Context, repository api.Repository, secret map[string]string) ([]byte, error)
	// Render returns the chart's CRDs and manifests, less hooks, as multi-document YAML.
	Render(ctx context.Context, release Release) (string, error)
}

// A Release is all that a chart is rendered from.
type Release struct {
	Archive         []byte
	Name, Namespace string
	HelmVersion     string // v3 or v4
	Values          map[string]any
	Capabilities    Capabilities
}

// Capabilities describe a cluster to a chart. The zero value gives Helm's defaults.
type Capabilities struct {
	KubeVersion string
	APIVersions []string // as "apps/v1" and "apps/v1/Deployment"
}

// A Renderer runs either engine.
type Renderer struct {
	Charts Charts
	// Own reads with the operator's account: the Secrets of repositories.
	Own Source
	// Capabilities may be nil.
	Capabilities func(context.Context) (Capabilities, error)
}

// Render returns the manifests of a job. They have no default namespace yet.
func (r Renderer) Render(ctx context.Context, j Job, p *Parameters) ([]gotemplate.Manifest, *Fault) {
	fault := func(message string) *Fault { return &Fault{api.Rendered, api.TemplateExecutionFailed, message} }
	if err := checkSpec(&j.Template.Spec); err != nil {
		return nil, fault("the Template is invalid: " + err.Error())
	}
	var manifests []gotemplate.Manifest
	var err error
	if j.Template.Spec.Helm == nil {
		manifests, err = renderInline(ctx, j.Template.Spec.GoTemplate, j.data(p))
	} else {
		var archive []byte
		if archive, err = r.pull(ctx, j.Template); err != nil {
			return nil, fault(err.Error()) // no parameter has a part in it
		}
		manifests, err = r.renderChart(ctx, j.Template.Spec.Helm, archive, j.data(p))
	}
	if err == nil {
		return manifests, nil
	}
	message := p.Secrets.Explain(err)
	if _, inline := errors.AsType[*gotemplate.Error](err); !inline && p.Secrets.Used() {
		message = "the chart: " + message
		if place := chartPosition.FindStringSubmatch(err.Error()); place != nil {
			message = p.Secrets.Redact(place[1]) + ": " + p.Secrets.Explain(err)
		}
	}
	return nil, fault(message)
}

// chartPosition finds the file and line at the start of one of Helm's messages.
var chartPosition = regexp.MustCompile(`^(?:[a-z ]+ \()?([\w./-]+/templates/[\w./-]+:\d+)`)

func execute(ctx context.Context, name, source string, data gotemplate.Data) (string, error) {
	t, err := gotemplate.Parse(name, source)
	if err != nil {
		return "", err
	}
	return t.Execute(ctx, data)
}

func renderInline(ctx context.Context, source string, data gotemplate.Data) ([]gotemplate.Manifest, error) {
	const name = "gotemplate"
	text, err := execute(ctx, name, source, data)
	if err != nil {
		return nil, err
	}
	return gotemplate.Split(name, text)
}

func (r Renderer) pull(ctx context.Context, t *api.Template) ([]byte, error) {
	repository := t.Spec.Helm.Chart.Repository
	var data map[string]string
	if repository.Auth != nil {
		secret, err := r.Own.Get(ctx, kube.Secrets.Ref(t.Namespace, repository.Auth.SecretRef.Name))
		if err != nil {
			return nil, fmt.Errorf("read the repository's credentials: %w", err)
		}
		data = map[string]string{}
		for key, value := range gjson.GetBytes(secret, "data").Map() {
			plain, _ := base64.StdEncoding.DecodeString(value.Str) // the API server has checked it
			data[key] = string(plain)
		}
	}
	archive, err := r.Charts.Pull(ctx, repository, data)
	if err != nil {
		return nil, fmt.Errorf("pull %s %s from %s: %w", repository.Name, repository.Version, repository.URL, err)
	}
	return archive, nil
}

func (r Renderer) renderChart(ctx context.Context, helm *api.Helm, archive []byte, data gotemplate.Data) ([]gotemplate.Manifest, error) {
	text, err := execute(ctx, valuesName, helm.ValuesTemplate, data)
	if err != nil {
		return nil, err
	}
	node, err := document.ParseOne(valuesName+" output", []byte(text))
	if err != nil {
		return nil, err
	}
	if node.Kind != document.Map && node.Kind != document.Null {
		return nil, fmt.Errorf("%s must print a YAML map, not %s", valuesName, node.Kind)
	}
	release := Release{
		Archive: archive, Name: cmp.Or(helm.ReleaseName, data.Instance.Name), Namespace: data.Instance.Namespace,
		HelmVersion: cmp.Or(helm.Version, "v3"),
	}
	if len(release.Name) > maxReleaseName {
		return nil, fmt.Errorf("the instance's name is the release's, which may have at most %d characters", maxReleaseName)
	}
	release.Values, _ = node.Value().(map[string]any)
	if r.Capabilities != nil {
		if release.Capabilities, err = r.Capabilities(ctx); err != nil {
			return nil, err
		}
	}
	if text, err = r.Charts.Render(ctx, release); err != nil {
		return nil, err
	}
	return gotemplate.Split("chart", text)
}
