package pipeline

import (
	"strings"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/internal/redact"
	"github.com/platen-ingress/platen/templating/render"
)

// Adopt makes the next render see b as what is running, so that what templates
// keep in currentFiles survives a restart or a change of leader. Its haproxy.cfg
// may be masked.
func (p *Pipeline) Adopt(b bundle.Bundle) {
	servers := dataplane.NewServerIndex(withoutMaskedServers(b.Config))
	p.mu.Lock()
	p.offered = &revision{output: &render.Output{Bundle: b}, servers: servers}
	p.mu.Unlock()
	p.nudge()
}

// withoutMaskedServers drops each server whose name or address is hidden. A template
// that carries servers over from currentConfig would print the mask, and be refused.
func withoutMaskedServers(config bundle.Text) bundle.Text {
	var kept strings.Builder
	for line := range strings.Lines(config.String()) {
		if strings.Contains(line, redact.Mask) {
			if w := strings.Fields(line); len(w) > 2 && w[0] == "server" && strings.Contains(w[1]+w[2], redact.Mask) {
				continue
			}
		}
		kept.WriteString(line)
	}
	return bundle.NewText(kept.String())
}
