package kube

import (
	"encoding/json"
	"errors"
	"io"
	"slices"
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

// FuzzDecodeList requires the items that encoding/json finds, and an error for a list that is cut short.
func FuzzDecodeList(f *testing.F) {
	f.Add(sampleList)
	f.Add(`{"items":null}`)
	f.Fuzz(func(t *testing.T, list string) {
		var got []json.RawMessage
		_, err := decodeList(strings.NewReader(list), func(item []byte) error {
			got = append(got, slices.Clone(item))
			return nil
		})
		var members map[string]json.RawMessage
		if fault := json.NewDecoder(strings.NewReader(list)).Decode(&members); errors.Is(fault, io.ErrUnexpectedEOF) {
			require.Error(t, err)
		}
		var want []json.RawMessage
		if err == nil && strings.Count(list, "items") == 1 && !strings.Contains(list, `\u`) && json.Unmarshal(members["items"], &want) == nil && len(want)+len(got) > 0 {
			require.Equal(t, want, got)
		}
	})
}
