package events

import (
	"time"

	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/statuspatch"
)

// The events in this file are published by every replica. They feed the logs,
// the metrics and the debug pages.

// A Cause ties together the events that follow from one change.
type Cause struct {
	// ID is unique in the process, and is shown as the correlation ID.
	ID uint64
	// Trigger says what changed, such as "ingresses shop/web".
	Trigger string
	// Since is when the change was first seen.
	Since time.Time
}

// Rendered reports a render that was meant for deployment.
type Rendered struct {
	Cause
	// Cold says that there was no cache to draw on.
	Cold     bool
	Duration time.Duration
	Err      error
}

// Reconciled reports that changes have come into force or, with Err, that none
// could. Rejected inputs are no error: the rest has flowed.
type Reconciled struct {
	Cause
	// Mode is how the output differs from that before.
	Mode dataplane.Mode
	// Wait is the time before work began, and Duration the time since.
	Wait, Duration time.Duration
	// Objects counts the watched objects by alias.
	Objects map[string]int
	// Warnings are those of the templates.
	Warnings []string
	// Events are those that the templates recorded.
	Events []statuspatch.Event
	Err    error
}

// A Purpose is why `haproxy -c` was asked.
type Purpose string

// The purposes of a check.
const (
	BeforeDispatch Purpose = "dispatch"
	RenderGate     Purpose = "gate"
	Isolation      Purpose = "isolation"
	Admission      Purpose = "admission"
	HTTPContent    Purpose = "http_content"
)

// Checked reports one verdict of `haproxy -c`, or the failure to get one.
type Checked struct {
	Purpose Purpose
	Result  GateResult
	// Reused says that the verdict on the same content was remembered.
	Reused   bool
	Duration time.Duration
	Err      error
}

// DriftChecked reports a comparison of the incremental output with a full render.
type DriftChecked struct {
	// Mismatch names the first output that differed, or is empty.
	Mismatch string
	Duration time.Duration
}

// A FleetEvent is a [PodApplied] or a [FleetChanged].
type FleetEvent interface {
	Event
	aboutFleet()
}

func (PodApplied) aboutFleet()   {}
func (FleetChanged) aboutFleet() {}

// PodApplied reports one attempt on one pod.
type PodApplied struct{ dataplane.PodStatus }

// FleetChanged says that pods were added to the fleet or removed from it.
type FleetChanged struct{}

// FleetReviewed gives the state of all the leader's pods.
type FleetReviewed struct{ Pods []dataplane.PodStatus }

// An AdmissionResult is the webhook's answer.
type AdmissionResult string

// All but Allowed deny the request.
const (
	Allowed      AdmissionResult = "allowed"
	Denied       AdmissionResult = "denied"
	Unregistered AdmissionResult = "unregistered"
	Unavailable  AdmissionResult = "unavailable"
)

// Admitted reports the answer to an admission review.
type Admitted struct {
	GVK, Namespace, Name string
	Result               AdmissionResult
	Duration             time.Duration
	Err                  error
}

// AdmissionQueued says how long a review waited for its turn to render.
type AdmissionQueued struct{ Wait time.Duration }

// ConfigChecked reports a run of the load gate.
type ConfigChecked struct {
	// RejectedBy names the validators that said no. If there are none, an Err
	// means that the run was inconclusive.
	RejectedBy []string
	Duration   time.Duration
	Err        error
}

// A Rejection is a change to a watched object that is being held back.
type Rejection struct {
	Alias      string `json:"resourceType"`
	APIVersion string `json:"apiVersion"`
	// Kind is empty if the store keeps no bodies.
	Kind      string `json:"kind,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	UID       string `json:"uid,omitempty"`
	// Reason is the fault, and Effect what is in force instead.
	Reason string `json:"reason"`
	Effect string `json:"effect"`
	// Since is when this revision was rejected.
	Since time.Time `json:"since"`
}

// InputsRejected lists all the changes that are held back now. It is published
// whenever the list changes, and at the start of a term.
type InputsRejected struct{ All []Rejection }

// HTTPContentRejected reports, once, fetched content that failed validation.
type HTTPContentRejected struct {
	URL string
	Err error
}

// HTTPContentRevoked reports accepted content that HAProxy later refused.
type HTTPContentRevoked struct {
	URL string
	Err error
}

// A GateResult is a verdict of `haproxy -c`, spelt as the reason of the
// ConfigValidated condition.
type GateResult string

// The verdicts.
const (
	HAProxyAccepted GateResult = "HAProxyAccepted"
	HAProxyRefused  GateResult = "HAProxyRefused"
	GateUnavailable GateResult = "GateUnavailable"
)

// GateVerdict is the leader's latest word on whether HAProxy accepts the output.
type GateVerdict struct {
	Result  GateResult
	Message string
	// Pinned says that two refusals came in a row, and the output is stuck.
	Pinned bool
}

// EventName implements [Event].
func (Rendered) EventName() string { return "render.finished" }

// EventName implements [Event].
func (Reconciled) EventName() string { return "reconcile.finished" }

// EventName implements [Event].
func (Checked) EventName() string { return "check.finished" }

// EventName implements [Event].
func (DriftChecked) EventName() string { return "drift.checked" }

// EventName implements [Event].
func (PodApplied) EventName() string { return "pod.applied" }

// EventName implements [Event].
func (FleetChanged) EventName() string { return "fleet.changed" }

// EventName implements [Event].
func (FleetReviewed) EventName() string { return "fleet.reviewed" }

// EventName implements [Event].
func (Admitted) EventName() string { return "admission.answered" }

// EventName implements [Event].
func (AdmissionQueued) EventName() string { return "admission.queued" }

// EventName implements [Event].
func (ConfigChecked) EventName() string { return "config.checked" }

// EventName implements [Event].
func (InputsRejected) EventName() string { return "inputs.rejected" }

// EventName implements [Event].
func (HTTPContentRejected) EventName() string { return "http.rejected" }

// EventName implements [Event].
func (HTTPContentRevoked) EventName() string { return "http.revoked" }

// EventName implements [Event].
func (GateVerdict) EventName() string { return "gate.verdict" }
