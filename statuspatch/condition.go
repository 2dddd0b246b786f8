package statuspatch

import (
	"time"

	"github.com/platen-ingress/platen/internal/value"
)

// Condition returns a map in the shape of a metav1.Condition.
func Condition(typ, status, reason, message string, observedGeneration int, lastTransitionTime string) map[string]any {
	return map[string]any{
		"type":               typ,
		"status":             status,
		"reason":             reason,
		"message":            message,
		"observedGeneration": observedGeneration,
		"lastTransitionTime": lastTransitionTime,
	}
}

// TransitionTime returns the lastTransitionTime for a condition: the one in the list existing
// if that has the same type and status, and otherwise now.
func TransitionTime(existing any, typ, status string, now time.Time) string {
	if kept, ok := keptTransitionTime(existing, typ, status); ok {
		return kept
	}
	return now.UTC().Format(time.RFC3339)
}

func keptTransitionTime(existing any, typ, status string) (string, bool) {
	conditions, _ := value.Slice(existing)
	for _, c := range conditions {
		if conditionType(c) != typ {
			continue
		}
		if was, _ := value.Scalar(value.Dig(c, "status")); was != status {
			break
		}
		switch t := value.Dig(c, "lastTransitionTime").(type) {
		case string:
			return t, t != ""
		case interface{ UTC() time.Time }: // time.Time and metav1.Time
			return t.UTC().Format(time.RFC3339), !t.UTC().IsZero()
		}
	}
	return "", false
}

func conditionType(condition any) string {
	typ, _ := value.Scalar(value.Dig(condition, "type"))
	return typ
}
