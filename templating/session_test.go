package templating_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/open2b/scriggo/native"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/k8sstore"
	"github.com/platen-ingress/platen/templating"
)

var seeds = flag.Uint64("seeds", 6, "how many random histories to try for each awkward template")

// awkward holds templates that try to catch a session out. Each reads routes,
// which name a service by spec.type, and those services.
var awkward = map[string]string{
	"plain loops": `
{% macro Servers(name string) %}{% for s in resources.services.Fetch("ns", name) %}{% for p in s.spec.ports %} server {{ p.port }}
{% end %}{% end %}{% end %}
{% for r in resources.routes.List() %}backend {{ r.metadata.name }}
{{ Servers(r.spec.type) }}{% end %}`,

	"text as a value": `
{% macro Servers(name string) %}{% for s in resources.services.Fetch("ns", name) %}{{ s.spec.weight }}
{% end %}{% end %}
{% for r in resources.routes.List() %}{% if t := Servers(r.spec.type); len(t) > 2 %}{{ t | indent(2) }}{% end %}{% end %}`,

	"first_seen collisions": `
{% macro Servers(name string) %}{% for s in resources.services.Fetch("ns", name) %}{% for p in s.spec.ports %}
{% if first_seen("port", p.port) %}own {{ p.port }}{% else %}{{ emit("lost " + name) }}{% end %}
{% if first_seen("local", name, p.port) %}local{% end %}{% end %}{% end %}{% end %}
{% for r in resources.routes.List() %}{% if first_seen("weight", r.spec.weight) %}{{ r.metadata.name }}{% end %}{{ Servers(r.spec.type) }}{% end %}`,

	"claims that only one region makes": `
{% macro Servers(name string) %}{% for s in resources.services.Fetch("ns", name) %}{% for p in s.spec.ports %}
{% if first_seen(name, p.port) %}{{ p.port }}{% end %}{% if p.port == 3 && first_seen("three") %}!{% end %}{% end %}{% end %}{% end %}
{% for r in resources.routes.List() %}{% if first_seen(r.spec.type) %}{{ Servers(r.spec.type) }}{% end %}{% end %}`,

	"accumulators": `{%%
var names []string; var total int; var text string; byType := map[string]int{}; last := ""; var all []any
for r in resources.routes.List() {
  names = append(names, r.metadata.name); total += toint(r.spec.weight); text += tostring(r.spec.type)
  byType[r.spec.type] = toint(dig(resources.services.GetSingle("ns", r.spec.type), "spec", "weight"))
  own := 0
  for p in r.spec.ports { all = append(all, map[string]any{"port": p.port}); own++; if p.port == 2 { last = r.metadata.name; break } }
  show own
}
for i, m := range all { if i % 2 == 0 { m.port = m.port + 10 } }
show join(names, ","), total, text, toJSON(byType), last, toJSON(all) %%}`,

	"accumulators in other frames": `{% macro Count(r any) %}{% n := 0 %}{% for p in r.spec.ports %}{% n += 1 %}{% end %}{{ n }}{% end %}{%%
ports := func(r any) []any { var all []any; text := ""; for p in r.spec.ports { all = append(all, p.port); text += "." }; return append(all, text) }
total := 0; label := ""; var kept []any
for r in resources.routes.List() { total += 100; label += "-"; kept = append(kept, len(ports(r))); show Count(r) }
show total, label, toJSON(kept) %%}`,

	"outer state that is read": `{%%
n := 0; seen := map[string]int{}; alias := seen; type S struct{ Max int }; var s S; p := &n
for r in resources.routes.List() {
  if r.spec.weight == 1 { n++ } else if r.spec.weight == 2 { *p += 10 }
  if r.spec.weight == 3 { seen[r.spec.type] = len(alias) }
  if w := toint(r.spec.weight); w > s.Max { s.Max = w }
  show n, len(alias), s.Max, " "
}
only := map[string]int{}; view := only
for r in resources.routes.List() { only[r.spec.type] = 1; if r.spec.weight == 1 { show len(view) } } %%}`,

	"shared maps changed across snippets": `
{% shared.ComputeIfAbsent("features", func() any { return map[string]any{"hosts": []any{}} }) %}
{{ render "reader" }}{{ render_glob "writer-*" }}{{ render "reader" }}`,

	"shared values": `{%%
sorted, _ := shared.ComputeIfAbsent("sorted", func() any { return resources.routes.List() | sort_by([]string{"$.spec.weight"}) })
for r in sorted {
  v, made := shared.ComputeIfAbsent("service/" + r.spec.type, func() any {
    emit("made " + r.spec.type)
    return map[string]any{"weight": dig(resources.services.GetSingle("ns", r.spec.type), "spec", "weight"), "by": r.metadata.name}
  })
  if r.spec.weight == 4 && r.spec.enabled == true { v.by = "changed" }
  show made, toJSON(v), toJSON(shared.Get("service/s1"))
} %%}`,

	"results that alias or get changed": `
{% macro Wrap(m map[string]any, name string) []any %}{% show []any{m, len(resources.services.Fetch("ns", name))} %}{% end %}
{% type P struct{ N int } %}{% macro Same(p *P, name string) *P %}{% _ = resources.services.Fetch("ns", name) %}{% show p %}{% end %}
{%% for r in resources.routes.List() {
  m := map[string]any{"n": 1}; w := Wrap(m, r.spec.type)
  if r.spec.weight == 1 { m.n = 2 } else if r.spec.weight == 2 { w[0].n = 3 } else if r.spec.weight == 3 { w[1] = "x" }
  p := &P{}; show toJSON(w), m.n, Same(p, r.spec.type) == p
} %%}`,

	"closures and modules": `{% import "counter" %}{%%
calls := 0; count := func() int { calls++; return calls }
for r in resources.routes.List() { if r.spec.weight == 1 { show count() } else if r.spec.weight == 2 { show Bump() } else { show Look(r.spec.type) } }
show calls, Bumps %%}`,

	"module with a table": `{% macro Servers(name string) %}{% for s in resources.services.Fetch("ns", name) %}{% if s.spec.weight == 2 %}{% import "table" %}{{ Table[name] }}{% end %}{{ settings.prefix }}{% end %}{% end %}
{% for r in resources.routes.List() %}{{ Servers(r.spec.type) }}{% end %}`,

	"inherited context": `{% for r in resources.routes.List() %}{% opts := map[string]any{"flags": []any{}} %}{% name := r.spec.type %}
{{ render_glob "directive-*" inherit_context }}{{ toJSON(opts) }}{{ name }}{% end %}`,

	"jsonpathSet": `{% for r in resources.routes.List() %}{{ r.spec.type }}{% end %}
{%% for r in resource("routes") { if r.spec.weight == 4 && r.spec.enabled == true { jsonpathSet(r, "$.spec.type", "s0") } } %%}
{% macro Servers(name string) %}{{ dig(resources.services.GetSingle("ns", name), "spec", "weight") }}{% end %}
{% for r in resources.routes.List() %}{{ r.spec.type }}{{ Servers(r.spec.type) }}{% end %}`,

	"shards": `{% macro Shard(routes []any) %}{% for r in routes %}{% if first_seen(r.spec.type) %}{{ r.metadata.name }}{{ len(resources.services.Fetch("ns", r.spec.type)) }}{% end %}{% end %}{% end %}
{% for i := 0; i < 3; i++ %}{{ go Shard(shard_slice(resources.routes.List(), i, 3)) }}|{% end %}`,

	"failures and early exits": `{% macro Find(name string) any %}{%% for s in resources.services.List() { if s.metadata.name == name { return s.spec.weight } } %%}{% end %}
{%% for r in resources.routes.List() {
  if r.spec.weight == 4 && Find(r.spec.type) == 4 { fail("no " + r.metadata.name) }
  if r.spec.weight == 3 && r.spec.enabled == true { break }
  if s := resources.services.GetSingle("ns", r.spec.type); s == nil || s.spec.weight == 1 { continue }
  show r.metadata.name, b64decode(r.spec.type), counted()
} %%}`,
}

