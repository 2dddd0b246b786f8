package regex

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func FuzzReplaceAgreesWithRegexp(f *testing.F) {
	f.Add(`a*`, "baaac", "<$0>")
	f.Add(`\b(\w)|(é)`, "ab cé d", "${2}$1$$")
	f.Add(`^|$`, "a\nb", "-")
	f.Fuzz(func(t *testing.T, pattern, text, replacement string) {
		re, err := Compile(pattern)
		if err != nil {
			return
		}
		if got, err := re.Replace(text, replacement); err == nil {
			assert.Equal(t, regexp.MustCompile(pattern).ReplaceAllString(text, replacement), got)
		}
	})
}

func TestLimits(t *testing.T) {
	_, err := Compile(strings.Repeat("a", maxPattern+1))
	require.ErrorContains(t, err, "longer than")
	_, err = Compile(strings.Repeat("a{1000}", 300))
	require.ErrorContains(t, err, "too large")

	re, err := Compile(strings.Repeat("[ab]{1000}", 50))
	require.NoError(t, err)
	_, err = re.FindAll(strings.Repeat("a", 1<<20), -1)
	require.ErrorIs(t, err, ErrTooCostly)
}

func TestFindAllGoesOnPastItsFirstBatch(t *testing.T) {
	re, err := Compile("a")
	require.NoError(t, err)
	matches, err := re.FindAll(strings.Repeat("a", 9000), -1)
	require.NoError(t, err)
	assert.Len(t, matches, 9000)
}

func TestCacheIsBounded(t *testing.T) {
	var c Cache
	first, err := c.Compile("a")
	require.NoError(t, err)
	again, _ := c.Compile("a")
	assert.Same(t, first, again)
	for i := range 5000 {
		_, err := c.Compile(strconv.Itoa(i))
		require.NoError(t, err)
	}
	assert.Less(t, len(c.compiled), 4000)
}
