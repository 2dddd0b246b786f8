package templating

import (
	"context"

	"github.com/platen-ingress/platen/templating/internal/eval"
)

// A Session renders a program again and again, and runs only the loop turns,
// macro calls and snippets whose inputs have changed. Its results are those of
// [Program.Render]. Templates need no hints for this, but a store must be a
// k8sstore.Differ for its unchanged objects to go unread.
//
// A Session is safe for concurrent use.
type Session struct {
	program *Program
	session *eval.Session
}

// NewSession returns a session that has rendered nothing yet.
func (p *Program) NewSession() *Session {
	if p == nil || p.program == nil {
		return new(Session) // whose renders say what is wrong
	}
	return &Session{p, p.program.NewSession(eval.Thoroughness{})}
}

// Render renders and, if that succeeds, makes it the base for the next render.
func (s *Session) Render(ctx context.Context, in Input) (*Result, Profile, error) {
	return s.run(ctx, in, true)
}

// Preview renders as Render does, but leaves the session as it was.
func (s *Session) Preview(ctx context.Context, in Input) (*Result, Profile, error) {
	return s.run(ctx, in, false)
}

// A Profile says which parts of the templates a session had to run, and why.
type Profile struct {
	// Repaired says that nothing but the regions in Ran was even looked at.
	// Otherwise the templates ran from the top, and Reused regions were skipped.
	Repaired bool `json:"repaired"`
	Reused   int  `json:"reused"`
	// Ran is sorted by count, largest first.
	Ran []Rerun `json:"ran"`
}

// A Rerun counts the runs of one loop, macro or snippet that had one reason.
type Rerun struct {
	Position Position `json:"position"`
	// Region is "loop", or the name of the macro or snippet.
	Region string `json:"region"`
	Reason string `json:"reason"`
	Count  int    `json:"count"`
}

func (s *Session) run(ctx context.Context, in Input, commit bool) (*Result, Profile, error) {
	input, err := s.program.input(in)
	if err != nil {
		return nil, Profile{}, err
	}
	result, report, fault := s.session.Run(ctx, input, commit)
	if fault != nil {
		return nil, Profile{}, runError(fault)
	}
	profile := Profile{Repaired: report.Repaired, Reused: report.Reused}
	for _, r := range report.Ran {
		profile.Ran = append(profile.Ran, Rerun{position(r.Site.Pos), r.Site.What, r.Why, r.Count})
	}
	return &Result{result.Texts, result.Emitted}, profile, nil
}