var awkwardSnippets = map[string]string{
	"reader":   `{% f := shared.Get("features") %}{% for r in resources.routes.List() %}{{ len(f.hosts) }}{{ f[r.spec.type] }}{% end %}`,
	"writer-1": `{% f := shared.Get("features").(map[string]any) %}{% for r in resources.routes.List() %}{% if r.spec.weight == 1 %}{% f["hosts"] = append(f["hosts"].([]any), r.metadata.name) %}{% end %}{% end %}`,
	"writer-2": `{% for s in resources.services.List() %}{% if s.spec.weight == 2 %}{% shared.Get("features")[s.metadata.name] = 2 %}{% end %}{% end %}`,
	"counter": `{% var Bumps = 0 %}{% var Bump = func() int { Bumps++; return Bumps } %}
{% macro Look(name string) %}{{ Bumps }}{{ dig(resources.services.GetSingle("ns", name), "spec", "weight") }}{% end %}`,
	"table":       `{% var Table = map[string]string{"s0": "zero", "s1": settings.prefix} %}`,
	"directive-1": `{% if r.spec.weight == 1 %}{% opts.flags = append(opts.flags, "a") %}{% end %}`,
	"directive-2": `{% if s := resources.services.GetSingle("ns", name); s != nil && s.spec.weight == 2 %}{% name = "other" %}{% end %}{{ len(opts.flags) }}`,
}

