package debug

import (
	"context"
	"net/http"

	"github.com/platen-ingress/platen/internal/redact"
)

// A Component is one part's share in a health report. It can be healthy and have
// an Error all the same, if a restart would not help.
type Component struct {
	Healthy bool   `json:"healthy"`
	Error   string `json:"error,omitempty"`
}

// Critical is a component that err, unless nil, makes unhealthy.
func Critical(err error) Component {
	c := Noted(err)
	c.Healthy = err == nil
	return c
}

// Noted is a healthy component that shows err, unless nil.
func Noted(err error) Component {
	if err == nil {
		return Component{Healthy: true}
	}
	return Component{Healthy: true, Error: redact.Config(err.Error())}
}

// Probe answers 200 if all the components are healthy, and 503 otherwise.
func Probe(components func(context.Context) map[string]Component) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		report := struct {
			Status     string               `json:"status"`
			Components map[string]Component `json:"components"`
		}{"ok", components(r.Context())}
		code := http.StatusOK
		for _, c := range report.Components {
			if !c.Healthy {
				report.Status, code = "degraded", http.StatusServiceUnavailable
			}
		}
		writeJSON(w, code, report)
	})
}
