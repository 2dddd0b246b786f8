// Package operator keeps the objects of each TemplateInstance in step with its
// Template.
//
// Watches only say which Template or instance needs another look. Each look
// reads what it needs from the API server and writes only what differs, so no
// cache can be stale, and one that is cut short can simply be made again.
package operator

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"

	"github.com/platen-ingress/platen/internal/kube"
	"github.com/platen-ingress/platen/internal/operator/api"
	"github.com/platen-ingress/platen/internal/operator/plan"
)

const (
	// What has failed is tried again soon, and then at most this far apart.
	maxRetry = 30 * time.Second
	// A failed render or pull is believed for this long, unless its inputs change.
	failureTTL = time.Minute

	templateWorkers = 2
)

// Options configure an Operator.
type Options struct {
	Config *rest.Config
	Log    *slog.Logger
	Charts plan.Charts
	// Trusted names the namespaces whose Templates may reach beyond their instances'.
	Trusted []string
	// Workers is how many instances are handled at once.
	Workers int
	// WebhookConfiguration names the ValidatingWebhookConfiguration that leads to
	// [Operator.Webhook]. It is empty if that is not served.
	WebhookConfiguration string
}

// An Operator acts on one cluster.
type Operator struct {
	opts     Options
	client   *kube.Client
	renderer plan.Renderer

	capabilities struct {
		sync.Mutex
		plan.Capabilities
		at time.Time
	}
}

// New returns an operator that is not running yet. Close it after use.
func New(opts Options) (*Operator, error) {
	opts.Config = rest.CopyConfig(opts.Config)
	// client-go would log the API server's warnings, which quote the object.
	opts.Config.WarningHandlerWithContext = rest.NoWarnings{}
	opts.Workers = max(1, opts.Workers)
	client, err := kube.NewClient(opts.Config)
	if err != nil {
		return nil, err
	}
	o := &Operator{opts: opts, client: client}
	o.renderer = plan.Renderer{Charts: opts.Charts, Own: client, Capabilities: o.describeCluster}
	return o, nil
}

// Client returns the operator's own client.
func (o *Operator) Client() *kube.Client { return o.client }

// Close drops idle connections.
func (o *Operator) Close() { o.client.Close() }

// CheckCRDs fails if the cluster does not serve both resources.
func (o *Operator) CheckCRDs(ctx context.Context) error {
	for _, r := range []kube.Resource{api.Templates, api.Instances} {
		if _, err := o.client.ResourceFor(ctx, r.APIVersion, r.Kind); errors.Is(err, kube.ErrNotServed) {
			return fmt.Errorf("%w; run: platen-templates crds | kubectl apply --server-side -f -", err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// describeCluster tells charts what the cluster serves, as of a minute ago at most.
func (o *Operator) describeCluster(ctx context.Context) (plan.Capabilities, error) {
	c := &o.capabilities
	c.Lock()
	defer c.Unlock()
	if time.Since(c.at) < time.Minute {
		return c.Capabilities, nil
	}
	server, versions, err := o.client.Versions(ctx)
	if err != nil {
		return plan.Capabilities{}, err
	}
	c.Capabilities, c.at = plan.Capabilities{KubeVersion: server}, time.Now()
	for _, version := range versions {
		c.APIVersions = append(c.APIVersions, version)
		resources, _ := o.client.Discover(ctx, version) // as in Helm, one broken API service stops no chart
		for _, r := range resources {
			c.APIVersions = append(c.APIVersions, version+"/"+r.Kind)
		}
	}
	return c.Capabilities, nil
}

type name = types.NamespacedName

type queue = workqueue.TypedRateLimitingInterface[name]

// A term is one run of the operator. What it remembers only saves work.
type term struct {
	*Operator
	instances, templates queue
	index                *index
	// Each hub wakes the members of one queue.
	instanceWatches, templateWatches *hub

	memos    memory[memo]
	verdicts memory[verdict]
}

// Run works until ctx ends. Only one replica may run at a time.
func (o *Operator) Run(ctx context.Context) {
	ctx = kube.WithLogger(ctx, o.opts.Log)
	var wg sync.WaitGroup
	defer wg.Wait()
	newQueue := func() queue {
		return workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[name](200*time.Millisecond, maxRetry))
	}
	t := &term{Operator: o, instances: newQueue(), templates: newQueue()}
	defer t.instances.ShutDown()
	defer t.templates.ShutDown()
	t.instanceWatches = newHub(ctx, &wg, t.instances.Add)
	t.templateWatches = newHub(ctx, &wg, t.templates.Add)
	t.index = newIndex(t.instances.Add, t.templates.Add)

	wg.Go(func() {
		kube.Follow(ctx, o.client, kube.Selection{Resource: api.Templates, MetadataOnly: true}, t.index.templateSink())
	})
	wg.Go(func() { kube.Follow(ctx, o.client, kube.Selection{Resource: api.Instances}, t.index.instanceSink()) })
	select {
	case <-t.index.synced: // before that, a Template that is in use would seem free
	case <-ctx.Done():
		return
	}
	for range o.opts.Workers {
		wg.Go(func() { t.work(ctx, t.instances, t.reconcileInstance) })
	}
	for range templateWorkers {
		wg.Go(func() { t.work(ctx, t.templates, t.reconcileTemplate) })
	}
	<-ctx.Done()
}

// errUnsettled asks for another try of something whose status already says what is wrong.
var errUnsettled = errors.New("not settled")

func (t *term) work(ctx context.Context, q queue, reconcile func(context.Context, name) error) {
	for {
		n, closed := q.Get()
		if closed || ctx.Err() != nil {
			return
		}
		if err := reconcile(ctx, n); err == nil {
			q.Forget(n)
		} else if ctx.Err() == nil {
			if !errors.Is(err, errUnsettled) {
				t.opts.Log.Warn("will try again", "object", n.String(), "error", err)
			}
			q.AddRateLimited(n)
		}
		q.Done(n)
	}
}

// A memory holds a value for each name. Only the worker that has the name may use its value.
type memory[T any] struct{ values sync.Map }

func (m *memory[T]) of(n name) *T {
	value, _ := m.values.LoadOrStore(n, new(T))
	return value.(*T)
}

func (m *memory[T]) forget(n name) { m.values.Delete(n) }
