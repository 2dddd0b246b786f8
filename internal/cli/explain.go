package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/net/http/httpguts"

	"github.com/platen-ingress/platen/dataplane/sandbox"
	"github.com/platen-ingress/platen/internal/command"
	"github.com/platen-ingress/platen/internal/explain"
	"github.com/platen-ingress/platen/internal/input"
	"github.com/platen-ingress/platen/internal/shown"
	"github.com/platen-ingress/platen/internal/style"
	"github.com/platen-ingress/platen/internal/testreport"
	"github.com/platen-ingress/platen/merge"
)

type explainFlags struct {
	input  input.Options
	target target
	format string

	line         int
	file, object string
	request      merge.HTTPRequest
	headers      []string
}

func newExplainCommand() *cobra.Command {
	flags := explainFlags{format: "text"}
	cmd := &cobra.Command{
		Use:   "explain -f PATH... (--line N | --object KIND/NS/NAME | --request URL)",
		Short: "Say where a line came from, what an object led to, or what serves a URL",
		Long: `Render the inputs as render does, and answer one question about the result.

--request asks a scratch HAProxy, in which an echo server stands in for every
endpoint. It contacts nothing else. The other two questions need no HAProxy.`,
		Example: `  # Which snippet printed line 120 of haproxy.cfg, and from which objects?
  platen explain -f manifests/ --line 120

  # The same for a map
  platen explain -f manifests/ --file host.map --line 1

  # Which lines did this Ingress lead to?
  platen explain -f manifests/ --object Ingress/default/shop

  # Which route, backend and endpoints serve this URL, or why does none?
  platen explain -f manifests/ --request https://shop.test/api/orders -H 'X-Canary: always'`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return flags.run(cmd) },
	}
	flags.input.AddFlagsWithName(cmd, "filename")
	flags.target.addFlags(cmd)
	f := cmd.Flags()
	f.IntVar(&flags.line, "line", 0, "explain the line with this `number`")
	f.StringVar(&flags.file, "file", "", "the `output` that --line counts in, such as host.map (default haproxy.cfg)")
	f.StringVar(&flags.object, "object", "", "list the lines that the object `KIND/NS/NAME` led to")
	f.StringVar(&flags.request.URL, "request", "", "follow a request for this `URL`")
	f.StringVarP(&flags.request.Method, "method", "X", "GET", "the request's `method`")
	f.StringArrayVarP(&flags.headers, "header", "H", nil, "a header of the request, as `'Name: value'`; repeatable")
	addChoice(cmd, &flags.format, "output", "o", "`format`: text or json", "text", "json")
	completeWith(cmd, "method", "GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")
	cmd.MarkFlagsOneRequired("line", "object", "request")
	cmd.MarkFlagsMutuallyExclusive("line", "object", "request")
	return cmd
}

func (f *explainFlags) run(cmd *cobra.Command) error {
	ctx := cmd.Context()
	ask, err := f.question(ctx, cmd.Flags())
	if err != nil {
		return err
	}
	version, err := f.target.version(ctx)
	if err != nil {
		return err
	}
	f.input.Stdin = cmd.InOrStdin()
	j, err := newJob(ctx, f.input, version, new(shown.Secrets), cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	defer j.close()
	e, err := explain.New(ctx, explain.Subject{Renderer: j.renderer, Spec: j.Spec, Input: j.input, Definition: j.Definition})
	if err != nil {
		return described(err)
	}
	answer, err := ask(e)
	if err != nil {
		return described(err)
	}
	stdout := cmd.OutOrStdout()
	if f.format == "json" {
		return testreport.Encode(stdout, f.format, answer)
	}
	_, err = io.WriteString(stdout, answer.Format(style.For(stdout)))
	return err
}

// question checks the flags, and returns the function that answers what they ask.
func (f *explainFlags) question(ctx context.Context, set *pflag.FlagSet) (func(*explain.Explainer) (explain.Answer, error), error) {
	for _, pair := range [][2]string{{"file", "line"}, {"method", "request"}, {"header", "request"}} {
		if set.Changed(pair[0]) && !set.Changed(pair[1]) {
			return nil, command.Usagef("--%s goes with --%s", pair[0], pair[1])
		}
	}
	switch {
	case set.Changed("line"):
		if f.line < 1 {
			return nil, command.Usagef("--line %d: lines count from 1", f.line)
		}
		return func(e *explain.Explainer) (explain.Answer, error) { return e.Line(f.file, f.line) }, nil
	case set.Changed("object"):
		object, err := explain.ParseObject(f.object)
		if err != nil {
			return nil, command.Usagef("--object %q: %w", f.object, err)
		}
		return func(e *explain.Explainer) (explain.Answer, error) { return e.Object(ctx, object) }, nil
	}
	if err := explain.CheckRequest(f.request); err != nil {
		return nil, command.Usagef("--request: %w", err)
	}
	f.request.Headers = map[string]string{}
	for _, header := range f.headers {
		name, value, ok := strings.Cut(header, ":")
		if !ok || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, command.Usagef("--header %q: want 'Name: value'", header)
		}
		name = http.CanonicalHeaderKey(name)
		if _, repeated := f.request.Headers[name]; repeated {
			return nil, command.Usagef("--header %s is given twice; put its values in one", name)
		}
		f.request.Headers[name] = strings.TrimSpace(value)
	}
	haproxy, err := sandbox.New(ctx, sandbox.Options{Binary: f.target.binary})
	if err != nil {
		return nil, fmt.Errorf("%w\n--request needs HAProxy: install it, or name it with --haproxy", err)
	}
	return func(e *explain.Explainer) (explain.Answer, error) { return e.Request(ctx, haproxy, f.request) }, nil
}
