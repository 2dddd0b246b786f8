// Package cli is the command line of platen-templates.
package cli

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/platen-ingress/platen/internal/operator/api"
	"github.com/platen-ingress/platen/internal/operator/helm"
	"github.com/platen-ingress/platen/internal/operator/plan"
	"github.com/platen-ingress/platen/internal/version"
)

// workerCommand is the hidden command with which the binary starts itself to render a chart.
const workerCommand = "render-chart"

// New returns the root command. RenderChart is the body of Helm's worker process.
func New(renderChart func(ctx context.Context, in io.Reader, out io.Writer) error) *cobra.Command {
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
	root.AddCommand(newRenderCommand(), newValidateCommand(), newControllerCommand(), &cobra.Command{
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
		Use:    workerCommand,
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return renderChart(cmd.Context(), cmd.InOrStdin(), cmd.OutOrStdout())
		},
	})
	return root
}

// addChartFlags adds the flags of the Helm engine, and returns what makes it once they are parsed.
func addChartFlags(cmd *cobra.Command) func() (plan.Charts, error) {
	repositories := cmd.Flags().StringArray("chart-repository", nil, "allow charts only at or below this `URL` (repeatable; default: anywhere)")
	plainHTTP := cmd.Flags().Bool("plain-http", false, "reach OCI registries without TLS")
	return func() (plan.Charts, error) {
		self, err := os.Executable()
		if err != nil {
			return nil, fmt.Errorf("find this program, which renders charts in a process of their own: %w", err)
		}
		return helm.New(helm.Options{Command: []string{self, workerCommand}, Repositories: *repositories, PlainHTTP: *plainHTTP}), nil
	}
}

func addTrustFlag(cmd *cobra.Command) *[]string {
	return cmd.Flags().StringSlice("trusted-namespace", nil,
		"let Templates in this `namespace`, and their instances, read and write wherever the operator can (repeatable)")
}
