package statuspatch

import (
	"fmt"

	"github.com/platen-ingress/platen/internal/clip"
)

// An Event is a Warning Event about one object. Events are comparable; equal ones in a render
// count once.
type Event struct {
	Namespace  string `json:"namespace"`
	Name       string `json:"name"`
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	UID        string `json:"-"`
	Reason     string `json:"reason"`
	Message    string `json:"message"`
}

// In bytes. That of a reason is the limit of the events.k8s.io API.
const maxReason, maxMessage = 128, 4096

// NewEvent returns an Event about resource. The reason is a short word in PascalCase. A message
// is cut to 4 KiB rather than refused, since it often quotes an object.
func NewEvent(resource any, reason, message string) (Event, error) {
	t, uid := identify(resource)
	if err := t.check(); err != nil {
		return Event{}, err
	}
	if reason == "" || len(reason) > maxReason {
		return Event{}, fmt.Errorf("the reason is empty, or longer than %d bytes", maxReason)
	}
	return Event{t.Namespace, t.Name, t.APIVersion, t.Kind, uid, reason, clip.To(message, maxMessage)}, nil
}

// String returns "Warning Reason apiVersion Kind namespace/name: message".
func (e Event) String() string {
	return fmt.Sprintf("Warning %s %s %s %s/%s: %s", e.Reason, e.APIVersion, e.Kind, e.Namespace, e.Name, e.Message)
}
