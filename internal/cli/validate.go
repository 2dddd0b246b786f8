package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/platen-ingress/platen/dataplane/sandbox"
	"github.com/platen-ingress/platen/internal/command"
	"github.com/platen-ingress/platen/internal/input"
	"github.com/platen-ingress/platen/internal/testreport"
	"github.com/platen-ingress/platen/templating"
	"github.com/platen-ingress/platen/templating/render"
	"github.com/platen-ingress/platen/templating/suite"
)

type validateOptions struct {
	input   input.Options
	suite   suite.Options
	haproxy string
	output  string

	skipBundled, verbose, dumpRendered, dumpMerged bool
	snapshotDir                                    string
}

func newValidateCommand() *cobra.Command {
	o := &validateOptions{output: "summary"}
	cmd := &cobra.Command{
		Use:   "validate -f PATH...",
		Short: "Check a configuration and run its validationTests",
		Long: `Check a configuration as the controller does before it loads one: its structure, its paths,
its templates, and then its validationTests, on real HAProxy. Objects other than the config
and its libraries are skipped.`,
		Example: `  # Run every test
  platen validate -f config.yaml -f libraries/

  # Only your own, which is quicker
  platen validate -f config.yaml --skip-bundled

  # See why one fails
  platen validate -f config.yaml --test redirects --verbose --dump-rendered

  # Check a chart's output in CI
  helm template platen charts/platen | platen validate -f - -o json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd) },
	}
	o.input.AddFlags(cmd)
	flags := cmd.Flags()
	flags.StringVar(&o.haproxy, "haproxy", "", "the HAProxy `binary` (default: haproxy on PATH)")
	flags.StringArrayVar(&o.suite.Tests, "test", nil, "run only the test with this `name`; repeatable")
	flags.BoolVar(&o.skipBundled, "skip-bundled", false, "leave out the tests of the libraries inside the binary")
	addChoice(cmd, &o.output, "output", "o", "the report's `format`: summary, json or yaml", "summary", "json", "yaml")
	flags.IntVar(&o.suite.Workers, "workers", 0, "tests to run at once; 0 sizes it by CPU and memory")
	flags.BoolVar(&o.verbose, "verbose", false, "show the start of each failed assertion's target")
	flags.BoolVar(&o.dumpRendered, "dump-rendered", false, "print each test's output, except for secrets")
	flags.StringVar(&o.snapshotDir, "snapshot-dir", "", "write each test's output to `folder`/TEST/")
	flags.BoolVar(&o.dumpMerged, "dump-merged", false, "print the merged spec and stop")
	flags.BoolVar(&o.suite.Profile, "profile", false, "print the 20 templates and macros that take the most time")
	for _, alias := range []string{"trace-templates", "profile-includes", "debug-filters"} {
		flags.BoolVar(&o.suite.Profile, alias, false, "same as --profile")
	}
	cmd.MarkFlagsMutuallyExclusive("test", "skip-bundled")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("test", o.completeTest))
	return cmd
}

// completeTest offers the tests of the inputs that the command line names so far.
func (o *validateOptions) completeTest(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	opts := o.input
	opts.Stdin, opts.ConfigOnly = strings.NewReader(""), true
	opts.Paths = slices.Compact(slices.Sorted(slices.Values(opts.Paths))) // cobra parses the flags twice
	in, err := input.Load(cmd.Context(), opts)
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return in.Tests(true), cobra.ShellCompDirectiveNoFileComp
}

func (o *validateOptions) run(cmd *cobra.Command) error {
	if o.suite.Workers < 0 {
		return command.Usagef("--workers is %d; want 0 or more", o.suite.Workers)
	}
	ctx, stdout, stderr := cmd.Context(), cmd.OutOrStdout(), cmd.ErrOrStderr()
	o.input.Stdin, o.input.ConfigOnly = cmd.InOrStdin(), true
	in, err := input.Load(ctx, o.input)
	if err != nil {
		return err
	}
	for _, warning := range in.Warnings {
		cmd.PrintErrln("warning:", warning)
	}
	for _, override := range in.Overrides {
		cmd.PrintErrln("note:", override)
	}
	if o.dumpMerged {
		return testreport.Encode(stdout, o.output, in.Config.Spec)
	}
	renderer, err := render.New(in.Spec, render.Options{Schemas: in.Schemas})
	if err != nil {
		return errors.New(templating.Describe(err))
	}
	for _, warning := range in.WarnOfUnused(renderer.UnusedSnippets()) {
		cmd.PrintErrln("warning:", warning)
	}
	if o.suite.HAProxy, err = sandbox.New(ctx, sandbox.Options{Binary: o.haproxy}); err != nil {
		return fmt.Errorf("%w\nvalidate needs HAProxy: install it, or name it with --haproxy", err)
	}

	if o.skipBundled {
		if o.suite.Tests = in.Tests(false); len(o.suite.Tests) == 0 {
			return errors.New("the configuration compiles, but has no validationTests of its own")
		}
	}

	// A test that was asked for but stripped is no unknown name.
	stripped := in.StrippedTests
	if len(o.suite.Tests) > 0 {
		stripped = map[string]string{}
		o.suite.Tests = slices.DeleteFunc(o.suite.Tests, func(name string) bool {
			if reason, ok := in.StrippedTests[name]; ok {
				stripped[name] = reason
			}
			return stripped[name] != ""
		})
		if len(o.suite.Tests) == 0 {
			return testreport.New(&suite.Report{}, stripped, false).Write(stdout, o.output)
		}
	}
	o.suite.Resources = in.Resources
	progress := testreport.NewProgress(stderr)
	o.suite.Progress, o.suite.KeepOutput = progress.Update, o.dumpRendered || o.snapshotDir != ""
	report, runErr := suite.Run(ctx, renderer, in.Spec, o.suite)
	progress.Clear()
	if report == nil {
		return runErr
	}
	if len(report.Results)+len(stripped) == 0 {
		return errors.New("the configuration compiles, but has no validationTests")
	}

	// With json and yaml, stdout holds the one document and nothing else.
	extras := stdout
	if o.output != "summary" {
		extras = stderr
	}
	testreport.WriteWarnings(stderr, report)
	errs := []error{runErr}
	if o.dumpRendered {
		errs = append(errs, testreport.Dump(extras, report))
	}
	if o.suite.Profile {
		errs = append(errs, testreport.Profile(extras, report))
	}
	if o.snapshotDir != "" {
		errs = append(errs, testreport.Snapshot(o.snapshotDir, report))
	}
	errs = append(errs, testreport.New(report, stripped, o.verbose).Write(stdout, o.output))
	if report.Count(suite.Failed) > 0 {
		return cmp.Or(errors.Join(errs...), command.ErrReported)
	}
	return errors.Join(errs...)
}
