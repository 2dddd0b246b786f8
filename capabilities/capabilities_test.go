package capabilities_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/capabilities"
)

func Example() {
	version, err := capabilities.Parse("HAProxy version 3.2.26-1 2026/11/20 - https://haproxy.org/")
	if err != nil {
		panic(err)
	}
	flags := capabilities.For(version)
	fmt.Println(version, flags["supports_dynamic_servers"], flags["supports_dynamic_backends"])
	// Output: 3.2.26 true false
}

func TestParse(t *testing.T) {
	for input, want := range map[string]string{
		"3.2": "3.2.0", " v3.0.11\n": "3.0.11", "2.6.12-1+deb12u3": "2.6.12", "3.4-dev2": "3.4.0",
		"HA-Proxy version 2.2.9-2 2021/01/01": "2.2.9",
	} {
		got, err := capabilities.Parse(input)
		require.NoError(t, err, input)
		assert.Equal(t, want, got.String())
	}
	for _, input := range []string{"", "3", "3.", "3.x", "3,2", "latest", "3.2.1.4", "-3.2", "99999999999999999999.1"} {
		_, err := capabilities.Parse(input)
		assert.ErrorContains(t, err, "want MAJOR.MINOR", input)
	}
}

func TestVersionsCompareAsNumbers(t *testing.T) {
	older, newer := capabilities.Version{Major: 3, Minor: 2, Patch: 26}, capabilities.Version{Major: 3, Minor: 10}
	assert.Equal(t, -1, older.Compare(newer))
	assert.True(t, newer.AtLeast(3, 4))
	assert.False(t, older.AtLeast(3, 4))
}

func TestUnknownVersionSupportsNothing(t *testing.T) {
	for flag, on := range capabilities.For(capabilities.Version{}) {
		assert.False(t, on, flag)
	}
}

func FuzzParse(f *testing.F) {
	f.Add("2.6.12-1")
	f.Fuzz(func(t *testing.T, input string) {
		if version, err := capabilities.Parse(input); err == nil {
			again, err := capabilities.Parse(version.String())
			require.NoError(t, err)
			require.Equal(t, version, again)
		}
	})
}
