// Package rig runs a one-node Kubernetes cluster without a container runtime.
//
// etcd, the API server and the controller manager are the real programs. Two
// small stand-ins complete them: a kubelet, which runs each container as a local
// program in Linux namespaces of its own, and a forwarder, which plays Services.
// There is no cluster DNS, no UDP forwarding, and resource limits are not
// enforced.
//
// Everything lives in a private network with no link to the outside, so a
// program or TestMain must call Isolate first.
package rig

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/platen-ingress/platen/internal/kubetest"
)

// A Rig is a running cluster.
type Rig struct {
	*kubetest.Cluster
	// API is an administrator's client.
	API *Client

	kubelet   *kubelet
	forwarder *forwarder
	stop      context.CancelFunc
	running   sync.WaitGroup
}

// StartControlPlane starts a cluster with no node: no pod runs, no Service is
// forwarded, and nothing but the caller writes EndpointSlices.
func StartControlPlane(ctx context.Context) (*Rig, error) {
	return start(ctx, kubetest.Options{})
}

// Start starts a cluster whose pods can use the given images. The context
// bounds only the start; the caller must call Stop.
func Start(ctx context.Context, images Images) (*Rig, error) {
	r, err := start(ctx, kubetest.Options{
		GarbageCollector: true,
		Controllers: []string{
			"deployment", "replicaset", "endpointslice", "endpoint", "disruption",
			"serviceaccount", "root-ca-cert-publisher",
		},
	})
	if err != nil {
		return nil, err
	}
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	r.stop = stop
	if r.kubelet, err = newKubelet(ctx, r.API, images); err != nil {
		r.Stop()
		return nil, fmt.Errorf("starting the kubelet: %w", err)
	}
	r.running.Go(func() { r.kubelet.run(life) })
	r.forwarder = newForwarder(r.API)
	r.running.Go(func() { r.forwarder.run(life) })
	return r, nil
}

func start(ctx context.Context, opts kubetest.Options) (*Rig, error) {
	if !isolated() {
		return nil, errors.New("rig: call Isolate first")
	}
	opts.Address = NodeAddress
	// Clusters that enable this plugin ask more of a controller's RBAC, so prove that it suffices there.
	opts.APIServerArgs = []string{"--enable-admission-plugins=OwnerReferencesPermissionEnforcement"}
	cluster, err := kubetest.Launch(ctx, opts)
	if err != nil {
		return nil, err
	}
	api, err := NewClient(cluster.Config())
	if err != nil {
		cluster.Stop()
		return nil, err
	}
	return &Rig{Cluster: cluster, API: api, stop: func() {}}, nil
}

// Stop kills all pods and the control plane.
func (r *Rig) Stop() {
	r.stop()
	r.running.Wait()
	r.Cluster.Stop()
}

// Poll calls try every tenth of a second until it succeeds. If ctx ends first,
// the error includes try's last.
func Poll(ctx context.Context, try func() error) error {
	var last error
	for {
		err := try()
		if err == nil {
			return nil
		}
		// An attempt that the deadline cut short says less than the one before it.
		if last == nil || ctx.Err() == nil {
			last = err
		}
		if !pause(ctx, 100*time.Millisecond) {
			return fmt.Errorf("%w: %w", ctx.Err(), last)
		}
	}
}

// pause waits for d, and reports false if ctx ended first.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

// log reports what goes wrong in the stand-ins.
var log = slog.New(slog.NewTextHandler(os.Stderr, nil))
