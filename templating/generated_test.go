package templating_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/k8sstore"
)

var programs = flag.Uint64("programs", 60, "how many generated templates to try in a session")

// A generator writes templates that change and alias state in every way that it
// knows. Each function has the variables that preamble declares, and an object o.
type generator struct {
	*rand.Rand
	// callable counts the macros of each kind that are declared so far.
	callable int
	names    int
}

const preamble = `n := 0; s := ""; var list []any; m := map[string]any{}; counts := map[string]int{}; p := &Box{};`

func (g *generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g *generator) key() string {
	return g.pick(`tostring(o.spec.type)`, `tostring(o.metadata.name)`, `tostring(toint(o.spec.weight))`, `"k"`)
}

func (g *generator) value(depth int) string {
	switch g.IntN(12) {
	case 0:
		return g.pick(`n`, `s`, `len(list)`, `len(m)`, `p.N`, `counts[`+g.key()+`]`, `m[`+g.key()+`]`)
	case 1:
		return `first_seen(` + g.key() + `)`
	case 2:
		return `map[string]any{"v": ` + g.key() + `}`
	case 3:
		return `shared.Get(` + g.key() + `)`
	case 4, 5:
		return `dig(resources.services.GetSingle("ns", tostring(o.spec.type)), "spec", "weight")`
	case 6, 7:
		if g.callable > 0 {
			return fmt.Sprintf(g.pick(`Text%d(o, %s)`, `Value%d(o, %s)`, `fn%d(o, %s)`), g.IntN(g.callable), g.argument())
		}
	case 8:
		if depth > 0 {
			return `(` + g.key() + ` | shared.ComputeIfAbsent(func() any { ` + g.block(depth-1) + `return map[string]any{"v": ` + g.value(0) + `} }))`
		}
	}
	return g.key()
}

func (g *generator) argument() string { return g.pick(`map[string]any{}`, `map[string]any{}`, `m`) }

func (g *generator) block(depth int) string {
	var b strings.Builder
	for range 1 + g.IntN(3) {
		b.WriteString(g.statement(depth) + "; ")
	}
	return b.String()
}

func (g *generator) statement(depth int) string {
	switch choice := g.IntN(20); {
	case depth > 0 && choice < 4:
		return fmt.Sprintf(`if toint(o.spec.weight) == %d { %s}`, g.IntN(5), g.block(depth-1))
	case depth > 0 && choice < 7:
		over := g.pick(`resources.routes.List()`, `resources.services.List()`, `resources.services.Fetch("ns", tostring(o.spec.type))`)
		stop := g.pick(``, ``, ``, `if o.spec.weight == 3 { continue }; `, `if o.spec.weight == 4 && o.spec.enabled == true { break }; `)
		return `for _, each := range ` + over + ` { var o any = each; ` + stop + g.block(depth-1) + `}`
	case depth > 0 && choice < 8:
		return `for range o.spec.ports { ` + g.block(depth-1) + `}`
	case choice < 10 && g.callable > 0:
		return fmt.Sprintf(`show Text%d(o, %s)`, g.IntN(g.callable), g.argument())
	case choice < 13:
		return `show toJSON(` + g.value(depth) + `)`
	case choice < 14:
		g.names++
		return fmt.Sprintf(`if v%d, ok := any(%s).(map[string]any); ok && o.spec.weight == 1 { v%[1]d["w"] = %[3]s }`, g.names, g.value(depth), g.key())
	}
	return g.pick(`n += toint(o.spec.weight)`, `n = 1`, `s += `+g.key(), `list = append(list, `+g.value(0)+`)`, `m[`+g.key()+`] = `+g.key(),
		`m["in"] = map[string]any{"v": `+g.key()+`}`, `counts[`+g.key()+`]++`, `counts[`+g.key()+`] = 2`, `p.N++`, `delete(m, `+g.key()+`)`, `emit(`+g.key()+`)`)
}

func (g *generator) template() string {
	var b strings.Builder
	b.WriteString(`{% type Box struct{ N int } %}`)
	own := strings.Replace(preamble, `m := map[string]any{};`, ``, 1)
	for i := range 2 {
		fmt.Fprintf(&b, "{%% macro Text%d(o any, m map[string]any) %%}{%%%% %s %s show n %%%%}{%% end %%}\n", i, own, g.block(2))
		quiet := strings.ReplaceAll(g.block(1), "show ", "_ = ")
		fmt.Fprintf(&b, "{%% macro Value%d(o any, m map[string]any) any %%}{%%%% %s %s show %s %%%%}{%% end %%}\n", i, own, quiet, g.pick(`m`, `list`, `n`, `p`))
		fmt.Fprintf(&b, "{%%%% fn%d := func(o any, m map[string]any) any { %s %s return %s } %%%%}\n", i, own, g.block(1), g.pick(`list`, `s`, `counts`))
		g.callable++
	}
	b.WriteString("{%% " + preamble + "\n")
	for range 2 {
		b.WriteString(`for _, each := range resources.routes.List() { var o any = each; ` + g.block(2) + "}\n")
	}
	return b.String() + `show toJSON([]any{n, s, list, m, counts, p}) %%}`
}

func TestSessionEqualsFullRenderOfGeneratedTemplates(t *testing.T) {
	succeeded := 0
	for seed := range *programs {
		source := (&generator{Rand: rand.New(rand.NewPCG(seed, 1))}).template()
		p := compileAwkward(t, source, seed%4 > 0)
		session := p.NewThoroughSession(seed%2 == 0)
		w := &world{t, rand.New(rand.NewPCG(seed, 2)), map[string]*k8sstore.Snapshot{"routes": newStore(t), "services": newStore(t)}, ""}
		for step := range 25 {
			w.change()
			want, fullErr := p.Render(t.Context(), w.input())
			result, _, err := session.Render(t.Context(), w.input())
			require.Equal(t, outcome(want, fullErr), outcome(result, err), "seed %d, step %d:\n%s", seed, step, source)
			if err == nil {
				succeeded++
			}
		}
	}
	require.Greater(t, succeeded, int(*programs)*20, "most renders should succeed")
}
