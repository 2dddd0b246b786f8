package kube

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const sampleList = `{"kind":"List","items":[{"a":1},{"b":[{}]}],"metadata":{"resourceVersion":"7"}}`

// A list that is cut short must never pass for a shorter one: what it lacks would be deleted.
func TestTruncatedListIsAnError(t *testing.T) {
	var items []string
	meta, err := decodeList(strings.NewReader(sampleList), func(item []byte) error { items = append(items, string(item)); return nil })
	require.NoError(t, err)
	assert.Equal(t, "7", meta.ResourceVersion)
	assert.Equal(t, []string{`{"a":1}`, `{"b":[{}]}`}, items)
	for n := range len(sampleList) {
		_, err := decodeList(strings.NewReader(sampleList[:n]), func([]byte) error { return nil })
		require.Error(t, err, sampleList[:n])
	}
}

func FuzzDecodeList(f *testing.F) {
	f.Add(sampleList)
	f.Add(`{"items":null}`)
	f.Fuzz(func(t *testing.T, list string) {
		_, _ = decodeList(strings.NewReader(list), func(item []byte) error {
			assert.True(t, json.Valid(item), "%q", item)
			return nil
		})
	})
}
