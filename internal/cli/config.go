package cli

import (
	"cmp"
	"io"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/platen-ingress/platen/internal/command"
	"github.com/platen-ingress/platen/internal/inspect"
	"github.com/platen-ingress/platen/internal/kube"
)

// installationFlags pick an installation in a cluster.
type installationFlags struct{ kubeconfig, namespace, name string }

func (f *installationFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.kubeconfig, "kubeconfig", "", "the kubeconfig `file` (default: as kubectl)")
	cmd.Flags().StringVarP(&f.namespace, "namespace", "n", "", "the controller's namespace (default: that of the current context)")
	cmd.Flags().StringVar(&f.name, "crd-name", "", "the `name` of the HAProxyTemplateConfig (default: the only one)")
}

// with calls use on the installation.
func (f *installationFlags) with(cmd *cobra.Command, use func(*inspect.Installation) error) error {
	config, namespace, err := kube.Config(f.kubeconfig)
	if err != nil {
		return err
	}
	client, err := kube.NewClient(config)
	if err != nil {
		return err
	}
	defer client.Close()
	installation, err := inspect.Find(cmd.Context(), client, cmp.Or(f.namespace, namespace), f.name)
	if err != nil {
		return err
	}
	return use(installation)
}

func newConfigCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "config",
		Short:   "Look at the configuration of a controller in a cluster",
		Example: "  platen config view -n platen",
	}
	cmd.AddCommand(newConfigViewCommand())
	return cmd
}

func newConfigViewCommand() *cobra.Command {
	var (
		where          installationFlags
		input, invalid bool
		file           string
	)
	cmd := &cobra.Command{
		Use:   "view",
		Short: "Print the haproxy.cfg that a controller has published",
		Long:  "Print the haproxy.cfg that a controller has published, decompressed. Password hashes are masked.",
		Example: `  platen config view -n platen

  # One of its maps
  platen config view -n platen --file host.map

  # The config merged with its libraries
  platen config view -n platen --input`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if input && (invalid || file != "") {
				return command.Usagef("--input cannot be combined with --invalid or --file")
			}
			return where.with(cmd, func(in *inspect.Installation) error {
				if !input {
					text, err := in.Published(cmd.Context(), file, invalid)
					if err == nil {
						_, err = io.WriteString(cmd.OutOrStdout(), text)
					}
					return err
				}
				merged, err := in.Merged(cmd.Context())
				if err != nil {
					return err
				}
				text, err := yaml.Marshal(merged.Spec)
				if err == nil {
					_, err = cmd.OutOrStdout().Write(text)
				}
				return err
			})
		},
	}
	where.register(cmd)
	cmd.Flags().BoolVar(&input, "input", false, "print the merged spec instead")
	cmd.Flags().BoolVar(&invalid, "invalid", false, "print the render that is failing instead")
	cmd.Flags().StringVar(&file, "file", "", "print the map, general file or crt-list with this `name` or path instead")
	return cmd
}
