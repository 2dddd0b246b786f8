package rig

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A Pod is a pod as the node runs it.
type Pod struct {
	Namespace, Name string

	kubelet *kubelet
	object  *corev1.Pod // as first seen
	dir     string
	volumes *volumes
	network atomic.Pointer[podNetwork]
	// inits holds the init containers, sidecars among them, and mains the others.
	inits, mains []*container

	// alive ends when the containers are to be killed at once. wanted ends no
	// later, when they are to be stopped gracefully.
	alive, wanted context.Context
	abort, unwant context.CancelFunc

	changed    chan struct{} // holds a token while the status is out of date
	done       chan struct{}
	supervised sync.WaitGroup
}

func newPod(ctx context.Context, k *kubelet, object *corev1.Pod) *Pod {
	p := &Pod{
		Namespace: object.Namespace, Name: object.Name, kubelet: k, object: object,
		dir:     filepath.Join(k.dir, object.Name+"_"+string(object.UID)[:8]),
		changed: make(chan struct{}, 1), done: make(chan struct{}),
	}
	p.alive, p.abort = context.WithCancel(ctx)
	p.wanted, p.unwant = context.WithCancel(p.alive)
	p.volumes = newVolumes(p)
	for i := range object.Spec.InitContainers {
		p.inits = append(p.inits, newContainer(p, &object.Spec.InitContainers[i], true))
	}
	for i := range object.Spec.Containers {
		p.mains = append(p.mains, newContainer(p, &object.Spec.Containers[i], false))
	}
	return p
}

func (p *Pod) containers() []*container { return slices.Concat(p.inits, p.mains) }

// terminate begins a graceful stop, and kills what is left after the grace period.
func (p *Pod) terminate(graceSeconds int64) {
	if p.wanted.Err() != nil {
		return
	}
	p.unwant()
	time.AfterFunc(time.Duration(graceSeconds)*time.Second, func() {
		for _, c := range p.containers() {
			_ = c.signal(os.Kill)
		}
	})
}

func (p *Pod) ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// run takes the pod from its binding to its deletion.
func (p *Pod) run() {
	defer close(p.done)
	defer p.abort()
	if err := p.prepare(); err != nil {
		if p.alive.Err() == nil {
			log.Error("cannot run pod", "pod", p.Name, "error", err)
		}
		return
	}
	defer p.network.Load().close()
	defer p.volumes.remove()

	reporter := statusReporter{pod: p}
	reporting, stopReporting := context.WithCancel(p.alive)
	var background sync.WaitGroup
	background.Go(func() { reporter.run(reporting) })
	if p.volumes.await(p.wanted) {
		background.Go(func() { p.volumes.follow(p.wanted) })
		p.startContainers()
	}
	<-p.wanted.Done()
	p.stopContainers()
	stopReporting()
	background.Wait()

	reporter.report(p.alive)
	options := &metav1.DeleteOptions{GracePeriodSeconds: new(int64), Preconditions: metav1.NewUIDPreconditions(string(p.object.UID))}
	_ = persist(p.alive, func() error {
		return p.kubelet.api.Core.Delete().Namespace(p.Namespace).Resource("pods").Name(p.Name).Body(options).Do(p.alive).Error()
	})
}

func (p *Pod) prepare() error {
	binding := &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Name: p.Name, UID: p.object.UID},
		Target:     corev1.ObjectReference{Kind: "Node", Name: nodeName},
	}
	err := persist(p.alive, func() error {
		return p.kubelet.api.Core.Post().Namespace(p.Namespace).Resource("pods").Name(p.Name).SubResource("binding").Body(binding).Do(p.alive).Error()
	})
	if err := errors.Join(err, os.MkdirAll(filepath.Join(p.dir, "root"), 0o755)); err != nil {
		return err
	}
	// The kernel's own defaults stay, so low ports need a sysctl as on the strictest runtime.
	settings := map[string]string{}
	for _, s := range p.object.Spec.SecurityContext.Sysctls {
		settings[strings.ReplaceAll(strings.TrimPrefix(s.Name, "net."), ".", "/")] = s.Value
	}
	network, err := newPodNetwork(settings)
	p.network.Store(network)
	return err
}

// startContainers starts the init containers one after the other, and then the rest.
func (p *Pod) startContainers() {
	for _, c := range p.inits {
		p.supervised.Go(c.supervise)
		select {
		case <-c.initialized:
		case <-p.wanted.Done():
			return
		}
	}
	for _, c := range p.mains {
		p.supervised.Go(c.supervise)
	}
}

// stopContainers runs all preStop hooks at once. Each main container is
// signalled after its own hook, and the sidecars last, in reverse order.
func (p *Pod) stopContainers() {
	var mains, all sync.WaitGroup
	for _, c := range p.mains {
		mains.Go(func() { c.stop(func() {}) })
	}
	turn := mains.Wait
	for _, c := range slices.Backward(p.inits) {
		before, stopped := turn, make(chan struct{})
		all.Go(func() {
			defer close(stopped)
			c.stop(before)
		})
		turn = func() { <-stopped }
	}
	mains.Wait()
	all.Wait()
	p.supervised.Wait()
}

func (p *Pod) statusChanged() {
	select {
	case p.changed <- struct{}{}:
	default:
	}
}
