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
	group := func(id, title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: id, Title: title})
		for _, cmd := range commands {
			cmd.GroupID = id
		}
		root.AddCommand(commands...)
	}
	group("local", "On your machine, with no cluster:", newInitCommand(), newRenderCommand(), newValidateCommand(),
		newServeCommand(), newExplainCommand(), newDiffCommand(), newPlaygroundCommand())
	group("cluster", "In a cluster:", newControllerCommand(), newAgentCommand(), newCRDsCommand(), newConfigCommand(), newDoctorCommand())
	root.AddCommand(newVersionCommand())
	return root
}
