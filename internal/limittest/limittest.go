// Package limittest helps to try the limits of docs/limits.md. Its own tests are
// the trials that need only exported names. See internal/limits for how they are run.
package limittest

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Env is set for the trials that `make limits` runs.
const Env = "PLATEN_LIMITS"

// Heavy skips a trial that takes seconds or hundreds of MiB, unless `make limits` runs it.
func Heavy(t testing.TB) {
	t.Helper()
	if os.Getenv(Env) == "" {
		t.Skip("a heavy trial; make limits runs it")
	}
}

// At demands that try works for limit, and is refused for one more.
func At(t testing.TB, limit int, refusal string, try func(n int) error) {
	t.Helper()
	Between(t, limit, limit+1, refusal, try)
}

// Between is At for a limit that also counts something around the input.
func Between(t testing.TB, under, past int, refusal string, try func(n int) error) {
	t.Helper()
	if err := try(under); err != nil {
		t.Errorf("%d is within the limit, but: %.300v", under, err)
	}
	err := try(past)
	require.Error(t, err, "%d is past the limit", past)
	message := err.Error()
	assert.Regexp(t, refusal, message[:min(len(message), 1000)])
	assert.Less(t, len(message), 64<<10, "the refusal is too long to read")
}
