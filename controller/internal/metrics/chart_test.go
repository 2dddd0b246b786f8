package metrics

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/controller/internal/events"
)

func TestChartUsesRealNames(t *testing.T) {
	defined := New(events.NewBus()).names
	for _, file := range []string{"alerts.yaml", "dashboard.json"} {
		text, err := os.ReadFile("../../../charts/platen/monitoring/" + file)
		require.NoError(t, err)
		used := regexp.MustCompile(prefix+`\w+`).FindAllString(string(text), -1)
		require.NotEmpty(t, used, file)
		for _, name := range used {
			// The end-to-end tests ask a running agent for its own.
			if !strings.HasPrefix(name, prefix+"agent_") {
				assert.Contains(t, defined, strings.TrimSuffix(name, "_bucket"), file)
			}
		}
	}
}
