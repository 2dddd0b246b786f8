package cli

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/internal/command"
	"github.com/platen-ingress/platen/internal/input"
	"github.com/platen-ingress/platen/internal/shown"
	"github.com/platen-ingress/platen/internal/style"
	"github.com/platen-ingress/platen/internal/testreport"
	"github.com/platen-ingress/platen/templating/render"
)

type diffFlags struct {
	input          input.Options
	to             []string
	target         target
	format, failOn string
	check          bool
}

// A change is the result of `platen diff`.
type change struct {
	Plan    string   `json:"plan"`
	Reasons []string `json:"reasons"`
	Diff    string   `json:"diff"`
}

// plans are in the order of their cost.
var plans = []string{"none", "runtime", "reload"}

func newDiffCommand() *cobra.Command {
	flags := diffFlags{format: "text"}
	cmd := &cobra.Command{
		Use:   "diff -f OLD... --to NEW...",
		Short: "Show what a change does to the output, and whether HAProxy would reload",
		Long: `Render two sets of inputs and print a unified diff of all their output, with
secrets masked. The last line is "plan: none", "plan: runtime" or "plan: reload".

Each side is a whole set of inputs: name what they share in both.`,
		Example: `  # What does this branch change?
  git worktree add /tmp/main main
  platen diff -f /tmp/main/manifests --to manifests

  # What does a new config do to this cluster? Fail if it needs a reload
  kubectl get ingress,service,endpointslice,secret -A -o yaml > cluster.yaml
  platen diff -f cluster.yaml -f old.yaml --to cluster.yaml --to new.yaml --fail-on reload`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return command.Usagef("%q needs a flag: -f for the old inputs, or --to for the new ones", args[0])
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return flags.run(cmd) },
	}
	flags.input.AddFlags(cmd)
	flags.target.addFlags(cmd)
	cmd.Flags().StringArrayVar(&flags.to, "to", nil, "a `path` of the new inputs, as for -f; repeatable")
	cmd.Flags().BoolVar(&flags.check, "check", false, "fail unless haproxy -c accepts the new output")
	addChoice(cmd, &flags.format, "output", "o", "`format`: text or json", "text", "json")
	addChoice(cmd, &flags.failOn, "fail-on", "", "exit with status 1 if the change takes this `plan` or more: runtime or reload", plans[1:]...)
	cobra.CheckErr(cmd.MarkFlagRequired("to"))
	return cmd
}

func (f *diffFlags) run(cmd *cobra.Command) error {
	if slices.Contains(f.input.Paths, "-") && slices.Contains(f.to, "-") {
		return command.Usagef("standard input can be only one of the two sides")
	}
	f.input.Stdin = cmd.InOrStdin()
	c, err := f.compare(cmd.Context(), cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	if stdout := cmd.OutOrStdout(); f.format == "json" {
		err = testreport.Encode(stdout, f.format, c)
	} else {
		err = c.print(stdout, style.For(stdout))
	}
	if err == nil && f.failOn != "" && slices.Index(plans, c.Plan) >= slices.Index(plans, f.failOn) {
		return fmt.Errorf("the plan is %s, and --fail-on is %s", c.Plan, f.failOn)
	}
	return err
}

func (f *diffFlags) compare(ctx context.Context, log io.Writer) (*change, error) {
	version, err := f.target.version(ctx)
	if err != nil {
		return nil, err
	}
	now := time.Now()
	// As in a controller, each render sees the one before it running.
	var running *render.Output
	var secrets shown.Secrets
	advance := func(paths []string, renders int, checker *dataplane.Checker) error {
		opts := f.input
		opts.Paths = paths
		j, err := newJob(ctx, opts, version, &secrets, log)
		if err != nil {
			return err
		}
		defer j.close()
		for range renders {
			if j.input.Now = now; running != nil {
				j.input.CurrentConfig, j.input.CurrentFiles = dataplane.NewServerIndex(running.Config), running.Files
			}
			if running, err = j.render(ctx, checker); err != nil {
				return err
			}
		}
		return nil
	}
	// Twice, so that what differs between a first render and a later one is no change.
	if err := advance(f.input.Paths, 2, nil); err != nil {
		return nil, fmt.Errorf("in the old inputs (-f):\n%w", err)
	}
	before := running
	var checker *dataplane.Checker
	if f.check {
		checker = &dataplane.Checker{Binary: f.target.binary}
	}
	if err := advance(f.to, 1, checker); err != nil {
		return nil, fmt.Errorf("in the new inputs (--to):\n%w", err)
	}

	plan := new(dataplane.Planner).Plan(before.Bundle, running.Bundle, version)
	c := &change{Plan: "none", Reasons: []string{}} // also if only files change that HAProxy need not hear of
	if plan.Mode == dataplane.ModeRuntime || plan.Mode == dataplane.ModeReload {
		c.Plan = string(plan.Mode)
	}
	for _, reason := range plan.Reasons {
		c.Reasons = append(c.Reasons, secrets.Mask(reason))
	}
	c.Diff, err = shown.Diff(before, running, &secrets)
	return c, err
}

func (c *change) print(w io.Writer, s style.Style) error {
	out := bufio.NewWriter(w)
	for line := range strings.Lines(c.Diff) {
		line = strings.TrimSuffix(line, "\n")
		switch {
		case strings.HasPrefix(line, "--- "), strings.HasPrefix(line, "+++ "):
			line = s.Bold(line)
		case strings.HasPrefix(line, "@@"):
			line = s.Cyan(line)
		case strings.HasPrefix(line, "-"):
			line = s.Red(line)
		case strings.HasPrefix(line, "+"):
			line = s.Green(line)
		}
		fmt.Fprintln(out, line)
	}
	if c.Diff != "" {
		fmt.Fprintln(out)
	}
	for _, reason := range c.Reasons {
		fmt.Fprintln(out, "reason:", reason)
	}
	paint := s.Green
	if c.Plan == "reload" {
		paint = s.Yellow
	}
	fmt.Fprintln(out, paint("plan: "+c.Plan))
	return out.Flush()
}
