package publish

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platen-ingress/platen/controller/internal/events"
	"github.com/platen-ingress/platen/controller/internal/logging"
	"github.com/platen-ingress/platen/internal/api"
	"github.com/platen-ingress/platen/internal/clip"
	"github.com/platen-ingress/platen/internal/kube"
	"github.com/platen-ingress/platen/merge"
	"github.com/platen-ingress/platen/statuspatch"
)

// outcomeGrace is how long the "rendered" variants wait for the outcome of the
// deployment. It nearly always comes first, which saves a write to each object.
const outcomeGrace = time.Second

// A Setting is what the publishers need to know of the running configuration.
type Setting struct {
	Owner Owner
	Spec  *merge.Spec
	// Kinds has the type of each watch, by alias.
	Kinds map[string]Kind
	// Pods returns the present state of the fleet.
	Pods func() []Pod
}

// A Leader runs the publishers for one term, and tells them what the pipeline reports.
type Leader struct {
	setting func() *Setting
	states  *events.Subscription[events.Event]
	refused *events.Subscription[events.HTTPContentRejected]
	revoked *events.Subscription[events.HTTPContentRevoked]

	status  *Status
	events  *Events
	objects *Objects
	output  *Output

	awaited   events.Render // dispatched, with no outcome yet
	awaitedBy time.Time
	settled   events.Deployed // the last outcome
	// onServed, if set, is called once the pods have reached the render numbered overdue.
	onServed func()
	overdue  uint64
}

// NewLeader subscribes to the bus. The caller must then call Run. Instance
// names this replica, and setting gives the running configuration.
func NewLeader(client *kube.Client, bus *events.Bus, instance string, setting func() *Setting, logger *logging.Logger) *Leader {
	log := logger.Logger
	emitter := NewEvents(client, instance, log)
	l := &Leader{
		setting: setting,
		states:  events.Subscribe[events.Event](bus, "publisher", events.Latest|events.LeaderOnly),
		refused: events.Subscribe[events.HTTPContentRejected](bus, "publisher", events.LeaderOnly),
		revoked: events.Subscribe[events.HTTPContentRevoked](bus, "publisher", events.LeaderOnly),
		status:  NewStatus(client, log),
		events:  emitter,
		objects: NewObjects(client, emitter, log),
		output:  NewOutput(client, log),
	}
	l.status.secrets, l.events.secrets, l.output.secrets = logger.Secrets, logger.Secrets, logger.Secrets
	return l
}

// Run publishes until ctx ends.
func (l *Leader) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	for _, run := range []func(context.Context){l.status.Run, l.events.Run, l.objects.Run, l.output.Run} {
		running.Go(func() { run(ctx) })
	}
	running.Go(func() {
		l.refused.Each(ctx, func(e events.HTTPContentRejected) { l.warn("HTTPContentRejected", e.URL, e.Err) })
	})
	running.Go(func() {
		l.revoked.Each(ctx, func(e events.HTTPContentRevoked) { l.warn("HTTPContentRevoked", e.URL, e.Err) })
	})

	defer l.states.Close()
	for ctx.Err() == nil {
		if event, err := l.next(ctx); err == nil {
			l.handle(event, l.setting())
		}
		if l.awaited.Output != nil && time.Now().After(l.awaitedBy) {
			l.show(l.awaited, statuspatch.Rendered, l.setting())
		}
	}
}

func (l *Leader) next(ctx context.Context) (events.Event, error) {
	if l.awaited.Output != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, l.awaitedBy)
		defer cancel()
	}
	return l.states.Next(ctx)
}

func (l *Leader) warn(reason, url string, err error) {
	l.events.Emit(l.setting().Owner.Warning(reason, fmt.Sprintf("%s: %v", url, err)))
}

