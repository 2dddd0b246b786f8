// Package roster keeps a fleet's members in step with the HAProxy pods, and
// gives their transports the credentials.
package roster

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"strconv"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/internal/kube"
	"github.com/platen-ingress/platen/k8sstore"
	"github.com/platen-ingress/platen/k8sstore/informer"
)

// Connect makes the transport to one pod. It calls credentials for each request.
type Connect func(address string, credentials func() (user, password string)) (dataplane.Transport, error)

// Options say where the pods are, and how to reach them.
type Options struct {
	Pods    *informer.Store
	Port    int
	Connect Connect
	Keyring *Keyring
	// Changed is called after the members have changed.
	Changed func()
	Log     *slog.Logger
}

// A Roster adds pods to a fleet, and removes them.
type Roster struct {
	fleet *dataplane.Fleet
	opts  Options

	mu      sync.Mutex
	members map[string]Member
}

// A Member is a pod in the fleet.
type Member struct {
	UID, Address string
	// RuntimeID changes whenever one of the pod's containers starts again.
	RuntimeID string
}

// Start fills the fleet from a store that has synced, and keeps it so until
// stop is called.
func Start(fleet *dataplane.Fleet, opts Options) (r *Roster, stop func()) {
	r = &Roster{fleet: fleet, opts: opts}
	return r, opts.Pods.Subscribe(r.update)
}

// Member returns the pod with this name.
func (r *Roster) Member(name string) Member {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.members[name]
}

func (r *Roster) update(snapshot *k8sstore.Snapshot) {
	pods, _ := snapshot.List(context.Background()) // a snapshot's List cannot fail
	members := make(map[string]Member, len(pods))
	for _, pod := range pods {
		if m, ok := MemberOf(pod.JSON(), r.opts.Port); ok {
			members[pod.Name()] = m
		}
	}
	r.mu.Lock()
	old := r.members
	r.members = members
	r.mu.Unlock()
	if maps.Equal(old, members) {
		return
	}

	for name := range old {
		if _, kept := members[name]; !kept {
			r.opts.Log.Info("HAProxy pod left", "pod", name)
			r.fleet.Remove(name)
		}
	}
	for name, m := range members {
		if m == old[name] {
			continue
		}
		transport, err := r.opts.Keyring.connect(r.opts.Connect, m.Address)
		if err != nil {
			r.opts.Log.Error("HAProxy pod cannot be reached", "pod", name, "error", err)
			r.fleet.Remove(name)
			continue
		}
		r.opts.Log.Info("HAProxy pod joined", "pod", name, "address", m.Address)
		r.fleet.Add(name, transport)
	}
	r.opts.Changed()
}

// MemberOf reports whether a pod belongs in the fleet. It need not be Ready:
// it becomes so by being deployed to. One that is terminating is left to drain.
func MemberOf(pod string, port int) (Member, bool) {
	status := gjson.Get(pod, "status")
	ip := status.Get("podIP").Str
	if ip == "" || status.Get("phase").Str != "Running" || gjson.Get(pod, "metadata.deletionTimestamp").Exists() {
		return Member{}, false
	}
	var runs strings.Builder
	for _, list := range []string{"initContainerStatuses", "containerStatuses"} { // a sidecar may be an init container
		for _, c := range status.Get(list).Array() {
			fmt.Fprintln(&runs, c.Get("name").Str, c.Get("containerID").Str, c.Get("restartCount").Int())
		}
	}
	return Member{
		UID:       gjson.Get(pod, "metadata.uid").Str,
		Address:   net.JoinHostPort(ip, strconv.Itoa(port)),
		RuntimeID: kube.Digest(runs.String()),
	}, true
}
