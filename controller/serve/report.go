package serve

import (
	"context"

	"github.com/platen-ingress/platen/controller/internal/events"
	"github.com/platen-ingress/platen/internal/redact"
	"github.com/platen-ingress/platen/statuspatch"
	"github.com/platen-ingress/platen/templating"
)

// Describe spells out an error of [Run] for a person: a fault in a template gets
// its source line and a caret. Passwords are masked.
func Describe(err error) string { return redact.Config(templating.Describe(err)) }

// newReporter returns the function that logs the Events which templates record,
// each when it first appears. In a cluster they would go to their objects.
func (s *server) newReporter() func(context.Context) {
	renders := events.Subscribe[events.Dispatched](s.bus, "serve", events.Latest)
	return func(ctx context.Context) {
		var last []statuspatch.Event
		renders.Each(ctx, func(d events.Dispatched) {
			now := d.Output.Events
			if len(now) > 0 && (len(now) != len(last) || &now[0] != &last[0]) {
				told := make(map[statuspatch.Event]bool, len(last))
				for _, e := range last {
					told[e] = true
				}
				for _, e := range now {
					if !told[e] {
						s.log.Warn(e.Reason, "kind", e.Kind, "namespace", e.Namespace, "name", e.Name, "message", e.Message)
					}
				}
			}
			last = now
		})
	}
}
