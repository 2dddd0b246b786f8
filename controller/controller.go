// Package controller is Platen's Kubernetes controller: the wiring between a
// cluster, the rendering pipeline and a fleet of HAProxy pods.
//
// The process owns the listeners, the event bus and its place in the leader
// election. Everything that depends on the configuration belongs to an
// iteration. A change of configuration starts a successor, which is checked and
// warmed while its predecessor serves, and then takes over within the same term.
package controller

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/platen-ingress/platen/capabilities"
	"github.com/platen-ingress/platen/controller/internal/commentator"
	"github.com/platen-ingress/platen/controller/internal/events"
	"github.com/platen-ingress/platen/controller/internal/loadgate"
	"github.com/platen-ingress/platen/controller/internal/logging"
	"github.com/platen-ingress/platen/controller/internal/metrics"
	"github.com/platen-ingress/platen/controller/internal/roster"
	"github.com/platen-ingress/platen/controller/internal/source"
	"github.com/platen-ingress/platen/controller/internal/watches"
	"github.com/platen-ingress/platen/controller/internal/webhook"
	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/internal/kube"
	"github.com/platen-ingress/platen/internal/task"
	"github.com/platen-ingress/platen/k8sstore/informer"
)

// Options say where a controller runs. What it does there is up to its
// HAProxyTemplateConfig.
type Options struct {
	// Cluster, Namespace and ConfigName locate the HAProxyTemplateConfig. The
	// HAProxy pods, the Lease and the published output share its namespace.
	Cluster    *rest.Config
	Namespace  string
	ConfigName string
	// Identity names this replica, and is its pod's name. Default: random.
	Identity string
	// ReplicaSelector is a label selector for the pods of all replicas. Without
	// it, a replica takes itself for the only one.
	ReplicaSelector string

	// HAProxy is the binary that checks configurations. Default: "haproxy".
	HAProxy string
	// Connect makes the transport to the HAProxy pod at an address. The
	// transport calls credentials for each request.
	Connect func(address string, credentials func() (user, password string)) (dataplane.Transport, error)
	// SecretName names the Secret with those credentials, unless the config does.
	SecretName string
	// NoCredentials says that Connect needs none, as with mutual TLS.
	NoCredentials bool

	// The addresses to listen on; an empty one turns that listener off. Debug
	// pages answer only clients on loopback.
	DebugAddress, MetricsAddress, WebhookAddress string
	// WebhookCertDir holds the webhook's tls.crt and tls.key.
	WebhookCertDir string
	// AdmissionTimeout bounds one admission review. Default 9s.
	AdmissionTimeout time.Duration

	// Log receives logfmt lines at LogLevel, unless the config sets a level.
	Log      io.Writer
	LogLevel string
}

// A controller holds what lasts as long as the process.
type controller struct {
	opts          Options
	log           *logging.Logger
	bus           *events.Bus
	metrics       *metrics.Metrics
	client        *kube.Client
	cluster       *informer.Cluster
	source        *source.Source
	stores        *watches.Pool
	gate          *loadgate.Gate
	webhook       *webhook.Handler
	keyring       roster.Keyring
	binaryVersion capabilities.Version
	health        health

	running  atomic.Pointer[iteration] // nil until a config has been accepted
	election *election                 // likewise; only the supervisor touches it
}

// Run runs a controller until ctx ends, and then stops it gracefully: the
// deployment under way finishes, and the Lease is released. It returns early
// only if it cannot start. A config that is missing or bad, and an API server
// that is away, are reported and waited out.
func Run(ctx context.Context, opts Options) error {
	c, err := newController(ctx, opts)
	if ctx.Err() != nil {
		return nil
	}
	if err != nil {
		return err
	}
	defer c.client.Close()
	defer c.cluster.Close()

	// Each part outlives those that are started after it.
	life := kube.WithLogger(context.WithoutCancel(ctx), c.log.Logger)
	commentary := commentator.New(c.bus, c.log)
	defer task.Start(life, c.metrics.Run, commentary.Run, c.gate.Run)()
	c.bus.Start()

	defer func() {
		if it := c.running.Load(); it != nil {
			it.close(nil)
		}
	}()
	stopListening, err := c.listen(commentary)
	if err != nil {
		return err
	}
	defer stopListening()
	defer task.Start(life, c.source.Run, c.watchReplicas)()

	c.log.Info("Controller started", "config", opts.Namespace+"/"+opts.ConfigName, "identity", c.opts.Identity, "haproxy", c.binaryVersion)
	c.supervise(kube.WithLogger(ctx, c.log.Logger))
	c.log.Info("Stopping")
	c.health.stopping.Store(true)
	if c.election != nil {
		c.election.stop()
	}
	return nil
}

// klogOnce guards client-go's global logger, for the little that it says without a context.
var klogOnce sync.Once

func newController(ctx context.Context, opts Options) (*controller, error) {
	if opts.Cluster == nil || opts.Namespace == "" || opts.ConfigName == "" || opts.Connect == nil {
		return nil, errors.New("a controller needs Cluster, Namespace, ConfigName and Connect")
	}
	opts.Identity = cmp.Or(opts.Identity, "platen-"+rand.Text()[:8])
	opts.HAProxy = cmp.Or(opts.HAProxy, "haproxy")
	opts.AdmissionTimeout = cmp.Or(opts.AdmissionTimeout, 9*time.Second)

	c := &controller{opts: opts, bus: events.NewBus()}
	var err error
	if c.log, err = logging.New(cmp.Or(opts.Log, io.Discard), opts.LogLevel); err != nil {
		return nil, err
	}
	if c.binaryVersion, err = dataplane.BinaryVersion(ctx, opts.HAProxy); err != nil {
		return nil, fmt.Errorf("the controller needs an HAProxy to check configurations: %w", err)
	}
	if _, err := labels.Parse(opts.ReplicaSelector); err != nil {
		return nil, fmt.Errorf("selector of the controller's pods: %w", err)
	}
	if c.client, err = kube.NewClient(opts.Cluster); err != nil {
		return nil, err
	}
	if c.cluster, err = informer.NewCluster(opts.Cluster); err != nil {
		return nil, err
	}
	klogOnce.Do(func() { klog.SetLogger(kube.ClientLogger(c.log.Logger)) })
	c.metrics = metrics.New(c.bus)
	c.metrics.SetHAProxyVersion(c.binaryVersion.String())
	c.source = source.New(c.client, opts.Namespace, opts.ConfigName, c.log.Logger)
	c.stores = watches.NewPool(c.cluster)
	c.gate = loadgate.New(c.bus)
	c.webhook = webhook.New(c.bus, opts.AdmissionTimeout)
	c.health.replicas = kube.NewMirror(decodeReplica, func(_, _ string) {})
	return c, nil
}
