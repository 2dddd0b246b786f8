package statuspatch

import (
	"errors"
	"fmt"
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

// NewEvent returns an Event about resource. The reason is a short word in PascalCase.
func NewEvent(resource any, reason, message string) (Event, error) {
	t, uid := identify(resource)
	if err := t.check(); err != nil {
		return Event{}, fmt.Errorf("recordEvent: %w", err)
	}
	if reason == "" {
		return Event{}, errors.New("recordEvent: the reason is empty")
	}
	return Event{t.Namespace, t.Name, t.APIVersion, t.Kind, uid, reason, message}, nil
}

// String returns "Warning Reason apiVersion Kind namespace/name: message".
func (e Event) String() string {
	return fmt.Sprintf("Warning %s %s %s %s/%s: %s", e.Reason, e.APIVersion, e.Kind, e.Namespace, e.Name, e.Message)
}
