package command

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
)

func TestExitStatus(t *testing.T) {
	const advice = "\nRun 'tool do --help' for usage.\n"
	for _, c := range []struct {
		args   string
		result error
		status int
		stderr string
	}{
		{"do -f x", nil, 0, ""},
		{"do -f x", errors.New("a.yaml:1: broken"), 1, "a.yaml:1: broken\n"},
		{"do -f x", fmt.Errorf("tests: %w", ErrReported), 1, ""},
		{"do -f x", Usagef("bad %s", "value"), 2, "tool: bad value" + advice},
		{"do", nil, 2, `tool: required flag(s) "file" not set` + advice},
	} {
		do := &cobra.Command{Use: "do", RunE: func(*cobra.Command, []string) error { return c.result }}
		do.Flags().StringP("file", "f", "", "")
		do.MarkFlagRequired("file")
		root := &cobra.Command{Use: "tool"}
		root.AddCommand(do)
		root.SetArgs(strings.Fields(c.args))
		var stderr strings.Builder
		root.SetErr(&stderr)
		assert.Equal(t, c.status, Run(t.Context(), root), c)
		assert.Equal(t, c.stderr, stderr.String(), c)
	}
}
