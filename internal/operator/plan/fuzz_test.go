package plan

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzConvert requires that a parameter keeps its value through the status, where it is text, and that no error quotes it.
func FuzzConvert(f *testing.F) {
	for _, seed := range []string{`"1e3"`, `"true"`, `1.5`, `9007199254740993`, `["s3cr3t"]`, `{"a":1}`, `"s3cr3t"`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, encoded string) {
		for typ := range strings.FieldsSeq("string bool number array object") {
			value, err := convert(decode([]byte(encoded)), typ)
			if err != nil {
				require.NotContains(t, err.Error(), "s3cr3t")
				continue
			}
			var shown any = asText(value)
			if typ == "array" || typ == "object" {
				shown = decode([]byte(asText(value)))
			}
			again, err := convert(shown, typ)
			require.NoError(t, err)
			require.Equal(t, asText(value), asText(again), typ)
		}
	})
}
