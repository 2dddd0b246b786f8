package api

import (
	"encoding/base64"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

// FuzzPack requires that any text is published in a form that JSON can carry and reads
// back, and that damage to it gives an error or the same text, never another.
func FuzzPack(f *testing.F) {
	f.Add("a\xff\nbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb", uint8(4), uint8(5), []byte{1})
	f.Fuzz(func(t *testing.T, text string, threshold, at uint8, damage []byte) {
		content, compressed, err := Pack(text, int64(threshold))
		require.NoError(t, err)
		require.True(t, utf8.ValidString(content))
		stored := Stored{Checksum: Checksum(text), Compressed: compressed}
		got, err := stored.Unpack(content)
		require.NoError(t, err)
		require.Equal(t, text, got)

		frame, _ := base64.StdEncoding.DecodeString(content)
		copy(frame[min(int(at), len(frame)):], damage)
		if got, err := stored.Unpack(base64.StdEncoding.EncodeToString(frame)); err == nil {
			require.Equal(t, text, got)
		}
	})
}
