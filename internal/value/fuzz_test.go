package value

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/k8sstore/schema"
)

// FuzzDecode requires that an untyped object is what encoding/json reads, and that a typed one has its values.
func FuzzDecode(f *testing.F) {
	f.Add(`{"s":"a\n","n":3,"l":[{"s":"x"},null],"m":{"k":true},"x":[1.5,-0,1e3,9007199254740993]}`)
	text := &schema.Schema{Type: "string"}
	typ := ResourceType(&schema.Schema{Type: "object", Properties: map[string]*schema.Schema{
		"s": text, "n": {Type: "integer"}, "m": {Type: "object"},
		"l": {Type: "array", Items: &schema.Schema{Type: "object", Properties: map[string]*schema.Schema{"s": text}}},
	}})
	f.Fuzz(func(t *testing.T, object string) {
		var want map[string]any
		// The API server writes neither a lone surrogate nor a key twice.
		if !utf8.ValidString(object) || strings.Contains(object, `\u`) || len(object) > MaxDepth || json.Unmarshal([]byte(object), &want) != nil || want == nil {
			return
		}
		canonical, err := json.Marshal(want)
		require.NoError(t, err)
		untyped, err := Decode(string(canonical), nil, 0)
		require.NoError(t, err)
		got, err := json.Marshal(untyped.Value)
		require.NoError(t, err)
		require.JSONEq(t, string(canonical), string(got))
		if typed, err := Decode(string(canonical), typ, 0); err == nil {
			for _, key := range []string{"s", "n"} {
				require.Equal(t, String(Dig(untyped.Value, key)), String(Dig(typed.Value, key)), key)
			}
		}
	})
}
