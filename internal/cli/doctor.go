package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/platen-ingress/platen/internal/command"
	"github.com/platen-ingress/platen/internal/inspect"
)

func newDoctorCommand() *cobra.Command {
	var (
		where  installationFlags
		format string
	)
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Diagnose a controller and its HAProxy pods",
		Long: `Check the CRDs, the config and its libraries, the leader, the published output,
each HAProxy pod and recent warnings. It only reads, and only from the API server.
The exit status is 1 if it finds a problem; warnings leave it 0.`,
		Example: "  platen doctor -n platen",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if format != "text" && format != "json" {
				return command.Usagef("--output must be text or json, not %q", format)
			}
			return where.with(cmd, func(in *inspect.Installation) error {
				findings := in.Diagnose(cmd.Context())
				if err := printFindings(cmd.OutOrStdout(), findings, format); err != nil {
					return err
				}
				if slices.ContainsFunc(findings, func(f inspect.Finding) bool { return f.Severity == inspect.Problem }) {
					return command.ErrReported
				}
				return nil
			})
		},
	}
	where.register(cmd)
	cmd.Flags().StringVarP(&format, "output", "o", "text", "text or json")
	return cmd
}

func printFindings(w io.Writer, findings []inspect.Finding, format string) error {
	if format == "json" {
		out := json.NewEncoder(w)
		out.SetIndent("", "  ")
		return out.Encode(findings)
	}
	for _, f := range findings {
		message := strings.ReplaceAll(f.Message, "\n", "\n           ")
		if _, err := fmt.Fprintf(w, "%-8s %s: %s\n", f.Severity, f.Subject, message); err != nil {
			return err
		}
	}
	return nil
}
