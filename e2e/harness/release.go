// Package harness installs the chart on a rig, and sends traffic through it.
package harness

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/platen-ingress/platen/e2e/rig"
)

// The names that a release has.
const (
	Namespace  = "platen"
	Name       = "platen"
	ConfigName = "platen-config"
	Class      = "platen"
)

// A Component is one of the chart's two Deployments.
type Component struct{ Deployment, label string }

// The chart's components.
var (
	Controller = Component{Name + "-controller", "controller"}
	HAProxy    = Component{Name + "-haproxy", "loadbalancer"}
)

// A Release is the chart, installed.
type Release struct {
	*rig.Rig
}

// ChartDir returns the path of the chart.
func ChartDir() (string, error) {
	root, err := rig.SourceDir()
	return filepath.Join(root, "charts", "platen"), err
}

// Install runs `helm install` with the given values, in a namespace that
// enforces the restricted Pod Security Standard. It does not wait for the pods.
func Install(ctx context.Context, r *rig.Rig, values string, flags ...string) (*Release, error) {
	const namespace = `{apiVersion: v1, kind: Namespace, metadata: {name: ` + Namespace + `, labels: {
		pod-security.kubernetes.io/enforce: restricted, pod-security.kubernetes.io/warn: restricted}}}`
	if _, err := r.Kubectl(ctx, "---\n"+namespace, "apply", "-f", "-"); err != nil {
		return nil, err
	}
	release := &Release{r}
	return release, release.helm(ctx, values, append([]string{"install", "--values=-"}, flags...))
}

// Upgrade runs `helm upgrade` with further flags, keeping the earlier values and
// overriding changes made by hand. It does not wait for the pods.
func (r *Release) Upgrade(ctx context.Context, flags ...string) error {
	return r.helm(ctx, "", append([]string{"upgrade", "--reset-then-reuse-values", "--force-conflicts"}, flags...))
}

func (r *Release) helm(ctx context.Context, stdin string, args []string) error {
	chart, err := ChartDir()
	if err == nil {
		_, err = r.Helm(ctx, stdin, append(args, Name, chart, "--namespace", Namespace)...)
	}
	return err
}

func (c Component) labels() map[string]string {
	return map[string]string{"app.kubernetes.io/component": c.label}
}

// Running returns a component's pods, those that are starting or stopping included.
func (r *Release) Running(c Component) []*rig.Pod { return r.Pods(Namespace, c.labels()) }

// Ever returns all pods that a component has had.
func (r *Release) Ever(c Component) []*rig.Pod { return r.AllPods(Namespace, c.labels()) }

// Scale sets a component's replicas.
func (r *Release) Scale(ctx context.Context, c Component, replicas int) error {
	return r.API.Apps.Patch(types.MergePatchType).Namespace(Namespace).Resource("deployments").Name(c.Deployment).
		Body(fmt.Appendf(nil, `{"spec": {"replicas": %d}}`, replicas)).Do(ctx).Error()
}

// Settle waits until both Deployments have rolled out, and their old pods have ended.
func (r *Release) Settle(ctx context.Context) error {
	return rig.Poll(ctx, func() error { return errors.Join(r.settled(ctx, Controller), r.settled(ctx, HAProxy)) })
}

func (r *Release) settled(ctx context.Context, c Component) error {
	d, err := rig.Get[appsv1.Deployment](ctx, r.API.Apps, "deployments", Namespace, c.Deployment)
	if err != nil {
		return err
	}
	want, pods := *d.Spec.Replicas, r.Running(c)
	if s := d.Status; s.ObservedGeneration != d.Generation || s.UpdatedReplicas != want || s.AvailableReplicas != want || len(pods) != int(want) {
		return fmt.Errorf("%s wants %d pods: %d updated, %d available, %d running; %v", d.Name, want, s.UpdatedReplicas, s.AvailableReplicas, len(pods), s.Conditions)
	}
	for _, p := range pods {
		if !p.Ready() {
			return fmt.Errorf("%s is not ready", p.Name)
		}
	}
	return nil
}

// Address returns the address of the release's Service, which must be of type LoadBalancer.
func (r *Release) Address(ctx context.Context) (string, error) {
	service, err := rig.Get[corev1.Service](ctx, r.API.Core, "services", Namespace, HAProxy.Deployment)
	if err != nil {
		return "", err
	}
	if len(service.Status.LoadBalancer.Ingress) == 0 {
		return "", fmt.Errorf("service %s has no address", service.Name)
	}
	return service.Status.LoadBalancer.Ingress[0].IP, nil
}

// Leader returns the running controller that holds the Lease.
func (r *Release) Leader(ctx context.Context) (*rig.Pod, error) {
	lease, err := rig.Get[coordinationv1.Lease](ctx, r.API.Coordination, "leases", Namespace, Name)
	if err != nil {
		return nil, err
	}
	for _, p := range r.Running(Controller) {
		if holder := lease.Spec.HolderIdentity; holder != nil && strings.HasPrefix(*holder, p.Name) {
			return p, nil
		}
	}
	return nil, errors.New("no running controller holds the Lease")
}

// WriteLogs writes the last lines of each running container of the release.
func (r *Release) WriteLogs(w io.Writer, lines int) {
	for _, p := range r.Pods(Namespace, nil) {
		for _, container := range p.Containers() {
			fmt.Fprintf(w, "--- %s/%s\n%s", p.Name, container, p.LogTail(container, lines))
		}
	}
}

var crash = regexp.MustCompile(`(?ms)^(panic: |fatal error: |WARNING: DATA RACE).{0,1000}.{0,1000}.{0,1000}`)

// Crashes returns the first panic or data race in the log of each container that the release has had.
func (r *Release) Crashes() (reports []string) {
	for _, p := range r.AllPods(Namespace, nil) {
		for _, container := range p.Containers() {
			if report := crash.FindString(p.Log(container)); report != "" {
				reports = append(reports, p.Name+"/"+container+": "+report)
			}
		}
	}
	return reports
}
