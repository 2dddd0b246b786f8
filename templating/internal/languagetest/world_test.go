package languagetest

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/capabilities"
	"github.com/platen-ingress/platen/k8sstore"
	"github.com/platen-ingress/platen/k8sstore/schema"
	"github.com/platen-ingress/platen/merge"
	"github.com/platen-ingress/platen/templating"
	"github.com/platen-ingress/platen/templating/render"
)

//go:embed testdata/objects.yaml
var objectsYAML []byte

var (
	byName  = []string{"metadata.namespace", "metadata.name"}
	watches = map[string]merge.Watch{
		"ingresses": {APIVersion: "networking.k8s.io/v1", Resources: "ingresses", IndexBy: byName},
		"services":  {APIVersion: "v1", Resources: "services", IndexBy: byName},
		"secrets":   {APIVersion: "v1", Resources: "secrets", IndexBy: byName},
		"gateways":  {APIVersion: "gateway.networking.k8s.io/v1", Resources: "gateways", IndexBy: byName},
		"routes":    {APIVersion: "gateway.networking.k8s.io/v1", Resources: "httproutes", IndexBy: byName},
		"pods":      {APIVersion: "v1", Resources: "pods", IndexBy: byName},
		"endpoints": {
			APIVersion: "discovery.k8s.io/v1", Resources: "endpointslices",
			IndexBy: []string{"metadata.namespace", `metadata.labels.kubernetes\.io/service-name`},
		},
	}
	commonSnippets = map[string]string{
		"backend-a": "backend a\n",
		"backend-b": "backend b\n",
		"lines":     "one\ntwo\n\nthree",
		"util":      `{% macro Name(ns, name string) %}{{ ns }}_{{ name }}{% end %}`,
	}
	embedded = sync.OnceValue(schema.Embedded)
	clock    = time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
)

// A style is whether the watches have schemas.
type style string

const (
	typed   style = "typed"
	untyped style = "untyped"
)

func newSpec(main string, snippets ...map[string]string) *merge.Spec {
	spec := &merge.Spec{
		WatchedResources: watches,
		HAProxyConfig:    merge.Template{Template: main},
		TemplateSnippets: map[string]merge.Snippet{},
		TemplatingSettings: merge.TemplatingSettings{ExtraContext: map[string]any{
			"haproxyVersion": "3.2", "targetStore": "ingresses", "limits": map[string]any{"conn": 100},
			"renderMode": "forged", "admissionSubject": "forged", "currentFiles": "forged",
		}},
	}
	for _, group := range append([]map[string]string{commonSnippets}, snippets...) {
		for name, text := range group {
			spec.TemplateSnippets[name] = merge.Snippet{Template: text}
		}
	}
	return spec.WithDefaults()
}

// podSchema is the little of a Pod that the tests read. Making types is most of what a row costs.
var podSchema = &schema.Schema{Type: "object", Properties: map[string]*schema.Schema{
	"status": {Type: "object", Properties: map[string]*schema.Schema{"podIP": {Type: "string"}}},
}}

// compile loads a spec. In the typed style, every watch that its templates name has a schema.
func (s style) compile(spec *merge.Spec) (*render.Renderer, error) {
	schemas := map[string]*schema.Schema{}
	text := fmt.Sprint(spec.HAProxyConfig, spec.TemplateSnippets)
	for alias, watch := range watches {
		switch named := strings.Contains(text, alias) || strings.Contains(text, "resource("); {
		case s == untyped || !named:
		case alias == "pods":
			schemas[alias] = podSchema
		default:
			schemas[alias] = embedded().ByPlural(watch.APIVersion, watch.Resources).Schema()
		}
	}
	return render.New(spec, render.Options{Schemas: schemas})
}

func newObject(tb testing.TB, alias string, fields map[string]any) *k8sstore.Object {
	tb.Helper()
	watch := watches[alias]
	whole := map[string]any{"apiVersion": watch.APIVersion, "kind": embedded().ByPlural(watch.APIVersion, watch.Resources).Kind}
	maps.Copy(whole, fields)
	data, err := json.Marshal(whole)
	require.NoError(tb, err)
	object, err := k8sstore.NewObject(data)
	require.NoError(tb, err)
	return object
}

