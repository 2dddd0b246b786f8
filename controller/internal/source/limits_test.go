package source

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/internal/api"
)

// Limit: Faults in a config's status
func TestStatusLimits(t *testing.T) {
	for _, past := range []int{0, 1} {
		v := Verdict{Set: new(Set), Err: errors.Join(slices.Repeat([]error{errors.New(strings.Repeat("x", 4096+past))}, 32+past)...)}
		status := v.status(api.ConfigStatus{})
		require.Len(t, status.ValidationErrors, 32)
		assert.Len(t, status.ValidationErrors[0], 4096)
		assert.Contains(t, status.ValidationMessage, fmt.Sprintf("(and %d more)", 31+past))
	}
}