// A world is a pair of stores that change at random.
type world struct {
	t      testing.TB
	random *rand.Rand
	stores map[string]*k8sstore.Snapshot
	prefix string
}

func (w *world) change() {
	store, name := "services", fmt.Sprint("s", w.random.IntN(5))
	switch n := w.random.IntN(30); {
	case n == 0:
		w.prefix += "p"
	case n < 12:
		store, name = "routes", fmt.Sprint("r", w.random.IntN(14))
	}
	if w.random.IntN(6) == 0 {
		w.stores[store] = w.stores[store].Without(k8sstore.ID{Namespace: "ns", Name: name})
		return
	}
	ports := []any{}
	for range w.random.IntN(4) {
		ports = append(ports, map[string]any{"port": w.random.IntN(12)})
	}
	w.stores[store] = w.stores[store].With(newObject(w.t, map[string]any{
		"metadata": map[string]any{"namespace": "ns", "name": name},
		"spec": map[string]any{
			"type": fmt.Sprint("s", w.random.IntN(5)), "weight": w.random.IntN(5), "enabled": w.random.IntN(3) == 0, "ports": ports,
		},
	}))
}

func (w *world) input() templating.Input {
	return templating.Input{
		Stores: map[string]k8sstore.Reader{"routes": w.stores["routes"], "services": w.stores["services"]},
		Vars:   map[string]any{"settings": map[string]any{"prefix": w.prefix}},
	}
}

func compileAwkward(t testing.TB, source string, typed bool) *templating.Program {
	t.Helper()
	var store templating.Store
	if typed {
		store.Schema = widgetSchema
	}
	p, err := templating.Compile([]templating.Template{{Name: "main", Source: source}, {Name: "second", Source: `{{ first_seen("s1") }}`}},
		templating.Options{
			Snippets: awkwardSnippets,
			Stores:   map[string]templating.Store{"routes": store, "services": store},
			Declarations: native.Declarations{
				"settings": (*map[string]any)(nil),
				"emit":     templating.Pure(func(env native.Env, s string) { templating.Emit(env, s) }),
				"counted":  func() string { return "." },
			},
		})
	if err != nil {
		t.Fatal(templating.Describe(err))
	}
	return p
}

// outcome reduces a render to what must be the same however it was made.
func outcome(result *templating.Result, err error) []any {
	if err != nil {
		return []any{err.Error()}
	}
	return append([]any{result.Texts[0].String(), result.Texts[1].String()}, result.Effects...)
}

func TestSessionEqualsFullRender(t *testing.T) {
	for name, source := range awkward {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			succeeded := 0
			for seed := range *seeds {
				p := compileAwkward(t, source, seed%2 == 0)
				session := p.NewThoroughSession(seed%3 == 0)
				if seed%3 == 2 {
					session = p.NewSession()
				}
				w := &world{t, rand.New(rand.NewPCG(seed, 7)), map[string]*k8sstore.Snapshot{"routes": newStore(t), "services": newStore(t)}, ""}
				for step := range 150 {
					for range 1 + w.random.IntN(5)/4*2 {
						w.change()
					}
					render := session.Render
					if w.random.IntN(8) == 0 {
						render = session.Preview
					}
					result, _, err := render(t.Context(), w.input())
					require.Equal(t, outcome(p.Render(t.Context(), w.input())), outcome(result, err), "seed %d, step %d", seed, step)
					if err == nil {
						succeeded++
					}
				}
			}
			assert.Greater(t, succeeded, int(*seeds)*50, "most renders should succeed")
		})
	}
}

