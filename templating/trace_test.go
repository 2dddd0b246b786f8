package templating_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/k8sstore"
	"github.com/platen-ingress/platen/templating"
)

func TestTraceGivesEachLineItsTemplateAndObjects(t *testing.T) {
	p, err := templating.Compile([]templating.Template{{Name: "main", Source: `global
  daemon
{% for w in resources.typed.List() %}
backend {{ w.metadata.name }}
  {{ render "ports" inherit_context | indent(2) }}
{%- end %}`}}, templating.Options{
		Snippets: map[string]string{"ports": "{% other := resources.plain.GetSingle(\"b\", \"y\") %}\n# first\n# {{ other.spec.weight }}\n"},
		Stores:   map[string]templating.Store{"typed": {Schema: widgetSchema}, "plain": {}},
	})
	require.NoError(t, err)
	widgets := newWidgets(t)
	_, trace, err := p.Trace(t.Context(), templating.Input{Stores: map[string]k8sstore.Reader{"typed": widgets, "plain": widgets}})
	require.NoError(t, err)
	var got []string
	for _, origin := range trace.Lines[0] {
		line := fmt.Sprint(origin.Position, origin.Chain)
		for _, o := range origin.Objects {
			line += " " + o.Store + ":" + o.Name()
		}
		got = append(got, line)
	}
	assert.Equal(t, []string{
		"main:1:1 []", "main:2:3 []",
		"main:4:1 [] typed:x", "ports:2:1 [main:5:6] typed:x plain:y", "ports:3:1 [main:5:6] typed:x plain:y",
		"main:4:1 [] typed:y", "ports:2:1 [main:5:6] typed:y plain:y", "ports:3:1 [main:5:6] typed:y plain:y",
	}, got)
	require.Len(t, trace.Timings, 2)
	assert.Equal(t, [2]any{"ports", 2}, [2]any{trace.Timings[1].Name, trace.Timings[1].Calls})
}
