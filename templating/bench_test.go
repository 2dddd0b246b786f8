package templating_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"testing"
	"text/template"

	"github.com/open2b/scriggo"
	"github.com/open2b/scriggo/native"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/k8sstore"
	"github.com/platen-ingress/platen/templating"
	"github.com/platen-ingress/platen/templating/funcs"
)

// widget is widgetSchema as a Go type, for the engines that have no schemas.
type widget struct {
	Metadata struct {
		Namespace string `json:"namespace"`
		Name      string `json:"name"`
	} `json:"metadata"`
	Spec struct {
		Type    string `json:"type"`
		Weight  int    `json:"weight"`
		Enabled bool   `json:"enabled"`
		Ports   []struct {
			Name string `json:"name"`
			Port int    `json:"port"`
		} `json:"ports"`
	} `json:"spec"`
}

// Platen and Scriggo run the same source, with the same Go functions. OBJECTS
// stands for each one's way to name the list.
const (
	typedJob = `{% for _, w := range OBJECTS %}backend {{ w.Metadata.Namespace }}_{{ w.Metadata.Name }}
{% if w.Spec.Enabled && hasPrefix(w.Spec.Type, "web") %}  mode {{ toLower(w.Spec.Type) }}
{% end %}{% for _, p := range w.Spec.Ports %}  server {{ p.Name }} {{ w.Metadata.Name }}:{{ p.Port }} weight {{ w.Spec.Weight + 1 }}
{% end %}{% end %}`
	typedJobText = `{{ range $w := . }}backend {{ $w.Metadata.Namespace }}_{{ $w.Metadata.Name }}
{{ if and $w.Spec.Enabled (hasPrefix $w.Spec.Type "web") }}  mode {{ toLower $w.Spec.Type }}
{{ end }}{{ range $w.Spec.Ports }}  server {{ .Name }} {{ $w.Metadata.Name }}:{{ .Port }} weight {{ inc $w.Spec.Weight }}
{{ end }}{{ end }}`
	digJob = `{% for _, w := range OBJECTS %}{% name := tostring(dig(w, "metadata", "name")) %}backend {{ fallback(dig(w, "metadata", "namespace"), "default") }}_{{ name }}
{% if dig(w, "spec", "enabled") == true && hasPrefix(tostring(dig(w, "spec", "type")), "web") %}  mode {{ toLower(tostring(dig(w, "spec", "type"))) }}
{% end %}{% for _, p := range toSlice(dig(w, "spec", "ports")) %}  server {{ dig(p, "name") }} {{ name }}:{{ fallback(dig(p, "port"), 80) }} weight {{ toint(dig(w, "spec", "weight")) + 1 }}
{% end %}{% end %}`
	digJobText = `{{ range $w := . }}{{ $name := tostring (dig $w "metadata" "name") }}backend {{ fallback (dig $w "metadata" "namespace") "default" }}_{{ $name }}
{{ if and (dig $w "spec" "enabled") (hasPrefix (tostring (dig $w "spec" "type")) "web") }}  mode {{ toLower (tostring (dig $w "spec" "type")) }}
{{ end }}{{ range toSlice (dig $w "spec" "ports") }}  server {{ dig . "name" }} {{ $name }}:{{ fallback (dig . "port") 80 }} weight {{ inc (toint (dig $w "spec" "weight")) }}
{{ end }}{{ end }}`
)

// BenchmarkEngines renders 5,000 objects in three engines, to identical output.
// Each starts from objects that it has already decoded.
func BenchmarkEngines(b *testing.B) {
	var objects []*k8sstore.Object
	var typed []*widget
	var plain []any
	for i := range 5000 {
		text := fmt.Sprintf(`{"metadata":{"namespace":"ns%02d","name":"app%04d"},"spec":{"type":"webApp","weight":%d,"enabled":%t,
			"ports":[{"name":"http","port":8080},{"name":"https","port":8443},{"name":"metrics","port":9090}]}}`, i/100, i, i%9, i%3 > 0)
		w, m := new(widget), any(nil)
		require.NoError(b, json.Unmarshal([]byte(text), w))
		require.NoError(b, json.Unmarshal([]byte(text), &m))
		objects, typed, plain = append(objects, newObject(b, text)), append(typed, w), append(plain, m)
	}
	in := templating.Input{Stores: map[string]k8sstore.Reader{"widgets": newStore(b, objects...)}}
	for _, job := range []struct {
		name, source, text string
		store              templating.Store
		variable, data     any
	}{
		{"typed", typedJob, typedJobText, templating.Store{Schema: widgetSchema}, &typed, typed},
		{"dig", digJob, digJobText, templating.Store{}, &plain, plain},
	} {
		naming := func(list string) []byte { return bytes.ReplaceAll([]byte(job.source), []byte("OBJECTS"), []byte(list)) }
		globals, textFuncs := native.Declarations{"objects": job.variable}, template.FuncMap{"inc": func(n int) int { return n + 1 }}
		all := funcs.Declarations()
		for _, name := range []string{"dig", "fallback", "hasPrefix", "toLower", "toSlice", "toint", "tostring"} {
			globals[name], textFuncs[name] = all[name], all[name]
		}
		ours, err := templating.Compile([]templating.Template{{Name: "job", Source: string(naming("resources.widgets.List()"))}},
			templating.Options{Stores: map[string]templating.Store{"widgets": job.store}})
		require.NoError(b, err)
		theirs, err := scriggo.BuildTemplate(scriggo.Files{"job.txt": naming("objects")}, "job.txt", &scriggo.BuildOptions{Globals: globals})
		require.NoError(b, err)
		standard := template.Must(template.New("job").Funcs(textFuncs).Parse(job.text))

		want, err := ours.Render(b.Context(), in)
		require.NoError(b, err)
		b.Run(job.name+"/platen", func(b *testing.B) {
			for b.Loop() {
				_, err = ours.Render(b.Context(), in)
			}
			require.NoError(b, err)
		})
		compare := func(name string, run func(*bytes.Buffer) error) {
			b.Run(job.name+"/"+name, func(b *testing.B) {
				var out bytes.Buffer
				for b.Loop() {
					out.Reset()
					err = run(&out)
				}
				require.NoError(b, err)
				require.Equal(b, want.Texts[0].String(), out.String())
			})
		}
		compare("scriggo", func(out *bytes.Buffer) error { return theirs.Run(out, nil, nil) })
		compare("text-template", func(out *bytes.Buffer) error { return standard.Execute(out, job.data) })
	}
}
