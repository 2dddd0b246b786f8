// Package cli is the command line of platen-templates.
package cli

import (
	"context"
	"io"

	"github.com/spf13/cobra"

	"github.com/platen-ingress/platen/internal/operator/api"
	"github.com/platen-ingress/platen/internal/operator/plan"
	"github.com/platen-ingress/platen/internal/version"
)

// WorkerCommand is the hidden command with which the binary starts itself to render a chart.
const WorkerCommand = "render-chart"

// Helm is the Helm engine, which only the binary links.
type Helm struct {
	New  func(repositories []string, plainHTTP bool) (plan.Charts, error)
	Work func(ctx context.Context, in io.Reader, out io.Writer) error
}

// New returns the root command.
func New(helm Helm) *cobra.Command {
	root := &cobra.Command{
		Use:   "platen-templates",
		Short: "Make Kubernetes objects from Templates and TemplateInstances",
		Example: `  # Print the objects of each instance, with no cluster
  platen-templates render -f manifests/

  # Keep them in a cluster
  platen-templates crds | kubectl apply --server-side -f -
  platen-templates controller`,
		Version: version.String(),
	}
	root.AddCommand(newRenderCommand(helm), newValidateCommand(helm), newControllerCommand(helm), &cobra.Command{
		Use:   "crds",
		Short: "Print the CustomResourceDefinitions",
		Example: `  # Install or upgrade them
  platen-templates crds | kubectl apply --server-side -f -`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := cmd.OutOrStdout().Write(api.CRDs())
			return err
		},
	}, &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  platen-templates version",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := io.WriteString(cmd.OutOrStdout(), "platen-templates "+version.String()+"\n")
			return err
		},
	}, &cobra.Command{
		Use:    WorkerCommand,
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return helm.Work(cmd.Context(), cmd.InOrStdin(), cmd.OutOrStdout())
		},
	})
	return root
}

// addChartFlags adds the flags of the Helm engine, and returns what makes it once they are parsed.
func addChartFlags(cmd *cobra.Command, helm Helm) func() (plan.Charts, error) {
	repositories := cmd.Flags().StringArray("chart-repository", nil, "allow charts only at or below this `URL` (repeatable; default: anywhere)")
	plainHTTP := cmd.Flags().Bool("plain-http", false, "reach OCI registries without TLS")
	return func() (plan.Charts, error) { return helm.New(*repositories, *plainHTTP) }
}

func addTrustFlag(cmd *cobra.Command) *[]string {
	return cmd.Flags().StringSlice("trusted-namespace", nil,
		"let Templates in this `namespace`, and their instances, read and write wherever the operator can (repeatable)")
}
