package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os/exec"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/platen-ingress/platen/capabilities"
	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/httpfetch"
	"github.com/platen-ingress/platen/internal/command"
	"github.com/platen-ingress/platen/internal/input"
	"github.com/platen-ingress/platen/templating"
	"github.com/platen-ingress/platen/templating/render"
)

// assumedHAProxy is the version to render for when there is no HAProxy to ask.
var assumedHAProxy = capabilities.Version{Major: 3, Minor: 4}

type renderFlags struct {
	input                   input.Options
	haproxy, haproxyVersion string
	out, format             string
	check                   bool
}

func newRenderCommand() *cobra.Command {
	var flags renderFlags
	cmd := &cobra.Command{
		Use:   "render -f PATH...",
		Short: "Print the haproxy.cfg for some manifests",
		Long: `Render the templates once and print haproxy.cfg. It needs no cluster and no HAProxy.

Without a HAProxyTemplateConfig among the inputs, the bundled libraries are used.
Keys and credentials are never printed; --out writes them to files.`,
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
	f := cmd.Flags()
	f.StringVar(&flags.haproxy, "haproxy", "", "the HAProxy `binary` (default: haproxy on PATH)")
	f.StringVar(&flags.haproxyVersion, "haproxy-version", "", "the `version` to render for (default: the binary's, or "+assumedHAProxy.Series()+" if there is none)")
	f.StringVar(&flags.out, "out", "", "also write haproxy.cfg and all its files into this `folder`")
	f.StringVarP(&flags.format, "output", "o", "text", "`format`: text (haproxy.cfg) or json (everything)")
	f.BoolVar(&flags.check, "check", false, "fail unless haproxy -c accepts the result")
	return cmd
}

func (f *renderFlags) run(ctx context.Context, stdout, stderr io.Writer) error {
	if f.format != "text" && f.format != "json" {
		return command.Usagef("--output is text or json, not %q", f.format)
	}
	version, err := targetVersion(ctx, f.haproxy, f.haproxyVersion)
	if err != nil {
		return err
	}
	var base string
	if f.out != "" {
		if base, err = filepath.Abs(f.out); err != nil {
			return err
		}
	}
	in, err := input.Load(ctx, f.input)
	if err != nil {
		return err
	}
	for _, o := range in.Overrides {
		fmt.Fprintf(stderr, "note: the config replaces %s of library %s\n", o.Field, o.Library)
	}
	for _, warning := range in.Warnings {
		fmt.Fprintln(stderr, "warning:", warning)
	}
	var checker *dataplane.Checker
	if f.check {
		checker = &dataplane.Checker{Binary: f.haproxy, BaseDir: base}
	}
	out, err := renderOnce(ctx, in, version, base, checker, stderr)
	if err != nil {
		return err
	}
	for _, warning := range out.Warnings {
		fmt.Fprintln(stderr, "warning:", warning)
	}
	for _, e := range out.Events {
		fmt.Fprintf(stderr, "warning: %s %s/%s: %s: %s\n", e.Kind, e.Namespace, e.Name, e.Reason, e.Message)
	}
	if f.out != "" {
		if err := writeTree(base, in.Spec.Dataplane, out.Bundle); err != nil {
			return fmt.Errorf("--out: %w", err)
		}
	}

	config, masked := maskPasswords(out.Config.String(), in.Spec)
	if masked && f.out == "" {
		fmt.Fprintln(stderr, "note: passwords are masked here; --out writes haproxy.cfg with them")
	}
	if f.format == "json" {
		return printRendered(stdout, config, in, out)
	}
	_, err = io.WriteString(stdout, config)
	return err
}

// targetVersion returns the HAProxy version to render for, given the values of
// --haproxy and --haproxy-version.
func targetVersion(ctx context.Context, binary, asked string) (capabilities.Version, error) {
	if asked != "" {
		version, err := capabilities.Parse(asked)
		if err != nil {
			return version, command.Usagef("--haproxy-version: %w", err)
		}
		return version, nil
	}
	version, err := dataplane.BinaryVersion(ctx, binary)
	if binary == "" && errors.Is(err, exec.ErrNotFound) {
		return assumedHAProxy, nil
	}
	return version, err
}

// renderOnce compiles and renders the inputs and, if checker is not nil, has
// HAProxy judge the result. Its errors are ready to print.
func renderOnce(ctx context.Context, in *input.Inputs, version capabilities.Version, base string, checker *dataplane.Checker, log io.Writer) (*render.Output, error) {
	renderer, err := render.New(in.Spec, render.Options{Schemas: in.Schemas})
	if err != nil {
		return nil, errors.New(templating.Describe(err))
	}
	for _, warning := range in.WarnOfUnused(renderer.UnusedSnippets()) {
		fmt.Fprintln(log, "warning:", warning)
	}
	fetcher := httpfetch.New(httpfetch.Options{Logger: slog.New(slog.NewTextHandler(log, nil))})
	defer fetcher.Close()
	renderInput := render.Input{Stores: in.Readers(), Capabilities: capabilities.For(version), BaseDir: base, HTTP: fetcher.Preview()}
	out, err := renderer.Render(ctx, renderInput)
	if err != nil {
		return nil, errors.New(templating.Describe(err))
	}
	if err := out.CheckResources(); err != nil || checker == nil {
		return out, err
	}
	return out, renderer.Locate(ctx, renderInput, checker.Check(ctx, out.Bundle))
}
