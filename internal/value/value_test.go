package value_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/internal/value"
	"github.com/platen-ingress/platen/k8sstore/schema"
)

var resource = value.ResourceType(&schema.Schema{Type: "object", Properties: map[string]*schema.Schema{
	"spec": {Type: "object", Required: []string{"name"}, Properties: map[string]*schema.Schema{
		"name": {Type: "string"}, "note": {Type: "string"}, "x-weight": {Type: "integer"}, "on": {Type: "boolean"},
		"port": {IntOrString: true}, "hosts": {Type: "array", Items: &schema.Schema{Type: "string"}},
	}},
}})

func TestTypedObjectsReadLikeTheirJSON(t *testing.T) {
	const object = `{"kind":"W","metadata":{"name":"w","labels":{"a.b/c":""}},"spec":{"name":"","x-weight":0,"on":false,"port":80,"hosts":["a","é\n"]}}`
	typed, err := value.Decode(object, resource, 0)
	require.NoError(t, err)
	plain, err := value.Decode(object, nil, 0)
	require.NoError(t, err)
	assert.Equal(t, plain.Value, value.Plain(typed.Value))
	for _, path := range [][]string{
		{"spec", "name"}, {"spec", "note"}, {"spec", "x-weight"}, {"spec", "on"}, {"spec", "port"}, {"spec", "hosts", "1"},
		{"spec", "hosts", "2"}, {"metadata", "labels", "a.b/c"}, {"metadata", "labels", "z"}, {"status", "x"},
	} {
		assert.Equal(t, value.Dig(plain.Value, path...), value.Dig(typed.Value, path...), "%v", path)
	}
}

func TestDecodeNamesTheFieldButNotItsValue(t *testing.T) {
	_, err := value.Decode(`{"spec":{"hosts":["a",12345]}}`, resource, 0)
	assert.EqualError(t, err, "field .spec.hosts[1] is not a string")
}

func TestGoName(t *testing.T) {
	for json, want := range map[string]string{"apiVersion": "ApiVersion", "x-weight": "X_weight", "2fa": "X2fa", "$ref": "X_ref"} {
		assert.Equal(t, want, value.GoName(json))
	}
}

func TestPlainRefusesACycle(t *testing.T) {
	m := map[string]any{}
	m["self"] = m
	assert.PanicsWithError(t, "the nesting of a value (does it contain itself?) exceeds the limit of 200", func() { value.Plain(m) })
}
