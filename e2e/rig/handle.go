package rig

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/vishvananda/netlink"
	"k8s.io/apimachinery/pkg/labels"
)

// Pods returns, by name, the pods of a namespace that were created with the
// given labels and have not ended. Those that are stopping count.
func (r *Rig) Pods(namespace string, with map[string]string) []*Pod {
	return slices.DeleteFunc(r.AllPods(namespace, with), (*Pod).ended)
}

// AllPods is like Pods, but includes the pods that have ended.
func (r *Rig) AllPods(namespace string, with map[string]string) []*Pod {
	selector := labels.SelectorFromSet(with)
	pods := slices.DeleteFunc(r.kubelet.all(), func(p *Pod) bool {
		return p.Namespace != namespace || !selector.Matches(labels.Set(p.object.Labels))
	})
	slices.SortFunc(pods, func(a, b *Pod) int { return cmp.Compare(a.Name, b.Name) })
	return pods
}

// Address returns the pod's IP address, or "" while it has none.
func (p *Pod) Address() string {
	if n := p.network.Load(); n != nil {
		return n.address
	}
	return ""
}

// Ready reports whether all containers pass their probes and the pod is not being stopped.
func (p *Pod) Ready() bool { return p.wanted.Err() == nil && p.containersReady() }

// Containers returns the names of the containers, init containers first.
func (p *Pod) Containers() []string {
	var names []string
	for _, c := range p.containers() {
		names = append(names, c.spec.Name)
	}
	return names
}

// Log returns what a container has printed, over all its runs.
func (p *Pod) Log(container string) string {
	out, _ := os.ReadFile(p.logFile(container))
	return string(out)
}

// LogTail returns the last lines of Log.
func (p *Pod) LogTail(container string, lines int) string {
	all := strings.SplitAfter(p.Log(container), "\n")
	return strings.Join(all[max(0, len(all)-lines-1):], "")
}

// Restarts counts the restarts of all containers.
func (p *Pod) Restarts() int {
	n := 0
	for _, c := range p.containers() {
		n += int(c.snapshot().RestartCount)
	}
	return n
}

// VolumeDir returns the folder on the node that holds one of the pod's volumes.
func (p *Pod) VolumeDir(volume string) string { return p.volumes.dir(volume) }

// Kill ends a container as a crash would. The kubelet then restarts it.
func (p *Pod) Kill(container string) error {
	c, err := p.container(container)
	if err != nil {
		return err
	}
	return c.signal(os.Kill)
}

// PID returns the ID, on the node, of a container's first process.
func (p *Pod) PID(container string) (int, error) {
	c, err := p.container(container)
	if err != nil {
		return 0, err
	}
	if run := c.current(); run != nil {
		return run.process.Pid, nil
	}
	return 0, errNotRunning
}

// Started returns when a container's current run began.
func (p *Pod) Started(container string) (time.Time, error) {
	c, err := p.container(container)
	if err != nil {
		return time.Time{}, err
	}
	if running := c.snapshot().State.Running; running != nil {
		return running.StartedAt.Time, nil
	}
	return time.Time{}, errNotRunning
}

// Exec runs a command in a container, and returns its output and error output.
func (p *Pod) Exec(ctx context.Context, container string, command ...string) (string, error) {
	c, err := p.container(container)
	if err != nil {
		return "", err
	}
	if run := c.current(); run != nil {
		return run.exec(ctx, command)
	}
	return "", errNotRunning
}

// Dial connects to an IP address from inside the pod, as a port-forward does.
func (p *Pod) Dial(ctx context.Context, network, address string) (conn net.Conn, err error) {
	n := p.network.Load()
	if n == nil {
		return nil, errNoNetwork
	}
	err = n.within(func() (err error) {
		conn, err = new(net.Dialer).DialContext(ctx, network, address)
		return err
	})
	return conn, err
}

// SetConnected cuts the pod off from the node and all other pods, or joins it again.
func (p *Pod) SetConnected(connected bool) error {
	n := p.network.Load()
	switch {
	case n == nil:
		return errNoNetwork
	case connected:
		return netlink.LinkSetUp(n.link)
	default:
		return netlink.LinkSetDown(n.link)
	}
}

var errNoNetwork = errors.New("the pod has no network yet")

func (p *Pod) container(name string) (*container, error) {
	for _, c := range p.containers() {
		if c.spec.Name == name {
			return c, nil
		}
	}
	return nil, fmt.Errorf("pod %s has no container %q", p.Name, name)
}
