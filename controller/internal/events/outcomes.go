package events

import (
	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/k8sstore"
	"github.com/platen-ingress/platen/templating/render"
)

// The events in this file come only from a pipeline that leads. Each describes
// a whole state, so a subscriber that falls behind needs only the [Latest].

// A Render is an output, and the stores that it was made from by alias.
type Render struct {
	// Seq rises with each render of the process.
	Seq    uint64
	Output *render.Output
	Stores map[string]*k8sstore.Snapshot
}

// Dispatched says that a render is in force and has been handed to the fleet.
// It is published again at the start of a term, and after a failure has passed.
type Dispatched struct {
	Cause
	Render
	// DeploymentID is the name under which pods report the output's bundle.
	DeploymentID string
	// Failing says that the changes of the last [RenderFailed] still wait.
	Failing bool
}

// Deployed says that every pod has either taken a render or failed to.
type Deployed struct {
	Cause
	Render
	Pods []dataplane.PodStatus
	// Err is set if a pod refused the render, or if no pod serves it. A pod that
	// merely cannot be reached shows in Pods alone.
	Err error
}

// Served says that the pods, though behind the newest render, have reached an
// earlier one. While reloads never stop, no render lasts until it is [Deployed].
type Served struct {
	// Seq is as in [Render].
	Seq uint64
}

// RenderFailed says that changes cannot come into force, and that no input could
// be blamed.
type RenderFailed struct {
	Cause
	// Err is safe to publish.
	Err error
	// LastGood stays in force. Its Output is nil if there has never been one, or
	// if other changes have come into force since the failure began.
	LastGood Render
	// Invalid is the output that was refused, if the templates gave one.
	Invalid *bundle.Bundle
}

// EventName implements [Event].
func (Dispatched) EventName() string { return "render.dispatched" }

// EventName implements [Event].
func (Deployed) EventName() string { return "deployment.finished" }

// EventName implements [Event].
func (Served) EventName() string { return "deployment.progressed" }

// EventName implements [Event].
func (RenderFailed) EventName() string { return "render.failed" }
