package rig

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// A statusReporter tells the API server how a pod is doing.
type statusReporter struct {
	pod        *Pod
	conditions map[corev1.PodConditionType]corev1.PodCondition
	sent       []byte
}

func (r *statusReporter) run(ctx context.Context) {
	for {
		r.report(ctx)
		select {
		case <-r.pod.changed:
		case <-ctx.Done():
			return
		}
	}
}

func (r *statusReporter) report(ctx context.Context) {
	p := r.pod
	_ = persist(ctx, func() error {
		// The UID keeps the patch off a later pod of the same name.
		patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"uid": p.object.UID}, "status": r.status()})
		if err != nil || bytes.Equal(patch, r.sent) {
			return err
		}
		err = p.kubelet.api.Core.Patch(types.StrategicMergePatchType).
			Namespace(p.Namespace).Resource("pods").Name(p.Name).SubResource("status").Body(patch).Do(ctx).Error()
		if apierrors.IsInvalid(err) {
			log.Error("status refused", "pod", p.Name, "error", err)
			return nil
		}
		if err == nil {
			r.sent = patch
		}
		return err
	})
}

func (r *statusReporter) status() corev1.PodStatus {
	p := r.pod
	status := corev1.PodStatus{
		HostIP: NodeAddress, PodIP: p.Address(), PodIPs: []corev1.PodIP{{IP: p.Address()}},
		StartTime: &p.object.CreationTimestamp,
	}
	for _, c := range p.inits {
		status.InitContainerStatuses = append(status.InitContainerStatuses, c.snapshot())
	}
	for _, c := range p.mains {
		status.ContainerStatuses = append(status.ContainerStatuses, c.snapshot())
	}
	status.Phase = p.phase(status)
	ready := p.containersReady()
	status.Conditions = []corev1.PodCondition{
		r.condition(corev1.PodInitialized, status.Phase != corev1.PodPending),
		r.condition(corev1.ContainersReady, ready),
		r.condition(corev1.PodReady, ready),
	}
	return status
}

func (p *Pod) phase(status corev1.PodStatus) corev1.PodPhase {
	all := slices.Concat(status.InitContainerStatuses, status.ContainerStatuses)
	some := func(f func(corev1.ContainerStatus) bool) bool { return slices.ContainsFunc(all, f) }
	restarts := p.wanted.Err() == nil && p.object.Spec.RestartPolicy != corev1.RestartPolicyNever
	switch {
	case some(func(s corev1.ContainerStatus) bool { return s.ContainerID == "" }):
		return corev1.PodPending
	case restarts || some(func(s corev1.ContainerStatus) bool { return s.State.Terminated == nil }):
		return corev1.PodRunning
	case some(func(s corev1.ContainerStatus) bool { return s.State.Terminated.ExitCode != 0 }):
		return corev1.PodFailed
	}
	return corev1.PodSucceeded
}

func (p *Pod) containersReady() bool {
	return !slices.ContainsFunc(p.containers(), func(c *container) bool { return !c.snapshot().Ready })
}

// condition keeps the time of the last change, from which minReadySeconds counts.
func (r *statusReporter) condition(kind corev1.PodConditionType, holds bool) corev1.PodCondition {
	status := corev1.ConditionFalse
	if holds {
		status = corev1.ConditionTrue
	}
	if r.conditions == nil {
		r.conditions = map[corev1.PodConditionType]corev1.PodCondition{}
	}
	if r.conditions[kind].Status != status {
		r.conditions[kind] = corev1.PodCondition{Type: kind, Status: status, LastTransitionTime: metav1.Now()}
	}
	return r.conditions[kind]
}
