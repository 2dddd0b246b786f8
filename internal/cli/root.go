// Package cli is the command line of platen, one file for each command.
package cli

import (
	"github.com/spf13/cobra"

	"github.com/platen-ingress/platen/internal/command"
	"github.com/platen-ingress/platen/internal/version"
)

// Main runs platen on the process's arguments and returns the exit status.
func Main() int { return command.Main(newRootCommand()) }

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "platen",
		Short: "Turn Kubernetes objects into a running HAProxy, through templates that you own",
		Example: `  # Print the haproxy.cfg for a folder of manifests
  platen render -f manifests/

  # Serve them, with no cluster
  platen serve -f manifests/`,
		Version: version.String(),
	}
	root.AddCommand(newRenderCommand())
	root.AddCommand(newServeCommand())
	root.AddCommand(newVersionCommand())
	root.AddCommand(newAgentCommand())
	root.AddCommand(newControllerCommand())
	root.AddCommand(newCRDsCommand())
	root.AddCommand(newConfigCommand())
	root.AddCommand(newDoctorCommand())
	root.AddCommand(newValidateCommand())
	return root
}
