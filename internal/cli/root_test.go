package cli

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"

	"github.com/platen-ingress/platen/internal/command"
)

// runPlaten runs the command line in this process.
func runPlaten(t *testing.T, stdin string, args ...string) (stdout, stderr string, status int) {
	t.Helper()
	var out, errOut strings.Builder
	root := newRootCommand()
	root.SetArgs(append([]string{}, args...))
	root.SetIn(strings.NewReader(stdin))
	root.SetOut(&out)
	root.SetErr(&errOut)
	status = command.Run(t.Context(), root)
	return out.String(), errOut.String(), status
}

func TestWrongUsageExitsWith2(t *testing.T) {
	for _, args := range [][]string{{"nonsense"}, {"--nonsense"}, {"version", "extra"}, {"completion", "nonsense"}} {
		stdout, stderr, status := runPlaten(t, "", args...)
		assert.Equal(t, 2, status, args)
		assert.Empty(t, stdout, args)
		assert.Contains(t, stderr, "--help", args)
	}
}

func TestVersion(t *testing.T) {
	stdout, _, status := runPlaten(t, "", "version")
	assert.Equal(t, 0, status)
	assert.Regexp(t, `^platen \S+ \(go1\.`, stdout)
}

func TestEveryCommandHasAnExample(t *testing.T) {
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		if cmd.Runnable() && !cmd.Hidden {
			assert.NotEmpty(t, cmd.Example, cmd.CommandPath())
		}
		for _, sub := range cmd.Commands() {
			visit(sub)
		}
	}
	visit(newRootCommand())
}
