package cli

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/platen-ingress/platen/controller"
	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/dataplane/agent"
	"github.com/platen-ingress/platen/dataplane/dataplaneapi"
	"github.com/platen-ingress/platen/internal/command"
	"github.com/platen-ingress/platen/internal/kube"
	"github.com/platen-ingress/platen/internal/version"
)

// The values of --transport.
const (
	transportAgent        = "agent"
	transportDataPlaneAPI = "dataplane-api"
)

// controllerEnvironment gives the variable that stands in for each flag.
var controllerEnvironment = map[string]string{
	"crd-name":                           "CRD_NAME",
	"secret-name":                        "SECRET_NAME",
	"namespace":                          "POD_NAMESPACE",
	"pod-name":                           "POD_NAME",
	"controller-pod-selector":            "CONTROLLER_POD_SELECTOR",
	"webhook-cert-dir":                   "WEBHOOK_CERT_DIR",
	"webhook-port":                       "WEBHOOK_PORT",
	"webhook-resource-admission-timeout": "WEBHOOK_RESOURCE_ADMISSION_TIMEOUT",
	"debug-port":                         "DEBUG_PORT",
	"metrics-port":                       "METRICS_PORT",
	"kube-client-qps":                    "KUBE_CLIENT_QPS",
	"kube-client-burst":                  "KUBE_CLIENT_BURST",
	"transport":                          "TRANSPORT",
	"agent-tls-dir":                      "AGENT_TLS_DIR",
	"agent-tls-server-name":              "AGENT_TLS_SERVER_NAME",
	"haproxy":                            "HAPROXY_BINARY",
	"log-level":                          "LOG_LEVEL",
	"mutex-profile-fraction":             "MUTEX_PROFILE_FRACTION",
	"block-profile-rate":                 "BLOCK_PROFILE_RATE",
}

type controllerFlags struct {
	controller.Options
	kubeconfig                          string
	qps                                 float32
	burst                               int
	debugPort, metricsPort, webhookPort uint16
	transport, tlsDir, tlsServerName    string
	mutexFraction, blockRate            int
}

func newControllerCommand() *cobra.Command {
	var f controllerFlags
	cmd := &cobra.Command{
		Use:     "controller",
		Aliases: []string{"run"},
		Short:   "Run the Kubernetes controller",
		Long: `Watch a cluster, render its HAProxyTemplateConfig, and keep the HAProxy pods on the result.
The flags say only where to run; everything else comes from that config.
A flag beats its environment variable. Logs go to stdout.`,
		Example: `  # In a pod, as the Helm chart runs it
  platen controller --crd-name platen-config --debug-port 8080

  # From outside, given a route to the pods
  platen controller --kubeconfig ~/.kube/config --namespace platen`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			for name, variable := range controllerEnvironment {
				if value := os.Getenv(variable); value != "" && !cmd.Flags().Changed(name) {
					if err := cmd.Flags().Set(name, value); err != nil {
						return command.Usagef("%s: %w", variable, err)
					}
				}
			}
			if err := f.complete(); err != nil {
				return err
			}
			runtime.SetMutexProfileFraction(f.mutexFraction)
			runtime.SetBlockProfileRate(f.blockRate)
			tuneMemory(cmd.Context())
			f.Log = cmd.OutOrStdout()
			return controller.Run(cmd.Context(), f.Options)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.ConfigName, "crd-name", "haproxy-config", "the `name` of the HAProxyTemplateConfig")
	flags.StringVar(&f.SecretName, "secret-name", "haproxy-credentials", "the `name` of the credentials Secret, unless the config gives one")
	flags.StringVarP(&f.Namespace, "namespace", "n", "", "the namespace of the config and the pods; the pod's own if empty")
	flags.StringVar(&f.Identity, "pod-name", "", "this replica's `name` in the leader election; random if empty")
	flags.StringVar(&f.ReplicaSelector, "controller-pod-selector", "", "a label `selector` for the pods of all replicas")
	flags.StringVar(&f.WebhookCertDir, "webhook-cert-dir", "", "the `folder` of the webhook's tls.crt and tls.key; no webhook if empty")
	flags.Uint16Var(&f.webhookPort, "webhook-port", 9443, "the `port` of the webhook")
	flags.DurationVar(&f.AdmissionTimeout, "webhook-resource-admission-timeout", 9*time.Second, "the time for one admission review; keep it below the API server's")
	flags.Uint16Var(&f.debugPort, "debug-port", 0, "the `port` of the probes and /debug; 0 for none")
	flags.Uint16Var(&f.metricsPort, "metrics-port", 9090, "the `port` of /metrics; 0 for none")
	flags.StringVar(&f.kubeconfig, "kubeconfig", "", "the kubeconfig `file`; in a pod, none is needed")
	flags.Float32Var(&f.qps, "kube-client-qps", -1, "the most requests a second to the API server; 0 or less for no limit")
	flags.IntVar(&f.burst, "kube-client-burst", 0, "the most requests at once; 0 for twice the rate")
	flags.StringVar(&f.transport, "transport", transportAgent, "what runs beside each HAProxy: "+transportAgent+" or "+transportDataPlaneAPI)
	flags.StringVar(&f.tlsDir, "agent-tls-dir", "", "the `folder` of tls.crt, tls.key and ca.crt for mutual TLS to the agents; plain HTTP if empty")
	flags.StringVar(&f.tlsServerName, "agent-tls-server-name", "", "the DNS `name` in the agents' certificate")
	flags.StringVar(&f.HAProxy, "haproxy", "haproxy", "the `binary` that checks configurations")
	flags.StringVar(&f.LogLevel, "log-level", "INFO", "TRACE, DEBUG, INFO, WARN or ERROR, unless the config sets a `level`")
	flags.IntVar(&f.mutexFraction, "mutex-profile-fraction", 0, "profile one in so many contended mutexes")
	flags.IntVar(&f.blockRate, "block-profile-rate", 0, "profile one blocking event in so many nanoseconds")
	for name, variable := range controllerEnvironment {
		flags.Lookup(name).Usage += " [$" + variable + "]"
	}
	return cmd
}

