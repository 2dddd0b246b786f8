package languagetest

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/k8sstore"
	"github.com/platen-ingress/platen/templating"
	"github.com/platen-ingress/platen/templating/render"
)

// The library under testdata/library is written as loosely as the language allows: dig chains,
// ranges over any, maps that several snippets change, and trim markers everywhere.

func readFile(tb testing.TB, path string) string {
	tb.Helper()
	data, err := os.ReadFile(path)
	require.NoError(tb, err)
	return string(data)
}

// looseLibrary compiles the library with its backend directives repeated copies times.
func looseLibrary(t *testing.T, s style, copies int) *render.Renderer {
	t.Helper()
	paths, err := filepath.Glob("testdata/library/*.tpl")
	require.NoError(t, err)
	snippets := map[string]string{}
	for _, path := range paths {
		name := strings.TrimSuffix(filepath.Base(path), ".tpl")
		snippets[name] = readFile(t, path)
		for i := 1; i < copies && strings.HasPrefix(name, "backend-directives-"); i++ {
			snippets[fmt.Sprint(name, i)] = snippets[name]
		}
	}
	main := snippets["main"]
	delete(snippets, "main")
	spec := newSpec(main, snippets)
	spec.TemplatingSettings.ExtraContext = map[string]any{"ports": map[string]any{"http": 8080}, "timeouts": map[string]any{"server": "30s"}}
	renderer, err := s.compile(spec)
	if err != nil {
		t.Fatal(templating.Describe(err))
	}
	return renderer
}

func looseInput(t *testing.T) render.Input {
	t.Helper()
	var more map[string][]map[string]any
	require.NoError(t, yaml.Unmarshal([]byte(readFile(t, "testdata/library-objects.yaml")), &more))
	in := newInput(t)
	for alias, objects := range more {
		for _, fields := range objects {
			in.Stores[alias] = in.Stores[alias].(*k8sstore.Snapshot).With(newObject(t, alias, fields))
		}
	}
	in.CurrentConfig = bundle.ServerIndex{"shop_web_web_80": {"s2": {Address: "192.0.2.1"}}}
	return in
}

// transcript is all of a render as one text.
func transcript(out *render.Output, err error) string {
	if err != nil {
		return templating.Describe(err)
	}
	text := out.Config.String()
	for _, f := range out.Files {
		text += "==> " + f.Path + "\n" + strings.TrimSuffix(f.Content.String(), "\n") + "\n"
	}
	var effects []string
	for _, event := range out.Events {
		effects = append(effects, event.String()+"\n")
	}
	for _, patch := range out.StatusPatches {
		effects = append(effects, fmt.Sprintln(patch.Namespace+"/"+patch.Name, patch.Variants))
	}
	slices.Sort(effects)
	return text + "==> events and patches\n" + strings.Join(effects, "")
}

func eachStyle(t *testing.T, test func(*testing.T, style)) {
	t.Helper()
	for _, s := range []style{typed, untyped} {
		t.Run(string(s), func(t *testing.T) { test(t, s) })
	}
}

func TestLooseLibrary(t *testing.T) {
	eachStyle(t, func(t *testing.T, s style) {
		renderer, in := looseLibrary(t, s, 1), looseInput(t)
		assert.Equal(t, readFile(t, "testdata/library.golden"), transcript(renderer.Render(t.Context(), in)))

		in.Admission = &render.Subject{Stores: []string{"ingresses"}, Namespace: "shop", Name: "web"}
		_, err := renderer.Render(t.Context(), in)
		require.NoError(t, err, "another object's faults deny nothing")
		in.Admission.Name = "admin"
		_, err = renderer.Render(t.Context(), in)
		require.ErrorContains(t, err, "shop/admin: ssl-redirect-code must be a number")
	})
}

func TestLooseLibraryOfThousandsOfLines(t *testing.T) {
	eachStyle(t, func(t *testing.T, s style) {
		const copies = 150 // some 5,000 lines, all reached from one place
		text := transcript(looseLibrary(t, s, copies).Render(t.Context(), looseInput(t)))
		assert.Equal(t, 2*copies, strings.Count(text, "timeout server 90s\n"))
		assert.Contains(t, text, "192.0.2.3:8080"+strings.Repeat(" maxconn 51 check", copies)+"\n")
	})
}

func TestLooseLibraryRendersIncrementallyAsInFull(t *testing.T) {
	type object = map[string]any
	eachStyle(t, func(t *testing.T, s style) {
		random := rand.New(rand.NewPCG(1, 2))
		pick := func(options ...string) string { return options[random.IntN(len(options))] }
		meta := func(name string) object { return object{"namespace": "shop", "name": name} }
		changes := map[string]func() object{
			"ingresses": func() object {
				m := meta(pick("a", "b", "c", "d", "admin"))
				m["creationTimestamp"] = pick("2020", "2022", "2026") + "-01-01T00:00:00Z"
				m["annotations"] = object{"example.com/" + pick("maxconn", "check", "ssl-redirect", "auth-secret", "timeout-server"): pick("1", "login", "5s")}
				backend := object{"service": object{"name": pick("web", "api"), "port": object{"name": "http"}}}
				return object{"metadata": m, "spec": object{
					"tls":   []any{object{"hosts": []any{pick("a.example", "b.example")}, "secretName": pick("admin.tls", "login")}},
					"rules": []any{object{"host": pick("a.example", "shop.example"), "http": object{"paths": []any{object{"path": pick("/", "/a"), "backend": backend}}}}},
				}}
			},
			"endpoints": func() object {
				m := meta(pick("web-a", "web-b", "extra"))
				m["labels"] = object{"kubernetes.io/service-name": pick("web", "api")}
				endpoint := object{"addresses": []any{"192.0.2." + pick("1", "2", "3")}, "conditions": object{"ready": random.IntN(2) == 0}}
				return object{"metadata": m, "ports": []any{object{"name": "http", "port": 80}}, "endpoints": []any{endpoint}}
			},
			"secrets": func() object {
				return object{"metadata": meta(pick("admin.tls", "login")), "data": object{"tls.crt": pick("YQ==", "Yg==")}}
			},
			"services": func() object {
				return object{"metadata": meta(pick("web", "api")), "spec": object{"ports": []any{object{"name": pick("http", "http", "x"), "port": 80}}}}
			},
		}
		renderer, in := looseLibrary(t, s, 1), looseInput(t)
		session := renderer.NewSession()
		for step := range 150 {
			alias := pick("ingresses", "ingresses", "endpoints", "endpoints", "secrets", "services")
			store, changed := in.Stores[alias].(*k8sstore.Snapshot), newObject(t, alias, changes[alias]())
			in.Stores = maps.Clone(in.Stores)
			if in.Stores[alias] = store.With(changed); random.IntN(4) == 0 {
				in.Stores[alias] = store.Without(changed.ID())
			}
			require.Equal(t, transcript(renderer.Render(t.Context(), in)), transcript(session.Render(t.Context(), in)), "step %d changed %s", step, alias)
		}
	})
}
