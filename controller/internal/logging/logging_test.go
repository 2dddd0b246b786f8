package logging

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/internal/loglevel"
)

func TestLevelChangesLive(t *testing.T) {
	var out strings.Builder
	log, err := New(&out, "warn")
	require.NoError(t, err)
	child := log.With("part", "a b")

	child.Info("hidden")
	require.NoError(t, log.SetLevel("Trace"))
	child.Log(t.Context(), loglevel.Trace, "shown")
	require.NoError(t, log.SetLevel(""))
	child.Info("hidden")

	assert.Regexp(t, `^time=\S+ level=TRACE msg=shown part="a b"\n$`, out.String())
	assert.ErrorContains(t, log.SetLevel("loud"), `unknown log level "loud"`)
}