func TestPreviewsRunBesideRenders(t *testing.T) {
	for _, name := range []string{"shared values", "results that alias or get changed", "closures and modules", "plain loops"} {
		p := compileAwkward(t, awkward[name], true)
		session := p.NewThoroughSession(true)
		var group sync.WaitGroup
		for i, render := range []func(templating.Input) (*templating.Result, templating.Profile, error){
			func(in templating.Input) (*templating.Result, templating.Profile, error) {
				return session.Render(t.Context(), in)
			},
			func(in templating.Input) (*templating.Result, templating.Profile, error) {
				return session.Preview(t.Context(), in)
			},
			func(in templating.Input) (*templating.Result, templating.Profile, error) {
				return session.Preview(t.Context(), in)
			},
		} {
			w := &world{t, rand.New(rand.NewPCG(1, 1)), map[string]*k8sstore.Snapshot{"routes": newStore(t), "services": newStore(t)}, ""}
			group.Go(func() {
				for range 60 + i {
					w.change()
					result, _, err := render(w.input())
					assert.Equal(t, outcome(p.Render(t.Context(), w.input())), outcome(result, err), name)
				}
			})
		}
		group.Wait()
	}
}

func TestSessionRunsOnlyWhatAChangeTouches(t *testing.T) {
	object := func(name, service string, port int) *k8sstore.Object {
		return newObject(t, fmt.Sprintf(`{"metadata":{"namespace":"ns","name":%q},"spec":{"type":%q,"ports":[{"port":%d}]}}`, name, service, port))
	}
	w := &world{stores: map[string]*k8sstore.Snapshot{"routes": newStore(t), "services": newStore(t)}}
	for i := range 1000 {
		w.stores["routes"] = w.stores["routes"].With(object(fmt.Sprint("r", i), fmt.Sprint("s", i), 0))
		w.stores["services"] = w.stores["services"].With(object(fmt.Sprint("s", i), "", 80))
	}
	for _, name := range []string{"plain loops", "text as a value", "claims that only one region makes"} {
		w := &world{stores: map[string]*k8sstore.Snapshot{"routes": w.stores["routes"], "services": w.stores["services"]}}
		p := compileAwkward(t, awkward[name], true)
		session := p.NewSession()
		render := func() (templating.Profile, int) {
			result, profile, err := session.Render(t.Context(), w.input())
			require.Equal(t, outcome(p.Render(t.Context(), w.input())), outcome(result, err))
			ran := 0
			for _, r := range profile.Ran {
				ran += r.Count
			}
			return profile, ran
		}
		render()

		w.stores["services"] = w.stores["services"].With(object("s500", "", 8080))
		profile, ran := render()
		assert.True(t, profile.Repaired, name)
		assert.LessOrEqual(t, ran, 2, name)
		assert.True(t, slices.ContainsFunc(profile.Ran, func(r templating.Rerun) bool {
			return r.Region == "Servers" && r.Reason == "services changed: ns/s500"
		}), "%s: %v", name, profile)

		w.stores["routes"] = w.stores["routes"].With(object("r0-new", "s999", 0))
		profile, ran = render()
		assert.LessOrEqual(t, ran, 8, name)
		assert.Positive(t, profile.Reused, name)
	}
}

// A configuration's tests run on the program that then serves, and may well use jsonpathSet.
func TestJSONPathSetSlowsOnlyTheRendersThatUseIt(t *testing.T) {
	p := compileAwkward(t, `{% macro Weight(name string) %}{{ dig(resources.routes.GetSingle("ns", name), "spec", "weight") }}{% end %}
{% _ = jsonpathSet(resources.routes.GetSingle("ns", "set"), "$.spec.weight", 1) %}{{ Weight("a") }}`, true)
	session := p.NewThoroughSession(true)
	weight := 0
	with := func(route string) *world {
		weight++
		object := newObject(t, fmt.Sprintf(`{"metadata":{"namespace":"ns","name":%q},"spec":{"weight":%d}}`, route, weight))
		return &world{stores: map[string]*k8sstore.Snapshot{"routes": newStore(t).With(object), "services": newStore(t)}}
	}
	setting := with("set")
	repairs := func() bool {
		w := with("a")
		_, _, err := session.Render(t.Context(), w.input())
		require.NoError(t, err)
		w.stores["routes"] = w.stores["routes"].With(with("a").stores["routes"].Get(k8sstore.ID{Namespace: "ns", Name: "a"}))
		_, profile, err := session.Render(t.Context(), w.input())
		require.NoError(t, err)
		return profile.Repaired
	}

	_, err := p.Render(t.Context(), setting.input())
	require.NoError(t, err)
	assert.True(t, repairs(), "after a full render that used it")
	_, _, err = session.Preview(t.Context(), setting.input())
	require.NoError(t, err)
	assert.True(t, repairs(), "after a preview that used it")
	_, _, err = session.Render(t.Context(), setting.input())
	require.NoError(t, err)
	assert.True(t, repairs(), "after the object that it changed has gone")
}
