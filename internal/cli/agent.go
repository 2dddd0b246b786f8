package cli

import (
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/platen-ingress/platen/dataplane/agent"
	"github.com/platen-ingress/platen/internal/command"
	"github.com/platen-ingress/platen/internal/loglevel"
	"github.com/platen-ingress/platen/internal/plaintext"
	"github.com/platen-ingress/platen/internal/version"
)

func newAgentCommand() *cobra.Command {
	var options agent.Options
	cmd := &cobra.Command{
		Use:   "agent",
		Short: "Run the sidecar that applies the controller's changes to one HAProxy",
		Long: `Run the sidecar that applies the controller's changes to one HAProxy.

The agent shares HAProxy's base folder and talks to its master socket. It never
talks to Kubernetes. The controller proves itself by mutual TLS (--tls-dir) or
else with the user name and password in DATAPLANE_USERNAME and
DATAPLANE_PASSWORD. Logs are JSON on stdout, at the level in LOG_LEVEL.`,
		Example: `  # The agent first, since it writes a configuration for HAProxy to start from
  platen agent --master-socket /run/platen/master.sock --tls-dir /etc/agent-tls --tls-client-name platen-controller &
  cd /etc/haproxy && haproxy -W -db -S /run/platen/master.sock,mode,600 -f haproxy.cfg`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			options.User, options.Password = plaintext.Value(os.Getenv("DATAPLANE_USERNAME")), plaintext.Value(os.Getenv("DATAPLANE_PASSWORD"))
			switch {
			case options.TLSDir == "" && (options.User == "" || options.Password == ""):
				return command.Usagef("give --tls-dir, or set DATAPLANE_USERNAME and DATAPLANE_PASSWORD")
			case options.TLSDir != "" && options.TLSClientName == "":
				return command.Usagef("--tls-dir needs --tls-client-name, the DNS name in the controller's certificate")
			case options.ReloadTimeout <= 0 || options.ReloadTimeout > time.Minute:
				return command.Usagef("--reload-timeout must be above 0 and at most 60s")
			}
			level, err := loglevel.Parse(os.Getenv("LOG_LEVEL"))
			if err != nil {
				return fmt.Errorf("LOG_LEVEL: %w", err)
			}
			options.Logger = slog.New(slog.NewJSONHandler(cmd.OutOrStdout(), &slog.HandlerOptions{Level: level}))
			options.Version = version.String()
			return agent.Run(cmd.Context(), options)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&options.Dir, "base-dir", "/etc/haproxy", "HAProxy's base `folder`")
	flags.StringVar(&options.Config, "config", "haproxy.cfg", "the configuration `file`, relative to the base")
	flags.StringVar(&options.MasterSocket, "master-socket", "haproxy-master.sock", "HAProxy's master `socket` (-S), absolute or relative to the base")
	flags.StringVar(&options.Binary, "haproxy", "haproxy", "the `binary` that checks configurations; of the same series as the running one")
	flags.StringVar(&options.Listen, "listen", ":5555", "the `address` for the controller")
	flags.StringVar(&options.MetricsListen, "metrics-listen", ":5557", "the `address` for /metrics, /healthz, /readyz and /drain; empty for none")
	flags.StringVar(&options.BootstrapStatus, "bootstrap-status", ":8404",
		"the `address` on which HAProxy answers probes until it has a configuration; empty to write none")
	flags.DurationVar(&options.MinReloadInterval, "reload-interval-min", 0, "the least time between reloads, even if the controller asks for less")
	flags.DurationVar(&options.ReloadTimeout, "reload-timeout", time.Minute, "the longest that a reload may take; at most 60s")
	flags.DurationVar(&options.Drain.QuietPeriod, "drain-quiet-period", 2*time.Second, "/drain answers once no new connection has come for this long")
	flags.DurationVar(&options.Drain.MaxWait, "drain-max-wait", 10*time.Second, "/drain answers after this long regardless")
	flags.StringSliceVar(&options.Drain.IgnoreFrontends, "drain-ignore-frontend", []string{"status"}, "`frontends` whose connections /drain does not count")
	flags.StringVar(&options.TLSDir, "tls-dir", os.Getenv("AGENT_TLS_DIR"), "a `folder` with tls.crt, tls.key and ca.crt, for mutual TLS (AGENT_TLS_DIR)")
	flags.StringVar(&options.TLSClientName, "tls-client-name", os.Getenv("AGENT_TLS_CLIENT_NAME"),
		"the DNS `name` that the controller's certificate must hold (AGENT_TLS_CLIENT_NAME)")
	return cmd
}
