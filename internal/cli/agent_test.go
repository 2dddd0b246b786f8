package cli

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAgentRefusesBadSettings(t *testing.T) {
	for _, name := range []string{"DATAPLANE_USERNAME", "DATAPLANE_PASSWORD", "AGENT_TLS_DIR", "AGENT_TLS_CLIENT_NAME", "LOG_LEVEL"} {
		t.Setenv(name, "")
	}
	dir := t.TempDir()
	for _, row := range []struct {
		args   []string
		status int
		want   string
	}{
		{nil, 2, "DATAPLANE_PASSWORD"},
		{[]string{"--tls-dir", dir}, 2, "--tls-client-name"},
		{[]string{"--tls-dir", dir, "--tls-client-name", "c", "--reload-timeout", "61s"}, 2, "at most 60s"},
		{[]string{"--tls-dir", dir, "--tls-client-name", "c"}, 1, "tls.crt"},
	} {
		args := append([]string{"agent", "--base-dir", dir, "--listen", "127.0.0.1:0", "--metrics-listen", ""}, row.args...)
		_, stderr, status := runPlaten(t, "", args...)
		assert.Equal(t, row.status, status, row.args)
		assert.Contains(t, stderr, row.want)
	}
}

// The controller reads the same Secret, and drops the line break too.
func TestAgentTakesNoLineBreakForAPassword(t *testing.T) {
	t.Setenv("AGENT_TLS_DIR", "")
	t.Setenv("DATAPLANE_USERNAME", "admin")
	t.Setenv("DATAPLANE_PASSWORD", "\ufeff\r\n")
	_, stderr, status := runPlaten(t, "", "agent", "--base-dir", t.TempDir(), "--haproxy", "absent")
	assert.Equal(t, 2, status)
	assert.Contains(t, stderr, "DATAPLANE_PASSWORD")
}
