package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"k8s.io/klog/v2"

	"github.com/platen-ingress/platen/internal/command"
	"github.com/platen-ingress/platen/internal/httpserve"
	"github.com/platen-ingress/platen/internal/kube"
	"github.com/platen-ingress/platen/internal/loglevel"
	"github.com/platen-ingress/platen/internal/operator"
	"github.com/platen-ingress/platen/internal/version"
)

// patience bounds the reading of a request, and the wait for one at the end.
const patience = 10 * time.Second

type controllerFlags struct {
	kubeconfig, namespace, lease, logLevel string
	leaderElect                            bool
	health, webhook, certDir               string
	operator                               operator.Options
}

func newControllerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "controller",
		Short: "Run the operator",
		Example: `  # Against the cluster of the current kubeconfig
  platen-templates controller --trusted-namespace platform`,
		Args: cobra.NoArgs,
	}
	var f controllerFlags
	flags := cmd.Flags()
	flags.StringVar(&f.kubeconfig, "kubeconfig", "", "the kubeconfig `file` (default: as kubectl, else the pod's account)")
	flags.BoolVar(&f.leaderElect, "leader-elect", false, "work only while holding a Lease, so that several replicas can run")
	flags.StringVar(&f.lease, "lease", "platen-templates", "the Lease's `name`")
	flags.StringVar(&f.namespace, "namespace", "", "the Lease's namespace (default: the pod's, or the kubeconfig's)")
	flags.StringVar(&f.logLevel, "log-level", "info", "debug, info, warn or error")
	flags.StringVar(&f.health, "health-address", "", "serve /healthz and /readyz on this `address`")
	flags.StringVar(&f.certDir, "webhook-cert-dir", "", "serve strict mode's webhook, with the tls.crt and tls.key in this `folder`")
	flags.StringVar(&f.webhook, "webhook-address", ":9443", "the webhook's `address`")
	flags.StringVar(&f.operator.WebhookConfiguration, "webhook-configuration", "platen-templates", "the `name` of its ValidatingWebhookConfiguration")
	flags.IntVar(&f.operator.Workers, "workers", 4, "how many instances to handle at once")
	trusted, newCharts := addTrustFlag(cmd), addChartFlags(cmd)

	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		level, err := loglevel.Parse(f.logLevel)
		if err != nil {
			return command.Usagef("--log-level: %w", err)
		}
		if f.operator.Workers < 1 {
			return command.Usagef("--workers must be at least 1")
		}
		f.operator.Log = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: level}))
		klog.SetLogger(kube.ClientLogger(f.operator.Log))
		f.operator.Trusted = *trusted
		if f.operator.Charts, err = newCharts(); err != nil {
			return err
		}
		return f.run(cmd.Context())
	}
	return cmd
}

func (f *controllerFlags) run(ctx context.Context) error {
	config, namespace, err := kube.Config(f.kubeconfig)
	if err != nil {
		return err
	}
	if f.operator.Config = config; f.certDir == "" {
		f.operator.WebhookConfiguration = ""
	}
	o, err := operator.New(f.operator)
	if err != nil {
		return err
	}
	defer o.Close()
	if err := o.CheckCRDs(ctx); err != nil {
		return err
	}

	log := f.operator.Log
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	if f.certDir != "" {
		handler, err := o.Webhook(ctx)
		if err != nil {
			return err
		}
		server := httpserve.New(handler, log)
		server.ReadTimeout = patience
		if server.TLSConfig, err = httpserve.TLSConfig(f.certDir); err != nil {
			return fmt.Errorf("webhook: %w", err)
		}
		listener, err := net.Listen("tcp", f.webhook)
		if err != nil {
			return fmt.Errorf("webhook: %w", err)
		}
		log.Info("serving the webhook", "address", listener.Addr().String())
		group.Go(func() error { return httpserve.Until(ctx, server, listener, patience) })
	}
	if f.health != "" { // after the webhook, which is what a ready replica offers
		listener, err := net.Listen("tcp", f.health)
		if err != nil {
			return fmt.Errorf("--health-address: %w", err)
		}
		probes := http.NewServeMux()
		ok := func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "ok") }
		probes.HandleFunc("GET /healthz", ok)
		probes.HandleFunc("GET /readyz", ok)
		group.Go(func() error { return httpserve.Until(ctx, httpserve.New(probes, log), listener, patience) })
	}
	log.Info("starting", "version", version.String(), "trusted", f.operator.Trusted)
	group.Go(func() error {
		if !f.leaderElect {
			o.Run(ctx)
			return nil
		}
		host, _ := os.Hostname() // it only makes the Lease easier to read
		timing := kube.Timing{LeaseDuration: 15 * time.Second, RenewDeadline: 10 * time.Second, RetryPeriod: 2 * time.Second}
		kube.NewElector(o.Client(), cmp.Or(f.namespace, namespace), f.lease, host+"_"+rand.Text()[:8], timing, log).Run(ctx, o.Run)
		return nil
	})
	return group.Wait()
}
