package cli

import (
	"context"
	"fmt"
	"io"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/internal/input"
	"github.com/platen-ingress/platen/internal/shown"
)

type renderFlags struct {
	input       input.Options
	target      target
	out, format string
	check       bool
}

func newRenderCommand() *cobra.Command {
	flags := renderFlags{format: "text"}
	cmd := &cobra.Command{
		Use:   "render -f PATH...",
		Short: "Print the haproxy.cfg for some manifests",
		Long: `Render the templates once and print haproxy.cfg. It needs no cluster and no HAProxy.

Without a HAProxyTemplateConfig among the inputs, the bundled libraries are used.
Certificates, secret files and passwords are not printed; --out writes them to files.`,
		Example: `  # What would this cluster's Ingresses become?
  kubectl get ingress,service,endpointslice,secret -A -o yaml | platen render -f -

  # Write haproxy.cfg with its maps and certificates, and have HAProxy check them
  platen render -f manifests/ --out /tmp/haproxy --check

  # Maps, status patches and events too
  platen render -f manifests/ -o json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			flags.input.Stdin = cmd.InOrStdin()
			return flags.run(cmd.Context(), cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	flags.input.AddFlags(cmd)
	flags.target.addFlags(cmd)
	f := cmd.Flags()
	f.StringVar(&flags.out, "out", "", "also write haproxy.cfg and all its files into this `folder`")
	addChoice(cmd, &flags.format, "output", "o", "`format`: text (haproxy.cfg) or json (everything)", "text", "json")
	f.BoolVar(&flags.check, "check", false, "fail unless haproxy -c accepts the result")
	return cmd
}

func (f *renderFlags) run(ctx context.Context, stdout, stderr io.Writer) error {
	version, err := f.target.version(ctx)
	if err != nil {
		return err
	}
	var base string
	if f.out != "" {
		if base, err = filepath.Abs(f.out); err != nil {
			return err
		}
	}
	j, err := newJob(ctx, f.input, version, new(shown.Secrets), stderr)
	if err != nil {
		return err
	}
	defer j.close()
	j.input.BaseDir = base
	var checker *dataplane.Checker
	if f.check {
		checker = &dataplane.Checker{Binary: f.target.binary, BaseDir: base}
	}
	out, err := j.render(ctx, checker)
	if err != nil {
		return err
	}
	for _, warning := range out.Warnings {
		fmt.Fprintln(stderr, "warning:", j.secrets.Mask(warning.String()))
	}
	for _, e := range out.Events {
		fmt.Fprintf(stderr, "warning: %s %s/%s: %s: %s\n", e.Kind, e.Namespace, e.Name, e.Reason, j.secrets.Mask(e.Message))
	}
	if f.out != "" {
		if err := writeTree(base, j.Spec.Dataplane, out.Bundle); err != nil {
			return fmt.Errorf("--out: %w", err)
		}
	}

	config, masked := maskPasswords(out.Config.String(), j.Spec)
	if masked && f.out == "" {
		fmt.Fprintln(stderr, "note: passwords are masked here; --out writes haproxy.cfg with them")
	}
	if f.format == "json" {
		return printRendered(stdout, config, j.Inputs, out)
	}
	_, err = io.WriteString(stdout, config)
	return err
}
