// Package dataplane brings rendered output to running HAProxies by the
// cheapest means that is safe.
//
// A [Planner] says what a change takes: nothing, files, runtime commands or a
// reload. A [Checker] asks the HAProxy binary whether it accepts a bundle. A
// [Transport] carries bundles to one HAProxy; the subpackages local, agent and
// dataplaneapi each hold one. A [Fleet] keeps many HAProxies on the newest
// bundle.
//
// Nothing here knows Kubernetes, and nothing parses a configuration in full:
// whatever the planner does not understand means a reload, which is always
// right.
package dataplane

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/capabilities"
)

// Mode says how a change reaches HAProxy.
type Mode string

// A [Plan] has one of the first four modes, and a [Result] any of them.
const (
	ModeNone      Mode = "noop"      // nothing differs
	ModeFiles     Mode = "file_only" // the worker need not hear of it
	ModeRuntime   Mode = "runtime"   // commands to the running worker
	ModeReload    Mode = "reload"    // a new worker
	ModeScheduled Mode = "scheduled" // a reload that must wait its turn
	ModeRejected  Mode = "rejected"  // refused; the pod serves what it did before
)

// A Transport carries bundles to one HAProxy. Its methods may be called from
// any goroutine; applies run one at a time.
type Transport interface {
	// Version asks which HAProxy runs there.
	Version(ctx context.Context) (capabilities.Version, error)

	// Apply makes HAProxy serve the request's bundle. The transport remembers
	// what it last applied, and its work is proportional to the difference.
	//
	// A runtime command that fails falls back to a reload, and a reload is
	// tried only once `haproxy -c` has passed. After a [*ValidationError] or
	// [ErrFenced], HAProxy serves what it did before. After any other error
	// its state is unknown, and the next Apply puts that right.
	Apply(ctx context.Context, request Request) (Result, error)

	// Close releases the transport.
	Close() error
}

// A Deployment is a bundle on its way to the pods.
type Deployment struct {
	Bundle bundle.Bundle
	// ID is the caller's name for the bundle, and comes back in [PodStatus].
	ID string
	// Epoch fences former leaders: a pod refuses an epoch lower than one that
	// it has recently heard from.
	Epoch int64
	// CheckedBy is the version of a binary that accepted the bundle without
	// [Checker.SkipResolve], if any did. A pod of that series does not check again.
	CheckedBy capabilities.Version
}

// A Request is one attempt to apply a deployment to one pod.
type Request struct {
	Deployment
	// ReloadInterval is the least time between two reloads. Within it, a change
	// that needs one gives [ModeScheduled], and only its server changes are made.
	ReloadInterval time.Duration
	// ReloadTimeout, if set, bounds a reload. A transport's own bound holds too.
	ReloadTimeout time.Duration
	// Verify also compares the files and the live worker with what they should
	// hold, and repairs them. It takes time proportional to the whole bundle.
	Verify bool
}

// A Result says what one apply did. It is meaningful beside an error too.
type Result struct {
	Mode Mode
	// Reasons explain the mode to a person, the weightiest first. There are at
	// most eight; if there were more, the last counts the rest.
	Reasons []string
	// RetryAfter is, for [ModeScheduled], how long the reload has to wait. The
	// caller applies again then.
	RetryAfter time.Duration
	// Reloads counts the reloads that succeeded, one that undid a half-made
	// change included.
	Reloads int
	// Ops counts runtime operations by kind, such as "server_add" or "map_set".
	Ops map[string]int
	// Fallback is the kind of the operation whose failure forced a reload.
	Fallback string
	// RolledBack reports that files or the worker had changed and were restored.
	RolledBack bool
	// Drift lists what [Request.Verify] found changed behind our back.
	Drift []Drift
}

// Drift is one difference between a pod and what it should hold.
type Drift struct {
	// Kind is "file", "map", "server", "certificate" or "worker".
	Kind string
	// Name is a path, or a backend and server.
	Name string
}

// ErrFenced means that a pod has heard from a later leader.
var ErrFenced = errors.New("fenced: the pod has heard from a later leader")

// ErrUnauthorized means that a pod refused our user name or password.
var ErrUnauthorized = errors.New("the pod refused the credentials")

// Phase is the step at which a bundle was refused.
type Phase string

// The phases, in the order in which a bundle meets them.
const (
	PhaseFiles  Phase = "files"  // a path or a size is not allowed
	PhaseCheck  Phase = "check"  // `haproxy -c` refused it
	PhasePorts  Phase = "ports"  // a new listener cannot have its address
	PhaseReload Phase = "reload" // the running master could not load it
)

// A ValidationError is a verdict against a bundle, as opposed to a failure to
// reach a verdict.
type ValidationError struct {
	Phase Phase
	// Message is HAProxy's own, with paths relative to the base folder and
	// without the content of sensitive files.
	Message string
	// File and Line are the first position that the message names, if any.
	File string
	Line int
}

// Position returns File and Line, for packages that do not import this one.
func (e *ValidationError) Position() (file string, line int) { return e.File, e.Line }

func (e *ValidationError) Error() string {
	return fmt.Sprintf("configuration refused (%s): %s", e.Phase, e.Message)
}