var fixtures = sync.OnceValues(func() (all map[string][]map[string]any, err error) {
	return all, yaml.Unmarshal(objectsYAML, &all)
})

func newInput(tb testing.TB) render.Input {
	tb.Helper()
	all, err := fixtures()
	require.NoError(tb, err)
	stores := map[string]k8sstore.Reader{}
	for alias, watch := range watches {
		store, err := k8sstore.New(k8sstore.Options{IndexBy: watch.IndexBy})
		require.NoError(tb, err)
		for _, fields := range all[alias] {
			store = store.With(newObject(tb, alias, fields))
		}
		stores[alias] = store
	}
	version, err := capabilities.Parse("3.2")
	require.NoError(tb, err)
	return render.Input{
		Stores:        stores,
		HAProxyPods:   stores["pods"],
		Capabilities:  capabilities.For(version),
		CurrentConfig: bundle.ServerIndex{"web": {"s1": {Address: "192.0.2.1", Port: new(8080)}, "s2": {Address: "192.0.2.2"}}},
		CurrentFiles: []bundle.File{
			{Path: "maps/host.map", Kind: bundle.Map, Content: bundle.NewText("shop.example web")},
			{Path: "secrets/ticket", Kind: bundle.Secret, Content: bundle.NewText("key")},
		},
		HTTP: web{},
		Now:  clock,
	}
}

// web answers http.Fetch from memory.
type web struct{}

func (web) Fetch(_ context.Context, url string, _, _ map[string]any) (string, error) {
	if strings.HasSuffix(url, "/blocked.txt") {
		return "192.0.2.9", nil
	}
	return "", errors.New("status 404")
}

func (web) Pending(url string) bool { return !strings.HasSuffix(url, "/blocked.txt") }

// A row is a template and what must come of it.
type row struct {
	template, want string
	// err is part of the error, if there must be one.
	err      string
	only     style // empty: both
	snippets map[string]string
	input    func(*render.Input)
	check    func(*testing.T, *render.Output)
}

// run renders r in each style: in full, and twice in a session, where the second is a replay.
func (r row) run(t *testing.T) {
	t.Helper()
	for _, s := range []style{typed, untyped} {
		if r.only != "" && r.only != s {
			continue
		}
		renderer, err := s.compile(newSpec(pruned(r.template), r.snippets))
		if err != nil {
			r.judge(t, s, nil, err)
			continue
		}
		in := newInput(t)
		if r.input != nil {
			r.input(&in)
		}
		session := renderer.NewSession()
		for _, renderWith := range []func(context.Context, render.Input) (*render.Output, error){renderer.Render, session.Render, session.Render} {
			out, err := renderWith(t.Context(), in)
			if !r.judge(t, s, out, err) {
				break
			}
		}
	}
}

func (r row) judge(t *testing.T, s style, out *render.Output, err error) bool {
	t.Helper()
	switch {
	case err != nil && (r.err == "" || !strings.Contains(templating.Describe(err), r.err)):
		t.Errorf("%s: %s\n\tfailed: %.300s\n\twant %q%s", s, r.template, err, r.want, r.err)
	case err != nil:
		return assert.Regexp(t, `^\S+:\d+:\d+: `, err.Error(), "every fault has a position: %s", r.template)
	case r.err != "":
		t.Errorf("%s: %s\n\tgave %.200q, want an error with %q", s, r.template, out.Config.String(), r.err)
	case out.Config.String() != r.want:
		t.Errorf("%s: %s\n\tgave %.500q\n\twant %.500q", s, r.template, out.Config.String(), r.want)
	default:
		if r.check != nil {
			r.check(t, out)
		}
		return true
	}
	return false
}

func runRows(t *testing.T, groups map[string][]row) {
	t.Helper()
	for name, rows := range groups {
		t.Run(name, func(t *testing.T) {
			for _, r := range rows {
				r.run(t)
			}
		})
	}
}

func ok(template, want string) row   { return row{template: template, want: want} }
func fails(template, err string) row { return row{template: template, err: err} }
func (r row) typedOnly() row         { r.only = typed; return r }
func (r row) untypedOnly() row       { r.only = untyped; return r }
func (r row) with(pairs ...string) row {
	r.snippets = map[string]string{}
	for i := 0; i < len(pairs); i += 2 {
		r.snippets[pairs[i]] = pairs[i+1]
	}
	return r
}
