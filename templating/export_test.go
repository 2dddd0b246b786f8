package templating

import "github.com/platen-ingress/platen/templating/internal/eval"

// NewThoroughSession returns a session that treats short loops as long ones and,
// if everyRegion is set, remembers even trivial regions.
func (p *Program) NewThoroughSession(everyRegion bool) *Session {
	return &Session{p, p.program.NewSession(eval.Thoroughness{EveryLoop: true, EveryRegion: everyRegion})}
}
