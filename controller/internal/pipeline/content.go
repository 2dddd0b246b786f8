package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/platen-ingress/platen/controller/internal/events"
	"github.com/platen-ingress/platen/httpfetch"
)

// settling is the state of the background work on fetched content.
type settling struct {
	running, again bool
	// news says that a fetch has ended since the last run began, and undecided that
	// the last run left content pending.
	news, undecided bool
}

// settleContent has pending content validated, and then renders again.
func (l *loop) settleContent() {
	if l.settling.running {
		l.settling.again = true
		return
	}
	if l.observed == nil {
		return
	}
	news := l.settling.news
	l.settling = settling{running: true}
	// Changes that are stalled count, since it may be they that need the content.
	in, after := l.held.admitted(l.observed), l.predecessor()
	l.spawn(func() func(*loop) {
		verdict, err := l.content.Settle(l.ctx, func(ctx context.Context, view *httpfetch.View) error {
			err := l.judge(ctx, l.prepare(in, after, view), nil, events.HTTPContent)
			if err != nil && !isRefusal(err) {
				return fmt.Errorf("%w: %w", httpfetch.ErrInconclusive, err)
			}
			return err
		})
		return func(l *loop) { l.contentSettled(in, news, verdict, err) }
	})
}

func (l *loop) contentSettled(in inputs, news bool, verdict httpfetch.Verdict, err error) {
	for _, r := range verdict.Rejected {
		l.cfg.Bus.Publish(events.HTTPContentRejected{URL: r.URL, Err: r.Err})
	}
	again := l.settling.again
	l.settling = settling{news: l.settling.news, undecided: err != nil}
	switch {
	case len(verdict.Accepted) > 0:
		l.unstall("fetched content")
	case news && err == nil && l.failure != nil:
		l.unstall("failed fetch") // the templates may no longer need it
	case isRefusal(err) && l.current == nil && l.trial == nil && errors.Is(l.failure, httpfetch.ErrUnavailable):
		// No render gets far enough to show a bad object until the content is
		// accepted, and the content cannot pass until that object is held.
		r := l.prepare(in, l.predecessor(), l.content.Deploy())
		l.startTrialWith(proposal{cause: l.newCause("start"), inputs: in}, r, err, l.content.Preview)
	}
	if again {
		l.settleContent()
	}
}

// revokeContent withdraws the content that r was the first to use, and reports
// whether there was any.
func (l *loop) revokeContent(r *revision, err error) bool {
	urls := r.content.Revoke()
	for _, url := range urls {
		l.cfg.Bus.Publish(events.HTTPContentRevoked{URL: url, Err: err})
	}
	if len(urls) > 0 {
		l.unstall("revoked content")
	}
	return len(urls) > 0
}

// admitted returns observed with every rejected revision taken back.
func (hs holds) admitted(observed inputs) inputs {
	var rejected []change
	for _, h := range hs {
		rejected = append(rejected, h.change)
	}
	wanted := hs.withhold(observed)
	return wanted.without(slices.DeleteFunc(rejected, func(c change) bool { return wanted.get(c.key()) != c.do.New }))
}
