// Package command runs a cobra command tree by the conventions that all of
// Platen's binaries share: results on stdout, diagnostics on stderr, and exit
// status 0 for success, 1 for a fault and 2 for wrong usage.
package command

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

// ErrReported makes a command exit with status 1 and print nothing more.
var ErrReported = errors.New("failed")

// UsageError is a mistake in the command line. It gives exit status 2.
type UsageError struct{ Err error }

func (e *UsageError) Error() string { return e.Err.Error() }
func (e *UsageError) Unwrap() error { return e.Err }

// Usagef returns a formatted *UsageError.
func Usagef(format string, args ...any) error {
	return &UsageError{fmt.Errorf(format, args...)}
}

// Main runs root on the process's arguments and returns the exit status. The
// first SIGINT or SIGTERM cancels the command's context; a second one kills.
func Main(root *cobra.Command) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)
	return Run(ctx, root)
}

// Run executes root, prints its error and returns the exit status. Whatever
// cobra refuses before a command's RunE starts is wrong usage.
func Run(ctx context.Context, root *cobra.Command) int {
	root.SilenceErrors, root.SilenceUsage = true, true
	addCompletion(root)
	started := false
	prepare(root, &started)

	cmd, err := root.ExecuteContextC(ctx)
	_, usage := errors.AsType[*UsageError](err)
	switch {
	case err == nil:
		return 0
	case usage || !started:
		root.PrintErrf("%s: %v\nRun '%s --help' for usage.\n", root.Name(), err, cmd.CommandPath())
		return 2
	case !errors.Is(err, ErrReported):
		root.PrintErrln(err)
	}
	return 1
}

// addCompletion adds cobra's completion command, with the examples that it lacks.
func addCompletion(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	completion, _, err := root.Find([]string{"completion"})
	if err != nil || completion == root {
		return
	}
	completion.Example = fmt.Sprintf("  source <(%s completion bash)", root.Name())
	for _, shell := range completion.Commands() {
		shell.Example = fmt.Sprintf("  %s > %s.%s", shell.CommandPath(), root.Name(), shell.Name())
	}
}

func prepare(cmd *cobra.Command, started *bool) {
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			*started = true
			return run(cmd, args)
		}
	} else if !cmd.Runnable() {
		// Left to cobra, a group answers an unknown subcommand with help and status 0.
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				return Usagef("unknown command %q for %q", args[0], cmd.CommandPath())
			}
			return cmd.Help()
		}
	}
	for _, sub := range cmd.Commands() {
		prepare(sub, started)
	}
}