// complete checks the flags, and fills in the options that follow from them.
func (f *controllerFlags) complete() error {
	switch {
	case f.ConfigName == "" || strings.Contains(f.ConfigName, ","):
		return command.Usagef("--crd-name takes one name; list libraries in the config's libraryRefs")
	case f.AdmissionTimeout <= 0 || f.AdmissionTimeout >= 30*time.Second:
		return command.Usagef("--webhook-resource-admission-timeout must be above 0 and below 30s, the most that an API server waits")
	case f.burst < 0:
		return command.Usagef("--kube-client-burst must not be negative")
	case f.transport != transportAgent && f.transport != transportDataPlaneAPI:
		return command.Usagef("--transport must be %s or %s, not %q", transportAgent, transportDataPlaneAPI, f.transport)
	case (f.tlsDir == "") != (f.tlsServerName == ""):
		return command.Usagef("--agent-tls-dir and --agent-tls-server-name go together")
	case f.tlsDir != "" && f.transport != transportAgent:
		return command.Usagef("--agent-tls-dir needs --transport %s", transportAgent)
	}
	f.DebugAddress, f.MetricsAddress = portAddress(f.debugPort), portAddress(f.metricsPort)
	if f.WebhookCertDir != "" {
		f.WebhookAddress = portAddress(f.webhookPort)
	}
	f.Connect, f.NoCredentials = f.connect, f.tlsDir != ""

	config, namespace, err := kube.Config(f.kubeconfig)
	if err != nil {
		return err
	}
	config.UserAgent = "platen/" + version.String()
	if f.qps > 0 { // one limiter for all the controller's clients
		config.RateLimiter = flowcontrol.NewTokenBucketRateLimiter(f.qps, cmp.Or(f.burst, max(1, int(2*f.qps))))
	}
	f.Cluster, f.Namespace = config, cmp.Or(f.Namespace, namespace)
	return nil
}

func portAddress(port uint16) string {
	if port == 0 {
		return ""
	}
	return fmt.Sprint(":", port)
}

func (f *controllerFlags) connect(address string, credentials func() (user, password string)) (dataplane.Transport, error) {
	if f.transport == transportDataPlaneAPI {
		return dataplaneapi.NewClient(dataplaneapi.Options{Address: address, Credentials: credentials}), nil
	}
	opts := agent.ClientOptions{Address: address, TLSDir: f.tlsDir, ServerName: f.tlsServerName}
	if f.tlsDir == "" {
		opts.Credentials = credentials
	}
	return agent.NewClient(opts), nil
}
