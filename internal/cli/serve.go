package cli

import (
	"errors"
	"net"
	"os"
	"regexp"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/platen-ingress/platen/controller/serve"
	"github.com/platen-ingress/platen/internal/command"
	"github.com/platen-ingress/platen/internal/input"
)

func newServeCommand() *cobra.Command {
	var (
		in   input.Options
		opts serve.Options
	)
	cmd := &cobra.Command{
		Use:   "serve -f PATH...",
		Short: "Run HAProxy from manifests, and follow their changes",
		Long: `Serve is the whole of Platen without a cluster. It starts HAProxy, follows the
files, and applies every change. A file, an object or a configuration that is at
fault is reported, and its last good content stays. HAProxy ends when serve does.

HAProxy's access log goes to standard output, and Platen's log to standard error.`,
		Example: `  # Serve a folder of Ingresses, Services and EndpointSlices
  platen serve -f manifests/

  # On every interface, with the rendered files where you can read them
  platen serve -f manifests/ --http :8080 --https :8443 --state-dir ./state`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			for _, flag := range []string{"http", "https", "admin"} {
				if address := cmd.Flag(flag).Value.String(); !isListenAddress(address) {
					return command.Usagef("--%s %q: want HOST:PORT or :PORT, such as %s", flag, address, cmd.Flag(flag).DefValue)
				}
			}
			if opts.HTTP == opts.HTTPS && !anyPort.MatchString(opts.HTTP) {
				return command.Usagef("--http and --https are both %s", opts.HTTP)
			}
			opts.Paths, opts.SchemaDir, opts.Class = in.Paths, in.SchemaDir, in.Class
			opts.Stdin, opts.Output, opts.Log = cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr()
			tuneMemory(cmd.Context())
			if err := serve.Run(cmd.Context(), opts); err != nil {
				return errors.New(serve.Describe(err))
			}
			return nil
		},
	}
	in.AddFlags(cmd)
	flags := cmd.Flags()
	flags.StringVar(&opts.HTTP, "http", serve.DefaultHTTP, "`address` for HTTP; port 0 picks a free one")
	flags.StringVar(&opts.HTTPS, "https", serve.DefaultHTTPS, "`address` for HTTPS")
	flags.StringVar(&opts.Admin, "admin", serve.DefaultAdmin, "`address` for /healthz, /readyz, /metrics and /debug/")
	flags.StringVar(&opts.StateDir, "state-dir", "", "`folder` for haproxy.cfg and its files (default: a temporary one)")
	flags.StringVar(&opts.HAProxy, "haproxy", "haproxy", "`path` of the HAProxy binary")
	flags.StringVar(&opts.LogLevel, "log-level", os.Getenv("LOG_LEVEL"), "TRACE, DEBUG, INFO, WARN or ERROR; the config's logging.level beats this `level` ($LOG_LEVEL)")
	return cmd
}

var (
	// The host ends up in haproxy.cfg, so it may hold nothing that means more there.
	listenHost = regexp.MustCompile(`^[\w.:-]*$`)
	anyPort    = regexp.MustCompile(`:0$`)
)

func isListenAddress(address string) bool {
	host, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	return err == nil && listenHost.MatchString(host)
}
