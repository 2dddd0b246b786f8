package cli

import (
	"github.com/spf13/cobra"

	"github.com/platen-ingress/platen/internal/api"
)

func newCRDsCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "crds",
		Short: "Print the CustomResourceDefinitions",
		Example: `  # Install or upgrade them
  platen crds | kubectl apply --server-side -f -`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := cmd.OutOrStdout().Write(api.CRDs())
			return err
		},
	}
}
