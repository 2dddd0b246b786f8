package controller

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/platen-ingress/platen/controller/internal/events"
	"github.com/platen-ingress/platen/controller/internal/pipeline"
	"github.com/platen-ingress/platen/controller/internal/publish"
	"github.com/platen-ingress/platen/controller/internal/roster"
	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/internal/api"
	"github.com/platen-ingress/platen/internal/task"
	"github.com/platen-ingress/platen/k8sstore/informer"
	"github.com/platen-ingress/platen/merge"
)

// greetTimeout bounds the wait for the pods' versions. One that answers later
// costs another iteration at most.
const greetTimeout = 2 * time.Second

// A fleet is the HAProxy pods with all that it takes to reach them. It passes
// from one iteration to the next, with what it knows of each pod, for as long
// as its settings stay.
type fleet struct {
	*dataplane.Fleet
	settings fleetSettings
	roster   *roster.Roster
	secret   *roster.Secret // nil if no credentials are needed
	stops    []func()
}

type fleetSettings struct {
	pods      *informer.Store
	secret    string
	dataplane merge.Dataplane
}

// fleetFor returns old's fleet if that will do, or else a new one.
func (c *controller) fleetFor(ctx context.Context, it, old *iteration) *fleet {
	spec := it.effective.Spec
	settings := fleetSettings{it.stores.Pods, cmp.Or(spec.CredentialsSecretRef.Name, c.opts.SecretName), spec.Dataplane}
	if old != nil && old.fleet.settings == settings {
		return old.fleet
	}
	f := &fleet{Fleet: dataplane.NewFleet(pipeline.FleetOptions(spec, c.bus)), settings: settings}
	greeting, cancel := context.WithTimeout(ctx, greetTimeout)
	defer cancel()
	if !c.opts.NoCredentials {
		f.secret = c.keyring.Follow(c.opts.Namespace, settings.secret)
		f.stops = append(f.stops, task.Start(context.WithoutCancel(ctx), func(ctx context.Context) { f.secret.Run(ctx, c.client) }))
		select {
		case <-f.secret.Listed():
		case <-greeting.Done():
		}
		if err := f.secret.Err(); err != nil {
			c.log.Warn("No credentials for the HAProxy pods yet", "reason", err)
		}
	}

	answers := events.Subscribe[events.FleetEvent](c.bus, "greeting", events.Latest)
	defer answers.Close()
	var stop func()
	f.roster, stop = roster.Start(f.Fleet, roster.Options{
		Pods: settings.pods, Port: spec.Dataplane.Port, Connect: c.opts.Connect, Keyring: &c.keyring,
		Changed: func() { c.bus.Publish(events.FleetChanged{}) }, Log: c.log.Logger,
	})
	f.stops = append(f.stops, stop)
	unheard := func(pod dataplane.PodStatus) bool { return pod.Version.IsZero() && pod.Err == nil }
	for slices.ContainsFunc(f.Status(), unheard) && greeting.Err() == nil {
		_, _ = answers.Next(greeting)
	}
	return f
}

func (f *fleet) close() {
	for _, stop := range f.stops {
		stop()
	}
	f.Close()
}

// pods returns the state of each pod, as it is published.
func (f *fleet) pods() []publish.Pod {
	var pods []publish.Pod
	for _, status := range f.Status() {
		member := f.roster.Member(status.Name)
		pod := publish.Pod{Running: status.Running.Bundle, PodDeployment: api.PodDeployment{
			PodName: status.Name, PodUID: member.UID, PodRuntimeID: member.RuntimeID,
			Mode: string(status.Result.Mode), Reasons: status.Result.Reasons, ConsecutiveErrors: status.ConsecutiveErrors,
		}}
		if status.Err != nil {
			pod.LastError = status.Err.Error()
		}
		pods = append(pods, pod)
	}
	return pods
}
