package render_test

import (
	"context"
	"fmt"
	"log"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/k8sstore"
	"github.com/platen-ingress/platen/merge"
	"github.com/platen-ingress/platen/templating/render"
)

func Example() {
	spec := &merge.Spec{
		WatchedResources: map[string]merge.Watch{"sites": {}},
		HAProxyConfig:    merge.Template{Template: `use_backend %[req.hdr(host),map({{ pathResolver.GetPath("host.map", "map") }})]`},
		Maps: map[string]merge.Map{"host.map": {
			Template: "{% for site in resources.sites.List() %}{{ site.spec.host }} {{ site.metadata.name }}\n{% end %}",
		}},
	}
	renderer, err := render.New(spec, render.Options{})
	if err != nil {
		log.Fatal(err)
	}
	sites, _ := k8sstore.New(k8sstore.Options{IndexBy: []string{"metadata.name"}})
	shop, _ := k8sstore.NewObject([]byte(`{"metadata": {"name": "shop"}, "spec": {"host": "shop.example.com"}}`))
	out, err := renderer.Render(context.Background(), render.Input{Stores: map[string]k8sstore.Reader{"sites": sites.With(shop)}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(out.Config)
	fmt.Print(out.Files[0].Path, ": ", out.Files[0].Content)
	// Output:
	// use_backend %[req.hdr(host),map(maps/host.map)]
	// maps/host.map: shop.example.com shop
}

func newRenderer(t *testing.T, spec *merge.Spec) *render.Renderer {
	t.Helper()
	r, err := render.New(spec, render.Options{})
	require.NoError(t, err)
	return r
}

func TestOutputsShareOneStateAndRunInOrder(t *testing.T) {
	const turn = `{{ first_seen("a") }} {{ first_seen("b") }}`
	out, err := newRenderer(t, &merge.Spec{
		HAProxyConfig: merge.Template{Template: `{{ first_seen("a") }} {{ fileRegistry.Register("file", "r.txt", "1", false) }}` +
			`{% _, err := fileRegistry.Register("file", "r.txt", "2") %} {{ err }}`},
		Maps:            map[string]merge.Map{"m.map": {Template: turn, Ordered: new(false)}},
		SSLCertificates: map[string]merge.Template{"a.b.pem": {Template: turn}},
		K8sResources:    map[string]merge.K8sResource{"svc": {Template: `{{ "!" | b64decode() }}`}},
	}).Render(t.Context(), render.Input{})
	require.NoError(t, err)
	assert.Equal(t, "true general/r.txt general/r.txt is already registered with other content", out.Config.String())
	var files []string
	for _, f := range out.Files {
		files = append(files, fmt.Sprint(f.Path, " ", f.Kind, " ", f.NoReload, " ", f.Content))
	}
	assert.Equal(t, []string{"general/r.txt file true 1", "maps/m.map map false false true", "ssl/a_b.pem cert false false false"}, files)
	assert.Equal(t, []render.Resource{{Name: "svc"}}, out.Resources)
	require.Len(t, out.Warnings, 1)
	assert.Contains(t, out.Warnings[0].String(), "svc:1:10: b64decode: illegal")
}

func TestLoadReportsEveryFault(t *testing.T) {
	_, err := render.New(&merge.Spec{
		HAProxyConfig: merge.Template{
			Template:       `{{ pathResolver.GetPath("a", "mapp") }}`,
			PostProcessing: []merge.PostProcessor{{Type: "template", Params: map[string]string{"source": "{{ inptu }}"}}},
		},
		Maps:            map[string]merge.Map{"../m": {Template: "x"}},
		SSLCertificates: map[string]merge.Template{"a.b.pem": {Template: "x"}, "a_b.pem": {Template: "x"}},
	}, render.Options{})
	for _, want := range []string{"haproxy.cfg:1:17: ", "haproxy.cfg/postProcessing[0]:1:4: undefined: inptu", `"../m"`, "both written to ssl/a_b.pem"} {
		assert.ErrorContains(t, err, want)
	}
}

func TestSessionPostProcessesLikeAFullRender(t *testing.T) {
	replace := func(pattern, with string) merge.PostProcessor {
		return merge.PostProcessor{Type: "regex_replace", Params: map[string]string{"pattern": pattern, "replace": with}}
	}
	for _, steps := range [][]merge.PostProcessor{
		{replace(`^ +`, "\t"), replace(`^$`, "#")},
		{replace(`^.*$`, "")},
		{replace(`,`, "\n")},
		{{Type: "template", Params: map[string]string{"source": "{{ toUpper(input) }}"}}},
	} {
		r := newRenderer(t, &merge.Spec{HAProxyConfig: merge.Template{Template: "{{ extraContext.text }}", PostProcessing: steps}})
		session, long := r.NewSession(), strings.Repeat("   a,b\n\n", 2000)
		for _, text := range []string{long, long + "  c\n", "x\n" + long, "x\n" + long + "d", long + "e", long, "", "\n", " f\n"} {
			in := render.Input{ExtraContext: map[string]any{"text": text}}
			require.Equal(t, flatten(r.Render(t.Context(), in)), flatten(session.Render(t.Context(), in)), "%v", steps)
		}
	}
}

type bodies map[string]string

func (b bodies) Fetch(_ context.Context, url string, _, _ map[string]any) (string, error) {
	return b[url], nil
}
func (b bodies) Pending(url string) bool { return b[url] == "" }

func TestSessionTracksTheOutsideWorldByKey(t *testing.T) {
	r := newRenderer(t, &merge.Spec{
		HAProxyConfig: merge.Template{Template: `{{ render_glob "*" }}`},
		TemplateSnippets: map[string]merge.Snippet{
			"config": {Template: `{% if !isNil(currentConfig) %}{{ currentConfig.ServerIndex["web"]["a"].Address }}{% end %}|`},
			"file":   {Template: `{{ currentFiles["a.map"] }}|`},
			"http":   {Template: `{{ http.Fetch("http://a.test/") }}`},
		},
	})
	session := r.NewSession()
	step := func(in render.Input, want string, ran ...string) {
		t.Helper()
		out, err := session.Render(t.Context(), in)
		require.NoError(t, err)
		assert.Equal(t, want, out.Config.String())
		var got []string
		for _, rerun := range out.Profile.Ran {
			got = append(got, rerun.Region)
		}
		assert.ElementsMatch(t, ran, got)
	}
	file := func(name, content string) bundle.File {
		return bundle.File{Path: "maps/" + name, Kind: bundle.Map, Content: bundle.NewText(content)}
	}
	in := render.Input{HTTP: bodies{}}
	step(in, "||", "haproxy.cfg", "config", "file", "http")
	in.CurrentConfig = bundle.ServerIndex{"web": {"a": {Address: "10.0.0.1"}}}
	step(in, "10.0.0.1||", "config")
	in.CurrentConfig = bundle.ServerIndex{"web": {"a": {Address: "10.0.0.1"}}, "other": {}}
	in.CurrentFiles, in.HTTP = []bundle.File{file("b.map", "2")}, bodies{"http://b.test/": "2"}
	step(in, "10.0.0.1||")
	in.CurrentFiles, in.HTTP = []bundle.File{file("a.map", "1")}, bodies{"http://a.test/": "body"}
	step(in, "10.0.0.1|1|body", "file", "http")
}