func (l *Leader) handle(event events.Event, s *Setting) {
	switch e := event.(type) {
	case events.Dispatched:
		l.dispatched(e, s)
	case events.Deployed:
		l.settled = e
		l.show(e.Render, phaseOf(e), s)
	case events.Served:
		if l.onServed != nil && e.Seq >= l.overdue {
			l.onServed()
			l.onServed = nil
		}
	case events.RenderFailed:
		if e.LastGood.Output != nil {
			l.show(e.LastGood, statuspatch.RenderFailed, s)
		}
		failure := &Failure{Message: e.Err.Error()}
		if e.Invalid != nil {
			failure.Bundle = *e.Invalid
		}
		l.events.Hold("failure", []statuspatch.Event{s.Owner.Warning("RenderFailed", failure.Message)})
		l.updateOutput(s, func(o *OutputState) { o.Failure = failure })
	case events.GateVerdict:
		l.updateOutput(s, func(o *OutputState) { o.Conditions = gateConditions(e) })
	case events.FleetEvent:
		pods := s.Pods()
		l.updateOutput(s, func(o *OutputState) { o.Pods = pods })
	case events.InputsRejected:
		l.events.Hold("isolation", rejectionEvents(e.All, s.Kinds))
	}
}

func (l *Leader) dispatched(e events.Dispatched, s *Setting) {
	r := e.Render
	if r.Output == l.settled.Output { // a failure has passed, and the pods never left this output
		l.show(r, phaseOf(l.settled), s)
	} else {
		if l.awaited.Output == nil {
			l.awaitedBy = time.Now().Add(outcomeGrace)
		}
		l.awaited, l.settled = r, events.Deployed{}
	}
	if !e.Failing {
		l.events.Hold("failure", nil)
		l.updateOutput(s, func(o *OutputState) { o.Failure = nil })
	}
	l.events.Hold("templates", r.Output.Events)
	l.objects.Show(s.Owner, r.Output.Resources, s.Spec.Dataplane.DriftPreventionInterval.Value())
	pods := s.Pods()
	l.updateOutput(s, func(o *OutputState) { o.Bundle, o.Pods = new(r.Output.Bundle), pods })
}

func phaseOf(e events.Deployed) statuspatch.Phase {
	if e.Err != nil {
		return statuspatch.DeployFailed
	}
	return statuspatch.Deployed
}

func (l *Leader) show(r events.Render, phase statuspatch.Phase, s *Setting) {
	l.awaited = events.Render{}
	stores := make(map[string]Store, len(r.Stores))
	for alias, snapshot := range r.Stores {
		stores[alias] = Store{s.Kinds[alias], snapshot}
	}
	l.status.Show(r.Output.StatusPatches, stores, phase)
	if phase != statuspatch.Rendered {
		l.onServed = nil
	} else if l.onServed == nil {
		l.onServed, l.overdue = l.status.awaiting(), r.Seq
	}
}

func (l *Leader) updateOutput(s *Setting, change func(*OutputState)) {
	l.output.Update(func(o *OutputState) {
		d := s.Spec.Dataplane
		o.Owner, o.ConfigPath, o.Threshold = s.Owner, d.ConfigFile, s.Spec.Controller.ConfigPublishing.CompressionThreshold
		o.Interval, o.Recheck = d.ConfigPublishInterval.Value(), d.DriftPreventionInterval.Value()
		change(o)
	})
}

func gateConditions(v events.GateVerdict) []metav1.Condition {
	validated := metav1.Condition{Type: api.ConditionConfigValidated, Status: metav1.ConditionUnknown, Reason: string(v.Result), Message: v.Message}
	switch v.Result {
	case events.HAProxyAccepted:
		validated.Status = metav1.ConditionTrue
	case events.HAProxyRefused:
		validated.Status = metav1.ConditionFalse
	case events.GateUnavailable:
	}
	pinned := metav1.Condition{Type: api.ConditionConfigPinned, Status: metav1.ConditionFalse, Reason: api.ReasonRenderGateOpen}
	if v.Pinned {
		pinned.Status, pinned.Reason = metav1.ConditionTrue, api.ReasonRenderGateHolding
		pinned.Message = "HAProxy has refused two renders in a row; the last one that it accepted stays in force"
	}
	return []metav1.Condition{validated, pinned}
}

func rejectionEvents(rejections []events.Rejection, kinds map[string]Kind) []statuspatch.Event {
	all := make([]statuspatch.Event, 0, len(rejections))
	for _, r := range rejections {
		kind := kinds[r.Alias]
		all = append(all, statuspatch.Event{
			APIVersion: kind.APIVersion, Kind: kind.Kind, Namespace: r.Namespace, Name: r.Name, UID: r.UID,
			Reason: "InputRejected", Message: clip.To(r.Reason, maxEventMessage*3/4) + "; " + r.Effect,
		})
	}
	return slices.DeleteFunc(all, func(e statuspatch.Event) bool { return e.Kind == "" })
}
