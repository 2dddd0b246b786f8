package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/platen-ingress/platen/internal/command"
	"github.com/platen-ingress/platen/internal/operator/plan"
)

func newValidateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "validate -f PATH",
		Short: "Print the conditions of each Template, with no cluster",
		Long: `Print the conditions of each Template among the inputs, as NS/NAME Type=Status Reason,
and their messages on standard error. Exit 1 if one is invalid or its dry run fails.`,
		Example: `  platen-templates validate -f templates/`,
		Args:    cobra.NoArgs,
	}
	paths, newCharts := addFileFlag(cmd), addChartFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		in, err := readInputs(cmd.Context(), *paths, cmd.InOrStdin())
		if err != nil {
			return err
		}
		if len(in.templates) == 0 {
			return errors.New("there is no Template among the inputs")
		}
		charts, err := newCharts()
		if err != nil {
			return err
		}
		var failure error
		for _, t := range in.templates {
			verdict := plan.Renderer{Charts: charts, Own: in}.Validate(cmd.Context(), t)
			for _, c := range verdict.Conditions {
				status := "False"
				if c.Status {
					status = "True"
				}
				if _, err := fmt.Fprintf(cmd.OutOrStdout(), "%s/%s %s=%s %s\n", t.Namespace, t.Name, c.Type, status, c.Reason); err != nil {
					return err
				}
				if c.Message != "" {
					cmd.PrintErrf("%s/%s: %s: %s\n", t.Namespace, t.Name, c.Type, c.Message)
				}
			}
			if verdict.Failed() {
				failure = command.ErrReported
			}
		}
		return failure
	}
	return cmd
}
